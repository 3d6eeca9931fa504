"""The baseline file: the findings that the fork had when it was recorded, one to a line."""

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
from forksync.policy.result import KernelOutcome, is_judged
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
    """For a kernel's fault: those of the run that found it."""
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
    advice = "Mend it, restore it from git, or delete it and run `forksync baseline`."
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
) -> Baseline:
    """A baseline of `findings` and the entries in `kept`. What a waiver covers stays out, so that it can expire."""
    comments = {(entry.subject, entry.rule): entry.comment for entry in earlier.findings} if earlier else {}
    entries = {entry.id: entry for entry in kept}
    targets = {kernel.target for kernel in kernels if kernel.status != "skipped"}
    for found in findings:
        if is_judged(found) and found.status is not Status.WAIVED and found.category is not Category.POLICY:
            same = entries.get(found.id)
            entries[found.id] = Entry(
                severity=found.severity,
                path=found.path,
                symbol=found.symbol,
                rule=found.rule,
                comment=comments.get((found.subject, found.rule), ""),
                profiles=tuple(sorted({*found.profiles, *(same.profiles if same else ())})),
                targets=tuple(sorted({*targets, *(same.targets if same else ())}))
                if is_about_kernels(found.rule)
                else (),
                id=found.id,
                subject=found.subject,
                marks=tuple(sorted({*found.marks, *(same.marks if same else ())})),
            )
    rows = sorted(entries.values(), key=lambda row: (row.severity.rank, row.path, row.symbol, row.rule, row.id))
    return Baseline(version=FORMAT_VERSION, comment=earlier.comment if earlier else "", base=base, findings=tuple(rows))


def is_checked(entry: Entry, coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]) -> bool:
    """Whether a run with this coverage would have found the entry's fault if it were still there."""
    if is_about_kernels(entry.rule):
        return {kernel.target for kernel in kernels if kernel.status in ("passed", "failed")}.issuperset(entry.targets)
    return was_compared(entry.path, entry.profiles, coverage)


def is_about_kernels(rule: str) -> bool:
    return rule.startswith("kernel_")


def stale(
    baseline: Baseline, findings: Sequence[Finding], coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]
) -> list[Entry]:
    present = Known(found for found in findings if is_judged(found))
    return [row for row in baseline.findings if not present.overlaps(row) and is_checked(row, coverage, kernels)]


def prune(
    baseline: Baseline, findings: Sequence[Finding], coverage: Mapping[str, Coverage], kernels: Sequence[KernelOutcome]
) -> Baseline:
    """The baseline less what has been mended. Nothing is added."""
    present = {fault for found in findings if is_judged(found) for fault in faults(found)}
    rows = []
    for entry in baseline.findings:
        if not is_checked(entry, coverage, kernels):
            rows.append(entry)
        elif not present.isdisjoint(faults(entry)):
            rows.append(replace(entry, marks=tuple(mark for mark in entry.marks if (entry.subject, mark) in present)))
    return replace(baseline, findings=tuple(rows))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
