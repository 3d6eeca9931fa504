"""What a merge did to each file, and what it left."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

CAUGHT_UP = "caught-up"
"""The `resolver` of an adjustment that brings in a change from before the base."""
KEEP_FORK = "keep-fork"
"""The `resolver` of a file that `[merge] keep_fork` keeps as the fork has it."""
FIXED = "fix"
"""The `resolver` of an edit that settles a semantic conflict."""
_MAX_EXCERPT_LINES, _CONTEXT = 40, 3


@dataclass(frozen=True, kw_only=True)
class Excerpt:
    """One conflicting hunk. `resolver` and `result` are None where it is left for a person."""

    resolver: str | None = None
    base: str
    fork: str
    upstream: str
    result: str | None = None
    lines: tuple[int | None, int | None, int | None] = (None, None, None)
    """The hunk's first line in base, the fork and upstream. None where a side is empty or its place is uncertain."""
    forks_edit: str = ""
    upstreams_edit: str = ""
    """Like `forks_edit`, this is set only if the side changes a few lines of a long hunk: their diff."""


@dataclass(frozen=True, kw_only=True)
class Conflict:
    """A file that git cannot merge."""

    path: str
    resolver: str | None
    """The resolver that did most to settle the conflict, or None if it needs a person."""
    cause: str
    """`content`, `deleted-by-fork`, `deleted-by-upstream`, `added-by-both`, `rename` or `other`."""
    explanation: str
    hunks: tuple[Excerpt, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Adjustment:
    """A departure from git's merge at a place where git sees no conflict."""

    path: str
    resolver: str
    explanation: str
    line: int | None = None


@dataclass(frozen=True)
class Folder:
    path: str
    files: int
    bytes: int


@dataclass(frozen=True)
class Licence:
    id: str
    """An SPDX expression."""
    paths: tuple[str, ...]


@dataclass(frozen=True)
class CopyPatch:
    """What an upstream commit changed in code of which the fork has copies, as patches for those."""

    commit: str
    subject: str
    patches: tuple[tuple[str, str], ...]
    """Each has its copy's path."""


@dataclass(frozen=True)
class Incoming:
    """The folders and the licences that are new to the fork."""

    folders: tuple[Folder, ...] = ()
    licences: tuple[Licence, ...] = ()
    dropped: tuple[Licence, ...] = ()
    """The new licences whose files stay out."""


def by_resolver(conflicts: Iterable[Conflict]) -> dict[str, int]:
    """How many files each resolver settled, the busiest first."""
    return dict(Counter(conflict.resolver for conflict in conflicts if conflict.resolver).most_common())


def shown(text: str) -> str:
    """Make text from a tree printable by replacing the bytes that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def excerpt(lines: Iterable[str], changes: Iterable[range] = ()) -> str:
    """Shorten long text. The lines around each of the `changes` stay, and else the first."""
    rows = list(lines)
    kept = set(range(_MAX_EXCERPT_LINES))
    if len(rows) > _MAX_EXCERPT_LINES and (spans := list(changes)):
        around = (range(span.start - _CONTEXT, span.stop + _CONTEXT)[:_MAX_EXCERPT_LINES] for span in spans)
        kept = {row for span in around for row in span}
    parts: list[str] = []
    for is_kept, group in itertools.groupby(range(len(rows)), kept.__contains__):
        run = [rows[row] for row in group]
        parts += run if is_kept else [f"… {len(run)} more lines\n"]
    return shown("".join(parts).rstrip("\n"))


def lines_behind(row: str) -> int | None:
    """Return how many lines a row of an excerpt stands for, or None if it is a line itself."""
    fold = re.fullmatch(r"… (\d+) more lines", row)
    return int(fold[1]) if fold else None
