"""Looks for the witnesses of the findings that one profile saw."""

import itertools
from collections.abc import Sequence

from forksync.api.model.change import Change
from forksync.compare.engine import Engine
from forksync.compare.passes import full_pass
from forksync.policy.finding import Finding
from forksync.probe.arguments import Arguments
from forksync.probe.includes import Includes
from forksync.probe.programs.changes import Probe
from forksync.probe.programs.headers import about_headers
from forksync.probe.search import Result, Search
from forksync.trees import Tree

_PROGRAMS_TRIED = 80


def attempt(engine: Engine, base: Tree, fork: Tree, profile: str, findings: Sequence[Finding]) -> dict[str, Result]:
    """By the findings' ids."""
    plan = engine.planner.plan(*engine.read_pair(base, fork), profile)
    # Findings are plain text. The declarations behind them come from diffing the cached snapshots again.
    found = full_pass(engine, plan)
    arguments = Arguments(found.old, found.new, engine.config.witness_arguments, engine.config.witness_types)
    search = Search(engine, plan, Includes(plan, found.old, arguments.stand_ins))
    candidates = {one.id: list(about_headers(one, plan)) for one in findings}
    changes: dict[tuple[str, str], list[Change]] = {}
    for own in found.changes:
        changes.setdefault((own.symbol, own.before), []).append(own)
    probes = {
        one.id: Probe(change, found.old, arguments)
        for one in findings
        if not candidates[one.id] and (change := _behind(one, changes.get((one.symbol, one.before), ())))
    }
    engine.progress(f"Looking for witnesses of {len(findings)} errors under {profile}")
    owners = search.usable({key: one.owners() for key, one in probes.items()})
    candidates |= {
        key: list(itertools.islice(one.programs(owners[key]), _PROGRAMS_TRIED)) for key, one in probes.items()
    }
    return search.results(candidates)


def _behind(finding: Finding, changes: Sequence[Change]) -> Change | None:
    """A backend's findings have a rule and words of their own."""
    alike = [one for one in changes if one.rule == finding.rule or finding.rule.startswith("backend_")]
    return max(
        alike,
        key=lambda one: (one.message in finding.message, one.after == finding.after, one.line == finding.line),
        default=None,
    )
