"""What every report of kernel results says, as plain text."""

from dataclasses import dataclass

from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.render.text import one_line

_COLUMNS = ("kernel", "status", "error", "hash", "median", "against base")
_NAMES_SHOWN = 4


@dataclass(frozen=True)
class ResultTable:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Detail:
    """A reason that one or more kernels share."""

    kernels: str
    reason: str
    output: str


def verdict(report: KernelReport) -> str:
    if report.exit_status:
        return "INCOMPLETE" if report.problems else "FAIL"
    return "PASS" if any(result.status is KernelStatus.PASSED for result in report.results) else "NOT RUN"


def headline(report: KernelReport) -> str:
    return f"{verdict(report)}: {report.summary}"


def place(result: KernelResult) -> str:
    return one_line(f"{result.target} on {result.device}" if result.device else result.target)


def context(report: KernelReport) -> list[str]:
    trees = {"Fork": report.fork, "Base": report.base}
    lines = [
        f"{role}: {tree.label}" + (f" at {tree.commit[:9]}" if tree.commit else "")
        for role, tree in trees.items()
        if tree
    ]
    lines += [f"Compiler: {version}" for version in dict.fromkeys(report.toolchains.values())]
    return lines + ([f"Shards: {', '.join(map(str, report.shards))}"] if report.shards else [])


def tables(report: KernelReport) -> list[ResultTable]:
    """A table for each target and device. A kernel that was not run joins its target's first."""
    first_run = {result.target: result for result in reversed(report.results) if result.device}
    groups: dict[str, list[list[str]]] = {}
    for result in report.results:
        title = place(result if result.device else first_run.get(result.target, result))
        groups.setdefault(title, []).append(list(map(one_line, _row(result))))
    return [_without_empty_columns(title, rows) for title, rows in groups.items()]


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


def details(report: KernelReport) -> list[Detail]:
    """Each reason once, failures first."""
    groups: dict[tuple[str, str], list[KernelResult]] = {}
    for result in sorted(report.results, key=lambda result: not result.status.is_failure):
        if lines := remarks(result):
            groups.setdefault((result.target, one_line("; ".join(lines))), []).append(result)
    return [_detail(results, reason) for (_, reason), results in groups.items()]


def _detail(results: list[KernelResult], reason: str) -> Detail:
    names, first = [result.kernel for result in results], results[0]
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    output = "" if first.expected_failure else first.output
    if first.drop_in and first.drop_in.ptx == "different":
        output = f"{output}\n{first.drop_in.detail}".strip()
    return Detail(one_line(f"{', '.join(names[:_NAMES_SHOWN])}{more} ({first.target})"), reason, output)


def _without_empty_columns(title: str, rows: list[list[str]]) -> ResultTable:
    shown = [column for column in range(len(_COLUMNS)) if any(row[column] for row in rows)]
    cells = [[row[column] for column in shown] for row in rows]
    return ResultTable(title, [_COLUMNS[column] for column in shown], cells)


def _row(result: KernelResult) -> tuple[str, ...]:
    time = "" if result.median_ms is None else f"{result.median_ms:.3g} ms"
    against = []
    if drop_in := result.drop_in:
        compared = (("PTX", drop_in.ptx), ("output", drop_in.outputs))
        against = [f"{what} {comparison}" for what, comparison in compared if comparison != "not-compared"]
        against += [f"base {drop_in.base_status}"] if drop_in.base_status.is_failure or not against else []
    return (
        result.kernel,
        "expected failure" if result.expected_failure else result.status,
        "" if result.max_error is None else f"{result.max_error:.2g}",
        result.output_hash or "",
        f"{time} ({result.slowdown:g}x)" if result.slowdown else time,
        ", ".join(against),
    )
