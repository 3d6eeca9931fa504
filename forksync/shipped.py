"""Locates the data folders that ship with forksync."""

from pathlib import Path
from typing import Literal


def shipped(folder: Literal["rules", "kernels_sycl", "ci"]) -> Path:
    """The folder inside the installed package, or at the top of a checkout."""
    package = Path(__file__).resolve().parent
    installed = package / "data" / folder
    return installed if installed.is_dir() else package.parent / folder
