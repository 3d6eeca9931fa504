"""`verify` for a job summary."""

from collections.abc import Iterator

from forksync.clients.results import VerifyReport
from forksync.render.text import code, cut, escape, excerpt, fence, prose, within
from forksync.render.verify import summary


def render(report: VerifyReport) -> str:
    return within(list(_parts(report)), 60_000)


def _parts(report: VerifyReport) -> Iterator[str]:
    yield f"### Clients {escape(summary.headline(report))}\n\n"
    yield from (f"- {name}: {prose(cut(text, 400))}\n" for name, text in summary.context(report))
    for problem in summary.problems(report):
        yield f"\n**{escape(problem.label)}** {code(cut(problem.title, 400))}\n\n"
        yield from (f"- {name}: {prose(cut(text, 800))}\n" for name, text in problem.rows)
        yield "\n" + fence("\n".join(excerpt(problem.output, 12, 160)), "diff") + "\n" if problem.output else ""
    yield "\n| client | status | |\n|---|---|---|\n" if report.results else ""
    for result in sorted(report.results, key=summary.order):
        name, remark = code(summary.name_of(result), cell=True), escape(cut(summary.remark(result), 200))
        yield f"| {name} | {summary.status_of(result)} | {remark} |\n"
    yield "\n#### Changed code that no client reached\n\n" if report.unreached else ""
    yield from (f"- {code(cut(summary.place(item), 300))}: {escape(item.reason)}\n" for item in report.unreached)
