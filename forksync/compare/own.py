"""Breaks of the API that the fork added itself."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

from forksync.api.diff.sides import diff_sides
from forksync.api.model.change import Change, Effect, Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.passes import first_sides
from forksync.compare.plan import make_plan
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Category, Finding, Severity
from forksync.policy.rules import get_rule


def own_breaks(
    parser: Parser, pool: Executor, trees: Sequence[tuple[HeaderSet, HeaderSet]], profile: str
) -> tuple[Finding, ...]:
    """`trees` has base and fork before the change, and after it. The parses are those of the two checks."""
    plans = [make_plan(parser, base, fork, profile) for base, fork in trees]
    old, new = pool.map(lambda plan: first_sides(parser, pool, plan), plans)
    edited = [path for path in old[1].tree.views if trees[0][1].ids[path] != trees[1][1].ids.get(path)]
    edited += new[1].tree.views.keys() - old[1].tree.views.keys()
    settings = replace(plans[1].settings, across_backends=False)
    sightings = []
    for change in diff_sides(old[1], new[1], edited, settings):
        breaking = get_rule(change.rule).severity is Severity.ERROR and change.effect in (
            Effect.REMOVED,
            Effect.CHANGED,
        )
        if breaking and not _is_upstreams(change, old[0]):
            sightings.append(
                Sighting(
                    profile,
                    replace(change, rule="fork_api_broken", fingerprints=(change.rule, *change.fingerprints)),
                    False,
                )
            )
    return tuple(replace(one, category=Category.BACKEND) for one in findings_of(sightings))


def _is_upstreams(change: Change, base: SymbolTable) -> bool:
    if change.old is None:
        return (
            change.symbol in base.tree.macros if change.subject is Subject.MACRO else change.path in base.tree.headers
        )
    return bool(_counterparts(change.old, base))


def _counterparts(entry: Symbol, base: SymbolTable) -> list[Symbol]:
    name = entry.decl.bare_name
    owners = _counterparts(entry.parent, base) if entry.parent else []
    found = (
        [one for owner in owners for one in owner.members.get(name, ())]
        if entry.parent
        else base.declared(entry.scope, name)
    )
    return [one for one in found if one.decl.name == entry.decl.name]
