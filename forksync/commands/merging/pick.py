"""`forksync pick`: takes single upstream commits ahead of the next merge."""

from collections.abc import Sequence
from dataclasses import replace

from forksync.commands.common.inputs import Src
from forksync.commands.merging.decisions import Answers
from forksync.commands.merging.job import Job, Request, absolute
from forksync.commands.merging.lineage import Lineage, open_lineage
from forksync.errors import ForksyncError
from forksync.merge.releases import is_ancestor
from forksync.merge.sync.record import Target, slug
from forksync.merge.sync.result import SyncResult
from forksync.progress import Progress, silent
from forksync.trees.sources import open_fork


def pick(
    commits: Sequence[str] = (),
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    branch: str | None = None,
    worktree: Src | None = None,
    resume: bool = False,
    abort: bool = False,
    accept_loss: Sequence[str] = (),
    accept_licence: Sequence[str] = (),
    drop_licence: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> SyncResult:
    """Take these commits on a new branch, oldest first, and judge the result as `sync` would."""
    commits = [commits] if isinstance(commits, str) else commits
    answers = Answers(accept_loss, accept_licence, drop_licence)
    answers.require_continue(resume, abort)
    if bool(commits) == (resume or abort):
        raise ForksyncError(
            "Name the commits to take, or give --continue or --abort alone. `forksync report` lists upstream's fixes."
        )
    source = open_fork(fork)
    job = Job(source, jobs, progress)
    request = Request(None, branch, absolute(worktree), absolute(config), tuple(profiles))
    with job.records.locked():
        if abort:
            return job.abort(job.choose(request))
        if resume:
            return job.resume(job.choose(request), request, answers)
        lineage = open_lineage(source, upstream, base, config, progress)
        named = _oldest_first(lineage, commits)
        new = [target for target in named if not _is_taken(lineage, target)]
        name = branch or f"pick/{slug((new or named)[-1].name)}"
        if unfinished := job.on_branch(name):
            planned = {*(step.target for step in unfinished.earlier), *unfinished.later}
            is_same = planned | {Target(unfinished.target, unfinished.target_commit)} == set(new)
            return job.resume(unfinished, request if is_same else replace(request, to=""), answers)
        record = replace(job.plan(lineage, new or named[-1:], name, request), is_pick=True)
        if not new:
            return SyncResult(status="up-to-date", record=record)
        notes = (f"The fork already has {target.name}." for target in named if target not in new)
        return job.start(replace(record, notes=(*record.notes, *notes)))


def _oldest_first(lineage: Lineage, names: Sequence[str]) -> list[Target]:
    upstream, commits = lineage.upstream, {lineage.resolve(name): name for name in names}
    for commit, name in commits.items():
        if upstream.find(f"{commit}^") is None:
            raise ForksyncError(f"{name} has no parent, so there is no change to take.{upstream.depth_advice()}")
    history = upstream.lines("rev-list", "--topo-order", "--reverse", *commits)
    return [Target(commit[:9], commit) for commit in history if commit in commits]


def _is_taken(lineage: Lineage, target: Target) -> bool:
    """Whether it is in the fork's own history, or was picked before. A squashed merge may have left it out."""
    fork, commit = lineage.fork, target.commit
    is_merged = fork.find(commit) is not None and is_ancestor(fork, commit, lineage.fork_commit)
    return is_merged or commit in lineage.inputs.base.picks
