"""Kernel results for a terminal, as Markdown, as JUnit XML and as JSON."""

import json
from collections.abc import Callable
from xml.etree import ElementTree

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from forksync.kernels.results import KernelReport, KernelResult, KernelStatus, to_json
from forksync.render.text import code, cut, escape, excerpt, fence, one_line, printable, prose

COLUMNS = ("kernel", "target", "device", "status", "error", "hash", "median", "against base")
_STYLES = {"passed": "green", "failed": "bold red", "build-failed": "bold red"}
_NAMES_SHOWN = 4


def headline(report: KernelReport) -> str:
    statuses = {result.status for result in report.results}
    verdict = {2: "INCOMPLETE", 1: "FAIL"}.get(report.exit_status)
    verdict = verdict or ("PASS" if KernelStatus.PASSED in statuses else "NOT RUN")
    return f"{verdict}: {report.summary}"


def rows(report: KernelReport) -> list[tuple[str, ...]]:
    """Plain text under `COLUMNS`."""
    return [tuple(map(one_line, _row(result))) for result in report.results]


def terminal(report: KernelReport) -> RenderableType:
    colour = {"PASS": "bold green", "FAIL": "bold red"}.get(headline(report).partition(":")[0], "bold yellow")
    parts: list[RenderableType] = [Text(f"Kernels {headline(report)}", colour)]
    parts += [Text(one_line(line), "dim") for line in _context(report)]
    for title, header, body in _tables(report):
        table = Table(*header, box=None, pad_edge=False, header_style="dim")
        for column in table.columns:
            column.overflow = "fold"
        for row in body:
            table.add_row(*(Text(cell, _STYLES.get(cell, "") if at == 1 else "") for at, cell in enumerate(row)))
        parts += [Text(""), Text(title, "bold"), table]
    for title, reason, output in _details(report):
        parts += [Text(""), Text(title, "bold"), Padding(Text(reason), (0, 0, 0, 2), expand=False)]
        parts += [Text(f"    {line}", "dim", no_wrap=True, overflow="ellipsis") for line in excerpt(output, 14)]
    closing = [Text(one_line(note)) for note in report.notes]
    closing += [Text(f"Not done: {one_line(problem)}", "bold yellow") for problem in report.problems]
    return Group(*parts, *([Text(""), *closing] if closing else []))


def markdown(report: KernelReport, limit: int = 60_000) -> str:
    """At most `limit` characters: what does not fit is left out, with a count."""
    blocks = [f"### Kernels {escape(headline(report))}\n\n"]
    blocks += [f"**Not done:** {prose(cut(problem, 600))}\n\n" for problem in report.problems]
    blocks += [f"{prose(line)}\n\n" for line in (*_context(report), *report.notes)]
    details = []
    for title, reason, output in _details(report):
        log = fence("\n".join(excerpt(output, 20, 200)))
        folded = f"<details><summary>Output</summary>\n\n{log}\n\n</details>\n\n" if output else ""
        details.append(f"**{escape(title)}**: {prose(cut(reason, 600))}\n\n{folded}")
    tables = []
    for title, header, body in _tables(report):
        tables.append(f"\n#### {escape(title)}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}\n")
        tables += [f"| {code(row[0], cell=True)} | {' | '.join(map(escape, row[1:]))} |\n" for row in body]
    text, parts = "", [*blocks, *details, *tables]
    for at, part in enumerate(parts):
        if len(text) + len(part) > limit - 100:
            return f"{text}\n{len(parts) - at:,} more rows are left out; the JSON has them all.\n"
        text += part
    return text


def junit_suites(report: KernelReport) -> list[ElementTree.Element]:
    suites: dict[str, ElementTree.Element] = {}

    def case(suite: str, name: str, tag: str | None, message: str, text: str = "", seconds: float = 0) -> None:
        parent = suites.setdefault(suite, ElementTree.Element("testsuite", name=suite))
        element = ElementTree.SubElement(parent, "testcase", classname=suite, name=name, time=f"{seconds:.6f}")
        if tag:
            ElementTree.SubElement(element, tag, message=one_line(message)).text = printable(text)
        elif message:
            ElementTree.SubElement(element, "system-out").text = printable(message)

    for result in report.results:
        tag = "failure" if result.status.is_failure else None if result.status is KernelStatus.PASSED else "skipped"
        message = f"{result.status}: {result.reason}" if tag else "\n".join(_remarks(result))
        suite, seconds = f"kernels.{_place(result)}", (result.median_ms or 0) / 1000
        case(
            suite,
            one_line(result.kernel),
            "error" if result.fault == "runner" else tag,
            message,
            result.output,
            seconds,
        )
    for number, problem in enumerate(report.problems, 1):
        case("kernels.runner", f"problem {number}", "error", problem)
    for element in suites.values():
        element.set("tests", str(len(element)))
        for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            element.set(attribute, str(len(element.findall(f"testcase/{tag}"))))
    return list(suites.values())


