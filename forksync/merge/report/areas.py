"""Rolls upstream's API changes up by area, with what touches the fork first."""

import dataclasses
import posixpath
from collections.abc import Sequence

from forksync.merge.report.result import Area
from forksync.merge.semantic.uses import Uses
from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin, Severity

_AREA_DEPTH = 2


def touching(findings: Sequence[Finding], uses: Uses, semantic: Sequence[Finding]) -> list[Finding]:
    """Return upstream's changes to code that the fork uses or has also changed, with those places in `affected`."""
    collisions = [finding for finding in findings if finding.category is Category.COLLISION]
    touched = []
    for change in (finding for finding in findings if finding.origin is Origin.UPSTREAM):
        places = [f"{edit.path}:{edit.line}" for edit in collisions if _collides(edit, change)]
        # The text shows that the fork uses a template, but not which of its specialisations.
        is_specialisation = change.symbol.endswith(">") and "operator" not in change.symbol
        if change.before and not is_specialisation:
            used = [f"{use.path}:{use.line}" for use in uses.of(change) if uses.resolves_to(use, change)]
            conflicts = (conflict for conflict in semantic if change.symbol in conflict.symbol.split(", "))
            places += used or [f"{conflict.path}:{conflict.line}" for conflict in conflicts]
        if places:
            touched.append(dataclasses.replace(change, affected=tuple(dict.fromkeys(places))))
    return sorted(touched, key=lambda f: ((f.impact or f.severity).rank, -len(f.affected), f.path, f.line, f.id))


def _collides(edit: Finding, change: Finding) -> bool:
    """Whether both concern one declaration. A change that no profile compiles can be matched only by name."""
    is_same_name = change.rule == "branch_changed" and (edit.path, edit.symbol) == (change.path, change.symbol)
    return is_same_name or change.subject == digest("lag", edit.subject)


def area_of(path: str, roots: Sequence[str]) -> str:
    root = max((root for root in roots if path.startswith(root + "/")), key=len, default="")
    folders = posixpath.dirname(path.removeprefix(root).lstrip("/")).split("/")
    return "/".join(folders[:_AREA_DEPTH]) or root or "."


def by_area(findings: Sequence[Finding], touched: Sequence[Finding], roots: Sequence[str]) -> list[Area]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.origin is Origin.UPSTREAM:
            groups.setdefault(area_of(finding.path, roots), []).append(finding)
    ids = {finding.id for finding in touched}
    areas = [
        Area(
            area=name,
            changes=len(group),
            breaking=sum(finding.impact is Severity.ERROR for finding in group),
            touching=sum(finding.id in ids for finding in group),
        )
        for name, group in groups.items()
    ]
    return sorted(areas, key=lambda area: (-area.touching, -area.breaking, -area.changes, area.area))
