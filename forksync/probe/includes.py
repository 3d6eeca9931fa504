"""The headers that a program includes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forksync.api.model.snapshot import Kind
from forksync.lazy import cached_property
from forksync.probe.instances.instance import headers_named
from forksync.probe.instances.made_up import MadeUpTypes
from forksync.probe.program import Program
from forksync.probe.questions.question import Probe
from forksync.probe.trees import TreePair


class IncludeChooser:
    def __init__(self, trees: TreePair, made_up: MadeUpTypes) -> None:
        self._tree, self._old, self._made_up = trees.old.tree, trees.old, made_up
        self._first = [path for path in trees.base.source.settings.first if path in self._tree.views]

    def completed(self, program: Program) -> Program:
        """Gives the program with the definitions of its made-up types and the headers that it needs."""
        needed = self._made_up.definitions(" ".join((*program.setup, *program.claim)))
        named = headers_named(" ".join((*needed, *program.setup, *program.claim)), self._old)
        return replace(program, setup=(*needed, *program.setup), headers=self._outermost([*program.headers, *named]))

    def for_witness(self, program: Program) -> tuple[str, ...]:
        """Lists the includes for a witness. Some headers compile only after others, or through an includer."""
        headers = program.headers
        through = self._roots_of(headers)
        return self._names((*self._first, *self._using_directive_roots(headers, through), *through, *headers))

    def for_probes(self, probes: Sequence[Probe]) -> tuple[str, ...]:
        """The headers for a batch, in the order of the whole tree's parse, in which they are known to compile."""
        return self._in_order(self._needed(probes))

    def fewest_for(self, probes: Sequence[Probe]) -> tuple[str, ...]:
        """Lists only the headers that the probes need: quicker to parse than `for_probes`, but less sure to compile."""
        needed = set(self._needed(probes))
        return tuple(
            dict.fromkeys((*self._first, *(path for path, _ in self._tree.order if path in needed), *sorted(needed)))
        )

    def _needed(self, probes: Sequence[Probe]) -> list[str]:
        lines = " ".join(dict.fromkeys(line for probe in probes for line in (*probe.setup, *probe.arguments)))
        named = headers_named(" ".join((lines, *self._made_up.definitions(lines))), self._old)
        return [*(path for probe in probes for path in probe.headers), *named]

    def _in_order(self, paths: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self._first, *self._roots_of(paths), *sorted(paths))))

    def _roots_of(self, paths: Iterable[str]) -> list[str]:
        """The roots through which the whole tree's parse meets these headers, in its order."""
        through = {self._roots[path] for path in paths if path in self._roots}
        return [path for path in self._tree.roots if path in through]

    def _using_directive_roots(self, paths: Sequence[str], through: Sequence[str]) -> list[str]:
        """The smallest root with a using-directive for the namespace of `paths`, which they may silently rely on."""
        brought = {path for header in (*self._first, *through, *paths) for path in self._tree.closure(header)}
        for scope in sorted({decl.scope for path in paths for decl in self._old.decls.get(path, ())}):
            homes = {directive.path for directive in self._old.declared(scope, Kind.USING_NAMESPACE)}
            if brought.isdisjoint(homes) and (roots := self._roots_of(homes)):
                return [min(roots, key=lambda path: len(self._tree.closure(path)))]
        return []

    @cached_property
    def _roots(self) -> dict[str, str]:
        """For each header, the root through which the whole tree's parse first meets it."""
        roots: dict[str, str] = {}
        for root in self._tree.roots:
            if root not in roots:
                roots |= {path: root for path in self._tree.closure(root) if path not in roots}
        return roots

    def _outermost(self, paths: Sequence[str]) -> tuple[str, ...]:
        kept: list[str] = []
        for path in paths:
            if not any(path in self._tree.closure(other) for other in kept):
                kept = [*kept[:1], *(other for other in kept[1:] if other not in self._tree.closure(path)), path]
        return (*sorted(kept[1:]), *kept[:1])

    def _names(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._tree.resolve.name_of, paths)))
