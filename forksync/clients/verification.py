"""One run of `verify`: chooses clients of every kind, judges them, and links those that are to be run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forksync.clients.consumers.cmake import CMakeConsumers
from forksync.clients.consumers.python import PythonPackages
from forksync.clients.own import OwnClients
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.running import ClientBundle, ClientProgram, machine_code, not_run, without_a_gpu
from forksync.clients.programs.suite import ClientSuite, Session
from forksync.clients.request import VerifyRequest
from forksync.clients.results import Cause, ChangedCode, ClientKind, ClientResult, VerifyReport
from forksync.clients.results import ClientStatus as Status
from forksync.clients.upstream import LinkFailure, UpstreamClients
from forksync.errors import ForksyncError
from forksync.run.shards import Shard
from forksync.run.toolchains.find import DEFAULT_CUDA_ARCH
from forksync.threads import in_parallel

_OWN_SHARE = 0.3


@dataclass(frozen=True)
class Linking:
    """Asks for the clients to be linked into programs, not only compiled."""

    folder: Path
    gpu: int | None = None
    """The compute capability of the GPU that will run the programs. If None, each is built for its own architecture."""

    def machine_code(self, client: Client) -> str | None:
        return machine_code(client.arch, self.gpu) if self.gpu else client.arch or DEFAULT_CUDA_ARCH


def verify_clients(session: Session, request: VerifyRequest, linking: Linking | None = None) -> ClientBundle:
    settings = session.settings
    upstream = UpstreamClients(session, request, linking.machine_code if linking else lambda client: None)
    own, cmake, python = (
        OwnClients(session, request),
        CMakeConsumers(session, request),
        PythonPackages(session, request),
    )
    own_paths = own.choose(int(settings.max_clients * _OWN_SHARE))
    room = settings.max_clients - len(own_paths)
    chosen = (upstream.choose(room), own_paths, cmake.choose(), python.choose())
    if request.globs and not any(chosen):
        chosen = (upstream.of_targets(), [], [], [])
    _require_clients(request, chosen, bool(upstream.suite.sources.paths or own.suite.sources.paths))
    programs, forks, consumers, packages = _in_shard(chosen, request.shard)

    results = upstream.judge(programs, room)
    changed = _joined(upstream.changed_code(chosen[0], results), own.changed_code())
    linked = _link(upstream, results, linking, session.jobs) if linking else {}
    results = [_after_linking(result, linked, linking, upstream) for result in results] if linking else results
    for judge, names in ((cmake.judge, consumers), (python.judge, packages), (own.judge, forks)):
        for result in judge(names):
            session.tell(result)
            results.append(result)
    results.sort(key=lambda result: list(ClientKind).index(result.kind))
    used = [suite for suite, paths in ((upstream.suite, programs), (own.suite, forks)) if paths]
    report = _report(results, changed, used, request.shard)
    if any(result.machine_code for result in results):
        report = replace(report, tools=(*report.tools, own.ocloc_version))
    built = tuple(program for program in linked.values() if isinstance(program, ClientProgram))
    return ClientBundle(built=report, programs=built, timeout=settings.timeout, timing_lines=settings.timing_lines)


def _in_shard(chosen: Sequence[Sequence[str]], shard: Shard | None) -> list[list[str]]:
    numbered = [(kind, name) for kind, names in enumerate(chosen) for name in names]
    mine = shard.take(numbered) if shard else numbered
    return [[name for kind, name in mine if kind == wanted] for wanted in range(len(chosen))]


def _report(
    results: Sequence[ClientResult], changed: Sequence[ChangedCode], suites: Sequence[ClientSuite], shard: Shard | None
) -> VerifyReport:
    notes = {note for suite in suites for note in (*suite.catalogue.notes, suite.compiler.missing) if note}
    return VerifyReport(
        results=tuple(results),
        reached=tuple(code for code in changed if code.clients),
        unreached=tuple(code for code in changed if not code.clients),
        tools=tuple(suite.compiler.toolchain.version for suite in suites if suite.compiler.toolchain),
        lacks_a_compiler=any(suite.compiler.toolchain is None for suite in suites),
        shard=str(shard) if shard else None,
        notes=tuple(sorted(notes)),
    )


def _require_clients(request: VerifyRequest, chosen: Sequence[Sequence[str]], has_programs: bool) -> None:
    if request.globs and not any(chosen):
        raise ForksyncError(
            f"No client matches {', '.join(request.globs)}. "
            "A client is a path in its own tree, as in 'examples/00_*', or a CMake target."
        )
    if not has_programs and not any(chosen):
        raise ForksyncError(
            f"Neither {request.base.source.label} nor the fork has a client. "
            "Name their examples and tests in `verify.upstream.sources` and `verify.fork.sources` in forksync.toml."
        )


def _joined(upstreams: Sequence[ChangedCode], own: Sequence[ChangedCode]) -> list[ChangedCode]:
    """Join the lists of changed code, taking from the fork's own clients only what upstream's do not list."""
    seen = {(code.path, code.symbol) for code in upstreams}
    return [*upstreams, *(code for code in own if (code.path, code.symbol) not in seen)]


def _link(
    upstream: UpstreamClients, results: Sequence[ClientResult], linking: Linking, jobs: int
) -> dict[str, ClientProgram | LinkFailure]:
    compared = [result.client for result in results if result.status in (Status.IDENTICAL, Status.DIFFERS)]
    wanted = list(enumerate(path for path in compared if linking.machine_code(upstream.suite.catalogue.client(path))))
    linked = in_parallel(lambda item: upstream.link(item[1], linking.folder, str(item[0])), wanted, jobs)
    return {path: outcome for (_, path), outcome in zip(wanted, linked, strict=True)}


def _after_linking(
    result: ClientResult, linked: dict[str, ClientProgram | LinkFailure], linking: Linking, upstream: UpstreamClients
) -> ClientResult:
    outcome = linked.get(result.client)
    if result.status is Status.COMPILES:
        return not_run(result, upstream.suite.compiler.missing, incomplete=True)
    if outcome is None and result.status in (Status.IDENTICAL, Status.DIFFERS):
        return without_a_gpu(result, linking.gpu)
    if not isinstance(outcome, LinkFailure):
        return result
    if not outcome.is_the_forks:
        return not_run(result, f"it does not link against base: {outcome.reason}", incomplete=False)
    cause = Cause(path=result.client, line=1, message=outcome.reason)
    return replace(result, status=Status.BROKEN, reason=outcome.reason, causes=(cause,))
