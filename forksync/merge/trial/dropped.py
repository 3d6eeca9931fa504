"""Works out which files the fork dropped, and which of git's renames are real."""

import fnmatch
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from forksync.merge.trial.store import Change, Store

_LEADING_COMMENT = re.compile(r"(?:\s*(?:/\*.*?\*/|(?://|#(?![a-z]))[^\n]*))*+", re.DOTALL)
_REAL_RENAME = 0.5
_BOILERPLATE = 200


@dataclass(frozen=True)
class Moves:
    """What one side did to base's paths."""

    renamed: Mapping[str, str]
    imagined: Mapping[str, str]
    """Pairs that git takes for renames only because they share a licence comment."""
    deleted: frozenset[str]
    added: frozenset[str]
    changed: frozenset[str]
    """Base's paths that are edited, moved or gone."""

    def moved_folder(self, folder: str, base: Collection[str]) -> bool:
        """Whether most of the folder's files live on under other paths."""
        inside = [path for path in base if path.startswith(folder + "/")]
        return 2 * sum(path in self.renamed for path in inside) > len(inside)


def find_moves(store: Store, base: str, side: str) -> Moves:
    changes = store.changes(base, side)
    pairs = [change for change in changes if change.old and change.new and change.old != change.new]
    texts = store.texts(blob for pair in pairs for blob in (pair.old_blob, pair.new_blob))
    imagined = {str(pair.old): str(pair.new) for pair in pairs if not _is_real(pair, texts)}
    return Moves(
        renamed={str(pair.old): str(pair.new) for pair in pairs if pair.old not in imagined},
        imagined=imagined,
        deleted=frozenset(imagined) | {change.old for change in changes if change.old and not change.new},
        added=frozenset(imagined.values()) | {change.new for change in changes if change.new and not change.old},
        changed=frozenset(change.old for change in changes if change.old),
    )


def _is_real(pair: Change, texts: Mapping[str, str]) -> bool:
    if pair.old_blob == pair.new_blob or pair.old_blob not in texts or pair.new_blob not in texts:
        return True
    (old, old_licensed), (new, new_licensed) = _body(texts[pair.old_blob]), _body(texts[pair.new_blob])
    if not (old_licensed and new_licensed):
        return True
    shared = _size(old & new)
    # A file may have grown since it moved, but a few lines of boilerplate show nothing.
    whole = _size(old) if shared > _BOILERPLATE else (_size(old) + _size(new)) / 2
    return shared > 0 and shared >= _REAL_RENAME * whole


def _body(text: str) -> tuple[Counter[str], bool]:
    comment = _LEADING_COMMENT.match(text)
    licensed = comment is not None and re.search("copyright|licen[cs]e", comment[0], re.IGNORECASE) is not None
    return Counter(line.strip() for line in text[comment.end() if comment else 0 :].splitlines()), licensed


def _size(lines: Counter[str]) -> int:
    return sum(len(line) * count for line, count in lines.items())


def folders_of(paths: Iterable[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := posixpath.dirname(path)) and path not in folders:
            folders.add(path)
    return folders


def known_folder(path: str, folders: Collection[str]) -> str:
    """The deepest folder above `path` that is among `folders`."""
    while (path := posixpath.dirname(path)) and path not in folders:
        pass
    return path


class Dropped:
    """Decides which of upstream's files stay out of the fork."""

    def __init__(
        self,
        base: Collection[str],
        fork: Collection[str],
        moves: Moves,
        patterns: Sequence[str],
        if_gone: Sequence[str],
        roots: Sequence[str],
    ) -> None:
        self._fork, self._moves = fork, moves
        self._roots = tuple("" if root == "." else root + "/" for root in roots)
        self._folders = folders_of(base)
        self._gone = {folder for folder in self._folders - folders_of(fork) if not moves.moved_folder(folder, base)}
        self._patterns = list(patterns)
        for pattern in if_gone:
            matching = [path for path in base if _matches(path, pattern)]
            if matching and not any(path in fork for path in matching):
                self._patterns.append(pattern)

    def among(self, upstream: Moves) -> dict[str, str]:
        """Upstream's paths that stay out, each with the reason."""
        out = dict.fromkeys(self._moves.deleted, "the fork deleted it")
        for old, new in upstream.renamed.items():
            # A file that upstream promotes into the header roots is new API.
            if old in self._moves.deleted and (old.startswith(self._roots) or not new.startswith(self._roots)):
                out[new] = f"the fork deleted it as {old}"
        for path in upstream.added:
            if (folder := known_folder(path, self._folders)) in self._gone:
                out[path] = f"new in {folder}/, which the fork deleted"
            elif pattern := next((pattern for pattern in self._patterns if _matches(path, pattern)), None):
                out[path] = f"new, and matches {pattern}"
        return {path: reason for path, reason in out.items() if path not in self._fork}


def _matches(path: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(path, pattern) or fnmatch.fnmatchcase(path, pattern.rstrip("/") + "/*")
