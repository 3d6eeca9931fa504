"""What a sync has done so far. It is kept in the fork's git folder, so that any later run can take it up."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from forksync import cache
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.merge.outcome import Adjustment, Conflict, CopyPatch, Incoming, Licence
from forksync.merge.sync.omission import Omission
from forksync.merge.sync.resolutions import Resolutions
from forksync.merge.trial.base import Ancestry
from forksync.trees.repository import Repository

FORMAT_VERSION = 1
Phase = Literal["preparing", "advancing", "resolving", "checking", "done"]


@dataclass(frozen=True)
class MergeTarget:
    name: str
    commit: str


@dataclass(frozen=True, kw_only=True)
class Step:
    """A release that is merged, or a commit that is picked, on the way to the last."""

    target: MergeTarget
    onto: str
    result: str
    branch: str | None = None
    """The branch made at a merged release, so that the release can be landed by itself."""
    resolved: tuple[Adjustment, ...] = ()
    omissions: tuple[Omission, ...] = ()
    """Set only for `pick`, like `resolved`. A merged release has a record of its own."""


@dataclass(frozen=True, kw_only=True)
class Record:
    version: int = FORMAT_VERSION
    phase: Phase
    branch: str
    worktree: str
    target: str
    """The target's name as the user gave it."""
    target_commit: str
    fork_commit: str
    base: str
    base_commit: str
    origin: str | None = None
    """The upstream commit that the fork was copied from. Set only if the two share no history."""
    upstream: str
    """The folder of upstream's repository."""
    config: str | None
    profiles: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    adjustments: tuple[Adjustment, ...] = ()
    left_raw: tuple[Adjustment, ...] = ()
    tree: str | None = None
    """The tree that the worktree started with. Records of release ab29637 lack it, and their worktrees have no mark."""
    accepted: tuple[str, ...] = ()
    """The files whose lost changes are all accepted. Only records of release aa4d4d0 and earlier have any."""
    shown_losses: tuple[str, ...] = ()
    """The keys of the losses that the last run reported."""
    accepted_losses: tuple[str, ...] = ()
    incoming: Incoming = field(default_factory=Incoming)
    accepted_licences: tuple[str, ...] = ()
    accepted_folders: tuple[str, ...] = ()
    decided: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What a person's answers add to the lists of `[merge]`, where the branch has no config to keep them."""
    settings: str | None = None
    """A digest of the settings that `tree` was made with."""
    kept_before: tuple[str, ...] = ()
    """The conflicted files of which an earlier merge kept the fork's side."""
    copies: tuple[CopyPatch, ...] = ()
    failed_clients: tuple[str, ...] = ()
    """The clients that this merge has broken at some time. Every later verdict compiles them."""
    offered: tuple[str, ...] = ()
    """The files in which an earlier resolution was put in a conflict's place."""
    is_pick: bool = False
    """Only the target commit's own changes are taken, and it does not become a parent."""
    upstream_head: str | None = None
    earlier: tuple[Step, ...] = ()
    later: tuple[MergeTarget, ...] = ()

    @property
    def command(self) -> str:
        return "forksync pick" if self.is_pick else "forksync sync"

    @property
    def ancestry(self) -> Ancestry:
        return Ancestry(self.fork_commit, self.base_commit, self.origin)

    @property
    def last_target(self) -> MergeTarget:
        return self.later[-1] if self.later else MergeTarget(self.target, self.target_commit)

    @property
    def start_commit(self) -> str:
        """The commit that the result is judged against. Picks are judged together, and releases one by one."""
        return self.earlier[0].onto if self.is_pick and self.earlier else self.fork_commit

    @property
    def licences_in_question(self) -> tuple[Licence, ...]:
        """The new licences that nobody has accepted."""
        licences = (*self.incoming.licences, *self.incoming.dropped)
        return tuple(licence for licence in licences if licence.id not in self.accepted_licences)


class _Versioned(msgspec.Struct):
    version: int


class Records:
    def __init__(self, fork: Repository) -> None:
        self.git_folder = Path(fork.run("rev-parse", "--path-format=absolute", "--git-common-dir").text)
        self.folder = self.git_folder / "forksync"
        self.resolutions = Resolutions(self.folder / "resolutions")

    def file(self, branch: str) -> Path:
        return self.folder / f"{slug(branch)[:80]}-{cache.digest(branch)[:8]}.json"

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Allow one sync at a time in a repository. The lock is in the cache, so a refused run writes nothing here."""
        with cache.locked(cache.area("scratch") / f"sync-{cache.digest(str(self.git_folder))}"):
            yield

    def save(self, record: Record) -> Record:
        write_atomically(self.file(record.branch), msgspec.json.format(msgspec.json.encode(record), indent=2) + b"\n")
        return record

    def unfinished(self) -> list[Record]:
        return [record for record in self._all() if record.phase != "done"]

    def _all(self) -> Iterator[Record]:
        for file in sorted(self.folder.glob("*.json")):
            try:
                data = file.read_bytes()
                if (version := msgspec.json.decode(data, type=_Versioned).version) != FORMAT_VERSION:
                    raise ForksyncError(
                        f"{file} has format version {version}. Upgrade forksync to go on with that sync."
                    )
                yield msgspec.json.decode(data, type=Record)
            except msgspec.DecodeError as error:
                raise ForksyncError(
                    f"{file} is damaged ({error}). Delete it; its branch and worktree stay, and git can finish them."
                ) from error


def slug(name: str) -> str:
    return re.sub(r"[^\w.-]+|\.{2,}", "-", name).strip(".-") or "upstream"
