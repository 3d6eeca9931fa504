"""A header as the rows that upstream's users see, and which runs of them can go under a guard."""

import itertools
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from forksync.cxx.boundaries import Boundary
from forksync.cxx.directives import BRANCHES, OPENS
from forksync.cxx.outline import Outline
from forksync.cxx.projection.conditions import FALSE, TRUE, Condition
from forksync.cxx.tokens import tokenize
from forksync.fixes.text.audiences import Audience
from forksync.fixes.text.draft import Draft
from forksync.lazy import cached_property


class SeenLine(NamedTuple):
    """A line of code or a directive that upstream's users see."""

    key: str
    lines: range


class Grow(Enum):
    UP = auto()
    DOWN = auto()


@dataclass(frozen=True)
class RowSide:
    draft: Draft
    rows: Sequence[SeenLine]
    gaps: Sequence[Boundary]

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.draft.header)

    def key(self, index: int) -> str | None:
        return self.rows[index].key if 0 <= index < len(self.rows) else None

    def slot(self, index: int) -> list[int]:
        """The usable gaps between the row with this index and the one before."""
        first = self.rows[index - 1].lines.stop if index else 1
        last = self.rows[index].lines.start if index < len(self.rows) else len(self.draft.lines) + 1
        return [number for number in range(first, last + 1) if self.gaps[number].is_usable]

    def fit(self, rows: range, is_whole: bool) -> range | Grow:
        """The fewest lines that hold these rows and can go under a guard, or the way in which to take more rows."""
        starts, ends = self.slot(rows.start), self.slot(rows.stop)
        if not (starts and ends):
            return Grow.DOWN if starts else Grow.UP
        pairs = (
            itertools.product(reversed(starts), ends) if rows else ((gap, gap) for gap in self._by_preference(starts))
        )
        for start, end in pairs:
            first, last = self.gaps[start], self.gaps[end]
            is_a_statement = first.is_boundary and last.is_boundary and first.scope == last.scope
            if first.branch == last.branch and (is_a_statement or not is_whole):
                return range(start, end)
        return self._way(starts, ends, is_whole)

    def _way(self, starts: list[int], ends: list[int], is_whole: bool) -> Grow:
        first, last = (min((self.gaps[gap] for gap in slot), key=lambda gap: gap.nesting) for slot in (starts, ends))
        if is_whole and not (first.is_boundary and last.is_boundary):
            return Grow.DOWN if first.is_boundary else Grow.UP
        if is_whole and first.scope != last.scope:
            return Grow.UP if first.depth >= last.depth else Grow.DOWN
        return Grow.UP if first.nesting >= last.nesting else Grow.DOWN

    def _by_preference(self, slot: list[int]) -> list[int]:
        """Sort the gaps most deeply nested first, so that lost text goes back into an upstream-only branch if any."""
        return sorted(slot, key=lambda number: -self.gaps[number].nesting)

    def gap_like(self, row: int, above: tuple[str, ...]) -> int:
        """Choose the gap before `row` for a lost statement, preferring one that follows the line `above`, as it did."""
        gaps = [gap for gap in self._by_preference(self.slot(row)) if self.gaps[gap].is_boundary]
        alike = (gap for gap in gaps if self.gaps[gap].branch == self.gaps[gaps[0]].branch)
        return next((gap for gap in alike if self.text_of(range(gap - 1, gap)) == above), gaps[0])

    def statements(self, rows: range) -> list[range]:
        """Split rows of whole statements into as many parts as can each go under a guard."""
        parts, start = [], rows.start
        for stop in range(rows.start + 1, rows.stop):
            if all(isinstance(self.fit(part, True), range) for part in (range(start, stop), range(stop, rows.stop))):
                parts.append(range(start, stop))
                start = stop
        return [*parts, range(start, rows.stop)] if rows else []

    def lines(self, rows: range, is_whole: bool = True) -> range:
        span = self.fit(rows, is_whole)
        assert isinstance(span, range)
        return span

    def with_comments(self, rows: range, shared: Container[tuple[str, ...]]) -> range:
        """The lines of a statement, and the comments above it that the other side lacks."""
        span = self.lines(rows)
        for block in reversed(
            self.comments_before(rows.start) if span.start == self.rows[rows.start].lines.start else ()
        ):
            if self.text_of(block) in shared or block.start == 1 or not self.gaps[block.start].is_usable:
                break
            span = range(block.start, span.stop)
        return span

    def comments_before(self, row: int) -> list[range]:
        """Return the comments between `row` and the row before, as blocks separated by empty lines."""
        first = self.rows[row - 1].lines.stop if row else 1
        stop = self.rows[row].lines.start if row < len(self.rows) else len(self.draft.lines) + 1
        first = max((number + 1 for number in range(first, stop) if self.draft.header.line(number)), default=first)
        runs = itertools.groupby(range(first, stop), self._is_comment)
        return [range(run[0], run[-1] + 1) for run in (list(lines) for is_comment, lines in runs if is_comment)]

    def text_of(self, span: range) -> tuple[str, ...]:
        return tuple(line.text.strip() for line in self.draft.at(span))

    def _is_comment(self, number: int) -> bool:
        return bool(self.draft.lines[number - 1].text.strip()) or not self.gaps[number].is_usable


def rows_of(draft: Draft, audience: Audience) -> list[SeenLine]:
    """Return the rows that the audience sees. An `#if` is dropped if its macros decide it, else keyed by meaning."""
    header, macros, map_back = draft.header, audience.projector.macros(), audience.projector.wrappers.map_back
    rows, chains, is_live, position = list[SeenLine](), list[tuple[Condition, bool, bool]](), True, 1

    def add_code(stop: int) -> None:
        if is_live:
            for number in range(position, stop):
                text = map_back(header.line(number))
                if text == "{" and rows and rows[-1].lines.stop == number and not rows[-1].key.startswith("#"):
                    rows[-1] = SeenLine(f"{rows[-1].key} {{", range(rows[-1].lines.start, number + 1))
                elif text:
                    rows.append(SeenLine(" ".join(tokenize(text)), range(number, number + 1)))

    for index, directive in enumerate(header.directives):
        add_code(directive.line)
        span = draft.span_of(index)
        position = span.stop
        if directive.name in OPENS:
            chains.append((TRUE if is_live else FALSE, False, is_live))
        if directive.name in BRANCHES and chains:
            untaken, is_shown, outside = chains.pop()
            test = macros.test(directive)
            is_live, is_open = untaken & test is not FALSE, untaken & test not in (TRUE, FALSE)
            if is_open:
                rows.append(SeenLine(f"#if {is_shown} {(untaken & test).digest}", span))
            chains.append((untaken & ~test, is_shown or is_open, outside))
        elif directive.name == "endif" and chains:
            _, is_shown, is_live = chains.pop()
            if is_shown:
                rows.append(SeenLine("#endif", span))
        elif is_live:
            target = audience.resolve(draft.path, directive)
            rows.append(SeenLine(f"#{directive.name} {target or ' '.join(map_back(directive.rest).split())}", span))
    add_code(len(draft.lines) + 1)
    return rows
