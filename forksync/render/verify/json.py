"""`verify` as JSON."""

import msgspec

from forksync.clients.results import VerifyReport
from forksync.render.json import document, tree_json
from forksync.render.verify.page import verdict


def render(report: VerifyReport) -> str:
    fields = msgspec.to_builtins(report) | {"trees": {role: tree_json(tree) for role, tree in report.trees.items()}}
    return document(passed=report.passed, verdict=verdict(report), **fields)
