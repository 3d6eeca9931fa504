"""`--prove`, `explain` and `witness` as a user meets them."""

import shlex
import subprocess
import sys

import pytest
from workbench import LIBRARY, run_cli, write_tree

CHANGED = LIBRARY.replace("kTile = 16", "kTile = 32").replace("2 * value", "3 * value")


@pytest.fixture
def pair(tmp_path):
    old = write_tree(tmp_path / "old tree", {"include/lib.h": LIBRARY})
    return old, write_tree(tmp_path / "new tree", {"include/lib.h": CHANGED})


def printed_command(finding_id, **options):
    page = run_cli("explain", finding_id, **options).stdout
    assert "#include <lib.h>" in page
    return next(shlex.split(line)[1:] for line in page.splitlines() if line.startswith("  forksync witness "))


def test_only_errors_are_marked_and_the_verdict_stays(pair):
    plain, proved = (run_cli("diff", *pair, "--format", "json", *extra) for extra in ((), ("--prove",)))
    assert plain.status == proved.status == 1
    assert [(one["severity"], one["proof"]) for one in proved.json["findings"]] == [
        ("error", "proved"),
        ("warning", None),
    ]
    assert [one | {"proof": None, "witness": None} for one in proved.json["findings"]] == plain.json["findings"]


def test_json_is_the_same_wherever_and_however_it_runs(pair, tmp_path, cold_cache):
    first = run_cli("diff", *pair, "--prove", "--format", "json")
    again = run_cli("diff", *pair, "--prove", "--format", "json")
    moved = [one.rename(tmp_path / f"moved {index}") for index, one in enumerate(pair)]
    cold = {"FORKSYNC_CACHE_DIR": str(tmp_path / "other")}
    assert (
        first.stdout == again.stdout == run_cli("diff", *moved, "--prove", "--format=json", "--jobs=1", env=cold).stdout
    )
    assert "witnesses" in first.stderr
    assert "witnesses" not in again.stderr


def test_without_prove_its_search_is_not_loaded(pair):
    code = "import sys, forksync; forksync.diff(*sys.argv[1:]); print('forksync.compare.prover' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, *pair], capture_output=True, text=True).stdout == "False\n"


def test_the_printed_command_repeats_it_from_anywhere(upstream, fork, tmp_path):
    fork.commit({"include/lib.h": CHANGED})
    finding = run_cli("check", "--prove", "--format", "json", cwd=fork).json["findings"][0]
    command = printed_command(finding["id"], cwd=fork)
    for cache in ({}, {"FORKSYNC_CACHE_DIR": str(tmp_path / "empty")}):
        run = run_cli(*command, "--format", "json", env=cache)
        assert (run.status, run.json["base_errors"], run.json["fork_errors"]) == (0, [], [finding["witness"]["error"]])


def test_a_mended_fork_no_longer_shows_the_break(pair):
    finding = run_cli("diff", *pair, "--prove", "--format", "json").json["findings"][0]
    command = printed_command(finding["id"])
    write_tree(pair[1], {"include/lib.h": LIBRARY + "#error another fault\n"})
    run = run_cli(*command)
    assert run.status == 1
    assert "does not show the break" in run.stdout


@pytest.mark.parametrize(("claim", "status"), [("== 16", 0), ("> 0", 1), ("== 5", 1)])
def test_a_program_of_ones_own(pair, tmp_path, claim, status):
    write_tree(tmp_path, {"mine.cpp": f'#include "lib.h"\nstatic_assert(lib::kTile {claim});'})
    assert run_cli("witness", "mine.cpp", *pair).status == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["absent.cpp"], "absent.cpp"), (["abcdef012345"], "not among"), (["abcdef012345", "--profile=x"], "no profile")],
)
def test_bad_input(pair, arguments, cause):
    run = run_cli("witness", arguments[0], *pair, *arguments[1:])
    assert run.status == 2
    assert cause in run.stderr
    assert "Traceback" not in run.stderr
