"""`forksync sync`: merges upstream on a branch of its own, and does the mechanical part."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.commands.common.inputs import Src
from forksync.commands.merging.decisions import Answers
from forksync.commands.merging.job import Job, Request, absolute
from forksync.commands.merging.lineage import Lineage, open_lineage
from forksync.config import CONFIG_NAME
from forksync.errors import ForksyncError
from forksync.merge.releases import count_commits, is_ancestor, releases_before, releases_of
from forksync.merge.sync.record import Target, slug
from forksync.merge.sync.result import SyncResult
from forksync.progress import Progress, silent
from forksync.trees.base import upstream_refs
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
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> SyncResult:
    """Merge upstream's `to` into a new branch, and audit, compile and check the result.

    With `step`, each minor release on the way is merged and judged first. `resume` is the command line's `--continue`.
    `accept_loss` names files or folders whose lost changes are meant.
    """
    answers = Answers(accept_loss, accept_licence, drop_licence)
    answers.require_continue(resume, abort)
    source = open_fork(fork)
    job = Job(source, jobs, progress)
    request = Request(to, branch, absolute(worktree), absolute(config), tuple(profiles))
    name = branch or (f"sync/{slug(to)}" if to else "")
    with job.records.locked():
        if abort:
            return job.abort(job.choose(request))
        if record := job.choose(request) if resume else job.on_branch(name):
            return job.resume(record, request, answers)
        if to is None:
            raise ForksyncError("Name what to merge: `forksync sync --to REF`. `forksync report` lists the releases.")
        lineage = open_lineage(source, upstream, base, config, progress)
        last = Target(to, lineage.target(to, allow_merged=True))
        if job.fork.find(last.commit) and is_ancestor(job.fork, last.commit, lineage.fork_commit):
            return SyncResult(status="up-to-date", record=job.plan(lineage, [last], name, request))
        record = job.plan(lineage, [*(_stops(lineage, last) if step else ()), last], name, request)
        notes = _notes(lineage, record.base, Target(record.target, record.target_commit))
        return job.start(replace(record, notes=(*record.notes, *notes)))


def _stops(lineage: Lineage, last: Target) -> list[Target]:
    releases = releases_of(upstream_refs(lineage.inputs.fork, lineage.upstream, lineage.head))
    before = releases_before(lineage.upstream, releases, lineage.base, last.commit)
    return [Target(release.name, release.commit) for release in before]


def _notes(lineage: Lineage, base: str, target: Target) -> Iterator[str]:
    if only_in_base := count_commits(lineage.upstream, target.commit, lineage.base):
        yield (
            f"The base {base} has commits that are not in {target.name}'s history ({only_in_base}). "
            f"Their changes stay, except where {target.name} has its own version of those lines."
        )
    if lineage.inputs.config.base:
        yield f'{CONFIG_NAME} pins the base. Set `base = "{target.name}"` in it on this branch.'
