"""Looks for the witnesses of the findings that one profile saw."""

import itertools
from collections.abc import Sequence
from concurrent.futures import Executor

from forksync.api.model.change import Change
from forksync.compare.passes import first_pass
from forksync.compare.plan import make_plan
from forksync.parse.parser import Parser
from forksync.policy.finding import Finding
from forksync.probe.arguments import Arguments
from forksync.probe.includes import Includes
from forksync.probe.programs.changes import Probe
from forksync.probe.programs.headers import about_headers
from forksync.probe.search import Result, Search
from forksync.trees import Tree

_PROGRAMS_TRIED = 80


def attempt(
    parser: Parser, pool: Executor, base: Tree, fork: Tree, profile: str, findings: Sequence[Finding]
) -> dict[str, Result]:
    """By the findings' ids."""
    before = parser.texts(base)
    plan = make_plan(parser, before, parser.texts(fork, before), profile)
    # Findings are plain text. The declarations behind them come from diffing the cached snapshots again.
    found = first_pass(parser, pool, plan)
    arguments = Arguments(found.old, found.new, parser.config.witness_arguments, parser.config.witness_types)
    search = Search(parser, pool, plan, Includes(plan, found.old, arguments.stand_ins))
    candidates = {one.id: list(about_headers(one, plan)) for one in findings}
    changes: dict[tuple[str, str], list[Change]] = {}
    for own in found.changes:
        changes.setdefault((own.symbol, own.before), []).append(own)
    probes = {
        one.id: Probe(change, found.old, arguments)
        for one in findings
        if not candidates[one.id] and (change := _behind(one, changes.get((one.symbol, one.before), ())))
    }
    parser.progress(f"Looking for witnesses of {len(findings)} errors under {profile}")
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
