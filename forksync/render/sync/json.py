"""A sync as JSON."""

from typing import Any

import msgspec

from forksync.merge.sync.result import SyncResult
from forksync.render import json as check_json
from forksync.render.sync import words


def render(result: SyncResult) -> str:
    record = result.record
    document: dict[str, Any] = {
        "schema": check_json.SCHEMA,
        "status": result.status,
        "passed": result.passed,
        "target": record.target,
        "trees": {
            "fork": {"commit": record.fork_commit},
            "upstream": {"commit": record.target_commit},
            "base": {"commit": record.base_commit},
        },
        "branch": record.branch if result.status != "up-to-date" else None,
        "worktree": record.worktree if result.record_file else None,
        "commit": result.commit,
        "remaining": result.remaining,
        "conflicts": record.conflicts,
        "adjustments": words.adjustments(result),
        "left_raw": record.left_raw,
        "omissions": None if result.omissions is None else words.omissions(result),
        "offered": record.offered,
        "incoming": record.incoming,
        "undecided_licences": [licence.id for licence in result.licences],
        "undecided_folders": [folder.path for folder in result.folders],
        "kept_before": record.kept_before,
        "patches": [{**vars(patch), "file": str(patch.file)} for patch in result.patches],
        "semantic": None if result.semantic is None else list(map(check_json.finding_json, result.semantic)),
        "compiled": result.compiled,
        "not_checked": result.not_checked,
        "done": [
            {"target": step.target.name, "upstream": step.target.commit, "commit": step.result, "branch": step.branch}
            for step in record.earlier
        ],
        "to_come": [target.name for target in record.later],
        "pull_request": result.pull_request and str(result.pull_request),
        "notes": record.notes,
        "check": msgspec.json.decode(check_json.render(result.check)) if result.check else None,
    }
    return check_json.dumps(document)
