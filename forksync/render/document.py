"""A report as a list of blocks, which `terminal.py` and `markdown.py` each draw.

All text in them is plain. What stands between backticks is code.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from forksync.policy.finding import Finding


class Tone(Enum):
    PLAIN = auto()
    QUIET = auto()
    STRONG = auto()
    GOOD = auto()
    DOUBTFUL = auto()
    BAD = auto()


@dataclass(frozen=True)
class Title:
    text: str
    tone: Tone = Tone.STRONG


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Tone = Tone.PLAIN


@dataclass(frozen=True)
class CommandLine:
    """A shell command. It is never wrapped, so that it can be pasted."""

    text: str


@dataclass(frozen=True)
class Output:
    """What a compiler or a program printed."""

    text: str
    language: str = ""


@dataclass(frozen=True)
class Facts:
    """A list of rows, each with a name and a text."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class PlaceList:
    """Rows of a file or line and a remark. Only `most` are shown, and `rest` names the option that lists all."""

    rows: Sequence[tuple[str, str]]
    most: int | None = None
    rest: str = "--format json"


@dataclass(frozen=True)
class Grid:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    has_numbers: bool = False
    """Whether all columns but the first hold numbers, and so are aligned right."""
    most: int | None = None
    rest: str = "--format json"


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    is_folded: bool = False
    """Whether the section starts collapsed in Markdown."""


Block = Title | Paragraph | CommandLine | Output | Facts | PlaceList | Grid | Section | Finding


def section(title: str, *blocks: Block, is_folded: bool = False) -> Iterator[Section]:
    """Yield a section of the blocks that have content, or nothing if none has."""
    if shown := list(filter(_has_content, blocks)):
        yield Section(title, shown, is_folded)


def with_content(blocks: Iterable[Block]) -> list[Block]:
    return list(filter(_has_content, blocks))


def verdict_tone(verdict: str) -> Tone:
    return {"PASS": Tone.GOOD, "FAIL": Tone.BAD}.get(verdict, Tone.DOUBTFUL)


def _has_content(block: Block) -> bool:
    if isinstance(block, Facts | PlaceList | Grid):
        return bool(block.rows)
    return isinstance(block, Section | Finding) or bool(block.text)
