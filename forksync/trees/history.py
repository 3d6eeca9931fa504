"""Finds the fork commit behind a piece of divergence."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.cxx.diff import line_map
from forksync.files import decode
from forksync.threads import in_parallel
from forksync.trees.repository import Repository
from forksync.trees.tree import Tree

_BLAME_GROUP = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+) (\d+)$", re.MULTILINE)


@dataclass(frozen=True)
class Blamed:
    path: str
    spans: tuple[tuple[str, int, int], ...] = ()
    """The fork's lines, as (path, first line, last line)."""
    deleted: tuple[str, ...] = ()
    """Texts of which the fork deleted one from `path`, the most distinctive first."""
    or_nearest: bool = False
    """If no commit wrote those lines, take the one that wrote the nearest, or else the file's newest."""


@dataclass(frozen=True)
class Trace:
    commit: str | None = None
    """The commit behind the cause, or None if that is uncommitted, upstream's, or beyond a shallow clone's depth."""
    span: tuple[str, int, int] | None = None
    """The span that was written last, where that is known. In a tie it is the first one."""


@dataclass(frozen=True)
class _Revision:
    commit: str
    parents: tuple[str, ...]
    """The file's blob in each parent; empty where there is no such file."""
    blob: str


@dataclass(frozen=True)
class _FileHistory:
    """What history says of one file."""

    newest: str
    blob: str
    runs: list[tuple[str, int, int]]
    deleters: dict[tuple[str, ...], str | None]


