"""The terminal report of `check` and `diff`: the verdict and the worst findings first, the rest rolled up."""

from collections.abc import Collection, Iterator, Sequence

from forksync.policy import ratchet
from forksync.policy.finding import Finding, Severity
from forksync.policy.result import CheckResult
from forksync.render import machine_code
from forksync.render.check import summary
from forksync.render.check.formats import Listing
from forksync.render.check.steps import next_steps
from forksync.render.document import (
    Block,
    Facts,
    Grid,
    InBrief,
    InFull,
    Paragraph,
    Section,
    Steps,
    Title,
    section,
    verdict_tone,
)
from forksync.render.items import items_of
from forksync.render.text import count

_IN_FULL = 10
_IN_BRIEF = {Severity.ERROR: 40, Severity.WARNING: 10, Severity.NOTE: 10}
_OTHERS = 12
_LISTINGS = {Severity.ERROR: Listing.ERRORS, Severity.WARNING: Listing.WARNINGS, Severity.NOTE: Listing.NOTES}


def document(result: CheckResult, listed: Collection[Listing] = (), options: Sequence[str] = ()) -> Iterator[Block]:
    """Yield the report. `options` are the options that named the trees, for the suggested commands."""
    wanted = set(Listing) if Listing.ALL in listed else set(listed)
    sections, steps = summary.Sections.of(result), next_steps(result, options)
    word, has_all_notes = "PASS" if result.passed else "FAIL", Listing.NOTES in wanted
    verdict = Title(f"{word}  {summary.verdict(result)}", verdict_tone(word))
    yield from (verdict, Paragraph(summary.drop_in_line(result) or ""), Steps(steps[:1], "next"))
    yield Facts([*summary.tree_rows(result), *summary.coverage_rows(result)])
    yield from _new(result, sections.new, wanted, options)
    yield InBrief("Fixed by this change", result.mended, None if has_all_notes else 10, "--list notes")
    yield InBrief("Config, baseline and waivers", sections.policy, None if has_all_notes else 5, "--list notes")
    yield from machine_code.sections(result.machine_code)
    yield from summary.projects(result, is_folded=False)
    yield from summary.programs(result, is_folded=False)
    yield from _asked_for(result, sections, wanted)
    yield Facts(list(_rolled_up(result, sections, wanted)))
    if steps:
        yield from (Steps(steps), verdict)


def _new(
    result: CheckResult, findings: Sequence[Finding], wanted: set[Listing], options: Sequence[str]
) -> Iterator[Block]:
    items, rest = items_of(findings), list[Finding]()
    for number, item in enumerate(items):
        is_wanted = _LISTINGS[item.first.severity] in wanted
        if is_wanted or number < _IN_FULL:
            command = summary.waive_command(result, item.first, options) if item.first.rule in ratchet.RULES else None
            yield InFull(item, None if is_wanted else _OTHERS, command)
        else:
            rest += item.findings
    for level, listing in _LISTINGS.items():
        has_shown_some = any(item.first.severity is level for item in items[:_IN_FULL])
        title = f"More {level}s" if has_shown_some else f"{level}s".capitalize()
        yield InBrief(
            title, [finding for finding in rest if finding.severity is level], _IN_BRIEF[level], f"--list {listing}"
        )


def _asked_for(result: CheckResult, sections: summary.Sections, wanted: set[Listing]) -> Iterator[Block]:
    for listing, title, findings in (
        (Listing.KNOWN, "Existing, baselined and waived", sections.known),
        (Listing.NOTES, "Notes", sections.notes),
        (Listing.LAG, "Lag", sections.lag),
    ):
        if listing in wanted:
            yield InBrief(title, findings)
    if Listing.PARITY in wanted:
        yield from _parity(result)
    if Listing.COVERAGE in wanted:
        yield from _coverage(result)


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
