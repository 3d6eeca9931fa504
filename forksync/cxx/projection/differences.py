"""Where two projections differ, and under which conditions."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from forksync.cxx.diff import common_ends, trimmed_diff
from forksync.cxx.projection.conditions import (
    FALSE,
    TRUE,
    UNDEFINED,
    Condition,
    Term,
    in_epochs,
    in_one_epoch,
    show,
    terms,
)
from forksync.cxx.projection.lines import BLANK, Line
from forksync.cxx.tokens import Tokens

_MAX_CELLS, _MAX_TERMS, _NEAR, _MAX_JOINED = 128, 4, 3, 400
_INT = (1 << 63) - 1
Stretches = Sequence[tuple[range, range]]
"""Pairs of index ranges, one in each of two lists."""
Takes = Callable[[int], bool]
"""Whether some compiler reads the line with this number."""


class Piece(Struct, frozen=True):
    """Lines of one side that are compiled under the same condition."""

    is_new: bool
    first: int
    last: int
    tokens: Tokens


class Case(Struct, frozen=True):
    """One way to meet a difference. Pieces are given by their index in the hunk."""

    piece: int
    counterparts: tuple[int, ...]
    """The other side's pieces that correspond to `piece`."""
    is_replaced: bool
    """Whether one of `counterparts` is compiled too. If not, the piece is simply lost or gained."""
    when: tuple[str, ...]
    """The conditions under which the case occurs, the plainest first. An empty one always holds."""
    example: str
    """Macro values that satisfy the first condition, if that leaves a choice."""
    settings: tuple[dict[str, int | None], ...]
    """For each condition, a value of each of its macros that fits. None leaves the macro undefined."""
    before: str
    after: str
    is_only_spelt_differently: bool
    """The tokens are the same, but a macro makes another string of them, or an include finds another file."""
    fingerprint: str


class Hunk(Struct, frozen=True):
    pieces: tuple[Piece, ...]
    cases: tuple[Case, ...]
    line: int
    """The hunk's line in the new header."""

    def is_met(self, case: Case, old_takes: Takes, new_takes: Takes) -> bool:
        """Whether a compiler that takes these lines sees this case."""
        present = [(new_takes if piece.is_new else old_takes)(piece.first) for piece in self.pieces]
        is_replaced = any(present[index] for index in case.counterparts)
        return present[case.piece] and is_replaced == case.is_replaced and _differ(self.pieces, present)


@dataclass(frozen=True)
class _Span:
    """Index ranges in the two lists of lines, and the condition under which their tokens differ."""

    old: range
    new: range
    differs: Condition


def differences(old: Sequence[Line], new: Sequence[Line]) -> list[Hunk]:
    """Lists the hunks in which two projections differ: none if every configuration compiles the same tokens."""
    old, new = in_common_epochs(old, new)
    return [_hunk(old, new, span) for span in _spans(old, new, _unmatched_lines(old, new))]


def differing(old: Sequence[Line], new: Sequence[Line], stretches: Stretches) -> list[tuple[range, range]]:
    """Picks, from the stretches in which two sides do not match, those that some configuration compiles differently.

    The sides are in common epochs. Stretches that must be read together are joined.
    """
    spans = [(span.old, span.new) for span in _spans(old, new, stretches)]
    sides = [(old[was.start : was.stop], new[now.start : now.stop]) for was, now in spans]
    return [span for span, side in zip(spans, sides, strict=True) if _spans(*side, _unmatched_lines(*side))]


def in_common_epochs(old: Sequence[Line], new: Sequence[Line]) -> tuple[list[Line], list[Line]]:
    """Numbers the epochs of both sides alike, so that their conditions can be compared.

    A directive that differs is a difference by itself, and ends no epoch: or all that follows it would differ too.
    """
    sides = _with_epochs(old, lambda _: 0), _with_epochs(new, lambda _: 0)
    stretches = _unmatched_lines(*sides)
    spans = [(span.old, span.new) for span in _spans(*sides, stretches)]
    numbers: dict[tuple[int, frozenset[str]], int] = {(0, frozenset()): 0}
    results = []
    for side, lines in enumerate((old, new)):
        changed, respelt = (
            {sides[side][at].number for pair in pairs for at in pair[side]} for pairs in (spans, stretches)
        )
        epochs, matched, others = [0], 0, frozenset[str]()
        for line in lines:
            if line.ends_an_epoch:
                if line.number not in changed and line.number in respelt:
                    others |= {" ".join(line.tokens)}
                elif line.number not in changed:
                    matched += 1
                epochs.append(numbers.setdefault((matched, others), len(numbers)))
        results.append(_with_epochs(lines, epochs.__getitem__))
    return results[0], results[1]


