"""Breaks of the API that the fork added itself."""

from dataclasses import replace

from forksync.api.diff.sides import diff_sides
from forksync.api.model.change import Change, Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.engine import Engine
from forksync.compare.faults import is_breaking
from forksync.compare.passes import symbol_tables
from forksync.parse.header_set import HeaderSet
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Category, Finding


def fork_api_breaks(
    engine: Engine, before: tuple[HeaderSet, HeaderSet], after: tuple[HeaderSet, HeaderSet], profile: str
) -> tuple[Finding, ...]:
    """`before` and `after` each have base and the fork. The parses are those of the two checks."""
    plans = [engine.planner.plan(base, fork, profile) for base, fork in (before, after)]
    (base, old), (_, new) = engine.pool.map(lambda plan: symbol_tables(engine, plan), plans)
    edited = [path for path, view in old.tree.views.items() if view.header is not after[1].headers.get(path)]
    edited += sorted(new.tree.views.keys() - old.tree.views.keys())
    sightings = [
        Sighting(
            profile, replace(change, rule="fork_api_broken", fingerprints=(change.rule, *change.fingerprints)), False
        )
        for change in diff_sides(old, new, edited, replace(plans[1].settings, across_backends=False))
        if is_breaking(change) and not _is_upstreams(change, base)
    ]
    return tuple(replace(finding, category=Category.BACKEND) for finding in findings_of(sightings))


def _is_upstreams(change: Change, base: SymbolTable) -> bool:
    if change.old:
        return bool(_counterparts(change.old, base))
    return change.symbol in base.tree.macros if change.subject is Subject.MACRO else change.path in base.tree.headers


def _counterparts(symbol: Symbol, base: SymbolTable) -> list[Symbol]:
    name = symbol.decl.bare_name
    if symbol.parent:
        candidates = [member for owner in _counterparts(symbol.parent, base) for member in owner.members.get(name, ())]
    else:
        candidates = base.declared(symbol.scope, name)
    return [candidate for candidate in candidates if candidate.decl.name == symbol.decl.name]
