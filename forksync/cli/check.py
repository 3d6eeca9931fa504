"""`check` and `diff`."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from forksync.cli.options import (
    BaseSource,
    ConfigFile,
    Fork,
    Jobs,
    Kernels,
    Profiles,
    Prove,
    Since,
    Targets,
    Upstream,
    emit,
    progress,
    show,
)
from forksync.errors import ForksyncError
from forksync.render.check.formats import Format, Listing, render

if TYPE_CHECKING:
    from forksync.policy.result import CheckResult

Formats = Annotated[list[Format] | None, typer.Option("--format", help="The report's format. Default: terminal.")]
Outputs = Annotated[
    list[Path] | None, typer.Option("--output", metavar="FILE", help="Write here instead of to standard output.")
]
Also = Annotated[list[str] | None, typer.Option(metavar="FORMAT=FILE", help="Write this format too. Repeats.")]
Listed = Annotated[
    list[Listing] | None, typer.Option("--list", help="List what the terminal report would roll up. Repeats.")
]
FailOn = Annotated[
    Literal["error", "warning", "note", "never"] | None,
    typer.Option(help="The least severity that fails the gate. Default: `fail_on` in forksync.toml, or error."),
]


def check(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    since: Since = None,
    kernels: Kernels = False,
    target: Targets = None,
    fail_on: FailOn = None,
    prove: Prove = False,
    baseline: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: the fork's own, if any.")] = None,
    no_baseline: Annotated[bool, typer.Option("--no-baseline", help="Judge as if there were no baseline.")] = False,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: Formats = None,
    output: Outputs = None,
    also: Also = None,
    listed: Listed = None,
    jobs: Jobs = None,
) -> None:
    """Check the fork against upstream."""
    from forksync.commands.check import check

    outputs = _outputs(format or [Format.TERMINAL], output or [], also or [])
    with progress() as step:
        result = check(
            fork,
            upstream,
            base,
            since=since,
            kernels=kernels,
            targets=target or (),
            config=config,
            profiles=profile or (),
            baseline=baseline,
            use_baseline=not no_baseline,
            fail_on=fail_on,
            prove=prove,
            jobs=jobs,
            progress=step,
        )
    _finish(result, outputs, listed or ())


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD_SRC", help="The tree that programs were written against.")],
    new: Annotated[str, typer.Argument(metavar="NEW_SRC", help="The tree that takes its place.")],
    fail_on: FailOn = None,
    prove: Prove = False,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: Formats = None,
    output: Outputs = None,
    also: Also = None,
    listed: Listed = None,
    jobs: Jobs = None,
) -> None:
    """Compare two trees, with no history."""
    from forksync.commands.diff import diff

    outputs = _outputs(format or [Format.TERMINAL], output or [], also or [])
    with progress() as step:
        result = diff(
            old, new, config=config, profiles=profile or (), fail_on=fail_on, prove=prove, jobs=jobs, progress=step
        )
    _finish(result, outputs, listed or ())


def _outputs(formats: Sequence[Format], files: Sequence[Path], also: Sequence[str]) -> list[tuple[Format, Path | None]]:
    if len(formats) != (len(files) or 1):
        raise ForksyncError("Give each --format an --output of its own, or write the others as --also FORMAT=FILE.")
    pairs = [text.partition("=") for text in also]
    for name, mark, file in pairs:
        if name not in list(Format) or not file:
            raise ForksyncError(f"--also {name}{mark}{file}: write FORMAT=FILE. The formats are: {', '.join(Format)}.")
    return [*((Format(name), Path(file)) for name, _, file in pairs), *zip_longest(formats, files)]


def _finish(result: "CheckResult", outputs: Sequence[tuple[Format, Path | None]], listed: Sequence[Listing]) -> None:
    for chosen, file in outputs:
        if chosen is Format.TERMINAL:
            from forksync.render.check.terminal import report

            show(report(result, listed), file)
        else:
            emit(render(result, chosen), file)
    raise typer.Exit(0 if result.passed else 1)