def _with_epochs(lines: Sequence[Line], epoch_of: Callable[[int], int]) -> list[Line]:
    moved = {when: in_epochs(when, epoch_of) for when in {line.when for line in lines}}
    return [
        line if moved[line.when] is line.when else line._replace(when=moved[line.when])
        for line in lines
        if moved[line.when] is not FALSE
    ]


def _unmatched_lines(old: Sequence[Line], new: Sequence[Line]) -> Stretches:
    return list(trimmed_diff([line.key for line in old], [line.key for line in new]))


def _spans(old: Sequence[Line], new: Sequence[Line], stretches: Stretches) -> list[_Span]:
    spans: list[_Span] = []
    for old_range, new_range in stretches:
        span = _span(old, new, old_range, new_range)
        # Swapped branches, or a line that has moved out of both, match up only as a whole.
        while span.differs is not FALSE and spans and (joined := _joined(old, new, spans[-1], span)):
            span = joined
            spans.pop()
        if span.differs is not FALSE:
            spans.append(span)
    if spans and all(left == right for left, right in itertools.zip_longest(flat(old), flat(new))):
        return []
    return spans


def flat(lines: Sequence[Line]) -> Iterator[tuple[str, Condition]]:
    """Each token with its condition."""
    return ((token, line.when) for line in lines for token in line.tokens)


def _joined(old: Sequence[Line], new: Sequence[Line], first: _Span, second: _Span) -> _Span | None:
    """Joins two spans into one if some configuration meets both and yet compiles the same tokens, else gives None."""
    both, between = first.differs & second.differs, old[first.old.stop : second.old.start]
    old_range, new_range = range(first.old.start, second.old.stop), range(first.new.start, second.new.stop)
    if both is FALSE:
        return None
    is_near = len(between) <= _NEAR and len(old_range) + len(new_range) <= _MAX_JOINED
    if not is_near and any(when & both is both for when in {line.when for line in between}):
        return None
    span = _span(old, new, old_range, new_range)
    return span if both & ~span.differs is not FALSE else None


def _span(old: Sequence[Line], new: Sequence[Line], old_range: range, new_range: range) -> _Span:
    pieces, conditions = _pieces(old[old_range.start : old_range.stop], new[new_range.start : new_range.stop])
    differs = FALSE
    for cell, _ in _differing_cells(pieces, conditions):
        differs |= cell
    return _Span(old_range, new_range, differs)


def _pieces(old: Sequence[Line], new: Sequence[Line]) -> tuple[list[Piece], list[Condition]]:
    pieces, conditions = [], []
    for is_new, lines in ((False, old), (True, new)):
        for when, group in itertools.groupby(lines, lambda line: line.when):
            run = list(group)
            tokens = tuple(token for line in run for token in line.tokens)
            pieces.append(Piece(is_new, run[0].number, run[-1].number, tokens))
            conditions.append(when)
    return pieces, conditions


def _differing_cells(pieces: Sequence[Piece], conditions: Sequence[Condition]) -> list[tuple[Condition, list[bool]]]:
    """The sets of configurations that compile the same pieces and see a difference, each with those pieces.

    Where there are too many, or nothing to compare with, each piece's own condition counts as one.
    """
    cells: list[tuple[Condition, frozenset[Condition]]] = [(TRUE, frozenset())]
    for when in dict.fromkeys(conditions):
        cells = [
            (part, holding)
            for cell, held in cells
            for part, holding in ((cell & when, held | {when}), (cell & ~when, held))
            if part is not FALSE
        ]
        if len(cells) > _MAX_CELLS or pieces[0].is_new == pieces[-1].is_new:
            return [(own, [other is own for other in conditions]) for own in dict.fromkeys(conditions)]
    patterns = ((cell, [when in held for when in conditions]) for cell, held in cells)
    return [(cell, present) for cell, present in patterns if _differ(pieces, present)]


