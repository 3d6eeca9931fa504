"""Kernel results as JUnit XML: a suite for each target and device, and one for the runner's problems."""

from dataclasses import replace

from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.render.junit import JUnitCase, draw
from forksync.render.kernels import page


def render(report: KernelReport) -> str:
    problems = (
        JUnitCase(suite="kernels.runner", name=f"problem {number}", outcome="error", message=problem)
        for number, problem in enumerate(report.problems, 1)
    )
    return draw("forksync kernels", (*map(_case, report.results), *problems))


def _case(result: KernelResult) -> JUnitCase:
    seconds = (result.median_ms or 0) / 1000
    case = JUnitCase(suite=f"kernels.{page.place(result)}", name=result.kernel, attributes={"time": f"{seconds:.6f}"})
    if result.status is KernelStatus.PASSED and result.fault != "runner":
        return replace(case, output="\n".join(page.remarks(result)))
    case = replace(case, message=f"{result.status}: {result.reason}", output=result.output)
    if result.fault == "runner":
        return replace(case, outcome="error")
    return replace(case, outcome="failure" if result.status.is_failure else "skipped")
