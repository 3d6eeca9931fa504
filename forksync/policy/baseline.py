"""The baseline file: the findings that the fork had when it was recorded, one to a line."""

import dataclasses
import json
import re
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forksync.api.model.coverage import Coverage
from forksync.config import convert
from forksync.errors import ForksyncError
from forksync.policy.finding import Category, Finding, Severity, Status
from forksync.policy.repeats import with_repeats_folded
from forksync.policy.result import KernelOutcome, Level, is_judged
from forksync.policy.rules import get_rule
from forksync.policy.since import Known, faults, was_compared

FORMAT_VERSION = 1


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    severity: Severity
    path: str
    symbol: str
    rule: str
    comment: str = ""
    """The user's own words, kept when the file is recorded again."""
    profiles: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    """For a kernel's fault, the targets of the run that found it."""
    id: str
    subject: str
    marks: tuple[str, ...]


class Baseline(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    version: int
    comment: str = ""
    base: str
    """The digest of the base's headers."""
    findings: tuple[Entry, ...]


def parse(text: str, where: str) -> Baseline:
    advice = "Fix it, restore it from git, or delete it and run `forksync baseline`."
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "holds conflict markers" if re.search("^<{7} ", text, re.MULTILINE) else f"is not valid JSON ({error})"
        raise ForksyncError(f"The baseline {where} {cause}. {advice}") from error
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version != FORMAT_VERSION:
        raise ForksyncError(
            f"{where} has format version {version}, and this forksync reads version {FORMAT_VERSION}. Upgrade forksync."
        )
    try:
        return convert(data, Baseline, f"The baseline {where}")
    except ForksyncError as error:
        raise ForksyncError(f"{error} {advice}") from error


def dumps(baseline: Baseline) -> str:
    head = msgspec.to_builtins(replace(baseline, findings=()))
    fields = "".join(f"  {_json(key)}: {_json(value)},\n" for key, value in head.items() if key != "findings")
    rows = ",".join(f"\n    {_json(msgspec.to_builtins(entry))}" for entry in baseline.findings)
    return f'{{\n{fields}  "findings": [{rows}\n  ]\n}}\n'


def record(
    findings: Iterable[Finding],
    base: str,
    earlier: Baseline | None,
    kept: Iterable[Entry],
    kernels: Sequence[KernelOutcome],
    fail_on: Level = "error",
) -> Baseline:
    """Makes a baseline of `findings` and `kept`. Waived findings stay out, so that their waivers can expire."""
    comments = {(entry.subject, entry.rule): entry.comment for entry in earlier.findings} if earlier else {}
    entries = {entry.id: entry for entry in kept}
    targets = {kernel.target for kernel in kernels if kernel.status != "skipped"}
    findings = list(findings)
    shown = {finding.id: finding.severity for finding in with_repeats_folded(findings)}
    for finding in findings:
        if is_judged(finding) and finding.status is not Status.WAIVED and finding.category is not Category.POLICY:
            comment = comments.get((finding.subject, finding.rule), "")
            if comment or _could_fail_or_warn(finding, fail_on):
                finding = dataclasses.replace(finding, severity=shown[finding.id])  # as `check` counts it
                entries[finding.id] = _entry(finding, entries.get(finding.id), comment, targets)
    rows = sorted(entries.values(), key=lambda row: (row.severity.rank, row.path, row.symbol, row.rule, row.id))
    return Baseline(version=FORMAT_VERSION, comment=earlier.comment if earlier else "", base=base, findings=tuple(rows))


def _could_fail_or_warn(finding: Finding, fail_on: Level) -> bool:
    """Tells whether a finding needs an entry. Even a note does if it would be an error when it counts as new."""
    return finding.severity is not Severity.NOTE or fail_on == "note" or get_rule(finding.rule).when_new is not None


def _entry(finding: Finding, earlier: Entry | None, comment: str, targets: set[str]) -> Entry:
    """Makes a finding's entry, keeping the profiles, marks and targets of an earlier entry with the same id."""
    profiles, marks = set(finding.profiles), set(finding.marks)
    if earlier:
        profiles, marks, targets = (
            profiles.union(earlier.profiles),
            marks.union(earlier.marks),
            targets.union(earlier.targets),
        )
    return Entry(
        severity=finding.severity,
        path=finding.path,
        symbol=finding.symbol,
        rule=finding.rule,
        comment=comment,
        profiles=tuple(sorted(profiles)),
        targets=tuple(sorted(targets)) if is_about_kernels(finding.rule) else (),
        id=finding.id,
        subject=finding.subject,
        marks=tuple(sorted(marks)),
    )


def entry_lines(text: str) -> dict[str, int]:
    """The line of each entry's id in a baseline's text."""
    lines = enumerate(text.split("\n"), 1)
    return {entry_id: number for number, line in lines for entry_id in re.findall(r'"id"\s*:\s*"(\w+)"', line)}


def is_checked(entry: Entry, coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]) -> bool:
    """Whether a run with this coverage would have found the entry's fault if it were still there."""
    if is_about_clients(entry.rule):
        return False  # each run chooses its own clients
    if is_about_kernels(entry.rule):
        return {kernel.target for kernel in kernels if kernel.status in ("passed", "failed")}.issuperset(entry.targets)
    return was_compared(entry.path, entry.profiles, coverage)


def is_about_kernels(rule: str) -> bool:
    return rule.startswith("kernel_")


def is_about_clients(rule: str) -> bool:
    return rule.startswith("client_")


def without_fixed_clients(baseline: Baseline, findings: Sequence[Finding]) -> Baseline:
    """Drops the entries about clients whose findings are gone. Use it only after a run that verified the clients."""
    present = Known(findings)
    rows = (row for row in baseline.findings if not is_about_clients(row.rule) or present.overlaps(row))
    return replace(baseline, findings=tuple(rows))


def stale(
    baseline: Baseline, findings: Sequence[Finding], coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]
) -> list[Entry]:
    present = Known(finding for finding in findings if is_judged(finding))
    return [row for row in baseline.findings if not present.overlaps(row) and is_checked(row, coverage, kernels)]


def prune(
    baseline: Baseline, findings: Sequence[Finding], coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]
) -> Baseline:
    """The baseline without what has been fixed. Nothing is added."""
    present = {fault for finding in findings if is_judged(finding) for fault in faults(finding)}
    rows = []
    for entry in baseline.findings:
        if not is_checked(entry, coverage, kernels):
            rows.append(entry)
        elif not present.isdisjoint(faults(entry)):
            rows.append(replace(entry, marks=tuple(mark for mark in entry.marks if (entry.subject, mark) in present)))
    return replace(baseline, findings=tuple(rows))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
