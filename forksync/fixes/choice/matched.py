"""The edits that may have been made to match each other, as when a constant changes its unit and its users follow."""

import functools
from collections import defaultdict
from collections.abc import Iterator

from forksync.cxx.declarators import Declares
from forksync.cxx.includes import breadth_first
from forksync.cxx.outline import outline_of
from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.cxx.view import macro_name
from forksync.fixes.choice.places import DifferingPlaces, FixPlace, bare_name

_NO_VARIABLE = frozenset(("using", "typedef", "constexpr", "static_assert"))


class MatchedEdits:
    """Two edits match if the declaration of one uses that of the other, or both use one variable of their header.

    `earlier` is the fork before the change.
    """

    def __init__(self, divergence: DifferingPlaces, earlier: DifferingPlaces | None) -> None:
        self._divergence, self._earlier = divergence, earlier
        self._passed_on_by = functools.cache(self._read_users)
        self._variables = functools.cache(self._read_variables)
        self._included_by = functools.cache(divergence.fork.graph.closure)
        self._users: defaultdict[str, list[FixPlace]] = defaultdict(list)
        self._providers: defaultdict[str, list[FixPlace]] = defaultdict(list)
        for place in filter(_is_an_edit, divergence.all):
            for name in _uses(place):
                self._users[name].append(place)
            for name in self._provides(place):
                self._providers[name].append(place)

    def of(self, place: FixPlace) -> Iterator[FixPlace]:
        if _is_an_edit(place):
            users = (other for name in self._provides(place) for other in self._users[name] if self._sees(other, place))
            providers = (
                other for name in sorted(_uses(place)) for other in self._providers[name] if self._sees(place, other)
            )
            shared = _uses(place) & self._variables(place.path)
            sharers = (other for name in sorted(shared) for other in self._users[name] if other.path == place.path)
            # An edit from before the change was not made to match a declaration that was base's until now.
            was_bases = self._earlier is not None and not self._before(place)
            yield from (other for other in (*users, *providers, *sharers) if not (was_bases and self._is_old(other)))

    def _sees(self, user: FixPlace, provider: FixPlace) -> bool:
        return provider.path in self._included_by(user.path)

    def _before(self, place: FixPlace) -> list[FixPlace]:
        """Return the places that the same declaration had before the change."""
        earlier = self._earlier.places(place.path) if self._earlier else ()
        return [other for other in earlier if other.subjects & place.subjects]

    def _is_old(self, place: FixPlace) -> bool:
        return any(other.new.code.split() == place.new.code.split() for other in self._before(place))

    def _provides(self, place: FixPlace) -> list[str]:
        """Return the edited names, and those in the same header that are computed from them."""
        users = self._passed_on_by(place.path)
        return list(breadth_first(sorted(place.subjects), lambda name: users.get(name, ())))

    def _read_variables(self, path: str) -> frozenset[str]:
        """Return the header's fields and variables, in which one function can leave a value for another."""
        nodes = outline_of(self._divergence.fork.headers[path]).nodes
        others = (node for node in nodes if node.kind is Declares.OTHER and node.name)
        return frozenset(bare_name(node.name) for node in others if _NO_VARIABLE.isdisjoint(node.head))

    def _read_users(self, path: str) -> dict[str, list[str]]:
        header, users = self._divergence.fork.headers[path], defaultdict[str, list[str]](list)
        code = blank_comments_and_literals(header.code)
        nodes = (node for node in outline_of(header).nodes if node.kind not in (Declares.NAMESPACE, Declares.CLASS))
        texts = [(bare_name(node.name), code[node.start : node.end]) for node in nodes]
        texts += [(macro_name(item), item.rest) for item in header.directives if item.name == "define"]
        for name, text in texts:
            for word in sorted(set(words(text))) if name else ():
                users[word].append(name)
        return users


def _is_an_edit(place: FixPlace) -> bool:
    """Whether the place changes something of base's, and is not only a new declaration."""
    return bool(place.region.old) or bool(place.new.around and place.new.around.kind is not Declares.CLASS)


@functools.lru_cache(maxsize=4096)
def _uses(place: FixPlace) -> frozenset[str]:
    """Return the words of the whole declarations that the place lies in, on both sides."""
    found = place.old.words | place.new.words
    for version in (place.old, place.new):
        for node in filter(None, (version.around, *version.nodes)):
            if node.kind is not Declares.CLASS:
                found |= frozenset(words(blank_comments_and_literals(version.header.code[node.start : node.end])))
    return found
