"""`sync`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from forksync.cli.options import BaseSource, ConfigFile, Jobs, Output, Profiles, Upstream, emit, progress, show


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"


def sync(
    to: Annotated[
        str | None, typer.Option(metavar="REF", help="The tag, branch or commit of upstream to merge.")
    ] = None,
    fork: Annotated[
        str | None, typer.Option(metavar="PATH", help="A clone of the fork. Default: the one here.")
    ] = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    branch: Annotated[str | None, typer.Option(metavar="NAME", help="The new branch. Default: sync/REF.")] = None,
    worktree: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder beside the clone.")] = None,
    resume: Annotated[bool, typer.Option("--continue", help="Commit the resolved merge and check it.")] = False,
    abort: Annotated[bool, typer.Option("--abort", help="Drop the unfinished merge, its branch and worktree.")] = False,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: Annotated[Format, typer.Option(help="The report's format.")] = Format.TERMINAL,
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Merge upstream on a new branch, resolving what is mechanical."""
    from forksync.commands.sync import sync
    from forksync.render import sync as render

    with progress() as step:
        result = sync(
            to,
            fork,
            upstream,
            base,
            branch=branch,
            worktree=worktree,
            resume=resume,
            abort=abort,
            config=config,
            profiles=profile or (),
            jobs=jobs,
            progress=step,
        )
    if format is Format.TERMINAL:
        show(render.terminal(result), output)
    else:
        emit(render.json(result) if format is Format.JSON else render.markdown(result), output)
    raise typer.Exit(0 if result.passed else 1)
