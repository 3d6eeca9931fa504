"""Removes a sync's branch and worktree, once all the work in them is safe in one commit."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from forksync import cache
from forksync.errors import ForksyncError
from forksync.merge.sync.record import Record, slug
from forksync.merge.sync.worktree import identity, listing, locate, registration, stage_edits, update_index
from forksync.trees.repository import Repository


@dataclass(frozen=True)
class Aborted:
    rescue: str | None
    """A commit that holds the worktree's files and descends from every commit made there."""
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Rescue:
    tree: str
    staged: str
    """The tree of the index, which may hold a version that the files no longer do."""
    files: list[str]


def abort_sync(git_folder: Path, record: Record, here: Path | None) -> Aborted:
    """Remove the sync's worktree and branch, even if a killed run left them in a state that git refuses."""
    # This run may have been started in the folder that is about to go.
    fork = Repository(git_folder)
    registered, folder = registration(git_folder, record), locate(git_folder, record, here)
    _require_removable(fork, record, registered, folder)
    has_files = folder is not None and any(child.name != ".git" for child in folder.iterdir())
    snapshot = _snapshot(Repository(folder), registered) if folder and registered and has_files else None
    rescue, notes = _rescue(fork, record, registered, snapshot)
    if folder:
        _remove_files(folder, [*(snapshot.files if snapshot else ()), ".git"])
        if folder.exists():
            notes += (f"{folder} stays, with the ignored files and other repositories that are in it.",)
    if registered:
        shutil.rmtree(registered)
    if (lock := git_folder / "refs/heads" / f"{record.branch}.lock").exists():  # a reftable has no such folder
        lock.unlink()
    if _is_ours(fork, record, registered):
        fork.run("branch", "--delete", "--force", "--", record.branch)
    return Aborted(rescue, notes)


def _is_ours(fork: Repository, record: Record, registered: Path | None) -> bool:
    """Whether the sync made the branch. After a killed run, the user may have made one of the same name."""
    head = fork.find(f"refs/heads/{record.branch}")
    return head is not None and (record.phase != "preparing" or registered is not None or head == record.fork_commit)


def _require_removable(fork: Repository, record: Record, registered: Path | None, folder: Path | None) -> None:
    if registered and (registered / "modules").is_dir():
        raise ForksyncError(
            f"{folder or record.worktree} has submodules, whose commits an abort cannot keep. "
            "Save what you need of them, run `git worktree remove --force` on it, and abort again."
        )
    others = (other for other in (fork.path / "worktrees").glob("*") if other != registered)
    heads = ["HEAD", *(f"worktrees/{other.name}/HEAD" for other in others)]
    if any(fork.attempt("symbolic-ref", head).text == f"refs/heads/{record.branch}" for head in heads):
        raise ForksyncError(
            f"{record.branch} is checked out in a worktree that the sync did not make. "
            "Switch that to another branch, and abort again. `git worktree list` shows where it is."
        )


def _snapshot(git: Repository, registered: Path) -> _Rescue:
    with cache.scratch() as scratch:
        index = {"GIT_INDEX_FILE": str(scratch / "index")}
        if (registered / "index").is_file():
            shutil.copy2(registered / "index", scratch / "index")
        unmerged = {row.split("\t", 1)[1] for row in listing(git, "ls-files", "-z", "--unmerged", env=index)}
        update_index(git, ["--force-remove"], unmerged, index)
        staged = git.run("write-tree", "--missing-ok", env=index).text
        others = listing(git, "ls-files", "-z", "--others", "--exclude-standard", env=index)
        # Git lists a repository inside the worktree as a folder.
        new_files = (path for path in {*others, *unmerged} if _is_file(git.path / path))
        stage_edits(git, sorted(new_files), index)
        tree = git.run("write-tree", "--missing-ok", env=index).text
        return _Rescue(tree, staged, listing(git, "ls-files", "-z", env=index))


def _rescue(
    fork: Repository, record: Record, registered: Path | None, snapshot: _Rescue | None
) -> tuple[str | None, tuple[str, ...]]:
    tips = _tips(fork, record, registered)
    is_at_start = tips == [record.fork_commit] and not record.earlier
    if snapshot is None and is_at_start:
        return None, ()

    def commit(tree: str, parents: Iterable[str], message: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return fork.run("commit-tree", tree, *options, "-m", message, env=identity(fork)).text

    tree = snapshot.tree if snapshot else f"{tips[0]}^{{tree}}"
    is_untouched = tree == record.tree and is_at_start
    if snapshot and snapshot.staged != tree:
        is_untouched &= not fork.lines("diff-tree", "-r", "--diff-filter=d", tree, snapshot.staged)
        tips.append(commit(snapshot.staged, tips[:1], "What was staged"))
    rescue = commit(tree, tips, f"The aborted merge of {record.target}")
    if is_untouched:
        return rescue, ()
    ref = f"refs/forksync/aborted/{slug(record.branch)}-{rescue[:9]}"
    fork.run("update-ref", ref, rescue)
    return rescue, (f"Your edits and commits are kept at {ref}, until you run `git update-ref -d` on it.",)


def _tips(fork: Repository, record: Record, registered: Path | None) -> list[str]:
    """Return the branch's head, and the commits that only the branch's and the worktree's reflogs keep alive."""
    branch = [f"refs/heads/{record.branch}"] if _is_ours(fork, record, registered) else []
    refs = [*branch, *([f"worktrees/{registered.name}/HEAD"] if registered else [])]
    commits = [commit for ref in refs if (commit := fork.find(ref))] or [record.fork_commit]
    for ref in refs:
        commits += fork.attempt("rev-list", "--walk-reflogs", ref, "--").text.split()
    return list(dict.fromkeys([commits[0], *fork.lines("merge-base", "--independent", *dict.fromkeys(commits))]))


def _remove_files(folder: Path, paths: Iterable[str]) -> None:
    """Remove these files, and the folders that are then empty."""
    for path in paths:
        if _is_file(folder / path):
            (folder / path).unlink()
    for inner, _, _ in os.walk(folder, topdown=False):
        if ".git" not in Path(inner).relative_to(folder).parts:
            with contextlib.suppress(OSError):
                Path(inner).rmdir()


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()
