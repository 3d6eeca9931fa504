"""Conditions on macros, in a canonical form: two that hold in the same configurations are the same object.

Each is a decision diagram. A node splits one macro's values into ranges, and "not defined" lies below every number.
"""

import functools
import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

LOWEST, HIGHEST = -(1 << 64), 1 << 64
UNDEFINED = LOWEST - 1
_MAX_HEIGHT, _MAX_STEPS, _MAX_PATHS = 150, 20_000, 64


class TooComplexError(Exception):
    """A condition exceeds a limit that keeps the work, and the depth of recursion, bounded."""


class Variable(NamedTuple):
    text: str
    is_macro: bool = True
    """False for an opaque test such as `__has_include(<a>)`, for which "defined" means true."""
    least: int = LOWEST
    """The lowest value that it can be defined as."""
    epoch: int = 0
    """Tells a macro's value after a directive that may have changed it from its value before."""


@dataclass(frozen=True, eq=False)
class Condition:
    variable: Variable | None
    starts: tuple[int, ...]
    """Where each range but the first begins."""
    branches: tuple["Condition", ...]
    height: int
    digest: str

    def __and__(self, other: "Condition") -> "Condition":
        return choose(self, other, FALSE)

    def __or__(self, other: "Condition") -> "Condition":
        return choose(self, TRUE, other)

    def __invert__(self) -> "Condition":
        return choose(self, FALSE, TRUE)

    def given(self, variable: Variable, value: int) -> "Condition":
        """Gives the condition once `variable` has this value. It must be the first one tested, or an untested one."""
        return self.branches[bisect_right(self.starts, value)] if variable == self.variable else self


TRUE, FALSE = Condition(None, (), (), 0, "true"), Condition(None, (), (), 0, "false")
_NODES: dict[tuple[Variable, tuple[int, ...], tuple[Condition, ...]], Condition] = {}


def node(variable: Variable, ranges: list[tuple[int, Condition]]) -> Condition:
    """Makes a canonical condition from `ranges`: each range's start, ascending from UNDEFINED, and what holds there."""
    merged = [item for index, item in enumerate(ranges) if not index or item[1] is not ranges[index - 1][1]]
    if len(merged) == 1:
        return merged[0][1]
    starts, branches = tuple(start for start, _ in merged[1:]), tuple(branch for _, branch in merged)
    if (known := _NODES.get((variable, starts, branches))) is not None:
        return known
    if (height := 1 + max(branch.height for branch in branches)) > _MAX_HEIGHT:
        raise TooComplexError
    digest = hashlib.sha256(f"{variable.text} {starts} {[branch.digest for branch in branches]}".encode()).hexdigest()
    return _NODES.setdefault((variable, starts, branches), Condition(variable, starts, branches, height, digest))


def choose(test: Condition, then: Condition, otherwise: Condition) -> Condition:
    """Gives the condition `test ? then : otherwise`."""
    if (result := _chosen(test, then, otherwise)) is None:
        raise TooComplexError
    return result


@functools.lru_cache(maxsize=1 << 16)
def _chosen(test: Condition, then: Condition, otherwise: Condition) -> Condition | None:
    """Gives None if the result is too complex, so that this costliest answer is cached too."""
    done: dict[tuple[Condition, ...], Condition] = {}

    def combine(*parts: Condition) -> Condition:
        if parts[0] is TRUE or parts[1] is parts[2]:
            return parts[1]
        if parts[0] is FALSE:
            return parts[2]
        if parts[1:] == (TRUE, FALSE):
            return parts[0]
        if parts not in done:
            if len(done) > _MAX_STEPS:
                raise TooComplexError
            first = min(part.variable for part in parts if part.variable)
            starts = sorted({UNDEFINED, *(at for part in parts if part.variable == first for at in part.starts)})
            done[parts] = node(first, [(at, combine(*[part.given(first, at) for part in parts])) for at in starts])
        return done[parts]

    try:
        return combine(test, then, otherwise)
    except TooComplexError:
        return None


