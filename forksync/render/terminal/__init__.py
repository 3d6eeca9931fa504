"""Draws a document for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.policy.finding import Finding
from forksync.render.document import (
    Block,
    CommandLine,
    Facts,
    Grid,
    InBrief,
    InFull,
    NextStep,
    Output,
    Paragraph,
    Patch,
    PlaceList,
    Section,
    Steps,
    Title,
    Tone,
    with_content,
)
from forksync.render.terminal.findings import finding_in_full, in_brief, item_in_full
from forksync.render.terminal.rows import Row, Rows, grid
from forksync.render.terminal.table import FittedTable
from forksync.render.text import excerpt, one_line, printable

_LINES_OF_OUTPUT = 14
_STYLES = {
    Tone.PLAIN: "",
    Tone.QUIET: "dim",
    Tone.STRONG: "bold",
    Tone.GOOD: "bold green",
    Tone.DOUBTFUL: "bold yellow",
    Tone.BAD: "bold red",
}


def draw(document: Iterable[Block]) -> RenderableType:
    parts: list[RenderableType] = []
    for block in with_content(document):
        is_lead = isinstance(block, Steps) and block.label
        if parts and not is_lead and not isinstance(block, Paragraph | CommandLine | Output | Section | Finding):
            parts.append("")
        parts += _drawn(block)
    return Group(*parts)


def _drawn(block: Block) -> Iterator[RenderableType]:
    match block:
        case Title() | Paragraph():
            yield Text(printable(block.text), _STYLES[block.tone])
        case CommandLine():
            yield _unwrapped([f"  {one_line(block.text)}"], "bold green")
        case Output():
            yield Rows([Row([("    ", "")], line, "dim") for line in excerpt(block.text, _LINES_OF_OUTPUT)])
        case Facts():
            yield grid(block.rows)
        case PlaceList():
            yield from _places(block.rows[: block.most])
            yield from _more(block)
        case Grid():
            yield FittedTable(block)
            yield from _more(block)
        case Patch():
            yield _unwrapped(printable(block.text).splitlines())
        case Steps():
            yield _steps(block.rows, f"{block.label}: " if block.label else "")
        case InFull():
            yield Rows(list(item_in_full(block.item, block.most_others)))
            if block.waive_command:
                yield _steps([NextStep(block.waive_command, "accepts it")], "  ")
        case InBrief():
            yield Rows(list(in_brief(block)))
        case Section():
            yield from ("", Text(one_line(block.title), "bold underline"))
            yield from (part for inner in block.blocks for part in _drawn(inner))
        case Finding():
            yield from ("", finding_in_full(block))


def _steps(steps: Sequence[NextStep], label: str) -> Rows:
    """A command is never wrapped, and its purpose is a comment, so that the line can be pasted."""
    width = min(max(len(step.command) for step in steps), 50)
    cells = ((one_line(step.command).ljust(width), f"  # {step.purpose}") for step in steps)
    return Rows([Row([(label, ""), (command, "bold cyan"), (purpose, "dim")]) for command, purpose in cells])


def _places(rows: Sequence[tuple[str, str]]) -> Iterator[RenderableType]:
    """Draw the places. Several that share a text are listed under it."""
    by_text: dict[str, list[str]] = {}
    for place, text in rows:
        by_text.setdefault(one_line(text), []).append(one_line(place))
    for text, places in by_text.items():
        if text and len(places) > 1:
            yield from (Text(f"  {text}", "dim"), _unwrapped(f"    {place}" for place in places))
        else:
            yield Rows([Row([(f"  {place}{': ' if text else ''}", "")], text) for place in places])


def _unwrapped(lines: Iterable[str], style: str = "") -> Text:
    return Text("\n".join(lines), style, no_wrap=True, overflow="ignore")


def _more(block: PlaceList | Grid) -> Iterator[Text]:
    if block.most is not None and len(block.rows) > block.most:
        yield Text(f"… and {len(block.rows) - block.most:,} more  ({block.rest})", "dim")
