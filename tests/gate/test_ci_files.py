"""The files in ci/: linted, and their shell steps run against local repositories."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from runner import Runner, load
from workbench import PROJECT, Repo, run_cli, write_tree

import forksync

PATH = "include/lib.h"
ACTION = load(PROJECT / "ci/action.yml")["runs"]["steps"]
GPU = load(PROJECT / "ci/workflows/forksync-gpu.yml")["jobs"]


def needs(*programs):
    return pytest.mark.skipif(not all(map(shutil.which, programs)), reason=f"needs {', '.join(programs)}")


@pytest.fixture
def checkout(fork, upstream, tmp_path) -> Repo:
    """As CI has it. main holds an old error, and the commit after it a new one."""
    fork.edit(PATH, "kTile = 16", "kTile = 32").commit({"forksync.toml": f'upstream = "{upstream.path.as_uri()}#main"'})
    clone = fork.clone(tmp_path / "checkout")
    clone.git("switch", "--detach")
    clone.edit(PATH, "int twice(int value)", "int twice(int value, int more)").commit()
    return clone


@pytest.fixture
def runner(checkout, tmp_path) -> Runner:
    runner = Runner(checkout.path, tmp_path / "runner temp", {"github.event.repository.default_branch": "main"})
    runner.env = {"GITHUB_EVENT_NAME": "pull_request", "GITHUB_BASE_REF": "main", "GITHUB_REPOSITORY": "o/r"}
    runner.skip_install()
    return runner


@needs("actionlint", "shellcheck", "zizmor")
@pytest.mark.parametrize("install_from", [None, "https://git.example.com/forksync.git@v1"])
def test_the_workflows_that_init_writes_pass_the_linters(fork, install_from):
    write_tree(fork.path, {"forksync.toml": 'preset = "cutlass-sycl"\nprofiles = ["cxx"]\n'})
    written = forksync.init(fork, install_from=install_from).written
    assert {f".github/workflows/{file.name}" for file in (PROJECT / "ci/workflows").iterdir()} < set(written)
    for command in (["actionlint", "-ignore", 'key "cache-mode"'], ["zizmor", "--offline", "."]):
        done = subprocess.run(command, cwd=fork, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@needs("shellcheck")
def test_the_scripts_that_actionlint_does_not_see_pass_shellcheck():
    job = load(PROJECT / "ci/gitlab-ci.yml")["forksync"]
    clients = load(PROJECT / "ci/gitlab-verify.yml")
    scripts = (job["script"], clients[".forksync-clients"]["script"], clients["forksync verdict"]["script"])
    jobs = ("\n".join(job["before_script"] + lines) for lines in scripts)
    for script in [*(step["run"] for step in ACTION if "run" in step), *jobs]:
        done = subprocess.run(["shellcheck", "--shell=bash", "-"], input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("event", "branch", "context", "verdict"),
    [
        ("pull_request", "1/merge", {}, "1 new error;"),
        ("pull_request", "1/merge", {"inputs.profiles": "cxx cxx", "inputs.fail-on": "never"}, "passed"),
        ("merge_group", "queue", {"github.event.merge_group.base_sha": "HEAD~"}, "1 new error;"),
        ("push", "main", {"github.event.before": "HEAD~"}, "1 new error;"),
        ("push", "topic", {"github.event.before": "0" * 40}, "1 new error;"),
        ("push", "main", {"github.event.before": "1" * 40}, "2 errors"),
        ("pull_request", "1/merge", {"inputs.upstream": "no where"}, "could not check"),
    ],
)
def test_the_action_judges_each_event(runner, event, branch, context, verdict):
    runner.env |= {"GITHUB_EVENT_NAME": event, "GITHUB_REF_NAME": branch}
    runner.context |= context
    log = runner.step(ACTION, "Check")
    assert log.status == 0, log.stderr
    assert verdict in runner.summary.splitlines()[1]
    assert runner.step(ACTION, "Verdict").status == {"passed": 0, "could not check": 2}.get(verdict, 1)
    token = log.stdout.splitlines()[0].removeprefix("::stop-commands::")
    annotations = log.stdout.split(f"::{token}::\n")[1]
    assert (f"::error file={PATH},line=5," in annotations) == (verdict != "could not check")


def test_what_init_writes_passes_its_first_push_and_judges_an_outsider_s_change(fork, upstream, tmp_path):
    before = fork.edit(PATH, "kTile = 16", "kTile = 32").commit()
    fork.git("remote", "set-url", "upstream", upstream.path.as_uri())
    forksync.init(fork, install_from="https://git.example.com/forksync.git@v1")
    fork.commit()
    checkout = fork.clone(tmp_path / "checkout")  # which has no remote named upstream
    inputs = load(checkout.path / ".github/workflows/forksync.yml")["jobs"]["check"]["steps"][1]["with"]
    steps = load(checkout.path / ".github/actions/forksync/action.yml")["runs"]["steps"]
    runner = Runner(checkout.path, tmp_path / "runner", {f"inputs.{name}": value for name, value in inputs.items()})
    runner.skip_install()

    def status(event, previous=""):
        runner.env = {"GITHUB_EVENT_NAME": event, "GITHUB_REF_NAME": "main", "GITHUB_BASE_REF": "main"}
        runner.context |= {"github.event.before": previous, "github.event.repository.default_branch": "main"}
        runner.step(steps, "Check")
        return runner.step(steps, "Verdict").status

    assert (status("push", before), status("push", "0" * 40)) == (0, 0)
    checkout.edit(PATH, "int twice(int value)", "int twice(int value, int more)").commit()
    assert status("pull_request") == 1


def test_the_gate_asks_for_nothing_that_an_outsider_s_pull_request_lacks():
    for file in ("ci/workflows/forksync.yml", "ci/action.yml"):
        assert not re.search(r"\b(vars|secrets)\.", (PROJECT / file).read_text())


def test_the_action_says_what_it_needs_to_install(runner):
    runner.env["GITHUB_ACTION_PATH"] = str(runner.workspace)
    run = runner.step(ACTION, "Install forksync")
    assert run.status == 2
    assert "FORKSYNC_SOURCE" in run.stdout


@pytest.mark.parametrize(("commit", "status"), [("", 0), ("a" * 40, 0), ("refs/pull/1/head", 2)])
def test_gpu_runners_take_only_a_fixed_commit(runner, commit, status):
    runner.context["inputs.commit"] = commit
    assert runner.step(GPU["build"]["steps"], "Refuse a name that can move after review").status == status


@pytest.mark.parametrize(
    "variables",
    [
        {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "HEAD~2"},
        {"CI_COMMIT_BRANCH": "main", "CI_COMMIT_BEFORE_SHA": "HEAD~2"},
        {"CI_COMMIT_BRANCH": "topic", "CI_COMMIT_BEFORE_SHA": "HEAD~"},
    ],
    ids=["merge request", "default branch", "second push to a branch"],
)
def test_the_gitlab_job_fails_on_what_is_new(runner, checkout, variables):
    job = load(PROJECT / "ci/gitlab-ci.yml")["forksync"]
    checkout.commit({"README": "harmless"})
    checkout.git("update-ref", "-d", "refs/remotes/origin/main")  # GitLab need not fetch other branches
    env = os.environ | {"venv": str(runner.temp / "forksync-venv"), "CI_DEFAULT_BRANCH": "main", **variables}

    def status():
        return subprocess.run(
            ["bash", "-ec", "\n".join(job["before_script"][-1:] + job["script"])], cwd=checkout, env=env
        ).returncode

    assert status() == 1
    reports = {kind: (checkout.path / path).read_text() for kind, path in job["artifacts"]["reports"].items()}
    assert (len(json.loads(reports["codequality"])), reports["junit"].count("<failure")) == (2, 1)
    checkout.commit({".forksync-cache/entries/forged": ""})
    assert status() == 2


def test_the_pre_commit_hook_refuses_a_new_fault(runner, checkout):
    (hook,) = load(PROJECT / ".pre-commit-hooks.yaml")
    script = f"#!/bin/sh\nexec {shlex.quote(str(runner.temp))}/forksync-venv/bin/{hook['entry']}\n"
    (write_tree(checkout.path, {".git/hooks/pre-commit": script}) / ".git/hooks/pre-commit").chmod(0o755)
    head = checkout.commit({"README": "harmless"})
    checkout.edit(PATH, "kTile = 32", "kTile = 64").git("commit", "--all", "--message", "Harmful", check=False)
    assert checkout.git("rev-parse", "HEAD") == head
    assert run_cli(*hook["entry"].split()[1:], cwd=checkout).status == 1
