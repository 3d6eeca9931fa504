"""The outcome of `sync` and `pick`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forksync.merge.outcome import Folder, Licence
from forksync.merge.sync.omission import Omission
from forksync.merge.sync.record import Record
from forksync.policy.finding import Finding
from forksync.policy.result import CheckResult


@dataclass(frozen=True)
class MergeJudgement:
    check: CheckResult
    """The result of `check`, with the semantic conflicts added to its findings."""
    semantic: tuple[Finding, ...]
    compiled: tuple[str, ...]
    not_checked: tuple[str, ...]
    failed_clients: tuple[str, ...]


@dataclass(frozen=True)
class OfferedPatch:
    """A file that `git apply` takes in the worktree, and that gives the fork's copies one upstream commit's change."""

    file: Path
    commit: str
    subject: str
    paths: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class SyncResult:
    status: Literal["merged", "conflicts", "new-licence", "new-folder", "check-failed", "up-to-date", "aborted"]
    record: Record
    record_file: Path | None = None
    """The file that holds every resolution, with its text before and after."""
    remaining: tuple[str, ...] = ()
    """The files that still need a person."""
    offered: tuple[str, ...] = ()
    """The remaining files that earlier resolutions settled completely, so that they only need a review."""
    licences: tuple[Licence, ...] = ()
    """The new licences that are neither accepted nor dropped."""
    folders: tuple[Folder, ...] = ()
    """The new top-level folders that are neither accepted nor dropped."""
    patches: tuple[OfferedPatch, ...] = ()
    commit: str | None = None
    """The branch's head; after an abort, a commit that keeps what was in the worktree."""
    check: CheckResult | None = None
    semantic: tuple[Finding, ...] | None = None
    """The semantic conflicts, or None if this run did not search for them."""
    compiled: tuple[str, ...] = ()
    """The kernels and clients that DPC++ was given."""
    not_checked: tuple[str, ...] = ()
    resumed: bool = False
    omissions: tuple[Omission, ...] | None = None
    """What the audit did not find in the merge. None until the merge is committed."""
    pull_request: Path | None = None
    """The file that holds the text for a pull request."""

    @property
    def lost(self) -> list[Omission]:
        """The omissions that nothing explains. They fail the sync."""
        return [omission for omission in self.omissions or () if omission.reason is None]

    @property
    def passed(self) -> bool:
        return self.status in ("merged", "up-to-date", "aborted")
