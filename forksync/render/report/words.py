"""What every format of the merge report says, in plain words."""

import shlex
from collections.abc import Iterator, Sequence

from forksync.merge.outcome import CAUGHT_UP, by_resolver
from forksync.merge.report.result import (
    FIXED_BY_SYNC,
    ExpiringWaiver,
    MergeCost,
    Missed,
    ReportResult,
    Twin,
    UpstreamFix,
)
from forksync.merge.report.trend import Point
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.result import is_judged
from forksync.render.check import summary
from forksync.render.sync.words import folder_rows
from forksync.render.text import count
from forksync.render.verify import page as verify_page

MERGE_COLUMNS = ("merge to", "date", "commits", "git conflicts", "automatic", "for a person", "semantic")
AREA_COLUMNS = ("area", "touch the fork", "breaking", "all")
TREND_COLUMNS = (
    "date",
    "base",
    "commits behind",
    "days behind",
    "edited headers",
    "changed lines",
    "own headers",
    "drop-in",
)


def base_name(result: ReportResult) -> str:
    base = result.check.trees["base"]
    return base.tag or (base.commit or "")[:9]


def headline(result: ReportResult) -> str:
    lag = result.lag
    if not lag.commits:
        return "The fork is up to date with upstream"
    releases = f"{count(len(lag.releases), 'minor release')}, " if lag.releases else ""
    return f"The fork is {releases}{count(lag.commits, 'commit')} and {count(lag.days, 'day')} behind upstream"


def advice(result: ReportResult) -> str:
    merge = result.advised
    if merge is None:
        return "There is nothing to merge."
    total, left = len(merge.conflicts), len(merge.left)
    text = (
        f"git reports {count(total, 'conflicted file')}, and {left:,} of them need{'s' if left == 1 else ''} a person"
    )
    semantic = count(len(merge.to_mend), "semantic conflict") if merge.to_mend else "no semantic conflict"
    return f"Merge {merge.target} next: {text if total else 'git reports no conflict'}, with {semantic} to fix."


def command(result: ReportResult) -> str | None:
    return _sync_to(result.advised.target) if result.advised else None


def _sync_to(target: str) -> str:
    return f"forksync sync --to {shlex.quote(target)}"


def merge_row(merge: MergeCost) -> tuple[str, ...]:
    numbers = (merge.commits, len(merge.conflicts), len(merge.conflicts) - len(merge.left), len(merge.left))
    return (merge.target, str(merge.date), *(f"{number:,}" for number in (*numbers, len(merge.to_mend))))


def area_rows(result: ReportResult) -> list[tuple[str, ...]]:
    return [(a.area, f"{a.touching:,}", f"{a.breaking:,}", f"{a.changes:,}") for a in result.areas]


def trend_row(point: Point) -> tuple[str, ...]:
    numbers = (point.lag_commits, point.lag_days, point.edited_headers, point.changed_lines, point.added_headers)
    return (
        str(point.date),
        point.base_tag or point.base[:9],
        *(f"{number:,}" for number in numbers),
        f"{point.identical:,} of {point.headers:,}",
    )


def resolver_name(resolver: str) -> str:
    return "false rename" if resolver == "imagined-rename" else resolver


def automatic(merge: MergeCost) -> str:
    parts = [", ".join(f"{number:,} {resolver_name(name)}" for name, number in by_resolver(merge.conflicts).items())]
    if wrapped := sum(finding.rule == FIXED_BY_SYNC for finding in merge.semantic):
        parts.append(f"new builtins get wrappers in {count(wrapped, 'header')}")
    if dropped := sum(adjustment.resolver == "dropped" for adjustment in merge.adjustments):
        parts.append(f"{count(dropped, 'new file')} left out")
    if missed := sum(adjustment.resolver == CAUGHT_UP for adjustment in merge.adjustments):
        parts.append(f"changes from before the base are caught up in {count(missed, 'file')}")
    return "; ".join(filter(None, parts))


def method(merge: MergeCost) -> Iterator[str]:
    """How far the search for semantic conflicts went."""
    kernels = f"; DPC++ instantiated {', '.join(merge.instantiated)}" if merge.instantiated else ""
    yield f"The merged tree was parsed under {', '.join(merge.profiles)}{kernels}."
    yield from merge.not_checked
    for how in dict.fromkeys(merge.parsed_as.values()):
        paths = ", ".join(path for path, way in merge.parsed_as.items() if way == how)
        yield f"Parsed {how}: {paths}."


