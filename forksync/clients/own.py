"""The fork's own examples and tests, under DPC++. There is no base to compare their code with."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from forksync import cache
from forksync.clients.coverage.edits import CodeEdit, find_edits
from forksync.clients.coverage.ranking import Ranking, likeliest
from forksync.clients.coverage.selection import Selection
from forksync.clients.programs.builds import ClientBuilder
from forksync.clients.programs.causes import broken
from forksync.clients.programs.suite import ClientSuite, Session, fork_suite
from forksync.clients.request import VerifyRequest
from forksync.clients.results import ChangedCode, ClientKind, ClientResult
from forksync.clients.results import ClientStatus as Status
from forksync.compare.tools import Tools
from forksync.cxx.projection.lines import Projector
from forksync.cxx.wrappers import Wrappers
from forksync.run.compile.compiler import Compiled
from forksync.run.targets import Target
from forksync.threads import in_parallel, once
from forksync.trees import Source, Tree

_AS_WRITTEN = Projector(frozenset(), frozenset(), Wrappers({}))


class OwnClients:
    def __init__(self, session: Session, request: VerifyRequest) -> None:
        self._session, self._request, self._fork = session, request, request.fork.headers
        self.suite = fork_suite(session, request.fork.source, self._fork)
        earlier = request.earlier
        self._earlier = fork_suite(session, earlier.source, earlier.headers) if earlier else None
        self._builder, self._earlier_builder = ClientBuilder(self.suite), self._earlier and ClientBuilder(self._earlier)
        self._edits = once(self._find_edits)
        self._selection: Selection | None = None

    def choose(self, count: int) -> list[str]:
        sources = self.suite.sources
        if not self._request.is_by_coverage or not sources.paths:
            return list(filter(self._request.names, sources.paths))
        if self._earlier is None:  # there is no change to reach, so nothing is worth an index
            return _likeliest_users(
                self.suite, self._fork.blobs.keys() - self._request.base.headers.blobs.keys(), count
            )
        edited = self._edited_clients(self._earlier)[:count]
        # The index is of the version before the change, so every change of one branch finds it in the cache.
        limit = min(self._session.settings.index_limit, 4 * count)
        self._selection = Selection(self._earlier, self._edits(), limit)
        gone = set(self._earlier.sources.paths) - set(sources.paths)
        return [*edited, *self._selection.choose(count - len(edited), [*edited, *gone], gone)]

    def judge(self, paths: Sequence[str]) -> list[ClientResult]:
        return in_parallel(self._result, paths, self._session.jobs)

    def changed_code(self, chosen: Sequence[str]) -> list[ChangedCode]:
        """List the code that the change edits. Without `--since` this is empty, rather than all the backend's code."""
        return self._selection.changed_code(chosen) if self._selection else []

    def _result(self, path: str) -> ClientResult:
        client, target = self.suite.catalogue.client(path), Target.SYCL_INTEL_GPU
        result = ClientResult(client=path, kind=ClientKind.FORK, variant=target, status=Status.NOT_RUN)
        if self.suite.catalogue.is_left_out(client):
            return replace(result, reason=f"the fork's build does not compile it for {target}")
        built, toolchain = self._builder.compile(client, self._fork), self._builder.toolchain
        result = replace(result, cached=built.compiled.cached)
        if fault := built.unjudged or (built.compiled.failure and self._builder.fault("")):
            return replace(result, reason=fault, incomplete=True)
        if not built.compiled.failure:
            return replace(
                result, status=Status.COMPILES, reason="with DPC++" if toolchain else "with libclang; no DPC++"
            )
        earlier = self._compiled_earlier(path)
        if not (toolchain and client.from_build) and (earlier is None or earlier.failure):
            if self._request.base.source.file(path) is not None:
                return replace(result, reason="it is base's, and no build of the fork's claims it for the backend")
            why = "without its build's flags" if toolchain else f"with libclang ({self.suite.compiler.missing})"
            return replace(result, reason=f"it cannot be compiled {why}: {built.compiled.failure}", incomplete=True)
        return broken(result, built.compiled, earlier, self._edits(), (self._fork, self.suite.sources.files))

    def _compiled_earlier(self, path: str) -> Compiled | None:
        if not (self._earlier and self._earlier_builder and path in self._earlier.sources.paths):
            return None
        return self._earlier_builder.compile(
            self._earlier.catalogue.client(path), self._earlier.sources.library
        ).compiled

    def _edited_clients(self, earlier: ClientSuite) -> list[str]:
        """Return the clients that the change edits or adds, and then those that directly include a header it edits."""
        sources, before = self.suite.sources, earlier.sources
        edited = {path for path, blob in sources.files.blobs.items() if before.files.blobs.get(path) != blob}
        edited |= self._fork.blobs.keys() - before.library.blobs.keys()
        distances = {
            path: [d for file, d in sources.distances(path).items() if file in edited] for path in sources.paths
        }
        nearest = sorted((path for path in distances if distances[path]), key=lambda path: min(distances[path]))
        return [path for path in nearest if min(distances[path]) <= 1] if edited else []

    def _find_edits(self) -> list[CodeEdit]:
        earlier = self._request.earlier
        return find_edits(earlier.headers, self._fork, _AS_WRITTEN, self._session.include_dirs) if earlier else []


def _likeliest_users(
    suite: ClientSuite, headers: Collection[str], count: int, first: Collection[str] = ()
) -> list[str]:
    """Guess from text which built clients use the headers. Each file in `first` gets its nearest includer."""
    built = [path for path in suite.sources.paths if not suite.catalogue.is_left_out(suite.catalogue.client(path))]
    ranking, distances, chosen = Ranking(suite.sources, built), suite.sources.distances, list[str]()
    for file in sorted(first):
        users = sorted((distances(path)[file], path) for path in built if file in distances(path))
        chosen += [path for _, path in users[:1] if path not in chosen]
    wanted = [ranking.likelihoods(header, "") for header in sorted(headers)]
    return [*chosen, *likeliest(wanted, chosen, count - len(chosen))]


def compile_own_clients(
    fork: Source,
    library: Tree,
    tools: Tools,
    *,
    changed: Collection[str] = (),
    suspects: Collection[str] = (),
    clients: Sequence[str] = (),
    limit: int = 3,
) -> dict[str, Compiled]:
    """DPC++'s device pass over `clients`, else over the `limit` likeliest users of the `changed` headers.

    Each file of `suspects` gets a client that includes it, whatever the limit.
    Nothing is indexed, and of the fork only its CMake files are run. It is empty without DPC++.
    """
    with cache.scratch() as scratch:
        session = Session(tools, scratch)
        suite = fork_suite(session, fork, library)
        if suite.compiler.toolchain is None:
            return {}
        named = [path for path in clients if path in suite.sources.paths]
        paths = named if clients else _likeliest_users(suite, changed, limit, suspects)
        builder = ClientBuilder(suite)

        def compile_(path: str) -> Compiled:
            return builder.compile(suite.catalogue.client(path), library, device_only=True).compiled

        return dict(zip(paths, in_parallel(compile_, paths, session.jobs), strict=True))
