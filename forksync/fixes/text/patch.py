"""A unified diff that `git apply` and `patch -p1` take, in a folder of a repository or outside any."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import trimmed_diff

_CONTEXT = 3
# CI services read these as commands, and JSON holds only Unicode.
_UNFIT_FOR_CONTEXT = re.compile(r"##\w*\[|section_(?:start|end):|[\ud800-\udfff]", re.IGNORECASE)
# These are commands only after blanks, so they are written as removed and added again.
_STARTS_WITH_A_SCOPE = re.compile(r"[^!-~]*::")


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes | None
    """The old content, or None if the file is new."""
    after: bytes

    def replacements(self) -> list[tuple[range, str]]:
        """Old lines, counted from 0, each with the text that takes their place."""
        old, new = _lines(self.before or b""), _lines(self.after)
        return [(was, "".join(new[now.start : now.stop])) for was, now in trimmed_diff(old, new)]

    @property
    def diff(self) -> str:
        """The unified diff. A `diff --git` line would make `git apply` in a subfolder skip the file silently."""
        old, new = _lines(self.before or b""), _lines(self.after)
        names = "/dev/null" if self.before is None else _quoted(f"a/{self.path}"), _quoted(f"b/{self.path}")
        hunks = (line for group in _groups(_changes(old, new)) for line in _hunk(old, new, group))
        return "".join(("--- {}\n+++ {}\n".format(*names), *hunks))

    @property
    def added(self) -> int:
        return sum(len(now) for _, now in trimmed_diff(_lines(self.before or b""), _lines(self.after)))

    @property
    def removed(self) -> int:
        return sum(len(was) for was, _ in self.replacements())


def _lines(data: bytes) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", data.decode(errors="surrogateescape"))


def _quoted(name: str) -> str:
    if re.fullmatch(r"[\w./+-]+", name, re.ASCII):
        return name
    return '"{}"'.format("".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:03o}" for b in name.encode()))


def _changes(old: Sequence[str], new: Sequence[str]) -> list[tuple[range, range]]:
    """Diff the lines. Nearby lines that start with `::` count as changed, since CI would read them as commands."""
    real, changes, position, shift = list(trimmed_diff(old, new)), [], 0, 0
    for was, now in (*real, (range(len(old), len(old)), range(0))):
        scoped = (index for index in range(position, was.start) if _STARTS_WITH_A_SCOPE.match(old[index]))
        changes += [(range(index, index + 1), range(index + shift, index + shift + 1)) for index in scoped]
        if was or now:
            changes.append((was, now))
        position, shift = was.stop, now.stop - was.stop
    return [change for group in _groups(changes) if any(change in real for change in group) for change in group]


def _groups(changes: Sequence[tuple[range, range]]) -> list[list[tuple[range, range]]]:
    groups: list[list[tuple[range, range]]] = []
    for change in changes:
        if groups and change[0].start - groups[-1][-1][0].stop <= 2 * _CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _hunk(old: Sequence[str], new: Sequence[str], changes: Sequence[tuple[range, range]]) -> Iterator[str]:
    first, last = changes[0][0].start, changes[-1][0].stop
    above, below = _context(old[max(first - _CONTEXT, 0) : first][::-1]), _context(old[last : last + _CONTEXT])
    spans = [range(changes[0][side].start - above, changes[-1][side].stop + below) for side in (0, 1)]
    yield "@@ -{} +{} @@\n".format(*(f"{span.start + bool(span)},{len(span)}" for span in spans))
    position, rows = spans[0].start, list[str]()
    for was, now in changes:
        rows += (f" {line}" for line in old[position : was.start])
        rows += (*(f"-{old[index]}" for index in was), *(f"+{new[index]}" for index in now))
        position = was.stop
    rows += (f" {line}" for line in old[position : spans[0].stop])
    yield from (row if row.endswith("\n") else f"{row}\n\\ No newline at end of file\n" for row in rows)


def _context(lines: Sequence[str]) -> int:
    """Count the lines that are safe as context. At least one is kept, or git would put the hunk at the file's edge."""
    fit = sum(1 for _ in itertools.takewhile(lambda line: not _UNFIT_FOR_CONTEXT.search(line), lines))
    return fit or min(len(lines), 1)
