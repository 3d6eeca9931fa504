"""Keeps a backend fork of a C++ header library aligned with its upstream. Each command is a function here."""

import importlib
from typing import TYPE_CHECKING

from forksync.errors import ForksyncError as ForksyncError
from forksync.version import __version__ as __version__

if TYPE_CHECKING:
    from forksync.commands.check import check as check
    from forksync.commands.diff import diff as diff
    from forksync.policy.finding import Finding as Finding
    from forksync.policy.result import CheckResult as CheckResult

# Each name is imported on first use, so that `forksync --help` loads neither git nor libclang.
_EXPORTS = {
    "CheckResult": "policy.result",
    "Finding": "policy.finding",
    "check": "commands.check",
    "diff": "commands.diff",
}
__all__ = ["ForksyncError", "__version__"]
__all__ += _EXPORTS


def __dir__() -> list[str]:
    return sorted({*globals(), *_EXPORTS})


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'forksync' has no attribute {name!r}")
        return getattr(importlib.import_module(f"forksync.{_EXPORTS[name]}"), name)