def junit(report: KernelReport) -> str:
    root = ElementTree.Element("testsuites", name="forksync kernels")
    root.extend(junit_suites(report))
    for attribute in ("tests", "failures", "errors"):
        root.set(attribute, str(sum(int(suite.attrib[attribute]) for suite in root)))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


TEXT_FORMATS: dict[str, Callable[[KernelReport], str]] = {
    "json": lambda report: json.dumps(to_json(report), indent=2) + "\n",
    "markdown": markdown,
    "junit": junit,
}


def _row(result: KernelResult) -> tuple[str, ...]:
    time = "" if result.median_ms is None else f"{result.median_ms:.3g} ms"
    against = []
    if drop_in := result.drop_in:
        compared = (("PTX", drop_in.ptx), ("output", drop_in.outputs))
        against = [f"{what} {verdict}" for what, verdict in compared if verdict != "not-compared"]
        against += [f"base {drop_in.base_status}"] if drop_in.base_status.is_failure or not against else []
    return (
        result.kernel,
        result.target,
        result.device or "",
        "expected failure" if result.expected_failure else result.status,
        "" if result.max_error is None else f"{result.max_error:.2g}",
        result.output_hash or "",
        f"{time} ({result.slowdown:g}x)" if result.slowdown else time,
        ", ".join(against),
    )


def _place(result: KernelResult) -> str:
    return one_line(f"{result.target} on {result.device}" if result.device else result.target)


def _tables(report: KernelReport) -> list[tuple[str, list[str], list[list[str]]]]:
    """A table for each target and device, less its empty columns. What was not run joins the target's first."""
    groups: dict[str, list[tuple[str, ...]]] = {}
    for result, row in zip(report.results, rows(report), strict=True):
        ran = (other for other in report.results if other.target is result.target and other.device)
        groups.setdefault(_place(result if result.device else next(ran, result)), []).append(row)
    tables = []
    for title, body in groups.items():
        shown = [0, *(at for at in range(3, len(COLUMNS)) if any(row[at] for row in body))]
        tables.append((title, [COLUMNS[at] for at in shown], [[row[at] for at in shown] for row in body]))
    return tables


def _context(report: KernelReport) -> list[str]:
    trees = {"Fork": report.fork, "Base": report.base}
    lines = [f"{name}: {t.label}" + (f" at {t.commit[:9]}" if t.commit else "") for name, t in trees.items() if t]
    lines += [f"Compiler: {version}" for version in dict.fromkeys(report.toolchains.values())]
    return lines + ([f"Shards: {', '.join(f'{s.index}/{s.count}' for s in report.shards)}"] if report.shards else [])


def _remarks(result: KernelResult) -> list[str]:
    remarks = [result.reason] if result.reason else []
    if result.slowdown:
        remarks.append(f"it takes {result.slowdown:g} times its stored time")
    if result.drop_in and result.drop_in.ptx == "different":
        remarks.append("its PTX differs from base's")
    if result.fault == "base":
        remarks.append("it fails in the same way against base")
    elif result.drop_in and result.drop_in.base_status.is_failure:
        remarks.append(result.drop_in.detail.partition("\n")[0])
    return remarks


def _details(report: KernelReport) -> list[tuple[str, str, str]]:
    """Each reason once, failures first: whom it concerns, the reason, and the output behind it."""
    groups: dict[tuple[str, str], list[KernelResult]] = {}
    for result in sorted(report.results, key=lambda result: not result.status.is_failure):
        if remarks := _remarks(result):
            groups.setdefault((result.target, one_line("; ".join(remarks))), []).append(result)
    details = []
    for (target, reason), results in groups.items():
        names, first = [result.kernel for result in results], results[0]
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        output = "" if first.expected_failure else first.output
        if first.drop_in and first.drop_in.ptx == "different":
            output = f"{output}\n{first.drop_in.detail}".strip()
        details.append((one_line(f"{', '.join(names[:_NAMES_SHOWN])}{more} ({target})"), reason, output))
    return details
