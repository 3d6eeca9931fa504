"""Two trees as upstream's users get them: which macros are the backend's, and where the projections differ."""

import functools
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from forksync import cache
from forksync.config import Config
from forksync.cxx.directives import Directive, Header
from forksync.cxx.includes import breadth_first
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.differences import Hunk, differences
from forksync.cxx.projection.lines import Projector, dead_branches, project
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet


class ProjectedTrees:
    """`never_defined` are more macros to take as undefined, such as misspelt ones."""

    def __init__(self, config: Config, old: HeaderSet, new: HeaderSet, never_defined: Collection[str] = ()) -> None:
        self.old, self.new, self._config, self._never_defined = old, new, config, never_defined
        self.edited = sorted(path for path, header in new.headers.items() if header.digest != _digest(old, path))
        self.hunks = functools.cache(self._hunks)

    @cached_property
    def old_macros(self) -> frozenset[str]:
        """Those that base tests or defines."""
        return frozenset(self.old.tested_macros | self.old.defined_macros.keys())

    @cached_property
    def projector(self) -> Projector:
        """Undefines the backend's macros, and those that the fork defines only where these are defined."""
        config = self._config
        tested = _tested(
            side.headers[path] for path in self.edited for side in (self.old, self.new) if path in side.headers
        )
        undefined = {name for name in tested if config.is_backend_macro(name)}
        positive = frozenset(config.api.positive_macros)
        projector = Projector(frozenset((*undefined, *self._never_defined)), positive, Wrappers(config.wrappers))
        # Base's own macros can follow from the backend's only if base is a release of the fork.
        derived = (tested if undefined & self.old_macros else tested - self.old_macros) & self.new.defined_macros.keys()
        while True:
            sides = [_Reach(self.old, side, projector) for side in (self.new, self.old)]
            dead = {name for name in derived - projector.undefined if not any(side.may_define(name) for side in sides)}
            if not dead:
                return projector
            projector = replace(projector, undefined=projector.undefined | dead)

    @cached_property
    def shared(self) -> list[str]:
        """The edited headers that upstream's users can meet: base's, and new ones that those may include."""
        reach = _Reach(self.old, self.new, self.projector)
        return [path for path in self.edited if reach.is_reached(path)]

    @cached_property
    def differing(self) -> list[str]:
        """Base's headers that are gone, or that some configuration compiles differently."""
        changed = [path for path in self.edited if path in self.old.headers and self.hunks(path) != ()]
        return sorted({*changed, *self.old.headers.keys() - self.new.headers.keys()})

    def _hunks(self, path: str) -> tuple[Hunk, ...] | None:
        """A header's differences. None if its conditions are too complex to compare."""
        projector, sides = self.projector, [side for side in (self.old, self.new) if path in side.headers]

        def compute() -> tuple[tuple[Hunk, ...] | None]:
            try:
                *before, after = (project(path, side.headers[path], projector, side.graph.resolve) for side in sides)
                return (tuple(differences(before[0] if before else [], after)),)
            except TooComplexError:
                return (None,)

        texts = [(side.headers[path].digest, [item.target for item in side.graph.includes(path)]) for side in sides]
        undefined = sorted(projector.undefined & _tested(side.headers[path] for side in sides))
        settings = undefined, sorted(projector.positive), projector.wrappers.table, self.new.include_dirs
        key = cache.digest("hunks", cache.code_digest(__name__), texts, settings)
        return cache.remember(key, tuple[tuple[Hunk, ...] | None], compute)[0]


class _Reach:
    """What of the fork takes effect in some configuration without the backend."""

    def __init__(self, old: HeaderSet, new: HeaderSet, projector: Projector) -> None:
        self._old, self._new, self._projector = old, new, projector
        self._dead = functools.cache(self._dead_branches)

    def is_reached(self, path: str) -> bool:
        return any(map(self._old.headers.__contains__, breadth_first([path], self._includers)))

    def may_define(self, name: str) -> bool:
        return any(
            macro_name(directive) == name and directive.name == "define" and self._is_live(path, directive)
            for path in self._new.defined_macros.get(name, ())
            if self.is_reached(path)
            for directive in self._new.headers[path].directives
        )

    def _includers(self, path: str) -> Iterator[str]:
        graph = self._new.graph
        for includer in graph.included_by.get(path, ()) if path not in self._old.headers else ():
            if any(
                item.target == path and self._is_live(includer, item.directive) for item in graph.includes(includer)
            ):
                yield includer

    def _is_live(self, path: str, directive: Directive) -> bool:
        return directive.within not in self._dead(path)

    def _dead_branches(self, path: str) -> set[int]:
        try:
            return dead_branches(self._new.headers[path], self._projector)
        except TooComplexError:
            return set()


def _digest(tree: HeaderSet, path: str) -> bytes | None:
    return tree.headers[path].digest if path in tree.headers else None


def _tested(headers: Iterable[Header]) -> set[str]:
    return {name for header in headers for name in header.tested_macros}
