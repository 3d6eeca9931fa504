"""Sets the fork's changes beside upstream's: divergence, lag, taken early, collision."""

from collections.abc import Sequence
from dataclasses import replace

from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin, Severity


def as_lag(finding: Finding) -> Finding:
    return replace(
        finding,
        id=digest("lag", finding.id),
        severity=Severity.NOTE,
        impact=finding.severity,
        origin=Origin.UPSTREAM,
        category=Category.LAG,
        mend="It arrives with the next upstream merge; `forksync report` shows what that merge will cost.",
        blame=(),
    )


def three_way(fork: Sequence[Finding], lag: Sequence[Finding]) -> list[Finding]:
    ours, theirs = _marks_by_subject(fork), _marks_by_subject(lag)
    found = []
    for finding in fork:
        if finding.subject not in theirs:
            found.append(finding)
        elif set(finding.marks) <= theirs[finding.subject]:
            early = replace(
                finding, origin=Origin.BOTH, category=Category.TAKEN_EARLY, mend="Nothing: upstream agrees."
            )
            found.append(replace(early, severity=Severity.NOTE, impact=finding.severity))
        else:
            message = f"{finding.message}; upstream has changed it differently"
            found.append(replace(finding, origin=Origin.BOTH, category=Category.COLLISION, message=message))
    # Lag has a subject of its own, so that it never stands in for a divergence that is already known.
    pending = (change for change in lag if not set(change.marks) <= ours.get(change.subject, set()))
    return found + [replace(change, subject=digest("lag", change.subject)) for change in pending]


def _marks_by_subject(findings: Sequence[Finding]) -> dict[str, set[str]]:
    marks: dict[str, set[str]] = {}
    for finding in findings:
        marks.setdefault(finding.subject, set()).update(finding.marks)
    return marks
