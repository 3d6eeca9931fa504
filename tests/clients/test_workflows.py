"""What `init` writes, run by `act` and by `gitlab-ci-local` on a small fork."""

import json
import os
import shutil
import subprocess
from datetime import timedelta

import pytest
from github import GitHub, write_programs
from workbench import write_tree

import forksync

PATH = "include/lib.h"
CONFIG = """\
upstream = "%s#main"
preset = "cutlass-sycl"
profiles = ["cxx"]
headers = { roots = ["include"], include_dirs = ["include"] }
verify.upstream = { profile = "cxx", sources = ["examples/device.cu", "examples/tiled.cu"] }
kernels.builtin = false
merge.trend_months = 0
"""
GATE, VERIFY, REPORT = "forksync.yml", "forksync-verify.yml", "forksync-report.yml"
OPENS_THE_MERGE = ('OPEN_MERGE: "false"', 'OPEN_MERGE: "true"')


def set_up(fork, upstream, service, *programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}, which .ci/run installs")
    write_tree(fork.path, {"forksync.toml": CONFIG % upstream.path.as_uri()})
    forksync.init(fork, ci=service, install_from="https://git.example.com/forksync.git@v1")
    fork.commit()


def broken(fork):
    return {PATH: (fork.path / PATH).read_text().replace("Tiled : A {}", "Tiled : A { void with(); }")}


def said(run):
    return run.stdout[-6000:] + run.stderr[-1000:]


@pytest.fixture
def github(fork, upstream, tmp_path):
    set_up(fork, upstream, "github", "act", "gh", "jq")
    github = GitHub(tmp_path / "github", fork)
    yield github
    github.server.shutdown()


def test_the_gate_judges_pull_requests_an_outsiders_and_a_push(github):
    comments, bad = github.items["comments"], broken(github.fork)
    comments.append({"id": 0, "user": {"type": "User"}, "body": "<!-- forksync --> forged"})
    outsiders = github.pull_request(GATE, bad, token="read-only")
    assert outsiders.status == 1 and "This token cannot comment" in outsiders.stdout, said(outsiders)
    assert github.pull_request(GATE, bad).status == 1
    assert ["forksync failed" in comment["body"] for comment in comments] == [False, True]
    good = github.pull_request(GATE, {"README": "Harmless\n"})
    assert good.status == 0, said(good)
    assert ["forksync failed" in comment["body"] for comment in comments] == [False, False]
    assert github.push(GATE, bad).status == 1
    assert any(line.startswith("save forksync-check-Linux-") for line in github.log)


def test_verify_installs_only_the_compilers_that_a_change_needs_and_repeats_no_check(github, nvcc):
    good = github.pull_request(VERIFY, {"README": "Harmless\n"})
    assert good.status == 0, said(good)
    assert [line.split()[0] for line in github.log] == ["verify", "verify"]
    bad = github.pull_request(VERIFY, broken(github.fork))
    assert bad.status == 1 and "examples/tiled.cu" in bad.stdout, said(bad)
    assert [line for line in github.log if not line.startswith("verify")] == ["kernels install --target=cuda --yes"]
    assert github.push(VERIFY, {PATH: (github.fork.path / PATH).read_text() + "// A comment.\n"}).status == 0
    assert github.log[-1].startswith("save forksync-verify-")


def test_the_weekly_shards_end_in_one_verdict_that_the_report_shows(github, nvcc):
    github.fork.commit(broken(github.fork))
    github.fork.git("push", "--quiet", github.origin, "main")
    weekly = github.run("schedule", VERIFY, edit=(r"shard: \[.*\n( *)of: .*", r"shard: [1, 2]\n\1of: [2]"))
    verdict = github.store / "artifacts/forksync-clients/clients.json"
    assert weekly.status == 1 and verdict.is_file(), said(weekly)
    assert sorted(result["status"] for result in json.loads(verdict.read_text())["results"]) == ["broken", "identical"]
    github.items["issues"].append({"number": 0, "user": {"type": "User"}, "body": "<!-- forksync report -->"})
    for _ in range(2):
        report = github.run("schedule", REPORT)
        assert report.status == 0, said(report)
    assert "FAIL  1 broken, 1 identical" in (github.store / "artifacts/forksync-report/report.html").read_text()
    assert [issue["body"].endswith("(link-to-forksync-report)\n") for issue in github.items["issues"]] == [False, True]
    assert github.items["pulls"] == [] and "FAIL 1 broken" in github.items["issues"][1]["body"]
    github.artifacts_made -= timedelta(days=8)
    assert github.run("schedule", REPORT).status == 0 and "real programs" not in github.items["issues"][1]["body"]


