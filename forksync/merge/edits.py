"""Compares versions of a file line by line: what one side edited, and how much of each edit another version has."""

import difflib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_WORD = re.compile(r"\w")
# Above this product of two lengths, difflib needs its heuristic to stay quick.
_EXACT_LIMIT = 250_000


@dataclass(frozen=True)
class Edit:
    """A hunk of a diff: the indexes of the lines that it replaces, and of those that replace them."""

    old: range
    new: range


@dataclass(frozen=True)
class Uptake:
    """How far some version of a file has followed an edit. Lines of punctuation count only if there are no others."""

    edit: Edit
    added: Counter[str]
    removed: Counter[str]
    lacking: Counter[str]
    """The added lines that the version does not have there."""
    lingering: Counter[str]
    """The removed lines that it still has."""
    instead: Counter[str]
    """What it has there that is from neither side of the edit."""
    is_isolated: bool
    """Whether the lines next to the edit are the same in that version."""
    is_swallowed: bool
    """Whether that version lacks the lines on both sides of the edit, too."""

    @property
    def is_whole(self) -> bool:
        return not (self.lacking or self.lingering)

    @property
    def is_untouched(self) -> bool:
        """The version has the text from before the edit."""
        return (self.lacking, self.lingering) == (self.added, self.removed) and not self.is_whole

    @property
    def is_missing(self) -> bool:
        """The version lacks all or part of the edit, and has not rewritten or deleted the place."""
        if self.is_whole or (self.is_swallowed and not self.lingering):
            return False
        is_deleted = bool(self.removed) and not self.lingering and self.lacking == self.added
        return self.is_untouched or not (self.instead or is_deleted)


def touch(first: range, second: range) -> bool:
    """Whether two ranges of lines overlap, or have no line between them."""
    return first.start <= second.stop and second.start <= first.stop


def diff(old: Sequence[str], new: Sequence[str]) -> list[Edit]:
    """A patience diff: lines that occur once on each side anchor it, so that braces and empty lines cannot mislead."""
    edits, pending = [], [(0, len(old), 0, len(new))]
    while pending:
        top, end, first, last = pending.pop()
        while top < end and first < last and old[top] == new[first]:
            top, first = top + 1, first + 1
        while top < end and first < last and old[end - 1] == new[last - 1]:
            end, last = end - 1, last - 1
        if top == end and first == last:
            continue
        if anchors := _anchors(old[top:end], new[first:last]):
            starts = [(top, first), *((top + left + 1, first + right + 1) for left, right in anchors)]
            ends = [*((top + left, first + right) for left, right in anchors), (end, last)]
            pending += [(start[0], stop[0], start[1], stop[1]) for start, stop in zip(starts, ends, strict=True)]
        else:
            edits += _unanchored(old, new, Edit(range(top, end), range(first, last)))
    return sorted(edits, key=lambda edit: (edit.old.start, edit.new.start))


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest sequence of lines that are unique on both sides and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: index for index, line in enumerate(new) if in_new[line] == 1 == in_old[line] and _WORD.search(line)}
    tails: list[int] = []
    before: dict[int, tuple[int, int | None]] = {}
    for left, line in enumerate(old):
        if (right := places.get(line)) is not None:
            length = bisect_left(tails, right)
            before[right] = left, tails[length - 1] if length else None
            tails[length : length + 1] = [right]
    anchors, right = [], tails[-1] if tails else None
    while right is not None:
        anchors.append((before[right][0], right))
        right = before[right][1]
    return anchors[::-1]


def _unanchored(old: Sequence[str], new: Sequence[str], span: Edit) -> list[Edit]:
    is_large = len(span.old) * len(span.new) > _EXACT_LIMIT
    matcher = difflib.SequenceMatcher(None, _at(old, span.old), _at(new, span.new), autojunk=is_large)
    return [
        Edit(_shifted(top, end, span.old), _shifted(first, last, span.new))
        for tag, top, end, first, last in matcher.get_opcodes()
        if tag != "equal"
    ]


def _shifted(start: int, stop: int, within: range) -> range:
    return range(within.start + start, within.start + stop)


def _at(lines: Sequence[str], span: range) -> Sequence[str]:
    return lines[span.start : span.stop]


def uptakes(before: Sequence[str], after: Sequence[str], version: Sequence[str]) -> list[Uptake]:
    """For each edit from `before` to `after`, how much of it `version` has."""
    # Taken in the same direction as the edits, so that both diffs read a moved or repeated line the same way.
    departures = [Edit(edit.new, edit.old) for edit in diff(version, after)]
    ends = [departure.old.stop for departure in departures]
    results = []
    for edit in diff(before, after):
        start = stop = bisect_left(ends, edit.new.start)
        while stop < len(departures) and touch(departures[stop].old, edit.new):
            stop += 1
        near = departures[start:stop]
        old, new = Counter(_at(before, edit.old)), Counter(_at(after, edit.new))
        dropped = Counter(after[index] for departure in near for index in departure.old if index in edit.new)
        put = Counter(line for departure in near for line in _at(version, departure.new))
        added, removed = _telling(new - old, old - new)
        top, end = edit.new.start, edit.new.stop
        results.append(
            Uptake(
                edit=edit,
                added=added,
                removed=removed,
                lacking=added & (dropped - put),
                lingering=removed & (put - dropped),
                instead=_with_words(put - dropped - old),
                is_isolated=all(top <= departure.old.start and departure.old.stop <= end for departure in near),
                is_swallowed=any(departure.old.start < top and end < departure.old.stop for departure in near),
            )
        )
    return results


def _telling(added: Counter[str], removed: Counter[str]) -> tuple[Counter[str], Counter[str]]:
    words = _with_words(added), _with_words(removed)
    return words if any(words) else (added, removed)


def _with_words(lines: Counter[str]) -> Counter[str]:
    return Counter({line: count for line, count in lines.items() if _WORD.search(line)})


def undo(edits: Iterable[Edit], before: Sequence[str], after: Sequence[str]) -> str:
    """The text of `after` without these edits."""
    lines = list(after)
    for edit in sorted(edits, key=lambda edit: edit.new.start, reverse=True):
        lines[edit.new.start : edit.new.stop] = _at(before, edit.old)
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines[:-1]) + "".join(lines[-1:])
