"""A read-only set of header files."""

import functools
import hashlib
import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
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
Selector = Callable[[str], bool]


class Reading(Enum):
    """What a source does with a file that it cannot or must not read."""

    STRICT = auto()
    """Such a file is an error."""
    LENIENT = auto()
    """Such a file is left out: a link that leads out of the tree, a file over the size limit, a blob a clone lacks."""
    TRACKED = auto()
    """Such a file is left out, and so is any untracked one: a working tree may hold secrets beside the library."""
    IDS_ONLY = auto()
    """A link that leads out of the tree is left out. No file is fetched or measured until it is read."""


def has_header_suffix(path: str) -> bool:
    return path.lower().endswith(HEADER_SUFFIXES + FRAGMENT_SUFFIXES)


def is_source_file(path: str) -> bool:
    """Guesses from its name alone whether a file in history is a header. Below `include`, no suffix is needed."""
    name = posixpath.basename(path)
    if "." in name:
        return has_header_suffix(name)
    return "include" in path.split("/")[:-1] and not name.isupper() and name not in ("Makefile", "Doxyfile")


def stays_inside(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.replace("\\", "/").split("/")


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
    """A read-only set of files, whose contents are read on first use."""

    label: str
    blobs: Mapping[str, str]
    """The content id of each file, by its path from the tree's root."""
    loader: Callable[[Iterable[str]], Mapping[str, bytes]] = field(repr=False)
    commit: str | None = None
    dirty: bool = False
    """The files differ from `commit`'s."""
    only_included: frozenset[str] = frozenset()
    """The files that are here only because a header includes them. Users are not meant to include them."""
    submodules: Mapping[str, str] = field(default_factory=dict)
    """The commit of each submodule, by its folder."""
    unread: frozenset[str] = frozenset()
    """The submodules whose files are not at hand."""

    @functools.cached_property
    def digest(self) -> str:
        return cache.digest(dict(self.blobs))

    def read(self, paths: Iterable[str]) -> dict[str, str]:
        """These files as text with LF line ends."""
        return {path: decode(data) for path, data in self.loader(paths).items()}

    def text(self, path: str) -> str:
        return self.read([path])[path]

    def only(self, paths: Collection[str]) -> "Tree":
        blobs = {path: self.blobs[path] for path in paths}
        return replace(
            self, blobs=blobs, dirty=self.dirty and bool(blobs), only_included=self.only_included & set(blobs)
        )

    def plus(self, other: "Tree", only_included: bool = False) -> "Tree":
        """Gives a tree with these files and those of another tree from the same source."""

        def load(paths: Iterable[str]) -> Mapping[str, bytes]:
            wanted = list(paths)
            own = self.loader(path for path in wanted if path not in other.blobs)
            return {**own, **other.loader(filter(other.blobs.__contains__, wanted))}

        return replace(
            self,
            blobs=dict(sorted({**self.blobs, **other.blobs}.items())),
            loader=load if other.blobs else self.loader,
            dirty=self.dirty or other.dirty,
            only_included=self.only_included.union(other.blobs if only_included else ()),
            submodules={**self.submodules, **other.submodules},
            unread=self.unread | other.unread,
        )

    def under(self, folder: str) -> "Tree":
        """Gives a tree with the same files, moved into a folder."""

        def load(paths: Iterable[str]) -> Mapping[str, bytes]:
            contents = self.loader(path.removeprefix(f"{folder}/") for path in paths)
            return {f"{folder}/{path}": data for path, data in contents.items()}

        blobs, pins = (
            {f"{folder}/{path}": name for path, name in ids.items()} for ids in (self.blobs, self.submodules)
        )
        return replace(
            self,
            blobs=blobs,
            loader=load,
            submodules=pins,
            unread=frozenset(f"{folder}/{path}" for path in self.unread),
        )

    def write_to(self, folder: Path) -> None:
        for path, data in self.loader(self.blobs).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)

    @staticmethod
    def of(label: str, files: Mapping[str, bytes], commit: str | None = None) -> "Tree":
        """A tree held in memory."""
        blobs = {path: blob_id(files[path]) for path in sorted(files)}
        return Tree(label, blobs, lambda paths: {path: files[path] for path in paths}, commit)
