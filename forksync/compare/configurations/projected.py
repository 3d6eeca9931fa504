"""Two trees as upstream's users get them: which macros are the backend's, and where the projections differ."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from forksync import cache
from forksync.config import Config
from forksync.cxx.directives import Directive, Header
from forksync.cxx.includes import breadth_first, tests_a_computed_name
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.differences import Hunk, differences
from forksync.cxx.projection.facts import MacroFacts
from forksync.cxx.projection.lines import Projector, dead_branches, project
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet


class ProjectedTrees:
    """Base and the fork, as upstream's users compile them.

    `foreign` says which of some macros an SDK or a build may define. `entries` are the fork's own headers that
    upstream's users reach though no include names them literally. `undefined` gives the backend's macros, for when
    these trees are too small a part of the fork to work them out.
    """

    def __init__(
        self,
        config: Config,
        old: HeaderSet,
        new: HeaderSet,
        foreign: Callable[[set[str]], Collection[str]] = lambda names: (),
        entries: Collection[str] = (),
        undefined: frozenset[str] | None = None,
    ) -> None:
        self.old, self.new, self.config, self.foreign, self.entries = old, new, config, foreign, frozenset(entries)
        self.edited = sorted(path for path in new.headers if self._is_edited(path))
        self.undefined = undefined
        self.hunks = functools.cache(self._hunks)

    def _is_edited(self, path: str) -> bool:
        """Whether the header's text differs from base's, or one of its includes finds another file."""
        if path not in self.old.headers or self.new.headers[path].digest != self.old.headers[path].digest:
            return True
        return targets(self.old, path) != targets(self.new, path)

    @cached_property
    def old_macros(self) -> frozenset[str]:
        """The macros that base tests or defines."""
        return frozenset(self.old.tested_macros | self.old.defined_macros.keys())

    @cached_property
    def projector(self) -> Projector:
        """Undefines the backend's macros, and those that the fork defines only where these are defined."""
        config, defined = self.config, self.new.defined_macros.keys()
        tested = _tested(
            side.headers[path] for path in self.edited for side in (self.old, self.new) if path in side.headers
        )
        listed = {name for name in tested if config.is_backend_macro(name)}
        # Base's own macros can follow from the backend's only if base is a release of the fork.
        derived = (tested if listed & self.old_macros else tested - self.old_macros) & defined - listed
        derived = {name for name in derived if name[0] != "_"}  # such a name may be a compiler's
        facts = MacroFacts.of((self.old.headers, self.new.headers))
        projector = Projector(
            frozenset(listed), frozenset(config.api.positive_macros), Wrappers(config.wrappers), facts=facts
        )
        if self.undefined is not None:
            return replace(projector, undefined=self.undefined)
        while leaked := self._definable(listed & defined, projector):
            listed -= leaked
            projector = replace(projector, undefined=frozenset(listed))
        while dead := derived - self._definable(derived, projector):
            derived -= dead
            projector = replace(projector, undefined=projector.undefined | dead.difference(self.foreign(dead)))
        return projector

    def _definable(self, names: Iterable[str], projector: Projector) -> set[str]:
        """Return the macros among `names` that a header may define for upstream's users."""
        sides = [_Reach(self, side, projector) for side in (self.new, self.old)]
        return {name for name in names if any(side.may_define(name) for side in sides)}

    @cached_property
    def reached(self) -> frozenset[str]:
        """The fork's headers that upstream's users can meet: base's, and those of its own that these may include."""
        return self._reach.reached

    def live_closure(self, path: str) -> frozenset[str]:
        """Return the header and all that it may include in a build without the backend."""
        return frozenset(breadth_first([path], self._reach.live_includes))

    @cached_property
    def _reach(self) -> "_Reach":
        return _Reach(self, self.new, self.projector)

    @cached_property
    def tests_computed_names(self) -> list[str]:
        """The reached headers that may depend on whether any file of the tree exists."""
        return [path for path in sorted(self.reached) if tests_a_computed_name(self.new.headers[path])]

    @cached_property
    def shared(self) -> list[str]:
        """The edited headers that upstream's users can meet."""
        return [path for path in self.edited if path in self.reached]

    @cached_property
    def differing(self) -> list[str]:
        """Base's headers that are gone, or that some configuration compiles differently."""
        changed = [path for path in self.edited if path in self.old.headers and self.hunks(path) != ()]
        return sorted({*changed, *self.old.headers.keys() - self.new.headers.keys()})

    @cached_property
    def shadowing(self) -> dict[str, list[str]]:
        """Maps each added header that an unedited header's `#include` now finds to those unedited headers."""
        added, found = set(self.new.headers.keys() - self.old.headers.keys()), dict[str, list[str]]()
        for path in self.differing:
            if path in self.new.headers and self.new.headers[path].digest == self.old.headers[path].digest:
                for target in sorted(added.intersection(targets(self.new, path))):
                    found.setdefault(target, []).append(path)
        return found

    def _hunks(self, path: str) -> tuple[Hunk, ...] | None:
        """Return a header's differences from base, or None if its conditions are too complex to compare."""
        projector, sides = self.projector, [side for side in (self.old, self.new) if path in side.headers]

        def compute() -> tuple[tuple[Hunk, ...] | None]:
            try:
                *before, after = (project(path, side.headers[path], projector, side.graph.resolve) for side in sides)
                return (tuple(differences(before[0] if before else [], after)),)
            except TooComplexError:
                return (None,)

        texts = [(side.headers[path].digest, targets(side, path)) for side in sides]
        undefined = sorted(projector.undefined & _tested(side.headers[path] for side in sides))
        facts = projector.facts.for_headers([side.headers[path] for side in sides])
        settings = undefined, sorted(projector.positive), projector.wrappers.table, self.new.include_dirs, facts
        key = cache.digest("hunks", cache.code_digest(__name__), texts, settings)
        return cache.remember(key, tuple[tuple[Hunk, ...] | None], compute)[0]


class _Reach:
    """Finds the headers and macro definitions of a tree that take effect in some build without the backend."""

    def __init__(self, trees: ProjectedTrees, tree: HeaderSet, projector: Projector) -> None:
        self._entries, self._new, self._projector = trees.entries.union(trees.old.headers), tree, projector
        self._dead = functools.cache(self._dead_branches)

    @cached_property
    def reached(self) -> frozenset[str]:
        return frozenset(breadth_first(self._entries & self._new.headers.keys(), self._further_headers))

    def may_define(self, name: str) -> bool:
        return any(
            macro_name(directive) == name and directive.name == "define" and self._is_live(path, directive)
            for path in self._new.defined_macros.get(name, ())
            if path in self._entries or path in self.reached
            for directive in self._new.headers[path].directives
        )

    def _further_headers(self, path: str) -> Iterator[str]:
        for include in self._new.graph.includes(path):
            if include.target and include.target not in self._entries and self._is_live(path, include.directive):
                yield include.target

    def live_includes(self, path: str) -> Iterator[str | None]:
        return (include.target for include in self._new.graph.includes(path) if self._is_live(path, include.directive))

    def _is_live(self, path: str, directive: Directive) -> bool:
        return directive.within not in self._dead(path)

    def _dead_branches(self, path: str) -> set[int]:
        return dead_branches(self._new.headers[path], self._projector)


def targets(tree: HeaderSet, path: str) -> list[str | None]:
    """What the header's includes, and its tests for files, find in the tree."""
    found = tree.graph.resolve.found_by_tests(path, tree.headers[path])
    return [*(include.target for include in tree.graph.includes(path)), *found]


def _tested(headers: Iterable[Header]) -> set[str]:
    return {name for header in headers for name in header.tested_macros}
