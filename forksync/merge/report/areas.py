"""Rolls upstream's API changes up by area, with what touches the fork first."""

import dataclasses
import posixpath
from collections.abc import Sequence

from forksync.merge.report.result import Area
from forksync.merge.semantic.uses import Uses
from forksync.policy.finding import Category, Finding, Origin, Severity

_AREA_DEPTH = 2


def touching(findings: Sequence[Finding], uses: Uses, semantic: Sequence[Finding]) -> list[Finding]:
    """Collisions, and the changes to what the fork's own code uses, each with the places in `affected`."""
    touched = [finding for finding in findings if finding.category is Category.COLLISION]
    for change in findings:
        # The text shows that the fork uses a template, but not which of its specialisations.
        is_specialisation = change.symbol.endswith(">") and "operator" not in change.symbol
        if change.origin is Origin.UPSTREAM and change.before and not is_specialisation:
            places = [f"{use.path}:{use.line}" for use in uses.of(change)]
            conflicts = (conflict for conflict in semantic if change.symbol in conflict.symbol.split(", "))
            places = places or [f"{conflict.path}:{conflict.line}" for conflict in conflicts]
            touched += [dataclasses.replace(change, affected=tuple(dict.fromkeys(places)))] if places else []
    return sorted(touched, key=lambda f: ((f.impact or f.severity).rank, -len(f.affected), f.path, f.line, f.id))


def by_area(findings: Sequence[Finding], touched: Sequence[Finding], roots: Sequence[str]) -> list[Area]:
    groups: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.origin is Origin.UPSTREAM or finding.category is Category.COLLISION:
            root = max((root for root in roots if finding.path.startswith(root + "/")), key=len, default="")
            folders = posixpath.dirname(finding.path.removeprefix(root).lstrip("/")).split("/")
            groups.setdefault("/".join(folders[:_AREA_DEPTH]) or root or ".", []).append(finding)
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
