"""Draws a grid as a table, or row by row where a table would break its words."""

from collections.abc import Iterator
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.table import Table
from rich.text import Text

from forksync.render.document import Grid
from forksync.render.terminal.rows import Row, Rows
from forksync.render.text import one_line

_CELL_STYLES = {"passed": "green", "failed": "bold red", "build-failed": "bold red"}
_GAP = 2


@dataclass(frozen=True)
class FittedTable:
    grid: Grid

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Table | Rows]:
        widths = self._widths(options.max_width - _GAP * (len(self.grid.columns) - 1))
        yield self._table(widths) if widths else Rows(list(self._row_by_row()))

    def _rows(self) -> list[list[str]]:
        return [list(map(one_line, row)) for row in self.grid.rows[: self.grid.most]]

    def _widths(self, room: int) -> list[int] | None:
        """Narrow the widest columns until all fit, but none below its longest word."""
        columns = list(zip(self.grid.columns, *self._rows(), strict=True))
        widths = [max(map(cell_len, cells)) for cells in columns]
        least = [max(map(cell_len, " ".join(cells).split()), default=0) for cells in columns]
        if sum(least) > room:
            return None
        for _ in range(sum(widths) - room):
            widths[max((at for at, width in enumerate(widths) if width > least[at]), key=widths.__getitem__)] -= 1
        return widths

    def _table(self, widths: list[int]) -> Table:
        table = Table(box=None, pad_edge=False, header_style="cyan")
        for at, (column, width) in enumerate(zip(self.grid.columns, widths, strict=True)):
            table.add_column(column, justify="right" if at and self.grid.has_numbers else "left", width=width)
        for row in self._rows():
            table.add_row(*(Text(cell, _CELL_STYLES.get(cell, "")) for cell in row))
        return table

    def _row_by_row(self) -> Iterator[Row]:
        for first, *cells in self._rows():
            named = zip(self.grid.columns[1:], cells, strict=True)
            yield Row(text=first, style="bold")
            yield Row(text=" · ".join(f"{column} {cell}".strip() for column, cell in named if cell)).indented()
