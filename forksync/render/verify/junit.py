"""`verify` as JUnit XML: a suite for each kind of client."""

from xml.etree.ElementTree import Element, SubElement

from forksync.clients.results import ClientResult, ClientStatus, VerifyReport
from forksync.render.kernels.junit import document
from forksync.render.text import one_line, printable
from forksync.render.verify import summary


def render(report: VerifyReport) -> str:
    suites: dict[str, Element] = {}
    for result in report.results:
        name = f"clients.{result.kind}"
        suite = suites.setdefault(name, Element("testsuite", name=name))
        case = SubElement(suite, "testcase", classname=name, name=one_line(summary.name_of(result)))
        if tag := _outcome_tag(result):
            message = one_line(f"{summary.status_of(result)}: {result.reason}")
            SubElement(case, tag, message=message).text = printable(result.output)
    return document("forksync verify", suites.values())


def _outcome_tag(result: ClientResult) -> str | None:
    if result.fails or result.incomplete:
        return "failure" if result.fails else "error"
    return None if result.status in (ClientStatus.IDENTICAL, ClientStatus.COMPILES) else "skipped"
