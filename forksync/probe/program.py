"""A client program, split into parts so that the place of an error tells its cause."""

import re
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic

Lines = tuple[str, ...]
CLIENT = "witness.cpp"
"""The path under which a program joins the tree."""


@dataclass(frozen=True, kw_only=True)
class Program:
    """A client program in parts. Only a failure of `claim` counts: one in `headers` or `setup` has another cause."""

    headers: tuple[str, ...] = ()
    """Paths in the tree."""
    setup: Lines = ()
    claim: Lines


def text_of(includes: Lines, program: Program) -> str:
    """The source text that a report shows."""
    lines = [f"#include <{name}>" for name in includes]
    return "\n".join((*lines, "", "namespace witness {", *program.setup, *program.claim, "}")) + "\n"


def error_text(error: Diagnostic) -> str:
    """An error as a report shows it, without the program's number in its batch."""
    message = re.sub(r"\bwitness_\d+\b", "witness", error.message)
    return message if error.path in (CLIENT, "") else f"{error.path}:{error.line}: {message}"
