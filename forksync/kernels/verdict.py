"""Turns what a kernel printed, and how it ended, into its result."""

import re
import statistics
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from forksync.kernels.bundle import KernelProgram
from forksync.kernels.manifest import ExpectedFailure
from forksync.kernels.results import KernelResult, KernelStatus
from forksync.policy.machine_code import CodeStatus, code_summary, worst_status
from forksync.run.compile import cmake, diagnostics
from forksync.run.process import Outcome

_SKIP_STATUS = 77  # as in Automake and Meson
_PROTOCOL = re.compile(r"^forksync-(device|result) (.*)\n?", re.MULTILINE)


class _Claim(Struct, frozen=True):
    """The JSON of a `forksync-result` line."""

    status: Literal["passed", "failed", "skipped"]
    reason: str = ""
    max_error: float | None = None
    output_hash: str | None = None
    samples_ms: tuple[float, ...] = ()


class _Printed(Struct, frozen=True):
    text: str
    """The output without the `forksync-device` and `forksync-result` lines."""
    device: str
    claim: _Claim | None
    uses_protocol: bool
    passed_tests: list[str]
    failed_tests: list[str]


def judge(built: KernelResult, program: KernelProgram, outcome: Outcome) -> KernelResult:
    printed = _read_output(program, outcome.output)
    result, claim = replace(built, device=printed.device or built.device), printed.claim
    excerpt = diagnostics.excerpt(printed.text)
    if claim:
        result = replace(result, max_error=claim.max_error, output_hash=claim.output_hash)
    if reason := _skip_reason(outcome, printed):
        return replace(result, status=KernelStatus.BUILT_ONLY, reason=reason, output=excerpt)
    if reason := _failure_reason(program, outcome, printed):
        return replace(result, status=KernelStatus.FAILED, reason=reason, fault="fork", output=excerpt)
    if program.ctest and not printed.passed_tests:
        return replace(result, status=KernelStatus.BUILT_ONLY, reason="CTest skipped every test")
    reason = f"tests passed: {len(printed.passed_tests)}" if printed.passed_tests else ""
    result = replace(result, status=KernelStatus.PASSED, reason=reason)
    return _timed(result, claim.samples_ms) if claim and claim.samples_ms else result


def _read_output(program: KernelProgram, output: str) -> _Printed:
    lines, text = dict(_PROTOCOL.findall(output)), _PROTOCOL.sub("", output)
    try:
        claim = msgspec.json.decode(lines.get("result", ""), type=_Claim)
    except msgspec.DecodeError:
        claim = None
    passed, failed = cmake.tally(text) if program.ctest else ([], [])
    return _Printed(text, lines.get("device", "").strip(), claim, bool(lines), passed, failed)


def _skip_reason(outcome: Outcome, printed: _Printed) -> str | None:
    claim = printed.claim
    if claim and claim.status == "failed":
        return None
    if outcome.status == _SKIP_STATUS or (outcome.status == 0 and claim and claim.status == "skipped"):
        return (claim.reason if claim else diagnostics.gist(printed.text)) or "it skipped itself"
    return None


def _failure_reason(program: KernelProgram, outcome: Outcome, printed: _Printed) -> str | None:
    """Say why the kernel failed, if it did. Users match these texts in `expected_failure`, so keep their wording."""
    claim, failed = printed.claim, printed.failed_tests
    if outcome.timed_out:
        return f"it was ended at its time limit of {program.timeout:g} s"
    if claim and claim.status == "failed":
        return claim.reason or "it reported a failure"
    if failed:
        return f"{len(failed)} of {len(printed.passed_tests) + len(failed)} tests failed: {', '.join(failed[:10])}"
    if outcome.status != 0:
        return f"it {outcome.ending}: {diagnostics.gist(printed.text)}".removesuffix(": ")
    if claim is None and (program.reports or printed.uses_protocol) and not program.ctest:
        return "it ended without a readable result"
    if program.expect_output and not re.search(program.expect_output, outcome.output, re.MULTILINE):
        return f"its output does not match {program.expect_output!r}"
    return None


def apply_expected_failure(result: KernelResult, expected: ExpectedFailure | None) -> KernelResult:
    """A failure that the manifest predicts becomes `skipped`, and an unexpected pass says so."""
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


def with_spills_judged(result: KernelResult) -> KernelResult:
    """New spills fail a kernel, however well it runs."""
    if result.status.is_failure or result.fault or worst_status(result.machine_code) is not CodeStatus.REGRESSED:
        return result
    return replace(result, status=KernelStatus.REGRESSED, fault="fork", reason=code_summary([result.machine_code]))


def _timed(result: KernelResult, samples: tuple[float, ...]) -> KernelResult:
    median = statistics.median(samples)
    noise = round(statistics.median(abs(sample - median) for sample in samples), 7)
    return replace(result, median_ms=median, noise_ms=noise, run_medians_ms=(median,))
