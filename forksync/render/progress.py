"""The progress bar at a terminal."""

import time

from rich.console import Group, RenderableType
from rich.progress_bar import ProgressBar as Bar
from rich.table import Table
from rich.text import Text

from forksync.progress import Tracker
from forksync.render.text import one_line

_BAR_WIDTH = 24


class ProgressBar:
    """Drawn anew at each refresh. The bar pulses while no part of the work is counted."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker, self._start = tracker, time.monotonic()

    def __rich__(self) -> RenderableType:
        done, left = self._tracker.standing()
        minutes, seconds = divmod(int(time.monotonic() - self._start), 60)
        figures = f"{minutes}:{seconds:02}" + (f"  {done:,} of {done + len(left):,} done" if left else "")
        row = Table.grid(padding=(0, 2))
        row.add_row(Bar(done + len(left) if left else None, done, _BAR_WIDTH), Text(figures))
        lines = [self._tracker.step, *([f"left: {', '.join(dict.fromkeys(left))}"] if left else [])]
        return Group(row, *(Text(one_line(line), "dim", no_wrap=True, overflow="ellipsis") for line in lines))
