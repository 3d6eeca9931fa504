"""The outcome of `sync` and `pick`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forksync.merge.outcome import Licence
from forksync.merge.sync.omission import Omission
from forksync.merge.sync.record import Record
from forksync.policy.finding import Finding
from forksync.policy.result import CheckResult


@dataclass(frozen=True)
class MergeJudgement:
    check: CheckResult
    """With the semantic conflicts among its findings."""
    semantic: tuple[Finding, ...]
    compiled: tuple[str, ...]
    not_checked: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SyncResult:
    status: Literal["merged", "conflicts", "new-licence", "check-failed", "up-to-date", "aborted"]
    record: Record
    record_file: Path | None = None
    """Holds every resolution, with its text before and after."""
    remaining: tuple[str, ...] = ()
    """The files that still need a person."""
    offered: tuple[str, ...] = ()
    """Those of them that have only an earlier resolution to be looked at."""
    licences: tuple[Licence, ...] = ()
    """The new ones that are neither accepted nor dropped."""
    commit: str | None = None
    """The branch's head; after an abort, a commit that keeps what was in the worktree."""
    check: CheckResult | None = None
    semantic: tuple[Finding, ...] | None = None
    """None if the search was not run this time."""
    compiled: tuple[str, ...] = ()
    """The kernels and clients that DPC++ was given."""
    not_checked: tuple[str, ...] = ()
    resumed: bool = False
    omissions: tuple[Omission, ...] | None = None
    """What the audit did not find in the merge. None until the merge is committed."""
    pull_request: Path | None = None
    """A file with the text for it."""

    @property
    def lost(self) -> list[Omission]:
        """The omissions that nothing explains. They fail the sync."""
        return [omission for omission in self.omissions or () if omission.reason is None]

    @property
    def passed(self) -> bool:
        return self.status in ("merged", "up-to-date", "aborted")
