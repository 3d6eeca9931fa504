"""Turns what a kernel printed, and how it ended, into its result."""

import re
import statistics
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forksync.kernels import cmake, diagnostics
from forksync.kernels.bundle import Program
from forksync.kernels.manifest import ExpectedFailure
from forksync.kernels.process import Outcome
from forksync.kernels.results import KernelResult, KernelStatus

_SKIP_STATUS = 77  # as in Automake and Meson
_PROTOCOL = re.compile(r"^forksync-(device|result) (.*)\n?", re.MULTILINE)


class _Claim(Struct, frozen=True):
    status: Literal["passed", "failed", "skipped"]
    reason: str = ""
    max_error: float | None = None
    output_hash: str | None = None
    samples_ms: tuple[float, ...] = ()


def judge(built: KernelResult, program: Program, outcome: Outcome) -> KernelResult:
    lines = dict(_PROTOCOL.findall(outcome.output))
    output = _PROTOCOL.sub("", outcome.output)
    result = replace(built, device=lines.get("device", "").strip() or built.device)
    try:
        claim = msgspec.json.decode(lines.get("result", ""), type=_Claim)
    except msgspec.DecodeError:
        claim = None
    if claim:
        result = replace(result, max_error=claim.max_error, output_hash=claim.output_hash)
    passed, failed = cmake.tally(output) if program.ctest else ([], [])

    if outcome.timed_out:
        reason = f"it was ended at its time limit of {program.timeout:g} s"
    elif claim and claim.status == "failed":
        reason = claim.reason or "it reported a failure"
    elif outcome.status == _SKIP_STATUS or (outcome.status == 0 and claim and claim.status == "skipped"):
        why = (claim.reason if claim else diagnostics.gist(output)) or "it skipped itself"
        return replace(result, status=KernelStatus.BUILT_ONLY, reason=why, output=diagnostics.excerpt(output))
    elif failed:
        reason = f"{len(failed)} of {len(passed) + len(failed)} tests failed: {', '.join(failed[:10])}"
    elif outcome.status != 0:
        reason = f"it {outcome.ending}: {diagnostics.gist(output)}".removesuffix(": ")
    elif claim is None and (program.reports or lines) and not program.ctest:
        reason = "it ended without a readable result"
    elif program.expect_output and not re.search(program.expect_output, outcome.output, re.MULTILINE):
        reason = f"its output does not match {program.expect_output!r}"
    elif program.ctest and not passed:
        return replace(result, status=KernelStatus.BUILT_ONLY, reason="CTest skipped every test")
    else:
        result = replace(result, status=KernelStatus.PASSED, reason=f"tests passed: {len(passed)}" if passed else "")
        return _timed(result, claim.samples_ms) if claim and claim.samples_ms else result
    return replace(result, status=KernelStatus.FAILED, reason=reason, fault="fork", output=diagnostics.excerpt(output))


def excused(result: KernelResult, expected: ExpectedFailure | None) -> KernelResult:
    """The result, in the light of a failure that is on record for this kernel."""
    if expected and result.status is KernelStatus.PASSED:
        return replace(result, reason=f"it no longer fails as recorded ({expected.reason})")
    if expected and result.status.is_failure and re.search(expected.match, result.reason):
        return replace(
            result,
            status=KernelStatus.SKIPPED,
            expected_failure=True,
            reason=f"expected failure: {expected.reason}",
            output=f"{result.reason}\n{result.output}".strip(),
        )
    return result


def _timed(result: KernelResult, samples: tuple[float, ...]) -> KernelResult:
    median = statistics.median(samples)
    noise = round(statistics.median(abs(sample - median) for sample in samples), 7)
    return replace(result, median_ms=median, noise_ms=noise, run_medians_ms=(median,))
