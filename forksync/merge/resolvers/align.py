"""Merges a hunk again, with lines compared by a key that leaves out one kind of mechanical difference."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import diff, part
from forksync.merge.hunks import ConflictHunk, Piece

Key = Callable[[str], str]
Pick = Callable[[str, str], str]
"""Chooses between the fork's and upstream's spelling of a line when both are new."""


@dataclass(frozen=True)
class _SlidingEdit:
    side: int
    """0 is the fork, and 1 upstream."""
    start: int
    end: int
    growth: int


def realign(hunk: ConflictHunk, key: Key, pick: Pick = lambda fork, upstream: upstream) -> list[Piece] | None:
    """Merge the hunk again with lines compared by `key`. Return None if that changes nothing."""
    sides = (hunk.fork, hunk.upstream)
    lines = set(hunk.lines)
    keys = {line: key(line) for line in lines}
    if len(set(keys.values())) == len(lines):
        return None
    base, fork, upstream = ([keys[line] for line in side] for side in (hunk.base, *sides))
    edits = sorted([*_edits(0, base, fork), *_edits(1, base, upstream)], key=lambda edit: edit.start)

    pieces: list[Piece] = []
    position, shift = 0, (0, 0)
    for group in _touching(edits):
        start, end = group[0].start, max(edit.end for edit in group)
        pieces += _respelt(hunk, range(position, start), shift, pick)
        grown = shift[0] + _growth(group, 0), shift[1] + _growth(group, 1)
        ours, theirs = (sides[side][start + shift[side] : end + grown[side]] for side in (0, 1))
        if len({edit.side for edit in group}) == 1:
            pieces += (ours, theirs)[group[0].side]
        elif list(map(keys.get, ours)) == list(map(keys.get, theirs)):
            pieces += map(pick, ours, theirs)
        else:
            pieces.append(ConflictHunk(hunk.base[start:end], ours, theirs))
        position, shift = end, grown
    pieces += _respelt(hunk, range(position, len(base)), shift, pick)
    return None if pieces == [hunk] else pieces


def _growth(edits: Sequence[_SlidingEdit], side: int) -> int:
    return sum(edit.growth for edit in edits if edit.side == side)


def _respelt(hunk: ConflictHunk, span: range, shift: tuple[int, int], pick: Pick) -> Iterator[str]:
    """Yield the lines whose keys neither side changed, each as spelt by the side that reformatted it."""
    for at in span:
        old, ours, theirs = hunk.base[at], hunk.fork[at + shift[0]], hunk.upstream[at + shift[1]]
        yield theirs if ours == old else ours if theirs == old else pick(ours, theirs)


def _edits(side: int, base: Sequence[str], changed: Sequence[str]) -> list[_SlidingEdit]:
    """Diff one side, widening each edit to wherever it could slide, since a `}` or blank matches in many places."""
    edits = []
    for was, now in diff(base, changed):
        start, end = was.start, was.stop
        block = () if was and now else part(base, was) or part(changed, now)
        up = down = 0
        while block and start - up > 0 and base[start - up - 1] == block[(-1 - up) % len(block)]:
            up += 1
        while block and end + down < len(base) and base[end + down] == block[down % len(block)]:
            down += 1
        edits.append(_SlidingEdit(side, start - up, end + down, len(now) - len(was)))
    return edits


def _touching(edits: Sequence[_SlidingEdit]) -> list[list[_SlidingEdit]]:
    """Like git, count edits with no unchanged line between them as one."""
    groups: list[list[_SlidingEdit]] = []
    for edit in edits:
        if groups and edit.start <= max(earlier.end for earlier in groups[-1]):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups
