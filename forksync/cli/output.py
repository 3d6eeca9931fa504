"""Where a command's result goes, and in which format. All of it passes through here."""

import importlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from forksync.cli.streams import write_stdout
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.render import ci_commands
from forksync.render.text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

_WIDTH_OFF_SCREEN = 120
_ESCAPES = {
    "json": ci_commands.in_json,
    "sarif": ci_commands.in_json,
    "gitlab": ci_commands.in_json,
    "junit": ci_commands.in_markup,
    "html": ci_commands.in_markup,
    "github": ci_commands.in_annotations,
}


@dataclass(frozen=True)
class Destination:
    format: str
    file: Path | None = None
    """None for standard output."""

    def render(self, package: str, result: object, *for_terminal: object) -> None:
        """Write a result as `forksync.render.PACKAGE` has it: as a page, or in a format with a module of its own."""
        if self.format not in ("terminal", "markdown"):
            self.write(importlib.import_module(f"forksync.render.{package}.{self.format}").render(result))
            return
        from forksync.render.terminal import draw

        page = importlib.import_module(f"forksync.render.{package}.page")
        self.write(page.markdown(result) if self.format == "markdown" else draw(page.document(result, *for_terminal)))

    def write(self, page: "RenderableType") -> None:
        text = page if isinstance(page, str) else self._lay_out(page)
        text = _ESCAPES.get(self.format, ci_commands.in_text)(text)
        text = text if text.endswith("\n") or not text else text + "\n"
        if self.file is None:
            write_stdout(text)
        else:
            write_atomically(self.file, text)

    def _lay_out(self, page: "RenderableType") -> str:
        """In colour at a terminal, as plain text elsewhere."""
        from rich.console import Console

        screen, text = Console(), io.StringIO()
        is_screen = self.file is None and screen.is_terminal
        width = screen.width if is_screen or os.environ.get("COLUMNS", "").isdigit() else _WIDTH_OFF_SCREEN
        Console(file=text, width=width, force_terminal=is_screen, highlight=False).print(page, crop=False)
        return "\n".join(line.rstrip(" ") for line in text.getvalue().split("\n"))


def say(message: str) -> None:
    Destination("terminal").write(printable(message))


def destinations(
    formats: Sequence[str], files: Sequence[Path | None], also: Sequence[str], known: Sequence[str]
) -> list[Destination]:
    """From `--format`, `--output` and `--also`. Those of `--also` come first, in case standard output fails."""
    if len(formats) != (len(files) or 1):
        raise ForksyncError("Give each --format an --output of its own, or write the others as --also FORMAT=FILE.")
    extra = []
    for pair in also:
        name, _, file = pair.partition("=")
        if name not in known or not file:
            raise ForksyncError(f"--also {pair}: write FORMAT=FILE. The formats are: {', '.join(known)}.")
        extra.append(Destination(name, Path(file)))
    return [*extra, *(Destination(name, file) for name, file in zip_longest(formats, files))]
