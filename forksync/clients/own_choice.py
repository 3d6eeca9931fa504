"""Chooses which of the fork's own examples and tests to build."""

import math
from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from forksync.clients.coverage.edits import CodeEdit
from forksync.clients.coverage.ranking import Ranking
from forksync.clients.coverage.selection import Selection
from forksync.clients.programs.suite import ClientSuite
from forksync.clients.results import ChangedCode

_INDEXED_FOR_EACH = 4


class OwnChoice:
    """The clients for one change: those that it edits, and those that reach the headers' edits."""

    def __init__(self, now: ClientSuite, earlier: ClientSuite, edits: Sequence[CodeEdit], count: int) -> None:
        self._now, self._earlier = now, earlier
        self._edited = self._edited_clients()
        # The index is of the version before the change, so every change of one branch finds it in the cache.
        self._successors = self._find_successors() if edits else {}
        sources = {name: earlier.catalogue.client(name).path for name in self._successors}
        limit = min(now.session.settings.index_limit, _INDEXED_FOR_EACH * count)
        self._selection = Selection(earlier, sources, edits, limit)
        self.chosen = self._choose(count)

    def _choose(self, count: int) -> list[str]:
        """Choose `count` clients, and up to as many again if they reach edits that those do not."""
        catalogue, selection = self._earlier.catalogue, self._selection
        # Edited clients need not reach the edited headers, so they leave room for some that do.
        room = count - min(len(self._edited), count // 3)
        old = [name for name in selection.reaching() if catalogue.is_preferred(catalogue.client(name))][:room]
        old += selection.choose(room - len(old), old)
        chosen = list(dict.fromkeys([*map(self._successors.__getitem__, old), *self._edited]))[:count]
        more = selection.choose_for_the_rest(count, [name for name, new in self._successors.items() if new in chosen])
        return [*chosen, *map(self._successors.__getitem__, more)]

    def changed_code(self) -> list[ChangedCode]:
        judged = [old for old, new in self._successors.items() if new in self.chosen]
        paths = {name: self._now.catalogue.client(name).path for name in (*self._edited, *self.chosen)}
        left_out = sorted({paths[name] for name in self._edited} - {paths[name] for name in self.chosen})
        reason = "this client is edited too, and there was no room for it; name it with --client"
        clients = [ChangedCode(path=path, line=1, symbol="", reason=reason) for path in left_out]
        reached = [
            replace(code, clients=tuple(self._successors[old] for old in code.clients))
            for code in self._selection.changed_code(judged)
        ]
        return [*reached, *clients]

    def _find_successors(self) -> dict[str, str]:
        """Map the name of each client that the change keeps to its name afterwards."""
        pairs = ((self._earlier.catalogue.earlier_version(new), new) for new in self._now.catalogue.by_name.values())
        return {old.name: new.name for old, new in pairs if old and not self._now.catalogue.is_left_out(new)}

    def _edited_clients(self) -> list[str]:
        """List the clients whose own files the change edits, nearest first, and then those whose flags it changes."""
        now, before = self._now.sources, self._earlier.sources
        edited = {path for path, blob in now.files.blobs.items() if before.files.blobs.get(path) != blob}
        edited |= now.library.blobs.keys() - before.library.blobs.keys()
        if not edited and self._now.catalogue.build_files.digest == self._earlier.catalogue.build_files.digest:
            return []
        ranks: dict[str, tuple[float, float]] = {}
        for path in now.paths:
            distance = min((now.distances(path).get(file, math.inf) for file in edited), default=math.inf)
            for number, client in enumerate(self._now.catalogue.of_source(path)):
                old = self._earlier.catalogue.earlier_version(client)
                is_changed = distance < math.inf or old is None or not old.is_built_like(client)
                if is_changed and not self._now.catalogue.is_left_out(client):
                    ranks[client.name] = number, distance
        return sorted(ranks, key=ranks.__getitem__)


def likeliest_users(suite: ClientSuite, headers: Collection[str], count: int, first: Collection[str] = ()) -> list[str]:
    """Guess from text which built clients use the headers. Each file in `first` gets its nearest includer."""
    firsts = map(suite.catalogue.client, suite.sources.paths)
    built: Mapping[str, str] = {one.name: one.path for one in firsts if not suite.catalogue.is_left_out(one)}
    ranking, distances, chosen = Ranking(suite.sources, built), suite.sources.distances, list[str]()
    for file in sorted(first):
        users = sorted((distances(path)[file], name) for name, path in built.items() if file in distances(path))
        chosen += [name for _, name in users[:1] if name not in chosen]
    wanted = [ranking.likelihoods(header, "") for header in sorted(headers)]
    # Each glob of `sources` gets a client while there is room, so that unit tests are not crowded out by examples.
    kinds = {name: suite.sources.preference(path) for name, path in built.items()}
    for kind in sorted(set(kinds.values()) - set(map(kinds.get, chosen))):
        of_the_kind = [{name: odds for name, odds in one.items() if kinds[name] == kind} for one in wanted]
        chosen += ranking.likeliest(of_the_kind, chosen, min(1, count - len(chosen)))
    return [*chosen, *ranking.likeliest(wanted, chosen, count - len(chosen))]
