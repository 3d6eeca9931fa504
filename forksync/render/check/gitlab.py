"""A GitLab Code Quality report. GitLab itself compares it with the target branch's."""

from forksync.policy.finding import Severity
from forksync.policy.result import CheckResult
from forksync.render.check import summary
from forksync.render.json import dumps
from forksync.render.text import cut, one_line

_SEVERITIES = {Severity.ERROR: "critical", Severity.WARNING: "minor", Severity.NOTE: "info"}


def render(result: CheckResult) -> str:
    return dumps(
        [
            {
                "description": cut(one_line(finding.message), 1000),
                "check_name": finding.rule,
                "fingerprint": finding.id,
                "severity": _SEVERITIES[finding.severity],
                "location": {"path": finding.path, "lines": {"begin": max(1, finding.line)}},
            }
            for finding in summary.open_findings(result)
        ]
    )
