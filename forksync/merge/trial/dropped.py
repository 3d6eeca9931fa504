"""Works out which of upstream's files stay out, because the fork dropped them or their like."""

import fnmatch
import posixpath
from collections.abc import Collection, Iterable

from forksync.merge.settings import MergeSettings
from forksync.merge.trial.moves import Moves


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
        offered: Collection[str],
        fork: Collection[str],
        moves: Moves,
        settings: MergeSettings,
        roots: tuple[str, ...],
    ) -> None:
        """`offered` has the base commit's files, also those that the fork never took. `roots` end in a slash."""
        self._fork, self._moves, self._roots = fork, moves, roots
        self._folders = folders_of(base)
        self._gone = {folder for folder in self._folders - folders_of(fork) if not moves.moved_folder(folder, base)}
        self._patterns = list(settings.dropped)
        for pattern in settings.dropped_if_gone:
            matching = [path for path in offered if matches(path, pattern)]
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
            elif pattern := next((pattern for pattern in self._patterns if matches(path, pattern)), None):
                out[path] = f"new, and matches {pattern}"
        return {path: reason for path, reason in out.items() if path not in self._fork}


def matches(path: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(path, pattern) or fnmatch.fnmatchcase(path, pattern.rstrip("/") + "/*")
