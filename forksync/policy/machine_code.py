"""What a program's kernels come to on an Intel GPU, before and after a change."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from msgspec import Struct

from forksync.config.model import MachineCodeSettings

# Smaller rises are what two runners, or two runs on one, differ by.
_LEAST_SECONDS, _LEAST_BYTES = 20, 512 << 20


class KernelCode(Struct, frozen=True, kw_only=True):
    spill_bytes: int
    registers: int
    instructions: int
    local_bytes: int
    """The work-group's memory that the kernel declares. What a launch adds is not in the binary."""
    private_bytes: int


class CodeStatus(StrEnum):
    REGRESSED = "regressed"
    CHANGED = "changed"
    ADDED = "added"
    REMOVED = "removed"
    IDENTICAL = "identical"
    BUILT = "built"
    """There is no earlier version to compare it with."""


class KernelRow(Struct, frozen=True, kw_only=True):
    device: str
    kernel: str
    status: CodeStatus
    before: KernelCode | None = None
    after: KernelCode | None = None
    held_against: int | None = None
    """The bytes that its earlier version spilled or, for a kernel without one, the worst of those that it resembles."""

    @property
    def family(self) -> str:
        """The kernel's name without template arguments."""
        return self.kernel.partition("<")[0]

    @property
    def spill_bytes(self) -> int:
        return self.after.spill_bytes if self.after else 0


class BuildCost(Struct, frozen=True):
    """What DPC++ needed for a program's device code."""

    cpu_seconds: float
    peak_bytes: int


class BuildCosts(Struct, frozen=True):
    before: BuildCost | None
    after: BuildCost
    has_risen: bool = False


@dataclass(frozen=True)
class ProgramCode:
    """The machine code of one client or one kernel's program."""

    program: str
    rows: tuple[KernelRow, ...]
    build: BuildCosts | None
    not_made: str
    """Why there is no machine code, if a missing tool is the reason."""

    @property
    def is_known(self) -> bool:
        return bool(self.rows or self.not_made)


def has_regressed(spilled: int, spills: int, settings: MachineCodeSettings) -> bool:
    if not spilled:
        return spills > 0
    return spills > spilled * settings.spill_ratio and spills - spilled >= settings.spill_bytes


def build_costs(before: BuildCost | None, after: BuildCost, settings: MachineCodeSettings) -> BuildCosts:
    if before is None:
        return BuildCosts(None, after)
    most_seconds = max(before.cpu_seconds * settings.time_ratio, before.cpu_seconds + _LEAST_SECONDS)
    most_bytes = max(before.peak_bytes * settings.memory_ratio, before.peak_bytes + _LEAST_BYTES)
    return BuildCosts(before, after, after.cpu_seconds > most_seconds or after.peak_bytes > most_bytes)


def worst_status(rows: Iterable[KernelRow]) -> CodeStatus:
    return min((row.status for row in rows), key=list(CodeStatus).index, default=CodeStatus.BUILT)


def worst_first(row: KernelRow) -> tuple[int, int, int]:
    """The sort key of kernels."""
    growth = row.after.instructions - row.before.instructions if row.before and row.after else 0
    return list(CodeStatus).index(row.status), (row.held_against or 0) - row.spill_bytes, -abs(growth)


def code_summary(programs: Iterable[Iterable[KernelRow]]) -> str:
    """Say in one phrase what became of the kernels. A kernel counts once, however many devices it was built for."""
    kernels: dict[tuple[int, str], list[KernelRow]] = {}
    for number, rows in enumerate(programs):
        for row in rows:
            kernels.setdefault((number, row.kernel), []).append(row)
    statuses = [worst_status(rows) for rows in kernels.values()]
    built, same = statuses.count(CodeStatus.BUILT), statuses.count(CodeStatus.IDENTICAL)
    regressed, compared = statuses.count(CodeStatus.REGRESSED), len(statuses) - built
    parts = []
    if regressed:
        parts.append(f"more spills in {regressed:,} of {_kernels(compared)}")
    elif same < compared:
        parts.append(f"other machine code in {compared - same:,} of {_kernels(compared)}, and no new spills")
    elif compared:
        parts.append(f"same machine code in {_kernels(compared)}")
    if built:
        alone = (rows for rows in kernels.values() if worst_status(rows) is CodeStatus.BUILT)
        spilling = sum(any(row.spill_bytes for row in rows) for rows in alone)
        parts.append(f"machine code for {_kernels(built)}, not compared, with spills in {spilling:,}")
    return "; ".join(parts)


def cost_summary(costs: BuildCosts) -> str:
    sides = [cost for cost in (costs.before, costs.after) if cost]
    seconds = " → ".join(f"{cost.cpu_seconds:,.0f}" for cost in sides)
    memory = " → ".join(f"{cost.peak_bytes / 1e9:.1f}" for cost in sides)
    return f"{seconds} s of processor time, {memory} GB"


def _kernels(count: int) -> str:
    return f"{count:,} kernel{'s' if count != 1 else ''}"