def _side(pieces: Sequence[Piece], present: Sequence[bool], is_new: bool) -> Tokens:
    chosen = (piece for piece in itertools.compress(pieces, present) if piece.is_new == is_new)
    return tuple(token for piece in chosen for token in piece.tokens)


def _differ(pieces: Sequence[Piece], present: Sequence[bool]) -> bool:
    return _side(pieces, present, False) != _side(pieces, present, True)


def _hunk(old: Sequence[Line], new: Sequence[Line], span: _Span) -> Hunk:
    pieces, conditions = _pieces(old[span.old.start : span.old.stop], new[span.new.start : span.new.stop])
    cells, cases = _differing_cells(pieces, conditions), []
    for index, piece in enumerate(pieces):
        others = [at for at, other in enumerate(pieces) if other.is_new != piece.is_new]
        counterparts = tuple([at for at in others if pieces[at].tokens == piece.tokens] or others)
        groups: dict[bool, list[tuple[Condition, list[bool]]]] = {}
        for cell, present in cells:
            if present[index]:
                groups.setdefault(any(present[at] for at in counterparts), []).append((cell, present))
        for is_replaced, group in groups.items():
            # A piece that the other side compiles too, token for token, is only in the way of a difference.
            if not (is_replaced and pieces[counterparts[0]].tokens == piece.tokens and len(counterparts) < len(others)):
                cases.append(_case(pieces, index, counterparts, group))
    neighbour = new[min(span.new.start, len(new) - 1)].number if new else 1
    return Hunk(tuple(pieces), tuple(cases), neighbour)


def _case(
    pieces: Sequence[Piece], index: int, counterparts: tuple[int, ...], cells: list[tuple[Condition, list[bool]]]
) -> Case:
    condition = FALSE
    for cell, _ in cells:
        condition |= cell
    # A difference that needs a macro to change on the way has no condition on the build's own macros.
    condition = in_one_epoch(condition)
    plainest = terms(condition)[:_MAX_TERMS] or [()]
    example = TRUE
    for item in plainest[0]:
        example &= item.condition
    present = next((present for cell, present in cells if in_one_epoch(cell) & example is not FALSE), cells[0][1])
    before, after = _side(pieces, present, False), _side(pieces, present, True)
    was, now = _without_marks(before), _without_marks(after)
    start, end = common_ends(was, now)
    shared = common_ends(before, after)
    essence = was[start : len(was) - end], now[start : len(now) - end], condition.digest
    return Case(
        piece=index,
        counterparts=counterparts,
        is_replaced=any(present[at] for at in counterparts),
        when=tuple(map(show, plainest)),
        example=_values(plainest[0]),
        settings=tuple(map(_settings, plainest)),
        before=_excerpt(before, *shared),
        after=_excerpt(after, *shared),
        is_only_spelt_differently=was == now and before != after,
        fingerprint=hashlib.sha256(repr(essence).encode(errors="replace")).hexdigest(),
    )


def _without_marks(tokens: Tokens) -> Tokens:
    return tuple(token for token in tokens if not token.startswith(BLANK))


def _settings(term: Term) -> dict[str, int | None]:
    ranges = (item for item in term if item.variable.is_macro)
    return {
        item.variable.text: None if item.low == UNDEFINED else max(min(item.example, _INT), -_INT) for item in ranges
    }


def _values(term: Term) -> str:
    ranges = (item for item in term if item.variable.is_macro and 1 < item.low < item.high)
    return " && ".join(f"{item.variable.text} == {item.example}" for item in ranges)


def _excerpt(tokens: Tokens, start: int, end: int, context: int = 12) -> str:
    """The tokens that differ, with some around them."""
    first, last = max(start - context, 0), len(tokens) - max(end - context, 0)
    shown = " ".join(token for token in tokens[first:last] if token == BLANK or not token.startswith(BLANK)).split()
    return " ".join((["..."] if first > 0 else []) + shown + (["..."] if last < len(tokens) else []))
