"""Markdown for a job summary or a pull-request comment."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.policy.finding import Finding, Severity
from forksync.policy.result import CheckResult, ProvedPatch
from forksync.render.check import summary
from forksync.render.check.items import Item, items_of, rows_of
from forksync.render.check.lists import indented
from forksync.render.check.steps import next_steps
from forksync.render.difference import code_lines, text_of
from forksync.render.markdown import drawn, fitted, left_out
from forksync.render.text import code, count, cut, escape, fence, prose

MARKER = "<!-- forksync -->"
"""The first line, by which a workflow finds the comment to update."""
_IN_FULL, _OPEN_PATCH, _OPEN_ROWS, _WITHOUT_OVERVIEW = 10, 60, 15, 3
_ICONS = {Severity.ERROR: "❌", Severity.WARNING: "⚠️", Severity.NOTE: "📝"}


def render(result: CheckResult) -> str:
    sections = summary.Sections.of(result)
    return fitted(lambda rows: _blocks(result, sections, rows, min(rows, _IN_FULL)))


def _blocks(result: CheckResult, sections: summary.Sections, rows: int, in_full: int) -> Iterator[str]:
    yield f"{MARKER}\n## {_outcome(result)}: {summary.verdict(result)}"
    if headline := summary.drop_in_line(result):
        yield escape(cut(headline, 600))
    steps, items = next_steps(result), items_of(sections.new)
    yield from (f"**Next:** {code(step.command)} {step.purpose}." for step in steps[:1])
    if len(items) > _WITHOUT_OVERVIEW:
        yield from _overview(result)
    if line := summary.not_checked_line(result):
        yield f"**Not checked:** {_cell(line, 600)}."
    yield from (f"{name.capitalize()}: {_cell(text, 600)}." for name, text in summary.coverage_rows(result))
    for item in items[:in_full]:
        yield from _in_full(item, rows // 10, summary.waive_command(result, item.first))
    rest = [finding for item in items[in_full:] for finding in item.findings]
    yield from _table("More new findings", rest, rows, is_open=not result.passed and len(rest) <= _OPEN_ROWS)
    if result.patch:
        yield from _patch(result.patch, rows * 100)
    if steps[1:]:
        yield "\n".join(f"- {code(step.command)} {step.purpose}." for step in steps[1:])
    yield from _table("Fixed by this change", result.mended, rows // 4, is_open=len(result.mended) <= 10)
    yield from _table("Config, baseline and waivers", sections.policy, rows // 4)
    yield from _table("Existing, baselined and waived", sections.known, rows // 8)
    yield from drawn(list(summary.programs(result, is_folded=True)), rows)
    facts = list(summary.tree_rows(replace(result, not_checked=())))
    for profile, seen in result.coverage.items():
        areas = result.parity.get(profile)
        parity = f"; parity {summary.overall_parity(areas).percent}%" if areas else ""
        facts.append((profile, summary.coverage_line(seen) + parity))
    if sections.notes:
        facts.append(("notes", f"{len(sections.notes):,}: {summary.by_rule(sections.notes)}"))
    if sections.lag:
        facts.append(("lag", summary.lag_line(sections.lag)))
    lines = [f"| {_cell(name)} | {_cell(text, 500)} |" for name, text in facts]
    yield from _details("Trees and coverage", "| | |\n|---|---|", lines[:30], len(lines[30:]))


def _outcome(result: CheckResult) -> str:
    """Return the verdict for the heading. A change of which nothing could be checked gets no tick."""
    if not result.passed:
        return "❌ forksync failed"
    since = result.trees.get("since")
    is_idle = (
        since is not None and since.digest == result.trees["fork"].digest and not (result.clients or result.kernels)
    )
    return "⚪ forksync found no header to check" if is_idle and result.not_checked else "✅ forksync passed"


def _overview(result: CheckResult) -> Iterator[str]:
    """Summarise a large change in a table, with one row for each thing that its author must do."""
    lines = ["| this change | findings | in | what to do |\n|---|---|---|---|"]
    for title, findings in summary.concerns(result):
        names = list(dict.fromkeys(code(cut(f.path.rpartition("/")[2], 80), cell=True) for f in findings))
        fixable = sum(finding.fixable for finding in findings)
        todo = f"`forksync fix` has an edit for {'all' if fixable == len(findings) else fixable}. " if fixable else ""
        if fixable < len(findings):
            others = Counter(finding.mend for finding in findings if finding.mend and not finding.fixable)
            todo += "".join(prose(mend, cell=True) for mend, _ in others.most_common(1))
        cells = (_cell(title), summary.by_severity(findings), summary.listed(names), todo)
        lines.append(f"| {_ICONS[findings[0].severity]} {' | '.join(cells)} |")
    yield "\n".join(lines)


def _in_full(item: Item, rows: int, waive: str | None) -> Iterator[str]:
    finding = item.first
    yield f"### {_ICONS[finding.severity]} {code(finding.rule)} {code(cut(finding.symbol, 300))}"
    yield f"{code(cut(summary.place(finding), 500))}: {prose(cut(finding.message, 1000))}"
    yield from diff_block(finding)
    details = [f"- **{name}:** {prose(cut(text, 800))}" for name, text in summary.facts(finding)]
    if waive:
        details.append(f"- **or accept it:** {code(waive)}")
    yield "\n".join([*details, f"- {escape(cut(summary.provenance(finding), 400))}"])
    if item.others:
        yield f"<details><summary>and {item.others_title}</summary>"
        yield "\n".join(line for other in item.others[:rows] for line in _other(item, other))
        yield from left_out(len(item.others[rows:]))
        yield "</details>"


def _patch(patch: ProvedPatch, room: int) -> Iterator[str]:
    """Show the patch whole or not at all, since a reader would apply a truncated one."""
    title, text = f"A proved patch for {count(len(patch.replacements), 'finding')}", patch.text.replace("\r\n", "\n")
    yield f"<details{' open' * (len(text.splitlines()) <= _OPEN_PATCH)}><summary>{title}</summary>"
    if patch.for_backend:
        yield "\n".join(f"- {prose(cut(note, 600))}" for note in patch.for_backend[:_IN_FULL])
    else:
        yield "The backend compiles the same tokens as before."
    yield (
        fence(text.removesuffix("\n"), "diff")
        if len(text) <= room
        else "It is too long to show; `forksync fix` prints it."
    )
    yield "</details>"


def _other(item: Item, other: Finding) -> Iterator[str]:
    """A bullet with only what the item's first finding does not say."""
    first = item.first
    name = "" if other.symbol == first.symbol else f" {code(cut(other.symbol, 160))}"
    own = [other.message] if other.message != first.message else []
    own += [f"{label} {text}" for label, text in summary.facts(other) if (label, text) not in summary.facts(first)]
    remarks = "".join(f"; {prose(cut(text, 400))}" for text in own)
    yield f"- {code(cut(summary.place(other), 200))}{name}, id {code(other.id)}{remarks}"
    yield from map(indented, diff_block(other) if item.has_its_own_edit(other) else ())


