"""The outcome of `check` and `diff`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from forksync.api.model.coverage import Coverage, DropIn, Parity
from forksync.policy.finding import Finding, Severity, Status

Level = Literal["error", "warning", "note", "never"]


@dataclass(frozen=True, kw_only=True)
class TreeInfo:
    label: str
    """As the user named it. Left out of JSON, which does not depend on where a tree lies."""
    project: str = ""
    """Its name for those who do not know where it lies."""
    commit: str | None
    digest: str
    headers: int
    dirty: bool = False
    is_folder: bool = False
    tag: str | None = None
    method: str | None = None
    evidence: str | None = None
    merge_base: str | None = None


@dataclass(frozen=True)
class KernelOutcome:
    kernel: str
    target: str
    device: str | None
    status: str
    reason: str | None


@dataclass(frozen=True)
class ClientOutcome:
    client: str
    status: str
    reason: str


@dataclass(frozen=True)
class ClientGate:
    """What `--verify` makes of a check's findings."""

    findings: Sequence[Finding]
    existing: Sequence[Finding] = ()
    """Those that the clients showed before the change too."""
    outcomes: tuple[ClientOutcome, ...] | None = None
    incomplete: str = ""


@dataclass(frozen=True)
class Replacement:
    path: str
    lines: range
    """Counted from 1. Empty for an insertion above its start."""
    text: str


@dataclass(frozen=True)
class ProvedPatch:
    """What `fix` gives for a check's new findings."""

    text: str
    replacements: Mapping[str, tuple[Replacement, ...]]
    """By the id of each finding that it fixes."""
    for_backend: tuple[str, ...]
    """What the backend then compiles differently, and why."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    command: Literal["check", "diff"] = "check"
    trees: Mapping[str, TreeInfo]
    """`fork`, `upstream` and `base`; with `--since` also `since`, the change's merge base."""
    coverage: Mapping[str, Coverage]
    findings: tuple[Finding, ...]
    """Worst first."""
    parity: Mapping[str, tuple[Parity, ...]] = field(default_factory=dict)
    """By backend profile."""
    mended: tuple[Finding, ...] = ()
    """With `--since`: findings of the merge base that are gone."""
    fail_on: Level = "error"
    kernels: tuple[KernelOutcome, ...] = ()
    clients: tuple[ClientOutcome, ...] | None = None
    """None without `--verify`."""
    not_checked: tuple[str, ...] = ()
    """With `--since`: the files that the change touches and that are no headers."""
    patch: ProvedPatch | None = None
    drop_in: DropIn | None = None
    drop_in_before: DropIn | None = None
    """With `--since`: at the merge base."""

    @property
    def failing(self) -> tuple[Finding, ...]:
        """The findings that fail the gate."""
        if self.fail_on == "never":
            return ()
        level = Severity(self.fail_on).rank
        return tuple(
            finding
            for finding in self.findings
            if finding.status is Status.NEW and finding.severity.rank <= level
            if is_judged(finding)
        )

    @property
    def passed(self) -> bool:
        return not self.failing


def is_judged(finding: Finding) -> bool:
    """Lag and changes taken early are notes unless a config raises them, and as notes they never fail."""
    return finding.impact is None or finding.severity is not Severity.NOTE


def strictest(*levels: Level) -> Level:
    return min(levels, key=("note", "warning", "error", "never").index)
