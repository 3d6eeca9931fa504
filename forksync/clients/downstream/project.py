"""A downstream project's C++ files, laid beside the fork's headers."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence

from forksync.config import CONFIG_NAME
from forksync.config.model import Downstream
from forksync.cxx.directives import INCLUDES, Header
from forksync.cxx.includes import IncludeGraph
from forksync.cxx.tokens import mentions
from forksync.cxx.uses import NameIndex
from forksync.errors import ForksyncError
from forksync.lazy import cached_property
from forksync.trees import Tree, open_source
from forksync.trees.tree import Reading, has_header_suffix

FOLDER = ".downstream"
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".sycl", ".hip")


def read_project(project: Downstream) -> Tree:
    where = f"The downstream project {project.name!r} cannot be read."
    advice = f"Its `source` is under [[downstream]] in {CONFIG_NAME}."
    try:
        files = open_source(project.source).files(["."], _is_cxx, Reading.LENIENT)
    except ForksyncError as error:
        raise ForksyncError(f"{where} {error} {advice}") from error
    if not files.blobs:
        raise ForksyncError(f"{where} It has no C++ files. {advice}")
    return files


def _is_cxx(path: str) -> bool:
    return has_header_suffix(path) or path.endswith(_SOURCE_SUFFIXES)


class Project:
    """A downstream project, whose paths start with `FOLDER`. `library` is the fork before the change."""

    def __init__(self, files: Tree, library: Tree, include_dirs: Sequence[str]) -> None:
        copies = _copies_of(library, files)
        self.files = files.only([path for path in files.blobs if not path.startswith(copies)]).under(FOLDER)
        self._library, self._library_dirs = library, include_dirs
        self._texts = self.files.read(self.files.blobs)
        self.names = NameIndex(dict(sorted(self._texts.items())))

    @cached_property
    def headers(self) -> dict[str, Header]:
        return {path: Header(text) for path, text in (self._library.read(self._library.blobs) | self._texts).items()}

    @cached_property
    def include_dirs(self) -> list[str]:
        """The fork's include folders, and those guessed from the project's includes, since its build is never run."""
        by_name: dict[str, list[str]] = {}
        for path in self._texts:
            by_name.setdefault(posixpath.basename(path), []).append(path)
        folders = Counter(
            path.removesuffix(f"/{name}")
            for name in self._unresolved()
            for path in by_name.get(posixpath.basename(name), ())
            if path.endswith(f"/{name}")
        )
        return [*self._library_dirs, *sorted(folders, key=lambda folder: (-folders[folder], folder))]

    @cached_property
    def graph(self) -> IncludeGraph:
        return IncludeGraph.of_all_branches(self.headers, self.include_dirs)

    def outermost_includer(self, path: str) -> str | None:
        """Return a source file that includes the header, or else the header that includes it most indirectly."""
        includers = [other for other in self.graph.includers(path) if other != path and other in self._texts]
        sources = (other for other in includers if other.endswith(_SOURCE_SUFFIXES))
        return next(sources, includers[-1] if includers else None)

    def is_near(self, path: str, name: str) -> bool:
        """Whether `name` occurs in the file, or in a file of the project that is compiled together with it."""
        together = self.graph.routes(self.graph.includers(path))
        return any(other in together and mentions(self.headers[other].code, name) for other in self.names.holders(name))

    def _unresolved(self) -> Iterator[str]:
        graph = IncludeGraph.of_all_branches(self.headers, self._library_dirs)
        for path in self._texts:
            lines = (line.directive for line in graph.includes(path) if not line.target)
            yield from (line.rest[1:-1] for line in lines if line.name in INCLUDES)


def _copies_of(library: Tree, files: Tree) -> tuple[str, ...]:
    """Return the folders in which the project keeps a copy of the fork, whose code does not count as a use."""
    counts = Counter(
        path[: at + 1]
        for path in files.blobs
        for at, character in enumerate(path)
        if character == "/" and path[at + 1 :] in library.blobs
    )
    return tuple(folder for folder, count in counts.items() if count > len(library.blobs) / 2)
