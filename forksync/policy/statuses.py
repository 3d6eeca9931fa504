"""Gives each finding its status from the merge base, the baseline and the waivers, and reports stale entries."""

import datetime
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.coverage import Coverage
from forksync.config import CONFIG_NAME, Config, Waiver
from forksync.policy import baseline as baselines
from forksync.policy import ratchet
from forksync.policy.edits import baseline_edits, config_edits
from forksync.policy.finding import Category, Finding, Severity, Status
from forksync.policy.notice import notice
from forksync.policy.repeats import with_repeats_folded
from forksync.policy.result import KernelOutcome, is_judged
from forksync.policy.rules import get_rule
from forksync.policy.severity import apply_overrides, override_for
from forksync.policy.since import Known, MergeBase, was_compared
from forksync.policy.waivers import apply_waivers, has_expired, scope, waiver_lines, waivers_in_use


@dataclass(frozen=True, kw_only=True)
class Policy:
    """The config and the baseline at one commit. The paths are those that findings show."""

    config: Config
    config_text: str | None = None
    config_path: str = CONFIG_NAME
    baseline: baselines.Baseline | None = None
    baseline_text: str = ""
    baseline_path: str = ""


@dataclass(frozen=True, kw_only=True)
class Run:
    """What one comparison found, and how far it looked."""

    findings: Sequence[Finding]
    coverage: Mapping[str, Coverage]
    base: str
    kernels: Sequence[KernelOutcome]
    today: datetime.date


def judge(run: Run, policy: Policy, since: tuple[MergeBase, Policy] | None = None) -> tuple[Finding, ...]:
    """The run's findings with their statuses, and those about the config and the baseline, worst first."""
    findings = apply_waivers(_with_statuses(run, policy, since), policy.config.waiver, run.today)
    notices = list(_notices(run, policy))
    if since:
        merge_base, earlier = since
        named = {waiver.id for waiver in policy.config.waiver if waiver.id and not has_expired(waiver, run.today)}
        findings = ratchet.with_places_joined(findings, named - merge_base.existing(run.findings))
        then = replace(run, findings=merge_base.findings, coverage=merge_base.coverage)
        old = {finding.id for finding in _notices(then, earlier)}
        notices = [replace(finding, status=Status.EXISTING) if finding.id in old else finding for finding in notices]
        edits = [
            *config_edits(earlier.config_text, policy.config_text, policy.config_path),
            *baseline_edits(earlier.baseline, policy.baseline, policy.baseline_path),
        ]
        findings += apply_overrides(earlier.config, edits)  # or a change could turn off the report of itself
    findings += apply_overrides(policy.config, notices)
    return with_repeats_folded({finding.id: finding for finding in findings}.values())


def _with_statuses(run: Run, policy: Policy, since: tuple[MergeBase, Policy] | None) -> Iterator[Finding]:
    merge_base, earlier = since or (None, None)
    existing = merge_base.existing(run.findings) if merge_base else set()
    recorded, recorded_earlier = _recorded(policy), _recorded(earlier)
    before = Known(merge_base.findings) if merge_base else recorded
    fixed = merge_base.fixed(run.findings, run.coverage) if merge_base else ()
    repaired = {old.path for old in fixed if old.rule in ("header_broken", "conflict_marker")}
    for finding in run.findings:
        # An entry that was stale at the merge base must not let its fault back in.
        relapse = finding.id not in existing and recorded_earlier.covers(finding)
        if finding.rule in ratchet.RULES:
            yield finding
        elif is_judged(finding) and recorded.covers(finding) and not relapse:
            yield replace(finding, status=Status.BASELINED)
        elif finding.id in existing:
            yield replace(finding, status=Status.EXISTING)
        elif _is_introduced_by_fork(finding, run, policy, merge_base):
            was_unusable = _backend_could_not_compile(finding, run, before, repaired)
            yield _as_introduced(finding, policy.config, Severity.WARNING if was_unusable else Severity.ERROR)
        else:
            yield finding


