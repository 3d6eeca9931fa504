"""The terminal report of `check` and `diff`: the verdict and the worst findings first, the rest rolled up."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.policy import ratchet
from forksync.policy.finding import Category, Finding, Severity
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.check.findings import LISTINGS, heading, item_in_full
from forksync.render.check.formats import Listing
from forksync.render.check.items import Item, items_of, rows_of
from forksync.render.check.steps import NextStep, next_steps
from forksync.render.document import Facts, Grid, Paragraph, Section, section
from forksync.render.layout import Row, Rows, grid
from forksync.render.terminal import draw
from forksync.render.text import count, cut, one_line

_IN_FULL = 10
_IN_BRIEF = {Severity.ERROR: 40, Severity.WARNING: 10, Severity.NOTE: 10}
_OTHERS = 12


def report(result: CheckResult, listed: Collection[Listing] = (), options: Sequence[str] = ()) -> RenderableType:
    """Draw the report. `options` are the options that named the trees, for the suggested commands."""
    wanted = set(Listing) if Listing.ALL in listed else set(listed)
    sections, steps = summary.Sections.of(result), next_steps(result, options)
    parts: list[RenderableType] = [_verdict(result)]
    if line := summary.drop_in_line(result):
        parts.append(Text(one_line(line)))
    parts += [_steps(steps[:1], "next: ")]
    parts += ["", grid([*summary.tree_rows(result), *summary.coverage_rows(result)])]
    parts += _new(result, sections.new, wanted)
    parts += _brief("Fixed by this change", result.mended, None if Listing.NOTES in wanted else 10)
    parts += _brief("Config, baseline and waivers", sections.policy, None if Listing.NOTES in wanted else 5)
    parts += _drawn(summary.programs(result, is_folded=False))
    parts += _asked_for(result, sections, wanted)
    if rolled_up := list(_rolled_up(result, sections, wanted)):
        parts += ["", grid(rolled_up)]
    if steps:
        parts += ["", _steps(steps), "", _verdict(result)]
    return Group(*parts)


def _verdict(result: CheckResult) -> Text:
    word, style = ("PASS", "bold green") if result.passed else ("FAIL", "bold red")
    return Text.assemble((word, style), "  ", (summary.verdict(result), "bold"))


def _steps(steps: Sequence[NextStep], label: str = "") -> Rows:
    """A command is never wrapped, and its purpose is a comment, so that the line can be pasted."""
    width = min(max((len(step.command) for step in steps), default=0), 50)
    cells = ((one_line(step.command).ljust(width), f"  # {step.purpose}") for step in steps)
    return Rows([Row([(label, ""), (command, "bold cyan"), (purpose, "dim")]) for command, purpose in cells])


def _new(result: CheckResult, findings: Sequence[Finding], wanted: set[Listing]) -> Iterator[RenderableType]:
    items, rows, rest = items_of(findings), list[Row](), list[Finding]()
    for number, item in enumerate(items):
        is_wanted = LISTINGS[item.first.severity] in wanted
        if is_wanted or number < _IN_FULL:
            rows += [Row(), *item_in_full(item, None if is_wanted else _OTHERS)]
            if item.first.rule in ratchet.RULES and (command := summary.waive_command(result, item.first)):
                rows += _steps([NextStep(command, "accepts it")], "  ").rows
        else:
            rest += item.findings
    yield Rows(rows)
    for level, listing in LISTINGS.items():
        has_shown_some = any(item.first.severity is level for item in items[:_IN_FULL])
        title = f"{'More ' * has_shown_some}{level}s".capitalize()
        yield from _brief(title, [finding for finding in rest if finding.severity is level], _IN_BRIEF[level], listing)


def _brief(
    title: str, findings: Sequence[Finding], limit: int | None, option: Listing = Listing.NOTES
) -> Iterator[RenderableType]:
    """List the findings briefly. With a `limit`, related ones share a row; without, each has its own."""
    if findings:
        items = list(map(Item, findings)) if limit is None else rows_of(findings)
        yield from ("", Text(f"{title} ({len(findings):,})", "bold underline"))
        yield Rows([row for item in items[:limit] for row in _brief_rows(item)])
        if limit is not None and (rest := [finding for item in items[limit:] for finding in item.findings]):
            yield Text(f"… and {len(rest):,} more: {summary.by_rule(rest)}  (--list {option})", "dim")


def _brief_rows(item: Item) -> Iterator[Row]:
    finding = item.first
    says_little = finding.category is Category.POLICY or finding.symbol == finding.path
    names = summary.listed([cut(symbol, 160) for symbol in item.symbols], 5)
    name = "" if (says_little and not item.others) or names in finding.message else f"{names}: "
    others = f"  and {item.others_title}" if item.others else ""
    yield Row([*heading(finding), (f"  {finding.id}{others}", "dim")])
    evidence = f"; {cut(finding.evidence, 100)}" if finding.evidence else ""
    yield Row(text=one_line(f"{name}{cut(finding.message, 300)}{evidence}")).indented()


def _asked_for(result: CheckResult, sections: summary.Sections, wanted: set[Listing]) -> Iterator[RenderableType]:
    for listing, title, findings in (
        (Listing.KNOWN, "Existing, baselined and waived", sections.known),
        (Listing.NOTES, "Notes", sections.notes),
        (Listing.LAG, "Lag", sections.lag),
    ):
        if listing in wanted:
            yield from _brief(title, findings, None)
    if Listing.PARITY in wanted:
        yield from _drawn(_parity(result))
    if Listing.COVERAGE in wanted:
        yield from _drawn(_coverage(result))


def _rolled_up(result: CheckResult, sections: summary.Sections, wanted: set[Listing]) -> Iterator[tuple[str, str]]:
    parity = ", ".join(f"{name} {summary.overall_parity(areas).percent}%" for name, areas in result.parity.items())
    skipped = {path for seen in result.coverage.values() for path in seen.not_compared}
    for listing, text in (
        (Listing.KNOWN, summary.by_severity(sections.known)),
        (Listing.NOTES, sections.notes and f"{len(sections.notes):,}: {summary.by_rule(sections.notes, 3)}"),
        (Listing.LAG, sections.lag and summary.lag_line(sections.lag)),
        (Listing.PARITY, parity and f"{parity} of upstream's declarations"),
        (Listing.COVERAGE, skipped and f"{count(len(skipped), 'header')} not compared in some profile"),
    ):
        if text and listing not in wanted:
            yield listing.value, f"{text}  (--list {listing})"


def _drawn(sections: Iterable[Section]) -> list[RenderableType]:
    return [draw([part]) for part in sections]


def _parity(result: CheckResult) -> Iterator[Section]:
    columns = ("area", "parity", "declarations", "missing", "different", "stubbed", "broken")
    for profile, areas in result.parity.items():
        rows = []
        for row in (*areas, summary.overall_parity(areas)):
            numbers = (row.total, row.missing, row.different, row.stubbed, row.broken)
            rows.append((row.area, f"{row.percent}%", *(f"{number:,}" for number in numbers)))
        yield from section(f"Parity under {profile}", Grid(columns, rows, has_numbers=True))


def _coverage(result: CheckResult) -> Iterator[Section]:
    yield from section(
        "Coverage", Facts([(name, summary.coverage_line(seen)) for name, seen in result.coverage.items()])
    )
    for profile, seen in result.coverage.items():
        lines = (Paragraph(f"{path}: {seen.reasons.get(path, '')}") for path in seen.not_compared)
        yield from section(f"Not compared under {profile}", *lines)
