"""How long jobs tell their caller what they are doing."""

from collections.abc import Callable

Progress = Callable[[str], None]


def silent(step: str) -> None:
    """The default: report nothing."""
