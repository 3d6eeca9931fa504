"""`report`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from forksync.cli.options import Also, Output, Parsing, Sources
from forksync.cli.output import destinations
from forksync.cli.streams import progress

FormatName = Literal["terminal", "json", "markdown", "html"]


def report(
    sources: Sources,
    to: Annotated[
        list[str],
        typer.Option(metavar="REF", help="Try this merge. Repeats. Default: each pending minor release, and the head."),
    ],
    kernels: Annotated[
        list[Path], typer.Option(metavar="FILE", help="Show this JSON of `forksync kernels run`. Repeats.")
    ],
    verify: Annotated[list[Path], typer.Option(metavar="FILE", help="Show this JSON of `forksync verify`. Repeats.")],
    parsing: Parsing,
    output: Output,
    also: Also,
    format: Annotated[FormatName, typer.Option(help="The report's format.")] = "terminal",
    instantiate: Annotated[
        bool, typer.Option(help="Syntax-check kernels against the merged trees, if DPC++ is there.")
    ] = True,
) -> None:
    """Show how far the fork is behind, and what each merge would cost."""
    from forksync.commands.report import report

    outputs = destinations([format], [output], also, get_args(FormatName))
    with progress() as step:
        result = report(
            **sources, **parsing, to=to, kernels=kernels, verify=verify, instantiate=instantiate, progress=step
        )
    for destination in outputs:
        destination.render("report", result)
