"""A tree's headers, made fit to parse."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from forksync import cache
from forksync.config.model import Headers
from forksync.cxx.directives import Header
from forksync.cxx.includes import IncludeGraph
from forksync.cxx.uses import NameIndex
from forksync.cxx.view import macro_name
from forksync.lazy import cached_property
from forksync.parse.order import after_what_they_need
from forksync.parse.oversized import OversizedSet
from forksync.parse.repair import Damage
from forksync.parse.skeleton import skeleton
from forksync.trees.tree import HEADER_SUFFIXES, Tree


@dataclass(frozen=True, eq=False)
class HeaderSet:
    tree: Tree
    settings: Headers
    headers: Mapping[str, Header]
    damage: tuple[Damage, ...]
    """What was repaired or replaced in `headers`, so that it does not spill into other files."""
    oversized: Mapping[tuple[str, str], OversizedSet]
    """What was left out of `headers`, by path and symbol."""

    @cached_property
    def include_dirs(self) -> tuple[str, ...]:
        return self.settings.include_dirs or self.settings.roots

    @cached_property
    def graph(self) -> IncludeGraph:
        """The include graph, counting the includes in every `#if` branch."""
        return IncludeGraph.of_all_branches(self.headers, self.include_dirs)

    @cached_property
    def digest(self) -> str:
        """A digest of the code of all the headers."""
        return cache.digest({path: header.digest for path, header in self.headers.items()})

    @cached_property
    def names(self) -> NameIndex[str]:
        return NameIndex({path: header.code for path, header in self.headers.items()})

    @cached_property
    def skeletons(self) -> dict[str, str]:
        return {path: skeleton(header) for path, header in self.headers.items()}

    @cached_property
    def tested_macros(self) -> frozenset[str]:
        return frozenset().union(*(header.tested_macros for header in self.headers.values()))

    @cached_property
    def defined_macros(self) -> dict[str, set[str]]:
        """For each macro, the headers that define or undefine it in any branch."""
        homes: dict[str, set[str]] = {}
        for path, header in self.headers.items():
            for name in filter(None, map(macro_name, header.directives)):
                homes.setdefault(name, set()).add(path)
        return homes

    @cached_property
    def entries(self) -> tuple[str, ...]:
        """The headers that a program may include, in the order in which they are parsed together."""
        included, left_out = self.graph.included_by, self.settings.exclude + self.settings.apart
        entries = [
            path
            for path, header in self.headers.items()
            if _is_nameable(path) and not matches(path, left_out)
            if _is_entry(path, header, path in included) and path not in self.tree.only_included
        ]
        # A header that others include is reached through them, after whatever it needs.
        entries.sort(key=lambda path: (path in included, posixpath.split(path)))
        entries.sort(
            key=lambda path: next((n for n, glob in enumerate(self.settings.last) if matches(path, (glob,))), -1)
        )
        first = [path for path in self.settings.first if path in entries]
        return tuple(dict.fromkeys([*first, *after_what_they_need([*first, *entries], self.headers, self.graph)]))

    @cached_property
    def loose_fragments(self) -> frozenset[str]:
        """The fragments that no header includes. Users may include them, but they could spoil a whole parse."""
        loose = self.headers.keys() - self.graph.included_by.keys() - set(self.entries)
        return frozenset(path for path in loose if not matches(path, self.settings.exclude) and _is_nameable(path))

    def edited_since(self, old: "HeaderSet") -> frozenset[str]:
        """The headers whose code differs by more than blanks, in any branch."""
        return frozenset(
            path
            for path, new in self.headers.items()
            if (was := old.headers.get(path)) is not new and (was is None or was.code.split() != new.code.split())
        )


def _is_nameable(path: str) -> bool:
    return path.isprintable() and '"' not in path


def _is_entry(path: str, header: Header, is_included: bool) -> bool:
    """Tells whether programs may include a file directly. A fragment is compiled only where a header includes it."""
    if posixpath.splitext(path)[1].lower() in (*HEADER_SUFFIXES, ""):
        return header.is_guarded or not is_included
    return header.is_guarded and not is_included


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether a path fits one of these globs, or lies in a folder that one names."""
    return any(fnmatchcase(path, pattern) or path.startswith(pattern.rstrip("/") + "/") for pattern in patterns)
