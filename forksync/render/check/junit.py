"""JUnit XML: a failure for each finding that fails the gate, and a skipped case for each other error or warning."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forksync.policy.finding import Status
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.text import one_line, printable


def render(result: CheckResult) -> str:
    sections, failing = summary.Sections.of(result), {finding.id for finding in result.failing}
    suite = Element("testsuite", name="forksync")
    for profile, seen in result.coverage.items():
        case = SubElement(suite, "testcase", classname="forksync.coverage", name=one_line(profile))
        SubElement(case, "system-out").text = summary.coverage_line(seen)
    for finding in (*sections.new, *sections.known):
        name = one_line(f"{finding.symbol} ({finding.id})")
        case = SubElement(suite, "testcase", classname=f"forksync.{finding.rule}", name=name)
        case.attrib |= {"file": one_line(finding.path), "line": str(finding.line)}
        details = printable(f"{summary.place(finding)}: {summary.plain(finding)}")
        if finding.id in failing:
            SubElement(case, "failure", type=finding.severity.value, message=one_line(finding.message)).text = details
        else:
            why = f"{finding.severity}, below the gate's level" if finding.status is Status.NEW else finding.status
            SubElement(case, "skipped", message=one_line(f"{why}: {finding.message}"))
            SubElement(case, "system-out").text = details
    skipped = len(sections.new) + len(sections.known) - len(failing)
    totals = {"tests": str(len(suite)), "failures": str(len(failing)), "errors": "0"}
    suite.attrib |= {**totals, "skipped": str(skipped)}
    root = Element("testsuites", totals, name="forksync")
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
