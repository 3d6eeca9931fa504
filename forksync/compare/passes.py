"""Parses what a plan calls for, and diffs it."""

from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace

from forksync.api.diff import builds
from forksync.api.diff.sides import diff_sides
from forksync.api.model.change import Change, Subject
from forksync.api.model.snapshot import Diagnostic, Snapshot
from forksync.api.model.symbols import SymbolTable
from forksync.compare.faults import faults
from forksync.compare.plan import Plan, make_plan, view_keys
from forksync.cxx.view import TreeView, View
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.precompiled import included_in_time, steps_to
from forksync.parse.unit import Unit


@dataclass(frozen=True)
class Pass:
    plan: Plan
    old: SymbolTable
    new: SymbolTable
    changes: tuple[Change, ...]
    errors: tuple[Diagnostic, ...]
    """The new tree's compiler errors that the old one does not have."""
    own: frozenset[str] | None = None
    """The headers that this pass parsed. For the rest, what its family's first pass found holds. None: all."""


def whole_snapshot(parser: Parser, plan: Plan) -> Snapshot:
    """All of the old tree. It does not depend on the new one, so every later run finds it in the cache."""
    unit = Unit(plan.old_texts, plan.old_profile, plan.old.roots, plan.old.views, frozenset(plan.old.views), {}, True)
    return parser.snapshot(unit if plan.only else _with_precompiled(parser, unit, plan.old))


def new_snapshot(parser: Parser, plan: Plan, walk: Collection[str]) -> Snapshot:
    is_whole = plan.only is None
    unit = Unit(plan.new_texts, plan.profile, plan.new.roots, plan.new.views, frozenset(walk), plan.repaired, is_whole)
    quick = _with_precompiled(parser, unit, plan.new) if is_whole else unit
    if plan.settings.across_backends:
        return _parse_new(parser, plan, quick, plan)
    # This is the parse that must show a use of the SDK before its include, so the text up to there is read in order.
    if quick.precompiled and plan.starts_as_before(steps_to(plan.new, quick.precompiled[-1])):
        unit = replace(unit, precompiled_since=quick.precompiled)
    return _parse_new(parser, plan, unit, plan)


def _with_precompiled(parser: Parser, unit: Unit, tree: TreeView) -> Unit:
    return replace(unit, precompiled=included_in_time(tree, unit.roots, parser.config.profile[unit.profile].precompile))


def _parse_new(parser: Parser, plan: Plan, unit: Unit, first_plan: Plan) -> Snapshot:
    """A lost annotation macro derails every declaration that has it. Its loss is the finding, so base's stands in."""
    unit = replace(unit, unseen=plan.unseen, surroundings=(plan.new, lambda: whole_snapshot(parser, first_plan)))
    found = parser.snapshot(unit)
    named = {name for error in found.errors for name in builds.names_in_error(error)}
    lost = [
        one for name, one in plan.old.macros.items() if name in named and one.exported and name not in plan.new.macros
    ]
    if not lost or plan.settings.across_backends:
        return found
    others = [one for name, one in plan.old.macros.items() if one.path == lost[0].path and name not in plan.new.macros]
    used = {one.text for one in others if any(one.name in view.names for view in plan.new.views.values())}
    return parser.snapshot(
        replace(unit, preamble="".join(f"{text}\n" for text in sorted({one.text for one in lost} | used)))
    )


def first_sides(parser: Parser, pool: Executor, plan: Plan) -> tuple[SymbolTable, SymbolTable]:
    """Every header is parsed. Only those whose views differ are walked: the others hold what they held."""
    pending = pool.submit(whole_snapshot, parser, plan)
    untouched = plan.profile == plan.old_profile and not plan.keys and not plan.edited
    after = pending.result() if untouched else new_snapshot(parser, plan, plan.keys.keys() & plan.new.views.keys())
    old = parser.once((plan.old, "side"), lambda: side_of(parser, plan.old, pending.result(), None, {}))
    new = side_of(parser, plan.new, after, old, _repaired_views(plan), keep_unreached=plan.settings.across_backends)
    return old, new


def first_pass(parser: Parser, pool: Executor, plan: Plan) -> Pass:
    old, new = first_sides(parser, pool, plan)
    errors = builds.new_errors(old.diagnostics, _relevant(parser, plan, new.diagnostics))
    return _finish(plan, old, new, plan.keys, errors, None)


