"""Which places must be fixed together. A template that is half base's and half the fork's may fail only when used."""

import functools
import re
from collections.abc import Iterable, Iterator

from forksync.cxx.declarators import Declares
from forksync.cxx.directives import INCLUDES
from forksync.cxx.outline import Node, outline_of
from forksync.fixes.choice.kept import Kept
from forksync.fixes.choice.matched import MatchedEdits
from forksync.fixes.choice.places import DifferingPlaces, FixPlace, bare_name
from forksync.lazy import cached_property


class Links:
    def __init__(self, divergence: DifferingPlaces, kept: Kept) -> None:
        self._divergence, self._matched = divergence, MatchedEdits(divergence, kept.earlier)
        self.staying = kept.places(divergence)
        self._needs = functools.cache(lambda place: list(dict.fromkeys(self._linked(place))))

    def closure(self, places: Iterable[FixPlace]) -> list[FixPlace]:
        found = dict.fromkeys(places)
        for place in (queue := list(found)):
            fresh = [
                other for other in self._needs(place) if other not in found and not self._divergence.moved_to(other)
            ]
            found |= dict.fromkeys(fresh)
            queue += fresh
        return list(found)

    def _linked(self, place: FixPlace) -> Iterator[FixPlace]:
        yield from (other for other in self._in_the_same_declaration(place) if other not in self.staying)
        yield from (other for other in self._matched.of(place) if not self._stays_beside(other, place))
        old, new = place.old.declared, place.new.declared
        gone = frozenset(new.keys() - old.keys()) | self._out_of_reach(place)
        changed = frozenset(
            name for name in new.keys() & old.keys() if old[name] != new[name] and _is_called(place, name)
        )
        wanted = place.old.words - place.new.words
        for other in self._divergence.everywhere(gone | changed):
            added = other.new.words - other.old.words
            is_overload = (name for name in gone & other.new.words if _is_called(place, name))
            if not gone.isdisjoint(added) or any(_calls(other, name) for name in (*changed, *is_overload)):
                yield other
        called = frozenset(name for name in place.old.words if _calls(place, name))
        for other in self._divergence.everywhere(wanted | called):
            was, now = other.old.declared, other.new.declared
            if any(
                name not in now or (was[name] != now[name] and _is_called(other, name))
                for name in was.keys() & (wanted | called)
            ):
                yield other

    def why_it_stays(self, places: Iterable[FixPlace]) -> str | None:
        return next((self.staying[place] for place in places if place in self.staying), None)

    def _stays_beside(self, other: FixPlace, place: FixPlace) -> bool:
        return other in self.staying and other in self._in_the_same_declaration(place)

    def _in_the_same_declaration(self, place: FixPlace) -> Iterator[FixPlace]:
        """Yield the other places in the same function or enum, or in the same class if this one edits its head."""
        version = place.new
        nodes = [
            node for node in (version.around, *version.nodes) if node and (node in version.nodes or _is_whole(node))
        ]
        spans = [outline_of(version.header).lines(node) for node in nodes]
        return (other for other in self._divergence.places(place.path) if any(map(other.lies_in, spans)))

    def _out_of_reach(self, place: FixPlace) -> frozenset[str]:
        """Return the names that only the fork's own headers declare and that this place's includes bring in."""
        divergence = self._divergence
        includes = (item for item in place.new.directives if item.name in INCLUDES)
        targets = filter(None, (divergence.graph.resolve(place.path, item) for item in includes))
        own = divergence.graph.routes(targets).keys() - divergence.base.headers.keys() - divergence.homes
        headers = [divergence.fork.headers[path] for path in own if path in divergence.fork.headers]
        names = {bare_name(node.name) for header in headers for node in outline_of(header).nodes if node.is_top_level}
        names |= {name for name, homes in divergence.fork.defined_macros.items() if not own.isdisjoint(homes)}
        return frozenset(name for name in names & self._added_words if name not in self._divergence.base.names)

    @cached_property
    def _added_words(self) -> set[str]:
        trees = self._divergence.trees
        hunks = (hunk for path in trees.differing if path in trees.edited for hunk in trees.hunks(path) or ())
        return {token for hunk in hunks for piece in hunk.pieces if piece.is_new for token in piece.tokens}


def _is_whole(node: Node) -> bool:
    return node.kind is not Declares.CLASS


def _is_called(place: FixPlace, name: str) -> bool:
    """Whether the place declares `name` as a function or a template."""
    nodes = (node for node in (*place.old.nodes, *place.new.nodes) if bare_name(node.name) == name)
    return any(node.kind is Declares.FUNCTION or node.head[0] == "template" for node in nodes)


def _calls(place: FixPlace, name: str) -> bool:
    return any(
        name in side.words and re.search(rf"\b{re.escape(name)}\s*[(<]", side.code) for side in (place.old, place.new)
    )
