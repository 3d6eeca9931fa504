"""Joins each place that the ratchet reports with the compilers' findings there, so that one edit is one item."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from forksync.api.diff.referents import without_arguments
from forksync.policy.finding import Category, Finding, Severity, Status, is_leaked

EDITED, ADDED = "upstream_code_edited", "upstream_code_added"
RULES = (EDITED, ADDED)


def with_places_joined(findings: Sequence[Finding], accepted: Collection[str]) -> list[Finding]:
    """Folds each ratchet finding into a new or `accepted` error at its place. Either absorbs the new warnings there."""
    others = [finding for finding in findings if finding.rule not in RULES and is_leaked(finding)]
    errors = [f for f in others if f.severity is Severity.ERROR and (f.status is Status.NEW or f.id in accepted)]
    warnings = [f for f in others if f.severity is Severity.WARNING and f.status is Status.NEW]
    joined = {finding.id: finding for finding in findings}
    for place in (finding for finding in findings if finding.rule in RULES):
        sharper = [error for error in errors if is_about(error, place) and place.status is not Status.WAIVED]
        item = joined[sharper[0].id] if sharper else place
        if sharper:
            del joined[place.id]
        if item.severity is not Severity.NOTE:
            harms = [w for w in warnings if is_about(w, place) and joined[w.id].severity is Severity.WARNING]
            joined[item.id] = _with_harm(item, harms)
            for harm in harms:
                joined[harm.id] = replace(harm, severity=Severity.NOTE, message=f"{harm.message}; see {item.id}")
    return list(joined.values())


def is_about(finding: Finding, place: Finding) -> bool:
    """Whether a finding of the compilers tells what the edit at this place does."""
    if finding.path in place.affected or not set(finding.include_chain).isdisjoint(place.affected):
        return True
    is_removal = bool(finding.before) and not finding.after
    if is_removal or not place.after:
        names = {without_arguments(name) for name in (finding.symbol, *finding.affected)}
        is_named = finding.path == place.path and without_arguments(place.symbol) in names
        if is_named and is_removal == (not place.after):
            return True
    if finding.path == place.path and finding.rule == "header_removed":
        return True
    spans = finding.blame if is_removal else (*finding.blame, (finding.path, finding.line, finding.line))
    return any(
        path == home and first <= stop and start <= last
        for path, first, last in spans
        for home, start, stop in place.blame
    )


def _with_harm(place: Finding, harms: Sequence[Finding]) -> Finding:
    said = dict.fromkeys(harm.message for harm in harms)
    return replace(
        place,
        message="; ".join((place.message, *said)),
        witness=place.witness or next((harm.witness for harm in harms if harm.witness), None),
        category=Category.COLLISION if any(harm.category is Category.COLLISION for harm in harms) else place.category,
    )
