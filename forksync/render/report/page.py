"""The merge report as a document: the advice and the costs first, then the advised merge in detail."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.merge.report.result import MergeCost, ReportResult
from forksync.render import machine_code
from forksync.render.check import summary
from forksync.render.document import (
    Block,
    CommandLine,
    Facts,
    Grid,
    Paragraph,
    PlaceList,
    Section,
    Title,
    Tone,
    section,
)
from forksync.render.markdown import draw
from forksync.render.report import words

MARKER = "<!-- forksync report -->"
"""The first line of the Markdown, by which the workflow finds the issue to update."""
_ROWS, _REST = 10, "--format html"


def document(result: ReportResult) -> Iterator[Block]:
    yield Title(words.headline(result))
    yield Paragraph(words.advice(result), Tone.STRONG)
    yield CommandLine(words.command(result) or "")
    yield Paragraph(summary.drop_in_line(result.check) or "")
    yield Grid(words.MERGE_COLUMNS, list(map(words.merge_row, result.merges)), has_numbers=True)
    notes = [("note", note) for note in result.notes]
    yield Facts([("base", words.base_name(result)), ("as of", str(result.date)), *notes])
    seen: set[str] = set()
    for merge in result.merges:
        is_advised = merge is result.advised
        yield from section(f"Merging {merge.target}", *_merge(merge, seen, is_advised), is_folded=not is_advised)
    yield from (*_fixes(result), *_twins(result))
    areas = Grid(words.AREA_COLUMNS, words.area_rows(result), has_numbers=True, most=_ROWS, rest=_REST)
    yield from section(f"Upstream's API changes up to {result.changes_up_to}", areas)
    touching = [(f"{f.rule} {f.symbol}", f"used in `{f.affected[0]}`" if f.affected else "") for f in result.touching]
    yield from section("Those that touch the fork", PlaceList(touching, _ROWS, _REST))
    yield from section("The fork's divergence", Facts(list(words.divergence_rows(result))))
    yield from section("Waivers about to expire", *(Paragraph(words.waiver_line(waiver)) for waiver in result.waivers))
    yield from machine_code.sections(result.machine_code)
    yield from summary.programs(replace(result.check, kernels=result.kernels), is_folded=False)
    if len(result.trend) > 1:
        trend = Grid(words.TREND_COLUMNS, list(map(words.trend_row, result.trend)), has_numbers=True)
        yield Section("Trend", [trend], is_folded=True)


def _merge(merge: MergeCost, seen: set[str], in_full: bool) -> list[Block]:
    """Describe one merge. Unless `in_full`, what an earlier target in `seen` had too is only counted."""
    files = [conflict for conflict in merge.left if in_full or conflict.path not in seen]
    findings = [finding for finding in merge.to_mend if in_full or finding.id not in seen]
    rows = [("automatic", words.automatic(merge) or "nothing")]
    rows += [("for a person", f"`{conflict.path}`: {conflict.explanation}") for conflict in files]
    if not in_full:
        rows += [("semantic", f"`{summary.place(finding)}`: {finding.message}") for finding in findings]
    if repeated := len(merge.left) + len(merge.to_mend) - len(files) - len(findings):
        rows.append(("as above", f"{repeated:,} more files and semantic conflicts"))
    rows += [row for row in words.incoming_rows(merge) if in_full or row[1] not in seen]
    rows += [("method", line) for line in words.method(merge) if line not in seen]
    seen.update((text for _, text in rows), (conflict.path for conflict in files), (finding.id for finding in findings))
    return [Facts(rows), *(findings if in_full else ())]


def _fixes(result: ReportResult) -> Iterator[Section]:
    fixes = result.upstream_fixes
    rows = [(fix.commit[:9], fix.subject, words.fix_traits(fix)) for fix in fixes]
    most = max(_ROWS, sum(fix.reaches_backend for fix in fixes))
    yield from section(
        "Upstream's fixes that the fork lacks",
        Paragraph(words.patches_line(result) or ""),
        Grid(("commit", "subject", "notes"), rows, most=most, rest=_REST),
        CommandLine(words.pick_command(result) or ""),
    )


def _twins(result: ReportResult) -> Iterator[Section]:
    drifted, blocks = [twin for twin in result.twins if twin.missed], list[Block]()
    for twin in drifted[:_ROWS]:
        rows = [(missed.commit[:9], words.missed_line(missed)) for missed in twin.missed]
        blocks += [Paragraph(f"`{twin.path}` {words.twin_line(twin)}"), PlaceList(rows, _ROWS, _REST)]
    if len(drifted) > _ROWS:
        blocks.append(Paragraph(f"… and {len(drifted) - _ROWS:,} more  ({_REST})", Tone.QUIET))
    yield from section("Copies that lack upstream's changes", *blocks)


def markdown(result: ReportResult) -> str:
    return f"{MARKER}\n{draw(document(result))}"
