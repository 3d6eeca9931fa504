"""Somewhere that files come from."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from forksync.config.model import Headers
from forksync.errors import ForksyncError
from forksync.trees.discovery import find_headers
from forksync.trees.repository import Repository
from forksync.trees.tree import Reading, Selector, Tree


class Source(ABC):
    """A folder, a commit or a wheel that files are read from. Paths are relative to its root."""

    label: str
    repository: Repository | None = None
    commit: str | None = None
    directory: Path | None = None
    """The root, for files on disk."""

    @abstractmethod
    def files(self, roots: Sequence[str], select: Selector, reading: Reading = Reading.STRICT) -> Tree:
        """The files under `roots` that `select` accepts; there may be none."""

    @abstractmethod
    def has_folder(self, path: str) -> bool: ...

    def real_path(self, path: str) -> str:
        """The path with symbolic links resolved."""
        return (self.directory / path).resolve().relative_to(self.directory).as_posix() if self.directory else path

    def file(self, path: str) -> str | None:
        """One file's text, if it is there."""
        tree = self.files([path], path.__eq__)
        return tree.text(path) if path in tree.blobs else None

    def headers(self, settings: Headers) -> Tree:
        return self.tree(settings.roots, settings.include_dirs)

    def tree(self, roots: Sequence[str], include_dirs: Sequence[str] = ()) -> Tree:
        """The headers under `roots`, and every file that they include."""
        tree = find_headers(self, roots, include_dirs)
        if not tree.blobs:
            raise ForksyncError(
                f"{self.label} has no headers under {', '.join(roots)}. "
                "Name the root of the library's tree, or set `headers.roots` in forksync.toml."
            )
        return tree


def leads_out(path: str, label: str) -> ForksyncError:
    return ForksyncError(f"{path} in {label} leads out of the tree, so it is not read. Replace it with a real file.")
