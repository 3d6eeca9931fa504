"""The columns of a conflicting hunk: numbered lines, with what each side changed marked."""

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from forksync.merge.outcome import Excerpt, lines_behind
from forksync.render.difference import Runs, TextRun, lines_of, marked, text_of


@dataclass(frozen=True)
class Column:
    title: str
    style: str
    lines: Sequence[tuple[int | None, Runs]]


def columns(hunk: Excerpt) -> list[Column]:
    base, fork, upstream = (text.replace("\r\n", "\n").rstrip("\r") for text in (hunk.base, hunk.fork, hunk.upstream))
    (for_fork, ours), (for_upstream, theirs) = marked(base, fork), marked(base, upstream)
    shown = [
        _column("before both", "before", _either(for_fork, for_upstream), hunk.lines[0]),
        _column("fork", "after", ours, hunk.lines[1]),
        _column("upstream", "after", theirs, hunk.lines[2]),
    ]
    if hunk.result is not None:
        result = marked(base, hunk.result.replace("\r\n", "\n").rstrip("\r"))[1]
        shown.append(_column(f"result ({hunk.resolver})", "after", result, None))
    return shown


def _column(title: str, style: str, runs: Runs, first: int | None) -> Column:
    lines = lines_of(runs) if any(run.text for run in runs) else []
    numbered: list[tuple[int | None, Runs]] = []
    for line in lines:
        folded = lines_behind(text_of(line))
        numbered.append((None, [TextRun(text_of(line), False)]) if folded else (first, line))
        first = first and first + (folded or 1)
    return Column(title, style, numbered)


def _either(first: Runs, second: Runs) -> Runs:
    """Combine two markings of one text, so that a character is marked if either marks it."""
    flags = ([run.differs for run in runs for _ in run.text] for runs in (first, second))
    characters = zip("".join(run.text for run in first), map(operator.or_, *flags), strict=True)
    groups = itertools.groupby(characters, key=operator.itemgetter(1))
    return [TextRun("".join(character for character, _ in group), differs) for differs, group in groups]
