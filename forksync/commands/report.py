"""`forksync report`: what will the next upstream merge cost, and what of it can a machine do?"""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from forksync.commands.common.inputs import Src, today
from forksync.commands.common.judging import CheckOptions, check_inputs
from forksync.commands.merging import Lineage, open_lineage
from forksync.compare import Comparer
from forksync.config import Config
from forksync.cxx.wrappers import Wrappers
from forksync.kernels.merge import merge_reports
from forksync.kernels.results import KernelReport, read_report
from forksync.merge.releases import Release, commit_date, count_commits, is_ancestor, measure_lag, releases_of
from forksync.merge.report import areas
from forksync.merge.report.result import ExpiringWaiver, MergeCost, ReportResult
from forksync.merge.report.trend import trend
from forksync.merge.semantic.culprit import Culprits
from forksync.merge.semantic.evidence import Compilers, Request
from forksync.merge.semantic.findings import Search
from forksync.merge.semantic.inputs import InputBuilder, MergeInputs
from forksync.merge.semantic.uses import Uses
from forksync.merge.semantic.versions import BlobTexts
from forksync.merge.settings import merge_settings
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import Store, open_store
from forksync.policy.finding import order
from forksync.policy.result import KernelOutcome
from forksync.policy.severity import apply_overrides
from forksync.policy.waivers import apply_waivers, scope
from forksync.progress import Progress, silent
from forksync.run.process import default_jobs
from forksync.trees.base import upstream_refs
from forksync.trees.sources import open_fork


@dataclass(frozen=True)
class _Tried:
    name: str
    commit: str
    trial: Trial
    inputs: MergeInputs
    request: Request


