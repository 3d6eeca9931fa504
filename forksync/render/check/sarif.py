"""SARIF 2.1.0, within the limits of GitHub's code scanning."""

import gzip
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from forksync.policy.finding import Finding, Status
from forksync.policy.result import CheckResult, ProvedPatch
from forksync.policy.rules import get_rule
from forksync.render.check import summary
from forksync.render.json import dumps
from forksync.render.text import count, cut, printable
from forksync.version import __version__

MAX_RESULTS = 25_000
MAX_GZIPPED_BYTES = 10_000_000
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def render(result: CheckResult) -> str:
    findings = summary.open_findings(result)
    kept = min(len(findings), MAX_RESULTS)
    while True:
        text = dumps(_log(result, findings[:kept], len(findings) - kept))
        if len(text.encode()) <= MAX_GZIPPED_BYTES or len(gzip.compress(text.encode(), 1)) <= MAX_GZIPPED_BYTES:
            return text
        kept = kept * 3 // 4


def _log(result: CheckResult, findings: Sequence[Finding], left_out: int) -> dict[str, Any]:
    rules = sorted({finding.rule for finding in findings})
    notices = [f"{count(left_out, 'more result')} left out; `--format json` has them all."] if left_out else []
    notices += [
        f"{profile}: {summary.coverage_line(seen)}" for profile, seen in result.coverage.items() if seen.not_compared
    ]
    run = {
        "tool": {"driver": {"name": "forksync", "version": __version__, "rules": [_rule(rule) for rule in rules]}},
        "invocations": [
            {
                "executionSuccessful": True,
                "toolExecutionNotifications": [{"level": "note", "message": {"text": text}} for text in notices],
            }
        ],
        "results": [
            _result(finding, rules.index(finding.rule), "since" in result.trees) | _fixes(finding, result.patch)
            for finding in findings
        ],
        "properties": {"passed": result.passed, "leftOut": left_out},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule_id: str) -> dict[str, Any]:
    rule = get_rule(rule_id)
    return {
        "id": rule.id,
        "shortDescription": {"text": cut(rule.summary, 1024)},
        "fullDescription": {"text": cut(f"{rule.summary} {rule.why}", 1024)},
        "help": {"text": f"{rule.why}\n\n{rule.mend}"},
        "defaultConfiguration": {"level": rule.severity.value},
    }


def _result(finding: Finding, rule_index: int, is_change: bool) -> dict[str, Any]:
    # In a SARIF message, square brackets make a link and braces a placeholder.
    escapes = str.maketrans({"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"})
    location = {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(finding.path), "uriBaseId": "%SRCROOT%"},
            "region": {"startLine": max(1, finding.line)},
        },
        "logicalLocations": [{"fullyQualifiedName": finding.symbol}],
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_index,
        "level": finding.severity.value,
        "message": {"text": cut(printable(summary.plain(finding)), 4000).translate(escapes)},
        "locations": [location],
        # GitHub's upload action adds primaryLocationLineHash itself, and warns of any other value there.
        "partialFingerprints": {"forksyncId/v1": finding.id},
        **({"baselineState": "new" if finding.status is Status.NEW else "unchanged"} if is_change else {}),
    }


def _fixes(finding: Finding, patch: ProvedPatch | None) -> dict[str, Any]:
    by_path: dict[str, list[dict[str, Any]]] = {}
    if patch:
        for edit in patch.replacements.get(finding.id, ()):
            region = {"startLine": edit.lines.start, "startColumn": 1, "endLine": edit.lines.stop, "endColumn": 1}
            text = edit.text.encode(errors="replace").decode()
            by_path.setdefault(edit.path, []).append({"deletedRegion": region, "insertedContent": {"text": text}})
    changes = [
        {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}, "replacements": replacements}
        for path, replacements in by_path.items()
    ]
    fix = {"description": {"text": f"forksync fix {finding.id}"}, "artifactChanges": changes}
    return {"fixes": [fix]} if changes else {}
