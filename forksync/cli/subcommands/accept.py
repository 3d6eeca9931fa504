"""`init`, `baseline` and `waive`: the commands that record which findings the fork accepts."""

import datetime
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypedDict

import typer

from forksync.cli.options import (
    ConfigFile,
    Fork,
    Jobs,
    Parsing,
    Profiles,
    Since,
    Sources,
    Upstream,
    Verify,
    WithKernels,
)
from forksync.cli.output import say
from forksync.cli.streams import progress
from forksync.render.text import count

if TYPE_CHECKING:
    from forksync.policy.baseline import Entry


def init(
    sources: Sources,
    install_from: Annotated[
        str | None,
        typer.Option(metavar="GIT_URL", help="Where CI installs forksync from. Default: where this copy came from."),
    ],
    profiles: Profiles,
    jobs: Jobs,
    ci: Annotated[Literal["github", "gitlab", "none"], typer.Option(help="Whose CI files to write.")] = "github",
) -> None:
    """Write a fork's config, baseline and CI files.

    Nothing is overwritten. Afterwards `forksync check` passes, and fails on whatever is added.
    """
    from forksync.commands.init import init

    with progress() as step:
        done = init(**sources, ci=ci, install_from=install_from, profiles=profiles, jobs=jobs, progress=step)
    lines = [f"wrote  {path}" for path in done.written] + [f"kept   {path} (already there)" for path in done.kept]
    if errors := sum(entry.severity == "error" for entry in done.accepted):
        lines += [
            "",
            f"The fork has {count(errors, 'error')}. Before you commit the baseline, see what a patch can remove:",
            "  forksync fix                # prints the patch; --write applies it",
            "  forksync baseline --prune   # then drops what is fixed",
        ]
    if done.accepted:
        lines += ["", f"The baseline accepts {_tally(done.accepted)}. `forksync check --no-baseline` shows them."]
    steps = [*done.to_do, *(["Commit these files."] if done.written else [])]
    if steps:
        lines += ["", "Next:", *(f"  {step}" for step in steps)]
    say("\n".join(lines))


def baseline(
    sources: Sources,
    prune: Annotated[bool, typer.Option("--prune", help="Only drop what is fixed; accept nothing new.")],
    verify: Verify,
    kernels: WithKernels,
    parsing: Parsing,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: `baseline` in forksync.toml.")],
) -> None:
    """Accept today's findings, so that only later ones fail."""
    from forksync.commands.baseline import baseline

    with progress() as step:
        done = baseline(**sources, **kernels, **parsing, prune=prune, verify=verify, output=output, progress=step)
    say(f"{done.path} accepts {_tally(done.entries)}: {done.added:,} added, {done.dropped:,} dropped.")


class Lookup(TypedDict):
    """Where to look for a finding that no recent run had."""

    fork: Fork
    upstream: Upstream
    since: Since
    verify: Verify
    config: ConfigFile


def waive(
    finding: Annotated[str, typer.Argument(metavar="FINDING", help="The finding's id.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why the fork accepts it.")],
    owner: Annotated[str | None, typer.Option(metavar="NAME", help="Who answers for it.")],
    expires: Annotated[
        datetime.datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="Its last day.")
    ],
    lookup: Lookup,
    kernels: WithKernels,
) -> None:
    """Accept one finding, with a reason."""
    from forksync.commands.waive import waive

    with progress() as step:
        last_day = expires.date() if expires else None
        file = waive(finding, reason, owner=owner, expires=last_day, **lookup, **kernels, progress=step)
    say(f"{file} now waives {finding}. Commit it with your change.")


def _tally(entries: Sequence["Entry"]) -> str:
    counts = Counter(entry.severity.value for entry in entries)
    notes = f", {count(counts['note'], 'note')} that could fail if new" if counts["note"] else ""
    return f"{count(counts['error'], 'error')}, {count(counts['warning'], 'warning')}{notes}"
