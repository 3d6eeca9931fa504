"""The formats of `check` and `diff`. Each but the terminal is a module here with a function `render`."""

import importlib
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forksync.policy.result import CheckResult


class Format(StrEnum):
    TERMINAL = "terminal"
    JSON = "json"
    MARKDOWN = "markdown"
    GITHUB = "github"
    SARIF = "sarif"
    JUNIT = "junit"
    GITLAB = "gitlab"
    CHANGELOG = "changelog"
    DIFFERENCES = "differences"


class Listing(StrEnum):
    """What the terminal report can list instead of rolling it up."""

    ERRORS = "errors"
    WARNINGS = "warnings"
    NOTES = "notes"
    KNOWN = "known"
    LAG = "lag"
    PARITY = "parity"
    COVERAGE = "coverage"
    ALL = "all"


def render(result: "CheckResult", chosen: Format) -> str:
    text: str = importlib.import_module(f"forksync.render.check.{chosen}").render(result)
    return text
