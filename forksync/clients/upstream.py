"""Upstream's examples and tests, taken from base and compiled against the fork."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec.structs import replace as replace_keys

from forksync.clients.coverage.edits import CodeEdit, find_edits
from forksync.clients.coverage.selection import Selection
from forksync.clients.programs import wrappers
from forksync.clients.programs.builds import ClientBuilder
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.judge import ClientJudge, Versions
from forksync.clients.programs.running import PROGRAM, SIDES, ClientProgram
from forksync.clients.programs.suite import Session, upstream_suite
from forksync.clients.programs.suspects import Suspects
from forksync.clients.request import VerifyRequest
from forksync.clients.results import ChangedCode, ClientResult, ClientStatus
from forksync.compare import Comparer
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.cxx.wrappers import Wrappers
from forksync.fixes.choice.places import DifferingPlaces
from forksync.threads import in_parallel, once
from forksync.trees import Tree

_JUDGED = (ClientStatus.IDENTICAL, ClientStatus.DIFFERS, ClientStatus.COMPILES, ClientStatus.BROKEN)


@dataclass(frozen=True)
class LinkFailure:
    is_the_forks: bool
    reason: str


class UpstreamClients:
    def __init__(self, session: Session, request: VerifyRequest, machine_code: Callable[[Client], str | None]) -> None:
        self._session, self._request, self._machine_code = session, request, machine_code
        self.suite = upstream_suite(session, request.base.source, request.base.headers)
        self._builder, self._wrappers = ClientBuilder(self.suite), Wrappers(session.config.wrappers)
        self._projection = once(self._project)
        self._trial = once(lambda fork: wrappers.try_wrappers(self._builder, self._projection(fork)))
        self._edits, self._judge, self._relevant = (
            once(self._find_edits),
            once(self._make_judge),
            once(self._of_the_change),
        )
        self._selection: Selection | None = None
        self._unwrapped = once(self._without_wrappers)

    def choose(self, count: int) -> list[str]:
        paths = self.suite.sources.paths
        if not self._request.is_by_coverage:
            return list(filter(self._request.names, paths))
        clients, limit = {path: path for path in paths}, self._session.settings.index_limit
        self._selection = Selection(self.suite, clients, self._relevant(), limit)
        return self._selection.choose(count)

    def of_targets(self) -> list[str]:
        """Return the sources of the CMake targets that the request names. That takes several runs of CMake."""
        clients = self.suite.catalogue.by_name.values()
        return list(dict.fromkeys(one.path for one in clients if any(map(self._request.names, one.targets))))

    def judge(self, paths: Sequence[str], limit: int) -> list[ClientResult]:
        """Judge the clients. One that base cannot compile is replaced by another, up to `limit` clients in all."""
        results: list[ClientResult] = []
        while paths:
            clients = in_parallel(self.suite.catalogue.client, paths, self._session.jobs)
            results += self._judge().judge(clients)
            useless = {result.client for result in results if result.status is ClientStatus.BROKEN_IN_BASE}
            if not (self._selection and useless.intersection(paths)) or self._request.shard:
                break
            paths = self._selection.choose(limit - len(results), [result.client for result in results], useless)
        return results

    def changed_code(self, chosen: Sequence[str], results: Sequence[ClientResult]) -> list[ChangedCode]:
        """List the changed code with the clients that reach it. `chosen` includes the other shards' clients."""
        failed = {result.client for result in results if result.status not in _JUDGED}
        judged = {*chosen, *(result.client for result in results)} - failed
        return self._selection.changed_code(judged) if self._selection else []

    def link(self, path: str, folder: Path, name: str) -> ClientProgram | LinkFailure:
        """Link the client against base and against the fork, or return why that failed."""
        client = self.suite.catalogue.client(path)
        for side, version in zip(SIDES, (self._request.base, self._request.fork), strict=True):
            built = self._judge().build(client, version.headers)
            if failure := self._builder.link(client, version.headers, built, folder / name / side / PROGRAM):
                return LinkFailure(version is self._request.fork, failure)
        return ClientProgram(path, name, client.arch, client.arguments)

    def _make_judge(self) -> ClientJudge:
        request, fork = self._request, self._request.fork.headers
        if failure := self._trial(fork).failure:
            note = f"The wrappers cannot be tried, so what they cause counts as a difference: {failure}"
            self.suite.catalogue.notes.add(note)
        earlier = request.earlier.headers if request.earlier else None
        versions = Versions(request.base.headers, fork, earlier, self._unwrapped, self._edits(fork))
        return ClientJudge(self._builder, versions, self._suspects, self._likely, self._machine_code)

    def _without_wrappers(self, fork: Tree) -> Tree:
        base, faithful = self._request.base.headers, self._trial(fork).faithful
        if not faithful:
            return fork
        unmapped = Comparer(self._session.config, (), self._session.tools).unmapped_wrappers(base, fork)
        return wrappers.mapped_back(fork, base, wrappers.only(self._wrappers, faithful), unmapped)

    def _suspects(self) -> Suspects:
        """A wrapper that is not mapped back is an edit like any other."""
        base, fork = self._request.base.headers, self._request.fork.headers
        config = replace_keys(self._session.config, wrappers={}) if self._builder.toolchain else self._session.config
        differing = DifferingPlaces.of(config, self._session.tools.reader, (base, self._unwrapped(fork)))
        edits = find_edits(base, self._unwrapped(fork), differing.trees.projector, self._session.include_dirs)
        return Suspects(differing, edits)

    def _likely(self, client: str) -> list[CodeEdit]:
        if self._selection:
            return self._selection.reached_by(client)
        return [edit for edit in self._relevant() if edit.header in self.suite.sources.distances(client)]

    def _project(self, fork: Tree) -> ProjectedTrees:
        reader = self._session.tools.reader
        base = reader.read(self._request.base.headers)
        return ProjectedTrees(self._session.config, base, reader.read(fork, base))

    def _find_edits(self, fork: Tree) -> list[CodeEdit]:
        """Find the fork's edits to base. Each use of a wrapper that differs from its builtin counts as an edit."""
        base = self._request.base.headers
        trusted = wrappers.only(self._wrappers, frozenset(self._wrappers.by_name) - self._trial(fork).unfaithful)
        projector = replace(self._projection(fork).projector, wrappers=trusted)
        edits = find_edits(base, fork, projector, self._session.include_dirs)
        for path, includers in self._projection(fork).shadowing.items():
            edits += map(CodeEdit.of_header(path, fork.blobs[path]).met_by_including, includers)
        return edits

    def _of_the_change(self) -> list[CodeEdit]:
        """Return the edits to judge. With `--since`, only those that the change makes or undoes, and their callers."""
        request, fork = self._request, self._request.fork.headers
        if request.earlier and request.earlier.headers.digest == fork.digest:
            return []
        now = self._edits(fork)
        if not (request.earlier and request.earlier_base) or request.earlier_base.digest != request.base.headers.digest:
            return now
        then = self._edits(request.earlier.headers)
        changed = set(map(_identity, now)) ^ set(map(_identity, then))
        made = [edit for edit in now if _identity(edit) in changed]
        subjects = {(edit.path, edit.symbol) for edit in made}
        made += [edit for edit in then if _identity(edit) in changed and (edit.path, edit.symbol) not in subjects]
        own = self._edits_of_added_headers(request.earlier.headers)
        names = {edit.bare_name for edit in (*made, *own)}
        callers = [edit for edit in now if edit.is_in_code and edit.names & names]
        return list(dict.fromkeys([*made, *callers, *self._where_included(own)]))

    def _edits_of_added_headers(self, earlier: Tree) -> list[CodeEdit]:
        """Return the change's edits to the fork's own headers that upstream's users include through base's."""
        base, fork = self._request.base.headers, self._request.fork.headers
        projection = self._projection(fork)
        added = earlier.only(earlier.blobs.keys() & projection.shared - base.blobs.keys())
        return find_edits(added, fork, projection.projector, self._session.include_dirs)

    def _where_included(self, own: Sequence[CodeEdit]) -> list[CodeEdit]:
        """Tie each edit of an added header to the nearest of base's headers that includes it, which clients do know."""
        base = self._request.base.headers
        graph = self._projection(self._request.fork.headers).new.graph
        nearest = {edit: [path for path in graph.includers(edit.path) if path in base.blobs] for edit in own}
        return [edit.met_by_including(paths[0]) for edit, paths in nearest.items() if paths]


def _identity(edit: CodeEdit) -> tuple[str, str, str]:
    return edit.path, edit.symbol, edit.fingerprint
