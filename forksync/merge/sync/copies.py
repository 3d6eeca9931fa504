"""Offers the patches for the fork's copies of code that a merge changes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from forksync.cxx.tokens import words
from forksync.cxx.wrappers import Wrappers
from forksync.files import write_atomically
from forksync.merge.hunks import is_cxx
from forksync.merge.lacking.callers import CallRewrites
from forksync.merge.lacking.code import Codes
from forksync.merge.lacking.twins import find_twins
from forksync.merge.outcome import CopyPatch, shown
from forksync.merge.report.result import Missed, Twin
from forksync.merge.sync.record import Record
from forksync.merge.sync.result import OfferedPatch
from forksync.merge.sync.worktree import Worktree
from forksync.merge.trial.merger import Merger


def copy_patches(merger: Merger, record: Record, wrappers: Wrappers) -> tuple[CopyPatch, ...]:
    store, target = merger.store, record.target_commit
    start = f"{target}^" if record.is_pick else record.base_commit
    missed_by: dict[str, list[tuple[str, Missed]]] = {}
    for twin in find_twins(merger, Codes(store, wrappers), target):
        for missed in (missed for missed in twin.missed if missed.patch and _stands_alone(missed, twin)):
            missed_by.setdefault(missed.commit, []).append((twin.path, missed))
    commits = store.repository.lines("rev-list", "--reverse", target, f"^{start}") if missed_by else ()
    return tuple(_patch_of(merger, missed_by[commit]) for commit in commits if commit in missed_by)


def _patch_of(merger: Merger, parts: Sequence[tuple[str, Missed]]) -> CopyPatch:
    patches, first = [(path, str(missed.patch)) for path, missed in parts], parts[0][1]
    rewrites, store = CallRewrites([missed for _, missed in parts]), merger.store
    if rewrites.names:
        others = merger.fork_files.keys() - store.files(merger.ancestry.base).keys() - {path for path, _ in parts}
        entries = {path: merger.fork_files[path] for path in sorted(filter(is_cxx, others))}
        store.load(entries.values())
        more = rewrites.patches({path: store.text(entry) or "" for path, entry in entries.items()})
        patches += ((path, patch) for path, patch in more if shown(patch) == patch)
    return CopyPatch(first.commit, first.subject, tuple(patches))


def _stands_alone(missed: Missed, twin: Twin) -> bool:
    """A part of a commit can be worse than none. So its parts without a patch must not change the same names."""
    others = (other for other in twin.missed if other.commit == missed.commit and not other.patch)
    return all(_changed_names(missed).isdisjoint(_changed_names(other)) for other in others)


def _changed_names(missed: Missed) -> set[str]:
    rows = missed.change.splitlines()
    old, new = (set(words(" ".join(row for row in rows if row.startswith(sign)))) for sign in "-+")
    return (old ^ new) - {"if", "else", "return", "const", "auto", "int"}


def offered_patches(worktree: Worktree, record: Record, beside: Path) -> Iterator[OfferedPatch]:
    """Write each commit's patches, for the copies to which they all still apply, next to the file `beside`."""
    for copy in record.copies:
        text, paths = "", list[str]()
        for path in dict.fromkeys(path for path, _ in copy.patches):
            patch = "".join(part for where, part in copy.patches if where == path)
            if worktree.takes(text + patch):
                text += patch
                paths.append(path)
        if text:
            write_atomically(file := beside.with_suffix(f".{copy.commit[:9]}.patch"), text)
            yield OfferedPatch(file, copy.commit, copy.subject, tuple(paths))
