"""Labelled rows for a terminal. Rich's tables take milliseconds each, too slow to use one for every finding."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from rich.console import Console, ConsoleOptions
from rich.segment import Segment
from rich.style import Style

from forksync.render.text import one_line

Span = tuple[str, str]
"""Text and the name of its style."""
_NARROWEST, _BELOW = 20, 4


@dataclass(frozen=True)
class Row:
    label: Sequence[Span] = ()
    """The start of the row, which is never wrapped."""
    text: str = ""
    """The rest of the row, which is wrapped into the room beside the label."""
    style: str = ""
    marks: Sequence[tuple[int, int]] = ()
    """The parts of the text that stand out, by their offsets."""

    def indented(self) -> "Row":
        return replace(self, label=[("  ", ""), *self.label])

    def spans(self, width: int) -> list[Span]:
        indent = sum(len(text) for text, _ in self.label)
        spans = list(self.label)
        if indent > width // 2 and indent + len(self.text) > width:  # a long label would squeeze the text
            indent = _BELOW
            spans.append(("\n" + " " * indent, ""))
        for number, (start, end) in enumerate(_wrap(self.text, max(width - indent, _NARROWEST))):
            if number:
                spans.append(("\n" + " " * indent, ""))
            for first, last in self.marks:
                if (first := max(first, start)) < (last := min(last, end)):
                    spans += [(self.text[start:first], self.style), (self.text[first:last], f"{self.style} reverse")]
                    start = last
            spans.append((self.text[start:end], self.style))
        return [*spans, ("\n", "")]


@dataclass(frozen=True)
class Rows:
    rows: Sequence[Row]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        spans = (span for row in self.rows for span in row.spans(options.max_width))
        if console.is_terminal:
            yield from (Segment(text, Style.parse(style) if style else None) for text, style in spans)
        else:  # Rich's cost is by the segment
            yield Segment("".join(text for text, _ in spans))


def grid(pairs: Iterable[tuple[str, str]]) -> Rows:
    """Two columns: a name, and its text."""
    cells = [(one_line(name), one_line(text)) for name, text in pairs]
    width = max((len(name) for name, _ in cells), default=0)
    return Rows([Row([(name.ljust(width + 2), "cyan")], text) for name, text in cells])


def _wrap(text: str, width: int) -> list[tuple[int, int]]:
    """The offsets of each line. It breaks at blanks, or inside a word that is longer than a line."""
    if len(text) <= width:
        return [(0, len(text))]
    return [line.span(1) for line in re.finditer(rf"(.{{1,{width}}}(?= |$)|.{{{width}}}) *", text)]
