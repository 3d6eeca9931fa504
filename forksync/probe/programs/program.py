"""A client program, split into parts so that the place of an error tells its cause."""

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
    exact: bool = False
    """It tests what its headers declare, so it shares a parse only with programs that include the same."""
    bare: bool = False
    """Its setup or its claim is an `#include`, so it shares no parse and stands in no namespace."""
    expected: str = ""
    """A pattern for the compiler's message."""
    in_library: bool = False
    """The error lies in a header that the claim includes or instantiates, and not on the claim's line."""
    place: tuple[str, int, int] | None = None
    """The path, first and last line of what the error must name."""
    form: str = "use"
    """What kind of program it is, for the benchmark."""

    @property
    def alone(self) -> bool:
        return self.exact or self.bare


def text_of(includes: Lines, program: Program) -> str:
    """The source text that a report shows."""
    body = (*program.setup, *program.claim)
    body = body if program.bare else ("namespace witness {", *body, "}")
    return "\n".join((*(f"#include <{name}>" for name in includes), *[""] * bool(includes), *body)) + "\n"
