"""Draws a document as Markdown that fits a comment."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence

from forksync.policy.finding import Finding
from forksync.render import ci_commands
from forksync.render.check import summary
from forksync.render.document import (
    Block,
    CommandLine,
    Facts,
    Grid,
    InBrief,
    InFull,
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
from forksync.render.markdown.findings import in_brief, in_full, left_out
from forksync.render.text import code, cut, escape, excerpt, fence, prose

# A comment holds 65,536 characters, and a job summary more. A workflow may add a link.
LIMIT_BYTES = 64_000
_MOST_ROWS, _PATCH_BYTES_A_ROW = 400, 100


def draw(document: Iterable[Block]) -> str:
    blocks = list(document)
    return fitted(lambda rows: blocks)


def fitted(document: Callable[[int], Iterable[Block]]) -> str:
    """Shorten a page until it fits a comment. `document` gives its blocks for a limit on the rows of each list."""
    rows = _MOST_ROWS
    while True:
        page = "\n\n".join(_all_drawn(with_content(document(rows)), rows)) + "\n"
        if len(ci_commands.in_text(page).encode()) <= LIMIT_BYTES or not rows:
            return page
        rows = rows * 3 // 4


def _all_drawn(blocks: Sequence[Block], rows: int, depth: int = 3) -> Iterator[str]:
    """Draw the blocks with at most `rows` rows in each list, and at most 20 more blocks than that."""
    shown = blocks[: rows + 20]
    for block in shown:
        yield from _drawn(block, rows, depth)
    yield from left_out(len(blocks) - len(shown))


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
        case Patch():
            fits = len(block.text) <= rows * _PATCH_BYTES_A_ROW
            yield (
                fence(block.text.removesuffix("\n"), "diff")
                if fits
                else "It is too long to show; `forksync fix` prints it."
            )
        case Steps():
            lead = f"**{block.label.capitalize()}:**" if block.label else "-"
            yield "\n".join(f"{lead} {code(step.command)} {step.purpose}." for step in block.rows)
        case InFull():
            yield from in_full(block)
        case InBrief():
            yield from in_brief(block)
        case Section(is_folded=True):
            # Markdown's escapes do not work inside <summary>, so the title goes in a paragraph.
            yield f"<details><summary>\n\n{prose(cut(block.title, 400))}\n\n</summary>"
            yield from (*_all_drawn(block.blocks, rows, depth + 1), "</details>")
        case Section():
            yield from (f"{'#' * depth} {prose(cut(block.title, 400))}", *_all_drawn(block.blocks, rows, depth + 1))
        case Finding():
            commit = f" (`{block.commit[:9]}`)" if block.commit else ""
            yield _list([(summary.place(block), f"{block.severity} `{block.rule}`: {cut(block.message, 400)}{commit}")])


def _list(rows: Sequence[tuple[str, str]]) -> str:
    lines = (f"- {code(cut(place, 300))}: {prose(cut(text, 500))}".removesuffix(": ") for place, text in rows)
    return "\n".join(lines)


def _table(block: Grid, rows: int) -> str:
    rule = ["---", *("---:" if block.has_numbers else "---" for _ in block.columns[1:])]
    shown = functools.partial(prose, cell=True) if block.has_code else escape
    cells = ([shown(cut(cell, 500)) for cell in row] for row in block.rows[:rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in (block.columns, rule, *cells))
