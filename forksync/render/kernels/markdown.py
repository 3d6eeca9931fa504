"""Kernel results for a job summary."""

from collections.abc import Iterator

from forksync.kernels.results import KernelReport
from forksync.render.kernels import summary
from forksync.render.text import code, cut, escape, excerpt, fence, prose, within


def render(report: KernelReport, limit: int = 60_000) -> str:
    """At most `limit` characters: what does not fit is left out, with a count."""
    return within(list(_parts(report)), limit)


def _parts(report: KernelReport) -> Iterator[str]:
    yield f"### Kernels {escape(summary.headline(report))}\n\n"
    yield from (f"**Not done:** {prose(cut(problem, 600))}\n\n" for problem in report.problems)
    yield from (f"{prose(line)}\n\n" for line in (*summary.context(report), *report.notes))
    for detail in summary.details(report):
        log = fence("\n".join(excerpt(detail.output, 20, 200)))
        folded = f"<details><summary>Output</summary>\n\n{log}\n\n</details>\n\n" if detail.output else ""
        yield f"**{escape(detail.kernels)}**: {prose(cut(detail.reason, 600))}\n\n{folded}"
    for table in summary.tables(report):
        yield f"\n#### {escape(table.title)}\n\n| {' | '.join(table.header)} |\n|{'---|' * len(table.header)}\n"
        yield from (f"| {code(row[0], cell=True)} | {' | '.join(map(escape, row[1:]))} |\n" for row in table.rows)
