"""Finds each place where a change alters what upstream's users compile."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.api.model.change import Change
from forksync.compare.configurations.projected import ProjectedTrees, targets
from forksync.compare.divergence import ForkState
from forksync.compare.ratchet import wording
from forksync.compare.ratchet.additions import Additions
from forksync.compare.ratchet.lost_includes import LostIncludes
from forksync.compare.ratchet.origins import OwnEdits, UpstreamVersion
from forksync.compare.ratchet.spelling import Spellings
from forksync.compare.tools import Tools
from forksync.cxx.directives import Header
from forksync.cxx.includes import breadth_first
from forksync.cxx.projection.conditions import Condition, TooComplexError
from forksync.cxx.projection.lines import Line
from forksync.cxx.projection.statements import Place, Projection, places
from forksync.cxx.tokens import names_a_macro
from forksync.cxx.uses import NameIndex
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet
from forksync.trees import Tree

_NOTHING = Header("")
_STANDS_ALONE = re.compile(r"#pragma (once|warning|message|pack|(push|pop)_macro|\w* ?(nv_)?diag)")
_ONLY_BRACES = re.compile(r"(namespace (\w+ (:: \w+ )*)?\{ |\} (; )?)+")


@dataclass(frozen=True)
class Ratchet:
    """Compares the fork's projection at the merge base (`before`) with that after the change (`after`)."""

    before: ProjectedTrees
    after: ProjectedTrees
    unmapped: Callable[[str], Collection[str]]
    """Gives the wrappers that do not stand for their builtins in a header."""
    upstreams: Callable[[str], Iterable[str | None]]
    """Gives each text that a header has had upstream since the base, with None for a deletion."""

    def changes(self) -> list[Change]:
        was, now = self.before.reached, self.after.reached
        both = was & now
        paths = [path for path in sorted(was | now) if path not in both or self._is_touched(path)]
        # A header of the fork's own that upstream's users no longer reach went with the include of it.
        paths = [path for path in paths if path in now or path in self.after.old.headers]
        found = {path: list(self._changes_of(path)) for path in paths}
        arrived = now - was - self.after.old.headers.keys()
        return [*self._with_new_headers_folded(found, arrived), *self._computed_names()]

    def _computed_names(self) -> Iterator[Change]:
        """Report files that come or go while a macro builds the name for a `__has_include`, since it may be theirs."""
        if files := sorted(self.before.new.headers.keys() ^ self.after.new.headers.keys()):
            for path in self.after.tests_computed_names:
                message = f"it tests for a file whose name a macro builds, and this change adds or removes {files[0]}"
                yield wording.about_header(path, self.after.new.graph.resolve.name_of(path), message, " ".join(files))

    def _is_touched(self, path: str) -> bool:
        sides = self.before.new, self.after.new
        if sides[0].tree.blobs[path] != sides[1].tree.blobs[path]:
            return True
        if sides[0].headers.keys() == sides[1].headers.keys():
            return False
        return targets(sides[0], path) != targets(sides[1], path)

    def _changes_of(self, path: str) -> Iterator[Change]:
        users, name = self.after.config.api.upstream_users, self.after.new.graph.resolve.name_of(path)
        if path in self.after.entries - self.before.entries:
            message = f"{users} may now get this header, through a macro or in place of a system header"
            yield wording.about_header(path, name, message, cache.digest(_header(self.after.new, path).code.split()))
            return
        if self._is_bases(path):  # as are most headers that a merge touches
            return
        try:
            yield from list(self._as_projections(path, name))
        except TooComplexError:
            yield from self._as_text(path, name)

    def _is_bases(self, path: str) -> bool:
        base, fork = self.after.old, self.after.new
        has_its_text = path in base.headers and base.tree.blobs[path] == fork.tree.blobs.get(path)
        return has_its_text and targets(base, path) == targets(fork, path)

    def _as_projections(self, path: str, name: str) -> Iterator[Change]:
        users = self.after.config.api.upstream_users
        old, new = self._fork(self.before, path), self._fork(self.after, path)
        found = _without_idle_braces(places(old, new), old.namespaces & new.namespaces)
        left = self._without_upstreams(path, old, new, found)
        left = [place for place in left if not self._only_includes_empty_headers(path, place)]
        if left and path not in self.after.new.headers:
            yield wording.about_header(path, name, f"this change removes a header that {users} compile", "")
            return
        are_added = [self._is_added(place) and not _follows_a_pragma(place, new) for place in left]
        for place, is_added in zip(left, are_added, strict=True):
            yield wording.about_place(path, name, place, (old.header, new.header), users, is_added)
        if all(are_added):
            for risk in self._risks(path, old.header, new.header):
                yield wording.about_header(path, name, f"{users} may no longer compile it: {risk}", risk)

    def _risks(self, path: str, old: Header, new: Header) -> list[str]:
        """Return the risky spellings that the change adds, except those that base or upstream has too."""
        found = self._spellings.risks(new, old)
        if found:
            for text in (_header(self.after.old, path).code, *filter(None, self.upstreams(path))):
                found -= self._spellings.risks(Header(text), old)
        return sorted(found)

    @cached_property
    def _spellings(self) -> Spellings:
        trees = self.after
        return Spellings(
            trees.old, trees.projector, lambda name: name in trees.new.defined_macros or bool(trees.foreign({name}))
        )

    def _without_upstreams(self, path: str, old: Projection, new: Projection, found: list[Place]) -> list[Place]:
        if not found:
            return []
        base = self._projection(path, self.after.old, self.after)
        is_used = functools.partial(self._is_used_elsewhere, path)
        is_needed = functools.partial(self._lost_includes.is_needed, path)
        reference = UpstreamVersion(base, old, new, is_used, is_needed)
        found = [place for place in found if not reference.has_the_text_of(place)]
        if found and self.before.old.tree.blobs.get(path) != self.after.old.tree.blobs.get(path):
            from_base = places(base, new)
            found = [place for place in found if not self._own_edits.are_all_there_is_to(place, from_base)]
        if found:
            for text in self.upstreams(path):
                if text is not None or not new.lines:
                    upstream = self._projection(path, self.after.new, self.after, Header(text or ""))
                    reference = UpstreamVersion(upstream, old, new, is_used, is_needed)
                    found = [place for place in found if not reference.has_the_text_of(place)]
                if not found:
                    break
        return found

    def _as_text(self, path: str, name: str) -> Iterator[Change]:
        """Compare a header with too complex conditions as text: it must equal the merge base's or base's."""
        was, now, base = (_header(side, path).code for side in (self.before.new, self.after.new, self.after.old))
        if now not in (was, base):
            message = "this change edits it, and its conditions are too complex to tell who compiles that"
            yield wording.about_header(path, name, message, cache.digest(now.split()))

    def _fork(self, trees: ProjectedTrees, path: str) -> Projection:
        return self._projection(path, trees.new, trees, None if path in trees.reached else _NOTHING)

    def _projection(
        self, path: str, tree: HeaderSet, trees: ProjectedTrees, header: Header | None = None
    ) -> Projection:
        """Project a header. Both sides use the same settings, except for the macros that `trees` leaves undefined."""
        undefined = trees.projector.undefined - self._options
        projector = self.after.projector
        wrappers = projector.wrappers.without(self.unmapped(path))
        projector = replace(projector, undefined=undefined, wrappers=wrappers)
        return Projection(path, header or _header(tree, path), projector, tree.graph.resolve)

    @cached_property
    def _options(self) -> frozenset[str]:
        """The macros that upstream's users could set before the change, and that the backend now defines."""
        before = self.before
        gained = self.after.projector.undefined - before.projector.undefined - before.new.defined_macros.keys()
        tested = {name for path in before.shared for name in before.new.headers[path].tested_macros}
        return frozenset(name for name in gained & tested if not before.config.is_backend_macro(name))

    @cached_property
    def _own_edits(self) -> OwnEdits:
        trees, found = self.before, list[Place]()
        for path in trees.shared:
            if trees.hunks(path) is not None and trees.old.tree.blobs.get(path) != self.after.old.tree.blobs.get(path):
                found += places(self._projection(path, trees.old, trees), self._fork(trees, path))
        return OwnEdits(found)

    def _is_added(self, place: Place) -> bool:
        return not place.old and self._additions.is_out_of_reach(place)

    @cached_property
    def _additions(self) -> Additions:
        own = (text for path in self.before.shared for text in _own_text(self.before, path))
        return Additions(
            self.after.old.headers.values(), own, map(self.after.new.headers.__getitem__, self.after.shared)
        )

    def _is_used_elsewhere(self, path: str, name: str) -> bool:
        return any(other != path for other in self._own_names.holders(name))

    @cached_property
    def _lost_includes(self) -> LostIncludes:
        return LostIncludes(self.before, self.after, lambda path: "\n".join(_own_text(self.after, path)))

    @cached_property
    def _own_names(self) -> NameIndex[str]:
        return NameIndex({path: "\n".join(_own_text(self.after, path)) for path in self.after.shared})

    def _only_includes_empty_headers(self, path: str, place: Place) -> bool:
        for trees, statements in ((self.before, place.old), (self.after, place.new)):
            for statement in statements:
                line = _header(trees.new, path).line_of(statement.offset)
                target = next(
                    (item.target for item in trees.new.graph.includes(path) if item.directive.line == line), None
                )
                if not (statement.is_directive and target and self._is_empty(trees, target)):
                    return False
        return True

    def _is_empty(self, trees: ProjectedTrees, path: str) -> bool:
        """Whether the header is the fork's own, and gives upstream's users only `#pragma once` and other such ones."""

        def lines(header: str) -> Sequence[Line]:
            return () if is_opaque(header) else self._fork(trees, header).lines

        def is_opaque(header: str) -> bool:
            return header in trees.old.headers or header in trees.entries or trees.hunks(header) is None

        reached = breadth_first([path], lambda header: (line.target for line in lines(header) if line.target))
        return all(
            not is_opaque(header) and all(line.target or line.text == "#pragma once" for line in lines(header))
            for header in reached
        )

    def _with_new_headers_folded(self, found: dict[str, list[Change]], arrived: Collection[str]) -> Iterator[Change]:
        """Fold the changes of newly reached headers into the include that brings them. Empty ones do not count."""
        graph, folded = self.after.new.graph, set[str]()

        def new_includes(path: str) -> Iterator[str | None]:
            return (include.target for include in graph.includes(path) if include.target in arrived)

        for path, changes in found.items():
            if path not in arrived:
                for change in changes:
                    included = (item.target for item in graph.includes(path) if item.directive.line == change.line)
                    starts = [target for target in included if target and target in arrived and change.after]
                    brought = list(breadth_first(starts, new_includes))
                    folded.update(brought)
                    marks = [mark for header in brought for other in found[header] for mark in other.fingerprints]
                    fingerprint = cache.digest(change.fingerprints, marks) if brought else change.fingerprints[0]
                    yield replace(change, fingerprints=(fingerprint,), affected=tuple(brought))
        rest = (path for path in sorted(set(arrived) - folded) if not self._is_empty(self.after, path))
        yield from (change for path in rest for change in found[path])


