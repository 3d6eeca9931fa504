"""Turns what each profile saw into findings: leaked if an upstream profile saw it, else backend-specific."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from forksync.api.model import frozen
from forksync.api.model.change import Change, Effect, Verdict
from forksync.api.model.subject import Subject
from forksync.policy.finding import Category, Finding, Severity, Witness, order
from forksync.policy.rules import get_rule

_GAPS = ("backend_api_missing", "backend_api_differs", "backend_header_broken")
_SEVERITIES = {
    Verdict.DIFFERS: Severity.ERROR,
    Verdict.DIFFERS_RARELY: Severity.WARNING,
    Verdict.UNDECIDED: Severity.WARNING,
    Verdict.HARMLESS: Severity.NOTE,
}


@dataclass(frozen=True)
class Sighting:
    profile: str
    change: Change
    under_backend: bool


def findings_of(sightings: Sequence[Sighting]) -> tuple[Finding, ...]:
    leaked: dict[tuple[str, ...], list[Sighting]] = {}
    backend: dict[tuple[str, ...], list[Sighting]] = {}
    for sighting in sorted(sightings, key=lambda sighting: sighting.under_backend):
        change, identity = sighting.change, _identity(sighting.change)
        if not sighting.under_backend or change.effect is Effect.LINT or _repeats(change, leaked.get(identity, ())):
            leaked.setdefault(identity, []).append(sighting)
        elif rule := _backend_rule(sighting):
            backend.setdefault((rule, *identity[1:]), []).append(_as_backend_specific(sighting, rule))
    findings = [_finding(group, Category.LEAKED) for group in leaked.values()]
    findings += [_finding(group, Category.BACKEND) for group in backend.values()]
    return with_unique_ids(_without_explained_lints(findings))


def marks_of(sighting: Sighting) -> set[str]:
    """The fingerprints that this sighting adds to its finding."""
    if sighting.under_backend and (rule := _backend_rule(sighting)):
        return {digest("", fault) for fault in _as_backend_specific(sighting, rule).change.fingerprints}
    return {digest(sighting.change.rule, fault) for fault in sighting.change.fingerprints}


def _repeats(change: Change, sightings: Sequence[Sighting]) -> bool:
    known = {fingerprint for sighting in sightings for fingerprint in sighting.change.fingerprints}
    return bool(known) and known.issuperset(change.fingerprints)


def _as_backend_specific(sighting: Sighting, rule: str) -> Sighting:
    change = sighting.change
    # What is hidden from one backend profile today may be hidden from another tomorrow.
    prefix = f"{sighting.profile} {change.rule}" if rule in (*_GAPS, "backend_not_ported") else change.rule
    needs_no_context = change.effect is Effect.ADDED or get_rule(change.rule).is_the_backends
    message = change.message if needs_no_context else f"under this backend {change.message}"
    fingerprints = tuple(f"{prefix} {fingerprint}" for fingerprint in change.fingerprints)
    return replace(sighting, change=replace(change, rule=rule, fingerprints=fingerprints, message=message))


def _identity(change: Change) -> tuple[str, ...]:
    several = change.effect in (Effect.CHANGED, Effect.LINT) or change.rule in ("header_broken", "wrapper_mismatch")
    return change.rule, change.symbol, _key(change), change.fingerprints[0] if several and change.fingerprints else ""


def _key(change: Change) -> str:
    return frozen.KEY_PREFIXES.get(change.subject, "") + change.key


def _backend_rule(sighting: Sighting) -> str | None:
    change = sighting.change
    if get_rule(change.rule).is_no_gap:
        return None
    if get_rule(change.rule).is_the_backends:
        return change.rule
    if change.effect is Effect.BODY or change.rule == "internal_changed":
        return "backend_body_differs"
    if change.effect is Effect.ADDED and change.rule not in ("member_hidden", "overload_ambiguous"):
        return "backend_api_added"
    if change.effect is Effect.CHANGED and get_rule(change.rule).severity is not Severity.ERROR:
        return "backend_body_differs"
    if change.inherited:
        return "backend_not_ported"
    return {Effect.REMOVED: _GAPS[0], Effect.BUILD: _GAPS[2]}.get(change.effect, _GAPS[1])


def _finding(group: Sequence[Sighting], category: Category) -> Finding:
    change, rule = group[0].change, get_rule(group[0].change.rule)
    kind = "" if category is Category.BACKEND else rule.id
    marks = tuple(sorted({digest(kind, fault) for sighting in group for fault in sighting.change.fingerprints}))
    by_place = change.subject in (Subject.BUILD, Subject.GLOBAL_NAMES)
    subject = digest(category is Category.BACKEND, "" if by_place else change.symbol, _key(change))
    if category is Category.BACKEND and change.effect is Effect.BUILD:
        subject = digest("backend build")  # its marks name their places, and may pass from one cause to another
    finding = Finding(
        id=digest(subject, *marks),
        rule=rule.id,
        severity=rule.severity,
        category=category,
        symbol=change.symbol,
        path=change.path,
        line=change.line,
        profiles=tuple(dict.fromkeys(sighting.profile for sighting in group)),
        message=change.message,
        before=change.before,
        after=change.after,
        mend=rule.mend,
        include_chain=change.include_chain,
        affected=change.affected,
        suggestion=change.suggestion,
        subject=subject,
        marks=marks,
        blame=tuple(dict.fromkeys(span for sighting in group for span in sighting.change.blame)),
    )
    return _with_evidence(finding, group)


def _with_evidence(finding: Finding, group: Sequence[Sighting]) -> Finding:
    """Applies the evidence of the profile that saw the worst to the finding. The id stays as it is."""

    def severity(sighting: Sighting) -> Severity:
        evidence = sighting.change.evidence
        return _SEVERITIES[evidence.verdict] if evidence else finding.severity

    deciding = [sighting for sighting in group if not sighting.under_backend] or group
    worst = min(deciding, key=lambda sighting: severity(sighting).rank)
    if not (evidence := worst.change.evidence):
        return finding
    rule = get_rule(evidence.rule or finding.rule)
    witness = Witness(evidence.program, worst.profile, evidence.error) if evidence.program else None
    return replace(
        finding,
        rule=rule.id,
        severity=severity(worst),
        message=f"{finding.message}; {evidence.text}",
        mend="" if evidence.verdict is Verdict.HARMLESS else rule.mend,
        proof="proved" if witness and severity(worst) is Severity.ERROR else None,
        witness=witness,
    )


def digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="replace")).hexdigest()[:12]


def _without_explained_lints(findings: Sequence[Finding]) -> list[Finding]:
    """Drops `guard_always_true` where the macro that the condition turns on has its own finding."""
    blamed = {span[:2] for finding in findings if finding.rule == "macro_enabled" for span in finding.blame}
    return [lint for lint in findings if lint.rule != "guard_always_true" or (lint.path, lint.line) not in blamed]


def with_unique_ids(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Sorts findings for the report and makes equal ids distinct, as for two overloads that changed alike."""
    seen: Counter[str] = Counter()
    numbered = []
    for finding in sorted(findings, key=lambda finding: (order(finding), finding.before, finding.after)):
        seen[finding.id] += 1
        repeat = seen[finding.id] - 1
        marks = tuple(digest(mark, repeat) for mark in finding.marks)
        numbered.append(replace(finding, id=digest(finding.id, repeat), marks=marks) if repeat else finding)
    return tuple(numbered)
