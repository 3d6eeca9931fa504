"""Kernel results as a document."""

from collections.abc import Iterator

from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.render import machine_code
from forksync.render.check.summary import listed
from forksync.render.document import (
    Block,
    Grid,
    Output,
    Paragraph,
    Section,
    Title,
    Tone,
    section,
    verdict_tone,
)
from forksync.render.markdown import draw
from forksync.render.text import at_commit, one_line

_COLUMNS = ("kernel", "status", "error", "hash", "median", "against base")
_NAMES_SHOWN = 4


def document(report: KernelReport) -> Iterator[Block]:
    yield Title(f"Kernels {headline(report)}", verdict_tone(verdict(report)))
    for role, tree in {"Fork": report.fork, "Base": report.base}.items():
        if tree:
            yield Paragraph(f"{role}: {at_commit(tree.label, tree.commit)}", Tone.QUIET)
    yield from (Paragraph(f"Compiler: {version}", Tone.QUIET) for version in dict.fromkeys(report.toolchains.values()))
    if report.shards:
        yield Paragraph(f"Shards: {', '.join(map(str, report.shards))}", Tone.QUIET)
    yield from (Paragraph(f"Not done: {problem}", Tone.DOUBTFUL) for problem in report.problems)
    yield from map(Paragraph, report.notes)
    yield from (*machine_code.sections(report.machine_code), *_tables(report), *_reasons(report))


def verdict(report: KernelReport) -> str:
    if report.exit_status:
        return "INCOMPLETE" if report.problems else "FAIL"
    return "PASS" if any(result.status is KernelStatus.PASSED for result in report.results) else "NOT RUN"


def headline(report: KernelReport) -> str:
    return f"{verdict(report)}: {report.summary}"


def place(result: KernelResult) -> str:
    return one_line(f"{result.target} on {result.device}" if result.device else result.target)


def remarks(result: KernelResult) -> list[str]:
    lines = [result.reason] if result.reason else []
    if result.slowdown:
        lines.append(f"it takes {result.slowdown:g} times its stored time")
    if result.drop_in and result.drop_in.ptx == "different":
        lines.append("its PTX differs from base's")
    if result.fault == "base":
        lines.append("it fails in the same way against base")
    elif result.drop_in and result.drop_in.base_status.is_failure:
        lines.append(result.drop_in.detail.partition("\n")[0])
    return lines


def _tables(report: KernelReport) -> Iterator[Section]:
    """Yield a table for each target and device. A kernel that was not run goes in its target's first table."""
    first_run = {result.target: result for result in reversed(report.results) if result.device}
    groups: dict[str, list[tuple[str, ...]]] = {}
    for result in report.results:
        title = place(result if result.device else first_run.get(result.target, result))
        groups.setdefault(title, []).append(_row(result))
    for title, rows in groups.items():
        shown = [column for column in range(len(_COLUMNS)) if any(row[column] for row in rows)]
        header, *cells = ([row[column] for column in shown] for row in (_COLUMNS, *rows))
        yield Section(title, [Grid(header, cells)])


def _reasons(report: KernelReport) -> Iterator[Section]:
    """Yield one section for each distinct reason, with the kernels that share it. Failures come first."""
    groups: dict[tuple[str, str], list[KernelResult]] = {}
    for result in sorted(report.results, key=lambda result: not result.status.is_failure):
        if lines := remarks(result):
            groups.setdefault((result.target, one_line("; ".join(lines))), []).append(result)
    for (target, reason), results in groups.items():
        first, names = results[0], listed([result.kernel for result in results], _NAMES_SHOWN)
        output = "" if first.expected_failure else first.output
        if first.drop_in and first.drop_in.ptx == "different":
            output = f"{output}\n{first.drop_in.detail}".strip()
        yield from section(f"{names} ({target})", Paragraph(reason), Output(output))


def _row(result: KernelResult) -> tuple[str, ...]:
    time = "" if result.median_ms is None else f"{result.median_ms:.3g} ms"
    against = []
    if drop_in := result.drop_in:
        compared = (("PTX", drop_in.ptx), ("output", drop_in.outputs))
        against = [f"{what} {comparison}" for what, comparison in compared if comparison != "not-compared"]
        if drop_in.base_status.is_failure or not against:
            against.append(f"base {drop_in.base_status}")
    return (
        result.kernel,
        "expected failure" if result.expected_failure else result.status,
        "" if result.max_error is None else f"{result.max_error:.2g}",
        result.output_hash or "",
        f"{time} ({result.slowdown:g}x)" if result.slowdown else time,
        ", ".join(against),
    )


def markdown(result: KernelReport) -> str:
    return draw(document(result))
