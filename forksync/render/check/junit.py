"""JUnit XML: a failure for each finding that fails the gate, and a skipped case for each other error or warning."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.policy.finding import Status
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.junit import JUnitCase, draw


def render(result: CheckResult) -> str:
    return draw("forksync", _cases(result))


def _cases(result: CheckResult) -> Iterator[JUnitCase]:
    sections, failing = summary.Sections.of(result), {finding.id for finding in result.failing}
    for profile, seen in result.coverage.items():
        line = summary.coverage_line(seen)
        yield JUnitCase(suite="forksync", name=profile, output=line, attributes={"classname": "forksync.coverage"})
    for finding in (*sections.new, *sections.known):
        case = JUnitCase(
            suite="forksync",
            name=f"{finding.symbol} ({finding.id})",
            output=f"{summary.place(finding)}: {summary.plain(finding)}",
            attributes={"classname": f"forksync.{finding.rule}", "file": finding.path, "line": str(finding.line)},
        )
        if finding.id in failing:
            yield replace(
                case, outcome="failure", message=finding.message, outcome_attributes={"type": finding.severity}
            )
        else:
            why = f"{finding.severity}, below the gate's level" if finding.status is Status.NEW else finding.status
            yield replace(case, outcome="skipped", message=f"{why}: {finding.message}")