def further_pass(parser: Parser, pool: Executor, plan: Plan, first_plan: Plan, first: Future[Pass]) -> Pass:
    """Only the headers in which this profile sees something that its family's first does not."""
    across = plan.settings.across_backends
    if across:
        key_of = view_keys(parser, plan.old_texts, plan.settings)
        pairs = ((path, view, first_plan.new.views.get(path)) for path, view in plan.new.views.items())
        own = {path for path, a, b in pairs if b is None or (a.taken != b.taken and key_of(a) != key_of(b))}
    else:
        own = {path for path, keys in plan.keys.items() if first_plan.keys.get(path) != keys}
    starts = [_start(plan, path) for path in sorted(own)]
    roots = [
        path
        for path in dict.fromkeys((*plan.new_texts.settings.first, *_in_order(plan.new, starts)))
        if path in plan.new.views
    ]
    before = after = Snapshot({}, ())
    if own:
        old_roots = [path for path in roots if path in plan.old.views]
        old_unit = Unit(
            plan.old_texts,
            plan.profile,
            old_roots,
            plan.old_texts.reach(old_roots),
            frozenset(own & plan.old.views.keys()),
        )
        pending = None if across else pool.submit(parser.snapshot, _with_precompiled(parser, old_unit, plan.old))
        walk = frozenset(own & plan.new.views.keys())
        new_unit = Unit(plan.new_texts, plan.profile, roots, plan.new_texts.reach(roots), walk, plan.repaired)
        after = _parse_new(parser, plan, _with_precompiled(parser, new_unit, plan.new), first_plan)
        before = pending.result() if pending else before
    parent = first.result()
    errors = builds.new_errors((*before.errors, *parent.new.diagnostics), _relevant(parser, plan, after.errors))
    # A part of the tree may lack what the whole supplies. With no parse of base to set against it, only lines of
    # this profile's own are judged.
    seen = first_plan.new.views if across else {}
    errors = [one for one in errors if one.path in own and not (one.path in seen and seen[one.path].takes(one.line))]
    old = parent.old if across else side_of(parser, plan.old, _only(before, own), parent.old, {})
    new = side_of(parser, plan.new, _only(after, own), parent.new, _repaired_views(plan), keep_unreached=across)
    return _finish(plan, old, new, own & plan.keys.keys(), errors, frozenset(own))


def build_errors(parser: Parser, base: HeaderSet, tree: HeaderSet, profile: str) -> tuple[Diagnostic, ...]:
    plan = make_plan(parser, base, tree, profile)
    found = new_snapshot(parser, plan, ())
    side = side_of(parser, plan.new, found, None, _repaired_views(plan))
    damage = (Diagnostic(one.path, one.line, one.message) for one in plan.damage if one.path in plan.new.views)
    return (*damage, *builds.root_causes(_relevant(parser, plan, found.errors), side))


def _start(plan: Plan, path: str) -> str:
    """The header through which to reach this one: for both trees, if both are parsed alike."""
    if plan.settings.across_backends and plan.new.headers[path].is_guarded:
        return path
    entries = plan.new_texts.entries if plan.settings.across_backends else plan.old_texts.entries
    return next((one for one in plan.new.includers(path) if one in entries), path)


def _in_order(tree: TreeView, paths: Collection[str]) -> list[str]:
    """As the whole tree's parse meets them."""
    order = dict.fromkeys(path for path, _ in tree.order)
    return [path for path in dict.fromkeys((*order, *paths)) if path in paths]


def _only(snapshot: Snapshot, paths: Collection[str]) -> Snapshot:
    return Snapshot({path: decls for path, decls in snapshot.decls.items() if path in paths}, snapshot.errors)


def _relevant(parser: Parser, plan: Plan, errors: Iterable[Diagnostic]) -> list[Diagnostic]:
    """A backend's SDK uses builtins of its own compiler, which libclang lacks."""
    ignored = parser.config.profile[plan.profile].ignore_errors
    kept = (one for one in errors if not (plan.settings.across_backends and one.in_sdk))
    return [one for one in kept if not any(text in one.message for text in ignored)]


def _repaired_views(plan: Plan) -> dict[str, View]:
    stand_ins = {view.header: view for path in plan.repaired if (view := plan.old.views.get(path))}
    return {
        path: stand_ins.get(header) or View(header, plan.new.views[path].taken)
        for path, header in plan.repaired.items()
    }


def side_of(
    parser: Parser,
    tree: TreeView,
    snapshot: Snapshot,
    under: SymbolTable | None,
    repaired: Mapping[str, View],
    keep_unreached: bool = False,
) -> SymbolTable:
    """The snapshot's declarations, laid over those of `under`."""
    kept = (
        [path for path in under.decls if path in tree.views or (keep_unreached and path in tree.headers)]
        if under
        else []
    )
    decls = {path: under.decls[path] for path in kept if under} | {
        path: found for path, found in snapshot.decls.items() if path in tree.views
    }
    views = {path: under.view(path) for path in kept if under}
    views |= {path: repaired.get(path) or tree.views[path] for path in snapshot.decls if path in tree.views}
    return SymbolTable(tree, decls, views, snapshot.errors, parser.config.api.internal_namespaces)


def _finish(
    plan: Plan,
    old: SymbolTable,
    new: SymbolTable,
    paths: Collection[str],
    errors: list[Diagnostic],
    own: frozenset[str] | None,
) -> Pass:
    lost = {one.path for one in plan.damage if not one.compared}
    changes = [
        one
        for one in diff_sides(old, new, [path for path in paths if path not in lost], plan.settings)
        if one.path not in lost
    ]
    if own is not None and not plan.settings.across_backends:
        changes = [one for one in changes if one.path in own or one.subject is Subject.MACRO]
    return Pass(plan, old, new, tuple(faults(plan, new, errors, changes)), tuple(errors), own)
