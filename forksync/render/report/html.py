"""The merge report as one page that needs no other file."""

import base64
import hashlib
from collections.abc import Iterator
from importlib import resources
from typing import Any

import jinja2

from forksync.merge.report.result import ReportResult
from forksync.policy.finding import Finding, Origin, Severity
from forksync.render.check import summary
from forksync.render.report import charts, words
from forksync.render.text import cut, printable

_CODE_LENGTH = 1500


def render(result: ReportResult) -> str:
    files = resources.files(__package__)
    template, style, script = (
        files.joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["number"] = "{:,}".format
    divergence = words.divergence(result)
    months = [(f"{point.date:%b %Y}", point) for point in result.trend]
    page = environment.from_string(template).render(
        result=result,
        words=words,
        summary=summary,
        frame=charts,
        errors=sum(finding.severity is Severity.ERROR for finding in divergence),
        warnings=sum(finding.severity is Severity.WARNING for finding in divergence),
        cost_chart=charts.chart([(m.target, (len(m.left), len(m.to_mend))) for m in result.merges], labels=7),
        lag_chart=charts.chart([(month, (point.lag_commits,)) for month, point in months], labels=5),
        divergence_chart=charts.chart([(month, (point.changed_lines,)) for month, point in months], labels=5),
        findings=list(_rows(result)),
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return printable(page)


def _rows(result: ReportResult) -> Iterator[dict[str, Any]]:
    """The findings for the page's search, each once, with the groups that it belongs to."""
    rows: dict[str, dict[str, Any]] = {}

    def add(finding: Finding, group: str) -> None:
        rows.setdefault(finding.id, _row(finding))["groups"].append(group)

    for merge in result.merges:
        for finding in merge.semantic:
            add(finding, f"merging {merge.target}")
    for finding in words.divergence(result):
        add(finding, "the fork's divergence")
    for finding in result.touching:
        add(finding, "upstream changes that touch the fork")
    for finding in result.check.findings:
        if finding.origin is Origin.UPSTREAM:
            add(finding, "all upstream changes")
    yield from sorted(rows.values(), key=lambda row: Severity(row["severity"]).rank)


def _row(finding: Finding) -> dict[str, Any]:
    facts = [*summary.facts(finding), ("about", summary.provenance(finding))]
    return {
        "groups": [],
        "severity": finding.severity.value,
        "breaking": finding.impact is Severity.ERROR,
        "status": finding.status.value,
        "rule": finding.rule,
        "symbol": printable(finding.symbol),
        "place": printable(summary.place(finding)),
        "message": printable(finding.message),
        "before": printable(cut(finding.before, _CODE_LENGTH)),
        "after": printable(cut(finding.after, _CODE_LENGTH)),
        "facts": [(name, printable(text)) for name, text in facts if finding.impact is None or name != "mend"],
    }
