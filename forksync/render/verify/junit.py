"""`verify` as JUnit XML: a suite for each kind of client."""

from dataclasses import replace

from forksync.clients.results import ClientResult, ClientStatus, VerifyReport
from forksync.render.junit import JUnitCase, draw
from forksync.render.verify import page


def render(report: VerifyReport) -> str:
    cases = list(map(_case, report.results))
    if report.unfinished:
        cases.append(JUnitCase(suite="clients", name="the other clients", outcome="error", message=report.unfinished))
    return draw("forksync verify", cases)


def _case(result: ClientResult) -> JUnitCase:
    case = JUnitCase(suite=f"clients.{result.kind}", name=page.name_of(result))
    if result.status in (ClientStatus.IDENTICAL, ClientStatus.CHANGED, ClientStatus.COMPILES) and not result.incomplete:
        return case
    case = replace(case, message=f"{page.status_of(result)}: {result.reason}", output=result.output)
    if result.fails:
        return replace(case, outcome="failure")
    return replace(case, outcome="error" if result.incomplete else "skipped")
