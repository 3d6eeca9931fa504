"""Looks for each side's changes in a finished merge.

The changes are counted from git's own merge base, so the audit holds even if the merge was made from a wrong one.
A merge that took nothing does not move that base, and what the fork has picked is part of it.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.wrappers import Wrappers
from forksync.merge.hunks import ConflictHunk, is_cxx, read_markers
from forksync.merge.outcome import KEEP_FORK, Adjustment, Conflict, shown
from forksync.merge.sync.audit_lines import KeyedText, LineAudit
from forksync.merge.sync.omission import Omission, Reason, Side
from forksync.merge.sync.record import Record
from forksync.merge.trial.base import kept_picks
from forksync.merge.trial.moves import find_moves, real_changes
from forksync.merge.trial.picks import with_picks
from forksync.merge.trial.store import PathChange, Store
from forksync.merge.uptake import Uptake, uptakes
from forksync.trees.repository import TreeEntry


def audit(store: Store, record: Record, result: str, wrappers: Wrappers) -> list[Omission]:
    """Every change of either side that the commit `result` lacks."""
    target, ancestry = record.target_commit, record.ancestry
    if record.is_pick:
        bases, origin = [f"{target}^"], f"{target}^"
    else:
        bases = store.repository.attempt("merge-base", "--all", ancestry.merged(store, target)[0], target).text.split()
        bases = bases or [record.origin or record.base_commit]
        origin = with_picks(store, _common_tree(store, bases), kept_picks(store, ancestry, target, wrappers))
    auditor = _Auditor(store, record, bases, origin, result, wrappers)
    return [omission for side in Side for omission in auditor.omissions(side)]


def _common_tree(store: Store, bases: Sequence[str]) -> str:
    """Merge several merge bases into one tree, as git does after criss-cross merges."""
    tree = bases[0]
    for other in bases[1:]:
        if common := store.repository.merge_base(bases[0], other):
            tree = store.merge(common, tree, other, directory_renames=False).tree
    return tree


@dataclass(frozen=True)
class _File:
    """One changed file, as each commit has it."""

    side: Side
    change: PathChange
    names: frozenset[str]
    """The paths that the file has in the four commits."""
    other: TreeEntry | None
    result: TreeEntry | None

    @property
    def entries(self) -> tuple[TreeEntry | None, ...]:
        return self.change.old_entry, self.change.new_entry, self.other, self.result


class _Auditor:
    def __init__(
        self, store: Store, record: Record, bases: Sequence[str], origin: str, result: str, wrappers: Wrappers
    ) -> None:
        self._store, self._record, self._wrappers, self._result = store, record, wrappers, result
        self._origin = origin
        self._commits = {Side.FORK: record.fork_commit, Side.UPSTREAM: record.target_commit}
        self._merged = store.files(result)
        self._fork_history = store.history([record.fork_commit], [*bases, record.base_commit])
        self._upstream_history = store.history([record.target_commit, record.base_commit], bases)
        self._by_hand = {conflict.path: conflict for conflict in record.conflicts if conflict.resolver is None}
        settled: list[Conflict | Adjustment] = [*record.conflicts, *record.adjustments]
        self._dropped = {entry.path for entry in settled if entry.resolver in ("dropped", "imagined-rename")}
        self._for_licence = {path for licence in record.licences_in_question for path in licence.paths}
        self._left_out = {entry.path for entry in record.adjustments if entry.resolver == "dropped"}
        self._kept = {entry.path for entry in settled if entry.resolver == KEEP_FORK}
        self._macros = store.macros(result)
        self._disputed = functools.cache(self._read_disputed)
        self._read = functools.lru_cache(maxsize=256)(self._read_text)

    def omissions(self, side: Side) -> Iterator[Omission]:
        for file in self._changed_files(side):
            change = file.change
            if change.old and change.old in self._merged and change.old not in self._store.files(self._commits[side]):
                deletion = PathChange(change.old, None, change.old_entry, None)
                kept = _File(
                    side, deletion, file.names, self._others_files(side).get(change.old), self._merged[change.old]
                )
                yield self._whole(kept, f"moves the file to {change.new}" if change.new else "deletes the file")
            yield from self._of_file(file)

    def _changed_files(self, side: Side) -> list[_File]:
        """Each file that the side changed, followed through the other side's and the merge's renames."""
        store, commit, others = self._store, self._commits[side], self._others_files(side)
        moved_by_other = find_moves(store, self._origin, self._commits[side.other]).renamed
        moved_by_merge = find_moves(store, commit, self._result).renamed
        files = []
        for change in real_changes(store, self._origin, commit):
            old, path = change.old or "", change.path
            there = moved_by_other.get(old, old if old in others else path)
            places = (path, moved_by_merge.get(path, ""), there, old)
            here = next((place for place in places if place in self._merged), path)
            names = frozenset((old, path, there, here)) - {""}
            files.append(_File(side, change, names, others.get(there), self._merged.get(here)))
        differing = (file for file in files if file.result not in (None, file.change.new_entry))
        store.load(entry for file in differing for entry in file.entries)
        return files

    def _others_files(self, side: Side) -> Mapping[str, TreeEntry]:
        return self._store.files(self._commits[side.other])

    def _of_file(self, file: _File) -> Iterator[Omission]:
        older, newer, result = file.change.old_entry, file.change.new_entry, file.result
        if newer is None or newer == result:
            return
        if result is None:
            yield from self._of_absent_file(file)
            return
        if newer.mode not in (result.mode, older and older.mode):
            yield self._whole(file, f"sets the mode {newer.mode}")
        if newer.blob in (result.blob, older and older.blob):
            return
        if any(self._text(file, entry) is None for entry in (older, newer, result)):
            yield self._whole(file, "changes the file, which is not text")
        else:
            yield from self._of_lines(file)

    def _of_absent_file(self, file: _File) -> Iterator[Omission]:
        change = file.change
        # A file that the fork only gave wrappers or other blanks may go when upstream deletes it.
        newer = self._text(file, change.new_entry) if file.side is Side.FORK and change.old == change.new else None
        if not (newer and self._has_keys(file, change.old_entry, newer)):
            yield self._whole(file, "changes the file" if change.old else "adds the file")

    def _whole(self, file: _File, what: str) -> Omission:
        path = shown(file.change.path)
        return Omission(side=file.side, path=path, line=None, reason=self._file_reason(file), change=shown(what))

    def _file_reason(self, file: _File) -> Reason | None:
        names, newer = set(map(shown, file.names)), file.change.new_entry
        if reason := self._decided(file):
            return reason
        # A conflict of lines is no reason to drop or replace the whole file.
        if any(not self._by_hand[name].hunks for name in names & self._by_hand.keys()):
            return Reason.BY_HAND
        upstreams = self._versions(self._upstream_history, file)
        if file.side is Side.FORK:
            text = self._text(file, newer) if newer else None
            is_upstreams = newer in upstreams or (text and any(self._has_keys(file, old, text) for old in upstreams))
            return Reason.SUPERSEDED if is_upstreams and file.other != newer else None
        return self._forks_doing(file, upstreams)

    def _decided(self, file: _File) -> Reason | None:
        """The reason, if a setting or a licence keeps upstream's changes out of the whole file."""
        names = set(map(shown, file.names)) if file.side is Side.UPSTREAM and file.result == file.other else set()
        if names & self._kept:
            return Reason.KEPT
        return Reason.DROPPED if names & (self._for_licence | self._left_out) else None

    def _forks_doing(self, file: _File, upstreams: Sequence[TreeEntry | None]) -> Reason | None:
        """Why upstream's change of a whole file is absent, if that follows from what the fork did."""
        forks = self._versions(self._fork_history, file)
        if file.result is None:
            was_deleted = file.other is None and (file.change.old is not None or bool(forks))
            return Reason.DROPPED if was_deleted or not self._dropped.isdisjoint(map(shown, file.names)) else None
        has_its_own = file.other != file.change.old_entry and file.other not in upstreams
        was_undone = file.change.new_entry in forks
        return Reason.CHANGED_BY_FORK if file.result == file.other and (has_its_own or was_undone) else None

    def _has_keys(self, file: _File, entry: TreeEntry | None, text: KeyedText) -> bool:
        version = self._text(file, entry)
        return version is not None and version.keys == text.keys

    def _of_lines(self, file: _File) -> Iterator[Omission]:
        older, newer, other, result = (self._text(file, entry) or KeyedText((), (), ()) for entry in file.entries)
        lines = LineAudit(
            is_forks=file.side is Side.FORK,
            older=older,
            newer=newer,
            other=other,
            result=result,
            upstreams=self._texts(file, self._upstream_history),
            forks=self._texts(file, self._fork_history),
        )
        for uptake in filter(lines.is_absent, uptakes(older.keys, newer.keys, result.keys)):
            reason = self._line_reason(file, lines, uptake)
            yield Omission(
                side=file.side,
                path=shown(file.change.path),
                line=newer.numbers[min(uptake.edit.new.start, len(newer.numbers) - 1)] if newer.numbers else 1,
                reason=reason,
                change=lines.as_diff(uptake.edit),
                symbols=lines.symbols(uptake.edit) if reason is None and is_cxx(file.change.path) else (),
            )

    def _line_reason(self, file: _File, lines: LineAudit, uptake: Uptake) -> Reason | None:
        if reason := self._decided(file):
            return reason
        if file.side is Side.FORK and lines.is_from_upstream(uptake):
            return Reason.SUPERSEDED
        for path in (name for name in file.names if shown(name) in self._by_hand):
            if not (disputed := self._disputed(path)) or lines.is_contested(uptake, disputed):
                return Reason.BY_HAND
        if file.side is Side.UPSTREAM and lines.was_changed_by_fork(uptake):
            return Reason.CHANGED_BY_FORK
        return Reason.REWRITTEN if lines.is_rewritten(uptake) else None

    def _read_disputed(self, path: str) -> str:
        """The text of the file's conflicts. The record has only their first lines, so the markers are read too."""
        left = [hunk for hunk in self._by_hand[shown(path)].hunks if not hunk.resolver]
        texts = [text for hunk in left for text in (hunk.base, hunk.fork, hunk.upstream)]
        if left and self._record.tree:
            marked = self._store.repository.attempt("cat-file", "blob", f"{self._record.tree}:{path}").text
            texts += (line for hunk in read_markers(marked) if isinstance(hunk, ConflictHunk) for line in hunk.lines)
        return "\n".join(texts)

    def _versions(self, history: Mapping[str, Sequence[TreeEntry | None]], file: _File) -> list[TreeEntry | None]:
        return [entry for name in sorted(file.names) for entry in history.get(name, ())]

    def _texts(self, file: _File, history: Mapping[str, Sequence[TreeEntry | None]]) -> Callable[[], list[KeyedText]]:
        def read() -> list[KeyedText]:
            return [text for entry in self._versions(history, file) if (text := self._text(file, entry))]

        return functools.cache(read)

    def _text(self, file: _File, entry: TreeEntry | None) -> KeyedText | None:
        return self._read(entry, is_cxx(file.change.path))

    def _read_text(self, entry: TreeEntry | None, as_cxx: bool) -> KeyedText | None:
        if (text := self._store.text(entry) if entry else "") is None:
            return None
        return KeyedText.of(text, self._wrappers if as_cxx else None, self._macros)
