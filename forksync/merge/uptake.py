"""Tells how much of each edit of a file another version of that file has."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import Edit, anchored_diff, part, touch

_WORD = re.compile(r"\w")


@dataclass(frozen=True)
class Uptake:
    """How far some version of a file has followed an edit. Lines of punctuation count only if there are no others."""

    edit: Edit
    added: Counter[str]
    removed: Counter[str]
    lacking: Counter[str]
    """The added lines that the version does not have there."""
    lingering: Counter[str]
    """The removed lines that the version still has."""
    instead: Counter[str]
    """The lines that the version has at this place and that come from neither side of the edit."""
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


def uptakes(before: Sequence[str], after: Sequence[str], version: Sequence[str]) -> list[Uptake]:
    """For each edit from `before` to `after`, how much of it `version` has."""
    # Taken in the same direction as the edits, so that both diffs read a moved or repeated line the same way.
    departures = [Edit(edit.new, edit.old) for edit in anchored_diff(version, after)]
    ends = [departure.old.stop for departure in departures]
    results = []
    for edit in anchored_diff(before, after):
        start = stop = bisect_left(ends, edit.new.start)
        while stop < len(departures) and touch(departures[stop].old, edit.new):
            stop += 1
        near = departures[start:stop]
        old, new = Counter(part(before, edit.old)), Counter(part(after, edit.new))
        dropped = Counter(after[index] for departure in near for index in departure.old if index in edit.new)
        put = Counter(line for departure in near for line in part(version, departure.new))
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
        lines[edit.new.start : edit.new.stop] = part(before, edit.old)
    return "".join(line if line.endswith("\n") else line + "\n" for line in lines[:-1]) + "".join(lines[-1:])
