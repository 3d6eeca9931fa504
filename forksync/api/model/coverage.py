"""How much of a tree a comparison saw."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Coverage:
    headers: int
    parsed: int
    declarations: int
    not_compared: tuple[str, ...]
    reasons: Mapping[str, str]
    """Why each header of `not_compared` is there."""
    broken_in_base: int
    """How many of `not_compared` do not compile in base either."""
    stood_in: tuple[str, ...] = ()
    """The headers in `not_compared` that are so damaged that base's text was parsed as their stand-in."""


@dataclass(frozen=True)
class Parity:
    """How many of upstream's public declarations in one area a backend offers."""

    area: str
    total: int
    missing: int
    different: int
    stubbed: int
    broken: int

    @property
    def percent(self) -> float:
        lacking = self.missing + self.different + self.stubbed + self.broken
        return round(100 * max(0, self.total - lacking) / self.total, 1) if self.total else 100.0


@dataclass(frozen=True)
class DropIn:
    """How many of base's headers upstream's users get unchanged, in every configuration."""

    headers: int
    identical: int
    differing: tuple[str, ...]
    users: str
    """What to call upstream's users."""
