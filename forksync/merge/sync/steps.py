"""Goes on from a release that is merged, or a commit that is picked, to the next."""

from forksync.merge.outcome import Adjustment
from forksync.merge.sync.record import MergeTarget, Record, Step, slug
from forksync.merge.sync.result import SyncResult
from forksync.trees.repository import Repository


def next_step(fork: Repository, passed: SyncResult) -> Record:
    record, commit = passed.record, str(passed.commit)
    target, following = MergeTarget(record.target, record.target_commit), record.later[0]
    if record.is_pick:
        conflicts = (
            Adjustment(path=conflict.path, resolver=conflict.resolver, explanation=conflict.explanation)
            for conflict in record.conflicts
            if conflict.resolver
        )
        resolved, omissions = (*conflicts, *record.adjustments), passed.omissions or ()
        step = Step(target=target, onto=record.fork_commit, result=commit, resolved=resolved, omissions=omissions)
    else:
        step = Step(target=target, onto=record.fork_commit, result=commit, branch=_mark(fork, target, commit))
    base = MergeTarget(record.base, record.base_commit) if record.is_pick else target
    return Record(
        phase="advancing",
        branch=record.branch,
        worktree=record.worktree,
        target=following.name,
        target_commit=following.commit,
        fork_commit=commit,
        base=base.name,
        base_commit=base.commit,
        origin=record.origin if record.is_pick else None,
        upstream=record.upstream,
        upstream_head=record.upstream_head,
        config=record.config,
        profiles=record.profiles,
        decided=record.decided,
        is_pick=record.is_pick,
        earlier=(*record.earlier, step),
        later=record.later[1:],
    )


def _mark(fork: Repository, target: MergeTarget, commit: str) -> str | None:
    """Create a branch at the release's merge and return its name, or None if the name is taken."""
    branch = f"sync/{slug(target.name)}"
    fork.attempt("branch", "--no-track", "--", branch, commit)
    return branch if fork.find(f"refs/heads/{branch}") == commit else None
