"""What a hurried person does in the worktree must not pass for a finished merge."""

from pathlib import Path

import pytest
from workbench import LIBRARY, Repo, write_tree

import forksync
from forksync import ForksyncError


def script(first="a", last="z"):
    return f"{first}\n" + "".join(f"step {number}\n" for number in range(12)) + f"{last}\n"


@pytest.fixture
def upstream(tmp_path):
    return Repo.create(tmp_path / "upstream", {"include/lib.h": LIBRARY, "build.sh": script(), "run.sh": script()})


@pytest.fixture
def worktree(upstream, fork):
    """Both sides changed the first line of build.sh, and upstream its last too."""
    upstream.commit({"build.sh": script("theirs", "fixed"), "run.sh": script(last="check_bounds\nlaunch")})
    fork.commit({"build.sh": script("ours")})
    return Repo(Path(forksync.sync("main", fork, upstream).record.worktree))


def resume(fork):
    return forksync.sync(fork=fork, resume=True)


def test_a_conflicted_file_that_is_deleted_is_lost(worktree, fork):
    (worktree.path / "build.sh").unlink()
    assert {(loss.side, loss.path) for loss in resume(fork).lost} == {("fork", "build.sh"), ("upstream", "build.sh")}


def test_a_conflicted_file_that_is_overwritten_with_other_bytes_is_lost(worktree, fork):
    write_tree(worktree.path, {"build.sh": script("ours").encode("utf-16")})
    assert {loss.path for loss in resume(fork).lost} == {"build.sh"}


@pytest.mark.parametrize("marker", ["=======", "||||||| base", "  <<<<<<< fork", "# >>>>>>> main"])
def test_part_of_a_marker_is_still_a_conflict(worktree, fork, marker):
    write_tree(worktree.path, {"build.sh": script(f"ours\n{marker}\ntheirs", "fixed")})
    assert resume(fork).remaining == ("build.sh",)


def test_a_file_replaced_by_other_text_is_not_rewritten_but_lost(worktree, fork):
    write_tree(worktree.path, {"build.sh": script("ours", "fixed"), "run.sh": "echo to do\n"})
    assert {loss.path for loss in resume(fork).lost} == {"run.sh"}


def test_a_branch_without_the_forks_history_is_refused(worktree, upstream, fork):
    worktree.git("reset", "--hard", upstream.git("rev-parse", "main"))
    worktree.commit({"build.sh": script("ours", "fixed")})
    with pytest.raises(ForksyncError, match="no longer has the fork's history"):
        resume(fork)


def test_a_stash_of_the_merge_does_not_pass(worktree, fork):
    write_tree(worktree.path, {"build.sh": script("ours", "fixed")})
    worktree.git("add", "--all")
    worktree.git("stash")
    with pytest.raises(ForksyncError, match="given up with git"):
        resume(fork)


def test_a_later_commit_that_reverts_the_merge_loses_upstreams_changes(worktree, fork):
    worktree.commit({"build.sh": script("ours", "fixed")})
    worktree.git("revert", "--no-edit", "-m", "1", "HEAD")
    assert {loss.path for loss in resume(fork).lost} == {"build.sh", "run.sh"}


def test_a_staged_resolution_is_not_replaced_by_an_unfinished_revert(worktree, fork):
    first = worktree.commit({"build.sh": script("ours", "fixed")})
    worktree.commit({"run.sh": script(last="check_bounds\nlaunch twice")})
    worktree.git("revert", "--no-edit", "-m", "1", first, check=False)
    assert resume(fork).remaining == ("run.sh",)
