"""`sync`."""

from pathlib import Path
from typing import Annotated, Literal, TypedDict

import typer

from forksync.cli.options import BaseSource, Output, Parsing, Upstream
from forksync.cli.output import Destination
from forksync.cli.streams import progress


class Merging(TypedDict):
    to: Annotated[str | None, typer.Option(metavar="REF", help="The tag, branch or commit of upstream to merge.")]
    fork: Annotated[str | None, typer.Option(metavar="PATH", help="A clone of the fork. Default: the one here.")]
    upstream: Upstream
    base: BaseSource
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="The new branch. Default: sync/REF.")]
    worktree: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder beside the clone.")]
    resume: Annotated[bool, typer.Option("--continue", help="Commit the resolved merge and check it.")]
    abort: Annotated[bool, typer.Option("--abort", help="Drop the unfinished merge, its branch and worktree.")]
    accept_loss: Annotated[
        list[str], typer.Option(metavar="PATH", help="With --continue: this file or folder lacks changes on purpose.")
    ]


def sync(
    merging: Merging,
    parsing: Parsing,
    output: Output,
    format: Annotated[Literal["terminal", "json", "markdown"], typer.Option(help="The report's format.")] = "terminal",
) -> None:
    """Merge upstream on a new branch, resolving what is mechanical."""
    from forksync.commands.sync import sync
    from forksync.render import sync as pages

    with progress() as step:
        result = sync(**merging, **parsing, progress=step)
    render = {"terminal": pages.terminal, "json": pages.json, "markdown": pages.markdown}[format]
    Destination(format, output).write(render(result))
    raise typer.Exit(0 if result.passed else 1)
