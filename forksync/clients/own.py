"""The fork's own examples and tests, under DPC++. Base has no code to compare theirs with, but the merge base has."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from forksync import cache
from forksync.clients.coverage.edits import AS_WRITTEN, CodeEdit, find_edits
from forksync.clients.own_choice import OwnChoice, likeliest_users
from forksync.clients.programs.builds import ClientBuilder
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.causes import broken
from forksync.clients.programs.suite import ClientSuite, Session, fork_suite
from forksync.clients.request import VerifyRequest
from forksync.clients.results import ChangedCode, ClientKind, ClientResult
from forksync.clients.results import ClientStatus as Status
from forksync.compare.tools import Tools
from forksync.policy.machine_code import CodeStatus, code_summary, worst_status
from forksync.run.compile.compiler import Compiled
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, find_gcc_host
from forksync.run.xe.builder import XeBuild, XeBuilder
from forksync.threads import in_parallel, once
from forksync.trees import Source, Tree

_WITH_GCC = "with g++ as the host compiler"
_STATUSES = {
    CodeStatus.REGRESSED: Status.REGRESSED,
    CodeStatus.IDENTICAL: Status.IDENTICAL,
    CodeStatus.BUILT: Status.COMPILES,
}


class OwnClients:
    def __init__(self, session: Session, request: VerifyRequest) -> None:
        self._session, self._request, self._fork = session, request, request.fork.headers
        self.suite = fork_suite(session, request.fork.source, self._fork)
        earlier = request.earlier
        self._earlier = fork_suite(session, earlier.source, earlier.headers) if earlier else None
        self._builders = {suite: ClientBuilder(suite) for suite in (self.suite, self._earlier) if suite}
        self._edits, self._xe = once(self._find_edits), once(self._find_xe)
        self._compiled, self._for_xe = once(self._compile), once(self._build_for_xe)
        self._with_gcc = once(self._compile_with_gcc)
        self._choice: OwnChoice | None = None

    @property
    def ocloc_version(self) -> str:
        return xe.version if (xe := self._xe()) else ""

    def choose(self, count: int) -> list[str]:
        request, catalogue = self._request, self.suite.catalogue
        if not self.suite.sources.paths:
            return []
        if not request.is_by_coverage:
            clients = catalogue.by_name.values()
            return [one.name for one in clients if any(map(request.names, (one.path, *one.targets)))]
        if self._earlier is None:  # there is no change to reach, so nothing is worth an index
            return likeliest_users(self.suite, self._fork.blobs.keys() - request.base.headers.blobs.keys(), count)
        self._choice = OwnChoice(self.suite, self._earlier, self._edits(), count)
        return self._choice.chosen

    def judge(self, names: Sequence[str]) -> list[ClientResult]:
        clients = list(map(self.suite.catalogue.client, names))
        builds = list(self._builds(clients))
        # GCC is slow, so it gets one client, and if possible none of a source that is built in many large ways.
        for_gcc = min(clients, key=lambda client: client.is_one_of_several, default=None) if self._earlier else None
        if for_gcc:
            builds.append(partial(self._with_gcc, self.suite, for_gcc))
        in_parallel(lambda build: build(), builds, self._session.jobs)
        results = in_parallel(self._result, clients, self._session.jobs)
        return [
            self._judged_by_gcc(result, client) if client is for_gcc else result
            for client, result in zip(clients, results, strict=True)
        ]

    def changed_code(self) -> list[ChangedCode]:
        """List the code that the change edits. Without `--since` this is empty, rather than all the backend's code."""
        return self._choice.changed_code() if self._choice else []

    def _builds(self, clients: Sequence[Client]) -> Iterator[Callable[[], object]]:
        """Yield each run of a compiler that the results will need, so that they share the cores evenly."""
        built = [client for client in clients if not self.suite.catalogue.is_left_out(client)]
        for client in built:
            yield partial(self._for_xe, self.suite, client)
            if self._earlier and (old := self._earlier.catalogue.earlier_version(client)):
                yield partial(self._for_xe, self._earlier, old)
        yield from (partial(self._compiled, self.suite, client) for client in built)

    def _result(self, client: Client) -> ClientResult:
        target, source = Target.SYCL_INTEL_GPU, client.path if client.is_one_of_several else ""
        result = ClientResult(
            client=client.name, source=source, kind=ClientKind.FORK, variant=target, status=Status.NOT_RUN
        )
        if self.suite.catalogue.is_left_out(client):
            return replace(result, reason=f"the fork's build does not compile it for {target}")
        compiled, builder = self._compiled(self.suite, client), self._builders[self.suite]
        result = replace(result, cached=compiled.cached)
        if fault := compiled.unjudged or (compiled.failure and builder.fault("")):
            return replace(result, reason=fault, incomplete=True)
        old = self._earlier.catalogue.earlier_version(client) if self._earlier else None
        if compiled.failure:
            earlier = self._compiled(self._earlier, old) if self._earlier and old else None
            return self._failed(result, client, compiled, earlier)
        xe, built = self._xe(), self._for_xe(self.suite, client)
        if xe is None or built is None:
            how, why = ("with DPC++", xe.not_made) if xe else ("with libclang", self.suite.compiler.missing)
            reason = f"{how}; no machine code was made"
            return replace(result, status=Status.COMPILES, reason=reason, no_machine_code=why)
        before = self._for_xe(self._earlier, old) if self._earlier and old else None
        return self._with_machine_code(result, client, xe, before, built)

    def _with_machine_code(
        self, result: ClientResult, client: Client, xe: XeBuilder, before: XeBuild | None, after: XeBuild
    ) -> ClientResult:
        sides = [side.compiled for side in (after, before) if side]
        result = replace(result, cached=result.cached and all(side.cached for side in sides))
        if fault := next((side.unjudged for side in sides if side.unjudged), None):
            return replace(result, reason=fault, incomplete=True)
        compared = xe.compare(before, after)
        result, status = replace(result, machine_code=compared.rows, build=compared.build), worst_status(compared.rows)
        if after.compiled.failure:
            failed = self._failed(result, client, after.compiled, before.compiled if before else None)
            if not (failed.existing and status is CodeStatus.REGRESSED):
                return failed
        reason = code_summary([compared.rows]) or "with DPC++; it has no kernel"
        return replace(result, status=_STATUSES.get(status, Status.CHANGED), reason=reason)

    def _judged_by_gcc(self, result: ClientResult, client: Client) -> ClientResult:
        """Fail a client that DPC++ accepts if the change makes g++ refuse its host code."""
        now = self._with_gcc(self.suite, client)
        if now is None or not now.failure or result.status in (Status.BROKEN, Status.NOT_RUN):
            return result
        if now.unjudged:
            return replace(result, reason=f"{result.reason}; with g++: {now.unjudged}", incomplete=True)
        old = self._earlier.catalogue.earlier_version(client) if self._earlier else None
        then = self._with_gcc(self._earlier, old) if self._earlier and old else None
        failed = broken(result, now, then, self._edits(), (self._fork, self.suite.sources.files))
        if then is None or then.unjudged or failed.existing:
            self.suite.catalogue.notes.add(f"g++ cannot judge the change with {client.name}: {now.failure}")
            return result
        causes = tuple(replace(cause, message=f"{_WITH_GCC}: {cause.message}") for cause in failed.causes)
        return replace(failed, reason=f"{_WITH_GCC}: {failed.reason}", causes=causes)

    def _compile_with_gcc(self, suite: ClientSuite, client: Client) -> Compiled | None:
        toolchain = suite.compiler.toolchain
        if not (toolchain and suite.sources.programs.gcc_host) or suite.catalogue.is_left_out(client):
            return None
        try:
            return self._builders[suite].host_code_with(find_gcc_host(toolchain), client)
        except MissingToolchain as missing:
            suite.catalogue.notes.add(f"No host code was compiled with GCC: {missing}.")
            return None

    def _failed(
        self, result: ClientResult, client: Client, compiled: Compiled, earlier: Compiled | None
    ) -> ClientResult:
        toolchain = self.suite.compiler.toolchain
        is_sure = toolchain and (client.from_build or compiled.modules)
        if not is_sure and (earlier is None or earlier.failure):
            if self._request.base.source.file(client.path) is not None:
                return replace(result, reason="it is base's, and no build of the fork's claims it for the backend")
            why = "without its build's flags" if toolchain else f"with libclang ({self.suite.compiler.missing})"
            return replace(result, reason=f"it cannot be compiled {why}: {compiled.failure}", incomplete=True)
        return broken(result, compiled, earlier, self._edits(), (self._fork, self.suite.sources.files))

    def _compile(self, suite: ClientSuite, client: Client) -> Compiled:
        """Check the client's host code and its device code, without generating either."""
        xe = self._xe()
        with xe.room_for(client.path, client.flags) if xe else contextlib.nullcontext():
            return self._builders[suite].compile(client, suite.sources.library).compiled

    def _build_for_xe(self, suite: ClientSuite, client: Client) -> XeBuild | None:
        xe = self._xe()
        return self._builders[suite].for_xe(client, xe) if xe and not xe.not_made else None

    def _find_xe(self) -> XeBuilder | None:
        session, toolchain = self._session, self.suite.compiler.toolchain
        if toolchain is None:
            return None
        return XeBuilder(toolchain, session.config.machine_code, session.settings.build_timeout, session.progress)

    def _find_edits(self) -> list[CodeEdit]:
        earlier = self._request.earlier
        return find_edits(earlier.headers, self._fork, AS_WRITTEN, self._session.include_dirs) if earlier else []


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
    """DPC++'s device pass over `clients`, and over the `limit` likeliest users of the `changed` headers.

    Each file of `suspects` gets a client that includes it, whatever the limit.
    Nothing is indexed, and of the fork only its CMake files are run. It is empty without DPC++.
    """
    with cache.scratch() as scratch:
        session = Session(tools, scratch)
        suite = fork_suite(session, fork, library)
        if suite.compiler.toolchain is None:
            return {}
        named = [path for path in clients if path in suite.catalogue.by_name]
        paths = list(dict.fromkeys((*named, *(likeliest_users(suite, changed, limit, suspects) if changed else ()))))
        builder = ClientBuilder(suite)

        def compile_(path: str) -> Compiled:
            return builder.compile(suite.catalogue.client(path), library, device_only=True).compiled

        return dict(zip(paths, in_parallel(compile_, paths, session.jobs), strict=True))
