"""`init`, `baseline` and `waive`: the commands that write the fork's ledger."""

import datetime
from collections import Counter
from collections.abc import Sequence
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
    Since,
    Targets,
    Upstream,
    emit,
    progress,
)
from forksync.render.text import count, printable

if TYPE_CHECKING:
    from forksync.policy.baseline import Entry


def init(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    ci: Annotated[Literal["github", "gitlab", "none"], typer.Option(help="Whose CI files to write.")] = "github",
    install_from: Annotated[
        str | None,
        typer.Option(metavar="GIT_URL", help="Where CI installs forksync from. Default: where this copy came from."),
    ] = None,
    profile: Profiles = None,
    jobs: Jobs = None,
) -> None:
    """Write a fork's config, baseline and CI files.

    Nothing is overwritten. Afterwards `forksync check` passes, and fails on whatever is added.
    """
    from forksync.commands.init import init

    with progress() as step:
        done = init(
            fork, upstream, base, ci=ci, install_from=install_from, profiles=profile or (), jobs=jobs, progress=step
        )
    lines = [f"wrote  {path}" for path in done.written] + [f"kept   {path} (already there)" for path in done.kept]
    if done.accepted:
        lines += ["", f"The baseline accepts {_tally(done.accepted)}. `forksync check --no-baseline` shows them."]
    steps = [*done.to_do, *(["Commit these files."] if done.written else [])]
    lines += ["", "Next:", *(f"  {step}" for step in steps)] if steps else []
    emit(printable("\n".join(lines)), None)


def baseline(
    fork: Fork = None,
    upstream: Upstream = None,
    base: BaseSource = None,
    prune: Annotated[bool, typer.Option("--prune", help="Only drop what is mended; accept nothing new.")] = False,
    kernels: Kernels = False,
    target: Targets = None,
    config: ConfigFile = None,
    profile: Profiles = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: `baseline` in forksync.toml.")] = None,
    jobs: Jobs = None,
) -> None:
    """Accept today's findings, so that only later ones fail."""
    from forksync.commands.baseline import baseline

    with progress() as step:
        done = baseline(
            fork,
            upstream,
            base,
            prune=prune,
            kernels=kernels,
            targets=target or (),
            config=config,
            profiles=profile or (),
            output=output,
            jobs=jobs,
            progress=step,
        )
    emit(
        printable(f"{done.path} accepts {_tally(done.entries)}: {done.added:,} added, {done.dropped:,} dropped."), None
    )


def waive(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="The finding's id.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the fork accepts it.")],
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who answers for it.")] = None,
    expires: Annotated[
        datetime.datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")
    ] = None,
    fork: Fork = None,
    upstream: Upstream = None,
    since: Since = None,
    config: ConfigFile = None,
) -> None:
    """Accept one finding, with a reason."""
    from forksync.commands.waive import waive

    day = expires.date() if expires else None
    with progress() as step:
        file = waive(
            finding,
            reason,
            owner=owner,
            expires=day,
            fork=fork,
            upstream=upstream,
            since=since,
            config=config,
            progress=step,
        )
    emit(printable(f"{file} now waives {finding}. Commit it with your change."), None)


def _tally(entries: Sequence["Entry"]) -> str:
    counts = Counter(entry.severity.value for entry in entries)
    return ", ".join(count(counts[level], level) for level in ("error", "warning", "note"))
