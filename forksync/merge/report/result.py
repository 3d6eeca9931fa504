"""The outcome of `report`."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from forksync.clients.results import ClientResult, VerifyReport
from forksync.merge.outcome import Adjustment, Conflict, Incoming
from forksync.merge.releases import Lag
from forksync.merge.report.trend import Point
from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.machine_code import ProgramCode
from forksync.policy.result import CheckResult, KernelOutcome

FIXED_BY_SYNC = "merge_builtin_wrapped"
"""The rule of the semantic conflicts that `sync` repairs by itself."""
# A later release is advised if it costs at most this much more than the cheapest.
_WORTH_IT = 1.25


@dataclass(frozen=True, kw_only=True)
class MergeCost:
    target: str
    commit: str
    date: datetime.date
    commits: int
    is_release: bool
    conflicts: tuple[Conflict, ...]
    adjustments: tuple[Adjustment, ...]
    incoming: Incoming
    semantic: tuple[Finding, ...]
    """The semantic conflicts. Their lines are those of the merged tree, and their `commit` is upstream's."""
    parsed_as: Mapping[str, str]
    """Says, for each header with a conflict left, which provisional text was parsed to find semantic conflicts."""
    profiles: tuple[str, ...]
    instantiated: tuple[str, ...]
    """The kernels that DPC++ checked against the merged tree."""
    not_checked: tuple[str, ...]

    @property
    def left(self) -> list[Conflict]:
        return [conflict for conflict in self.conflicts if conflict.resolver is None]

    @property
    def to_mend(self) -> list[Finding]:
        """The semantic conflicts that need a person."""
        return [
            finding
            for finding in self.semantic
            if finding.rule != FIXED_BY_SYNC and finding.severity is not Severity.NOTE and finding.status is Status.NEW
        ]

    @property
    def work(self) -> int:
        return len(self.left) + len(self.to_mend) + len(self.incoming.licences)


@dataclass(frozen=True, kw_only=True)
class Area:
    """Upstream's API changes in one part of the library."""

    area: str
    changes: int
    breaking: int
    touching: int
    """How many changes are to a name that the fork's own code uses, or collide with a change of the fork's."""


@dataclass(frozen=True, kw_only=True)
class ExpiringWaiver:
    scope: str
    reason: str
    owner: str | None
    expires: datetime.date
    days_left: int
    """This is negative once the waiver has expired."""


@dataclass(frozen=True, kw_only=True)
class UpstreamFix:
    """A commit that the fork lacks, and whose message says that it fixes something."""

    commit: str
    subject: str
    date: datetime.date
    paths: tuple[str, ...]
    reaches_backend: bool
    """Whether the fix changes code that a backend compiles, and that the fork's own code leads to."""
    applies: bool
    """Whether `forksync pick` takes the fix without a conflict."""
    release: str | None = None
    """The patch release of the base that contains the fix, if any."""


@dataclass(frozen=True, kw_only=True)
class Missed:
    """What one upstream commit did to one declaration that a copy shares."""

    commit: str
    subject: str
    line: int
    """The line of the copy where the change belongs."""
    symbol: str
    change: str
    """Upstream's lines, as a diff shows them."""
    patch: str | None
    """A patch for `git apply` in the fork, or None if the change cannot be applied to the copy by itself."""
    after_merge: str | None = None
    """The first merge that brings the commit, which the patch may need. None if the fork has merged it."""


@dataclass(frozen=True, kw_only=True)
class Twin:
    """A header of the fork's own that began as a copy of one of upstream's, or has functions that did."""

    path: str
    upstream_path: str
    similarity: float
    """The share of the copy's lines that the original has."""
    functions: tuple[str, ...]
    """The copied functions. It is empty if the whole header is the copy."""
    missed: tuple[Missed, ...]
    """Upstream's later changes that the copy lacks, newest first."""


@dataclass(frozen=True, kw_only=True)
class ReportResult:
    date: datetime.date
    """The commit date of the fork's head or upstream's, whichever is newer."""
    check: CheckResult
    """The fork as it is: its trees, divergence and parity, with upstream's changes as lag."""
    lag: Lag
    merges: tuple[MergeCost, ...]
    upstream_fixes: tuple[UpstreamFix, ...] = ()
    """The bug fixes that the fork lacks. Those that reach the backend come first."""
    base_patches: tuple[str, ...] = ()
    """The later releases of base's own minor version."""
    twins: tuple[Twin, ...] = ()
    """The fork's copies of upstream's code. The stale ones come first."""
    changes_up_to: str
    """The target up to which upstream's API changes are counted."""
    roots: tuple[str, ...]
    areas: tuple[Area, ...]
    touching: tuple[Finding, ...]
    """The upstream changes that touch the fork, each with the fork's files in `affected`."""
    waivers: tuple[ExpiringWaiver, ...]
    kernels: tuple[KernelOutcome, ...]
    verified: VerifyReport | None = None
    """The results of `verify`, if any were given."""
    machine_code: tuple[ProgramCode, ...] = ()
    trend: tuple[Point, ...]
    notes: tuple[str, ...]

    @property
    def clients(self) -> tuple[ClientResult, ...] | None:
        return self.verified.results if self.verified else None

    @property
    def advised(self) -> MergeCost | None:
        return advise(self.merges)


def advise(merges: Sequence[MergeCost]) -> MergeCost | None:
    """Choose the newest release that costs about as little as the cheapest, or an untagged commit if there is none."""
    ahead = [merge for merge in merges if merge.commits]
    candidates = [merge for merge in ahead if merge.is_release] or ahead
    least = min((merge.work for merge in candidates), default=0)
    return max((m for m in candidates if m.work <= least * _WORTH_IT), key=lambda merge: merge.commits, default=None)
