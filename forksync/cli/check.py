"""`check` and `diff`."""

from typing import Annotated

import typer

from forksync.cli.options import BaseSource, ConfigFile, Fork, Jobs, Output, Profiles, Upstream, emit, progress


def check(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    config: ConfigFile = None,
    profile: Profiles = None,
    format: str = "json",
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Check that the fork still gives users upstream's interface and behaviour."""
    from forksync.commands.check import check
    from forksync.render.json import render

    with progress() as step:
        result = check(fork, upstream, base, config=config, profiles=profile or (), jobs=jobs, progress=step)
    emit(render(result), output)
    raise typer.Exit(0 if result.passed else 1)


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD_SRC")],
    new: Annotated[str, typer.Argument(metavar="NEW_SRC")],
    config: ConfigFile = None,
    profile: Profiles = None,
    format: str = "json",
    output: Output = None,
    jobs: Jobs = None,
) -> None:
    """Compare two trees, with no history and no ledger."""
    from forksync.commands.diff import diff
    from forksync.render.json import render

    with progress() as step:
        result = diff(old, new, config=config, profiles=profile or (), jobs=jobs, progress=step)
    emit(render(result), output)
    raise typer.Exit(0 if result.passed else 1)
