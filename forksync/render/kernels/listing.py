"""`kernels list`, for a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from forksync.kernels.results import KernelInfo
from forksync.render.layout import plain_table
from forksync.render.text import one_line
from forksync.run.targets import Target


def terminal(kernels: Sequence[KernelInfo]) -> RenderableType:
    table = plain_table("kernel", "targets", "what it checks")
    table.columns[0].no_wrap = True
    failures = []
    for kernel in kernels:
        targets = "all" if set(kernel.targets) == set(Target) else ", ".join(kernel.targets)
        summary = kernel.summary or kernel.source or "a CMake selection"
        table.add_row(Text(kernel.name), Text(targets), Text(one_line(summary)))
        for reason in dict.fromkeys(kernel.expected_failures.values()):
            where = ", ".join(target for target, why in kernel.expected_failures.items() if why == reason)
            failures.append(Text(one_line(f"{kernel.name} ({where}): {reason}")))
    return Group(table, *([Text(""), Text("Expected failures", "bold"), *failures] if failures else []))
