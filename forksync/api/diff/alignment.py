"""Finds where two sequences of tokens or lines differ."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

Hunk = tuple[slice, slice]
"""A run of the old sequence, and the run of the new one that took its place. Either may be empty."""

# difflib's time grows with the square of the length, and with the number of pairs of equal items.
_MAX_LENGTH, _MAX_EQUAL_PAIRS = 16_000, 5_000_000


def hunks(old: Sequence[str], new: Sequence[str], skip_common_items: bool = False) -> list[Hunk]:
    """`skip_common_items`: do not start a match at items such as blank lines, which are everywhere."""
    if _is_small(old, new):
        opcodes = SequenceMatcher(None, old, new, skip_common_items).get_opcodes()
        return [(slice(a, b), slice(c, d)) for tag, a, b, c, d in opcodes if tag != "equal"]
    edits: list[Hunk] = []
    old_start = new_start = 0
    for old_stop, new_stop in (*_anchors(old, new), (len(old), len(new))):
        for was, now in _between_anchors(old[old_start:old_stop], new[new_start:new_stop]):
            edits.append((_shifted(was, old_start), _shifted(now, new_start)))
        old_start, new_start = old_stop + 1, new_stop + 1
    return edits


def _is_small(old: Sequence[str], new: Sequence[str]) -> bool:
    if len(old) * len(new) <= _MAX_EQUAL_PAIRS:
        return True
    counts = Counter(new)
    return len(old) + len(new) <= _MAX_LENGTH and sum(map(counts.__getitem__, old)) <= _MAX_EQUAL_PAIRS


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The places of as many items as possible that each sequence has once, and in the same order."""
    old_counts, new_counts = Counter(old), Counter(new)
    new_places = {item: place for place, item in enumerate(new) if old_counts[item] == new_counts[item] == 1}
    earlier: dict[tuple[int, int], tuple[int, int] | None] = {}
    ends: list[tuple[int, int]] = []  # for each length, the end of the best rising chain
    for anchor in ((place, new_places[item]) for place, item in enumerate(old) if item in new_places):
        length = bisect_left(ends, anchor[1], key=lambda end: end[1])
        earlier[anchor] = ends[length - 1] if length else None
        ends[length : length + 1] = [anchor]
    chain = ends[-1:]
    while chain and (previous := earlier[chain[-1]]):
        chain.append(previous)
    return chain[::-1]


def _between_anchors(old: Sequence[str], new: Sequence[str]) -> Iterator[Hunk]:
    """What is still too long once the common start and end are set aside is one hunk."""
    start = _common_start(old, new)
    end = _common_start(old[start:][::-1], new[start:][::-1])
    was, now = slice(start, len(old) - end), slice(start, len(new) - end)
    if not _is_small(old[was], new[now]):
        yield was, now
    elif old[was] or new[now]:
        yield from ((_shifted(a, start), _shifted(b, start)) for a, b in hunks(old[was], new[now]))


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (place for place, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))


def _shifted(run: slice, by: int) -> slice:
    return slice(run.start + by, run.stop + by)
