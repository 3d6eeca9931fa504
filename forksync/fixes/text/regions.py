"""Where a header differs from base's, in pieces that can be swapped whole: declarations and statements."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from forksync.cxx.declarators import Declares
from forksync.cxx.diff import trimmed_diff
from forksync.cxx.projection.differences import Piece
from forksync.fixes.text.audiences import Audience
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.rows import Grow, RowSide, rows_of

# A copy goes stale at the next merge. Where a statement would repeat more lines, its edits are guarded singly.
_MAX_REPEATED = 4


class Region(NamedTuple):
    """Lines of base's header, and those of the fork's that stand in their place. Either may be empty."""

    old: range
    new: range


def regions(base: Draft, fork: Draft, audience: Audience, finely: bool = False) -> list[Region]:
    """Return the regions where the fork differs, in text order. Each added or lost statement is a region of its own.

    The list is empty unless putting base's text in all of them provably gives base's projection.
    """
    old, new = (RowSide(draft, rows_of(draft, audience), audience.gaps(draft)) for draft in (base, fork))
    pieces = [piece for hunk in audience.differences(base, fork) for piece in hunk.pieces]
    changes = _grown(old, new, _unmatched(old, new), 0 if finely else _MAX_REPEATED) if pieces else []
    found = (region for change, is_whole in changes for region in _split(old, new, change, is_whole))
    kept = [region for region in found if _matters(region, old, new, pieces, audience)]
    return kept if audience.sees_the_same(base, with_bases(base, fork, kept)) else []


def with_bases(base: Draft, fork: Draft, chosen: Iterable[Region]) -> Draft:
    """The fork's header with base's text in these regions."""
    for region in from_the_end(chosen):
        fork = fork.replaced(region.new, base.copied(region.old))
    return fork


def from_the_end(chosen: Iterable[Region]) -> list[Region]:
    """Sort the regions last first, so that no edit moves the lines of those still to come."""
    return sorted(chosen, key=lambda region: (region.new.start, region.new.stop, region.old.start), reverse=True)


def _matters(region: Region, old: RowSide, new: RowSide, pieces: Sequence[Piece], audience: Audience) -> bool:
    """Whether the region changes what the audience compiles. Other line breaks or an empty `#if` do not."""
    spans = ((region.new if piece.is_new else region.old, piece) for piece in pieces)
    if any(span and piece.first < span.stop and span.start <= piece.last for span, piece in spans):
        return True
    return not audience.sees_the_same(new.draft, new.draft.replaced(region.new, old.draft.copied(region.old)))


def _unmatched(old: RowSide, new: RowSide) -> list[Region]:
    """Diff the two sides' rows. The regions that this returns hold indexes of rows, not line numbers."""
    # A closing brace matches only one of the same depth, unless a lost brace has shifted the depths.
    is_balanced = old.gaps[-1].depth == new.gaps[-1].depth
    before, after = (
        [(row.key, is_balanced and row.key[0] == "}" and side.gaps[row.lines.start].depth) for row in side.rows]
        for side in (old, new)
    )
    return [_slid(old, new, Region(*pair)) for pair in trimmed_diff(before, after)]


def _slid(old: RowSide, new: RowSide, change: Region) -> Region:
    """Slide an insertion or deletion that has several readings to the one that covers whole statements."""
    if change.old and change.new:
        return change
    (side, rows), (other, place) = sorted(((old, change.old), (new, change.new)), key=lambda item: not item[1])
    for step in (-1, 1):
        for shift in itertools.count(0, step):
            moved = Region(*(range(span.start + shift, span.stop + shift) for span in change))
            if isinstance(old.fit(moved.old, True), range) and isinstance(new.fit(moved.new, True), range):
                return moved
            edge = shift - (step < 0)
            keys = {side.key(rows.start + edge), side.key(rows.stop + edge), other.key(place.start + edge)}
            if len(keys) > 1 or None in keys:
                break
    return change


