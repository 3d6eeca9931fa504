"""A report as a list of blocks, which the packages `terminal` and `markdown` each draw.

All text in them is plain. What stands between backticks is code.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from forksync.policy.finding import Finding
from forksync.render.items import Item, rows_of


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
    has_code: bool = False
    """Whether backticks in the cells mark code."""


@dataclass(frozen=True)
class Patch:
    """A patch, which is shown whole or not at all, since a reader would apply a truncated one."""

    text: str


class NextStep(NamedTuple):
    command: str
    purpose: str


@dataclass(frozen=True)
class Steps:
    """Commands that the reader may want, each with its purpose. A `label` marks a single one as the first to run."""

    rows: Sequence[NextStep]
    label: str = ""


@dataclass(frozen=True)
class InFull:
    """Related findings with their code and details. Only `most_others` of those after the first are shown."""

    item: Item
    most_others: int | None = None
    waive_command: str | None = None


@dataclass(frozen=True)
class InBrief:
    """A list of findings. With `most`, related ones share a row; without, each has its own."""

    title: str
    rows: Sequence[Finding]
    most: int | None = None
    rest: str = "--format json"
    is_folded: bool = True

    @property
    def shown_and_omitted(self) -> tuple[list[Item], list[Finding]]:
        items = list(map(Item, self.rows)) if self.most is None else rows_of(self.rows)
        shown = items[: self.most]
        return shown, [finding for item in items[len(shown) :] for finding in item.findings]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    is_folded: bool = False
    """Whether the section starts collapsed in Markdown."""


Block = (
    Title
    | Paragraph
    | CommandLine
    | Output
    | Facts
    | PlaceList
    | Grid
    | Patch
    | Steps
    | InFull
    | InBrief
    | Section
    | Finding
)


def section(title: str, *blocks: Block, is_folded: bool = False) -> Iterator[Section]:
    """Yield a section of the blocks that have content, or nothing if none has."""
    if shown := list(filter(_has_content, blocks)):
        yield Section(title, shown, is_folded)


def with_content(blocks: Iterable[Block]) -> list[Block]:
    return list(filter(_has_content, blocks))


def verdict_tone(verdict: str) -> Tone:
    return {"PASS": Tone.GOOD, "FAIL": Tone.BAD}.get(verdict, Tone.DOUBTFUL)


def _has_content(block: Block) -> bool:
    if isinstance(block, Facts | PlaceList | Grid | Steps | InBrief):
        return bool(block.rows)
    return isinstance(block, Section | InFull | Finding) or bool(block.text)
