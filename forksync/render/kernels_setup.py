"""The list of kernels, and what `doctor` found, for a terminal."""

from collections.abc import Sequence
from typing import Protocol

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from forksync.kernels.results import KernelInfo
from forksync.render.text import one_line
from forksync.run.targets import Target

_STYLES = {"ok": "green", "absent": "yellow", "broken": "bold red"}


class _Check(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def state(self) -> str: ...
    @property
    def detail(self) -> str: ...


def listing(kernels: Sequence[KernelInfo]) -> RenderableType:
    table = _table("kernel", "targets", "what it checks")
    known = []
    for kernel in kernels:
        targets = "all" if set(kernel.targets) == set(Target) else ", ".join(kernel.targets)
        summary = kernel.summary or kernel.source or "a CMake selection"
        table.add_row(Text(kernel.name), Text(targets), Text(one_line(summary)))
        for reason in dict.fromkeys(kernel.expected_failures.values()):
            where = ", ".join(target for target, why in kernel.expected_failures.items() if why == reason)
            known.append(Text(one_line(f"{kernel.name} ({where}): {reason}")))
    return Group(table, *([Text(""), Text("Expected failures", "bold"), *known] if known else []))


def diagnosis(checks: Sequence[_Check]) -> RenderableType:
    table = _table("", "", "")
    table.show_header = False
    for check in checks:
        table.add_row(Text(check.name), Text(check.state, _STYLES[check.state]), Text(one_line(check.detail)))
    return table


def _table(*header: str) -> Table:
    table = Table(*header, box=None, pad_edge=False, header_style="dim")
    for column in table.columns:
        column.overflow = "fold"
    table.columns[0].no_wrap = True
    return table
