"""`kernels list` as a document."""

from collections.abc import Iterator, Sequence

from forksync.kernels.results import KernelInfo
from forksync.render.document import Block, Grid, Paragraph, section
from forksync.run.targets import Target


def document(kernels: Sequence[KernelInfo]) -> Iterator[Block]:
    rows, failures = [], []
    for kernel in kernels:
        targets = "all" if set(kernel.targets) == set(Target) else ", ".join(kernel.targets)
        rows.append((kernel.name, targets, kernel.summary or kernel.source or "a CMake selection"))
        for reason in dict.fromkeys(kernel.expected_failures.values()):
            where = ", ".join(target for target, why in kernel.expected_failures.items() if why == reason)
            failures.append(Paragraph(f"{kernel.name} ({where}): {reason}"))
    yield Grid(("kernel", "targets", "what it checks"), rows)
    yield from section("Expected failures", *failures)
