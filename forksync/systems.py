"""The operating systems on which forksync runs."""

import sys

from forksync.errors import ForksyncError

_SUPPORTED = ("linux", "darwin")


def require_supported_system() -> None:
    """Call this before importing a command: they need POSIX process groups, signals and resource limits."""
    if sys.platform not in _SUPPORTED:
        raise ForksyncError(
            f"forksync runs on Linux and macOS, and this system is {sys.platform}. "
            "Use a Linux container or virtual machine; on Windows, WSL 2 is one."
        )
