"""A check as a document for a job summary or a pull-request comment."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from forksync.policy.result import CheckResult, ProvedPatch
from forksync.render import machine_code
from forksync.render.check import summary
from forksync.render.check.steps import next_steps
from forksync.render.document import (
    Block,
    Facts,
    Grid,
    InBrief,
    InFull,
    Paragraph,
    Patch,
    Section,
    Steps,
    Title,
    section,
)
from forksync.render.items import items_of
from forksync.render.markdown import fitted
from forksync.render.markdown.findings import ICONS
from forksync.render.text import count, cut

MARKER = "<!-- forksync -->"
"""The first line, by which a workflow finds the comment to update."""
_IN_FULL, _OPEN_PATCH, _OPEN_ROWS, _WITHOUT_OVERVIEW = 10, 60, 15, 3


def render(result: CheckResult) -> str:
    sections = summary.Sections.of(result)
    return f"{MARKER}\n{fitted(lambda rows: _document(result, sections, rows))}"


def _document(result: CheckResult, sections: summary.Sections, rows: int) -> Iterator[Block]:
    steps, items, in_full = next_steps(result), items_of(sections.new), min(rows, _IN_FULL)
    yield Title(f"{_outcome(result)}: {summary.verdict(result)}")
    yield from (Paragraph(summary.drop_in_line(result) or ""), Steps(steps[:1], "next"))
    if len(items) > _WITHOUT_OVERVIEW:
        yield Grid(("this change", "findings", "in", "what to do"), list(_overview(result)), has_code=True)
    not_checked = [("Not checked", line) for line in filter(None, [summary.not_checked_line(result)])]
    yield Facts([*not_checked, *((name.capitalize(), text) for name, text in summary.coverage_rows(result))])
    yield from machine_code.sections(result.machine_code)
    yield from (InFull(item, rows // 10, summary.waive_command(result, item.first)) for item in items[:in_full])
    rest = [finding for item in items[in_full:] for finding in item.findings]
    yield InBrief("More new findings", rest, rows, is_folded=result.passed or len(rest) > _OPEN_ROWS)
    if result.patch:
        yield _patch(result.patch)
    yield Steps(steps[1:])
    yield InBrief("Fixed by this change", result.mended, rows // 4, is_folded=len(result.mended) > 10)
    yield InBrief("Config, baseline and waivers", sections.policy, rows // 4)
    yield InBrief("Existing, baselined and waived", sections.known, rows // 8)
    yield from summary.projects(result, is_folded=result.command == "check")
    yield from summary.programs(result, is_folded=True)
    yield from section("Trees and coverage", Facts(list(_background(result, sections))), is_folded=True)


def _outcome(result: CheckResult) -> str:
    """Return the verdict for the heading. A change of which nothing could be checked gets no tick."""
    if not result.passed:
        return "❌ forksync failed"
    since = result.trees.get("since")
    is_idle = (
        since is not None and since.digest == result.trees["fork"].digest and not (result.clients or result.kernels)
    )
    return "⚪ forksync found no header to check" if is_idle and result.not_checked else "✅ forksync passed"


def _overview(result: CheckResult) -> Iterator[tuple[str, ...]]:
    """Summarise a large change, with one row for each thing that its author must do."""
    for title, findings in summary.concerns(result):
        names = list(dict.fromkeys(f"`{cut(finding.path.rpartition('/')[2], 80)}`" for finding in findings))
        fixable = sum(finding.fixable for finding in findings)
        todo = f"`forksync fix` has an edit for {'all' if fixable == len(findings) else fixable}. " if fixable else ""
        others = Counter(finding.mend for finding in findings if finding.mend and not finding.fixable)
        todo += "".join(mend for mend, _ in others.most_common(1))
        yield f"{ICONS[findings[0].severity]} {title}", summary.by_severity(findings), summary.listed(names), todo


def _patch(patch: ProvedPatch) -> Section:
    title, text = f"A proved patch for {count(len(patch.replacements), 'finding')}", patch.text.replace("\r\n", "\n")
    notes = patch.for_backend[:_IN_FULL] or ["The backend compiles the same tokens as before."]
    return Section(title, [*map(Paragraph, notes), Patch(text)], is_folded=len(text.splitlines()) > _OPEN_PATCH)


def _background(result: CheckResult, sections: summary.Sections) -> Iterator[tuple[str, str]]:
    yield from summary.tree_rows(replace(result, not_checked=()))
    for profile, seen in result.coverage.items():
        areas = result.parity.get(profile)
        parity = f"; parity {summary.overall_parity(areas).percent}%" if areas else ""
        yield profile, summary.coverage_line(seen) + parity
    if sections.notes:
        yield "notes", f"{len(sections.notes):,}: {summary.by_rule(sections.notes)}"
    if sections.lag:
        yield "lag", summary.lag_line(sections.lag)
