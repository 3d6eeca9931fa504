"""The merge report as the body of an issue."""

from collections.abc import Iterator, Sequence

from forksync.merge.report.result import MergeCost, ReportResult
from forksync.policy.finding import Finding
from forksync.render.check import summary
from forksync.render.check.markdown import LIMIT_BYTES
from forksync.render.report import words
from forksync.render.text import code, count, cut, escape, fence, prose

MARKER = "<!-- forksync report -->"
"""The first line, by which the workflow finds the issue to update."""
# The workflow adds a link to the run.
_LIMIT_BYTES = LIMIT_BYTES - 1000


def render(result: ReportResult) -> str:
    rows = 60
    while True:
        page = "\n\n".join(_blocks(result, rows)) + "\n"
        if len(page.encode()) <= _LIMIT_BYTES or not rows:
            return page
        rows = rows * 3 // 4


def _blocks(result: ReportResult, rows: int) -> Iterator[str]:
    yield f"{MARKER}\n## {words.headline(result)}"
    yield f"**{escape(words.advice(result))}**"
    if command := words.command(result):
        yield fence(command, "sh")
    if drop_in := summary.drop_in_line(result.check):
        yield escape(cut(drop_in, 600))
    yield from _table(words.MERGE_COLUMNS, [words.merge_row(merge) for merge in result.merges], 50)
    yield f"The base is {code(words.base_name(result))}; the figures are as of {result.date}."
    yield from map(prose, result.notes)
    for merge in result.merges if rows else ():
        yield from _merge(merge, rows, is_open=merge is result.advised)
    yield from _lacking(result, rows)
    if result.areas:
        yield f"### Upstream's API changes up to {escape(result.changes_up_to)}"
        yield from _table(words.AREA_COLUMNS, words.area_rows(result), min(rows, 10))
        yield from _list([_change(finding) for finding in result.touching], min(rows, 15))
    yield "### The fork's divergence"
    yield from _list([f"**{escape(name)}:** {escape(text)}" for name, text in words.divergence_rows(result)], 20)
    if result.waivers:
        yield "### Waivers about to expire"
        yield from _list([escape(cut(words.waiver_line(waiver), 400)) for waiver in result.waivers], rows)
    if result.kernels:
        runs = sorted(result.kernels, key=lambda run: "failed" not in run.status)
        yield "### Kernels"
        cells = [(run.kernel, run.device or run.target, run.status, run.reason or "") for run in runs]
        yield from _table(("kernel", "device", "status", "reason"), cells, rows, numbers=False)
    if len(result.trend) > 1:
        yield "<details><summary>Trend</summary>"
        yield from _table(words.TREND_COLUMNS, [words.trend_row(point) for point in reversed(result.trend)], rows)
        yield "</details>"


def _lacking(result: ReportResult, rows: int) -> Iterator[str]:
    if result.upstream_fixes or result.base_patches:
        yield "### Upstream's fixes that the fork lacks"
        yield from [prose(line)] if (line := words.patches_line(result)) else []
        cells = [(fix.commit[:9], fix.subject, words.fix_traits(fix)) for fix in result.upstream_fixes]
        yield from _table(("commit", "subject", "notes"), cells, min(rows, 20), numbers=False)
        yield from [fence(cut(command, 2000), "sh")] if (command := words.pick_command(result)) else []
    drifted = [twin for twin in result.twins if twin.missed]
    yield from ["### Copies that lack upstream's changes"] if drifted else []
    for twin in drifted[:rows]:
        yield f"{code(cut(twin.path, 200))} {escape(cut(words.twin_line(twin), 300))}"
        lines = [f"{code(missed.commit[:9])} {escape(cut(words.missed_line(missed), 200))}" for missed in twin.missed]
        yield from _list(lines, min(rows, 8))
    yield from _left_out(drifted, rows)


def _merge(merge: MergeCost, rows: int, *, is_open: bool) -> Iterator[str]:
    tally = f"{count(len(merge.left), 'file')} for a person, {count(len(merge.to_mend), 'semantic conflict')}"
    # Markdown's escapes do not work inside <summary>, so the name goes in a paragraph.
    yield f"<details{' open' if is_open else ''}><summary>\n\n{code(merge.target)}: {tally}\n\n</summary>"
    yield from _list([f"{code(cut(c.path, 200))}: {prose(c.explanation)}" for c in merge.left], rows)
    if merge.to_mend:
        yield "Semantic conflicts:"
        yield from _list([_semantic(finding) for finding in merge.to_mend], rows)
    yield from _list([f"**{name}:** {escape(cut(text, 800))}" for name, text in words.incoming_rows(merge)], rows)
    if automatic := words.automatic(merge):
        yield f"Automatic: {escape(automatic)}."
    yield " ".join(prose(cut(line, 600)) for line in words.method(merge))
    yield "</details>"


def _semantic(finding: Finding) -> str:
    commit = f" (upstream {code(finding.commit[:9])})" if finding.commit else ""
    return f"{finding.severity} {code(cut(summary.place(finding), 200))}: {prose(cut(finding.message, 400))}{commit}"


def _change(finding: Finding) -> str:
    used = f", used in {code(cut(finding.affected[0], 200))}" if finding.affected else ""
    return f"{code(finding.rule)} {code(cut(finding.symbol, 200))}{used}"


def _list(items: Sequence[str], limit: int) -> Iterator[str]:
    if items:
        yield "\n".join(f"- {item}" for item in (*items[:limit], *_left_out(items, limit)))


def _table(columns: Sequence[str], rows: Sequence[Sequence[str]], limit: int, *, numbers: bool = True) -> Iterator[str]:
    if rows:
        rule = ["---", *(["---:" if numbers else "---"] * (len(columns) - 1))]
        cells = [columns, rule, *([escape(cut(cell, 200)) for cell in row] for row in rows[:limit])]
        yield "\n".join(f"| {' | '.join(row)} |" for row in cells)
        yield from _left_out(rows, limit)


def _left_out(items: Sequence[object], limit: int) -> list[str]:
    return [f"{len(items) - limit:,} more left out; the HTML page has them all."] if len(items) > limit else []
