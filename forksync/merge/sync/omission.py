"""A change that a merge does not have, and why."""

from dataclasses import dataclass
from enum import StrEnum

from forksync import cache


class Side(StrEnum):
    FORK = "fork"
    UPSTREAM = "upstream"

    @property
    def other(self) -> "Side":
        return Side.UPSTREAM if self is Side.FORK else Side.FORK


class Reason(StrEnum):
    """Why a change may be absent from the merge."""

    BY_HAND = "resolved-by-hand"
    REWRITTEN = "rewritten"
    ACCEPTED = "accepted"
    CHANGED_BY_FORK = "changed-by-fork"
    DROPPED = "dropped"
    KEPT = "keep-fork"
    SUPERSEDED = "superseded"


@dataclass(frozen=True, kw_only=True)
class Omission:
    """A change of one side that the merge does not have as it was made."""

    side: Side
    path: str
    line: int | None
    """The line in that side's file, or None if the change is to the file as a whole."""
    reason: Reason | None
    """Why the change is absent, or None if nothing explains it and it is lost."""
    change: str
    """The lines as a diff shows them, or what was done to the file."""
    symbols: tuple[str, ...] = ()
    """Set only for lost lines of C++: the declarations that they are part of. An empty name stands for other code."""

    @property
    def key(self) -> str:
        return cache.digest(self.side, self.path, self.line, self.change)[:16]
