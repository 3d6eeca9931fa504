"""A tree's examples and tests as text: which there are, what they include, and which names they use."""

import functools
import posixpath
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from msgspec import Struct

from forksync import cache
from forksync.clients.settings import Programs
from forksync.cxx.directives import Header
from forksync.cxx.includes import IncludeGraph, breadth_first
from forksync.cxx.tokens import words
from forksync.lazy import cached_property
from forksync.trees import Source, Tree
from forksync.trees.tree import Reading, has_header_suffix

_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")


class _Scan(Struct, frozen=True):
    includes: dict[str, tuple[str, ...]]
    external: dict[str, tuple[str, ...]]
    names: dict[str, frozenset[str]]


class ClientSources:
    def __init__(self, source: Source, library: Tree, include_dirs: Sequence[str], programs: Programs) -> None:
        self.source, self.library, self.programs = source, library, programs
        self.include_dirs = (*include_dirs, *programs.include_dirs)
        folders = {_top_folder(pattern) for pattern in programs.sources} | set(programs.include_dirs)

        def is_wanted(path: str) -> bool:
            return path not in library.blobs and (has_header_suffix(path) or path.endswith(_SOURCE_SUFFIXES))

        self.files = source.files(sorted(folders), is_wanted, Reading.LENIENT) if folders else Tree.of(source.label, {})
        """The clients and their helpers, without the library."""
        ranks = {path: self.preference(path) for path in self.files.blobs}
        self.paths = sorted(path for path, rank in ranks.items() if rank < len(programs.sources))
        self._distances: dict[str, dict[str, int]] = {}
        self._holders = functools.cache(self._files_with)

    def preference(self, path: str) -> int:
        """Return the index of the first glob in `sources` that matches the path. A lower index is preferred."""
        globs = self.programs.sources
        return next((number for number, glob in enumerate(globs) if fnmatchcase(path, glob)), len(globs))

    def distances(self, client: str) -> Mapping[str, int]:
        """Each file that the client may include, with the number of includes that lead to it."""
        if client not in self._distances:
            steps: dict[str, int] = {}
            for path, parent in breadth_first([client], lambda path: self._scan.includes.get(path, ())).items():
                steps[path] = steps[parent] + 1 if parent else 0
            self._distances[client] = steps
        return self._distances[client]

    def names(self, client: str) -> frozenset[str]:
        return self._scan.names[client]

    def naming(self, name: str) -> set[str]:
        """The clients that have the name in their own text, or in a helper that they may include."""
        return {path for path in self.paths if self.has_name(path, name)}

    def has_name(self, client: str, name: str) -> bool:
        return not self.distances(client).keys().isdisjoint(self._holders(name))

    def _files_with(self, name: str) -> set[str]:
        return {path for path, names in self._scan.names.items() if name in names}

    def may_include(self, client: str, header: str) -> bool:
        """Whether the client may include `header`, which is from outside the tree."""
        return any(header in self._scan.external.get(path, ()) for path in self.distances(client))

    @cached_property
    def _scan(self) -> _Scan:
        def scan() -> _Scan:
            tree = self.library.plus(self.files)
            headers = {path: Header(text) for path, text in tree.read(tree.blobs).items()}
            graph = IncludeGraph.of_all_branches(headers, self.include_dirs)
            lines = {path: graph.includes(path) for path in headers}
            return _Scan(
                {path: tuple(line.target for line in lines[path] if line.target) for path in lines},
                {path: tuple(line.directive.rest[1:-1] for line in lines[path] if not line.target) for path in lines},
                {path: frozenset(words(headers[path].code)) for path in self.files.blobs},
            )

        inputs = (self.library.digest, self.files.digest, self.include_dirs)
        return cache.remember(cache.digest("client sources", cache.code_digest(__name__), inputs), _Scan, scan)


def _top_folder(glob: str) -> str:
    top = posixpath.normpath(glob).partition("/")[0]
    return "." if re.search(r"[*?\[]", top) else top
