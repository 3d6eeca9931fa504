"""Keeps a backend fork of a C++ header library aligned with its upstream. Each command is a function here."""

import importlib
from typing import TYPE_CHECKING

from forksync.errors import ForksyncError as ForksyncError
from forksync.systems import require_supported_system as _require_supported_system
from forksync.version import __version__ as __version__

if TYPE_CHECKING:
    from forksync.clients.results import VerifyReport as VerifyReport
    from forksync.commands.baseline import baseline as baseline
    from forksync.commands.check import check as check
    from forksync.commands.diff import diff as diff
    from forksync.commands.doctor import doctor as doctor
    from forksync.commands.explain import explain as explain
    from forksync.commands.explain import list_rules as list_rules
    from forksync.commands.fix import fix as fix
    from forksync.commands.init import init as init
    from forksync.commands.kernels import build_kernels as build_kernels
    from forksync.commands.kernels import list_kernels as list_kernels
    from forksync.commands.kernels import merge_kernel_results as merge_kernel_results
    from forksync.commands.kernels import run_kernels as run_kernels
    from forksync.commands.pick import pick as pick
    from forksync.commands.report import report as report
    from forksync.commands.sync import sync as sync
    from forksync.commands.verify import merge_client_results as merge_client_results
    from forksync.commands.verify import verify as verify
    from forksync.commands.waive import waive as waive
    from forksync.commands.witness import compile_witness as compile_witness
    from forksync.fixes.result import FixResult as FixResult
    from forksync.kernels.results import KernelReport as KernelReport
    from forksync.merge.report.result import ReportResult as ReportResult
    from forksync.merge.sync.result import SyncResult as SyncResult
    from forksync.policy.finding import Finding as Finding
    from forksync.policy.result import CheckResult as CheckResult
    from forksync.run.toolchains.install import install_toolchains as install_toolchains

# Each name is imported on first use, so that `forksync --help` loads neither git nor libclang.
_EXPORTS = {
    "CheckResult": "policy.result",
    "Finding": "policy.finding",
    "baseline": "commands.baseline",
    "explain": "commands.explain",
    "list_rules": "commands.explain",
    "init": "commands.init",
    "waive": "commands.waive",
    "compile_witness": "commands.witness",
    "check": "commands.check",
    "diff": "commands.diff",
    "VerifyReport": "clients.results",
    "verify": "commands.verify",
    "merge_client_results": "commands.verify",
    "fix": "commands.fix",
    "FixResult": "fixes.result",
    "ReportResult": "merge.report.result",
    "SyncResult": "merge.sync.result",
    "report": "commands.report",
    "sync": "commands.sync",
    "pick": "commands.pick",
    "doctor": "commands.doctor",
    "KernelReport": "kernels.results",
    "build_kernels": "commands.kernels",
    "install_toolchains": "commands.kernels",
    "list_kernels": "commands.kernels",
    "merge_kernel_results": "commands.kernels",
    "run_kernels": "commands.kernels",
}
__all__ = ["ForksyncError", "__version__"]
__all__ += _EXPORTS


def __dir__() -> list[str]:
    return sorted({*globals(), *_EXPORTS})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'forksync' has no attribute {name!r}")
        _require_supported_system()
        return getattr(importlib.import_module(f"forksync.{_EXPORTS[name]}"), name)
