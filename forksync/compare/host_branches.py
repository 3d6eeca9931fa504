"""Functions in which a backend's device gets the host's branch, though all of upstream's devices get another."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from forksync.api.diff.declarations.functions.bodies import body_of, is_stub, normalised
from forksync.api.diff.referents import enclosing
from forksync.api.model.change import Change, Effect, Evidence, Verdict, body_start, change_of, shorten
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol
from forksync.compare.engine import Engine
from forksync.compare.kernel_reach import KernelReach
from forksync.compare.passes import Pass
from forksync.cxx.brackets import split
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import line_map
from forksync.cxx.directives import OPENS, Directive
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.tokens import Tokens
from forksync.cxx.view import View
from forksync.lazy import cached_property

RULE = "backend_takes_host_branch"


@dataclass(frozen=True)
class _Shortcoming:
    verdict: Verdict
    text: str


class HostBranches:
    """`done` is the pass of a backend's device."""

    def __init__(self, engine: Engine, done: Pass) -> None:
        self._done, self._plan, self._api = done, done.plan, engine.config.api
        profiles, plan = engine.config.profile, done.plan
        devices = [
            name
            for name, own in profiles.items()
            if own.device and not own.against and own.compiler != "nvrtc" and own.sdk == profiles[plan.old_profile].sdk
        ]
        # The oldest GPU shows whether a branch is the host's own, or only the fallback for what newer GPUs can do.
        gpus = [(int(re.sub(r"\D", "", gpu)), name, gpu) for name in devices for gpu in profiles[name].gpus]
        if gpus:
            devices = [devices[0], engine.compilers.variant(*min(gpus)[1:])]
        self._host, *self._devices = engine.pool.map(
            lambda name: engine.planner.view_of_fork(plan.old_source, plan.new_source, name),
            (plan.old_profile, *devices),
        )

    def changes(self, known_stubs: Collection[str]) -> Iterator[Change]:
        """Yield a change for each function whose host branch cannot serve a device. A portable one gets none."""
        told: set[tuple[str, int]] = set()
        for path in sorted(self._plan.new.views.keys() & self._host.views.keys() & self._done.new.decls.keys()):
            for test, function, device_body in self._functions(path):
                if (path, function.decl.start) in told or function.symbol in known_stubs:
                    continue
                told.add((path, function.decl.start))
                if shortcoming := self._shortcoming(function, device_body):
                    yield self._change(function, test, device_body, shortcoming)

    @cached_property
    def _reach(self) -> KernelReach:
        return KernelReach(self._plan, self._done.new, [self._host, *self._devices])

    def _functions(self, path: str) -> Iterator[tuple[Directive, Symbol, str]]:
        """Yield each function that such a conditional decides, with the body that upstream's oldest device gets."""
        own, host = self._plan.new.views[path], self._host.views[path]
        devices = [tree.views[path] for tree in self._devices if path in tree.views]
        if not devices or any(device.taken == host.taken for device in devices):
            return
        for index, test in enumerate(own.header.directives):
            if test.name in OPENS and all(test.within in view.taken for view in (own, host, *devices)):
                chain = [index, *own.header.rest_of_chain(index)]
                hosts = host.taken.intersection(chain)
                if own.taken.intersection(chain) == hosts and all(one.taken & {*chain} != hosts for one in devices):
                    last = own.header.directives[chain[-1]]
                    yield from ((test, *found) for found in self._decided_by(path, test, last, devices[-1]))

    def _decided_by(self, path: str, first: Directive, last: Directive, device: View) -> Iterator[tuple[Symbol, str]]:
        outline = outline_of(device.header)
        around = outline.at(first.start)
        if around and around.kind is Declares.FUNCTION:
            pairs = [(around, around)]
        else:
            inside = [node for node in outline.functions if first.start < node.start < last.start]
            taken = [node for node in inside if device.text[node.start : node.end].strip()]
            pairs = [(node, other) for node in taken for other in inside if _are_twins(node, other)]
        for devices, hosts in pairs:
            if function := self._parsed(path, hosts):
                yield function, _body_in(device.text[devices.start : devices.end])

    def _parsed(self, path: str, node: Node) -> Symbol | None:
        """The declarations are base's, at base's lines, if the backend compiles the same code in both headers."""
        own, parsed = self._plan.new.views[path].header, self._done.new.view(path).header
        lines = [own.line_of(offset) for offset in (node.body or node.start, node.end - 1, node.start)]
        if parsed.code != own.code:
            moved = line_map(own.lines, parsed.lines)
            lines = [moved[line] for line in lines if line in moved]
        found = (enclosing(self._done.new, path, line) for line in lines)
        return next((one for one in found if one and one.kind is Kind.FUNCTION), None)

    def _shortcoming(self, function: Symbol, device_body: str) -> _Shortcoming | None:
        settings = self._plan.settings
        if function.decl.bare_name in self._api.remarks:
            return None
        own, devices = (
            self._without_remarks(normalised(text, {}, settings)) for text in (body_of(function), device_body)
        )
        if own == devices or is_stub(devices, settings) or self._stub_marker(device_body):
            return None
        if marker := self._stub_marker(body_of(function)):
            return _Shortcoming(Verdict.UNDECIDED, f"that branch gives up, with `{marker}`")
        if is_stub(own, settings) and "assert" in body_of(function):
            return _Shortcoming(Verdict.UNDECIDED, "that branch only asserts, which a release build leaves out")
        if is_stub(own, settings):
            return _Shortcoming(Verdict.DIFFERS, "that branch is a stub, which does nothing or returns a constant")
        lost, gained = set(devices) - set(own), set(own) - set(devices)
        if name := _first_match(gained, self._api.host_only):
            return _Shortcoming(Verdict.UNDECIDED, f"that branch uses `{name}`, which a device does not have")
        if name := _first_match(lost, (*self._api.cooperative, *settings.wrappers.table.values())):
            return _Shortcoming(
                Verdict.UNDECIDED, f"that branch lacks `{name}`, so it acts as if it were the only thread"
            )
        if ignored := [parameter.name for parameter in function.signature.parameters if parameter.name in lost]:
            return _Shortcoming(Verdict.UNDECIDED, f"that branch ignores `{ignored[0]}`")
        return None

    def _stub_marker(self, body: str) -> str | None:
        return next((marker for marker in self._api.stub_markers if marker in body), None)

    def _without_remarks(self, body: Tokens) -> Tokens:
        """Drop the statements that only log, assert or mark a parameter as unused."""
        remarks = {*self._api.annotations, *self._api.remarks, "assert"}
        statements = split(body[1:-1], ";") if body[:1] == ("{",) else [body]
        kept = (one for one in statements if one and not (one[0] in remarks and one[1:2] == ("(",)))
        return ("{", *(token for statement in kept for token in (*statement, ";")), "}")

    def _change(self, function: Symbol, test: Directive, device_body: str, shortcoming: _Shortcoming) -> Change:
        evidence, is_reached = Evidence(shortcoming.verdict, shortcoming.text), self._reach.reaches(function)
        if not is_reached:
            evidence = Evidence(Verdict.HARMLESS, f"{shortcoming.text}; none of the backend's own code leads to it")
        message = f"the backend's device gets the host's branch of `#{test.name} {' '.join(test.rest.split())}`"
        # A change that makes a kernel reach the function must count as new.
        fingerprint = f"{shortcoming.verdict.name} {is_reached}"
        return replace(
            change_of(RULE, None, function, message, fingerprint, Effect.BODY),
            line=test.line,
            before=shorten(" ".join(device_body.split())),
            after=shorten(" ".join(body_of(function).split())),
            evidence=evidence,
        )


def _body_in(definition: str) -> str:
    return definition[body_start(definition, is_function=True) :]


def _are_twins(first: Node, second: Node) -> bool:
    return first is not second and first.symbol == second.symbol and first.head.count(",") == second.head.count(",")


def _first_match(names: Collection[str], globs: Sequence[str]) -> str | None:
    return next((name for name in sorted(names) if any(fnmatchcase(name, glob) for glob in globs)), None)
