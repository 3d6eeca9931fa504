"""Compiles upstream's clients against base and against the fork, and compares the code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.coverage.edits import CodeEdit, plain_name
from forksync.clients.programs.builds import ClientBuild, ClientBuilder
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.causes import broken
from forksync.clients.programs.suspects import Suspect, Suspects
from forksync.clients.results import ClientResult
from forksync.clients.results import ClientStatus as Status
from forksync.progress import expect, finish
from forksync.run.compile import code
from forksync.run.compile.compiler import Compiled
from forksync.run.compile.line_numbers import with_bases_lines
from forksync.run.compile.listings import count_kernels
from forksync.threads import in_parallel, once
from forksync.trees import Tree


@dataclass(frozen=True)
class Versions:
    base: Tree
    fork: Tree
    earlier: Tree | None
    """The fork before the change, with `--since`."""
    unwrapped: Callable[[Tree], Tree]
    """Replaces each wrapper that is shown to be its builtin by that builtin."""
    edits: Sequence[CodeEdit]
    """The fork's edits to base."""


@dataclass(frozen=True)
class _Differences:
    device: code.Difference
    host: code.Difference

    @staticmethod
    def between(old: Compiled, new: Compiled) -> "_Differences":
        host = code.host_difference(old.assembly, new.assembly) if new.assembly else code.Difference()
        return _Differences(code.device_difference(old.ptx, new.ptx), host)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.device.names, *self.host.names)

    def shares_a_symbol_with(self, other: "_Differences") -> bool:
        return bool({*self.device.names} & {*other.device.names} or {*self.host.names} & {*other.host.names})


