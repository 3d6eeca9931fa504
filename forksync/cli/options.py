"""Options that several commands share, and the plumbing around a command's one call."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forksync.files import write_atomically
from forksync.progress import Progress
from forksync.render.text import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType

_SRC = "A directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."

Fork = Annotated[str | None, typer.Option(metavar="SRC", help=f"The fork. {_SRC} Default: the working tree here.")]
Upstream = Annotated[
    str | None, typer.Option(metavar="SRC", help="Upstream. Default: `upstream` in forksync.toml, or that git remote.")
]
BaseSource = Annotated[
    str | None, typer.Option("--base", metavar="SRC", help="Pin the base: a SRC, or a ref of upstream.")
]
Since = Annotated[
    str | None, typer.Option(metavar="REF", help="Judge only what was added since the merge base with REF.")
]
Kernels = Annotated[bool, typer.Option("--kernels", help="Also build and run the kernels. This runs the fork's code.")]
Prove = Annotated[bool, typer.Option("--prove", help="Look for a client program that shows each error. Slower.")]
Targets = Annotated[list[str] | None, typer.Option("--target", metavar="NAME", help="A target for --kernels. Repeats.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Default: the fork's forksync.toml.")]
Profiles = Annotated[list[str] | None, typer.Option("--profile", metavar="NAME", help="Use this profile. Repeats.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of to standard output.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Parallel jobs. Default: the cores, up to 4.")]


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Progress on standard error: a spinner at a terminal, a line a step elsewhere."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda step: status.update(Text(one_line(step)))
    else:
        yield lambda step: print(f"forksync: {one_line(step)}\n", end="", file=sys.stderr, flush=True)


def show(page: "RenderableType", output: Path | None) -> None:
    """Print a Rich page: in colour at a terminal, as plain text elsewhere."""
    from rich.console import Console

    screen = Console()
    is_screen = output is None and screen.is_terminal
    text = io.StringIO()
    width = screen.width if is_screen or os.environ.get("COLUMNS", "").isdigit() else 120
    Console(file=text, width=width, force_terminal=is_screen, highlight=False).print(page, crop=False)
    emit("\n".join(line.rstrip(" ") for line in text.getvalue().split("\n")), output)


def emit(text: str, output: Path | None) -> None:
    text = text if text.endswith("\n") or not text else text + "\n"
    if output is None:
        try:
            sys.stdout.flush()
            sys.stdout.buffer.write(text.encode(errors="replace"))
            sys.stdout.flush()
        except BrokenPipeError:  # a reader such as `head` has seen enough; the exit status stays the verdict
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    else:
        write_atomically(output, text)
