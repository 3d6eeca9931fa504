"""Compiles many programs in one parse, and tells whose each error is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.snapshot import Diagnostic
from forksync.cxx.directives import Header
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.unit import Unit
from forksync.probe.program import CLIENT, Program

_MARK = "forksync reached "
_LOST = Diagnostic(CLIENT, 1, "the compiler did not get this far")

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


class Bench:
    """One tree under one profile."""

    def __init__(self, parser: Parser, texts: HeaderSet, profile: str, repaired: Mapping[str, Header]) -> None:
        self._parser, self._original, self._profile, self._repaired = parser, texts, profile, repaired
        self._texts = parser.once(
            (texts, CLIENT),
            lambda: replace(
                texts, headers={**texts.headers, CLIENT: Header("")}, ids={**texts.ids, CLIENT: ""}, near=None
            ),
        )

    def as_written(self, only: str | None = None) -> "Bench":
        """Without the repairs that keep a header's damage from spilling into others, or without that of one."""
        texts = self._texts
        written = texts.tree.read([only] if only else [one.path for one in texts.damage])
        headers = {path: Header(text) for path, text in written.items()}
        return Bench(self._parser, self._original, self._profile, {**self._repaired, **headers} if only else headers)

    def errors(self, source: str) -> Errors:
        client, texts = Header(source), self._texts
        included = (texts.resolve(CLIENT, one) for one in client.directives)
        reached = {CLIENT, *texts.reach(filter(None, included))}
        found = self._parser.snapshot(
            Unit(texts, self._profile, [CLIENT], reached, None, {**self._repaired, CLIENT: client})
        )
        profile = self._parser.config.profile[self._profile]
        # A backend's SDK uses builtins of its own compiler, which libclang lacks.
        kept = (one for one in found.errors if not (profile.against and one.in_sdk))
        return tuple(one for one in kept if not any(text in one.message for text in profile.ignore_errors))

    def run(self, includes: Sequence[str], programs: Sequence[Program]) -> Batch:
        """An error's place may be deep in the library, so failing assertions fence the programs off in time."""
        lines = [*(f"#include <{name}>" for name in includes), _mark(0)]
        for number, program in enumerate(programs):
            body = (*program.setup, _mark(2 * number + 1), *program.claim)
            lines += body if program.bare else (f"namespace witness_{number} {{", *body, "}")
            lines.append(_mark(2 * number + 2))
        parts: dict[int, Errors] = {}
        pending: list[Diagnostic] = []
        for error in self.errors("\n".join(lines) + "\n"):
            number_text = error.message.rpartition(_MARK)[2]
            if error.path == CLIENT and _MARK in error.message and number_text.isdigit():
                parts[int(number_text)], pending = tuple(pending), []
            else:
                pending.append(error)
        outcomes = (
            Outcome(parts.get(2 * number + 1, (_LOST,)), parts.get(2 * number + 2, (_LOST,)))
            for number in range(len(programs))
        )
        return Batch(tuple(outcomes), parts.get(0, (_LOST,)), tuple(pending))


def _mark(number: int) -> str:
    # The parser reads one token ahead, which would put the error of a directive that follows before this one.
    return f'static_assert(false, "{_MARK}{number}"); static_assert(true, "");'


def shown(error: Diagnostic) -> str:
    """Free of the program's place in its batch."""
    message = re.sub(r"\bwitness_\d+\b", "witness", error.message)
    return message if error.path in (CLIENT, "") else f"{error.path}:{error.line}: {message}"
