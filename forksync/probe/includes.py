"""The headers that a program includes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import SymbolTable
from forksync.compare.plan import Plan
from forksync.lazy import cached_property
from forksync.probe.instance import headers_named
from forksync.probe.program import Program
from forksync.probe.stand_ins import StandIns


class Includes:
    def __init__(self, plan: Plan, old: SymbolTable, stand_ins: StandIns) -> None:
        self._tree, self._old, self._stand_ins = plan.old, old, stand_ins
        self._new = plan.new
        self._first = [path for path in plan.old_source.settings.first if path in plan.old.views]

    def completed(self, program: Program) -> Program:
        """With its stand-ins and its headers."""
        needed = self._stand_ins.definitions(" ".join((*program.setup, *program.claim)))
        return self.with_headers(replace(program, setup=(*needed, *program.setup)))

    def with_headers(self, program: Program) -> Program:
        """With the headers of what it names, less those that another of them brings."""
        if program.alone:
            return replace(program, headers=program.headers[-1:])
        named = headers_named(" ".join((*program.setup, *program.claim)), self._old)
        return replace(program, headers=self._outermost([*program.headers, *named]))

    def pooled(self, program: Program) -> Program:
        """With the top headers that bring its own. Many programs share those, so fewer parses confirm them."""
        through = {self._roots.get(path) for path in program.headers}
        headers = tuple(dict.fromkeys((*self._first, *(path for path in self._tree.roots if path in through))))
        still_brought = all(any(path in self._new.closure(top) for top in headers) for path in program.headers)
        return replace(program, headers=headers) if still_brought and not program.alone else program

    def choices(self, program: Program) -> list[tuple[str, ...]]:
        """Shortest first. Some headers compile only after others, or only through the one that includes them."""
        own = program.headers
        through = [self._roots[path] for path in own if path in self._roots]
        opening = self._opening([*own, program.place[0]] if program.place else own)
        lists = (own, (*self._first, *own), (*self._first, *opening, *through, *own))
        return list(dict.fromkeys(map(self._names, lists)))

    def for_all(self, programs: Sequence[Program]) -> tuple[str, ...]:
        """In the order of the whole tree's parse, in which they are known to compile."""
        own = dict.fromkeys(path for one in programs for path in one.headers)
        through = {self._roots[path] for path in own if path in self._roots}
        return self._names((*self._first, *(path for path in self._tree.roots if path in through), *own))

    def _opening(self, paths: Sequence[str]) -> list[str]:
        """A header may lean on a using-directive that others have put in its namespace. The smallest of those."""
        brought = {path for one in (*self._first, *paths) for path in self._tree.closure(one)}
        found = []
        for scope in sorted({decl.scope for path in paths for decl in self._old.decls.get(path, ())}):
            homes = sorted({one.path for one in self._old.declared(scope, Kind.USING_NAMESPACE)})
            if homes and brought.isdisjoint(homes):
                found.append(min(homes, key=lambda path: len(self._tree.closure(path))))
        return found[:1]

    @cached_property
    def _roots(self) -> dict[str, str]:
        """For each header, the root through which the whole tree's parse first meets it."""
        found: dict[str, str] = {}
        for root in self._tree.roots:
            if root not in found:
                found |= {path: root for path in self._tree.closure(root) if path not in found}
        return found

    def _outermost(self, paths: Sequence[str]) -> tuple[str, ...]:
        kept: list[str] = []
        for path in paths:
            if not any(path in self._tree.closure(other) for other in kept):
                kept = [*kept[:1], *(other for other in kept[1:] if other not in self._tree.closure(path)), path]
        return (*sorted(kept[1:]), *kept[:1])

    def _names(self, paths: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(self._tree.resolve.name_of, paths)))
