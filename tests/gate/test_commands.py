"""The command line as a user meets it: `check`, `diff` and `explain`."""

import json
import subprocess
import sys

import pytest
from workbench import FORKSYNC, LIBRARY, run_cli, write_tree

import forksync

PATH = "include/lib.h"


def break_twice(fork):
    return fork.edit(PATH, "int twice(int value)", "int twice(int value, int more)")


def test_a_new_user_s_first_day(fork):
    fork.edit(PATH, "kTile = 16", "kTile = 32").commit()
    assert run_cli("check", cwd=fork).status == 1
    assert "wrote  .github/workflows/forksync.yml" in run_cli("init", cwd=fork).stdout
    assert run_cli("check", cwd=fork).status == 0
    fork.commit()
    red = run_cli("check", "--since", "HEAD", cwd=break_twice(fork))
    assert red.status == 1
    assert red.stdout.startswith("FAIL  1 new error")
    for words in (f"{PATH}:5", "lib::twice", "fix"):
        assert words in red.stdout
    finding = red.stdout.split("forksync waive ")[1].split()[0]
    assert "int more" in run_cli("explain", finding, cwd=fork).stdout
    assert run_cli("waive", finding, "--reason", "On purpose", cwd=fork).status == 0
    assert run_cli("check", "--since", "HEAD", cwd=fork).status == 0


def test_one_run_writes_several_formats(fork, tmp_path):
    also = [f"--also={name}={tmp_path}/out/{name}" for name in ("terminal", "markdown", "github", "junit", "gitlab")]
    run = run_cli("check", "--format", "json", *also, cwd=break_twice(fork))
    (finding,) = (found for found in run.json["findings"] if found["severity"] == "error")
    assert run.status == 1
    assert [finding["id"] in file.read_text() for file in (tmp_path / "out").iterdir()] == [True] * 5
    run_cli("check", "--format=sarif", "--output=../a", "--format=json", "--output=../b", cwd=fork)
    assert json.loads((tmp_path / "a").read_text())["version"] == "2.1.0"
    assert (tmp_path / "b").read_text() == run.stdout


def test_diff_compares_two_folders(tmp_path):
    write_tree(tmp_path, {"old/lib.h": LIBRARY, "new/lib.h": LIBRARY.replace("16", "8")})
    run = run_cli("diff", "old", "new", "--format", "json")
    assert run.status == 1
    assert [(f["symbol"], f["origin"], f["path"]) for f in run.json["findings"]] == [("lib::kTile", "fork", "lib.h")]
    assert [tree["commit"] for tree in run.json["trees"].values()] == [None] * 3
    assert run_cli("diff", "old", "old").stdout.startswith("PASS")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("check --profile cxxx", "Did you mean 'cxx'"),
        ("check --since nothing", "has no ref 'nothing'"),
        ("check --since=--output=x", "is not a git ref"),
        ("check --baseline none.json", "There is no baseline"),
        ("check --also yaml=x", "FORMAT=FILE"),
        ("check --format json --format sarif", "an --output of its own"),
        ("check --format yaml", "yaml"),
        ("explain function_remove", "Did you mean 'function_removed'"),
        ("explain 0123456789ab", "There is no finding"),
    ],
)
def test_what_cannot_be_done_is_status_2_with_its_cause(fork, arguments, message):
    run = run_cli(*arguments.split(), cwd=fork)
    assert (run.status, run.stdout) == (2, "")
    assert message in run.stderr
    assert "Traceback" not in run.stderr


def test_explain_lists_the_rules_and_shows_one():
    listed = run_cli("explain").stdout
    assert all(rule.id in listed for rule in forksync.list_rules())
    example = forksync.explain("function_removed").rule.example
    assert example.client.strip().splitlines()[0] in run_cli("explain", "function_removed").stdout


def test_explain_finds_a_finding_with_an_empty_cache(fork, tmp_path):
    (finding,) = forksync.check(break_twice(fork)).failing
    run = run_cli("explain", finding.id, "--format=json", cwd=fork, env={"FORKSYNC_CACHE_DIR": str(tmp_path / "c")})
    assert (run.json["finding"]["symbol"], run.json["rule"]["id"]) == ("lib::twice", finding.rule)


def test_a_closed_pipe_does_not_change_the_verdict(fork):
    with subprocess.Popen([*FORKSYNC, "check"], cwd=fork, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert process.wait() == 0


def test_help_loads_no_heavy_library_and_every_export_exists():
    probe = "import sys, forksync.cli; print(sorted({'git', 'clang', 'jinja2', 'rattler'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True) == "[]\n"
    assert all(callable(getattr(forksync, name)) for name in forksync.__all__ if name != "__version__")
