"""A read-only set of header files."""

import functools
import hashlib
import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from forksync import cache
from forksync.errors import ForksyncError
from forksync.files import decode

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh")
# Fragments are compiled only where a header includes them.
FRAGMENT_SUFFIXES = (".inl", ".inc", ".ipp", ".tpp", ".tcc", ".def", ".txx")
MAX_FILE_BYTES = 32 << 20
MAX_FILES = 50_000
MAX_TREE_BYTES = 1 << 30


def is_source_file(path: str) -> bool:
    """Headers, fragments, and files with no suffix below an `include` folder (`Eigen/Core`)."""
    name = posixpath.basename(path)
    if "." in name:
        return name.lower().endswith(HEADER_SUFFIXES + FRAGMENT_SUFFIXES)
    return "include" in path.split("/")[:-1] and not name.isupper() and name not in ("Makefile", "Doxyfile")


def blob_id(data: bytes) -> str:
    """Git's id for this content with plain line ends, so that files on disk match blobs in history."""
    if b"\r" in data or not data.isascii():
        data = decode(data).encode()
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def check_limits(label: str, sizes: Mapping[str, int]) -> None:
    advice = "Narrow `headers.roots` in forksync.toml, or remove what is no header."
    if len(sizes) > MAX_FILES:
        raise ForksyncError(f"{label} has more than {MAX_FILES:,} header files, which is the limit. {advice}")
    for path, size in sizes.items():
        if size > MAX_FILE_BYTES:
            raise ForksyncError(f"{path} in {label} is over the limit of {MAX_FILE_BYTES >> 20} MiB a file. {advice}")
    if sum(sizes.values()) > MAX_TREE_BYTES:
        raise ForksyncError(f"The headers of {label} are over the limit of {MAX_TREE_BYTES >> 30} GiB. {advice}")


@dataclass(frozen=True, eq=False)
class Tree:
    """The files under the header roots. Contents are read on first use."""

    label: str
    blobs: Mapping[str, str]
    """Path from the tree's root → content id."""
    loader: Callable[[Iterable[str]], Mapping[str, bytes]] = field(repr=False)
    commit: str | None = None
    dirty: bool = False
    """The files differ from `commit`'s."""

    @functools.cached_property
    def digest(self) -> str:
        return cache.digest(dict(self.blobs))

    def read(self, paths: Iterable[str]) -> dict[str, str]:
        """These files as text with LF line ends."""
        return {path: decode(data) for path, data in self.loader(paths).items()}

    def text(self, path: str) -> str:
        return self.read([path])[path]

    def write_to(self, folder: Path) -> None:
        for path, data in self.loader(self.blobs).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)

    @staticmethod
    def of(label: str, files: Mapping[str, bytes], commit: str | None = None) -> "Tree":
        """A tree held in memory."""
        blobs = {path: blob_id(files[path]) for path in sorted(files)}
        return Tree(label, blobs, lambda paths: {path: files[path] for path in paths}, commit)