def _recorded(policy: Policy | None) -> Known:
    return Known(policy.baseline.findings if policy and policy.baseline else ())


def _backend_could_not_compile(finding: Finding, run: Run, before: Known, repaired: set[str]) -> bool:
    """Tells whether a gap's header did not compile for the backend before the change, so its users lose nothing."""
    if finding.category is not Category.BACKEND:
        return False
    compiles = any(was_compared(finding.path, [profile], run.coverage) for profile in finding.profiles)
    return finding.path in repaired or (before.overlaps(finding) and not compiles)


def _is_introduced_by_fork(finding: Finding, run: Run, policy: Policy, merge_base: MergeBase | None) -> bool:
    """Tells whether the fork surely introduced the finding. A gap in code just taken from upstream does not count."""
    if merge_base:
        return finding.category is not Category.BACKEND or finding.path not in merge_base.brought_in
    if policy.baseline:
        return finding.category is not Category.BACKEND or policy.baseline.base == run.base
    return False


def _as_introduced(finding: Finding, config: Config, at_most: Severity) -> Finding:
    when_new = get_rule(finding.rule).when_new
    level = max(when_new, at_most, key=lambda severity: severity.rank) if when_new else None
    if level and level.rank < finding.severity.rank and finding.impact is None and not override_for(config, finding):
        return replace(finding, severity=level)
    return finding


def _notices(run: Run, policy: Policy) -> Iterator[Finding]:
    waivers = policy.config.waiver
    in_use = waivers_in_use(run.findings, waivers)
    for waiver, line in zip(waivers, waiver_lines(policy.config_text or "", len(waivers)), strict=True):
        name = f"The waiver for {scope(waiver)}" + (f", owned by {waiver.owner}," if waiver.owner else "")
        if has_expired(waiver, run.today):
            rule, message = "waiver_expired", f"{name} expired on {waiver.expires} and no longer applies."
        elif _is_tested(waiver, run, policy.config) and waiver not in in_use:
            rule, message = "waiver_stale", f"{name} matches no finding."
        else:
            continue
        path = policy.config_path
        yield notice(rule, scope(waiver), symbol=scope(waiver), path=path, line=line, message=message)
    if policy.baseline:
        yield from _stale_entries(run, policy, policy.baseline)


def _is_tested(waiver: Waiver, run: Run, config: Config) -> bool:
    """Whether this run looked everywhere that the waiver's findings could be. No run has every kernel's device."""
    rule = waiver.rule or ""
    is_for_another_command = (
        baselines.is_about_kernels(rule)
        or baselines.is_about_clients(rule)
        or rule.startswith(("merge_", "upstream_code_"))
    )
    return not is_for_another_command and run.coverage.keys() >= set(config.profiles)


def _stale_entries(run: Run, policy: Policy, baseline: baselines.Baseline) -> Iterator[Finding]:
    gone = baselines.stale(baseline, run.findings, run.coverage, run.kernels)
    path, lines = policy.baseline_path, baselines.entry_lines(policy.baseline_text)
    for entry in gone:
        if entry.severity is not Severity.NOTE:
            line = lines.get(entry.id, 1)
            message = f"The baseline accepts {entry.rule} for `{entry.symbol}` in {entry.path}, and that is gone."
            yield notice("baseline_stale", entry.id, symbol=entry.symbol, path=path, line=line, message=message)
    if notes := [entry.id for entry in gone if entry.severity is Severity.NOTE]:
        message = f"The baseline accepts notes that are gone: {len(notes):,}."
        yield notice("baseline_stale", " ".join(notes), symbol=path, path=path, line=1, message=message)
    if baseline.base != run.base:
        message = "The baseline was recorded against another base. Record it again with `forksync baseline`."
        yield notice("baseline_stale", baseline.base, symbol="base", path=path, line=1, message=message)
