"""Guesses from text which clients use an edit, so that those are indexed first. It decides an order, and no result."""

import functools
import itertools
import math
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from forksync.clients.programs.sources import ClientSources
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.tokens import mentions, words
from forksync.cxx.uses import NameIndex
from forksync.lazy import cached_property

_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*|\d+")
_AFTER_A_MISS = 0.6
"""What an edit's weight is multiplied by for each likely client that turned out not to use it."""
_SAME_FOLDER = 0.7
_STEPS, _MOST_HOLDERS = 3, 3


@functools.cache
def _parts(name: str) -> frozenset[str]:
    return frozenset(part.lower() for part in _PART.findall(name))


def _bare(name: str) -> str:
    return name.partition("<")[0].strip()


class Ranking:
    def __init__(self, sources: ClientSources, clients: Mapping[str, str]) -> None:
        """`clients` maps each name to its source. Of equally likely clients, the earlier is taken."""
        self._sources, self._clients, paths = sources, clients, set(clients.values())
        self._parts = {path: _parts(path).union(*map(_parts, sources.names(path))) for path in paths}
        self._header, self._mentioning = functools.cache(self._read), functools.cache(self._declarations_mentioning)
        self._naming = functools.cache(lambda name: sources.naming(name) & paths)
        self._part_counts = Counter(part for parts in self._parts.values() for part in parts)
        self._name_counts = Counter(name for path in paths for name in sources.names(path))

    def likelihoods(self, header: str, symbol: str) -> dict[str, float]:
        """Score from 0 to 1 how likely each client that may include the header is to use the symbol."""
        names = set(words(symbol))
        parts = _parts(posixpath.splitext(header)[0]).union(*map(_parts, names))
        scores, of_users = {}, list(map(self._naming, self._users_of(header, symbol)))
        for client, path in self._clients.items():
            if distance := self._sources.distances(path).get(header):
                score = 1 + 4 / distance
                score += 3 * sum(self._rarity(self._name_counts[name]) for name in names & self._sources.names(path))
                score += 3 * max((self._rarity(len(paths)) for paths in of_users if path in paths), default=0)
                shared = sorted(parts & self._parts[path])
                score += sum(self._rarity(self._part_counts[part]) * (1 + (part in _parts(path))) for part in shared)
                scores[client] = score * 0.8 ** self._sources.preference(path)
        best = max(scores.values(), default=1)
        return {client: round(score / best, 6) ** 2 for client, score in scores.items()}

    def _users_of(self, header: str, symbol: str) -> set[str]:
        """Return the names in the heads of the declarations that lead to the symbol's class, in up to three steps.

        A client seldom names a class deep in the library. It names what that class is chosen by.
        """
        if not symbol:
            return set()
        declared = {_bare(node.name) for node in outline_of(self._header(header)).nodes if node.is_top_level}
        names, users = {name for name in words(symbol.partition("<")[0]) if name in declared}, set[str]()
        for _ in range(_STEPS):
            heads = [node for name in sorted(names) for node in self._mentioning(name)]
            users.update(word for node in heads for word in words(node.name))
            names = {_bare(node.name) for node in heads}
        return users

    def _declarations_mentioning(self, name: str) -> list[Node]:
        """List the outermost declarations that mention the name, unless it is so common as to tell nothing."""
        holders = self._library.holders(name) if name else []
        in_code = (header for header in map(self._header, holders) if mentions(header.code, name))
        headers = list(itertools.islice(in_code, _MOST_HOLDERS + 1))
        if len(headers) > _MOST_HOLDERS:
            return []
        found = []
        for header in headers:
            outer = (node for node in outline_of(header).nodes if node.is_top_level)
            found += [node for node in outer if mentions(header.code[node.start : node.end], name)]
        return found

    @cached_property
    def _library(self) -> NameIndex[str]:
        return NameIndex(self._sources.library.read(self._sources.library.blobs))

    def _read(self, path: str) -> Header:
        return Header(self._sources.library.text(path) if path in self._sources.library.blobs else "")

    def _rarity(self, count: int) -> float:
        return math.log((len(self._parts) + 1) / count)

    def likeliest(self, wanted: Sequence[Mapping[str, float]], tried: Collection[str], count: int) -> list[str]:
        """The clients that are most likely to serve what is `wanted`, and that are least like those `tried` in vain."""
        chosen: list[str] = []
        while len(chosen) < count:
            taken = {*tried, *chosen}
            folders = Counter(map(self.folder, taken))
            scores: dict[str, float] = {}
            for likelihoods in wanted:
                weight = _AFTER_A_MISS ** sum(likelihoods.get(client, 0) for client in sorted(taken))
                for client in likelihoods.keys() - taken:
                    scores[client] = scores.get(client, 0) + weight * likelihoods[client]
            if not scores:
                break
            candidates = filter(scores.__contains__, self._clients)
            chosen.append(max(candidates, key=lambda one: scores[one] * _SAME_FOLDER ** folders[self.folder(one)]))
        return chosen

    def folder(self, client: str) -> str:
        return posixpath.dirname(self._clients.get(client, client))
