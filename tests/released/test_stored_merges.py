"""What release aa4d4d0 left in a fork's git folder is still taken up. Never write these files again.

It wrote them for the repositories of `fork`, with `--branch work --worktree /ROOT/work`:

pick/     `pick FIRST SECOND`, the two commits up to v1.1.0; first-pick-message.txt is of the commit that it made
step/     `sync --step --to v1.2.0`
resolved/     `sync --to v1.1.0`, then `sync --continue` with `RESOLVED` as the header
"""

from pathlib import Path

import pytest
from workbench import LIBRARY, Repo, write_tree

import forksync

STORED = Path(__file__).parent.parent / "merge/fixtures/aa4d4d0"
HEADER = "include/lib.h"
NOTICE = "// Copyright 2025 Upstream\n// Copyright 2025 Us\n"
RESOLVED = LIBRARY.replace("16;", "32;  // The backend has caught up.")


@pytest.fixture
def fork(tmp_path, monkeypatch) -> Repo:
    """The fixed dates give it the commits that the records name."""
    for name in ("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
        monkeypatch.setenv(name, "2025-01-01T00:00:00Z")
    notice = "// Copyright 2024 Upstream\n"
    upstream = Repo.create(tmp_path / "upstream", {HEADER: LIBRARY, "NOTICE": notice})
    upstream.git("tag", "v1.0.0")
    fork = upstream.clone(tmp_path / "fork", "--origin", "upstream")
    fork.commit({HEADER: LIBRARY.replace("16", "8"), "NOTICE": notice + "// Copyright 2025 Us\n"})
    upstream.commit({"NOTICE": notice.replace("24", "25")}, "Update the year")
    upstream.commit({HEADER: LIBRARY.replace("16", "32")}, "Widen the tile")
    upstream.git("tag", "v1.1.0")
    upstream.commit({"NEWS": "1.2.0\n"}, "Add the news")
    upstream.git("tag", "v1.2.0")
    fork.git("fetch", "--quiet", "upstream", "--tags")
    return fork


@pytest.fixture
def worktree(fork, tmp_path) -> Repo:
    fork.git("worktree", "add", "-b", "work", tmp_path / "work")
    return Repo(tmp_path / "work")


@pytest.fixture
def unfinished_pick(fork, worktree):
    """The first commit is taken, and the second has a conflict."""
    worktree.commit({"NOTICE": NOTICE}, (STORED / "first-pick-message.txt").read_text())
    worktree.git("cherry-pick", "v1.1.0", check=False)
    mark_conflict(worktree, "a91fcf50b")
    restore(fork, "pick")


@pytest.fixture
def unfinished_step(fork, worktree):
    """The merge of v1.1.0 has a conflict, and v1.2.0 is still to come."""
    worktree.git("merge", "v1.1.0", check=False)
    write_tree(worktree.path, {"NOTICE": NOTICE})
    worktree.git("add", "NOTICE")
    mark_conflict(worktree, "v1.1.0")
    restore(fork, "step")


def mark_conflict(worktree: Repo, label: str) -> None:
    """Write that release's conflict markers, and store the tree with them, which the record names."""
    line = "constexpr int kTile = {};\n".format
    conflict = f"<<<<<<< fork\n{line(8)}=======\n{line(32)}>>>>>>> {label}\n"
    write_tree(worktree.path, {HEADER: LIBRARY.replace(line(16), conflict)})
    worktree.git("add", HEADER)
    worktree.git("write-tree")
    worktree.git("update-index", "--unresolve", HEADER)


def restore(fork: Repo, name: str) -> None:
    """Copy the stored files into the fork's git folder."""
    for file in (STORED / name).rglob("*"):
        if file.is_file():
            text = file.read_text().replace("/ROOT", str(fork.path.parent))
            write_tree(fork.path / ".git", {str(file.relative_to(STORED / name)): text})


def test_a_pick_is_continued(fork, worktree, unfinished_pick):
    assert forksync.pick(fork=fork, resume=True).remaining == (HEADER,)
    write_tree(worktree.path, {HEADER: RESOLVED})
    result = forksync.pick(fork=fork, resume=True)
    assert result.status == "merged"
    assert [edit.resolver for step in result.record.earlier for edit in step.resolved] == ["copyright"]
    assert fork.git("log", "--format=%s", "main..work").splitlines() == ["Widen the tile", "Update the year"]
    assert fork.git("show", f"work:{HEADER}") == RESOLVED.strip()


def test_the_stopped_release_is_continued_and_the_next_is_merged(fork, worktree, unfinished_step):
    assert forksync.sync(fork=fork, resume=True).remaining == (HEADER,)
    write_tree(worktree.path, {HEADER: RESOLVED})
    result = forksync.sync(fork=fork, resume=True)
    assert (result.status, result.record.target) == ("merged", "v1.2.0")
    assert fork.git("rev-parse", "sync/v1.1.0^@") == fork.git("rev-parse", "main", "v1.1.0")
    assert fork.git("rev-parse", "work^@") == fork.git("rev-parse", "sync/v1.1.0", "v1.2.0")
    assert fork.git("show", f"work:{HEADER}") == RESOLVED.strip()


@pytest.mark.parametrize(("unfinished", "command"), [("unfinished_pick", "pick"), ("unfinished_step", "sync")])
def test_an_abort_keeps_the_work(fork, worktree, request, unfinished, command):
    request.getfixturevalue(unfinished)
    write_tree(worktree.path, {HEADER: RESOLVED})
    result = getattr(forksync, command)(fork=fork, abort=True)
    assert result.status == "aborted"
    assert fork.git("show", f"{result.commit}:{HEADER}") == RESOLVED.strip()
    assert (worktree.path.exists(), fork.git("branch", "--list", "work")) == (False, "")


def test_a_resolution_is_offered_again(fork, tmp_path):
    restore(fork, "resolved")
    result = forksync.sync("v1.2.0", fork, worktree=tmp_path / "again")
    assert (result.status, result.offered) == ("conflicts", (HEADER,))
    assert (tmp_path / "again" / HEADER).read_text() == RESOLVED
