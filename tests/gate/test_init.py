"""What `init` writes, and what it leaves to the user."""

import tomllib

import pytest
from runner import load
from workbench import run_cli, write_tree

import forksync

PATH = "include/lib.h"
COMMIT = "1" * 40
URL = f"https://git.example.com/forksync.git@{COMMIT}"
UPSTREAM = "https://git.example.com/team/lib.git#main"


@pytest.fixture
def offline(fork):
    """With a baseline in place, `init` fetches nothing, so any address will do."""
    write_tree(fork.path, {"forksync-baseline.json": ""})
    return fork


def gate_inputs(fork):
    return load(fork.path / ".github/workflows/forksync.yml")["jobs"]["check"]["steps"][1]["with"]


def config(fork):
    return tomllib.loads((fork.path / "forksync.toml").read_text())


def test_init_overwrites_nothing(fork):
    mine = {"forksync.toml": "# Mine.\n", ".github/workflows/forksync.yml": "mine"}
    write_tree(fork.path, mine)
    assert set(forksync.init(fork).kept) == set(mine)
    fork.commit()
    assert forksync.init(fork.edit(PATH, "= 16", "= 32")).written == ()
    assert fork.git("status", "--porcelain") == f"M {PATH}"
    assert {path: (fork.path / path).read_text() for path in mine} == mine


def test_init_fills_in_the_workflows(offline):
    offline.git("branch", "--move", "sycl-develop")
    assert forksync.init(offline, UPSTREAM, install_from=URL).to_do == ()
    workflow = load(offline.path / ".github/workflows/forksync.yml")
    assert workflow[True]["push"]["branches"] == ["sycl-develop"]  # YAML 1.1 reads `on` as true
    assert gate_inputs(offline) == {"source": f"git+{URL}", "upstream": ""}
    assert load(offline.path / ".github/workflows/forksync-report.yml")["env"]["FORKSYNC_SOURCE"] == f"git+{URL}"


@pytest.mark.parametrize(
    ("given", "in_config", "in_ci"),
    [
        ("git@git.example.com:team/lib.git#main", None, UPSTREAM),
        ("ssh://git@git.example.com:2222/team/lib.git#main", None, UPSTREAM),
        ("ssh://git:secret@git.example.com/team/lib.git#main", "ssh://git@git.example.com/team/lib.git#main", UPSTREAM),
        ("https://me:secret@git.example.com/team/lib.git#main", UPSTREAM, ""),
    ],
)
def test_an_upstream_that_needs_a_key_keeps_working_here_and_is_named_without_one_in_ci(
    offline, given, in_config, in_ci
):
    (step,) = forksync.init(offline, given, install_from=URL).to_do
    assert (config(offline)["upstream"], gate_inputs(offline)["upstream"]) == (in_config or given, in_ci)
    assert UPSTREAM in step and "secret" not in step


@pytest.mark.parametrize("given", ["git@git.example.com:forksync.git", "git+ssh://git@git.example.com/forksync.git"])
def test_ci_installs_over_https_what_was_named_over_ssh(offline, given):
    (step,) = forksync.init(offline, UPSTREAM, install_from=f"{given}@{COMMIT}").to_do
    assert gate_inputs(offline)["source"] == f"git+{URL}" and "no SSH key" in step


def test_a_local_upstream_is_written_relative_to_the_fork(fork, upstream):
    fork.git("remote", "remove", "upstream")
    done = run_cli(
        "init", "--upstream", f"{upstream}#main", "--base", "../../upstream#v1.0.0", cwd=fork.path / "include"
    )
    assert "CI cannot reach a local upstream" in done.stdout and "CI cannot reach the base" in done.stdout
    assert (config(fork)["upstream"], config(fork)["base"]) == ("../upstream#main", "../upstream#v1.0.0")
    assert run_cli("check", cwd=fork).status == 0


def test_init_names_an_ignored_file_and_a_server_without_hosted_runners(offline):
    write_tree(offline.path, {".gitignore": "*.toml\n"})
    offline.git("remote", "add", "origin", "git@git.example.com:team/fork.git")
    runners, ignored = forksync.init(offline, UPSTREAM, install_from=URL).to_do
    assert "runs-on" in runners and "ignores forksync.toml" in ignored


def test_on_gitlab_the_job_makes_a_pipeline_only_for_a_project_that_has_none(offline):
    assert forksync.init(offline, UPSTREAM, ci="gitlab", install_from=URL).to_do == ()
    job, pipeline = load(offline.path / ".gitlab/forksync.yml")["forksync"], load(offline.path / ".gitlab-ci.yml")
    assert (job["stage"], job["variables"]["FORKSYNC_SOURCE"]) == (".post", f"git+{URL}")
    assert (pipeline["include"], pipeline["forksync"]) == ([{"local": ".gitlab/forksync.yml"}], {"stage": "test"})

    write_tree(offline.path, {".gitlab-ci.yml": "tests: {script: make}\n"})
    (step,) = forksync.init(offline, ci="gitlab", install_from=URL).to_do
    assert "Add `include:" in step and load(offline.path / ".gitlab-ci.yml") == {"tests": {"script": "make"}}


def test_an_init_that_fails_writes_nothing(fork, tmp_path):
    assert run_cli("init", "--upstream", "nowhere", cwd=fork).status == 2
    assert fork.git("status", "--porcelain") == ""
    (fork.path / ".github").symlink_to(write_tree(tmp_path / "outside", {}))
    assert "would lead out of the tree" in run_cli("init", cwd=fork).stderr
    assert (fork.git("status", "--porcelain"), list((tmp_path / "outside").iterdir())) == ("?? .github", [])


def test_with_a_config_of_its_own_the_baseline_needs_only_what_was_fetched(fork, upstream):
    write_tree(fork.edit(PATH, "= 16", "= 32").path, {"forksync.toml": "# Mine.\n"})
    upstream.path.rename(upstream.path.with_name("gone"))
    assert [entry.symbol for entry in forksync.init(fork, ci="none").accepted] == ["lib::kTile"]