def report(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    to: Sequence[str] = (),
    kernels: Sequence[Src] = (),
    instantiate: bool = True,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> ReportResult:
    """Try each merge in a scratch store. `kernels` are files that `forksync kernels run --format json` wrote."""
    runs = merge_reports([read_report(Path(file)) for file in kernels]) if kernels else None
    lineage = open_lineage(open_fork(fork), upstream, base, config, progress)
    inputs, settings = lineage.inputs, lineage.inputs.config
    roots = settings.headers.roots
    releases = releases_of(upstream_refs(inputs.fork, lineage.upstream, lineage.head))
    lag = measure_lag(lineage.upstream, releases, lineage.base, lineage.head)
    targets = {name: lineage.target(name) for name in to} or _pending(lineage, releases, lag.releases)
    checked = check_inputs(inputs, None, CheckOptions(config=config, profiles=profiles, jobs=jobs, progress=progress))

    pool = ThreadPoolExecutor(jobs or default_jobs())
    with (
        open_store(lineage.fork, lineage.upstream) as store,
        Comparer(settings, profiles, 1, progress).engine() as engine,
    ):
        try:
            compilers = Compilers(engine, profiles, inputs.base_tree, inputs.fork_tree, pool)
            trials = _Trials(lineage, store, compilers, instantiate, progress)
            tried = trials.start_all(targets, in_full=bool(to))
            progress("Working out the trend")
            months = merge_settings(settings).trend_months
            points = trend(store, inputs.fork, inputs.upstream, lineage.base, roots, months)
            merges = [_cost(tried[name], lineage, releases, compilers, progress) for name in targets]
            uses = Uses(trials.builder.today())
            touching = areas.touching(checked.findings, uses, merges[-1].semantic if merges else ())
        finally:
            pool.shutdown(cancel_futures=True)

    return ReportResult(
        date=max(commit_date(lineage.fork, lineage.fork_commit), commit_date(lineage.upstream, lineage.head)),
        check=checked,
        lag=lag,
        merges=tuple(merges),
        areas=tuple(areas.by_area(checked.findings, touching, roots)),
        touching=tuple(touching),
        waivers=tuple(sorted(_expiring(settings), key=lambda waiver: waiver.expires)),
        kernels=tuple(KernelOutcome(r.kernel, r.target, r.device, r.status, r.reason) for r in runs.results)
        if runs
        else (),
        trend=tuple(points),
        notes=tuple(_notes(lineage, runs)),
    )


class _Trials:
    """Makes the trial merges, and sets the compilers to work on each."""

    def __init__(self, lineage: Lineage, store: Store, compilers: Compilers, instantiate: bool, progress: Progress):
        self._lineage, self._compilers, self._instantiate, self._progress = lineage, compilers, instantiate, progress
        config = lineage.inputs.config
        self._merger = Merger(store, config, lineage.ancestry)
        blobs, wrapping = BlobTexts(store, Wrappers(config.wrappers)), self._merger.rewriter.wrapping
        self.builder = InputBuilder(store, wrapping, blobs, config.headers, lineage.base, lineage.fork_commit)

    def start_all(self, targets: Mapping[str, str], *, in_full: bool) -> dict[str, _Tried]:
        """Unless `in_full`, the targets between the first and the last are searched with less work."""
        ends = (*list(targets)[:1], *list(targets)[-1:])
        names = dict.fromkeys((*ends, *targets))  # those with the longest steps start first
        return {name: self._start(name, targets[name], in_full or name in ends) for name in names}

    def _start(self, name: str, commit: str, in_full: bool) -> _Tried:
        lineage = self._lineage
        self._progress(f"Trying the merge of {name}")
        trial = self._merger.merge(commit, name)
        inputs = self.builder.build(trial, commit, name)
        shares_heads_diff = not in_full and is_ancestor(lineage.upstream, commit, lineage.head)
        changes_to = lineage.inputs.upstream_tree if shares_heads_diff else inputs.target
        no_kernels = None
        if not self._instantiate:
            no_kernels = "--no-instantiate was given"
        elif not in_full and lineage.inputs.config.preset != "none":
            no_kernels = f"name {name} with --to for that"
        request = Request(inputs.target, inputs.merged, changes_to, no_kernels)
        self._compilers.start(request)
        return _Tried(name, commit, trial, inputs, request)


def _notes(lineage: Lineage, runs: KernelReport | None) -> Iterator[str]:
    yield from (*lineage.notes, *(runs.problems if runs else ()))
    if runs and runs.fork and runs.fork.digest != lineage.inputs.fork_tree.digest:
        yield "The kernel results are for other headers than the fork has now."
    if lineage.upstream.is_shallow() or lineage.fork.is_shallow():
        yield "A clone is shallow, so the lag and the trend may be too small. Run `git fetch --unshallow --tags`."


def _pending(lineage: Lineage, releases: Sequence[Release], names: Sequence[str]) -> dict[str, str]:
    targets = {release.name: release.commit for release in releases if release.name in names}
    if lineage.head in targets.values() or not count_commits(lineage.upstream, lineage.base, lineage.head):
        return targets
    return targets | {lineage.head_name: lineage.head}


def _cost(
    tried: _Tried, lineage: Lineage, releases: Sequence[Release], compilers: Compilers, progress: Progress
) -> MergeCost:
    config, inputs, trial = lineage.inputs.config, tried.inputs, tried.trial
    evidence = compilers.evidence(inputs.versions, tried.request)
    progress(f"Looking for semantic conflicts in the merge of {tried.name}")
    culprits = Culprits(lineage.upstream, lineage.base, tried.commit)
    semantic = Search(
        inputs.versions, evidence, inputs.stand_ins, trial.raw_builtins, culprits, config.headers.roots
    ).findings()
    skipped = evidence.kernels.skipped
    return MergeCost(
        target=tried.name,
        commit=tried.commit,
        date=commit_date(lineage.upstream, tried.commit),
        commits=count_commits(lineage.upstream, lineage.base, tried.commit),
        is_release=any(release.commit == tried.commit for release in releases),
        conflicts=trial.conflicts,
        adjustments=trial.adjustments,
        semantic=tuple(sorted(apply_waivers(apply_overrides(config, semantic), config.waiver, today()), key=order)),
        parsed_as=inputs.parsed_as,
        profiles=compilers.profiles,
        instantiated=evidence.kernels.kernels,
        not_checked=(f"Kernels were not instantiated with DPC++: {skipped.rstrip('.')}.",) if skipped else (),
    )


def _expiring(config: Config) -> Iterator[ExpiringWaiver]:
    for waiver in config.waiver:
        if waiver.expires and (left := (waiver.expires - today()).days) <= merge_settings(config).expiring_days:
            yield ExpiringWaiver(
                scope=scope(waiver), reason=waiver.reason, owner=waiver.owner, expires=waiver.expires, days_left=left
            )
