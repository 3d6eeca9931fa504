"""`forksync sync`: merges upstream on a branch of its own, and does the mechanical part."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync import cache
from forksync.commands.check import check_inputs
from forksync.commands.inputs import Inputs, Src
from forksync.commands.merging import Lineage, open_lineage
from forksync.config import CONFIG_NAME, load_config
from forksync.errors import ForksyncError
from forksync.merge.outcome import by_resolver
from forksync.merge.releases import count_commits, is_ancestor
from forksync.merge.sync.record import Record, Records, slug
from forksync.merge.sync.result import SyncResult
from forksync.merge.sync.worktree import Worktree, copy_objects
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import open_store
from forksync.policy.result import CheckResult
from forksync.progress import Progress, silent
from forksync.trees import Base, GitSource, Repository, Source, open_source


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
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> SyncResult:
    """Merge upstream's `to` into a new branch and check the result. `resume` is the command line's `--continue`."""
    if resume and abort:
        raise ForksyncError("--continue and --abort exclude each other. Give one of them.")
    source = open_source(fork)
    if source.repository is None or source.commit is None or source.repository.path.is_relative_to(cache.area("repos")):
        raise ForksyncError(
            f"{source.label} is not a local git repository. Run this in a clone of the fork, or name one with --fork."
        )
    job = _Job(source.repository, Records(source.repository), jobs, progress)
    with job.records.locked():
        if resume or abort:
            record = _choose(job.records.unfinished(), source, to, branch)
        else:
            record = next((r for r in job.records.unfinished() if r.branch == (branch or _branch_for(to))), None)
        if record is None:
            if to is None:
                raise ForksyncError(
                    "Name what to merge: `forksync sync --to REF`. `forksync report` lists the releases."
                )
            lineage = open_lineage(source, upstream, base, config, progress)
            record = _plan(lineage, source, job.records, to, branch, worktree, config, profiles)
            if job.fork.find(record.target_commit) and is_ancestor(job.fork, record.target_commit, record.fork_commit):
                return SyncResult(status="up-to-date", record=record)
            _require_room(job.fork, record)
            return job.finish(job.prepare(job.records.save(record)))
        if abort:
            return job.abort(record)
        if to not in (None, record.target, record.target_commit):
            raise ForksyncError(
                f"{record.branch} holds an unfinished merge of {record.target}. "
                "Finish it with `forksync sync --continue`, drop it with --abort, or choose another --branch."
            )
        record = replace(record, config=_absolute(config) or record.config, profiles=tuple(profiles) or record.profiles)
        if record.phase == "preparing":
            Worktree(job.fork, record).remove(job.records.git_folder)
            return job.finish(job.prepare(record))
        return replace(job.finish(record), resumed=True)


@dataclass(frozen=True)
class _Job:
    fork: Repository
    records: Records
    jobs: int | None
    progress: Progress

    def prepare(self, record: Record) -> Record:
        """Make the merge and its worktree."""
        self.progress(f"Merging {record.target}")
        start = GitSource(self.fork, record.fork_commit, "the fork")
        config = load_config(start, Path(record.config) if record.config else None)
        show_base = "diff3" in self.fork.attempt("config", "merge.conflictStyle").text
        with open_store(self.fork, Repository(Path(record.upstream))) as store:
            merger = Merger(store, config, record.base_commit, record.fork_commit, show_base=show_base)
            trial = merger.merge(record.target_commit, record.target)
            self.progress(f"Making the worktree {record.worktree}")
            copy_objects(store, self.fork, record, trial)
        Worktree(self.fork, record).create(trial, _message(record, trial))
        done = replace(record, conflicts=trial.conflicts, adjustments=trial.adjustments, left_raw=trial.left_raw)
        return self.records.save(replace(done, phase="resolving"))

    def finish(self, record: Record) -> SyncResult:
        """Commit and check, unless conflicts are left."""
        worktree, file = Worktree(self.fork, record), self.records.file(record.branch)
        worktree.require()
        if remaining := worktree.unsettled():
            return SyncResult(status="conflicts", record=record, record_file=file, remaining=tuple(remaining))
        commit = worktree.commit()
        record = self.records.save(replace(record, phase="checking"))
        try:
            checked = self._check(record, commit)
        except ForksyncError as error:
            raise ForksyncError(
                f"{error}\nThe merge is on {record.branch}, unchecked. Afterwards run `forksync sync --continue`."
            ) from error
        result = SyncResult(status="check-failed", record=record, record_file=file, commit=commit, check=checked)
        if not checked.passed:
            return result
        return replace(result, status="merged", record=self.records.save(replace(record, phase="done")))

    def abort(self, record: Record) -> SyncResult:
        worktree = Worktree(self.fork, record)
        saved = None if record.phase == "preparing" else worktree.save_edits()
        # This run may have been started in the folder that is about to go.
        Worktree(Repository(self.records.git_folder), record).remove(self.records.git_folder)
        self.records.file(record.branch).unlink()
        return SyncResult(status="aborted", record=record, commit=saved)

    def _check(self, record: Record, commit: str) -> CheckResult:
        """Judge the merge as a pull request: against the target, and only for what it adds."""
        merged, before = (
            GitSource(self.fork, commit, record.branch),
            GitSource(self.fork, record.fork_commit, "the fork"),
        )
        config = load_config(merged, Path(record.config) if record.config else None)
        roots = config.headers.roots
        target = GitSource(self.fork, record.target_commit, record.target)

        def inputs(fork: Source, base: Source) -> Inputs:
            found = Base(base, "pinned", "known from the merge")
            return Inputs(config, fork, target, found, fork.tree(roots), target.tree(roots), base.tree(roots))

        now, then = inputs(merged, target), inputs(before, GitSource(self.fork, record.base_commit, record.base))
        return check_inputs(
            now, then, config=record.config, profiles=record.profiles, jobs=self.jobs, progress=self.progress
        )


def _branch_for(to: str | None) -> str | None:
    return f"sync/{slug(to)}" if to else None


def _absolute(path: Src | None) -> str | None:
    return None if path is None else os.path.realpath(path)


def _choose(unfinished: list[Record], source: Source, to: str | None, branch: str | None) -> Record | None:
    fitting = [
        r for r in unfinished if branch in (None, r.branch) and (branch or to in (None, r.target, r.target_commit))
    ]
    fitting = [record for record in fitting if Path(record.worktree) == source.directory] or fitting
    if len(fitting) == 1:
        return fitting[0]
    if not unfinished:
        raise ForksyncError(f"No sync is under way in {source.label}. Start one with `forksync sync --to REF`.")
    names = ", ".join(record.branch for record in unfinished)
    raise ForksyncError(f"Name the sync that you mean with --branch. Those under way are: {names}.")


def _plan(
    lineage: Lineage,
    source: Source,
    records: Records,
    to: str,
    branch: str | None,
    worktree: Src | None,
    config: Src | None,
    profiles: Sequence[str],
) -> Record:
    inputs = lineage.inputs
    inputs.config.select_profiles(profiles)
    for repository in (lineage.fork, lineage.upstream):
        if repository.is_shallow():
            raise ForksyncError(f"A merge needs the whole history.{repository.depth_advice()}")
    merged = lineage.target(to, allow_merged=True)
    name = branch or str(_branch_for(to))
    home = records.git_folder.parent if records.git_folder.name == ".git" else records.git_folder
    folder = home.with_name(f"{home.name.removesuffix('.git')}-{slug(name)}")
    base = inputs.base.tag or lineage.base[:9]
    notes = list(lineage.notes)
    if only_in_base := count_commits(lineage.upstream, merged, lineage.base):
        notes.append(
            f"The base {base} has commits that are not in {to}'s history ({only_in_base}). "
            f"Where the two differ, {to}'s text is taken."
        )
    if inputs.config.base:
        notes.append(f'{CONFIG_NAME} pins the base. Set `base = "{to}"` in it on this branch.')
    # A config that is not committed would be missing from the worktree.
    on_disk = source.directory / CONFIG_NAME if source.directory else None
    if config is None and on_disk and on_disk.is_file() and source.file(CONFIG_NAME) != inputs.fork.file(CONFIG_NAME):
        config = on_disk
    return Record(
        phase="preparing",
        branch=name,
        worktree=os.path.realpath(worktree or folder),
        target=to,
        target_commit=merged,
        fork_commit=lineage.fork_commit,
        base=base,
        base_commit=lineage.base,
        upstream=str(lineage.upstream.path),
        config=_absolute(config),
        profiles=tuple(profiles),
        notes=tuple(notes),
    )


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