class ClientJudge:
    def __init__(
        self,
        builder: ClientBuilder,
        versions: Versions,
        suspects: Callable[[], Suspects],
        likely: Callable[[str], Sequence[CodeEdit]],
        machine_code: Callable[[Client], str | None],
    ) -> None:
        """`likely` gives the edits that a client is known to reach, and `machine_code` the GPU that it will run on."""
        self._builder, self._versions, self._suspects, self._likely = builder, versions, once(suspects), likely
        self._session, self._machine_code = builder.suite.session, machine_code
        self._renumbered, self.build = once(self._with_bases_lines), once(self._build)

    def judge(self, clients: Sequence[Client]) -> list[ClientResult]:
        session, base, fork = self._session, self._versions.base, self._versions.fork
        expect(session.progress, (client.path for client in clients))

        def work(task: tuple[Client, Tree, bool]) -> ClientResult | None:
            client, library, is_last = task
            self.build(client, library)
            if not is_last:
                return None
            session.tell(result := self._result(client))
            finish(session.progress, client.path)
            return result

        tasks = [task for client in clients for task in ((client, base, False), (client, fork, True))]
        return [result for result in in_parallel(work, tasks, session.jobs) if result]

    def _with_bases_lines(self, library: Tree) -> Tree:
        return with_bases_lines(self._versions.base, library, self._session.config)

    def _build(self, client: Client, library: Tree) -> ClientBuild:
        """Compile with base's line numbers and builtins. A program that is to be run keeps the fork's wrappers."""
        gpu = self._machine_code(client)
        if self._builder.toolchain and library is not self._versions.base:
            prepared = self._renumbered(library if gpu else self._versions.unwrapped(library))
            built = self._builder.compile(client, prepared, gpu=gpu)
            if prepared is library or not built.compiled.errors:
                return built
        return self._builder.compile(client, library, gpu=gpu)  # errors are wanted at the lines that they have

    def _result(self, client: Client) -> ClientResult:
        versions = self._versions
        base, fork = self.build(client, versions.base).compiled, self.build(client, versions.fork).compiled
        result = ClientResult(
            client=client.path, variant=client.arch, status=Status.NOT_RUN, cached=base.cached and fork.cached
        )
        if fault := base.unjudged or (base.failure and self._builder.fault(client.arch)):
            return replace(result, reason=fault, incomplete=True)
        if base.failure:
            return replace(result, status=Status.BROKEN_IN_BASE, reason=base.failure, output=base.output)
        if fork.unjudged:
            return replace(result, reason=f"against the fork: {fork.unjudged}", incomplete=True)
        if fork.failure:
            earlier = self.build(client, versions.earlier).compiled if versions.earlier else None
            trees = versions.fork, self._builder.suite.sources.files
            return broken(result, fork, earlier, versions.edits, trees, lambda *what: self._behind(client, fork, *what))
        if self._builder.toolchain is None:
            return replace(result, status=Status.COMPILES, reason="with libclang; without nvcc no code is compared")
        return self._compared(client, replace(result, kernels=count_kernels(base.ptx)), base, fork)

    def _compared(self, client: Client, result: ClientResult, base: Compiled, as_built: Compiled) -> ClientResult:
        fork = self._without_wrappers(client, self._versions.fork, base)
        if fork.unjudged:
            return replace(result, reason=f"without the wrappers: {fork.unjudged}", incomplete=True)
        found = _Differences.between(base, fork)
        if fork is not as_built:
            names = (name for name in code.device_difference(base.ptx, as_built.ptx).names if name not in found.names)
            result = replace(result, through_wrappers=tuple(code.readable(list(names))), cached=fork.cached)
        if not found.names:
            reason = f"same host code and {result.kernels} kernel{'s' if result.kernels != 1 else ''}"
            return replace(result, status=Status.IDENTICAL, reason=reason)
        kernels, functions = code.readable(found.device.names), code.readable(found.host.names)
        result = replace(
            result,
            status=Status.DIFFERS,
            reason="; ".join(filter(None, (_listed("device code", kernels), _listed("host code", functions)))),
            differing_kernels=tuple(kernels),
            differing_host=tuple(functions),
            output=found.device.excerpt or found.host.excerpt,
        )
        earlier = self._without_wrappers(client, self._versions.earlier, base) if self._versions.earlier else base
        if earlier.failure:  # a change that repairs the build only brings old differences to light
            if not earlier.unjudged and not any(edit.is_in_code for edit in self._likely(client.path)):
                return replace(result, existing=True)
            earlier = base
        if not _is_new(fork, base, earlier):
            return replace(result, existing=True)
        causes = (cause for suspect in self._causes(client, found, base, earlier) for cause in suspect.causes)
        return replace(result, causes=tuple(causes))

    def _without_wrappers(self, client: Client, library: Tree, base: Compiled) -> Compiled:
        """If a program that is to be run has other device code than base's, compile that again with the builtins."""
        built, plain = self.build(client, library).compiled, self._versions.unwrapped(library)
        has_wrappers = plain is not library and self._machine_code(client) and not built.failure
        if not has_wrappers or not code.device_difference(base.ptx, built.ptx).names:
            return built
        again = self._builder.compile(client, self._renumbered(plain), device_only=True).compiled
        if again.failure:
            return again if again.unjudged else built
        return replace(built, ptx=again.ptx, cached=built.cached and again.cached)

    def _causes(self, client: Client, found: _Differences, base: Compiled, earlier: Compiled) -> list[Suspect]:
        def is_gone(tree: Tree) -> bool:
            built = self._builder.compile(client, self._with_bases_lines(tree), device_only=not found.host.names)
            return not built.compiled.failure and not _is_new(built.compiled, base, earlier)

        def differs_itself(edit: CodeEdit) -> bool:
            parts = [f"{len(part)}{part}" for part in plain_name(edit.symbol) if part.isidentifier()]
            return bool(parts) and any(all(part in name for part in parts) for name in found.names)

        candidates = self._candidates(client, differs_itself)
        return self._suspects().behind(found.device.marks | found.host.marks, candidates, is_gone)

    def _behind(self, client: Client, fork: Compiled, error: Diagnostic, guess: CodeEdit | None) -> CodeEdit | None:
        """Find the edit without which the error is gone, and no other comes."""
        others = {(other.path, other.message) for other in fork.errors} - {(error.path, error.message)}

        def is_gone(tree: Tree) -> bool:
            built = self._builder.compile(client, tree).compiled
            return not built.failure or (bool(built.errors) and {(e.path, e.message) for e in built.errors} <= others)

        candidates = self._candidates(client, lambda edit: edit == guess)
        marks = frozenset([f"{error.path}:{error.line if error.path != client.path else ''}:{error.message}"])
        edits = [edit for suspect in self._suspects().behind(marks, candidates, is_gone) for edit in suspect.edits]
        return guess if guess in edits else next(iter(edits), None)

    def _candidates(self, client: Client, is_likeliest: Callable[[CodeEdit], bool]) -> list[Suspect]:
        suspects, included = self._suspects(), self._builder.suite.sources.distances(client.path)
        reached = {(edit.path, edit.symbol) for edit in self._likely(client.path)}

        def unlikelihood(suspect: Suspect) -> tuple[bool, ...]:
            return (
                not any(map(is_likeliest, suspect.edits)),
                not suspects.was_a_cause(suspect),
                reached.isdisjoint((edit.path, edit.symbol) for edit in suspect.edits),
                suspect.path not in included,
                not any(edit.is_in_code for edit in suspect.edits),
            )

        return sorted(suspects.all, key=unlikelihood)


def _is_new(fork: Compiled, base: Compiled, earlier: Compiled) -> bool:
    """Whether some symbol is neither as in base nor as before the change."""
    found = _Differences.between(base, fork)
    return bool(found.names) and (earlier is base or found.shares_a_symbol_with(_Differences.between(earlier, fork)))


def _listed(what: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 2} more" if len(names) > 2 else ""
    return f"other {what} in {', '.join(f'`{name}`' for name in names[:2])}{more}" if names else ""
