"""The merge report as JSON."""

from collections import Counter
from typing import Any

import msgspec

from forksync.merge.outcome import by_resolver
from forksync.merge.report.result import MergeCost, ReportResult
from forksync.policy.finding import Severity
from forksync.render import json as check_json
from forksync.render.json import SCHEMA, dumps, finding_json
from forksync.render.report import words
from forksync.render.verify.page import verdict


def render(result: ReportResult) -> str:
    check = msgspec.json.decode(check_json.render(result.check))
    divergence = words.divergence(result)
    counts = Counter(finding.severity for finding in divergence)
    advised = result.advised
    return dumps(
        {
            "schema": SCHEMA,
            "date": result.date,
            "trees": check["trees"],
            "lag": result.lag,
            "recommendation": {
                "target": advised.target if advised else None,
                "text": words.advice(result),
                "command": words.command(result),
            },
            "merges": [_merge(merge) for merge in result.merges],
            "upstream_fixes": result.upstream_fixes,
            "base_patches": result.base_patches,
            "twins": result.twins,
            "upstream_changes": {
                "up_to": result.changes_up_to,
                "areas": result.areas,
                "touching": [finding_json(f) for f in result.touching],
            },
            "divergence": {
                "summary": {level.value: counts[level] for level in Severity},
                "findings": [finding_json(f) for f in divergence if f.severity is not Severity.NOTE],
            },
            "drop_in": check["drop_in"],
            "coverage": check["coverage"],
            "parity": check["parity"],
            "expiring_waivers": result.waivers,
            "kernels": result.kernels,
            **({"machine_code": result.machine_code} if result.machine_code else {}),
            **({"clients": result.clients, "clients_verdict": verdict(result.verified)} if result.verified else {}),
            "trend": result.trend,
            "notes": result.notes,
        }
    )


def _merge(merge: MergeCost) -> dict[str, Any]:
    summary = {
        "conflicts": len(merge.conflicts),
        "resolved": by_resolver(merge.conflicts),
        "left": len(merge.left),
        "semantic": len(merge.to_mend),
    }
    fields = {**msgspec.to_builtins(merge), "semantic": [finding_json(finding) for finding in merge.semantic]}
    return {"target": merge.target, "summary": summary, **fields}