def divergence(result: ReportResult) -> list[Finding]:
    findings = result.check.findings
    return [
        f for f in findings if f.origin is not Origin.UPSTREAM and f.category is not Category.POLICY and is_judged(f)
    ]


def divergence_rows(result: ReportResult) -> Iterator[tuple[str, str]]:
    findings = divergence(result)
    for name, backend in (("seen by upstream's users", False), ("backend-specific", True)):
        part = [finding for finding in findings if (finding.category is Category.BACKEND) == backend]
        accepted = sum(f.status in summary.ACCEPTED and f.severity is not Severity.NOTE for f in part)
        yield (
            name,
            (summary.by_severity(part) or "nothing") + (f" ({accepted:,} baselined or waived)" if accepted else ""),
        )
    for profile, areas in result.check.parity.items():
        yield f"parity, {profile}", f"{summary.overall_parity(areas).percent}% of upstream's declarations compile"
    if result.verified:
        yield "real programs", verify_page.headline(result.verified)


def incoming_rows(merge: MergeCost, limit: int = 5) -> Iterator[tuple[str, str]]:
    folders = [f"{path} ({size})" for path, size in folder_rows(merge.incoming.folders)]
    if folders:
        yield (
            "new folders",
            "; ".join(folders[:limit]) + (f"; and {len(folders) - limit:,} more" if len(folders) > limit else ""),
        )
    for licence in merge.incoming.licences:
        more = f", and {len(licence.paths) - limit:,} more" if len(licence.paths) > limit else ""
        yield "new licence", f"{licence.id}: {', '.join(licence.paths[:limit])}{more}"


def fix_traits(fix: UpstreamFix) -> str:
    traits = ["reaches the backend"] * fix.reaches_backend + (["conflicts"] if not fix.applies else [])
    return ", ".join([*traits, *filter(None, [fix.release])])


def pick_command(result: ReportResult) -> str | None:
    """Return the command that picks the fixes which reach the backend and apply cleanly, if there are any."""
    commits = [fix.commit[:9] for fix in result.upstream_fixes if fix.reaches_backend and fix.applies]
    return f"forksync pick {' '.join(commits)}" if commits else None


def patches_line(result: ReportResult) -> str | None:
    if not result.base_patches:
        return None
    releases = ", ".join(result.base_patches)
    return f"The base {base_name(result)} has been patched in {releases}: `{patches_command(result)}`"


def patches_command(result: ReportResult) -> str:
    return _sync_to(result.base_patches[-1])


def twin_line(twin: Twin) -> str:
    what = (
        f"has {count(len(twin.functions), 'function')} from" if twin.functions else f"shares {twin.similarity:.0%} with"
    )
    return f"{what} {twin.upstream_path}, and lacks {count(len(twin.missed), 'change')}"


def missed_line(missed: Missed) -> str:
    place = f"line {missed.line}" + (f", {missed.symbol.rpartition('::')[2]}" if missed.symbol else "")
    when = f", for after the merge of {missed.after_merge}" if missed.after_merge else ""
    return f"{place}{f' (with a patch{when})' if missed.patch else ''}: {missed.subject}"


def patch_advice(parts: Sequence[Missed]) -> str:
    """Say when the patches for one commit's changes to a copy can be applied."""
    patched, sentences = sum(bool(part.patch) for part in parts), []
    if patched and parts[0].after_merge:
        sentences.append(f"Merge {parts[0].after_merge} first: this may need the rest of the commit.")
    if patched and len(parts) > 1:
        by_hand = f", and {len(parts) - patched:,} must be made by hand" if patched < len(parts) else ""
        sentences.append(f"These {len(parts):,} changes may need one another{by_hand}.")
    return " ".join(sentences)


def waiver_line(waiver: ExpiringWaiver) -> str:
    when = f"expired on {waiver.expires}" if waiver.days_left < 0 else f"expires on {waiver.expires}"
    return f"{waiver.scope} {when}" + (f" ({waiver.owner})" if waiver.owner else "") + f": {waiver.reason}"
