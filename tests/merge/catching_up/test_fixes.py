"""The fixes that the fork lacks, and `forksync pick`."""

import os
import subprocess
from pathlib import Path

import pytest
from workbench import run_cli, write_tree

import forksync

API = "include/api.h"


def test_fixes_are_listed_with_those_first_that_reach_the_backend(sides):
    sides.upstream.git("checkout", "--quiet", "-b", "release")
    patch = sides.change("return 1;", "return 2;", "Fix the limit", tag="v1.0.1")
    sides.upstream.git("checkout", "--quiet", "main")
    unused = sides.change("width + 1", "width + 2", "Fix an unused function")
    native = sides.upstream.edit("include/builtins.h", "(int)", "(long)").commit(message="Avoid an overflow")
    used = sides.change("  return width;", "  return width * width;", "Correct the area")
    sides.change("namespace lib {", "namespace lib { // the", "Fix a typo")
    sides.upstream.commit({"README.md": "Library\n"}, "Fix the README")
    feature = sides.change("constexpr", "int fixed_point();\nconstexpr", "Add fixed-point numbers")
    sides.upstream.commit({"include/new.h": "int added();\n"}, "Add a header")
    sides.fork.edit(API, "width + 1", "width + 3").commit()

    report = run_cli("report", "--upstream", sides.upstream, "--format", "json", cwd=sides.fork).json

    found = {
        fix["commit"]: (fix["reaches_backend"], fix["applies"], fix["release"]) for fix in report["upstream_fixes"]
    }
    assert found == {
        used: (True, True, None),
        patch: (False, True, "v1.0.1"),
        unused: (False, False, None),
        native: (False, True, None),
    }
    assert (next(iter(found)), report["base_patches"]) == (used, ["v1.0.1"])
    lag = {f.symbol: f.commit for f in forksync.check(**sides.both).findings if f.category == "lag"}
    assert (lag["lib::area"], lag["lib::fixed_point"], None in lag.values()) == (used, feature, False)


def test_a_pick_is_taken_early_and_the_later_sync_loses_nothing(sides):
    sides.change("return 1;", "return 2;")
    first = sides.change("  return width;", "  return width * width;", "Fix the area")
    second = sides.change("= 4", "= 8", "Fix the tile")
    sides.change("width * width", "width * width * 1", tag="v1.1.0")

    run = run_cli("pick", second, first[:8], "--upstream", sides.upstream, "--branch", "fixes", cwd=sides.fork)

    assert (run.status, run.stdout[:4]) == (0, "PASS")
    assert sides.fork.git("log", "--format=%s", "main..fixes").splitlines() == ["Fix the tile", "Fix the area"]
    assert first in sides.fork.git("log", "-1", "--format=%b", "fixes~")
    sides.fork.git("merge", "--quiet", "fixes")
    checked = forksync.check(**sides.both)
    assert (checked.passed, checked.trees["base"].tag) == (True, "v1.0.0")
    assert {f.symbol for f in checked.findings if f.category == "taken-early"} == {"lib::area", "lib::kTile"}
    assert forksync.pick([first], **sides.both).status == "up-to-date"
    assert forksync.sync("v1.1.0", **sides.both).status == "merged"
    assert sides.fork.git("show", f"sync/v1.1.0:{API}") == sides.upstream.git("show", f"main:{API}")


def test_a_pick_that_conflicts_or_breaks_the_backend_needs_a_person(sides):
    commit = sides.change("  return width;", "  return make_pair(width);", "Fix the area")
    sides.fork.edit(API, "  return width;", "  return (width);").commit()
    result = forksync.pick([commit], **sides.both)
    assert result.remaining == (API,)
    sides.worktree(result).git("checkout", "--theirs", API)
    failing = forksync.pick(fork=sides.fork, resume=True).check.failing
    assert [(f.rule, f.commit) for f in failing] == [("merge_backend_broken", commit)]
    assert forksync.pick(fork=sides.fork, abort=True).status == "aborted"


@pytest.mark.parametrize(
    ("commits", "cause"), [((), "Name the commits"), (("v9",), "no ref"), (("v1.0.0",), "no parent")]
)
def test_bad_input(sides, commits, cause):
    with pytest.raises(forksync.ForksyncError, match=cause):
        forksync.pick(commits, **sides.both)


@pytest.mark.skipif("NEW_GIT" not in os.environ, reason="needs the folder of a git from 2.45 on in NEW_GIT")
def test_a_pick_in_a_reftable_clone(sides, tmp_path):
    sides.fork.commit({"README.md": "Port 1\n"})
    fix = sides.upstream.commit({"README.md": "Library 2\n"})
    git, clone = f"{os.environ['NEW_GIT']}/git", tmp_path / "reftable"
    subprocess.run([git, "clone", "--quiet", "--ref-format=reftable", sides.fork, clone], check=True)

    def pick(*words):
        path = {"PATH": f"{os.environ['NEW_GIT']}{os.pathsep}{os.environ['PATH']}"}
        return run_cli("pick", *words, "--upstream", sides.upstream, "--format", "json", cwd=clone, env=path).json

    assert (pick(fix)["status"], pick("--abort")["status"]) == ("conflicts", "aborted")
    write_tree(Path(pick(fix)["worktree"]), {"README.md": "Port 2\n"})
    assert pick("--continue")["status"] == "merged"
