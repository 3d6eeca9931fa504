"""`forksync check`: does the fork still give users upstream's interface and behaviour?"""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from msgspec.structs import replace as replace_keys

from forksync.commands import recent
from forksync.commands.accept.policy_files import PolicyFiles
from forksync.commands.inputs import Inputs, Src, describe, inputs_of, open_inputs
from forksync.commands.tracing import Tracer
from forksync.commands.witness import with_witnesses
from forksync.compare import Comparer
from forksync.config import CONFIG_NAME, Config
from forksync.errors import ForksyncError
from forksync.policy.finding import Finding
from forksync.policy.result import CheckResult, KernelOutcome, Level
from forksync.policy.severity import apply_overrides
from forksync.policy.since import MergeBase
from forksync.policy.statuses import Run, judge
from forksync.progress import Progress, silent
from forksync.trees import GitSource, Source, Tree
from forksync.trees.base import moved_back


def check(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    baseline: Src | None = None,
    use_baseline: bool = True,
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """Compare the fork with its base and with upstream. With `since`, judge only what the change adds.

    Raises `ForksyncError` if that cannot be done.
    """
    if targets and not kernels:
        raise ForksyncError("--target chooses where kernels run. Add --kernels, or leave it out.")
    if baseline and not Path(baseline).is_file():
        raise ForksyncError(f"There is no baseline {baseline}. Check the path, or write it with `forksync baseline`.")
    now = open_inputs(fork, upstream, base, config, progress)
    earlier = None
    if since is not None:
        older = _merge_base(now.fork, since)
        old_config = PolicyFiles.find(now.fork, now.config, config, baseline).read_at(older, with_baseline=False).config
        earlier = _inputs_then(now, older, old_config, upstream, base)
        if moved_back(now.base, earlier.base, now.fork_tree, earlier.fork_tree, now.config.headers.roots):
            kept = replace(earlier.base, evidence=f"the base of {since}, which a change cannot move back")
            now = replace(now, base=kept, base_tree=earlier.base_tree)
    return check_inputs(
        now,
        earlier,
        kernel_targets=targets if kernels else None,
        config=config,
        profiles=profiles,
        baseline=baseline,
        use_baseline=use_baseline,
        fail_on=fail_on,
        prove=prove,
        jobs=jobs,
        progress=progress,
    )


def check_inputs(
    now: Inputs,
    then: Inputs | None = None,
    *,
    kernel_targets: Sequence[str] | None = None,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    baseline: Src | None = None,
    use_baseline: bool = True,
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """`check` on trees that are open already. `then` is the fork where the change began, with its own base."""
    files = PolicyFiles.find(now.fork, now.config, config, baseline)
    policy = files.read(with_baseline=use_baseline)
    kernels, targets = kernel_targets is not None, kernel_targets or ()
    comparer = Comparer(now.config, profiles=tuple(profiles), jobs=jobs, progress=progress)
    if then is None:
        before = found = comparer.three_way(now.base_tree, now.fork_tree, now.upstream_tree)
    else:
        before, found = comparer.change(then.base_tree, then.fork_tree, now.base_tree, now.fork_tree, now.upstream_tree)
    outcomes, kernel_findings = run_kernels(now, targets, jobs, progress) if kernels else ((), [])
    tracer = Tracer(now, jobs)
    findings, trees = [*tracer.located(found.findings), *kernel_findings], now.describe()

    change = None
    if then is not None:
        earlier = files.read_at(then.fork, with_baseline=use_baseline)
        edited, brought_in = _differing(then.fork_tree, now.fork_tree), _differing(then.base_tree, now.base_tree)
        old = [*before.findings, *(run_kernels(then, targets, jobs, progress)[1] if kernel_findings else ())]
        change = MergeBase(tuple(old), before.coverage, edited, brought_in), earlier
        trees["since"] = describe(then.fork_tree)

    run = Run(findings=findings, coverage=found.coverage, base=now.base_tree.digest, kernels=outcomes, today=today())
    judged = tracer.with_commits(judge(run, policy, change))
    if prove:
        sources, pair = (now.base.source, now.fork), (now.base_tree, now.fork_tree)
        judged = with_witnesses(judged, sources, pair, now.config, config, jobs, progress)
    result = CheckResult(
        trees=trees,
        coverage=found.coverage,
        findings=judged,
        parity=found.parity,
        mended=change[0].mended(findings, found.coverage) if change else (),
        fail_on=fail_on or now.config.fail_on,
        kernels=outcomes,
    )
    recent.remember(result)
    return result


def today() -> datetime.date:
    return datetime.datetime.now(datetime.UTC).date()


def run_kernels(
    inputs: Inputs, targets: Sequence[str], jobs: int | None, progress: Progress
) -> tuple[tuple[KernelOutcome, ...], list[Finding]]:
    from forksync.kernels.gate import check_kernels

    report, findings = check_kernels(
        inputs.fork, inputs.base.source, inputs.config, targets=tuple(targets), jobs=jobs, progress=progress
    )
    outcomes = tuple(KernelOutcome(r.kernel, r.target, r.device, str(r.status), r.reason) for r in report.results)
    # CI services refuse a finding without a place, and a shipped kernel has none in the fork.
    return outcomes, apply_overrides(inputs.config, (replace(f, path=f.path or CONFIG_NAME) for f in findings))


def _merge_base(fork: Source, since: str) -> Source:
    repository = fork.repository
    if repository is None or fork.commit is None:
        raise ForksyncError(
            f"--since needs git history, and {fork.label} has none. Name the top of a clone, or PATH#REF, as --fork."
        )
    commit = repository.merge_base(repository.resolve(since), fork.commit)
    if commit is None:
        advice = repository.depth_advice() or " Name the branch that the change started from."
        raise ForksyncError(f"{since} and {fork.label} have no commit in common.{advice}")
    return GitSource(repository, commit, f"the merge base with {since}")


def _inputs_then(now: Inputs, older: Source, config: Config, upstream: Src | None, base: Src | None) -> Inputs:
    """Today's settings judge both sides, but each side has its own base, which a config may pin."""
    moved = upstream is None and now.upstream.commit is None and config.upstream not in (None, now.config.upstream)
    settings = replace_keys(now.config, base=config.base)
    try:
        return inputs_of(older, settings, config.upstream if moved else now.upstream, base, silent)
    except ForksyncError:  # the change may be the one that mends a dead address
        return inputs_of(older, now.config, now.upstream, base, silent)


def _differing(one: Tree, other: Tree) -> frozenset[str]:
    return frozenset(path for path, _ in one.blobs.items() ^ other.blobs.items())
