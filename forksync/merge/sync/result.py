"""The outcome of `sync`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forksync.merge.sync.audit import Omission
from forksync.merge.sync.record import Record
from forksync.policy.result import CheckResult


@dataclass(frozen=True, kw_only=True)
class SyncResult:
    status: Literal["merged", "conflicts", "check-failed", "up-to-date", "aborted"]
    record: Record
    record_file: Path | None = None
    """Holds every resolution, with its text before and after."""
    remaining: tuple[str, ...] = ()
    """The files that still need a person."""
    commit: str | None = None
    """The branch's head; after an abort, a commit that keeps what was in the worktree."""
    check: CheckResult | None = None
    resumed: bool = False
    omissions: tuple[Omission, ...] | None = None
    """What the audit did not find in the merge. None until the merge is committed."""

    @property
    def lost(self) -> list[Omission]:
        """The omissions that nothing explains. They fail the sync."""
        return [omission for omission in self.omissions or () if omission.reason is None]

    @property
    def passed(self) -> bool:
        return self.status not in ("conflicts", "check-failed")
