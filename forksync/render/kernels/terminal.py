"""Kernel results for a terminal."""

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.kernels.results import KernelReport
from forksync.render.kernels import summary
from forksync.render.layout import Row, Rows, plain_table
from forksync.render.text import excerpt, one_line

_STATUS_STYLES = {"passed": "green", "failed": "bold red", "build-failed": "bold red"}
_VERDICT_STYLES = {"PASS": "bold green", "FAIL": "bold red"}


def render(report: KernelReport) -> RenderableType:
    style = _VERDICT_STYLES.get(summary.verdict(report), "bold yellow")
    parts: list[RenderableType] = [Text(f"Kernels {summary.headline(report)}", style)]
    parts += [Text(one_line(line), "dim") for line in summary.context(report)]
    for results in summary.tables(report):
        table = plain_table(*results.header)
        for kernel, status, *cells in results.rows:
            table.add_row(Text(kernel), Text(status, _STATUS_STYLES.get(status, "")), *map(Text, cells))
        parts += [Text(""), Text(results.title, "bold"), table]
    for detail in summary.details(report):
        parts += [Text(""), Text(detail.kernels, "bold"), Rows([Row(text=detail.reason).indented()])]
        parts += [Text(f"    {line}", "dim", no_wrap=True, overflow="ellipsis") for line in excerpt(detail.output, 14)]
    closing = [Text(one_line(note)) for note in report.notes]
    closing += [Text(f"Not done: {one_line(problem)}", "bold yellow") for problem in report.problems]
    return Group(*parts, *([Text(""), *closing] if closing else []))
