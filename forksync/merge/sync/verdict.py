"""Judges the merge on a sync's branch: what it lacks, what no longer compiles, and what `check` says of it."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync.config import Config, load_config
from forksync.cxx.wrappers import Wrappers
from forksync.gate import recent
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.inputs import Inputs, today, with_base
from forksync.merge.outcome import FIXED
from forksync.merge.report.result import FIXED_BY_SYNC
from forksync.merge.semantic.culprit import Culprits, PickedCulprits
from forksync.merge.semantic.inputs import Merged
from forksync.merge.semantic.programs import MergePrograms
from forksync.merge.semantic.repairs import Repair, Repairer
from forksync.merge.semantic.search import Searched, Searcher, Started, open_search
from forksync.merge.settings import merge_settings
from forksync.merge.sync.audit import audit
from forksync.merge.sync.decisions import with_decisions
from forksync.merge.sync.omission import Omission
from forksync.merge.sync.record import Record
from forksync.merge.sync.result import MergeJudgement
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.picks import with_picks
from forksync.merge.trial.store import open_store
from forksync.policy.finding import Finding, Severity, Status, order
from forksync.policy.result import CheckResult
from forksync.policy.severity import apply_overrides
from forksync.policy.waivers import apply_waivers
from forksync.trees import Base, GitSource, Source
from forksync.trees.picks import pending_picks
from forksync.trees.repository import Repository

_BUILD_RULES = ("header_broken", "backend_header_broken", "backend_not_ported")


def config_of(source: Source, record: Record) -> Config:
    return with_decisions(load_config(source, Path(record.config) if record.config else None), record)


def with_policy(findings: Iterable[Finding], config: Config) -> tuple[Finding, ...]:
    """Apply the config's severities and waivers to semantic conflicts, and sort them."""
    return tuple(sorted(apply_waivers(apply_overrides(config, findings), config.waiver, today()), key=order))


