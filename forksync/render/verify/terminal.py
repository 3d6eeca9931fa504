"""`verify` for a terminal: the verdict, each problem once, the clients, and the code that none of them reaches."""

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.clients.results import VerifyReport
from forksync.render.layout import Row, Rows, grid
from forksync.render.text import excerpt, one_line
from forksync.render.verify import summary

_STYLES = {"PASS": "bold green", "FAIL": "bold red"}
_WITH_OUTPUT, _UNREACHED = 3, 30


def render(report: VerifyReport) -> RenderableType:
    verdict = Text(summary.headline(report), _STYLES.get(summary.verdict(report), "bold yellow"))
    parts: list[RenderableType] = [verdict, "", grid(summary.context(report))]
    outputs = 0
    for problem in summary.problems(report):
        outputs += bool(problem.output)
        lines = [Row(text=line, style="dim") for line in excerpt(problem.output, 12)] if outputs <= _WITH_OUTPUT else []
        heading = Row([(problem.label, "bold red"), (f" {one_line(problem.title)}", "bold")])
        parts += ["", Rows([heading, *(row.indented() for row in (*grid(problem.rows).rows, *lines))])]
    if results := sorted(report.results, key=summary.order):
        rows = [
            (summary.status_of(r), f"{summary.name_of(r)}: {summary.remark(r)}".removesuffix(": ")) for r in results
        ]
        parts += ["", Text("Clients", "bold underline"), grid(rows)]
    if report.unreached:
        parts += ["", Text(f"Changed code that no client reached ({len(report.unreached):,})", "bold underline")]
        parts += [Rows([Row(text=one_line(f"{summary.place(c)}: {c.reason}")) for c in report.unreached[:_UNREACHED]])]
        more = len(report.unreached) - _UNREACHED
        parts += [Text(f"… and {more:,} more  (--format json)", "dim")] if more > 0 else []
    parts += [Text(""), verdict] if report.exit_status else []
    return Group(*parts)
