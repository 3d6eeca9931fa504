"""Changes of the API that the fork added itself."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.sides import diff_sides
from forksync.api.model.change import Change, overload_key
from forksync.api.model.snapshot import Kind
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.divergence import Counted
from forksync.compare.engine import Engine
from forksync.compare.faults import is_breaking
from forksync.compare.passes import Pass
from forksync.compare.plan import with_textual_parts
from forksync.compare.schedule import Schedule
from forksync.cxx.view import Macro, TreeView
from forksync.parse.header_set import HeaderSet
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Category, Finding
from forksync.policy.rules import get_rule


def fork_api_changes(
    engine: Engine,
    before: tuple[HeaderSet, HeaderSet],
    after: tuple[HeaderSet, HeaderSet],
    profiles: Sequence[str],
    counted: Counted,
) -> tuple[Finding, ...]:
    """Find the breaks and notable changes of the fork's own API. `before` and `after` each hold base and the fork.

    The parses of the two checks are reused. When two releases are compared, each serves as the other's base, so that
    a header is walked only where they differ.
    """
    old, new = Schedule(engine, before, profiles), Schedule(engine, after, profiles)
    sightings = [
        Sighting(name, change, False)
        for name in profiles
        for change in _changes(old.parsed(name), new.parsed(name), counted)
    ]
    return tuple(replace(finding, category=Category.BACKEND) for finding in findings_of(sightings))


def _changes(before: Pass, after: Pass, counted: Counted) -> Iterator[Change]:
    old, new = before.new.tree, after.new.tree
    edited = {path for path in {*old.views, *new.views} if old.views.get(path) is not new.views.get(path)}
    edited = with_textual_parts(edited, old, new)
    if before.partial is not None and after.partial is not None:
        edited &= before.partial | after.partial
        if not edited:
            return
    settings = replace(
        after.plan.settings, across_backends=False, only_included=before.plan.new_source.tree.only_included
    )
    base = before.old if counted is Counted.OWN else after.old
    for change in diff_sides(before.new, after.new, sorted(edited), settings):
        # The comparison with base has nothing to say about a header that does not compile there.
        is_unjudged = counted is Counted.ALL or (
            counted is not Counted.OWN and (change.old or change).path in base.errors
        )
        if is_breaking(change) and (is_unjudged if _is_upstreams(change, base) else not _is_tuning(change, old, new)):
            yield replace(change, rule="fork_api_broken", fingerprints=(change.rule, *change.fingerprints))
        elif get_rule(change.rule).is_news:
            yield change


def _is_tuning(change: Change, old: TreeView, new: TreeView) -> bool:
    """Whether a constant has another value and nothing more, which stops no program from compiling."""
    if change.rule == "macro_value_changed":
        return all(_is_a_number(tree.macros.get(change.symbol)) for tree in (old, new))
    if change.rule != "constant_changed" or change.old is None or change.new is None:
        return False
    return change.old.kind is Kind.VARIABLE and change.new.signature.value is not None


def _is_a_number(macro: Macro | None) -> bool:
    if macro is None or macro.parameters is not None:
        return False
    operands = [token for token in macro.body if token not in ("(", ")", "+", "-", "*", "/", "<<")]
    return bool(operands) and all(token[0].isdigit() for token in operands)


def _is_upstreams(change: Change, base: SymbolTable) -> bool:
    if change.old:
        return bool(_counterparts(change.old, base))
    return change.symbol in base.tree.macros if change.subject is Subject.MACRO else change.path in base.tree.views


def _counterparts(symbol: Symbol, base: SymbolTable) -> list[Symbol]:
    name = symbol.decl.bare_name
    if symbol.parent:
        candidates = [member for owner in _counterparts(symbol.parent, base) for member in owner.members.get(name, ())]
    else:
        candidates = base.declared(symbol.scope, name)
    candidates = [candidate for candidate in candidates if candidate.decl.name == symbol.decl.name]
    if symbol.kind is not Kind.FUNCTION:
        return candidates
    # The fork may have added overloads under a name of upstream's. It may also have changed one of upstream's.
    own_overloads = symbol.parent.members[name] if symbol.parent else symbol.table.declared(symbol.scope, name)
    kept = set(map(overload_key, own_overloads)) - {overload_key(symbol)}
    return [candidate for candidate in candidates if overload_key(candidate) not in kept]
