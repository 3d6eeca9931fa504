"""The outcome of `check` and `diff`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from forksync.api.model.coverage import Coverage, DropIn, Parity
from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.machine_code import ProgramCode

Level = Literal["error", "warning", "note", "never"]


@dataclass(frozen=True, kw_only=True)
class TreeInfo:
    label: str
    """The tree as the user named it. JSON leaves this out, so that it does not depend on where a tree lies."""
    project: str = ""
    """The project's name, for readers to whom a local path means nothing."""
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
    """The findings that the clients showed before the change too."""
    outcomes: tuple[ClientOutcome, ...] | None = None
    incomplete: str = ""
    machine_code: tuple[ProgramCode, ...] = ()


@dataclass(frozen=True)
class KernelGate:
    """What `--kernels` adds to a check."""

    findings: Sequence[Finding] = ()
    outcomes: tuple[KernelOutcome, ...] = ()
    machine_code: tuple[ProgramCode, ...] = ()


@dataclass(frozen=True)
class ProjectCoverage:
    """How much of a downstream project was judged. The numbers count its files."""

    name: str
    use_the_fork: int
    reach_the_change: int
    not_judged: Mapping[str, str]
    """Why each of these files, which reach the change, was judged only in part or not at all."""


@dataclass(frozen=True)
class Replacement:
    path: str
    lines: range
    """The lines to replace, counted from 1. An empty range inserts the text above its start."""
    text: str


@dataclass(frozen=True)
class ProvedPatch:
    """What `fix` gives for a check's new findings."""

    text: str
    replacements: Mapping[str, tuple[Replacement, ...]]
    """The replacements in the patch, by the id of the finding that they fix."""
    for_backend: tuple[str, ...]
    """What the backend then compiles differently, and why."""


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    command: Literal["check", "diff"] = "check"
    trees: Mapping[str, TreeInfo]
    """`fork`, `upstream` and `base`; with `--since` also `since`, the change's merge base."""
    coverage: Mapping[str, Coverage]
    findings: tuple[Finding, ...]
    """The findings, with the worst first."""
    parity: Mapping[str, tuple[Parity, ...]] = field(default_factory=dict)
    """The parity of each area, by backend profile."""
    mended: tuple[Finding, ...] = ()
    """With `--since`: findings of the merge base that are gone."""
    fail_on: Level = "error"
    kernels: tuple[KernelOutcome, ...] = ()
    clients: tuple[ClientOutcome, ...] | None = None
    """The outcome of each client, or None without `--verify`."""
    machine_code: tuple[ProgramCode, ...] = ()
    downstream: tuple[ProjectCoverage, ...] = ()
    not_checked: tuple[str, ...] = ()
    """With `--since`: the files that the change touches and that are no headers."""
    patch: ProvedPatch | None = None
    drop_in: DropIn | None = None
    drop_in_before: DropIn | None = None
    """With `--since`, the drop-in count at the merge base."""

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
    """Tells whether the gate looks at a finding. It skips lag and changes taken early while they are only notes."""
    return finding.impact is None or finding.severity is not Severity.NOTE


def strictest(*levels: Level) -> Level:
    return min(levels, key=("note", "warning", "error", "never").index)