def ratchet_of(
    tools: Tools,
    profiles: Sequence[str],
    before: ForkState,
    after: ForkState,
    upstreams: Callable[[str], Iterable[str | None]],
    builds: Tree,
) -> Ratchet:
    reader, of_the_sdks = tools.reader, tools.compilers.upstream_macros(profiles)

    def foreign(names: set[str]) -> set[str]:
        texts = builds.read(builds.blobs).values()
        return of_the_sdks(names) | {name for name in names if any(names_a_macro(text, name) for text in texts)}

    def projected(state: ForkState) -> ProjectedTrees:
        old = reader.read(state.base)
        new = reader.read(state.fork, old)
        return ProjectedTrees(tools.compilers.config, old, new, foreign, state.divergence.hidden_entries)

    def unmapped(path: str) -> set[str]:
        return {*after.divergence.unsound, *after.divergence.unmapped.get(path, ())}

    return Ratchet(projected(before), projected(after), unmapped, upstreams)


def _own_text(trees: ProjectedTrees, path: str) -> Iterator[str]:
    """What upstream's users compile of a header that is not base's text."""
    return (" ".join(piece.tokens) for hunk in trees.hunks(path) or () for piece in hunk.pieces if piece.is_new)


def _header(tree: HeaderSet, path: str) -> Header:
    """Return the header as it is written, without the tree's repairs and stand-ins for what libclang cannot take."""
    if path not in tree.headers:
        return _NOTHING
    is_altered = any(damage.path == path for damage in tree.damage) or any(home == path for home, _ in tree.oversized)
    return Header(tree.tree.text(path)) if is_altered else tree.headers[path]


