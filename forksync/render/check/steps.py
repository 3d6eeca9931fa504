"""The commands that a reader of a check may want next, the most useful first."""

import shlex
from collections.abc import Iterator, Sequence

from forksync.policy.finding import Category, Finding, Severity
from forksync.policy.result import CheckResult
from forksync.render.check.summary import Sections, first_waive_command
from forksync.render.document import NextStep
from forksync.render.text import count


def next_steps(result: CheckResult, options: Sequence[str] = ()) -> list[NextStep]:
    """Suggest commands. `options` are the options that named the trees, which the next command needs too."""
    new = Sections.of(result).new
    if not new:
        return []
    explain = NextStep(f"forksync explain {new[0].id}", "shows a finding in full")
    if result.command != "check":
        return [explain]
    since = result.trees.get("since")
    same_change = ["--since", since.commit[:12]] if since and since.commit else []
    return [*_remedies(result, new, shlex.join([*options, *same_change])), explain, *_acceptances(result, options)]


def _remedies(result: CheckResult, new: Sequence[Finding], options: str) -> Iterator[NextStep]:
    least, among = (Severity.WARNING, "findings") if "since" in result.trees else (Severity.ERROR, "errors")
    if fixable := sum(finding.fixable and finding.severity.rank <= least.rank for finding in new):
        purpose = f"has edits for {fixable:,} of these {among}, and proves them"
        yield NextStep(
            " ".join(filter(None, ("forksync fix", options, ("--write" if result.trees["fork"].is_folder else "")))),
            purpose,
        )
    unsettled = sum(f.severity is Severity.WARNING and f.category in (Category.LEAKED, Category.COLLISION) for f in new)
    if unsettled and result.passed and result.clients is None:
        purpose = f"shows whether real programs notice the {count(unsettled, 'leaked warning')}"
        yield NextStep(f"forksync verify {options}".rstrip(), purpose)


def _acceptances(result: CheckResult, options: Sequence[str]) -> Iterator[NextStep]:
    if command := first_waive_command(result, options):
        yield NextStep(command, "accepts a finding that is intended, in forksync.toml")
        if "since" not in result.trees:
            yield NextStep(shlex.join(["forksync", "baseline", *options]), "accepts all of today's findings")
