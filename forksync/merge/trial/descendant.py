"""Tells by content how much of upstream's changes a commit has."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from forksync.cxx.wrappers import Wrappers
from forksync.merge.hunks import is_crlf, split_lines, with_line_ends
from forksync.merge.trial.dropped import folders_of, known_folder
from forksync.merge.trial.moves import find_moves
from forksync.merge.trial.store import PathChange, Store
from forksync.merge.uptake import Uptake, undo, uptakes
from forksync.trees.base import TAKEN_PER_MISSING
from forksync.trees.repository import TreeEntry


class _Weight(NamedTuple):
    """How many of a commit's files the fork has taken, lacks, and has in its own form. A file may count in part."""

    taken: float = 0
    missing: float = 0
    rewritten: float = 0

    @property
    def is_taken(self) -> bool:
        return self.taken > TAKEN_PER_MISSING * self.missing + self.rewritten


class Descendant:
    """A commit that should have all of base's changes: the fork's head, or the target."""

    def __init__(self, store: Store, wrappers: Wrappers, base: str, commit: str, floor: Sequence[str]) -> None:
        self._store, self._wrappers = store, wrappers
        self.files, self._base_files = store.files(commit), store.files(base)
        self._folders = folders_of(self.files)
        self._folders_at = functools.lru_cache(maxsize=1)(lambda commit: folders_of(store.files(commit)))
        self._renamed = find_moves(store, base, commit).renamed
        self._lines = functools.lru_cache(maxsize=1024)(self._read_lines)
        self._history = store.history([commit], [base, *floor])

    def weigh(self, parent: str, changes: Sequence[PathChange]) -> _Weight:
        edited = [
            change for change in changes if self._entry(change.path) not in (None, self._base_files.get(change.path))
        ]
        self._store.load(
            entry for change in edited for entry in (change.old_entry, change.new_entry, self._entry(change.path))
        )
        return _Weight(*map(sum, zip(*(self._share(parent, change) for change in changes), strict=True)))

    def _share(self, parent: str, change: PathChange) -> _Weight:
        path, older, newer = change.path, change.old_entry, change.new_entry
        ours = self._entry(path)
        if change.old != path and change.old in self.files and path not in self.files:
            return _Weight(missing=1)
        if ours == newer or newer in self._past(path):
            return _Weight(taken=1)
        if ours is None:  # a file that it deleted, or a new one in a folder that it deleted, shows nothing
            is_new = older is None and path in self._base_files
            return _Weight(missing=is_new and not self._has_deleted_the_folder(parent, path))
        if ours == older:
            return _Weight(missing=1)
        if ours == self._base_files.get(path):
            return _Weight(taken=1)
        return self._share_of_lines(older, newer, ours, self._past(path))

    def _share_of_lines(
        self, older: TreeEntry | None, newer: TreeEntry | None, ours: TreeEntry, past: Sequence[TreeEntry | None]
    ) -> _Weight:
        if not (edits := self._uptakes(older, newer, ours)):
            return _Weight(rewritten=edits is None)
        absent = self._never_had([edit for edit in edits if not edit.is_whole], older, newer, past)
        missing = sum(edit.is_missing for edit in absent)
        return _Weight(*(part / len(edits) for part in (len(edits) - len(absent), missing, len(absent) - missing)))

    def kept_of(self, change: PathChange) -> PathChange | None:
        """Return the change without the hunks at which this commit has the older text, or None if that is all of it."""
        older, newer, ours = change.old_entry, change.new_entry, self._entry(change.path)
        if change.old != change.new and change.old in self.files:
            return None
        if ours is None:
            return change if older else None
        if not (older and newer):
            return change
        if not change.is_rename and ours == older:
            return None
        undone = [edit for edit in self._uptakes(older, newer, ours) or () if edit.is_untouched and not edit.instead]
        mode = older.mode if ours.mode == older.mode else newer.mode
        return replace(change, new_entry=TreeEntry(mode, self._undone(undone, older, newer)))

    def _has_deleted_the_folder(self, parent: str, path: str) -> bool:
        folder = known_folder(path, self._folders_at(parent))
        return bool(folder) and folder not in self._folders

    def without_missing(
        self, path: str, older: TreeEntry | None, current: TreeEntry | None, in_doubt: bool
    ) -> TreeEntry | None:
        """Return `current` with the text of `older` put back wherever this commit never had the newer text.

        Where it has a third text, a merge by hand is assumed, unless that is `in_doubt`: then the conflict shows.
        """
        ours, past = self._entry(path), self._past(path)
        if current in (ours, older) or current in past:
            return current
        if ours is None:
            return current if past else older and current
        if ours == older and not past:
            return older
        if older is None or current is None:
            is_stranger = older is None and not self._resembles(current, ours)
            return older if in_doubt or is_stranger or ours == older else current
        return self._without_missing_lines(older, current, ours, past, in_doubt)

    def _without_missing_lines(
        self, older: TreeEntry, current: TreeEntry, ours: TreeEntry, past: Sequence[TreeEntry | None], in_doubt: bool
    ) -> TreeEntry:
        mode = older.mode if ours.mode == older.mode else current.mode
        if (edits := self._uptakes(older, current, ours)) is None:
            return older if ours.blob == older.blob or (in_doubt and ours.blob != current.blob) else current
        missing = [edit for edit in edits if edit.is_missing or (in_doubt and not edit.is_whole)]
        undone = TreeEntry(mode, self._undone(self._never_had(missing, older, current, past), older, current))
        return self._with_missed_line_ends(undone, older, ours)

    def _with_missed_line_ends(self, current: TreeEntry, older: TreeEntry, ours: TreeEntry) -> TreeEntry:
        """Undo upstream's conversion of line ends if this commit lacks it, which a comparison of lines cannot see."""
        text, old_text, our_text = (self._store.text(entry) or "" for entry in (current, older, ours))
        if is_crlf(our_text) == is_crlf(old_text) != is_crlf(text):
            return TreeEntry(current.mode, self._store.write(with_line_ends(text, crlf=is_crlf(old_text))))
        return current

    def take_out_untouched(self, draft: dict[str, TreeEntry | None], change: PathChange) -> None:
        """Undo the parts of a change at which this commit, and all that led to it, has the older text."""
        path, older, newer = change.path, change.old_entry, change.new_entry
        ours, past = self._entry(path), self._past(path)
        if ours == older and not past:
            draft[path] = older
        elif older and newer and ours and (edits := self._uptakes(older, newer, ours)):
            untouched = [edit for edit in edits if edit.is_untouched and edit.is_isolated and not edit.instead]
            draft[path] = TreeEntry(
                newer.mode, self._undone(self._never_had(untouched, older, newer, past), older, newer)
            )

    def _never_had(
        self, edits: list[Uptake], older: TreeEntry | None, newer: TreeEntry | None, past: Sequence[TreeEntry | None]
    ) -> list[Uptake]:
        self._store.load(past if edits else ())
        for version in filter(None, past):
            if edits:
                had = {edit.edit for edit in self._uptakes(older, newer, version) or () if edit.is_whole}
                edits = [edit for edit in edits if edit.edit not in had]
        return edits

    def _undone(self, edits: Sequence[Uptake], older: TreeEntry, newer: TreeEntry) -> str:
        if not edits:
            return newer.blob
        before, after = (self._store.text(entry) or "" for entry in (older, newer))
        if is_crlf(before) != is_crlf(after):
            before = with_line_ends(before, crlf=is_crlf(after))
        return self._store.write(undo((edit.edit for edit in edits), split_lines(before), split_lines(after)))

    def _resembles(self, entry: TreeEntry | None, other: TreeEntry) -> bool:
        lines, others = (Counter(self._lines(side) or ()) for side in (entry, other))
        return 2 * (lines & others).total() > lines.total()

    def _uptakes(self, older: TreeEntry | None, newer: TreeEntry | None, version: TreeEntry) -> list[Uptake] | None:
        """Tell how much of each edit `version` has, or return None if one of the three files is not text."""
        before, after, lines = map(self._lines, (older, newer, version))
        return None if before is None or after is None or lines is None else uptakes(before, after, lines)

    def _read_lines(self, entry: TreeEntry | None) -> list[str] | None:
        text = self._store.text(entry) if entry else ""
        return None if text is None else [line.rstrip("\r\n") for line in split_lines(self._wrappers.map_back(text))]

    def _entry(self, path: str) -> TreeEntry | None:
        return self.files.get(path) or self.files.get(self._renamed.get(path, ""))

    def _past(self, path: str) -> Sequence[TreeEntry | None]:
        return self._history.get(path, ())
