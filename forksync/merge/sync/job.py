"""Takes a sync or a pick from its plan to its verdict. It can be interrupted anywhere, and run again."""

import contextlib
import os
import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync import cache
from forksync.config import CONFIG_NAME, Config
from forksync.config.load import config_file
from forksync.cxx.wrappers import Wrappers
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.merge.hunks import ConflictHunk, with_markers
from forksync.merge.lineage import Lineage, require_top_level
from forksync.merge.outcome import shown
from forksync.merge.settings import MergeSettings, merge_settings
from forksync.merge.sync.abort import abort_sync
from forksync.merge.sync.copies import copy_patches, offered_patches
from forksync.merge.sync.decisions import (
    Answers,
    open_folders,
    open_licences,
    with_answers,
)
from forksync.merge.sync.judging import CommitJudge
from forksync.merge.sync.messages import commit_message
from forksync.merge.sync.record import MergeTarget, Record, Records, slug
from forksync.merge.sync.remaking import remake
from forksync.merge.sync.result import SyncResult
from forksync.merge.sync.steps import next_step
from forksync.merge.sync.verdict import MergeJudge, config_of
from forksync.merge.sync.worktree import Worktree, advance_worktree, copy_objects, create_worktree, locate
from forksync.merge.trial.earlier import kept_before
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import open_store
from forksync.trees import GitSource, Source, open_source
from forksync.trees.repository import Repository
from forksync.trees.tree import is_source_file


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
        config = request.config or record.config or self._edited_meanwhile(record)
        record = replace(record, config=config, profiles=request.profiles or record.profiles)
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
        file = self.records.file(record.branch)
        for own in (file, *file.parent.glob(f"{file.stem}.*.patch")):
            own.unlink()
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

    def _edited_meanwhile(self, record: Record) -> str | None:
        """Return the path of the clone's own config if it was edited while the sync waited."""
        folder, committed = self._folder(record), GitSource(self.fork, str(self.source.commit), "the fork")
        if folder in (None, self.fork.path) or not (edited := self._uncommitted_config(committed)):
            return None
        if open_source(str(folder)).file(CONFIG_NAME) not in (
            committed.file(CONFIG_NAME),
            self.source.file(CONFIG_NAME),
        ):
            raise ForksyncError(
                f"{CONFIG_NAME} is edited both in {self.fork.path} and on {record.branch}. "
                f"Run this in {folder} to use the branch's, or name one with --config."
            )
        return edited

    def _first_config(self, record: Record) -> Config:
        return config_of(GitSource(self.fork, record.fork_commit, "the fork"), record)

    @contextlib.contextmanager
    def _merging(self, record: Record, config: Config) -> Iterator[tuple[Merger, Trial]]:
        """Make the merge, and copy its objects to the fork."""
        self.progress(f"{'Picking' if record.is_pick else 'Merging'} {record.target}")
        show_base = "diff3" in self.fork.attempt("config", "merge.conflictStyle").text
        with open_store(self.fork, Repository(Path(record.upstream))) as store:
            merger = Merger(store, config, record.ancestry, show_base=show_base)
            trial = (merger.pick if record.is_pick else merger.merge)(record.target_commit, record.target)
            copy_objects(store, self.fork, record, trial)
            yield merger, trial

    def _prepare(self, record: Record) -> tuple[Record, Trial]:
        """Make the merge, and put it in the worktree."""
        config = self._first_config(record)
        with self._merging(record, config) as (merger, trial):
            kept = kept_before(merger.store.repository, record.fork_commit, record.target_commit, trial.stages.keys())
            copies = copy_patches(merger, record, Wrappers(config.wrappers))
        self.progress(f"Writing the worktree {record.worktree}")
        message = commit_message(self.fork, record, trial.conflicts)
        if record.phase == "preparing":
            create_worktree(self.fork, record, trial, message)
        else:
            advance_worktree(Worktree(record, self._folder(record)).path, record, trial, message)
        record = replace(record, conflicts=trial.conflicts, adjustments=trial.adjustments, left_raw=trial.left_raw)
        record = replace(record, kept_before=tuple(map(shown, kept)), copies=copies, settings=_digest_of(config))
        return self.records.save(replace(record, phase="resolving", tree=trial.tree, incoming=trial.incoming)), trial

    def _with_settings(self, record: Record, answers: Answers) -> tuple[Record, MergeSettings]:
        """Take the answers, and make the merge again if they or an edit of the config have changed its settings."""
        worktree = Worktree(record, self._folder(record))
        record = replace(record, worktree=str(worktree.path))
        settings = merge_settings(config_of(open_source(record.worktree), record))
        record = self.records.save(with_answers(worktree, record, answers, settings))
        self._learn(worktree)
        config = config_of(open_source(record.worktree), record)
        made_with = record.settings or _digest_of(self._first_config(replace(record, decided={})))
        if _digest_of(config) != made_with and record.tree:
            with self._merging(record, config) as (_, trial):
                saved = self.records.file(record.branch).with_suffix(f".{trial.tree[:9]}.saved")
                record = self.records.save(replace(remake(worktree, record, trial, saved), settings=_digest_of(config)))
        return record, merge_settings(config)

    def _finish(self, record: Record, trial: Trial | None, answers: Answers) -> SyncResult:
        """Commit and judge, unless something is left for a person. `trial` is the merge, if this run has made it."""
        record, settings = self._with_settings(record, answers)
        worktree, file = Worktree(record, Path(record.worktree)), self.records.file(record.branch)
        remaining, licences = tuple(worktree.unsettled()), open_licences(worktree, record)
        folders = open_folders(worktree, record, settings)
        result = SyncResult(
            status="conflicts" if remaining else "new-licence" if licences else "new-folder",
            record=record,
            record_file=file,
            remaining=remaining,
            licences=licences,
            folders=folders,
            patches=tuple(offered_patches(worktree, record, file)),
            resumed=trial is None,
        )
        if remaining or licences or folders:
            return self._first_stop(result, worktree, trial) if trial else result
        commit = worktree.commit(_read_by_the_check(worktree, record))
        result = replace(result, record=self.records.save(replace(record, phase="checking")), commit=commit)
        try:
            result = CommitJudge(self.fork, self.records, self.context).judged(result, worktree, answers)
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

    def _learn(self, worktree: Worktree) -> None:
        files = worktree.marked_files()
        is_all = bool(files) and not worktree.has_edits_beside_conflicts()
        for path, marked in files.items():
            if (resolved := worktree.read(path)) not in (None, marked):
                self.records.resolutions.learn(marked, str(resolved), is_all=is_all)

    def _with_pull_request(self, result: SyncResult) -> SyncResult:
        file = self.records.file(result.record.branch).with_suffix(".md")
        write_atomically(file, self._describe(result))
        return replace(result, pull_request=file)


def _digest_of(config: Config) -> str:
    """Digest the settings that shape a merge."""
    settings = merge_settings(config)
    lists = (settings.resolvers, settings.dropped, settings.dropped_if_gone, settings.keep_fork)
    return cache.digest(lists, settings.accepted_licences, settings.dropped_licences, config.wrappers)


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