def diff_block(finding: Finding) -> Iterator[str]:
    if lines := code_lines(finding.before, finding.after, most=8, width=400):
        yield fence("\n".join(f"{sign} {text_of(line)}" for sign, line in lines), "diff")


def _table(title: str, findings: Sequence[Finding], limit: int, is_open: bool = False) -> Iterator[str]:
    if findings:
        items, head = rows_of(findings), "| rule | what | where | id |\n|---|---|---|---|"
        lines, omitted = list(map(_row, items[:limit])), sum(len(item.findings) for item in items[limit:])
        yield from _details(f"{title}: {summary.by_severity(findings)}", head, lines, omitted, is_open)


def _row(item: Item) -> str:
    finding, others = item.first, f" and {item.others_title}" if item.others else ""
    names = summary.listed([code(cut(symbol, 160), cell=True) for symbol in item.symbols], 5)
    what = f"{names}: {prose(cut(finding.message, 300), cell=True)}"
    where = code(cut(summary.place(finding), 200), cell=True) + others
    return f"| {_ICONS[finding.severity]} {code(finding.rule)} | {what} | {where} | {code(finding.id)} |"


def _details(title: str, head: str, lines: Sequence[str], omitted: int, is_open: bool = False) -> Iterator[str]:
    yield f"<details{' open' if is_open else ''}><summary>{title}</summary>"
    if lines:
        yield "\n".join([head, *lines])
    yield from left_out(omitted)
    yield "</details>"


def _cell(text: str | None, length: int = 200) -> str:
    return escape(cut(text or "", length))
