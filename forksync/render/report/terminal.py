"""The merge report for a terminal: the advice and the costs first, then the advised merge in detail."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from forksync.merge.report.result import MergeCost, ReportResult
from forksync.render.check import summary
from forksync.render.check.terminal import finding_in_full
from forksync.render.layout import grid
from forksync.render.report import words
from forksync.render.text import one_line

_ROWS = 8


def render(result: ReportResult) -> RenderableType:
    parts: list[RenderableType] = [Text(words.headline(result), "bold"), Text(one_line(words.advice(result)))]
    parts += [Text(f"  {one_line(command)}", "bold green")] if (command := words.command(result)) else []
    parts += [Text(one_line(line))] if (line := summary.drop_in_line(result.check)) else []
    parts += ["", _table(words.MERGE_COLUMNS, [words.merge_row(m) for m in result.merges])] if result.merges else []
    parts += ["", grid([*summary.tree_rows(result.check), *(("note", note) for note in result.notes)])]
    seen: set[str] = set()
    for merge in result.merges:
        parts += _merge(merge, seen, in_full=merge is result.advised)
    parts += [*_fixes(result), *_twins(result)]
    if rows := words.area_rows(result):
        parts += [
            *_title(f"Upstream's API changes up to {result.changes_up_to}"),
            _table(words.AREA_COLUMNS, rows[:_ROWS]),
            *_more(rows),
        ]
    if result.touching:
        lines = [
            f"  {f.rule} {f.symbol}" + (f", used in {f.affected[0]}" if f.affected else "") for f in result.touching
        ]
        parts += [*_title("Those that touch the fork"), _lines(lines[:_ROWS]), *_more(lines)]
    parts += [*_title("The fork's divergence"), grid(words.divergence_rows(result))]
    if result.waivers:
        parts += [*_title("Waivers about to expire"), _lines([words.waiver_line(waiver) for waiver in result.waivers])]
    if result.kernels:
        runs = [
            (run.status, f"{run.kernel} on {run.device or run.target} {run.reason or ''}") for run in result.kernels
        ]
        parts += [*_title("Kernels"), grid(runs)]
    if len(result.trend) > 1:
        parts += [*_title("Trend"), _table(words.TREND_COLUMNS, [words.trend_row(point) for point in result.trend])]
    return Group(*parts)


def _merge(merge: MergeCost, seen: set[str], *, in_full: bool) -> Iterator[RenderableType]:
    """What an earlier target had too is only counted."""
    yield from _title(f"Merging {merge.target}")
    files = [conflict for conflict in merge.left if in_full or conflict.path not in seen]
    findings = [finding for finding in merge.to_mend if in_full or finding.id not in seen]
    rows = [("automatic", words.automatic(merge) or "nothing")]
    rows += [("for a person", f"{conflict.path}: {conflict.explanation}") for conflict in files]
    if not in_full:
        rows += [("semantic", f"{summary.place(finding)}: {finding.message}") for finding in findings]
    if repeated := len(merge.left) + len(merge.to_mend) - len(files) - len(findings):
        rows.append(("as above", f"{repeated:,} more files and semantic conflicts"))
    rows += [row for row in words.incoming_rows(merge) if in_full or row[1] not in seen]
    seen |= {text for _, text in rows}
    rows += [("method", line) for line in words.method(merge) if line not in seen]
    yield grid(rows)
    for finding in findings if in_full else ():
        yield from ("", finding_in_full(finding))
    seen |= {*(conflict.path for conflict in files), *(finding.id for finding in findings), *words.method(merge)}


def _fixes(result: ReportResult) -> Iterator[RenderableType]:
    fixes = result.upstream_fixes
    yield from _title("Upstream's fixes that the fork lacks") if fixes or result.base_patches else ()
    yield from [Text(one_line(line))] if (line := words.patches_line(result)) else []
    shown = max(_ROWS, sum(fix.reaches_backend for fix in fixes))
    traits = map(words.fix_traits, fixes)
    rows = [(fix.commit[:9], fix.subject + f"  [{text}]" * bool(text)) for fix, text in zip(fixes, traits, strict=True)]
    yield from (grid(rows[:shown]), *_more(rows, shown)) if rows else ()
    yield from [Text(f"  {command}", "bold green")] if (command := words.pick_command(result)) else []


def _twins(result: ReportResult) -> Iterator[RenderableType]:
    drifted = [twin for twin in result.twins if twin.missed]
    yield from _title("Copies that lack upstream's changes") if drifted else ()
    for twin in drifted[:_ROWS]:
        yield Text(one_line(f"{twin.path} {words.twin_line(twin)}"))
        rows = [(f"  {missed.commit[:9]}", words.missed_line(missed)) for missed in twin.missed]
        yield from (grid(rows[:_ROWS]), *_more(rows))
    yield from _more(drifted)


def _title(text: str) -> list[RenderableType]:
    return ["", Text(one_line(text), "bold underline")]


def _lines(lines: Sequence[str]) -> Text:
    return Text("\n".join(map(one_line, lines)))


def _more(rows: Sequence[object], shown: int = _ROWS) -> list[RenderableType]:
    return [Text(f"… and {len(rows) - shown:,} more (--format html)", "dim")] if len(rows) > shown else []


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="cyan")
    for at, column in enumerate(columns):
        table.add_column(column, justify="right" if at else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return table