@dataclass(frozen=True)
class MergeJudge:
    fork: Repository
    record: Record
    context: Context

    @functools.cached_property
    def before(self) -> GitSource:
        return GitSource(self.fork, self.record.start_commit, "the fork")

    def omissions(self, commit: str) -> list[Omission]:
        self.context.progress("Looking for each side's changes in the merge")
        with open_store(self.fork) as store:
            return audit(store, self.record, commit, Wrappers(config_of(self.before, self.record).wrappers))

    def preview(self, merged: Merged) -> tuple[Finding, ...]:
        """The semantic conflicts of a merge that still has conflicts of text."""
        config = config_of(self.before, self.record)
        with self.search(config, self.record.profiles) as search:
            return with_policy(search.run(merged, "conflicts are left")[1].findings, config)

    def repairs(self, commit: str) -> list[Repair]:
        """Return the repairs for the semantic conflicts that need no judgement."""
        config = config_of(GitSource(self.fork, commit, self.record.branch), self.record)
        if FIXED not in merge_settings(config).resolvers:
            return []
        with self.search(config, self.profiles_for(config)) as search:
            merged = search.finished(commit)
            started, searched = search.run(merged, "they come last")
            backends = list(searched.evidence.backends.values())
            repairer = Repairer(started.inputs.versions, backends, search.merger.rewriter, config)
            return repairer.repairs(with_policy(searched.findings, config), merged.raw_builtins)

    def judge(self, commit: str) -> MergeJudgement:
        """Check the merge, then compile kernels, clients and machine code. That is slow, so it stops at a failure."""
        merged = GitSource(self.fork, commit, self.record.branch)
        config = config_of(merged, self.record)
        programs, checked = MergePrograms(merged, self.before, config, self.context), self.check(commit)
        with self.search(config, self.profiles_for(config)) as search:
            started, searched = search.run(search.finished(commit), None)
            found = {finding.subject: finding for finding in searched.findings}
            instantiated, failed = searched.evidence.kernels, self.record.failed_clients
            compiled = tuple(name for name in instantiated.kernels if name not in instantiated.failing)
            not_checked: tuple[str, ...] = ()
            suspects = {finding.path for finding in searched.findings if finding.rule == "merge_use_suspect"}
            kernels = functools.partial(programs.kernels, compiled)
            for build in (programs.packages, kernels, functools.partial(programs.clients, suspects, failed)):
                if not _with_semantic(checked, with_policy(found.values(), config)).passed:
                    not_checked += ("The other programs are compiled once this passes.",)
                    break
                builds = build()
                compiled, not_checked = (*compiled, *builds.compiled), (*not_checked, *builds.not_checked)
                failed = tuple(dict.fromkeys((*failed, *builds.failed_clients)))
                more = search.searcher.of_builds(started, searched, builds, search.culprits)
                found |= {finding.subject: finding for finding in more}
        if compiled and _with_semantic(checked, with_policy(found.values(), config)).passed:
            machine_code, faults = programs.machine_code()
            checked = replace(checked, machine_code=machine_code)
            found |= {finding.subject: finding for finding in faults}
        semantic = with_policy(found.values(), config)
        recent.remember(checked := _with_semantic(checked, semantic))
        return MergeJudgement(checked, semantic, compiled, not_checked, failed)

    def profiles_for(self, config: Config) -> Sequence[str]:
        """Choose one upstream profile and every backend's, since `check` lets a gap in upstream's code pass."""
        chosen = config.select_profiles(self.record.profiles)
        backends = [name for name in chosen if config.profile[name].against]
        return self.record.profiles or [*[name for name in chosen if name not in backends][:1], *backends]

    def plain_check(self, commit: str) -> CheckResult:
        """Check the commit as `forksync check` would, against the baseline alone."""
        options = CheckOptions(config=self.record.config, profiles=self.record.profiles)
        return check_inputs(self.context, self.inputs(commit)[0], None, options)

    def inputs(self, commit: str) -> tuple[Inputs, Inputs]:
        """Return the check's inputs after the merge and before it. A pick leaves the base where it was."""
        record, merged = self.record, GitSource(self.fork, commit, self.record.branch)
        config, base = config_of(merged, record), GitSource(self.fork, record.base_commit, record.base)
        upstream = GitSource(self.fork, record.target_commit, record.target)
        if record.is_pick and record.upstream_head:
            upstream = GitSource(Repository(Path(record.upstream)), record.upstream_head, "upstream")

        def inputs(fork: Source, source: Source) -> Inputs:
            known, theirs = Base(source, "pinned", "known from the merge"), upstream.headers(config.headers)
            return with_base(Inputs(config, fork, upstream, known, fork.headers(config.headers), theirs, theirs), known)

        return inputs(merged, base if record.is_pick else upstream), inputs(self.before, base)

    def check(self, commit: str) -> CheckResult:
        """Check the merge like a pull request, so that only the findings it adds count."""
        record = self.record
        options = CheckOptions(config=record.config, profiles=record.profiles)
        return check_inputs(self.context, *self.inputs(commit), options)

    @contextlib.contextmanager
    def search(self, config: Config, profiles: Sequence[str]) -> Iterator["MergeSearch"]:
        record = self.record
        self.context.progress(f"Looking for semantic conflicts in the merge of {record.target}")
        with open_store(self.fork) as store:
            merger = Merger(store, config, Ancestry(record.start_commit, record.base_commit, record.origin))
            target, culprits = (
                record.target_commit,
                Culprits(store.repository, record.base_commit, record.target_commit),
            )
            if record.is_pick:
                picks = [*(step.target.commit for step in record.earlier), record.target_commit]
                older = pending_picks(self.fork, record.start_commit, self.fork, [record.base_commit])
                changes = (store.changes(f"{commit}^", commit) for commit in (*older, *picks))
                target = with_picks(store, record.base_commit, changes)
                culprits = PickedCulprits(store.repository, picks)
            with open_search(self.context, merger, config, profiles) as searcher:
                yield MergeSearch(merger, searcher, culprits, target, record.target)


@dataclass(frozen=True)
class MergeSearch:
    """The search for semantic conflicts, set up for one sync."""

    merger: Merger
    searcher: Searcher
    culprits: Culprits
    target: str
    name: str

    def finished(self, tree: str) -> Merged:
        return Merged(tree, self.merger.raw_builtins(tree))

    def run(self, merged: Merged, no_kernels: str | None) -> tuple[Started, Searched]:
        started = self.searcher.start(merged, self.target, self.name, no_kernels)
        searched = self.searcher.finish(started, self.culprits)
        left = tuple(finding for finding in searched.findings if finding.rule != FIXED_BY_SYNC)
        return started, replace(searched, findings=left)


def with_plain_check(checked: CheckResult, plain: CheckResult) -> CheckResult:
    """Add what plain `check` fails on, so that a sync never passes where that would not."""
    failing = {finding.id: finding for finding in plain.failing}
    others = (finding for finding in checked.findings if finding.id not in failing)
    recent.remember(checked := replace(checked, findings=tuple(sorted((*failing.values(), *others), key=order))))
    return checked


def _with_semantic(checked: CheckResult, semantic: Sequence[Finding]) -> CheckResult:
    """Add the semantic conflicts. Each replaces the check's finding of the same error, as it names the commit."""
    errors = [finding for finding in semantic if (finding.severity, finding.status) == (Severity.ERROR, Status.NEW)]
    places = {(path, line) for finding in errors for path, line, _ in finding.blame}
    others = (
        finding
        for finding in checked.findings
        if finding.rule not in _BUILD_RULES or (finding.path, finding.line) not in places
    )
    return replace(checked, findings=tuple(sorted((*semantic, *others), key=order)))
