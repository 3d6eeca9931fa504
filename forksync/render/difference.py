"""Marks the tokens in which two pieces of code differ, and cuts the code down to those with a little context."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forksync.cxx.diff import common_ends, diff
from forksync.cxx.tokens import scan
from forksync.render.text import printable

GAP = "…"
_CONTEXT = 40
"""How many characters are shown on either side of a difference, extended to the end of a token."""
_LONG_TOKEN = 60
_MOST_PAIRS = 500_000
_MARGIN = 8
"""How many common tokens at each end are still diffed, since an inserted `class D,` may start like what follows."""
_PART_OF_A_TOKEN = re.compile(rf"\w{{1,{_LONG_TOKEN}}}|\W")


class TextRun(NamedTuple):
    text: str
    differs: bool = False


Runs = list[TextRun]


@functools.lru_cache(maxsize=1024)
def marked(before: str, after: str) -> tuple[Runs, Runs]:
    """Split both sides into runs that agree and differ by turns. A run that one side lacks is empty there."""
    texts = printable(before).expandtabs(2), printable(after).expandtabs(2)
    old, new = spans = [list(_token_spans(text)) for text in texts]
    edits = _joined(_edits([texts[0][a:b] for a, b in old], [texts[1][a:b] for a, b in new]), old, texts[0])
    first, second = (_runs(texts[side], spans[side], [edit[side] for edit in edits]) for side in (0, 1))
    return first, second


def focused(before: str, after: str) -> tuple[Runs, Runs]:
    """Like `marked`, but leave out the text far from any difference. Both sides are empty if no token differs."""
    old, new = marked(before, after)
    return (_near_differences(old), _near_differences(new)) if len(old) > 1 else ([], [])


def code_lines(before: str, after: str, most: int, width: int) -> list[tuple[str, Runs]]:
    """The lines of a short diff, each with its sign. Code that did not change is given once, with a blank sign."""
    if not (before and after):
        sides = {"-" if before else "+": [TextRun(printable(before or after).expandtabs(2))]}
    elif (near := focused(before, after))[0]:
        sides = dict(zip("-+", near, strict=True))
    else:
        sides = {" ": [TextRun(printable(after).expandtabs(2))]}
    rows = []
    for sign, runs in sides.items():
        lines = [line for line in lines_of(runs) if text_of(line).strip()]
        if len(lines) > most + 1:
            lines[most:] = [[TextRun(f"{GAP} {len(lines) - most:,} more lines")]]
        rows += [(sign, _cut(line, width)) for line in lines]
    return rows


def all_lines(before: str, after: str) -> list[tuple[str, Runs]]:
    """Return the lines of the whole diff, each with its sign. Unlike `code_lines`, this leaves nothing out."""
    old, new = marked(before, after)
    sides = {"-": old, "+": new} if len(old) > 1 else {" ": new}
    return [(sign, line) for sign, runs in sides.items() for line in lines_of(runs) if text_of(line).strip()]


def lines_of(runs: Sequence[TextRun]) -> list[Runs]:
    lines: list[Runs] = [[]]
    for run in runs:
        first, *others = run.text.split("\n")
        lines[-1].append(TextRun(first, run.differs))
        lines += [[TextRun(text, run.differs)] for text in others]
    return [[run for run in line if run.text] for line in lines]


def text_of(runs: Sequence[TextRun]) -> str:
    return "".join(run.text for run in runs)


def _cut(line: Runs, width: int) -> Runs:
    kept: Runs = []
    for run in line:
        if len(run.text) > width:
            return [*kept, TextRun(run.text[:width], run.differs), TextRun(GAP)]
        kept.append(run)
        width -= len(run.text)
    return kept


def _token_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the tokens' offsets. A long literal is split, so that a difference at its end is still shown."""
    for token in scan(text):
        if len(token[0]) <= _LONG_TOKEN:
            yield token.span()
        else:
            yield from (part.span() for part in _PART_OF_A_TOKEN.finditer(text, *token.span()))


def _edits(old: Sequence[str], new: Sequence[str]) -> list[tuple[slice, slice]]:
    """Diff the tokens. That is slow where they repeat, so the common start and end are left out first."""
    start, end = common_ends(old, new)
    start, end = max(start - _MARGIN, 0), max(end - _MARGIN, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    edits = diff(old, new, skip_common_items=len(old) * len(new) > _MOST_PAIRS)
    return [(slice(a.start + start, a.stop + start), slice(b.start + start, b.stop + start)) for a, b in edits]


def _joined(
    edits: Sequence[tuple[slice, slice]], old: Sequence[tuple[int, int]], text: str
) -> list[tuple[slice, slice]]:
    """Join edits that have only one bracket or comma between them, since they read better as one."""
    joined: list[tuple[slice, slice]] = []
    for was, now in edits:
        last = joined[-1] if joined else None
        if last and was.start - last[0].stop == 1 and not text[slice(*old[last[0].stop])].isidentifier():
            joined[-1] = slice(last[0].start, was.stop), slice(last[1].start, now.stop)
        else:
            joined.append((was, now))
    return joined


def _runs(text: str, spans: Sequence[tuple[int, int]], edits: Sequence[slice]) -> Runs:
    runs, position = [], 0
    for edit in edits:
        if edit.stop > edit.start:
            start, end = spans[edit.start][0], spans[edit.stop - 1][1]
        else:
            start = end = spans[edit.start - 1][1] if edit.start else 0
        runs += [TextRun(text[position:start]), TextRun(text[start:end], True)]
        position = end
    return [*runs, TextRun(text[position:])]


def _near_differences(runs: Runs) -> Runs:
    last = len(runs) - 1
    return [run if run.differs else TextRun(_context(run.text, at > 0, at < last)) for at, run in enumerate(runs)]


def _context(text: str, keeps_start: bool, keeps_end: bool) -> str:
    """The ends of an unchanged run, each within its line."""
    near = re.compile(rf"\n?[^\n]{{0,{_CONTEXT}}}[^\s]{{0,{_CONTEXT // 2}}}")
    start, end = (len(found[0]) if (found := near.match(side)) else 0 for side in (text, text[::-1]))
    start, end = start * keeps_start, end * keeps_end
    left_out = text[start : len(text) - end]
    if len(left_out.strip()) <= _CONTEXT // 2:
        return text
    blank = "\n" if "\n" in left_out and keeps_start and keeps_end else " "
    return f"{text[:start].rstrip()}{blank * keeps_start}{GAP}{blank * keeps_end}{text[len(text) - end :].lstrip()}"
