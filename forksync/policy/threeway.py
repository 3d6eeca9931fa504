"""Sets the fork's changes beside upstream's: divergence, lag, taken early, collision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin, Severity


@dataclass(frozen=True)
class TextEdit:
    """A difference from base's text, in the declaration that has these lines in the newer tree."""

    path: str
    symbol: str
    first: int
    last: int
    fingerprint: str


def as_lag(finding: Finding) -> Finding:
    return replace(
        finding,
        id=digest("lag", finding.id),
        severity=Severity.NOTE,
        impact=finding.severity,
        origin=Origin.UPSTREAM,
        category=Category.LAG,
        mend="It arrives with the next upstream merge; `forksync report` shows what that merge will cost.",
    )


def as_taken_early(finding: Finding) -> Finding:
    early = replace(finding, origin=Origin.BOTH, category=Category.TAKEN_EARLY, mend="Nothing: upstream agrees.")
    return replace(early, severity=Severity.NOTE, impact=finding.impact or finding.severity)


def three_way(
    fork: Sequence[Finding],
    lag: Sequence[Finding],
    our_edits: Sequence[TextEdit] = (),
    their_edits: Sequence[TextEdit] = (),
) -> list[Finding]:
    """Sorts findings into the fork's own, lag, taken early and collisions. Edits cover what upstream's parse skips."""
    ours, theirs = _marks_by_subject(fork), _marks_by_subject(lag)
    our_texts, their_texts = _fingerprints_by_place(our_edits), _fingerprints_by_place(their_edits)
    shared = [edit for edit in our_edits if (edit.path, edit.symbol) in their_texts]
    found = []
    for finding in fork:
        places = {(edit.path, edit.symbol) for edit in shared if _lies_in(finding, edit)}
        has_their_text = bool(places) and all(our_texts[place] <= their_texts[place] for place in places)
        if finding.subject not in theirs and not places:
            found.append(finding)
        elif has_their_text or set(finding.marks) <= theirs.get(finding.subject, set()):
            found.append(as_taken_early(finding))
        else:
            message = f"{finding.message}; upstream has changed it differently"
            found.append(replace(finding, origin=Origin.BOTH, category=Category.COLLISION, message=message))
    taken = {place for place, texts in their_texts.items() if texts <= our_texts.get(place, set())}
    pending = (
        finding
        for finding in lag
        if not set(finding.marks) <= ours.get(finding.subject, set())
        if not (finding.rule == "branch_changed" and (finding.path, finding.symbol) in taken)
    )
    # Lag has a subject of its own, so that it is never taken for a divergence that is already known.
    return found + [replace(finding, subject=digest("lag", finding.subject)) for finding in pending]


def _lies_in(finding: Finding, edit: TextEdit) -> bool:
    """Tells whether a finding lies in an edit. A compile error never does: the fork may lack what the edit needs."""
    is_about_the_text = finding.category is Category.LEAKED and not finding.include_chain
    return is_about_the_text and finding.path == edit.path and edit.first <= finding.line <= edit.last


def _fingerprints_by_place(edits: Sequence[TextEdit]) -> dict[tuple[str, str], set[str]]:
    fingerprints: dict[tuple[str, str], set[str]] = {}
    for edit in edits:
        fingerprints.setdefault((edit.path, edit.symbol), set()).add(edit.fingerprint)
    return fingerprints


def _marks_by_subject(findings: Sequence[Finding]) -> dict[str, set[str]]:
    marks: dict[str, set[str]] = {}
    for finding in findings:
        marks.setdefault(finding.subject, set()).update(finding.marks)
    return marks
