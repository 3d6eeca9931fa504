"""Draws a document as Markdown that fits a comment."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from forksync.policy.finding import Finding
from forksync.render import ci_commands
from forksync.render.check import summary
from forksync.render.document import (
    Block,
    CommandLine,
    Facts,
    Grid,
    Output,
    Paragraph,
    PlaceList,
    Section,
    Title,
    Tone,
    with_content,
)
from forksync.render.text import code, count, cut, escape, excerpt, fence, prose

# A comment holds 65,536 characters, and a job summary more. A workflow may add a link.
LIMIT_BYTES = 64_000
_MOST_ROWS = 400


def draw(document: Iterable[Block]) -> str:
    blocks = with_content(document)
    return fitted(lambda rows: drawn(blocks, rows))


def fitted(write: Callable[[int], Iterable[str]]) -> str:
    """Shorten a page until it fits a comment. `write` gives its paragraphs for a limit on the rows of each list."""
    rows = _MOST_ROWS
    while len(ci_commands.in_text(page := "\n\n".join(write(rows)) + "\n").encode()) > LIMIT_BYTES and rows:
        rows = rows * 3 // 4
    return page


def drawn(blocks: Sequence[Block], rows: int, depth: int = 3) -> Iterator[str]:
    """Draw the blocks with at most `rows` rows in each list, and at most 20 more blocks than that."""
    shown = blocks[: rows + 20]
    for block in shown:
        yield from _drawn(block, rows, depth)
    yield from left_out(len(blocks) - len(shown))


def left_out(number: int, rest: str = "--format json") -> Iterator[str]:
    if number > 0:
        yield f"{count(number, 'more row')} left out; `{rest}` has them all."


def _drawn(block: Block, rows: int, depth: int) -> Iterator[str]:
    match block:
        case Title():
            yield f"## {escape(block.text)}"
        case Paragraph():
            text = prose(cut(block.text, 2000))
            yield text if block.tone in (Tone.PLAIN, Tone.QUIET) else f"**{text}**"
        case CommandLine():
            yield fence(cut(block.text, 2000), "sh")
        case Output():
            yield fence("\n".join(excerpt(block.text, min(rows, 20), 200)), block.language)
        case Facts():
            yield "\n".join(f"- **{escape(name)}:** {prose(cut(text, 2000))}" for name, text in block.rows[: rows + 20])
            yield from left_out(len(block.rows) - rows - 20)
        case PlaceList() | Grid():
            rows = min(rows, block.most or rows)
            yield _list(block.rows[:rows]) if isinstance(block, PlaceList) else _table(block, rows)
            yield from left_out(len(block.rows) - rows, block.rest)
        case Section(is_folded=True):
            # Markdown's escapes do not work inside <summary>, so the title goes in a paragraph.
            yield f"<details><summary>\n\n{prose(cut(block.title, 400))}\n\n</summary>"
            yield from (*drawn(block.blocks, rows, depth + 1), "</details>")
        case Section():
            yield from (f"{'#' * depth} {prose(cut(block.title, 400))}", *drawn(block.blocks, rows, depth + 1))
        case Finding():
            commit = f" (`{block.commit[:9]}`)" if block.commit else ""
            yield _list([(summary.place(block), f"{block.severity} `{block.rule}`: {cut(block.message, 400)}{commit}")])


def _list(rows: Sequence[tuple[str, str]]) -> str:
    lines = (f"- {code(cut(place, 300))}: {prose(cut(text, 500))}".removesuffix(": ") for place, text in rows)
    return "\n".join(lines)


def _table(block: Grid, rows: int) -> str:
    rule = ["---", *("---:" if block.has_numbers else "---" for _ in block.columns[1:])]
    cells = ([escape(cut(cell, 200)) for cell in row] for row in block.rows[:rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in (block.columns, rule, *cells))
