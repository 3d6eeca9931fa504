"""The terminal report of `check` and `diff`: the verdict and the worst findings first, the rest rolled up."""

from collections.abc import Collection, Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from forksync.policy.finding import Category, Finding, Severity, Status
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.check.formats import Listing
from forksync.render.layout import Row, Rows, Span, grid
from forksync.render.text import count, cut, excerpt, one_line

_COLOURS = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold blue"}
_IN_FULL = 10
_IN_BRIEF = {Severity.ERROR: 50, Severity.WARNING: 10, Severity.NOTE: 10}
_LISTINGS = {Severity.ERROR: Listing.ERRORS, Severity.WARNING: Listing.WARNINGS, Severity.NOTE: Listing.NOTES}
_CODE_LINES = 4


def report(result: CheckResult, listed: Collection[Listing] = ()) -> RenderableType:
    wanted = set(Listing) if Listing.ALL in listed else set(listed)
    sections = summary.Sections.of(result)
    coverage = [(profile, summary.coverage_line(seen)) for profile, seen in result.coverage.items()]
    headline = [Text(one_line(line))] if (line := summary.drop_in_line(result)) else []
    parts: list[RenderableType] = [_verdict(result), *headline, "", grid([*summary.tree_rows(result), *coverage])]
    parts += _new(sections.new, wanted)
    parts += _brief("Fixed by this change", result.mended, None if Listing.NOTES in wanted else 10)
    parts += _brief("Config, baseline and waivers", sections.policy, None if Listing.NOTES in wanted else 5)
    parts += _kernels(result)
    if result.clients:
        parts += ["", Text("Clients", "bold underline"), grid((run.status, run.client) for run in result.clients)]
    for listing, title, findings in (
        (Listing.KNOWN, "Existing, baselined and waived", sections.known),
        (Listing.NOTES, "Notes", sections.notes),
        (Listing.LAG, "Lag", sections.lag),
    ):
        parts += _brief(title, findings, None) if listing in wanted else ()
    parts += _parity(result) if Listing.PARITY in wanted else ()
    parts += _not_compared(result) if Listing.COVERAGE in wanted else ()
    if rolled_up := list(_rolled_up(result, sections, wanted)):
        parts += ["", grid(rolled_up)]
    if sections.new:
        steps = [("explain", f"forksync explain {sections.new[0].id}")]
        steps += [("next", step)] if (step := summary.verify_step(result)) else []
        steps += [("accept one", command)] if (command := summary.waive_command(result)) else []
        steps += [("accept all", "forksync baseline")] if command and "since" not in result.trees else []
        parts += ["", grid(steps), "", _verdict(result)]
    return Group(*parts)


def finding_in_full(finding: Finding, code_lines: int = _CODE_LINES) -> Rows:
    body = [Row(text=one_line(finding.message))]
    if finding.symbol not in finding.message and finding.symbol != finding.path:
        body.insert(0, Row(text=one_line(finding.symbol), style="bold"))
    for sign, colour, text in (("- ", "red", finding.before), ("+ ", "green", finding.after)):
        body += [Row([(sign, colour)], line, colour) for line in excerpt(text, code_lines, width=100 * code_lines)]
    body += [*grid(summary.facts(finding)).rows, Row(text=one_line(summary.provenance(finding)), style="dim")]
    return Rows([Row(_heading(finding)), *(row.indented() for row in body)])


def _verdict(result: CheckResult) -> Text:
    word, style = ("PASS", "bold green") if result.passed else ("FAIL", "bold red")
    return Text.assemble((word, style), "  ", (summary.verdict(result), "bold"))


def _heading(finding: Finding) -> list[Span]:
    status = "" if finding.status is Status.NEW else f" ({finding.status})"
    impact = " (breaking)" if finding.impact is Severity.ERROR else ""
    level = (finding.severity.value, _COLOURS[finding.severity])
    return [level, (f"{status}{impact} ", ""), (finding.rule, "bold"), (f" {one_line(summary.place(finding))}", "")]


def _new(findings: Sequence[Finding], wanted: set[Listing]) -> Iterator[RenderableType]:
    first = _varied(findings, _IN_FULL)
    shown = {finding.id for finding in first}
    rest = [finding for finding in findings if finding.id not in shown]
    in_full = first + [finding for finding in rest if _LISTINGS[finding.severity] in wanted]
    yield Rows([row for finding in in_full for row in (Row(), *finding_in_full(finding).rows)])
    for level, listing in _LISTINGS.items():
        if listing not in wanted:
            others = [finding for finding in rest if finding.severity is level]
            title = f"{'More ' if first and first[-1].severity is level else ''}{level}s".capitalize()
            yield from _brief(title, others, _IN_BRIEF[level], listing)


def _varied(findings: Sequence[Finding], number: int) -> list[Finding]:
    """The worst few, preferring at most two of each rule."""
    seen: dict[str, int] = {}
    turn = {}
    for finding in findings:
        turn[finding.id] = seen[finding.rule] = seen.get(finding.rule, 0) + 1
    return sorted(findings, key=lambda finding: (finding.severity.rank, turn[finding.id] > 2))[:number]


def _brief(
    title: str, findings: Sequence[Finding], limit: int | None, option: Listing = Listing.NOTES
) -> Iterator[RenderableType]:
    if findings:
        yield from ("", Text(f"{title} ({len(findings):,})", "bold underline"))
        yield Rows([_brief_row(finding) for finding in findings[:limit]])
        if limit is not None and (rest := findings[limit:]):
            yield Text(f"… and {len(rest):,} more: {summary.by_rule(rest)}  (--list {option})", "dim")


def _brief_row(finding: Finding) -> Row:
    symbol_says_little = finding.category is Category.POLICY or finding.symbol == finding.path
    subject = finding.message if symbol_says_little else finding.symbol
    evidence = f"  {cut(one_line(finding.evidence), 100)}" if finding.evidence else ""
    return Row([*_heading(finding), (f"  {one_line(subject)}  ", ""), (finding.id, "dim"), (evidence, "")])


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


def _parity(result: CheckResult) -> Iterator[RenderableType]:
    for profile, areas in result.parity.items():
        table = Table("area", box=None, pad_edge=False)
        for column in ("parity", "declarations", "missing", "different", "stubbed", "broken"):
            table.add_column(column, justify="right")
        for row in (*areas, summary.overall_parity(areas)):
            numbers = (row.total, row.missing, row.different, row.stubbed, row.broken)
            table.add_row(Text(one_line(row.area)), f"{row.percent}%", *(f"{number:,}" for number in numbers))
        yield from ("", Text(f"Parity under {one_line(profile)}", "bold underline"), table)


def _not_compared(result: CheckResult) -> Iterator[RenderableType]:
    for profile, seen in result.coverage.items():
        if seen.not_compared:
            yield from ("", Text(f"Not compared under {one_line(profile)}", "bold underline"))
            yield Rows([Row(text=one_line(f"{path}: {seen.reasons.get(path, '')}")) for path in seen.not_compared])


def _kernels(result: CheckResult) -> Iterator[RenderableType]:
    if result.kernels:
        yield from ("", Text("Kernels", "bold underline"))
        yield grid(
            (run.status, f"{run.kernel} on {run.device or run.target}" + (f": {run.reason}" if run.reason else ""))
            for run in result.kernels
        )
