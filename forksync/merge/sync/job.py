"""Takes a sync or a pick from its plan to its verdict. It can be interrupted anywhere, and run again."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync import cache
from forksync.config import CONFIG_NAME
from forksync.config.load import config_file
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.merge.hunks import ConflictHunk, with_markers
from forksync.merge.lineage import Lineage, require_top_level
from forksync.merge.outcome import shown
from forksync.merge.sync.abort import abort_sync
from forksync.merge.sync.decisions import (
    Answers,
    excused,
    open_licences,
    with_licences_decided,
    with_losses_accepted,
)
from forksync.merge.sync.messages import commit_message
from forksync.merge.sync.record import MergeTarget, Record, Records, slug
from forksync.merge.sync.result import SyncResult
from forksync.merge.sync.steps import next_step
from forksync.merge.sync.upkeep import pruned_baseline, repair
from forksync.merge.sync.verdict import MergeJudge, config_of
from forksync.merge.sync.worktree import Worktree, advance_worktree, copy_objects, create_worktree, locate
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import open_store
from forksync.trees import GitSource, Source, open_source
from forksync.trees.repository import Repository
from forksync.trees.tree import is_source_file

_REPAIR_ROUNDS = 4


@dataclass(frozen=True)
class SyncRequest:
    """The options that choose or shape a sync. Paths are absolute."""

    to: str | None
    branch: str | None
    worktree: str | None
    config: str | None
    profiles: tuple[str, ...]

    def has_the_target_of(self, record: Record) -> bool:
        last = record.last_target
        return self.to in (None, record.target, record.target_commit, last.name, last.commit)


def absolute(path: Src | None) -> str | None:
    return None if path is None else os.path.realpath(path)


class SyncJob:
    """One run of the command, in one clone. `describe` gives the text for a pull request."""

    def __init__(self, context: Context, source: Source, describe: Callable[[SyncResult], str]) -> None:
        require_top_level(source)
        repository = source.repository
        if repository is None or source.commit is None or repository.path.is_relative_to(cache.area("repos")):
            raise ForksyncError(
                f"{source.label} is not a local git repository. "
                "Run this in a clone of the fork, or name one with --fork."
            )
        self.source, self.fork, self.records = source, repository, Records(repository)
        self.context, self.progress, self._describe = context, context.progress, describe

    def on_branch(self, branch: str) -> Record | None:
        return next((record for record in self.records.unfinished() if record.branch == branch), None)

    def choose(self, request: SyncRequest) -> Record:
        """Return the unfinished sync that the options name, or whose worktree this runs in, or else the only one."""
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

    def plan(self, lineage: Lineage, targets: Sequence[MergeTarget], branch: str, request: SyncRequest) -> Record:
        inputs, git_folder = lineage.inputs, self.records.git_folder
        inputs.config.select_profiles(request.profiles)
        for repository in (lineage.fork, lineage.upstream):
            if repository.is_shallow():
                raise ForksyncError(f"A merge needs the whole history.{repository.depth_advice()}")
        home = git_folder.parent if git_folder.name == ".git" else git_folder
        folder = home.with_name(f"{home.name.removesuffix('.git')}-{slug(branch)}")
        return Record(
            phase="preparing",
            branch=branch,
            worktree=request.worktree or os.path.realpath(folder),
            target=targets[0].name,
            target_commit=targets[0].commit,
            later=tuple(targets[1:]),
            fork_commit=lineage.fork_commit,
            base=inputs.base.tag or lineage.base[:9],
            base_commit=lineage.base,
            origin=lineage.origin,
            upstream=str(lineage.upstream.path),
            upstream_head=lineage.head,
            config=request.config or self._uncommitted_config(inputs.fork),
            profiles=request.profiles,
            notes=lineage.notes,
        )

    def start(self, record: Record) -> SyncResult:
        _require_room(self.fork, record)
        return self._run(self.records.save(record), Answers())

    def resume(self, record: Record, request: SyncRequest, answers: Answers) -> SyncResult:
        if not request.has_the_target_of(record):
            raise ForksyncError(
                f"{record.branch} holds an unfinished merge of {record.target}. "
                f"Finish it with `{record.command} --continue`, drop it with --abort, or choose another --branch."
            )
        record = replace(record, config=request.config or record.config, profiles=request.profiles or record.profiles)
        if record.phase == "preparing":
            cleared = abort_sync(self.records.git_folder, record, self.fork.path)
            _require_room(self.fork, record)
            record = replace(record, notes=(*record.notes, *cleared.notes))
        return self._run(record, answers)

    def abort(self, record: Record) -> SyncResult:
        if record.phase in ("resolving", "checking"):
            with contextlib.suppress(ForksyncError):  # a worktree that is gone has nothing to teach
                self._learn(Worktree(record, self._folder(record)))
        aborted = abort_sync(self.records.git_folder, record, self.fork.path)
        self.records.file(record.branch).unlink()
        return SyncResult(status="aborted", record=replace(record, notes=aborted.notes), commit=aborted.rescue)

    def _run(self, record: Record, answers: Answers) -> SyncResult:
        """Go on from step to step, until one needs a person or the last has passed."""
        while True:
            trial = None
            if record.phase in ("preparing", "advancing"):
                record, trial = self._prepare(record)
            result = self._finish(record, trial, answers)
            if not (result.passed and record.later):
                return result
            record, answers = self.records.save(next_step(self.fork, result)), Answers()
            self._keep(result, record.earlier[-1].branch)

    def _keep(self, passed: SyncResult, branch: str | None) -> None:
        """Save a record and a pull request text for a release that was merged on the way to the target."""
        if branch:
            record = self.records.save(replace(passed.record, branch=branch, later=(), phase="done"))
            self._with_pull_request(replace(passed, record=record))

    def _folder(self, record: Record) -> Path | None:
        return locate(self.records.git_folder, record, self.fork.path)

    def _uncommitted_config(self, committed: Source) -> str | None:
        """Return the path of the config in use if it differs from the committed one, which the worktree gets."""
        text, file = config_file(self.source, None)
        return absolute(file) if text != committed.file(CONFIG_NAME) else None

    def _prepare(self, record: Record) -> tuple[Record, Trial]:
        """Make the merge, and put it in the worktree."""
        self.progress(f"{'Picking' if record.is_pick else 'Merging'} {record.target}")
        config = config_of(GitSource(self.fork, record.fork_commit, "the fork"), record)
        show_base = "diff3" in self.fork.attempt("config", "merge.conflictStyle").text
        ancestry = Ancestry(record.fork_commit, record.base_commit, record.origin)
        with open_store(self.fork, Repository(Path(record.upstream))) as store:
            merger = Merger(store, config, ancestry, show_base=show_base)
            trial = (merger.pick if record.is_pick else merger.merge)(record.target_commit, record.target)
            self.progress(f"Writing the worktree {record.worktree}")
            copy_objects(store, self.fork, record, trial)
        message = commit_message(self.fork, record, trial.conflicts)
        if record.phase == "preparing":
            create_worktree(self.fork, record, trial, message)
        else:
            advance_worktree(Worktree(record, self._folder(record)).path, record, trial, message)
        record = replace(record, conflicts=trial.conflicts, adjustments=trial.adjustments, left_raw=trial.left_raw)
        return self.records.save(replace(record, phase="resolving", tree=trial.tree, incoming=trial.incoming)), trial

    def _finish(self, record: Record, trial: Trial | None, answers: Answers) -> SyncResult:
        """Commit and judge, unless something is left for a person. `trial` is the merge, if this run has made it."""
        folder = self._folder(record)
        worktree = Worktree(record, folder)
        record = self.records.save(with_licences_decided(worktree, replace(record, worktree=str(folder)), answers))
        self._learn(worktree)
        remaining, licences = tuple(worktree.unsettled()), open_licences(worktree, record)
        result = SyncResult(
            status="conflicts" if remaining else "new-licence",
            record=record,
            record_file=self.records.file(record.branch),
            remaining=remaining,
            licences=licences,
            resumed=trial is None,
        )
        if remaining or licences:
            return self._first_stop(result, worktree, trial) if trial else result
        commit = worktree.commit(_read_by_the_check(worktree, record))
        result = replace(result, record=self.records.save(replace(record, phase="checking")), commit=commit)
        try:
            result = self._judged(result, worktree, answers)
        except ForksyncError as error:
            raise ForksyncError(
                f"{error}\nThe merge is on {record.branch}, unchecked. Afterwards run `{record.command} --continue`."
            ) from error
        is_done = result.passed and not record.later
        record = self.records.save(replace(result.record, phase="done" if is_done else "checking"))
        result = replace(result, record=replace(record, notes=(*record.notes, *_uncommitted(worktree, record))))
        return self._with_pull_request(result) if is_done else result

    def _first_stop(self, result: SyncResult, worktree: Worktree, trial: Trial) -> SyncResult:
        """Offer the earlier resolutions, and show the semantic conflicts beside those of text."""
        record, offered, whole = result.record, [], []
        for path, marked in worktree.marked_files().items():
            if pieces := self.records.resolutions.apply(marked):
                worktree.write(path, with_markers(pieces, record.target, show_base="\n||||||| base\n" in marked))
                offered.append(shown(path))
                if not any(isinstance(piece, ConflictHunk) for piece in pieces):
                    whole.append(shown(path))
        record = self.records.save(replace(record, offered=tuple(offered)))
        result = replace(result, record=record, offered=tuple(whole))
        try:
            return replace(result, semantic=MergeJudge(self.fork, record, self.context).preview(trial.merged))
        except ForksyncError as error:  # the conflicts can be resolved all the same
            return replace(result, not_checked=(f"Semantic conflicts were not looked for: {error}",))

    def _judged(self, result: SyncResult, worktree: Worktree, answers: Answers) -> SyncResult:
        record, commit = result.record, str(result.commit)
        if not (record.is_pick and record.later):
            record, commit = self._repaired(record, worktree, commit)
        judge, result = MergeJudge(self.fork, record, self.context), replace(result, commit=commit)
        omissions = judge.omissions(commit)
        record = self.records.save(with_losses_accepted(record, answers.accept_loss, omissions))
        result = replace(result, record=record, omissions=tuple(excused(omissions, record, None)))
        if record.is_pick and record.later:  # picks are checked together, after the last
            return replace(result, status="check-failed" if result.lost else "merged")
        judged = judge.judge(commit)
        result = replace(result, omissions=tuple(excused(omissions, record, judged.check)))
        passed = judged.check.passed and not result.lost
        if passed and (baseline := pruned_baseline(judge, commit)):
            worktree.write(*baseline)
            commit = worktree.commit((), f"Prune the baseline after {record.target}", only=baseline[:1])
            judged = judge.judge(commit)
        return replace(
            result,
            status="merged" if passed and judged.check.passed else "check-failed",
            commit=commit,
            check=judged.check,
            semantic=judged.semantic,
            compiled=judged.compiled,
            not_checked=judged.not_checked,
        )

    def _repaired(self, record: Record, worktree: Worktree, commit: str) -> tuple[Record, str]:
        """Commit repairs in several rounds, since one compiler error can hide the next."""
        for _ in range(_REPAIR_ROUNDS):
            record, repaired = repair(MergeJudge(self.fork, record, self.context), worktree, commit)
            if repaired == commit:
                break
            record, commit = self.records.save(record), repaired
        return record, commit

    def _learn(self, worktree: Worktree) -> None:
        for path, marked in worktree.marked_files().items():
            if (resolved := worktree.read(path)) not in (None, marked):
                self.records.resolutions.learn(marked, str(resolved))

    def _with_pull_request(self, result: SyncResult) -> SyncResult:
        file = self.records.file(result.record.branch).with_suffix(".md")
        write_atomically(file, self._describe(result))
        return replace(result, pull_request=file)


def _read_by_the_check(worktree: Worktree, record: Record) -> list[str]:
    """The new files on which the verdict rests: the config, the baseline and headers."""
    config = config_of(open_source(record.worktree), record)
    roots = tuple("" if root == "." else f"{root}/" for root in config.headers.roots)
    headers = (path for path in worktree.new_files() if path.startswith(roots) and is_source_file(path))
    named = (posixpath.normpath(name) for name in (CONFIG_NAME, config.baseline))
    return [*(name for name in named if not name.startswith(("/", "../"))), *headers]


def _uncommitted(worktree: Worktree, record: Record) -> Iterator[str]:
    if new_files := worktree.new_files():
        yield f"New files are not in the merge. Commit those that belong to it: {shown(', '.join(new_files))}"
    if record.config:
        yield f"The check used {record.config}, and not the branch's own {CONFIG_NAME}."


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
