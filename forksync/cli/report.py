"""`report`."""

import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from forksync.cli.options import (
    BaseSource,
    ConfigFile,
    Fork,
    Jobs,
    Output,
    Profiles,
    Upstream,
    emit,
    progress,
    show,
)
from forksync.errors import ForksyncError


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


To = Annotated[
    list[str] | None,
    typer.Option(metavar="REF", help="Try this merge. Repeats. Default: each pending minor release, and the head."),
]
KernelFiles = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Show this JSON of `forksync kernels run`. Repeats.")
]
Instantiate = Annotated[bool, typer.Option(help="Syntax-check kernels against the merged trees, if DPC++ is there.")]


def report(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    to: To = None,
    kernels: KernelFiles = None,
    instantiate: Instantiate = True,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: Annotated[Format, typer.Option(help="The report's format.")] = Format.TERMINAL,
    output: Output = None,
    also: Annotated[list[str] | None, typer.Option(metavar="FORMAT=FILE", help="Write this too. Repeats.")] = None,
    jobs: Jobs = None,
) -> None:
    """Show how far the fork is behind, and what each merge would cost."""
    from forksync.commands.report import report

    outputs = [*map(_extra, also or ()), (format, output)]
    with progress() as step:
        result = report(
            fork,
            upstream,
            base,
            to=to or (),
            kernels=kernels or (),
            instantiate=instantiate,
            config=config,
            profiles=profile or (),
            jobs=jobs,
            progress=step,
        )
    for chosen, file in outputs:
        page = importlib.import_module(f"forksync.render.report.{chosen}").render(result)
        (show if chosen is Format.TERMINAL else emit)(page, file)


def _extra(text: str) -> tuple[Format, Path | None]:
    name, _, file = text.partition("=")
    if name not in list(Format) or not file:
        raise ForksyncError(f"--also {text}: write FORMAT=FILE. The formats are: {', '.join(Format)}.")
    return Format(name), Path(file)