def _follows_a_pragma(place: Place, projection: Projection) -> bool:
    """Whether the new declaration stands right after a pragma that may have been meant for the next one."""
    above = [line for line in projection.lines if line.offset < place.new[0].offset][-1:]
    return any(line.text.startswith("#pragma") and not _STANDS_ALONE.match(line.text) for line in above)


def _without_idle_braces(found: Sequence[Place], lasting: set[str]) -> list[Place]:
    """Drop the places that only open or close a namespace and pair up: the other places know their own scopes.

    `lasting` are the namespaces that both versions open.
    """
    balance: Counter[tuple[str, Condition]] = Counter()
    braces = [place for place in found if all(item.is_namespace_brace for item in (*place.old, *place.new))]
    for place in braces:
        for sign, statements in ((-1, place.old), (1, place.new)):
            for item in statements:
                for line in item.lines:
                    balance[place.symbol, line.when] += sign * (line.tokens.count("{") - line.tokens.count("}"))
    unbalanced = {symbol for (symbol, _), count in balance.items() if count}
    others = [item for place in found if place not in braces for item in (*place.old, *place.new)]
    filled = {scope.symbol for item in others if item.node for scope in item.node.ancestry()} | lasting
    return [place for place in found if place not in braces or not _is_idle(place, filled - unbalanced)]


def _is_idle(place: Place, namespaces: Collection[str]) -> bool:
    if place.symbol not in namespaces or (place.old and place.new):
        return False
    tokens = [token for item in (*place.old, *place.new) for token in item.tokens]
    return bool(_ONLY_BRACES.fullmatch(" ".join((*tokens, ""))))