def in_epochs(condition: Condition, epoch_of: Callable[[int], int]) -> Condition:
    """Moves each variable of the condition to another epoch. A macro's variables in the same epoch become one."""

    @functools.cache
    def moved(part: Condition) -> Condition:
        if part.variable is None:
            return part
        variable, result = part.variable._replace(epoch=epoch_of(part.variable.epoch)), FALSE
        for start, branch in zip((UNDEFINED, *part.starts), part.branches, strict=True):
            result = choose(Range(variable, start, HIGHEST).condition, moved(branch), result)
        return result

    return moved(condition)


def in_one_epoch(condition: Condition) -> Condition:
    """What the condition comes to if no macro changes between its tests."""
    return in_epochs(condition, lambda _: 0)


class Range(NamedTuple):
    """One variable's values, from `low` to `high` inclusive."""

    variable: Variable
    low: int
    high: int

    @property
    def condition(self) -> Condition:
        below, above = (
            ([(UNDEFINED, FALSE)] if self.low > UNDEFINED else []),
            ([(self.high + 1, FALSE)] if self.high < HIGHEST else []),
        )
        return node(self.variable, [*below, (self.low, TRUE), *above])

    @property
    def example(self) -> int:
        """The value that a build is most likely to have."""
        return UNDEFINED if self.low == UNDEFINED else min(max(self.low, 1), self.high)

    def __str__(self) -> str:
        name, low, high = self.variable.text, self.low, self.high
        if not self.variable.is_macro:
            return f"({name})" if low > UNDEFINED else f"!({name})"
        if high < self.variable.least:
            return f"!defined({name})"
        if (low, high) == (self.variable.least, HIGHEST):
            return f"defined({name})"
        if low == self.variable.least > LOWEST:
            return f"defined({name}) && {name} < {high + 1}"
        tests = [f"defined({name})"] if low > UNDEFINED and low <= 0 <= high else []
        if low == high:
            return " && ".join([*tests, f"{name} == {low}"])
        tests += ([f"{name} >= {low}"] if low > LOWEST else []) + ([f"{name} < {high + 1}"] if high < HIGHEST else [])
        return " && ".join(tests) if low > UNDEFINED or high >= 0 else f"!defined({name})"


Term = tuple[Range, ...]


@functools.cache
def terms(condition: Condition) -> list[Term]:
    """Some conjunctions that each imply the condition, the plainest first."""
    minimal = {_minimal(path, condition): None for path, _ in zip(_paths(condition), range(_MAX_PATHS), strict=False)}

    def oddness(term: Term) -> tuple[int, int, int]:
        unlikely = sum(UNDEFINED < item.high <= 0 and item.low > UNDEFINED for item in term)
        return unlikely, sum(item.low > UNDEFINED for item in term), len(term)

    return sorted(minimal, key=oddness)


def show(term: Term) -> str:
    return " && ".join(map(str, term))


def _paths(condition: Condition) -> Iterator[Term]:
    stack: list[tuple[Condition, Term]] = [(condition, ())]
    while stack:
        current, path = stack.pop()
        if current is TRUE:
            yield path
        elif current.variable:
            lows, highs = (UNDEFINED, *current.starts), (*(start - 1 for start in current.starts), HIGHEST)
            steps = [
                (Range(current.variable, *span), branch)
                for *span, branch in zip(lows, highs, current.branches, strict=True)
            ]
            # No build sets a macro below zero, so such ranges are tried last.
            steps.sort(key=lambda step: UNDEFINED < step[0].high < 0)
            stack += [(branch, (*path, item)) for item, branch in reversed(steps) if branch is not FALSE]


def _minimal(path: Term, condition: Condition) -> Term:
    kept, outside = list(path), ~condition
    for item in path:
        rest = TRUE
        for other in reversed(kept):
            rest = rest if other is item else other.condition & rest
        if rest & outside is FALSE:
            kept.remove(item)
    return tuple(kept)
