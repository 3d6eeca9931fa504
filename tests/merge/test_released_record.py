"""A sync that release ab29637 left unfinished can still be continued or aborted."""

from pathlib import Path

import pytest
from workbench import LIBRARY, Repo, write_tree

import forksync

HEADER = "include/lib.h"
RECORD = Path(__file__).parent / "fixtures/ab29637/sync-v1.1.0-7e4fae9b.json"
DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2025-01-01T00:00:00Z")


def repositories(folder):
    """With `DATES` set, these have the commits that the record names."""
    notice = "// Copyright 2024 Upstream\n"
    upstream = Repo.create(folder / "upstream", {HEADER: LIBRARY, "NOTICE": notice, "demo/a.cu": "a\n"})
    upstream.git("tag", "v1.0.0")
    fork = upstream.clone(folder / "fork", "--origin", "upstream")
    fork.commit({HEADER: LIBRARY.replace("16", "8"), "NOTICE": notice + "// Copyright 2025 Us\n", "demo/a.cu": None})
    upstream.commit({HEADER: LIBRARY.replace("16", "32"), "NOTICE": notice.replace("24", "25"), "demo/b.cu": "b\n"})
    upstream.git("tag", "v1.1.0")
    return upstream, fork


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    """The fork, and the worktree as that release made it, with its one conflict resolved."""
    for name, date in DATES.items():
        monkeypatch.setenv(name, date)
    _, fork = repositories(tmp_path)
    worktree = Repo(tmp_path / "fork-sync-v1.1.0")
    fork.git("fetch", "--quiet", "upstream", "--tags")
    fork.git("worktree", "add", "-b", "sync/v1.1.0", worktree)
    worktree.git("-c", "merge.directoryRenames=false", "merge", "v1.1.0", check=False)
    write_tree(worktree.path, {"NOTICE": "// Copyright 2025 Upstream\n// Copyright 2025 Us\n", "demo/b.cu": None})
    worktree.git("add", "NOTICE", "demo")
    write_tree(worktree.path, {HEADER: LIBRARY.replace("16", "32")})
    write_tree(fork.path / ".git/forksync", {RECORD.name: RECORD.read_text().replace("/ROOT", str(tmp_path))})
    return fork, worktree


def test_it_is_continued(unfinished):
    fork, _ = unfinished
    result = forksync.sync(fork=fork, resume=True)
    assert result.status == "merged"
    assert {conflict.path: conflict.resolver for conflict in result.record.conflicts} == {
        HEADER: None,
        "NOTICE": "copyright",
    }
    assert fork.git("rev-parse", "sync/v1.1.0^@") == fork.git("rev-parse", "main", "v1.1.0")


def test_it_is_aborted(unfinished):
    fork, worktree = unfinished
    result = forksync.sync(fork=fork, abort=True)
    assert "kTile = 32" in fork.git("show", f"{result.commit}:{HEADER}")
    assert (worktree.path.exists(), fork.git("branch", "--list", "sync/*")) == (False, "")
