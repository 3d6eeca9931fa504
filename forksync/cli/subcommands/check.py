"""`check` and `diff`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

import typer

from forksync.cli.options import Also, Parsing, Prove, Since, Sources, Verify, WithKernels, as_arguments
from forksync.cli.output import Destination, destinations
from forksync.cli.streams import progress
from forksync.render.check.formats import Format, Listing, render

if TYPE_CHECKING:
    from forksync.policy.result import CheckResult


class Judging(TypedDict):
    fail_on: Annotated[
        Literal["error", "warning", "note", "never"] | None,
        typer.Option(help="The least severity that fails the gate. Default: `fail_on` in forksync.toml, or error."),
    ]
    prove: Prove


class Reporting(TypedDict):
    formats: Annotated[list[Format], typer.Option("--format", help="The report's format. Default: terminal.")]
    files: Annotated[
        list[Path], typer.Option("--output", metavar="FILE", help="Write here instead of to standard output.")
    ]
    also: Also
    listed: Annotated[
        list[Listing], typer.Option("--list", help="List what the terminal report would roll up. Repeats.")
    ]


def check(
    sources: Sources,
    since: Since,
    verify: Verify,
    kernels: WithKernels,
    judging: Judging,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the fork's own, if any.")],
    no_baseline: Annotated[bool, typer.Option("--no-baseline", help="Judge as if there were no baseline.")],
    no_patch: Annotated[bool, typer.Option("--no-patch", help="Leave the proved patch out of Markdown and SARIF.")],
    parsing: Parsing,
    reporting: Reporting,
) -> None:
    """Check the fork against upstream."""
    from forksync.commands.check import check

    outputs = _destinations(reporting)
    with progress() as step:
        result = check(
            **sources,
            **kernels,
            **judging,
            **parsing,
            since=since,
            verify=verify,
            baseline=baseline,
            use_baseline=not no_baseline,
            patch=not no_patch and any(output.format in (Format.MARKDOWN, Format.SARIF) for output in outputs),
            progress=step,
        )
    _finish(result, outputs, reporting["listed"], as_arguments(sources, parsing))


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD_SRC", help="The tree that programs were written against.")],
    new: Annotated[str, typer.Argument(metavar="NEW_SRC", help="The tree that takes its place.")],
    downstream: Annotated[
        list[str], typer.Option(metavar="SRC", help="Fail only on what breaks this project's sources. Repeats.")
    ],
    judging: Judging,
    parsing: Parsing,
    reporting: Reporting,
) -> None:
    """Compare two trees, with no history."""
    from forksync.commands.diff import diff

    outputs = _destinations(reporting)
    with progress() as step:
        result = diff(old, new, downstream=downstream, **judging, **parsing, progress=step)
    _finish(result, outputs, reporting["listed"])


def _destinations(reporting: Reporting) -> list[Destination]:
    return destinations(reporting["formats"] or [Format.TERMINAL], reporting["files"], reporting["also"], list(Format))


def _finish(
    result: "CheckResult", outputs: list[Destination], listed: list[Listing], options: Sequence[str] = ()
) -> None:
    for output in outputs:
        if output.format == Format.TERMINAL:
            from forksync.render.check.page import document
            from forksync.render.terminal import draw

            output.write(draw(document(result, listed, options)))
        else:
            output.write(render(result, Format(output.format)))
    raise typer.Exit(0 if result.passed else 1)
