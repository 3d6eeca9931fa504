"""Merges a hunk again, with lines compared by a key that leaves out one kind of mechanical difference."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from forksync.merge.hunks import Hunk, Piece

Key = Callable[[str], str]
Pick = Callable[[str, str], str]
"""Chooses between the fork's and upstream's spelling of a line when both are new."""


@dataclass(frozen=True)
class _Edit:
    side: int
    start: int
    end: int
    growth: int


def realign(hunk: Hunk, key: Key, pick: Pick = lambda fork, upstream: upstream) -> list[Piece] | None:
    """The hunk in smaller pieces, or None if the key makes no difference to it."""
    sides = (hunk.fork, hunk.upstream)
    lines = {*hunk.base, *hunk.fork, *hunk.upstream}
    keys = {line: key(line) for line in lines}
    if len(set(keys.values())) == len(lines):
        return None
    base, fork, upstream = ([keys[line] for line in side] for side in (hunk.base, *sides))
    edits = sorted([*_edits(0, base, fork), *_edits(1, base, upstream)], key=lambda edit: edit.start)

    pieces: list[Piece] = []
    position, shift = 0, [0, 0]
    for group in [*_touching(edits), []]:
        start = group[0].start if group else len(base)
        for at in range(position, start):
            old, ours, theirs = hunk.base[at], hunk.fork[at + shift[0]], hunk.upstream[at + shift[1]]
            pieces.append(theirs if ours == old else ours if theirs == old else pick(ours, theirs))
        if not group:
            break
        position = max(edit.end for edit in group)
        grown = [shift[side] + sum(edit.growth for edit in group if edit.side == side) for side in (0, 1)]
        new = [sides[side][start + shift[side] : position + grown[side]] for side in (0, 1)]
        shift = grown
        if len({edit.side for edit in group}) == 1:
            pieces += new[group[0].side]
        elif [keys[line] for line in new[0]] == [keys[line] for line in new[1]]:
            pieces += map(pick, *new)
        else:
            pieces.append(Hunk(hunk.base[start:position], *new))
    return None if pieces == [hunk] else pieces


def _edits(side: int, base: Sequence[str], changed: Sequence[str]) -> list[_Edit]:
    """Each edit covers every place that it could slide to, so no result rests on one reading of `}` or a blank."""
    edits = []
    for tag, start, end, first, last in difflib.SequenceMatcher(None, base, changed, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        block = {"insert": changed[first:last], "delete": base[start:end]}.get(tag, ())
        up = down = 0
        while block and start - up > 0 and base[start - up - 1] == block[(-1 - up) % len(block)]:
            up += 1
        while block and end + down < len(base) and base[end + down] == block[down % len(block)]:
            down += 1
        edits.append(_Edit(side, start - up, end + down, (last - first) - (end - start)))
    return edits


def _touching(edits: Sequence[_Edit]) -> list[list[_Edit]]:
    """Like git, count edits with no unchanged line between them as one."""
    groups: list[list[_Edit]] = []
    for edit in edits:
        if groups and edit.start <= max(earlier.end for earlier in groups[-1]):
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups
