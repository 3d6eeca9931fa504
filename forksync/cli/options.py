"""Options that several commands share, and the plumbing around a command's one call."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from forksync.files import write_atomically
from forksync.progress import Progress

_SRC = "A directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."

Fork = Annotated[str | None, typer.Option(metavar="SRC", help=f"The fork. {_SRC} Default: the working tree here.")]
Upstream = Annotated[
    str | None, typer.Option(metavar="SRC", help="Upstream. Default: `upstream` in forksync.toml, or that git remote.")
]
BaseSource = Annotated[
    str | None, typer.Option("--base", metavar="SRC", help="Pin the base: a SRC, or a ref of upstream.")
]
ConfigFile = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="Default: the fork's forksync.toml.")]
Profiles = Annotated[list[str] | None, typer.Option("--profile", metavar="NAME", help="Use this profile. Repeats.")]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Write here instead of to standard output.")]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Parallel jobs. Default: the cores, up to 4.")]


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    """Progress on standard error: a spinner at a terminal, a line a step elsewhere."""
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("") as status:
            yield lambda step: status.update(Text(step))
    else:
        yield lambda step: print(f"forksync: {step}\n", end="", file=sys.stderr, flush=True)


def emit(text: str, output: Path | None) -> None:
    text = text if text.endswith("\n") or not text else text + "\n"
    if output is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.flush()
    else:
        write_atomically(output, text)
