"""The JSON of `check` and `diff`. It holds no label and no local path, so equal inputs give equal bytes."""

from collections import Counter
from typing import Any

import msgspec

from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.result import CheckResult, TreeInfo

SCHEMA = 1
_INTERNAL = ("subject", "marks", "blame", "suggestion")


def finding_json(finding: Finding) -> dict[str, Any]:
    fields: dict[str, Any] = msgspec.to_builtins(finding)
    return {name: value for name, value in fields.items() if name not in _INTERNAL}


def tree_json(tree: TreeInfo) -> dict[str, Any]:
    fields = {"commit": tree.commit, "digest": tree.digest, "headers": tree.headers, "dirty": tree.dirty}
    if tree.method:
        fields |= {"method": tree.method, "tag": tree.tag, "evidence": tree.evidence, "merge_base": tree.merge_base}
    return fields


def drop_in_json(result: CheckResult) -> dict[str, Any] | None:
    now, before = result.drop_in, result.drop_in_before
    if now is None:
        return None
    fields = {"headers": now.headers, "identical": now.identical, "differing": now.differing}
    if before:
        lost, regained = (
            sorted(set(first.differing) - set(second.differing)) for first, second in ((now, before), (before, now))
        )
        return fields | {"identical_before": before.identical, "lost": lost, "regained": regained}
    return fields


def dumps(document: object) -> str:
    return msgspec.json.format(msgspec.json.encode(document), indent=2).decode() + "\n"


def document(**fields: object) -> str:
    return dumps({"schema": SCHEMA, **fields})


def render(result: CheckResult) -> str:
    counts = Counter((finding.severity, finding.status) for finding in result.findings)
    return dumps(
        {
            "schema": SCHEMA,
            "passed": result.passed,
            "fail_on": result.fail_on,
            "summary": {level.value: {status.value: counts[level, status] for status in Status} for level in Severity},
            "trees": {name: tree_json(tree) for name, tree in result.trees.items()},
            "coverage": {
                profile: {**msgspec.to_builtins(seen), "reasons": dict(sorted(seen.reasons.items()))}
                for profile, seen in result.coverage.items()
            },
            "parity": {
                profile: [{**msgspec.to_builtins(area), "percent": area.percent} for area in areas]
                for profile, areas in result.parity.items()
            },
            "drop_in": drop_in_json(result),
            "findings": [finding_json(finding) for finding in result.findings],
            "mended": [finding_json(finding) for finding in result.mended],
            "kernels": result.kernels,
            **({} if result.clients is None else {"clients": result.clients}),
            **({"machine_code": result.machine_code} if result.machine_code else {}),
            **({"downstream": result.downstream} if result.downstream else {}),
            **({"not_checked": result.not_checked} if "since" in result.trees else {}),
        }
    )
