"""What building and running kernels reports, and its JSON form."""

import collections
import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from forksync.files import read_text
from forksync.policy.machine_code import BuildCosts, KernelRow, ProgramCode
from forksync.policy.result import KernelOutcome
from forksync.run.shards import Shard
from forksync.run.stored import StoredFormat
from forksync.run.targets import Target

SCHEMA = 1
Sameness = Literal["identical", "different", "not-compared"]


class KernelStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    BUILD_FAILED = "build-failed"
    REGRESSED = "regressed"
    """It spills more registers than before the change."""
    BUILT_ONLY = "built-only"
    SKIPPED = "skipped"

    @property
    def is_failure(self) -> bool:
        return self in (KernelStatus.FAILED, KernelStatus.BUILD_FAILED, KernelStatus.REGRESSED)

    @property
    def has_run(self) -> bool:
        return self in (KernelStatus.PASSED, KernelStatus.FAILED)


@dataclass(frozen=True)
class KernelInfo:
    name: str
    summary: str
    targets: tuple[Target, ...]
    builtin: bool
    source: str | None
    """The source file, or None for a kernel that CMake builds."""
    expected_failures: dict[Target, str]


class AgainstBase(Struct, frozen=True, kw_only=True):
    """The same kernel, built by nvcc against base."""

    base_status: KernelStatus
    ptx: Sameness = "not-compared"
    outputs: Sameness = "not-compared"
    detail: str = ""


class KernelResult(Struct, frozen=True, kw_only=True):
    kernel: str
    target: Target
    status: KernelStatus
    device: str | None = None
    reason: str = ""
    fault: Literal["fork", "base", "runner"] | None = None
    """Who is to blame for a failure. It is `base` if the kernel fails in the same way against base under nvcc."""
    expected_failure: bool = False
    """Whether the kernel failed as the manifest predicts. Its status is then `skipped`."""
    path: str | None = None
    """The file of the first compiler error, or else the kernel's source."""
    line: int | None = None
    compiler_error: str = ""
    """The compiler's message at that line."""
    cached: bool = False
    """Whether the build came from the cache."""
    max_error: float | None = None
    output_hash: str | None = None
    median_ms: float | None = None
    noise_ms: float | None = None
    """The median distance of the samples from their median."""
    run_medians_ms: tuple[float, ...] = ()
    slowdown: float | None = None
    """The ratio of this time to the stored one. Set only if the rise is beyond the noise."""
    drop_in: AgainstBase | None = None
    machine_code: tuple[KernelRow, ...] = ()
    build: BuildCosts | None = None
    no_machine_code: str = ""
    """Why a kernel for Intel's GPUs was not compiled ahead of time."""
    output: str = ""
    """What the compiler or the kernel printed, for a failure."""

    @property
    def code(self) -> ProgramCode:
        return ProgramCode(self.kernel, self.machine_code, self.build, self.no_machine_code)


class TreeStamp(Struct, frozen=True):
    label: str
    digest: str
    commit: str | None = None


class KernelReport(Struct, frozen=True, kw_only=True):
    results: tuple[KernelResult, ...]
    fork: TreeStamp | None = None
    base: TreeStamp | None = None
    toolchains: dict[Target, str] = {}
    shards: tuple[Shard, ...] = ()
    problems: tuple[str, ...] = ()
    """Why the job was not done in full: a fault of the runner, a required device or a shard that is missing."""
    notes: tuple[str, ...] = ()

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else int(any(result.status.is_failure for result in self.results))

    @property
    def outcomes(self) -> tuple[KernelOutcome, ...]:
        return tuple(KernelOutcome(r.kernel, r.target, r.device, str(r.status), r.reason) for r in self.results)

    @property
    def machine_code(self) -> tuple[ProgramCode, ...]:
        """Each kernel's machine code once, however many runners ran it."""
        return tuple(dict.fromkeys(result.code for result in self.results if result.code.is_known))

    @property
    def summary(self) -> str:
        counts = collections.Counter(result.status for result in self.results if not result.expected_failure)
        parts = [f"{counts[status]} {status}" for status in KernelStatus if counts[status]]
        if expected := sum(result.expected_failure for result in self.results):
            parts.append(f"{expected} failed as expected")
        if slower := sum(result.slowdown is not None for result in self.results):
            parts.append(f"{slower} slower")
        return ", ".join(parts) or "no kernels"


def to_json(report: KernelReport) -> dict[str, Any]:
    return {"schema": SCHEMA, "summary": report.summary, **json.loads(msgspec.json.encode(report))}


def read_report(path: Path) -> KernelReport:
    advice = "Give a file that `forksync kernels run --format json` wrote."
    return StoredFormat(KernelReport, "schema", SCHEMA, advice).parse(read_text(path), str(path))