def _grown(old: RowSide, new: RowSide, changes: list[Region], most: int) -> list[tuple[Region, bool]]:
    """Grow each change until it can be guarded, joining those that meet. The flag says if it is whole statements."""
    done: list[tuple[Region, bool]] = []
    pending = changes[::-1]
    while pending:
        change = pending.pop()
        for is_whole in (True, False):
            earlier, later = [region for region, _ in done], list(pending)
            grown = _grow(old, new, change, earlier, later, is_whole)
            if not is_whole or (grown and not _repeats_too_much(old, grown, changes, most)):
                break
        done, pending = [*done[: len(earlier)], *([(grown, is_whole)] if grown else [])], later
    return done


def _grow(
    old: RowSide, new: RowSide, change: Region, earlier: list[Region], later: list[Region], is_whole: bool
) -> Region | None:
    """Grow a change until it can be guarded. Changes that it absorbs are popped from `earlier` and `later`."""
    while True:
        ways = [way for way in (old.fit(change.old, is_whole), new.fit(change.new, is_whole)) if isinstance(way, Grow)]
        if not ways:
            return change
        up, down = ways[0] is Grow.UP, ways[0] is Grow.DOWN
        if up and earlier and _touch(earlier[-1], change):
            change = _union(earlier.pop(), change)
        elif down and later and _touch(change, later[-1]):
            change = _union(change, later.pop())
        else:
            change = Region(*(range(span.start - up, span.stop + down) for span in change))
            is_past_the_end = change.old.stop > len(old.rows) or change.new.stop > len(new.rows)
            if is_past_the_end or min(change.old.start, change.new.start) < 0:
                return None


def _touch(first: Region, second: Region) -> bool:
    return first.old.stop >= second.old.start or first.new.stop >= second.new.start


def _union(first: Region, second: Region) -> Region:
    return Region(*(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in zip(first, second, strict=True)))


def _repeats_too_much(old: RowSide, grown: Region, changes: Sequence[Region], most: int) -> bool:
    inside = [change for change in changes if change.old.start in grown.old]
    repeated = len(grown.old) - sum(len(change.old) for change in inside)
    if repeated <= 0:
        return False
    header, first, last = old.draft.header, old.rows[grown.old.start], old.rows[grown.old[-1]]
    start, end = header.span_of(first.lines.start)[0], header.span_of(last.lines[-1])[1]
    kinds = {node.kind for node in old.outline.nodes if node.body and start <= node.start < end}
    return Declares.NAMESPACE in kinds or repeated > most


def _split(old: RowSide, new: RowSide, change: Region, is_whole: bool) -> Iterator[Region]:
    """Convert a change from rows to lines, with one region for each statement where that is possible."""
    was, now = old.lines(change.old, is_whole), new.lines(change.new, is_whole)
    lost, added = (old.statements(change.old), new.statements(change.new)) if is_whole else ([], [])
    if lost and len(lost) == len(added):
        yield from (Region(old.lines(first), new.lines(second)) for first, second in zip(lost, added, strict=True))
    elif (was and now) or not is_whole:
        yield Region(was, now)
    elif lost:
        shared = {new.text_of(block) for block in new.comments_before(change.new.start)}
        spans = [old.with_comments(rows, shared) for rows in lost]
        gap = new.gap_like(change.new.start, old.text_of(range(spans[0].start - 1, spans[0].start)))
        is_set_off = new.text_of(range(gap - 1, gap)) == ("",)
        for span, following in itertools.zip_longest(spans, spans[1:]):
            has_room = (is_set_off or following is not None) and old.text_of(range(span.stop, span.stop + 1)) == ("",)
            yield Region(range(span.start, span.stop + has_room), range(gap, gap))
    else:
        shared = {old.text_of(block) for block in old.comments_before(change.old.start)}
        yield from (Region(was, new.with_comments(rows, shared)) for rows in added)
