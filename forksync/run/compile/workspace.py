"""The files that a compiler sees, and which of them one compilation depended on."""

import contextlib
import hashlib
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from forksync import cache
from forksync.threads import Lock
from forksync.trees import Tree

_HAS_INCLUDE = re.compile(rb"__has_include(?:_next)?\s*\(\s*[<\"]([^>\"]+)")


class FilesRead(Struct, frozen=True):
    files: tuple[str, ...]
    """The files that were read or looked for, relative to the tree's root or absolute."""
    names: tuple[str, ...]
    """File names that were searched for. A new file of such a name might be found first."""


class Workspace:
    """Trees laid over one another, written to `folder` only once something must be compiled."""

    def __init__(self, folder: Path, *trees: Tree) -> None:
        self._folder, self._trees = folder.resolve(), trees
        self._ids = {path: blob for tree in self._trees for path, blob in tree.blobs.items()}
        self._outside: dict[str, str | None] = {}
        self._lock, self._written = Lock(), False

    @property
    def digest(self) -> str:
        return cache.digest(self._ids)

    def root(self) -> Path:
        root = self._folder / "tree"
        with self._lock:
            if not self._written:
                root.mkdir(parents=True, exist_ok=True)
                for tree in self._trees:
                    tree.write_to(root)
                self._written = True
        return root

    def texts(self) -> dict[str, str]:
        return {path: text for tree in self._trees for path, text in tree.read(tree.blobs).items()}

    def inputs(self, read: Iterable[str], not_found: Sequence[str], search: Sequence[str]) -> FilesRead:
        """List a compilation's inputs, given the files read, the includes not found and the extra system folders."""
        root = self.root()
        real = {os.path.realpath(root / path) for path in set(read)}
        inside = {os.path.relpath(path, root) for path in real if Path(path).is_relative_to(self._folder)}
        # The driver's temporary headers are gone by now.
        outside = {path for path in real if not Path(path).is_relative_to(self._folder) and Path(path).is_file()}
        files = inside & self._ids.keys()
        tested = (name for path in files for name in _HAS_INCLUDE.findall((root / path).read_bytes()))
        asked = {*not_found, *map(os.fsdecode, tested)}
        folders = {path[: path.rindex("/include/") + 8] for path in outside if "/include/" in path}
        folders |= {"/usr/include", "/usr/local/include", *search}
        files |= outside | {posixpath.join(folder, name) for folder in folders for name in asked}
        return FilesRead(tuple(sorted(files)), tuple(sorted({posixpath.basename(path) for path in {*files, *read}})))

    def fingerprint(self, inputs: FilesRead) -> str:
        names = set(inputs.names)
        candidates = sorted(path for path in self._ids if posixpath.basename(path) in names)
        return cache.digest([(path, self._id(path)) for path in inputs.files], candidates)

    def _id(self, path: str) -> str | None:
        if not path.startswith("/"):
            return self._ids.get(path)
        if path not in self._outside:
            digest = None
            with contextlib.suppress(OSError):
                digest = hashlib.sha256(Path(path).read_bytes()).hexdigest()
            self._outside[path] = digest
        return self._outside[path]
