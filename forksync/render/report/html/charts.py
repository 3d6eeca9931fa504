"""The geometry of the page's charts. The template draws it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 400, 210
LEFT, RIGHT, TOP, BOTTOM = 46, 386, 22, 176


@dataclass(frozen=True)
class Mark:
    x: float
    label: str
    values: tuple[int, ...]
    tops: tuple[float, ...]
    """The height of each value, stacked on those before it."""
    is_labelled: bool


@dataclass(frozen=True)
class Chart:
    marks: tuple[Mark, ...]
    ticks: tuple[tuple[float, int], ...]
    slot: float
    """The width that each mark has."""


def chart(rows: Sequence[tuple[str, tuple[int, ...]]], labels: int) -> Chart:
    """Evenly spaced marks on an axis from zero, of which at most `labels` are named."""
    highest = max((sum(values) for _, values in rows), default=0)
    step = _round_step(highest / 4)
    ceiling = step * max(1, math.ceil(highest / step))
    slot = (RIGHT - LEFT) / max(1, len(rows))
    every = math.ceil(len(rows) / labels)

    def height(value: int) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / ceiling, 1)

    marks = tuple(
        Mark(
            x=round(LEFT + slot * (at + 0.5), 1),
            label=label,
            values=values,
            tops=tuple(height(sum(values[: n + 1])) for n in range(len(values))),
            is_labelled=(len(rows) - 1 - at) % every == 0,
        )
        for at, (label, values) in enumerate(rows)
    )
    return Chart(marks, tuple((height(value), value) for value in range(0, ceiling + 1, step)), slot)


def _round_step(least: float) -> int:
    return next(step for power in range(20) for factor in (1, 2, 5) if (step := factor * int(10**power)) >= least)
