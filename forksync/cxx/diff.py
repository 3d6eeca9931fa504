"""Finds where two sequences of lines or tokens differ.

Finding ids hash the edits of `diff` and `trimmed_diff`, so those never change for the same input.
"""

import difflib
import itertools
import operator
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar, overload

T = TypeVar("T", bound=Hashable)

# difflib's time grows with the square of the length, and with the number of pairs of equal items.
_MAX_LENGTH, _MAX_EQUAL_PAIRS, _MAX_UNANCHORED = 16_000, 5_000_000, 250_000
_WORD = re.compile(r"\w")


class Edit(NamedTuple):
    """The indexes of a run of the old sequence, and of the run that took its place. Either may be empty."""

    old: range
    new: range


@overload
def part(items: tuple[T, ...], run: range) -> tuple[T, ...]: ...
@overload
def part(items: Sequence[T], run: range) -> Sequence[T]: ...
def part(items: Sequence[T], run: range) -> Sequence[T]:
    return items[run.start : run.stop]


def touch(first: range, second: range) -> bool:
    """Whether two runs overlap, or have no item between them."""
    return first.start <= second.stop and second.start <= first.stop


def diff(old: Sequence[T], new: Sequence[T], skip_common_items: bool = False) -> list[Edit]:
    """Lists the edits, matching the longest runs first. `skip_common_items` starts no match at a frequent item."""
    whole = Edit(range(len(old)), range(len(new)))
    if _is_small(old, new):
        return _by_longest_runs(old, new, whole, skip_common_items)
    edits = []
    for gap in _between_anchors(old, new, whole, lambda item: True):
        gap = _trimmed(old, new, gap)
        if not _is_small(part(old, gap.old), part(new, gap.new)):
            edits.append(gap)
        else:
            edits += _by_longest_runs(old, new, gap, False)
    return edits


def trimmed_diff(old: Sequence[T], new: Sequence[T]) -> list[Edit]:
    """Lists the edits after setting the common start and end aside, which is quick for a small edit of a long text."""
    return _by_longest_runs(old, new, _trimmed(old, new, Edit(range(len(old)), range(len(new)))), True)


def anchored_diff(old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """Lists the edits, first matching lines that each side has once, so that braces and empty lines cannot mislead."""
    edits, pending = [], [Edit(range(len(old)), range(len(new)))]
    while pending:
        span = _trimmed(old, new, pending.pop())
        gaps = _between_anchors(old, new, span, _WORD.search)
        if len(gaps) > 1:
            pending += gaps
        elif span.old or span.new:
            edits += _by_longest_runs(old, new, span, len(span.old) * len(span.new) > _MAX_UNANCHORED)
    return sorted(edits, key=lambda edit: (edit.old.start, edit.new.start))


def kept(edits: Iterable[Edit], length: int) -> dict[int, int]:
    """Gives the new index of each item that these edits leave, in an old sequence of this length."""
    places: dict[int, int] = {}
    old = new = 0
    for edit in (*edits, Edit(range(length, length), range(0))):
        places.update(zip(range(old, edit.old.start), itertools.count(new)))
        old, new = edit.old.stop, edit.new.stop
    return places


def line_map(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Gives the new number of each line that is kept. Lines count from 1."""
    return {was + 1: now + 1 for was, now in kept(diff(old, new, skip_common_items=True), len(old)).items()}


def common_ends(first: Sequence[object], second: Sequence[object]) -> tuple[int, int]:
    """How many items two sequences share at their starts, and how many more at their ends."""
    start = sum(itertools.takewhile(bool, map(operator.eq, first, second)))
    end = sum(itertools.takewhile(bool, map(operator.eq, reversed(first), reversed(second))))
    return start, min(end, len(first) - start, len(second) - start)


def likeness(first: Sequence[T], second: Sequence[T]) -> float:
    """The share of their items that two sequences have in common."""
    return difflib.SequenceMatcher(None, first, second, False).ratio()


def nearest(word: str, candidates: Iterable[str], count: int = 1, least_likeness: float = 0.6) -> list[str]:
    return difflib.get_close_matches(word, candidates, count, least_likeness)


def unified(old: Sequence[str], new: Sequence[str], context: int) -> Iterator[str]:
    """The hunks of a patch. Lines keep their own ends, and the head of a hunk has none."""
    return itertools.islice(difflib.unified_diff(old, new, lineterm="", n=context), 2, None)


def _by_longest_runs(old: Sequence[T], new: Sequence[T], span: Edit, skip_common_items: bool) -> list[Edit]:
    matcher = difflib.SequenceMatcher(None, part(old, span.old), part(new, span.new), skip_common_items)
    return [
        Edit(span.old[old_start:old_stop], span.new[new_start:new_stop])
        for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes()
        if tag != "equal"
    ]


def _is_small(old: Sequence[T], new: Sequence[T]) -> bool:
    if len(old) * len(new) <= _MAX_EQUAL_PAIRS:
        return True
    counts = Counter(new)
    return len(old) + len(new) <= _MAX_LENGTH and sum(map(counts.__getitem__, old)) <= _MAX_EQUAL_PAIRS


def _trimmed(old: Sequence[T], new: Sequence[T], span: Edit) -> Edit:
    start, end = common_ends(part(old, span.old), part(new, span.new))
    return Edit(span.old[start : len(span.old) - end], span.new[start : len(span.new) - end])


def _between_anchors(old: Sequence[T], new: Sequence[T], span: Edit, may_anchor: Callable[[T], object]) -> list[Edit]:
    """Splits a span at as many items as possible that each side has once, and in the same order."""
    in_old, in_new = Counter(part(old, span.old)), Counter(part(new, span.new))
    places = {new[at]: at for at in span.new if in_old[new[at]] == in_new[new[at]] == 1 and may_anchor(new[at])}
    earlier: dict[tuple[int, int], tuple[int, int] | None] = {}
    ends: list[tuple[int, int]] = []  # for each length, the end of the best rising chain
    for anchor in ((at, places[old[at]]) for at in span.old if old[at] in places):
        length = bisect_left(ends, anchor[1], key=operator.itemgetter(1))
        earlier[anchor] = ends[length - 1] if length else None
        ends[length : length + 1] = [anchor]
    chain = ends[-1:]
    while chain and (previous := earlier[chain[-1]]):
        chain.append(previous)
    bounds = [(span.old.start - 1, span.new.start - 1), *reversed(chain), (span.old.stop, span.new.stop)]
    return [
        Edit(range(above[0] + 1, below[0]), range(above[1] + 1, below[1]))
        for above, below in itertools.pairwise(bounds)
    ]
