"""`sync` and `pick`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

import typer

from forksync.cli.options import BaseSource, Output, Parsing, Upstream
from forksync.cli.output import Destination
from forksync.cli.streams import progress
from forksync.render.sync.listing import SyncListing

if TYPE_CHECKING:
    from forksync.merge.sync.result import SyncResult

Format = Annotated[Literal["terminal", "json", "markdown"], typer.Option(help="The report's format.")]
Lists = Annotated[list[SyncListing], typer.Option("--list", help="Show this list in full. Repeats.")]


class Merging(TypedDict):
    fork: Annotated[str | None, typer.Option(metavar="PATH", help="A clone of the fork. Default: the one here.")]
    upstream: Upstream
    base: BaseSource
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The new branch. Default: sync/REF, or pick/COMMIT.")
    ]
    worktree: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder beside the clone.")]
    resume: Annotated[bool, typer.Option("--continue", help="Commit the resolved merge and check it.")]
    abort: Annotated[bool, typer.Option("--abort", help="Drop the unfinished merge, its branch and worktree.")]
    accept_loss: Annotated[
        list[str], typer.Option(metavar="PATH", help="With --continue: this file or folder lacks changes on purpose.")
    ]
    accept_licence: Annotated[list[str], typer.Option(metavar="ID", help="With --continue: let this licence in.")]
    drop_licence: Annotated[list[str], typer.Option(metavar="ID", help="With --continue: leave its files out.")]
    accept_folder: Annotated[list[str], typer.Option(metavar="NAME", help="With --continue: let this new folder in.")]
    drop_folder: Annotated[list[str], typer.Option(metavar="NAME", help="With --continue: leave it out, for good.")]
    keep_fork: Annotated[
        list[str], typer.Option(metavar="PATH", help="With --continue: keep this file as the fork has it, for good.")
    ]


def sync(
    to: Annotated[str | None, typer.Option(metavar="REF", help="The tag, branch or commit of upstream to merge.")],
    step: Annotated[bool, typer.Option("--step", help="Go release by release; stop at the first that needs a person.")],
    merging: Merging,
    parsing: Parsing,
    output: Output,
    lists: Lists,
    format: Format = "terminal",
) -> None:
    """Merge upstream on a new branch, resolving what is mechanical."""
    from forksync.commands.sync import sync

    with progress() as report:
        result = sync(to, step=step, **merging, **parsing, progress=report)
    _show(result, Destination(format, output), lists)


def pick(
    commits: Annotated[list[str] | None, typer.Argument(metavar="COMMIT...", help="Commits of upstream.")],
    merging: Merging,
    parsing: Parsing,
    output: Output,
    lists: Lists,
    format: Format = "terminal",
) -> None:
    """Take single upstream commits on a new branch, ahead of the next merge."""
    from forksync.commands.pick import pick

    with progress() as report:
        result = pick(commits or (), **merging, **parsing, progress=report)
    _show(result, Destination(format, output), lists)


def _show(result: "SyncResult", destination: Destination, lists: list[SyncListing]) -> None:
    destination.render("sync", result, lists)
    raise typer.Exit(0 if result.passed else 1)
