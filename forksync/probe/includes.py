"""The headers that a program includes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from forksync.api.model.snapshot import Kind
from forksync.lazy import cached_property
from forksync.probe.instances.instance import headers_named
from forksync.probe.instances.stand_ins import StandIns
from forksync.probe.programs.program import Program
from forksync.probe.questions.question import Probe
from forksync.probe.trees import TreePair


class IncludeChooser:
    def __init__(self, trees: TreePair, stand_ins: StandIns) -> None:
        self._tree, self._old, self._stand_ins = trees.old.tree, trees.old, stand_ins
        self._new = trees.new.tree
        self._first = [path for path in trees.base.source.settings.first if path in self._tree.views]

    def completed(self, program: Program) -> Program:
        """The program with the definitions of its stand-in types, and with its headers."""
        needed = self._stand_ins.definitions(" ".join((*program.setup, *program.claim)))
        return self.with_headers(replace(program, setup=(*needed, *program.setup)))

    def with_headers(self, program: Program) -> Program:
        """The program with a header for everything that it names, but none that another of them includes."""
        if program.alone:
            return replace(program, headers=program.headers[-1:])
        named = headers_named(" ".join((*program.setup, *program.claim)), self._old)
        return replace(program, headers=self._outermost([*program.headers, *named]))

    def pooled(self, program: Program) -> Program:
        """The program with the top-level headers that include its own. Many programs share those, and so one parse."""
        through = {self._roots.get(path) for path in program.headers}
        headers = tuple(dict.fromkeys((*self._first, *(path for path in self._tree.roots if path in through))))
        still_brought = all(any(path in self._new.closure(top) for top in headers) for path in program.headers)
        return replace(program, headers=headers) if still_brought and not program.alone else program

    def choices(self, program: Program) -> list[tuple[str, ...]]:
        """Lists of includes to try, shortest first. Some headers compile only after others, or through an includer."""
        headers = program.headers
        through = [self._roots[path] for path in headers if path in self._roots]
        opening = self._using_directive_header([*headers, program.place[0]] if program.place else headers)
        lists = (headers, (*self._first, *headers), (*self._first, *opening, *through, *headers))
        return list(dict.fromkeys(map(self._names, lists)))

    def for_all(self, programs: Sequence[Program]) -> tuple[str, ...]:
        """The includes for a batch, in the order of the whole tree's parse, in which they are known to compile."""
        return self._names(self._in_order([path for program in programs for path in program.headers]))

    def for_probes(self, probes: Sequence[Probe]) -> tuple[str, ...]:
        """As `for_all`, but paths, and with the headers of all that the set-ups name."""
        return self._in_order(self._needed(probes))

    def fewest_for(self, probes: Sequence[Probe]) -> tuple[str, ...]:
        """Quicker to parse than `for_probes`, and less sure to compile."""
        needed = set(self._needed(probes))
        return tuple(
            dict.fromkeys((*self._first, *(path for path, _ in self._tree.order if path in needed), *sorted(needed)))
        )

    def _needed(self, probes: Sequence[Probe]) -> list[str]:
        lines = " ".join(dict.fromkeys(line for probe in probes for line in (*probe.setup, *probe.arguments)))
        named = headers_named(" ".join((lines, *self._stand_ins.definitions(lines))), self._old)
        return [*(path for probe in probes for path in probe.headers), *named]

    def _in_order(self, paths: Sequence[str]) -> tuple[str, ...]:
        through = {self._roots[path] for path in paths if path in self._roots}
        return tuple(
            dict.fromkeys((*self._first, *(path for path in self._tree.roots if path in through), *sorted(paths)))
        )

    def _using_directive_header(self, paths: Sequence[str]) -> list[str]:
        """The smallest header with a using-directive for the namespace of `paths`, which they may silently rely on."""
        brought = {path for header in (*self._first, *paths) for path in self._tree.closure(header)}
        smallest = []
        for scope in sorted({decl.scope for path in paths for decl in self._old.decls.get(path, ())}):
            homes = sorted({directive.path for directive in self._old.declared(scope, Kind.USING_NAMESPACE)})
            if homes and brought.isdisjoint(homes):
                smallest.append(min(homes, key=lambda path: len(self._tree.closure(path))))
        return smallest[:1]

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
