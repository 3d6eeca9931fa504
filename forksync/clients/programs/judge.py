"""Compiles upstream's clients against base and against the fork, and compares the code."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.clients.coverage.edits import CodeEdit, plain_name
from forksync.clients.programs.builds import ClientBuild, ClientBuilder
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.causes import broken
from forksync.clients.results import Cause, ClientResult
from forksync.clients.results import ClientStatus as Status
from forksync.progress import expect, finish
from forksync.run.compile import code
from forksync.run.compile.line_numbers import moved_lines
from forksync.threads import in_parallel, once
from forksync.trees import Tree


@dataclass(frozen=True)
class Versions:
    base: Tree
    fork: Tree
    earlier: Tree | None
    """The fork before the change, with `--since`."""
    unwrapped: Tree | None
    """The fork with each wrapper that compiles to its builtin's code replaced by that builtin."""
    edits: Sequence[CodeEdit]
    """The fork's edits to base."""


@dataclass(frozen=True)
class _Differences:
    device: code.Difference
    host: code.Difference

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.device.names, *self.host.names)


class ClientJudge:
    def __init__(
        self,
        builder: ClientBuilder,
        versions: Versions,
        suspects: Callable[[str], Sequence[CodeEdit]],
        machine_code: Callable[[Client], str | None],
    ) -> None:
        """`suspects` gives the edits that may change a client's code, and `machine_code` the GPU it will run on."""
        self._builder, self._versions, self._suspects = builder, versions, suspects
        self._moved = once(moved_lines)

        def compile_(client: Client, library: Tree) -> ClientBuild:
            return builder.compile(client, library, gpu=machine_code(client))

        self.build = once(compile_)

    def judge(self, clients: Sequence[Client]) -> list[ClientResult]:
        session = self._builder.suite.session
        sides = {"base": self._versions.base, "fork": self._versions.fork}
        for side in sides:
            expect(session.progress, (client.path for client in clients), of=side)

        def build(pair: tuple[Client, str]) -> None:
            self.build(pair[0], sides[pair[1]])
            finish(session.progress, pair[0].path, of=pair[1])

        in_parallel(build, [(client, side) for side in sides for client in clients], session.jobs)
        return in_parallel(self._result, clients, session.jobs)

    def _result(self, client: Client) -> ClientResult:
        base, fork = self.build(client, self._versions.base), self.build(client, self._versions.fork)
        cached = base.compiled.cached and fork.compiled.cached
        result = ClientResult(client=client.path, variant=client.arch, status=Status.NOT_RUN, cached=cached)
        if fault := base.compiled.unjudged or (base.compiled.failure and self._builder.fault(client.arch)):
            return replace(result, reason=fault, incomplete=True)
        if base.compiled.failure:
            return replace(
                result, status=Status.BROKEN_IN_BASE, reason=base.compiled.failure, output=base.compiled.output
            )
        if fork.compiled.unjudged:
            return replace(result, reason=f"against the fork: {fork.compiled.unjudged}", incomplete=True)
        if fork.compiled.failure:
            versions, files = self._versions, self._builder.suite.sources.files
            earlier = self.build(client, versions.earlier).compiled if versions.earlier else None
            return broken(result, fork.compiled, earlier, versions.edits, (versions.fork, files))
        if self._builder.toolchain is None:
            return replace(result, status=Status.COMPILES, reason="with libclang; without nvcc no code is compared")
        return self._compared(client, result, base, fork)

    def _compared(self, client: Client, result: ClientResult, base: ClientBuild, fork: ClientBuild) -> ClientResult:
        found, excused = self._differences(base, fork, self._versions.base), tuple[str, ...]()
        if found.device.names and (unwrapped := self._versions.unwrapped):
            plain = self._builder.compile(client, unwrapped, device_only=True)
            result = replace(result, cached=result.cached and plain.compiled.cached)
            if plain.compiled.unjudged:
                return replace(result, reason=f"without the wrappers: {plain.compiled.unjudged}", incomplete=True)
            if not plain.compiled.failure:
                left = self._differences(base, plain, self._versions.base).device
                excused = tuple(name for name in found.device.names if name not in left.names)
                kept = tuple(name for name in found.device.names if name in left.names)
                found = _Differences(code.Difference(kept, left.excerpt if kept else ""), found.host)
        as_built = found
        if found.host.names and not found.device.names:
            host, cached = self._host_difference(client, self._versions.base, found.host)
            found, result = _Differences(found.device, host), replace(result, cached=result.cached and cached)
        result = replace(
            result,
            kernels=len(code.device_code(base.compiled.ptx).kernels),
            through_wrappers=tuple(code.readable(excused)),
        )
        if not found.names:
            note = f", {len(excused)} of them once the wrappers are mapped back" if excused else ""
            what = "host code, but for what is inlined," if as_built.host.names else "host code"
            return replace(result, status=Status.IDENTICAL, reason=f"same {what} and {_kernels(result.kernels)}{note}")
        kernels, functions = code.readable(found.device.names), code.readable(found.host.names)
        return replace(
            result,
            status=Status.DIFFERS,
            reason="; ".join(filter(None, (_listed("device code", kernels), _listed("host code", functions)))),
            differing_kernels=tuple(kernels),
            differing_host=tuple(functions),
            output=found.device.excerpt or found.host.excerpt,
            causes=self._causes(client, found.names),
            existing=self._is_existing(client, fork, as_built),
        )

    def _differences(self, old: ClientBuild, new: ClientBuild, old_tree: Tree) -> _Differences:
        moved = functools.partial(self._moved, old_tree, self._versions.fork)
        before, after = old.compiled, new.compiled
        device = code.difference(code.device_code(before.ptx), code.device_code(after.ptx), moved)
        if not after.assembly:
            return _Differences(device, code.Difference())
        host = code.difference(code.host_code(before.assembly), code.host_code(after.assembly), moved)
        return _Differences(device, host)

    def _host_difference(self, client: Client, old_tree: Tree, seen: code.Difference) -> tuple[code.Difference, bool]:
        """Compare the host code again without inlining. Return the difference that remains, and whether it was cached.

        GCC has one budget for inlining in a whole file, so a harmless edit gives unrelated functions other code.
        """
        old, new = (self._builder.without_inlining(client, tree) for tree in (old_tree, self._versions.fork))
        if old.compiled.failure or new.compiled.failure:
            return seen, False
        return self._differences(old, new, old_tree).host, old.compiled.cached and new.compiled.cached

    def _is_existing(self, client: Client, fork: ClientBuild, found: _Differences) -> bool:
        if (tree := self._versions.earlier) is None:
            return False
        earlier = self.build(client, tree)
        if earlier.compiled.failure:  # a change that repairs the build only brings old differences to light
            return not earlier.compiled.unjudged and not any(edit.is_in_code for edit in self._suspects(client.path))
        base = self.build(client, self._versions.base)
        known = {*code.device_code(base.compiled.ptx).functions, *code.host_code(base.compiled.assembly).functions}
        # The change may bring some functions back to base's code. One that base lacks was renamed, and still differs.
        change = self._differences(earlier, fork, tree)

        def is_restored(difference: code.Difference) -> bool:
            return all(name in known and name not in found.names for name in difference.names)

        if not is_restored(change.device):
            return False
        return is_restored(change.host) or not self._host_difference(client, tree, change.host)[0].names

    def _causes(self, client: Client, mangled: Sequence[str]) -> tuple[Cause, ...]:
        """Return the edits that may explain the difference. Those in a function whose code differs come first."""

        def is_elsewhere(edit: CodeEdit) -> bool:
            parts = [f"{len(part)}{part}" for part in plain_name(edit.symbol) if part.isidentifier()]
            return not (parts and any(all(part in name for part in parts) for name in mangled))

        edits = self._suspects(client.path)
        first = {(edit.path, edit.symbol): edit for edit in reversed([e for e in edits if e.is_in_code] or edits)}
        ordered = sorted(first.values(), key=lambda edit: (is_elsewhere(edit), edit.path, edit.lines))
        return tuple(
            Cause(path=e.path, line=e.lines[0], symbol=e.symbol, key=e.fingerprint, breaks=False) for e in ordered
        )


def _kernels(count: int) -> str:
    return f"{count} kernel{'s' if count != 1 else ''}"


def _listed(what: str, names: Sequence[str]) -> str:
    more = f" and {len(names) - 2} more" if len(names) > 2 else ""
    return f"other {what} in {', '.join(f'`{name}`' for name in names[:2])}{more}" if names else ""
