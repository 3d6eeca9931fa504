"""Kernel results as JUnit XML: a suite for each target and device, and one for the runner's problems."""

from collections.abc import Iterable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.render.kernels import summary
from forksync.render.text import one_line, printable

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def render(report: KernelReport) -> str:
    suites: dict[str, Element] = {}

    def add_case(suite: str, name: str, seconds: float = 0) -> Element:
        parent = suites.setdefault(suite, Element("testsuite", name=suite))
        return SubElement(parent, "testcase", classname=suite, name=name, time=f"{seconds:.6f}")

    for result in report.results:
        case = add_case(f"kernels.{summary.place(result)}", one_line(result.kernel), (result.median_ms or 0) / 1000)
        if tag := _outcome_tag(result):
            SubElement(case, tag, message=one_line(f"{result.status}: {result.reason}")).text = printable(result.output)
        elif remarks := summary.remarks(result):
            SubElement(case, "system-out").text = printable("\n".join(remarks))
    for number, problem in enumerate(report.problems, 1):
        SubElement(add_case("kernels.runner", f"problem {number}"), "error", message=one_line(problem))
    return document("forksync kernels", suites.values())


def document(name: str, suites: Iterable[Element]) -> str:
    """The suites under one root, with their counts."""
    root = Element("testsuites", name=name)
    for suite in suites:
        suite.set("tests", str(len(suite)))
        suite.attrib |= {attribute: str(len(suite.findall(f"testcase/{tag}"))) for attribute, tag in _COUNTED.items()}
        root.append(suite)
    for attribute in ("tests", "failures", "errors"):
        root.set(attribute, str(sum(int(suite.attrib[attribute]) for suite in root)))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _outcome_tag(result: KernelResult) -> str | None:
    if result.fault == "runner":
        return "error"
    if result.status.is_failure:
        return "failure"
    return None if result.status is KernelStatus.PASSED else "skipped"
