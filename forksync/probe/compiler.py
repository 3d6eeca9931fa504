"""Compiles many programs in one parse, and assigns each error to its program."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.cxx.directives import Header
from forksync.parse.unit import Unit
from forksync.probe.programs.program import CLIENT, Program
from forksync.probe.trees import ProfiledTree

_SENTINEL = "forksync reached "
_NOT_REACHED = Diagnostic(CLIENT, 1, "the compiler did not get this far")

Errors = tuple[Diagnostic, ...]


@dataclass(frozen=True)
class Outcome:
    setup: Errors
    claim: Errors

    @property
    def compiles(self) -> bool:
        return not self.setup and not self.claim


@dataclass(frozen=True)
class Batch:
    outcomes: tuple[Outcome, ...]
    early: Errors
    """In the included headers."""
    late: Errors
    """In function bodies, which are instantiated after the last program."""


class ProbeCompiler:
    """Compiles programs against one tree, under one profile."""

    def __init__(self, tree: ProfiledTree) -> None:
        self._tree = tree

    def as_written(self, only: str | None = None) -> "ProbeCompiler":
        """A compiler for the tree without forksync's repairs of damaged headers, or without that of `only`."""
        source = self._tree.source
        written = source.tree.read([only] if only else [damage.path for damage in source.damage])
        headers = {path: Header(text) for path, text in written.items()}
        return ProbeCompiler(replace(self._tree, repaired={**self._tree.repaired, **headers} if only else headers))

    def errors(self, program: str) -> Errors:
        tree = self._tree
        unit = Unit(tree.source, tree.profile, (CLIENT,), None, (*tree.repaired.items(), (CLIENT, Header(program))))
        return tuple(tree.relevant(tree.parser.snapshot(unit).errors))

    def run(self, includes: Sequence[str], programs: Sequence[Program]) -> Batch:
        """Sentinel assertions separate each program's errors, whose own places may lie deep in the library."""
        lines = [*(f"#include <{name}>" for name in includes), _sentinel(0)]
        for number, program in enumerate(programs):
            body = (*program.setup, _sentinel(2 * number + 1), *program.claim)
            lines += body if program.bare else (f"namespace witness_{number} {{", *body, "}")
            lines.append(_sentinel(2 * number + 2))
        parts: dict[int, Errors] = {}
        pending: list[Diagnostic] = []
        for error in self.errors("\n".join(lines) + "\n"):
            number_text = error.message.rpartition(_SENTINEL)[2]
            if error.path == CLIENT and _SENTINEL in error.message and number_text.isdigit():
                parts[int(number_text)], pending = tuple(pending), []
            else:
                pending.append(error)
        outcomes = (
            Outcome(parts.get(2 * number + 1, (_NOT_REACHED,)), parts.get(2 * number + 2, (_NOT_REACHED,)))
            for number in range(len(programs))
        )
        return Batch(tuple(outcomes), parts.get(0, (_NOT_REACHED,)), tuple(pending))


def _sentinel(number: int) -> str:
    # The parser reads one token ahead, which would put the error of a directive that follows before this one.
    return f'static_assert(false, "{_SENTINEL}{number}"); static_assert(true, "");'


def error_text(error: Diagnostic) -> str:
    """An error as a report shows it, without the program's number in its batch."""
    message = re.sub(r"\bwitness_\d+\b", "witness", error.message)
    return message if error.path in (CLIENT, "") else f"{error.path}:{error.line}: {message}"
