"""Chooses a few clients that together reach the edits."""

import functools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from forksync.clients.coverage.edits import CodeEdit
from forksync.clients.coverage.index import ClientIndex
from forksync.clients.coverage.ranking import Ranking
from forksync.clients.programs.suite import ClientSuite
from forksync.clients.results import ChangedCode

_BATCH = 4
"""How many clients are indexed at a time. It is not the number of jobs, so that every machine chooses alike."""
_CLIENTS_WANTED = 3
"""How many clients should reach each edit, since the optimiser may remove from one what another keeps."""
_OF_ONE_SOURCE = 2
"""A source that is built in several ways gets more clients than this only for an edit that no other reaches."""


class Selection:
    def __init__(self, suite: ClientSuite, clients: Mapping[str, str], edits: Sequence[CodeEdit], limit: int) -> None:
        """Indexes the likeliest clients, until each edit is reached or `limit` are indexed.

        `clients` maps each name to its source.
        """
        self._suite, self._clients, self._index = suite, clients, ClientIndex(suite)
        self._edits = [edit.among(suite.sources.naming) for edit in edits]
        self._ranking = ranking = Ranking(suite.sources, clients if edits else {})
        subjects = dict.fromkeys(edit.subject for edit in self._edits)
        self._likelihoods = {subject: ranking.likelihoods(*subject) for subject in subjects}
        self._reached: dict[str, frozenset[int]] = {}
        while len(self._reached) < limit:
            wanted = [self._likelihoods[subject] for subject in self._unreached_subjects()]
            if not (batch := ranking.likeliest(wanted, self._reached, min(_BATCH, limit - len(self._reached)))):
                break
            self._index.read(batch)
            self._note()
        self._index.recall({client for subject in self._unreached_subjects() for client in self._likelihoods[subject]})
        self._note()

    def choose(self, count: int, taken: Collection[str] = (), useless: Collection[str] = ()) -> list[str]:
        """Up to `count` clients besides those `taken`, first for the edits that the fewest reach."""
        chosen: list[str] = []
        while len(chosen) < count:
            counted = [client for client in (*taken, *chosen) if client not in useless]
            served = Counter(edit for client in counted for edit in self._reached.get(client, ()))
            folders = set(map(self._ranking.folder, counted))
            sources = Counter(map(self._clients.get, counted))
            offers = {
                client: (
                    gain,
                    self._nearness(client),
                    self._ranking.folder(client) not in folders,
                    *self._cheapness(client),
                )
                for client in sorted(self._reached.keys() - {*taken, *chosen})
                if any(gain := self._gain(client, served))
                if gain[0] or sources[self._clients[client]] < _OF_ONE_SOURCE
            }
            if not offers:
                break
            chosen.append(max(offers, key=offers.__getitem__))
        return chosen

    def choose_for_the_rest(self, count: int, taken: Collection[str]) -> list[str]:
        """Up to `count` more clients, each for an edit that no other reaches."""
        chosen: list[str] = []
        for client in self.choose(count, taken):
            served = frozenset().union(*(self._reached.get(other, ()) for other in (*taken, *chosen)))
            if self._reached[client] - served:
                chosen.append(client)
        return chosen

    def reaching(self) -> list[str]:
        """The clients that are known to reach an edit inside a declaration."""
        return [client for client in self._reached if any(edit.is_in_code for edit in self.reached_by(client))]

    def reached_by(self, client: str) -> list[CodeEdit]:
        return [self._edits[number] for number in sorted(self._reached.get(client, ()))]

    def changed_code(self, judged: Collection[str]) -> list[ChangedCode]:
        """Each changed declaration, with those of the `judged` clients that are known to reach it."""
        listed: dict[tuple[str, str, bool], ChangedCode] = {}
        for number, edit in enumerate(self._edits):
            known = [client for client, reached in self._reached.items() if number in reached]
            clients = tuple(sorted(client for client in known if client in judged and self._is_indexed(client)))
            reason = "" if clients else self._why_not(edit, known)
            entry = ChangedCode(path=edit.path, line=edit.lines[0], symbol=edit.symbol, clients=clients, reason=reason)
            earlier = listed.setdefault((edit.path, edit.symbol, bool(clients)), entry)
            if clients and set(clients) < set(earlier.clients):
                listed[edit.path, edit.symbol, True] = entry
        return list(listed.values())

    def _why_not(self, edit: CodeEdit, known: Sequence[str]) -> str:
        candidates = self._likelihoods[edit.subject]
        if user := next(filter(self._is_indexed, known), None):
            return f"no client that reaches it was judged; one is {user}"
        if not candidates:
            return "no client includes its header"
        indexed = sum(map(self._is_indexed, candidates.keys() & self._reached.keys()))
        if indexed == len(candidates):
            return "no client uses it"
        if not indexed:
            return "no client that includes its header was indexed, so none is known to use it"
        return f"{indexed:,} of the {len(candidates):,} clients that include its header were indexed, and none uses it"

    def _gain(self, client: str, served: Counter[int]) -> tuple[int, ...]:
        """Count the edits for which the client would be the first to reach them, the second, and so on."""
        wanted = [n for n in self._reached[client] if not served[n] or self._edits[n].is_in_code]
        counts = Counter(served[number] for number in wanted)
        return tuple(counts[depth] for depth in range(_CLIENTS_WANTED))

    def _nearness(self, client: str) -> int:
        """Count the edits that the client reaches in a header that it uses, and does not merely include."""
        return sum(edit.header in self._index.usage[client].declarations for edit in self.reached_by(client))

    def _cheapness(self, client: str) -> tuple[int, int]:
        return -self._suite.sources.preference(self._clients[client]), -self._index.usage[client].size

    def _is_indexed(self, client: str) -> bool:
        usage = self._index.usage[client]
        return not usage.errors or (bool(usage.declarations) and not any(e.is_missing_file for e in usage.errors))

    def _note(self) -> None:
        for client in sorted(self._index.usage.keys() - self._reached.keys()):
            usage, edits = self._index.usage[client], enumerate(self._edits)
            if self._is_indexed(client):
                is_named = functools.partial(self._suite.sources.has_name, self._clients[client])
                self._reached[client] = frozenset(number for number, edit in edits if edit.is_reached(usage, is_named))
            else:  # the real compiler may do better, so it is offered for all that it includes
                included = self._suite.sources.distances(self._clients[client])
                self._reached[client] = frozenset(number for number, edit in edits if edit.header in included)

    def _unreached_subjects(self) -> list[tuple[str, str]]:
        reached = frozenset().union(*(edits for client, edits in self._reached.items() if self._is_indexed(client)))
        return list(dict.fromkeys(e.subject for number, e in enumerate(self._edits) if number not in reached))
