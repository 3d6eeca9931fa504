"""A client program, in the parts that tell why it fails."""

from dataclasses import dataclass

Lines = tuple[str, ...]
CLIENT = "witness.cpp"
"""The path under which a program joins the tree."""


@dataclass(frozen=True, kw_only=True)
class Program:
    """Only a failure of `claim` counts: whatever the fork does to `headers` and `setup` has another cause."""

    headers: tuple[str, ...] = ()
    """Paths in the tree."""
    setup: Lines = ()
    claim: Lines
    alone: bool = False
    """It is about what the includes bring, so it cannot share a parse with others."""
    expected: str = ""
    """A pattern for the compiler's message."""
    in_library: bool = False
    """The error lies in a header that the claim includes or instantiates, and not on the claim's line."""
    place: tuple[str, int] | None = None
    """The line that the error must name."""
    form: str = "use"
    """What kind of program it is, for the benchmark."""


def text_of(includes: Lines, program: Program) -> str:
    """The program as a person reads it."""
    body = (*program.setup, *program.claim)
    body = body if program.alone else ("namespace witness {", *body, "}")
    return "\n".join((*(f"#include <{name}>" for name in includes), *[""] * bool(includes), *body)) + "\n"
