"""`forksync sync`: merges upstream on a branch of its own, and does the mechanical part."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync import cache
from forksync.commands.common.inputs import Inputs, Src
from forksync.commands.common.judging import CheckOptions, check_inputs
from forksync.commands.merging import Lineage, open_lineage, require_top_level
from forksync.config import CONFIG_NAME, Config, load_config
from forksync.config.load import config_file
from forksync.cxx.tokens import mentions
from forksync.cxx.wrappers import Wrappers
from forksync.errors import ForksyncError
from forksync.merge.outcome import by_resolver, shown
from forksync.merge.releases import count_commits, is_ancestor
from forksync.merge.sync.abort import abort_sync
from forksync.merge.sync.audit import Omission, Reason, audit
from forksync.merge.sync.record import Record, Records, slug
from forksync.merge.sync.result import SyncResult
from forksync.merge.sync.worktree import Worktree, copy_objects, create_worktree, locate
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import open_store
from forksync.policy.finding import Status
from forksync.policy.result import CheckResult
from forksync.progress import Progress, silent
from forksync.trees import Base, GitSource, Repository, Source, open_source
from forksync.trees.sources import open_fork
from forksync.trees.tree import is_source_file


def sync(
    to: str | None = None,
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    branch: str | None = None,
    worktree: Src | None = None,
    resume: bool = False,
    abort: bool = False,
    accept_loss: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> SyncResult:
    """Merge upstream's `to` into a new branch, and audit and check the result.

    `resume` is the command line's `--continue`. `accept_loss` names files or folders whose lost changes are meant.
    """
    if resume and abort:
        raise ForksyncError("--continue and --abort exclude each other. Give one of them.")
    if accept_loss and not resume:
        raise ForksyncError("--accept-loss answers the audit of a merge that is under way. Add --continue.")
    source = open_fork(fork)
    require_top_level(source)
    job = _Job(source, jobs, progress)
    request = _Request(to, branch, _absolute(worktree), _absolute(config), tuple(profiles))
    with job.records.locked():
        if abort:
            return job.abort(job.choose(request))
        if record := job.choose(request) if resume else job.on_branch(request.branch_name):
            return job.resume(record, request, accept_loss)
        if to is None:
            raise ForksyncError("Name what to merge: `forksync sync --to REF`. `forksync report` lists the releases.")
        return job.start(open_lineage(source, upstream, base, config, progress), to, request)


@dataclass(frozen=True)
class _Request:
    """The options that choose or shape a sync. Paths are absolute."""

    to: str | None
    branch: str | None
    worktree: str | None
    config: str | None
    profiles: tuple[str, ...]

    @property
    def branch_name(self) -> str:
        return self.branch or (f"sync/{slug(self.to)}" if self.to else "")

    def has_the_target_of(self, record: Record) -> bool:
        return self.to in (None, record.target, record.target_commit)


class _Job:
    """One run of the command, in one clone."""

    def __init__(self, source: Source, jobs: int | None, progress: Progress) -> None:
        repository = source.repository
        if repository is None or source.commit is None or repository.path.is_relative_to(cache.area("repos")):
            raise ForksyncError(
                f"{source.label} is not a local git repository. "
                "Run this in a clone of the fork, or name one with --fork."
            )
        self.source, self.fork, self.records = source, repository, Records(repository)
        self.jobs, self.progress = jobs, progress

    def on_branch(self, branch: str) -> Record | None:
        return next((record for record in self.records.unfinished() if record.branch == branch), None)

    def choose(self, request: _Request) -> Record:
        """The unfinished sync that the options name, or in whose worktree this runs, or the only one."""
        unfinished = self.records.unfinished()
        if request.branch:
            fitting = [record for record in unfinished if record.branch == request.branch]
        else:
            fitting = list(filter(request.has_the_target_of, unfinished))
        fitting = [record for record in fitting if self._folder(record) == self.fork.path] or fitting
        if len(fitting) == 1:
            return fitting[0]
        if not unfinished:
            raise ForksyncError(
                f"No sync is under way in {self.source.label}. Start one with `forksync sync --to REF`."
            )
        names = ", ".join(record.branch for record in unfinished)
        raise ForksyncError(f"Name the sync that you mean with --branch. Those under way are: {names}.")

    def start(self, lineage: Lineage, to: str, request: _Request) -> SyncResult:
        record = self._plan(lineage, to, request)
        if self.fork.find(record.target_commit) and is_ancestor(self.fork, record.target_commit, record.fork_commit):
            return SyncResult(status="up-to-date", record=record)
        _require_room(self.fork, record)
        return self._finish(self._prepare(self.records.save(record)))

    def resume(self, record: Record, request: _Request, accept_loss: Sequence[str]) -> SyncResult:
        if not request.has_the_target_of(record):
            raise ForksyncError(
                f"{record.branch} holds an unfinished merge of {record.target}. "
                "Finish it with `forksync sync --continue`, drop it with --abort, or choose another --branch."
            )
        record = replace(record, config=request.config or record.config, profiles=request.profiles or record.profiles)
        if record.phase == "preparing":
            cleared = abort_sync(self.records.git_folder, record, self.fork.path)
            _require_room(self.fork, record)
            return self._finish(self._prepare(replace(record, notes=(*record.notes, *cleared.notes))))
        return replace(self._finish(record, accept_loss), resumed=True)

    def abort(self, record: Record) -> SyncResult:
        aborted = abort_sync(self.records.git_folder, record, self.fork.path)
        self.records.file(record.branch).unlink()
        return SyncResult(status="aborted", record=replace(record, notes=aborted.notes), commit=aborted.rescue)

    def _folder(self, record: Record) -> Path | None:
        return locate(self.records.git_folder, record, self.fork.path)

    def _plan(self, lineage: Lineage, to: str, request: _Request) -> Record:
        inputs, git_folder = lineage.inputs, self.records.git_folder
        inputs.config.select_profiles(request.profiles)
        for repository in (lineage.fork, lineage.upstream):
            if repository.is_shallow():
                raise ForksyncError(f"A merge needs the whole history.{repository.depth_advice()}")
        target = lineage.target(to, allow_merged=True)
        home = git_folder.parent if git_folder.name == ".git" else git_folder
        folder = home.with_name(f"{home.name.removesuffix('.git')}-{slug(request.branch_name)}")
        base = inputs.base.tag or lineage.base[:9]
        notes = list(lineage.notes)
        if only_in_base := count_commits(lineage.upstream, target, lineage.base):
            notes.append(
                f"The base {base} has commits that are not in {to}'s history ({only_in_base}). "
                f"Their changes stay, except where {to} has its own version of those lines."
            )
        if inputs.config.base:
            notes.append(f'{CONFIG_NAME} pins the base. Set `base = "{to}"` in it on this branch.')
        return Record(
            phase="preparing",
            branch=request.branch_name,
            worktree=request.worktree or os.path.realpath(folder),
            target=to,
            target_commit=target,
            fork_commit=lineage.fork_commit,
            base=base,
            base_commit=lineage.base,
            origin=lineage.origin,
            upstream=str(lineage.upstream.path),
            config=request.config or self._uncommitted_config(inputs.fork),
            profiles=request.profiles,
            notes=tuple(notes),
        )

    def _uncommitted_config(self, committed: Source) -> str | None:
        """The config in use, if the worktree would not have it."""
        text, file = config_file(self.source, None)
        return _absolute(file) if text != committed.file(CONFIG_NAME) else None

    def _prepare(self, record: Record) -> Record:
        """Make the merge and its worktree."""
        self.progress(f"Merging {record.target}")
        config = _config(GitSource(self.fork, record.fork_commit, "the fork"), record)
        show_base = "diff3" in self.fork.attempt("config", "merge.conflictStyle").text
        ancestry = Ancestry(record.fork_commit, record.base_commit, record.origin)
        with open_store(self.fork, Repository(Path(record.upstream))) as store:
            trial = Merger(store, config, ancestry, show_base=show_base).merge(record.target_commit, record.target)
            self.progress(f"Making the worktree {record.worktree}")
            copy_objects(store, self.fork, record, trial)
        create_worktree(self.fork, record, trial, _message(record, trial))
        record = replace(record, conflicts=trial.conflicts, adjustments=trial.adjustments, left_raw=trial.left_raw)
        return self.records.save(replace(record, phase="resolving", tree=trial.tree))

    def _finish(self, record: Record, accept_loss: Sequence[str] = ()) -> SyncResult:
        """Commit, audit and check, unless conflicts are left."""
        folder, file = self._folder(record), self.records.file(record.branch)
        worktree, record = Worktree(record, folder), replace(record, worktree=str(folder))
        if remaining := worktree.unsettled():
            return SyncResult(status="conflicts", record=record, record_file=file, remaining=tuple(remaining))
        commit = worktree.commit(_read_by_the_check(worktree, record))
        record = self.records.save(replace(record, phase="checking"))
        try:
            omissions, checked = self._audit(record, commit), self._check(record, commit)
        except ForksyncError as error:
            raise ForksyncError(
                f"{error}\nThe merge is on {record.branch}, unchecked. Afterwards run `forksync sync --continue`."
            ) from error
        record = _accepting(record, accept_loss, omissions)
        result = SyncResult(
            status="check-failed",
            record=replace(record, notes=(*record.notes, *_uncommitted(worktree, record))),
            record_file=file,
            commit=commit,
            check=checked,
            omissions=tuple(_excused(omissions, record, checked)),
        )
        if result.lost or not checked.passed:
            self.records.save(record)
            return result
        self.records.save(replace(record, phase="done"))
        return replace(result, status="merged", record=replace(result.record, phase="done"))

    def _audit(self, record: Record, commit: str) -> list[Omission]:
        self.progress("Looking for each side's changes in the merge")
        config = _config(GitSource(self.fork, record.fork_commit, "the fork"), record)
        with open_store(self.fork) as store:
            return audit(store, record, commit, Wrappers(config.wrappers))

    def _check(self, record: Record, commit: str) -> CheckResult:
        """Judge the merge as a pull request: against the target, and only for what it adds."""
        merged, before = (
            GitSource(self.fork, commit, record.branch),
            GitSource(self.fork, record.fork_commit, "the fork"),
        )
        config = _config(merged, record)
        target = GitSource(self.fork, record.target_commit, record.target)

        def inputs(fork: Source, base: Source) -> Inputs:
            known = Base(base, "pinned", "known from the merge")
            return Inputs(
                config, fork, target, known, *(source.headers(config.headers) for source in (fork, target, base))
            )

        now, then = inputs(merged, target), inputs(before, GitSource(self.fork, record.base_commit, record.base))
        return check_inputs(
            now,
            then,
            CheckOptions(config=record.config, profiles=record.profiles, jobs=self.jobs, progress=self.progress),
        )


def _absolute(path: Src | None) -> str | None:
    return None if path is None else os.path.realpath(path)


def _config(source: Source, record: Record) -> Config:
    return load_config(source, Path(record.config) if record.config else None)


def _read_by_the_check(worktree: Worktree, record: Record) -> list[str]:
    """The new files on which the verdict rests: the config, the baseline and headers."""
    config = _config(open_source(record.worktree), record)
    roots = tuple("" if root == "." else f"{root}/" for root in config.headers.roots)
    headers = (path for path in worktree.new_files() if path.startswith(roots) and is_source_file(path))
    named = (posixpath.normpath(name) for name in (CONFIG_NAME, config.baseline))
    return [*(name for name in named if not name.startswith(("/", "../"))), *headers]


def _uncommitted(worktree: Worktree, record: Record) -> Iterator[str]:
    if new_files := worktree.new_files():
        yield f"New files are not in the merge. Commit those that belong to it: {shown(', '.join(new_files))}"
    if record.config:
        yield f"The check used {record.config}, and not the branch's own {CONFIG_NAME}."


def _accepting(record: Record, paths: Sequence[str], omissions: Sequence[Omission]) -> Record:
    """Each of `paths` is a file, or a folder for the files in it that lack changes now."""
    accepted = list(record.accepted)
    for path in map(posixpath.normpath, paths):
        if not (files := [omission.path for omission in omissions if f"{omission.path}/".startswith(f"{path}/")]):
            raise ForksyncError(
                f"No change of {path} is lost. Give --accept-loss a path as `forksync sync --continue` lists it."
            )
        accepted += files
    return replace(record, accepted=tuple(dict.fromkeys(accepted)))


def _excused(omissions: Sequence[Omission], record: Record, checked: CheckResult) -> Iterator[Omission]:
    """A loss is accepted by its path, or by a waiver of the finding on the declaration that it concerns."""
    waived = [finding for finding in checked.findings if finding.status is Status.WAIVED]
    for omission in omissions:
        names = (finding.symbol.rpartition("::")[2] for finding in waived if finding.path == omission.path)
        is_accepted = omission.path in record.accepted or any(
            name and mentions(omission.change, name) for name in names
        )
        yield replace(omission, reason=Reason.ACCEPTED) if is_accepted and not omission.reason else omission


def _require_room(fork: Repository, record: Record) -> None:
    if record.branch.startswith("-") or fork.attempt("check-ref-format", f"refs/heads/{record.branch}").status:
        raise ForksyncError(f"{record.branch!r} is not a valid branch name. Choose another with --branch.")
    for name in fork.lines("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads"):
        if f"{name}/".startswith(f"{record.branch}/") or record.branch.startswith(f"{name}/"):
            raise ForksyncError(f"The branch {name} already exists. Delete it, or choose another with --branch.")
    folder = Path(record.worktree)
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise ForksyncError(f"{folder} already exists. Move it away, or choose another folder with --worktree.")
    if not os.access(next(parent for parent in folder.parents if parent.exists()), os.W_OK):
        raise ForksyncError(f"Cannot make the worktree {folder}. Choose a writable place with --worktree.")


def _message(record: Record, trial: Trial) -> str:
    lines = [f"Merge upstream {record.target}", "", f"Merged {record.target_commit} from the base {record.base}."]
    if settled := by_resolver(trial.conflicts):
        lines += ["", "Files resolved by forksync:", *(f"  {name}: {number}" for name, number in settled.items())]
    if left := [conflict.path for conflict in trial.conflicts if conflict.resolver is None]:
        lines += ["", "Files resolved by hand:", *(f"  {path}" for path in left)]
    return "\n".join(lines) + "\n"
