"""A header that is being edited. Lines that no edit touches keep their bytes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from forksync.cxx.directives import Header
from forksync.lazy import cached_property

_BOM = "\ufeff"


class SourceLine(NamedTuple):
    text: str
    end: str = ""
    """The line ending. It is empty for a new line, which gets the file's usual one, and a last line with none."""
    origin: int | None = None
    """The line's number before any edit, or None for a new line."""


@dataclass(frozen=True, eq=False)
class Draft:
    path: str
    lines: tuple[SourceLine, ...]
    newline: str = "\n"
    mark: str = ""
    ends_with_newline: bool = True
    whole: "Draft | None" = None
    """Set for a part of a header: the header, whose braces pair up."""

    @staticmethod
    def of(path: str, data: bytes) -> "Draft":
        text = data.decode(errors="surrogateescape")
        parts = re.split(r"(\r\n|\n|\r)", text.removeprefix(_BOM))
        pairs = [*zip(parts[::2], parts[1::2], strict=False), *([(parts[-1], "")] if parts[-1] else [])]
        lines = tuple(SourceLine(line, end, number) for number, (line, end) in enumerate(pairs, 1))
        usual = Counter(parts[1::2]).most_common(1)
        return Draft(path, lines, usual[0][0] if usual else "\n", _BOM * text.startswith(_BOM), not parts[-1])

    @cached_property
    def data(self) -> bytes:
        ends = [line.end or self.newline for line in self.lines]
        ends[-1:] = ends[-1:] if self.ends_with_newline else [""]
        text = "".join(line.text + end for line, end in zip(self.lines, ends, strict=False))
        return (self.mark + text).encode(errors="surrogateescape")

    @cached_property
    def text(self) -> str:
        return "".join(f"{line.text}\n" for line in self.lines)

    @cached_property
    def header(self) -> Header:
        return Header(self.text)

    def part(self, lines: slice) -> "Draft":
        return replace(self, lines=self.lines[lines], whole=self.whole or self)

    def renumbered(self) -> "Draft":
        return replace(self, lines=tuple(line._replace(origin=number) for number, line in enumerate(self.lines, 1)))

    def at(self, span: range) -> tuple[SourceLine, ...]:
        """Return the lines in `span`, counted from 1."""
        return self.lines[span.start - 1 : span.stop - 1]

    def copied(self, span: range) -> list[SourceLine]:
        """Return the lines without their ends and numbers, ready to be inserted into another file."""
        return [SourceLine(line.text) for line in self.at(span)]

    def replaced(self, span: range, lines: Iterable[SourceLine | str]) -> "Draft":
        fresh = (SourceLine(line) if isinstance(line, str) else line for line in lines)
        return replace(self, lines=(*self.lines[: span.start - 1], *fresh, *self.lines[span.stop - 1 :]))

    def with_line(self, number: int, text: str) -> "Draft":
        return self.replaced(range(number, number + 1), [self.lines[number - 1]._replace(text=text)])

    def span_of(self, index: int) -> range:
        """The lines of the directive with this index."""
        directive = self.header.directives[index]
        return range(directive.line, self.header.line_of(directive.end) + 1)


def indent_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip())]
