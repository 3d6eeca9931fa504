"""What a merge did to each file, and what it left."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

CAUGHT_UP = "caught-up"
"""The `resolver` of an adjustment that brings in a change from before the base."""
KEEP_FORK = "keep-fork"
"""The `resolver` of a file that `[merge] keep_fork` keeps as the fork has it."""
FIXED = "fix"
"""The `resolver` of an edit that settles a semantic conflict."""
_MAX_EXCERPT_LINES = 40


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


def excerpt(lines: Iterable[str]) -> str:
    kept = list(lines)
    more = len(kept) - _MAX_EXCERPT_LINES
    return shown("".join(kept[:_MAX_EXCERPT_LINES]).rstrip("\n")) + (f"\n… {more} more lines" if more > 0 else "")
