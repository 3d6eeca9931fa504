"""Draws findings for a terminal, in full or in brief."""

from collections.abc import Iterator
from itertools import accumulate

from forksync.policy.finding import Category, Finding, Severity, Status
from forksync.render.check import summary
from forksync.render.difference import all_lines, code_lines, text_of
from forksync.render.document import InBrief
from forksync.render.items import Item
from forksync.render.terminal.rows import Row, Rows, Span, grid
from forksync.render.text import cut, one_line

_COLOURS = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold blue"}
_CODE_COLOURS = {"-": "red", "+": "green", " ": "default"}


def finding_in_full(finding: Finding, *, whole_code: bool = False) -> Rows:
    return Rows(list(item_in_full(Item(finding), None, whole_code)))


def item_in_full(item: Item, most_others: int | None, whole_code: bool = False) -> Iterator[Row]:
    finding = item.first
    body = [Row(text=one_line(finding.message)), *_code(finding, whole_code)]
    if finding.symbol not in finding.message and finding.symbol != finding.path:
        body.insert(0, Row(text=one_line(finding.symbol), style="bold"))
    body += [*grid(summary.facts(finding)).rows, Row(text=one_line(summary.provenance(finding)), style="dim")]
    if item.others:
        body.append(Row(text=f"and {item.others_title}:"))
    for other in item.others[:most_others]:
        name = (
            ""
            if other.symbol == finding.symbol or other.path.endswith(f"/{other.symbol}")
            else f"  {cut(one_line(other.symbol), 100)}"
        )
        rows = [Row([(f"{one_line(summary.place(other))}{name}  ", ""), (other.id, "dim")])]
        if other.message != finding.message:
            rows.append(Row(text=one_line(other.message)).indented())
        if item.has_its_own_edit(other):
            rows += _code(other)
        rows += grid(fact for fact in summary.facts(other) if fact not in summary.facts(finding)).rows
        body += [row.indented() for row in rows]
    if most_others is not None and (rest := item.others[most_others:]):
        body.append(Row(text=f"  … and {len(rest):,} more  (--list {finding.severity}s)", style="dim"))
    yield from (Row(_heading(finding)), *(row.indented() for row in body))


def _code(finding: Finding, is_whole: bool = False) -> Iterator[Row]:
    sides = finding.before, finding.after
    for sign, line in all_lines(*sides) if is_whole else code_lines(*sides, most=4, width=400):
        ends = accumulate(len(run.text) for run in line)
        marks = [(end - len(run.text), end) for run, end in zip(line, ends, strict=True) if run.differs and all(sides)]
        yield Row([(f"{sign} ", _CODE_COLOURS[sign])], text_of(line), _CODE_COLOURS[sign], marks)


def _heading(finding: Finding) -> list[Span]:
    status = "" if finding.status is Status.NEW else f" ({finding.status})"
    impact = " (breaking)" if finding.impact is Severity.ERROR else ""
    level = (finding.severity.value, _COLOURS[finding.severity])
    return [level, (f"{status}{impact} ", ""), (finding.rule, "bold"), (f" {one_line(summary.place(finding))}", "")]


def in_brief(block: InBrief) -> Iterator[Row]:
    shown, omitted = block.shown_and_omitted
    yield Row(text=f"{block.title} ({len(block.rows):,})", style="bold underline")
    yield from (row for item in shown for row in _brief_rows(item))
    if omitted:
        yield Row(text=f"… and {len(omitted):,} more: {summary.by_rule(omitted)}  ({block.rest})", style="dim")


def _brief_rows(item: Item) -> Iterator[Row]:
    finding = item.first
    says_little = finding.category is Category.POLICY or finding.symbol == finding.path
    names = summary.listed([cut(symbol, 160) for symbol in item.symbols], 5)
    name = "" if (says_little and not item.others) or names in finding.message else f"{names}: "
    others = f"  and {item.others_title}" if item.others else ""
    yield Row([*_heading(finding), (f"  {finding.id}{others}", "dim")])
    evidence = f"; {cut(finding.evidence, 100)}" if finding.evidence else ""
    yield Row(text=one_line(f"{name}{cut(finding.message, 300)}{evidence}")).indented()
