"""Results of a check that are made for the purpose, and how a terminal shows them."""

import io
from dataclasses import replace

from rich.console import Console

from forksync.api.model.coverage import Coverage, Parity
from forksync.policy.finding import Finding, Severity
from forksync.policy.result import CheckResult, TreeInfo


def finding(number, severity=Severity.ERROR, **fields):
    defaults = {"rule": "fork_api_broken", "symbol": f"lib::f{number}", "path": "include/lib.h", "line": number + 1}
    defaults |= {"message": f"`lib::f{number}` is gone.", "before": f"int f{number}();", "mend": "Put it back."}
    return Finding(id=f"{number:012x}", severity=severity, **(defaults | fields))


def result(*findings, **fields):
    tree = TreeInfo(label="/home/me/fork", commit="a" * 40, digest="d", headers=2)
    base = replace(tree, tag="v1", method="content", evidence="1 of its 2 headers are identical")
    coverage = Coverage(2, 1, 9, ("include/bad.h",), {"include/bad.h": "does not compile"}, 0)
    trees = {"fork": tree, "upstream": tree, "base": base}
    parity = {"sycl": (Parity("gemm", 10, 1, 1, 0, 0),)}
    return CheckResult(trees=trees, coverage={"cxx": coverage}, parity=parity, findings=findings, **fields)


def screen(page):
    console = Console(file=io.StringIO(), width=120)
    console.print(page)
    return console.file.getvalue()
