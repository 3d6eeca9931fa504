"""`forksync sync`: merges upstream on a branch of its own, and does the mechanical part."""

import functools
from collections.abc import Sequence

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


def sync(
    to: str | None = None,
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    branch: str | None = None,
    worktree: Src | None = None,
    step: bool = False,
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
    """Merge upstream's `to` into a new branch, and audit, compile and check the result.

    With `step`, each minor release on the way is merged and judged first. `resume` is the command line's `--continue`.
    `accept_loss` names files or folders whose lost changes are meant.
    """
    answers = Answers(resume, abort, accept_loss, accept_licence, drop_licence, accept_folder, drop_folder, keep_fork)
    source, request = open_fork(fork), SyncRequest(to, branch, absolute(worktree), absolute(config), tuple(profiles))
    with Context(jobs, progress) as context:
        lineage = functools.partial(open_lineage, source, upstream, base, config, progress)
        return starting.sync(SyncJob(context, source, page.markdown), request, answers, step, lineage)
