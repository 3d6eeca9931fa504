"""Lets the baseline and the waivers accept what `verify` finds."""

from collections.abc import Sequence

from msgspec.structs import replace

from forksync.clients.gate import causes_of, code_findings, finding_for, is_about
from forksync.clients.results import Cause, ClientKind, ClientResult, ClientStatus, VerifyReport
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.inputs import Inputs, Src, today
from forksync.gate.policy_files import PolicyFiles
from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.since import Known
from forksync.policy.waivers import apply_waivers
from forksync.threads import once

_ACCEPTED = (Status.BASELINED, Status.WAIVED)


class Acceptance:
    def __init__(self, context: Context, now: Inputs, then: Inputs | None, config: Src | None) -> None:
        baseline = PolicyFiles.find(now.fork, now.config, config, None).read().baseline
        self._recorded, self._waivers = Known(baseline.findings if baseline else ()), now.config.waiver
        self._has_any = bool((baseline and baseline.findings) or self._waivers)
        options = CheckOptions(config=config, fixable=False)
        self._checked = once(lambda: check_inputs(context, now, then, options).findings)

    def of_all(self, report: VerifyReport) -> VerifyReport:
        return replace(report, results=tuple(self.of(result, report) for result in report.results))

    def of(self, result: ClientResult, report: VerifyReport | None = None) -> ClientResult:
        """Mark a failure as accepted if each of its causes is."""
        if not (result.fails and self._has_any):
            return result
        if result.status is ClientStatus.REGRESSED:
            findings = code_findings([result], report or VerifyReport(results=(result,)))
            return replace(
                result, accepted=self._are_accepted([one for one in findings if one.rule == "kernel_spills"])
            )
        return replace(result, accepted=all(self._accepts(cause, result) for cause, _ in causes_of([result])))

    def _accepts(self, cause: Cause, result: ClientResult) -> bool:
        """A cause is accepted as a client's finding, or as all that `check` says of that edit."""
        if self._are_accepted([finding_for(cause, [result])]):
            return True
        if result.kind is not ClientKind.UPSTREAM:
            return False
        about = [finding for finding in self._checked() if is_about(finding, cause)]
        accepted = [one for one in about if one.status in _ACCEPTED]
        if cause.breaks:  # to accept another body is not to accept that programs stop compiling
            accepted = [one for one in accepted if one.severity is Severity.ERROR]
        return bool(accepted) and not any(one.status is Status.NEW for one in about)

    def _are_accepted(self, findings: Sequence[Finding]) -> bool:
        judged = apply_waivers(findings, self._waivers, today())
        return all(finding.status is Status.WAIVED or self._recorded.covers(finding) for finding in judged)
