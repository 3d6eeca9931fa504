"""Kernel results as JSON, which `kernels merge` and `report` read again."""

import json

from forksync.kernels.results import KernelReport, to_json


def render(report: KernelReport) -> str:
    return json.dumps(to_json(report), indent=2) + "\n"
