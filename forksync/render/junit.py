"""Draws test cases as JUnit XML."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from forksync.render.text import one_line, printable

_COUNTED = {"failures": "failure", "errors": "error", "skipped": "skipped"}


@dataclass(frozen=True, kw_only=True)
class JUnitCase:
    suite: str
    name: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    """How the case ended, or None if it passed."""
    message: str = ""
    output: str = ""
    attributes: Mapping[str, str] = field(default_factory=dict)
    outcome_attributes: Mapping[str, str] = field(default_factory=dict)


def draw(name: str, cases: Iterable[JUnitCase]) -> str:
    suites: dict[str, Element] = {}
    for case in cases:
        suite = suites.setdefault(case.suite, Element("testsuite", name=case.suite))
        attributes = {"classname": case.suite, "name": case.name, **case.attributes}
        element = SubElement(suite, "testcase", {key: one_line(text) for key, text in attributes.items()})
        if case.outcome:
            outcome = SubElement(element, case.outcome, dict(case.outcome_attributes), message=one_line(case.message))
        if case.outcome in ("failure", "error"):
            outcome.text = printable(case.output)
        elif case.output:
            SubElement(element, "system-out").text = printable(case.output)
    root = Element("testsuites", name=name)
    for suite in suites.values():
        suite.set("tests", str(len(suite)))
        suite.attrib |= {attribute: str(len(suite.findall(f"testcase/{tag}"))) for attribute, tag in _COUNTED.items()}
        root.append(suite)
    for attribute in ("tests", "failures", "errors"):
        root.set(attribute, str(sum(int(suite.attrib[attribute]) for suite in root)))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'