class History:
    """The fork's own commits: those behind `commit` and not behind `shared`, the newest that upstream has too."""

    def __init__(self, repository: Repository, commit: str, shared: str | None, tree: Tree, roots: Sequence[str]):
        self._repository, self._commit, self._tree, self._roots = repository, commit, tree, roots
        self._floor = [f"^{shared}"] if shared and repository.find(shared) else []
        self._prefix = repository.prefix
        self._cut = repository.shallow_commits()
        self._key = cache.digest("history", cache.code_digest(__name__), self._floor, self._cut, self._prefix, roots)

    def trace(self, causes: Sequence[Blamed], jobs: int = 2) -> list[Trace]:
        """The newest commit behind each cause."""
        edits, age = self._log()
        paths = {path for cause in causes for path in (cause.path, *(span[0] for span in cause.spans))}
        entries = self._repository.entries(self._commit, self._roots)
        committed = {path: entries[path].blob if path in entries else "" for path in paths}
        histories = self._histories(causes, committed, edits, jobs)
        moved = {
            path: self._line_map(path, blob)
            for path, blob in committed.items()
            if self._tree.dirty and self._tree.blobs.get(path, "") != blob
        }

        def find(cause: Blamed) -> Trace:
            if record := histories.get(cause.path):
                if not record.blob and cause.path not in self._tree.blobs:
                    return Trace(record.newest)
                if cause.deleted and (record.deleters[cause.deleted] or cause.path in moved):
                    return Trace(record.deleters[cause.deleted])
            found: dict[str, tuple[str, int, int]] = {}
            for span in cause.spans:
                path, first, last = span
                if path in moved:
                    if not all(line in moved[path] for line in (first, *range(first, last), last)):
                        return Trace(None, span)
                    first, last = moved[path][first], moved[path][last]
                if path in histories:
                    for commit, top, length in histories[path].runs:
                        if commit in age and top <= last and first < top + length:
                            found.setdefault(commit, span)
            newest = min(found, key=age.__getitem__, default=None)
            if newest is None and cause.or_nearest and record:
                line = cause.spans[0][1] if cause.spans else 0
                distances = ((max(top - line, line - top - size), c) for c, top, size in record.runs if c in age)
                return Trace(min(distances, default=(0, record.newest))[1])
            return Trace(newest, found[newest]) if newest else Trace()

        return [Trace() if trace.commit in self._cut else trace for trace in map(find, causes)]

    def _histories(
        self, causes: Sequence[Blamed], committed: Mapping[str, str], edits: Mapping[str, list[_Revision]], jobs: int
    ) -> dict[str, _FileHistory]:
        # A record starts at the commit that made the file what it is, so that it outlasts edits to other files.
        own: dict[str, list[_Revision]] = {}
        for path in sorted(committed.keys() & edits.keys()):
            blobs = [edit.blob for edit in edits[path]]
            if committed[path] in blobs:
                own[path] = edits[path][blobs.index(committed[path]) :]
        asked = {path: sorted({c.deleted for c in causes if c.path == path and c.deleted}) for path in own}
        keys = {path: cache.digest(self._key, path, own[path][0].commit, asked[path]) for path in own}
        histories = {path: record for path in own if (record := cache.load(keys[path], _FileHistory))}

        def read(path: str) -> _FileHistory:
            newest = own[path][0]
            runs = self._blame(path, newest)
            record = _FileHistory(newest.commit, newest.blob, runs or [], self._deleters(own[path], asked[path]))
            if runs is not None:  # a clone that lacks objects today may have them tomorrow
                cache.store(keys[path], record)
            return record

        if unknown := [path for path in own if path not in histories]:
            wanted = {blob for path in unknown for edit in own[path] for blob in (edit.blob, *edit.parents)}
            self._repository.prefetch(self._commit, wanted, history=["--", *(self._prefix + path for path in unknown)])
            histories |= zip(unknown, in_parallel(read, unknown, jobs), strict=True)
        return histories

    def _log(self) -> tuple[dict[str, list[_Revision]], dict[str, int]]:
        """Each header's edits, newest first, and each commit's place in that order."""
        command = ["log", "--date-order", "--format=%H", "-z", "-c", "--raw", "--root", "--no-abbrev", "--no-renames"]
        command += ["--no-follow", f"--relative={self._prefix}", "--full-history", self._commit, *self._floor, "--"]
        command += [self._prefix + root for root in self._roots]
        key = cache.digest(self._key, self._commit)
        listing = cache.load(key, str)
        if listing is None:
            done = self._repository.attempt(*command)
            listing = done.text
            if not done.status:
                cache.store(key, listing)
        edits: dict[str, list[_Revision]] = {}
        age: dict[str, int] = {}
        fields, commit = iter(listing.split("\0")), ""
        for field in fields:
            words = field.split()
            if words and words[0].startswith(":"):
                *parents, blob = (name if name.strip("0") else "" for name in words[len(words) // 2 : -1])
                edits.setdefault(next(fields, "").removeprefix(self._prefix), []).append(
                    _Revision(commit, tuple(parents), blob)
                )
            elif words:
                commit = words[0]
                age[commit] = len(age)
        return edits, age

    def _blame(self, path: str, newest: _Revision) -> list[tuple[str, int, int]] | None:
        """Runs of lines as (commit, first line, length)."""
        if not newest.blob:
            return []
        options = ["--incremental", "-w", "--no-textconv", "--no-ignore-revs-file"]
        done = self._repository.attempt("blame", *options, newest.commit, *self._floor, "--", self._prefix + path)
        return None if done.status else [(c, int(top), int(size)) for c, top, size in _BLAME_GROUP.findall(done.text)]

    def _deleters(
        self, edits: Sequence[_Revision], questions: Sequence[tuple[str, ...]]
    ) -> dict[tuple[str, ...], str | None]:
        if not questions:
            return {}
        read = self._repository.objects(blob for edit in edits for blob in (edit.blob, *edit.parents) if blob)
        texts = {blob: " ".join(decode(data).split()) for blob, data in read.items()}
        return {
            asked: next(filter(None, (_deleter(edits, texts, text) for text in asked)), None) for asked in questions
        }

    def _line_map(self, path: str, blob: str) -> dict[int, int]:
        """The committed line of each line that the working tree has not edited."""
        if path not in self._tree.blobs or not blob:
            return {}
        committed = decode(self._repository.objects([blob]).get(blob, b"")).split("\n")
        return line_map(self._tree.text(path).split("\n"), committed)


def _deleter(edits: Sequence[_Revision], texts: Mapping[str, str], deleted: str) -> str | None:
    """Finds the newest commit with less of the text than all its parents, or else the first merge that left it out."""
    words = " ".join(deleted.split())
    pattern = re.compile(rf"(?<!\w){re.escape(words)}(?!\w)")
    counts = {blob: len(pattern.findall(text)) if words and words in text else 0 for blob, text in texts.items()}
    merge = None
    for edit in edits:
        lost = [counts.get(edit.blob, 0) < counts.get(parent, 0) for parent in edit.parents]
        if all(lost):
            return edit.commit
        merge = edit.commit if any(lost) else merge
    return merge
