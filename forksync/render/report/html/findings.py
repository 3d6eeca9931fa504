"""The findings that the page's script lists, and the addresses that select them."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import quote, urlencode

from forksync.merge.report.areas import area_of
from forksync.merge.report.result import FIXED_BY_SYNC, MergeCost, ReportResult
from forksync.policy.finding import Category, Finding, Origin, Severity, Status
from forksync.render.check import summary
from forksync.render.difference import marked
from forksync.render.text import printable

FORK, UPSTREAM = "fork", "upstream"
_KINDS = {
    "leaked": "seen by upstream's users",
    "backend": "backend-specific",
    "gap": "gaps in a backend",
    "early": "taken early",
    "accepted": "baselined or waived",
    "touching": "touch the fork",
    "open": "need a person",
}
_TAGS = {"early": "taken early", "touching": "touches the fork"}
_NO_GAP = ("backend_api_added", "backend_body_differs")


@dataclass
class FindingRow:
    """A finding as the page's script gets it. Each filter of the page matches the field of the same name."""

    id: str
    level: str
    rule: str
    area: str
    profile: tuple[str, ...]
    kind: list[str]
    tags: list[str]
    symbol: str
    place: str
    message: str
    before: list[str]
    """Runs of text that agree with the other side and differ from it, by turns."""
    after: list[str]
    facts: list[tuple[str, str]]
    places: list[str]
    group: str

    def has(self, name: str, value: str) -> bool:
        own = getattr(self, name)
        return bool(own == value if isinstance(own, str) else value in own)


def address(target: str, **filters: str) -> str:
    """Build a link to the element with the id `target` that also sets the filters of the list of findings."""
    return f"#{quote(target)}" + (f"?{urlencode(filters)}" if filters else "")


def merge_group(merge: MergeCost) -> str:
    return f"merge-{merge.target}"


class FindingIndex:
    """Holds the findings, grouped as the fork's, upstream's or a merge's. Each merge has its own rows and lines."""

    def __init__(self, result: ReportResult) -> None:
        self._result, self._rows = result, dict[tuple[str, str], FindingRow]()
        for finding in result.check.findings:
            if finding.origin is not Origin.UPSTREAM:
                self._add(finding, FORK, list(_kinds_in_the_fork(finding)))
        for finding in result.touching:
            self._add(finding, UPSTREAM, ["touching"])
        for finding in result.check.findings:
            if finding.origin is Origin.UPSTREAM:
                self._add(finding, UPSTREAM, [])
        for merge in result.merges:
            unsettled = {finding.id for finding in merge.to_mend}
            for finding in merge.semantic:
                self._add(finding, merge_group(merge), (["open"] if finding.id in unsettled else []))

    def count(self, **filters: str) -> int:
        return sum(all(row.has(*pair) for pair in filters.items()) for row in self._rows.values())

    def lies_in(self, path: str) -> bool:
        """Whether any of the fork's findings lies in this file."""
        return any(row.group == FORK and row.place.startswith(f"{path}:") for row in self._rows.values())

    def data(self) -> dict[str, Any]:
        groups = [(FORK, "The fork's edits"), (UPSTREAM, f"Upstream's changes up to {self._result.changes_up_to}")]
        groups += [(merge_group(merge), f"Merging {merge.target}") for merge in self._result.merges]
        rows = sorted(self._rows.values(), key=lambda row: Severity(row.level).rank)
        return {"groups": groups, "kinds": _KINDS, "findings": list(map(asdict, rows))}

    def _add(self, finding: Finding, group: str, kinds: list[str]) -> None:
        if (group, finding.id) not in self._rows:
            self._rows[group, finding.id] = _row(finding, group, kinds, area_of(finding.path, self._result.roots))


def _kinds_in_the_fork(finding: Finding) -> Iterator[str]:
    if finding.category in (Category.LEAKED, Category.COLLISION):
        yield "leaked"
    elif finding.category is Category.BACKEND:
        yield from ("backend",) if finding.rule in _NO_GAP else ("backend", "gap")
    elif finding.category is Category.TAKEN_EARLY:
        yield "early"
    if finding.status in summary.ACCEPTED:
        yield "accepted"


def _row(finding: Finding, group: str, kinds: list[str], area: str) -> FindingRow:
    is_upstreams = finding.origin is Origin.UPSTREAM
    sides = [[finding.before], [finding.after]]
    if finding.before and finding.after:
        sides = [[run.text for run in runs] for runs in marked(finding.before, finding.after)]
    facts = [fact for fact in summary.facts(finding) if fact[0] not in ("affects", ("fix" if is_upstreams else ""))]
    tags = [_TAGS[kind] for kind in kinds if kind in _TAGS]
    if finding.status is not Status.NEW:
        tags.append(finding.status.value)
    if finding.rule == FIXED_BY_SYNC:
        tags.append("sync fixes it")
    return FindingRow(
        id=finding.id,
        group=group,
        level=(finding.impact if is_upstreams and finding.impact else finding.severity).value,
        rule=finding.rule,
        area=area,
        profile=finding.profiles,
        kind=kinds,
        tags=tags,
        symbol=printable(finding.symbol),
        place=printable(summary.place(finding)),
        message=printable(finding.message),
        before=list(map(printable, sides[0])),
        after=list(map(printable, sides[1])),
        facts=[(name, printable(text)) for name, text in (*facts, ("about", summary.provenance(finding)))],
        places=list(map(printable, finding.affected if finding.affected != (finding.path,) else ())),
    )
