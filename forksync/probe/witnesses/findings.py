"""Looks for the witnesses of the findings that one profile saw."""

import itertools
from collections.abc import Sequence

from forksync.api.model.change import Change
from forksync.compare.engine import Engine
from forksync.compare.passes import full_pass
from forksync.policy.finding import Finding
from forksync.probe.includes import IncludeChooser
from forksync.probe.instances.arguments import ArgumentGuesser
from forksync.probe.programs.changes import CandidatePrograms
from forksync.probe.programs.headers import about_headers
from forksync.probe.witnesses.search import SearchResult, WitnessSearch
from forksync.trees import Tree

_PROGRAMS_TRIED = 80


def find_witnesses(
    engine: Engine, base: Tree, fork: Tree, profile: str, findings: Sequence[Finding]
) -> dict[str, SearchResult]:
    """What was found for each finding, by its id."""
    plan = engine.planner.plan(*engine.read_pair(base, fork), profile)
    # Findings are plain text. The declarations behind them come from diffing the cached snapshots again.
    comparison = full_pass(engine, plan)
    arguments = ArgumentGuesser(
        comparison.old, comparison.new, engine.config.witness_arguments, engine.config.witness_types
    )
    search = WitnessSearch(engine, plan, IncludeChooser(plan, comparison.old, arguments.stand_ins))
    candidates = {finding.id: list(about_headers(finding, plan)) for finding in findings}
    changes: dict[tuple[str, str], list[Change]] = {}
    for change in comparison.changes:
        changes.setdefault((change.symbol, change.before), []).append(change)
    probes = {
        finding.id: CandidatePrograms(cause, comparison.old, arguments)
        for finding in findings
        if not candidates[finding.id]
        and (cause := _change_behind(finding, changes.get((finding.symbol, finding.before), ())))
    }
    engine.progress(f"Looking for witnesses of {len(findings)} errors under {profile}")
    owners = search.usable({key: probe.owners() for key, probe in probes.items()})
    candidates |= {
        key: list(itertools.islice(probe.programs(owners[key]), _PROGRAMS_TRIED)) for key, probe in probes.items()
    }
    return search.results(candidates)


def _change_behind(finding: Finding, changes: Sequence[Change]) -> Change | None:
    """The change that a finding reports. A backend's finding has another rule than its change, and a longer message."""
    alike = [change for change in changes if change.rule == finding.rule or finding.rule.startswith("backend_")]
    return max(
        alike,
        key=lambda change: (
            change.message in finding.message,
            change.after == finding.after,
            change.line == finding.line,
        ),
        default=None,
    )
