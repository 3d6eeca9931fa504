"""Draws findings as Markdown, in full or as the rows of a table."""

from collections.abc import Iterator

from forksync.policy.finding import Finding, Severity
from forksync.render.check import summary
from forksync.render.difference import code_lines, text_of
from forksync.render.document import InBrief, InFull
from forksync.render.items import Item
from forksync.render.text import code, count, cut, escape, fence, prose

ICONS = {Severity.ERROR: "❌", Severity.WARNING: "⚠️", Severity.NOTE: "📝"}


def in_full(block: InFull) -> Iterator[str]:
    item, finding = block.item, block.item.first
    yield f"### {ICONS[finding.severity]} {code(finding.rule)} {code(cut(finding.symbol, 300))}"
    yield f"{code(cut(summary.place(finding), 500))}: {prose(cut(finding.message, 1000))}"
    yield from diff_block(finding)
    details = [f"- **{name}:** {prose(cut(text, 800))}" for name, text in summary.facts(finding)]
    if block.waive_command:
        details.append(f"- **or accept it:** {code(block.waive_command)}")
    yield "\n".join([*details, f"- {escape(cut(summary.provenance(finding), 400))}"])
    if item.others:
        shown = item.others[: block.most_others]
        yield f"<details><summary>and {item.others_title}</summary>"
        yield "\n".join(line for other in shown for line in _other(item, other))
        yield from left_out(len(item.others) - len(shown))
        yield "</details>"


def in_brief(block: InBrief) -> Iterator[str]:
    shown, omitted = block.shown_and_omitted
    tag = "<details>" if block.is_folded else "<details open>"
    yield f"{tag}<summary>{block.title}: {summary.by_severity(block.rows)}</summary>"
    if shown:
        yield "\n".join(["| rule | what | where | id |\n|---|---|---|---|", *map(_row, shown)])
    yield from left_out(len(omitted), block.rest)
    yield "</details>"


def left_out(number: int, rest: str = "--format json") -> Iterator[str]:
    if number > 0:
        yield f"{count(number, 'more row')} left out; `{rest}` has them all."


def indented(block: str) -> str:
    """Indent a block so that Markdown makes it part of the bullet above."""
    return "\n".join(f"  {line}" for line in block.split("\n"))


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


def _row(item: Item) -> str:
    finding, others = item.first, f" and {item.others_title}" if item.others else ""
    names = summary.listed([code(cut(symbol, 160), cell=True) for symbol in item.symbols], 5)
    what = f"{names}: {prose(cut(finding.message, 300), cell=True)}"
    where = code(cut(summary.place(finding), 200), cell=True) + others
    return f"| {ICONS[finding.severity]} {code(finding.rule)} | {what} | {where} | {code(finding.id)} |"
