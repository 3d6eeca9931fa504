"""Brings a worktree in line with a merge that was made again, because its settings have changed."""

import shutil
from dataclasses import replace
from pathlib import Path

from forksync.merge.outcome import FIXED, shown
from forksync.merge.sync.record import Record
from forksync.merge.sync.worktree import Worktree, entries_of, mark_conflicts, nul_terminated, remove_file, update_index
from forksync.merge.trial.merger import Trial
from forksync.trees.repository import Repository


def remake(worktree: Worktree, record: Record, trial: Trial, saved: Path) -> Record:
    """Rewrite the files whose merge has changed. One that a person edited gives way only to the fork's own version.

    Such a file is first copied to the folder `saved`.
    """
    git = Repository(worktree.path)
    old, new, forks = (entries_of(git, tree) for tree in (str(record.tree), trial.tree, record.fork_commit))
    by_hand = {conflict.path for conflict in record.conflicts if conflict.resolver is None}
    changed = {path for path, _ in old.items() ^ new.items()}
    changed |= {path for path in {*old, *new} if (shown(path) in by_hand) != (path in trial.stages)}
    edited = changed & worktree.edited()
    staying = {path for path in edited if new.get(path) != forks.get(path) or path in trial.stages}
    notes = []
    for path in sorted(edited - staying):
        if (worktree.path / path).is_file():
            (copy := saved / path).parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():  # an interrupted run may have saved it, and replaced the file
                shutil.copyfile(worktree.path / path, copy)
            notes.append(f"The settings have put back files that were edited. The edits are kept in {saved}.")
    paths = sorted(changed - staying)
    update_index(git, ["--force-remove"], paths)
    for path in paths:
        remove_file(worktree.path / path)
    rows = [f"{new[path]}\t{path}" for path in paths if path in new]
    git.run("update-index", "-z", "--index-info", stdin=nul_terminated(rows))
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", stdin=nul_terminated(new.keys() & paths))
    mark_conflicts(git, trial, trial.stages.keys() & paths)
    stayed = set(map(shown, staying))
    conflicts = [
        *(conflict for conflict in record.conflicts if conflict.path in stayed),
        *(conflict for conflict in trial.conflicts if conflict.path not in stayed),
    ]
    return replace(
        record,
        tree=trial.tree,
        conflicts=tuple(conflicts),
        adjustments=(*trial.adjustments, *(item for item in record.adjustments if item.resolver == FIXED)),
        left_raw=trial.left_raw,
        incoming=trial.incoming,
        offered=tuple(path for path in record.offered if path not in map(shown, paths)),
        notes=tuple(dict.fromkeys((*record.notes, *notes))),
    )
