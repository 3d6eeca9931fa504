"""`forksync pick`: takes single upstream commits ahead of the next merge."""

import functools
from collections.abc import Sequence

from forksync.errors import ForksyncError
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.merge.lineage import open_lineage
from forksync.merge.sync import starting
from forksync.merge.sync.decisions import Answers
from forksync.merge.sync.job import SyncJob, SyncRequest, absolute
from forksync.merge.sync.result import SyncResult
from forksync.progress import Progress, silent
from forksync.render.sync import page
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
    accept_folder: Sequence[str] = (),
    drop_folder: Sequence[str] = (),
    keep_fork: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> SyncResult:
    """Take these commits on a new branch, oldest first, and judge the result as `sync` would."""
    commits = [commits] if isinstance(commits, str) else commits
    answers = Answers(resume, abort, accept_loss, accept_licence, drop_licence, accept_folder, drop_folder, keep_fork)
    if bool(commits) == (resume or abort):
        raise ForksyncError(
            "Name the commits to take, or give --continue or --abort alone. `forksync report` lists upstream's fixes."
        )
    source, request = open_fork(fork), SyncRequest(None, branch, absolute(worktree), absolute(config), tuple(profiles))
    with Context(jobs, progress) as context:
        lineage = functools.partial(open_lineage, source, upstream, base, config, progress)
        return starting.pick(SyncJob(context, source, page.markdown), request, answers, commits, lineage)
