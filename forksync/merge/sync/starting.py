"""Decides whether a call of `sync` or `pick` starts a merge, goes on with one, or drops it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from forksync.config import CONFIG_NAME
from forksync.cxx.wrappers import Wrappers
from forksync.errors import ForksyncError
from forksync.merge.lineage import Lineage
from forksync.merge.releases import count_commits, is_ancestor, releases_before, releases_of
from forksync.merge.sync.decisions import Answers
from forksync.merge.sync.job import SyncJob, SyncRequest
from forksync.merge.sync.record import MergeTarget, slug
from forksync.merge.sync.result import SyncResult
from forksync.merge.trial.earlier import before_hollow_merges
from forksync.merge.trial.moves import real_changes
from forksync.merge.trial.store import open_store
from forksync.trees.base import upstream_refs
from forksync.trees.picks import recorded_picks


def sync(
    job: SyncJob, request: SyncRequest, answers: Answers, step: bool, open_lineage: Callable[[], Lineage]
) -> SyncResult:
    to = request.to
    name = request.branch or (f"sync/{slug(to)}" if to else "")
    with job.records.locked():
        if answers.abort:
            return job.abort(job.choose(request))
        if record := job.choose(request) if answers.resume else job.on_branch(name):
            return job.resume(record, request, answers)
        if to is None:
            raise ForksyncError("Name what to merge: `forksync sync --to REF`. `forksync report` lists the releases.")
        lineage = open_lineage()
        last = MergeTarget(to, lineage.target(to, allow_merged=True))
        if _is_merged(lineage, last.commit):
            return SyncResult(status="up-to-date", record=job.plan(lineage, [last], name, request))
        record = job.plan(lineage, [*(_stops(lineage, last) if step else ()), last], name, request)
        notes = _notes(lineage, record.base, MergeTarget(record.target, record.target_commit))
        return job.start(replace(record, notes=(*record.notes, *notes)))


def pick(
    job: SyncJob, request: SyncRequest, answers: Answers, commits: Sequence[str], open_lineage: Callable[[], Lineage]
) -> SyncResult:
    with job.records.locked():
        if answers.abort:
            return job.abort(job.choose(request))
        if answers.resume:
            return job.resume(job.choose(request), request, answers)
        lineage = open_lineage()
        named = _oldest_first(lineage, commits)
        new = [target for target in named if not _is_taken(lineage, target)]
        name = request.branch or f"pick/{slug((new or named)[-1].name)}"
        if unfinished := job.on_branch(name):
            planned = {*(step.target for step in unfinished.earlier), *unfinished.later}
            is_same = planned | {MergeTarget(unfinished.target, unfinished.target_commit)} == set(new)
            return job.resume(unfinished, request if is_same else replace(request, to=""), answers)
        record = replace(job.plan(lineage, new or named[-1:], name, request), is_pick=True)
        if not new:
            return SyncResult(status="up-to-date", record=record)
        notes = (f"The fork already has {target.name}." for target in named if target not in new)
        return job.start(replace(record, notes=(*record.notes, *notes)))


def _stops(lineage: Lineage, last: MergeTarget) -> list[MergeTarget]:
    releases = releases_of(upstream_refs(lineage.inputs.fork, lineage.upstream, lineage.head))
    before = releases_before(lineage.upstream, releases, lineage.base, last.commit)
    return [MergeTarget(release.name, release.commit) for release in before]


def _notes(lineage: Lineage, base: str, target: MergeTarget) -> Iterator[str]:
    if only_in_base := count_commits(lineage.upstream, target.commit, lineage.base):
        yield (
            f"The base {base} has commits that are not in {target.name}'s history ({only_in_base}). "
            f"Their changes stay, except where {target.name} has its own version of those lines."
        )
    if lineage.inputs.config.base:
        yield f"{CONFIG_NAME} pins the base. Once the merge passes, the branch's own config gets the new one."


def _oldest_first(lineage: Lineage, names: Sequence[str]) -> list[MergeTarget]:
    upstream, commits = lineage.upstream, {lineage.resolve(name): name for name in names}
    for commit, name in commits.items():
        if upstream.find(f"{commit}^") is None:
            raise ForksyncError(f"{name} has no parent, so there is no change to take.{upstream.depth_advice()}")
    history = upstream.lines("rev-list", "--topo-order", "--reverse", *commits)
    return [MergeTarget(commit[:9], commit) for commit in history if commit in commits]


def _is_merged(lineage: Lineage, commit: str) -> bool:
    """Whether the fork's history has the commit. After a hollow merge, the base must show that too."""
    if lineage.fork.find(commit) is None or not is_ancestor(lineage.fork, commit, lineage.fork_commit):
        return False
    believed = before_hollow_merges(lineage.fork, lineage.fork_commit, commit)
    return is_ancestor(lineage.fork, commit, believed) or is_ancestor(lineage.upstream, commit, lineage.base)


def _is_taken(lineage: Lineage, target: MergeTarget) -> bool:
    """Whether the commit was merged, or picked and not undone. Being in the base is no proof after a squash."""
    if target.commit not in recorded_picks(lineage.fork, lineage.fork_commit):
        return _is_merged(lineage, target.commit)
    with open_store(lineage.fork, lineage.upstream) as store:
        fork = lineage.ancestry.descendant(store, Wrappers(lineage.inputs.config.wrappers))
        kept = {change: fork.kept_of(change) for change in real_changes(store, f"{target.commit}^", target.commit)}
    # A new file may have stayed out with its folder.
    is_whole = any(kept.values()) and all(now == change for change, now in kept.items() if change.old)
    return is_whole or _is_merged(lineage, target.commit)
