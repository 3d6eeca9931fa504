"""Tries each pending merge, and gathers what `report` shows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.clients import results as clients
from forksync.clients.shards import joined
from forksync.config import Config
from forksync.cxx.wrappers import Wrappers
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.inputs import today
from forksync.kernels.results import KernelReport
from forksync.merge.hunks import is_cxx
from forksync.merge.lacking.code import Codes
from forksync.merge.lacking.fixes import Fixes
from forksync.merge.lacking.twins import find_twins
from forksync.merge.lacking.usage import BackendReach
from forksync.merge.lineage import Lineage
from forksync.merge.releases import (
    Release,
    commit_date,
    count_commits,
    is_ancestor,
    measure_lag,
    patches_of,
    releases_of,
)
from forksync.merge.report import areas
from forksync.merge.report.result import ExpiringWaiver, MergeCost, ReportResult, Twin
from forksync.merge.report.trend import trend
from forksync.merge.semantic.culprit import Culprits
from forksync.merge.semantic.search import Searcher, Started, open_search
from forksync.merge.semantic.uses import Uses
from forksync.merge.settings import merge_settings
from forksync.merge.sync.verdict import with_policy
from forksync.merge.trial.merger import Merger, Trial
from forksync.merge.trial.store import open_store
from forksync.policy.finding import Category, order
from forksync.policy.result import CheckResult
from forksync.policy.waivers import scope
from forksync.progress import Progress, expect, finish
from forksync.trees import GitSource
from forksync.trees.base import upstream_refs

_TREND, _LACKING = "the trend", "fixes and copies"


def survey(
    context: Context,
    lineage: Lineage,
    to: Sequence[str],
    options: CheckOptions,
    instantiate: bool,
    runs: KernelReport | None,
    verified: Sequence[clients.StoredReport],
) -> ReportResult:
    """Build the report. `runs` and `verified` are the stored results of `kernels` and `verify`."""
    progress, profiles = context.progress, options.profiles
    inputs, settings = lineage.inputs, lineage.inputs.config
    roots = settings.headers.roots
    releases = releases_of(upstream_refs(inputs.fork, lineage.upstream, lineage.head))
    lag = measure_lag(lineage.upstream, releases, lineage.base, lineage.head)
    targets = {name: lineage.target(name) for name in to} or _pending(lineage, releases, lag.releases)
    expect(progress, (_TREND, _LACKING, *targets))
    last = max(targets, key=lambda name: count_commits(lineage.upstream, lineage.base, targets[name])) if to else None
    checked = _check_up_to(
        context, lineage, targets[last] if last else lineage.head, last or lineage.head_name, options
    )

    with open_store(lineage.fork, lineage.upstream) as store:
        merger = Merger(store, settings, lineage.ancestry)
        with open_search(context, merger, settings, profiles) as searcher:
            trials = _Trials(lineage, merger, searcher, instantiate, progress)
            trials.start_all(targets, in_full=bool(to))
            progress("Working out the trend")
            points = trend(store, inputs.fork, inputs.upstream, lineage.base, settings, checked.drop_in)
            finish(progress, _TREND)
            progress("Looking for upstream's fixes, and for copies of its code")
            codes = Codes(store, Wrappers(settings.wrappers))
            patches = {
                release.name: release.commit
                for release in patches_of(lineage.upstream, releases, lineage.base, lineage.head)
            }
            fixes = Fixes(merger, codes, _usage(merger, codes, searcher, settings, profiles))
            pending = fixes.pending(lineage.head, patches, inputs.base.picks)
            twins = find_twins(merger, codes, lineage.head)
            finish(progress, _LACKING)
            merges = [trials.cost(name, releases) for name in targets]
            furthest = max(merges, key=lambda merge: merge.commits, default=None)
            versions = searcher.builder.today()
            touching = areas.touching(checked.findings, Uses(versions), furthest.semantic if furthest else ())

    return ReportResult(
        date=max(commit_date(lineage.fork, lineage.fork_commit), commit_date(lineage.upstream, lineage.head)),
        check=checked,
        lag=lag,
        merges=tuple(merges),
        upstream_fixes=tuple(pending),
        base_patches=tuple(patches),
        twins=_with_merges(twins, lineage, merges),
        changes_up_to=last or lineage.head_name,
        roots=tuple(roots),
        areas=tuple(areas.by_area(checked.findings, touching, roots)),
        touching=tuple(touching),
        waivers=tuple(sorted(_expiring(settings), key=lambda waiver: waiver.expires)),
        kernels=runs.outcomes if runs else (),
        verified=joined({f"file {number}": one for number, one in enumerate(verified, 1)}) if verified else None,
        machine_code=(
            *(result.code for stored in verified for result in stored.results if result.code.is_known),
            *(runs.machine_code if runs else ()),
        ),
        trend=tuple(points),
        notes=tuple(_notes(lineage, runs, verified)),
    )


def _with_merges(twins: Sequence[Twin], lineage: Lineage, merges: Sequence[MergeCost]) -> tuple[Twin, ...]:
    """Name the merge that brings each missed change."""
    bringer: dict[str, str] = {}
    targets = [(merge.target, merge.commit) for merge in sorted(merges, key=lambda merge: merge.commits)]
    for name, target in (*targets, (lineage.head_name, lineage.head)):
        for commit in lineage.upstream.lines("rev-list", target, f"^{lineage.base}"):
            bringer.setdefault(commit, name)
    return tuple(
        replace(twin, missed=tuple(replace(one, after_merge=bringer.get(one.commit)) for one in twin.missed))
        for twin in twins
    )


def _check_up_to(context: Context, lineage: Lineage, target: str, name: str, options: CheckOptions) -> CheckResult:
    """Check the fork against `target`. What it took from later commits still counts as taken early."""
    inputs = lineage.inputs
    checked = check_inputs(context, inputs, None, options)
    if target == lineage.head:
        return checked
    source = GitSource(lineage.upstream, target, name)
    tree = source.headers(inputs.config.headers)
    early = {finding.id: finding for finding in checked.findings if finding.category is Category.TAKEN_EARLY}
    findings = check_inputs(context, replace(inputs, upstream=source, upstream_tree=tree), None, options).findings
    return replace(checked, findings=tuple(sorted((early.get(finding.id, finding) for finding in findings), key=order)))


class _Trials:
    """Makes the trial merges, and sets the compilers to work on each."""

    def __init__(self, lineage: Lineage, merger: Merger, searcher: Searcher, instantiate: bool, progress: Progress):
        self._lineage, self._merger, self._searcher = lineage, merger, searcher
        self._instantiate, self._progress = instantiate, progress
        self._started: dict[str, tuple[Trial, Started]] = {}

    def start_all(self, targets: Mapping[str, str], *, in_full: bool) -> None:
        """Start each trial merge. Unless `in_full`, only the first and the last target get the full search."""
        ends = (*list(targets)[:1], *list(targets)[-1:])
        for name in dict.fromkeys((*ends, *targets)):  # those with the longest steps start first
            self._start(name, targets[name], in_full or name in ends)

    def _start(self, name: str, commit: str, in_full: bool) -> None:
        lineage = self._lineage
        self._progress(f"Trying the merge of {name}")
        trial = self._merger.merge(commit, name)
        shares_heads_diff = not in_full and is_ancestor(lineage.upstream, commit, lineage.head)
        changes_to = lineage.inputs.upstream_tree if shares_heads_diff else None
        no_kernels = None
        if not self._instantiate:
            no_kernels = "--no-instantiate was given"
        elif not in_full and lineage.inputs.config.preset != "none":
            no_kernels = f"name {name} with --to for that"
        self._started[name] = trial, self._searcher.start(trial.merged, commit, name, no_kernels, changes_to)

    def cost(self, name: str, releases: Sequence[Release]) -> MergeCost:
        lineage, (trial, started) = self._lineage, self._started[name]
        commit = started.target
        self._progress(f"Looking for semantic conflicts in the merge of {name}")
        searched = self._searcher.finish(started, Culprits(lineage.upstream, lineage.base, commit))
        finish(self._progress, name)
        skipped = searched.evidence.kernels.skipped
        return MergeCost(
            target=name,
            commit=commit,
            date=commit_date(lineage.upstream, commit),
            commits=count_commits(lineage.upstream, lineage.base, commit),
            is_release=any(release.commit == commit for release in releases),
            conflicts=trial.conflicts,
            adjustments=trial.adjustments,
            incoming=trial.incoming,
            semantic=with_policy(searched.findings, lineage.inputs.config),
            parsed_as=searched.parsed_as,
            profiles=self._searcher.compilers.profiles,
            instantiated=searched.evidence.kernels.kernels,
            not_checked=(f"Kernels were not instantiated with DPC++: {skipped.rstrip('.')}.",) if skipped else (),
        )


def _usage(merger: Merger, codes: Codes, searcher: Searcher, config: Config, profiles: Sequence[str]) -> BackendReach:
    backends = [name for name in config.select_profiles(profiles) if config.profile[name].against]
    views = searcher.compilers.views(searcher.builder.fork_tree, backends or searcher.compilers.profiles)
    base = merger.store.files(merger.ancestry.base)
    own = {path: entry for path, entry in merger.fork_files.items() if path not in base and is_cxx(path)}
    merger.store.load(own.values())
    return BackendReach(list(views.values()), {path: codes.of(entry).header for path, entry in own.items()})


def _notes(lineage: Lineage, runs: KernelReport | None, verified: Sequence[clients.StoredReport]) -> Iterator[str]:
    yield from (*lineage.notes, *(runs.problems if runs else ()))
    if runs and runs.fork and runs.fork.digest != lineage.inputs.fork_tree.digest:
        yield "The kernel results are for other headers than the fork has now."
    if {stored.trees["fork"].digest for stored in verified if "fork" in stored.trees} - {
        lineage.inputs.fork_tree.digest
    }:
        yield "The results of `verify` are for other headers than the fork has now."
    if lineage.upstream.is_shallow() or lineage.fork.is_shallow():
        yield "A clone is shallow, so the lag and the trend may be too small. Run `git fetch --unshallow --tags`."


def _pending(lineage: Lineage, releases: Sequence[Release], names: Sequence[str]) -> dict[str, str]:
    targets = {release.name: release.commit for release in releases if release.name in names}
    if lineage.head in targets.values() or not count_commits(lineage.upstream, lineage.base, lineage.head):
        return targets
    return targets | {lineage.head_name: lineage.head}


def _expiring(config: Config) -> Iterator[ExpiringWaiver]:
    for waiver in config.waiver:
        if waiver.expires and (left := (waiver.expires - today()).days) <= merge_settings(config).expiring_days:
            yield ExpiringWaiver(
                scope=scope(waiver), reason=waiver.reason, owner=waiver.owner, expires=waiver.expires, days_left=left
            )