def test_the_weekly_merge_is_a_draft_until_it_passes_and_spares_a_persons_commits(github, upstream):
    def week():
        run = github.run("schedule", REPORT, edit=OPENS_THE_MERGE)
        assert run.status == 0, said(run)
        (pull,) = github.items["pulls"]
        return pull

    upstream.commit({"operators/a.py": "a = 1\n", "include/new.h": "int added();\n"})
    upstream.git("tag", "v2.0.0")
    first = week()
    assert first["draft"] and "--drop-folder operators" in first["body"]
    config = (github.fork.path / "forksync.toml").read_text()
    github.fork.commit({"forksync.toml": config + 'merge.dropped = ["operators/"]\n'})
    github.fork.git("push", "--quiet", github.origin, "main")
    assert not week()["draft"]
    assert upstream.git("rev-parse", "v2.0.0") in github.origin.git("rev-list", "forksync/merge")
    merged = github.origin.git("rev-parse", "forksync/merge")
    github.origin.git("branch", "topic", github.origin.git("commit-tree", "-p", "main", "-m", "Draft", "main^{tree}"))
    by_hand = github.run("workflow_dispatch", REPORT, ref="refs/heads/topic", edit=OPENS_THE_MERGE)
    assert by_hand.status == 0 and github.origin.git("rev-parse", "forksync/merge") == merged, said(by_hand)
    own = github.origin.git("commit-tree", "-p", "forksync/merge", "-m", "Mine", "forksync/merge^{tree}")
    github.origin.git("update-ref", "refs/heads/forksync/merge", own)
    week()
    assert github.origin.git("rev-parse", "forksync/merge") == own
    for branch in ("forksync/merge", "main"):
        github.origin.git("update-ref", f"refs/heads/{branch}", merged)
    assert week()["state"] == "closed"


def test_the_gitlab_jobs(fork, upstream, nvcc, tmp_path):
    set_up(fork, upstream, "gitlab", "gitlab-ci-local", "rsync")
    path = f"{write_programs(tmp_path / 'store')}{os.pathsep}{os.environ['PATH']}"
    # A top-level bash whose input is a socket reads ~/.bashrc, which may put the real programs before the stand-ins.
    environment = os.environ | {"PATH": path, "SHLVL": "2"}
    fork.git("remote", "add", "origin", "https://git.example.com/o/r.git")
    fork.edit(".gitlab/forksync.yml", "parallel: 40", "parallel: 2").commit({".gitignore": ".gitlab-ci-local\n"})

    def pipeline(**variables):
        words = ["gitlab-ci-local", "--force-shell-executor", "--shell-isolation", "--no-color", "--concurrency=1"]
        words += [f"--variable={name}={value}" for name, value in variables.items()]
        done = subprocess.run(words, cwd=fork, env=environment, capture_output=True, text=True)
        rows = (line.split(None, 1) for line in done.stdout.splitlines() if line.startswith((" PASS", " FAIL")))
        return {name.strip(): verdict for verdict, name in rows} or done.stdout + done.stderr

    request = {"CI_PIPELINE_SOURCE": "merge_request_event", "CI_COMMIT_BRANCH": ""}
    request["CI_MERGE_REQUEST_DIFF_BASE_SHA"] = fork.git("rev-parse", "HEAD")
    fork.commit({"README": "Harmless\n"})
    assert pipeline(**request) == {"forksync": "PASS", "forksync verify": "PASS"}
    assert "kernels install" not in (tmp_path / "store/log").read_text()
    fork.commit(broken(fork))
    assert pipeline(**request) == {"forksync": "FAIL", "forksync verify": "FAIL"}
    assert pipeline(CI_PIPELINE_SOURCE="schedule")["forksync verdict"] == "FAIL"
    assert len(json.loads((fork.path / "forksync-reports/clients.json").read_text())["results"]) == 2
