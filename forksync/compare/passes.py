"""Parses what a plan calls for, and diffs it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

from forksync.api.diff import builds
from forksync.api.diff.preprocessor.state import leaked_state
from forksync.api.diff.sides import diff_sides
from forksync.api.model.change import Change
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import SymbolTable
from forksync.compare.alternatives import with_alternatives_apart
from forksync.compare.engine import Engine
from forksync.compare.faults import with_faults, with_oversized_sets
from forksync.compare.plan import Plan, with_textual_parts
from forksync.config.model import Profile
from forksync.cxx.view import TreeView, View
from forksync.parse.precompiled import included_in_time
from forksync.parse.unit import Unit
from forksync.threads import Future


@dataclass(frozen=True)
class Pass:
    """Two trees, compared under one profile."""

    plan: Plan
    old: SymbolTable
    new: SymbolTable
    errors: tuple[Diagnostic, ...]
    """The new tree's compiler errors that the old one does not have."""
    partial: frozenset[str] | None = None
    """The headers that a partial pass parsed, or None for a full pass, whose results hold for the other headers."""
    changes: tuple[Change, ...] = ()


def parse_all(engine: Engine, plan: Plan) -> Pass:
    """Every header is parsed. In the new tree only those whose views differ are walked."""
    # Nothing in base's unit depends on the new tree, so every later run finds it in the cache.
    unit = Unit(plan.old_source, plan.old_profile, tuple(plan.old.roots), frozenset(plan.old.views))
    unit = unit if plan.only else with_precompiled(engine, unit, plan.old)
    old = engine.pool.submit(engine.base_symbols, plan.old, unit)

    def symbols(snapshot: Snapshot) -> SymbolTable:
        return engine.symbols(plan.new, snapshot, old.result(), _repaired_views(plan), plan.is_backend)

    if plan.profile == plan.old_profile and not plan.differing and not plan.edited:
        snapshot = engine.parser.snapshot(unit)
    else:
        whole = _whole_unit(plan, plan.differing.keys() & plan.new.views.keys())
        snapshot = with_alternatives_apart(plan, whole, partial(_parse_whole, engine, plan), symbols)
    new = symbols(snapshot)
    errors = relevant_errors(engine.config.profile[plan.profile], new.diagnostics)
    return Pass(plan, old.result(), new, tuple(builds.new_errors(old.result().diagnostics, errors)))


def parse_part(
    engine: Engine, plan: Plan, full_plan: Plan, pending: Future[Pass], only: frozenset[str] | None = None
) -> Pass:
    """Parse only the headers in `only`, or else those that this profile sees differently from the full pass."""
    paths = (
        _seen_differently(engine, plan, full_plan)
        if only is None
        else frozenset(with_textual_parts(only, plan.old, plan.new))
    )
    before, after = _snapshots_of_part(engine, plan, paths, pending) if paths else (Snapshot({}, ()), Snapshot({}, ()))
    full, profile = pending.result(), engine.config.profile[plan.profile]
    errors = builds.new_errors((*before.errors, *full.new.diagnostics), relevant_errors(profile, after.errors))
    # A part of the tree may lack what the whole supplies. With no parse of base to set against it, only lines of
    # this profile's own are judged.
    shared = full_plan.new.views if plan.is_backend else {}
    errors = [
        error
        for error in errors
        if error.path in paths and not (error.path in shared and shared[error.path].takes(error.line))
    ]
    old = full.old if plan.is_backend else engine.symbols(plan.old, _only(before, paths), full.old)
    new = engine.symbols(plan.new, _only(after, paths), full.new, _repaired_views(plan), plan.is_backend)
    return Pass(plan, old, new, tuple(errors), paths)


def with_changes(parsed: Pass) -> Pass:
    plan, lost, part = parsed.plan, parsed.plan.stood_in, parsed.partial
    paths = [path for path in plan.differing if path not in lost and (part is None or path in part)]
    changes = [change for change in diff_sides(parsed.old, parsed.new, paths, plan.settings) if change.path not in lost]
    if part is not None and not plan.is_backend:
        changes = [change for change in changes if change.path in part or change.subject is Subject.MACRO]
    changes = with_oversized_sets(plan, changes)
    if not plan.is_backend:
        changes += leaked_state(plan.old, plan.new, paths)
    return replace(parsed, changes=tuple(with_faults(plan, (parsed.old, parsed.new), parsed.errors, changes)))


def full_pass(engine: Engine, plan: Plan) -> Pass:
    return with_changes(parse_all(engine, plan))


def build_errors(engine: Engine, plan: Plan) -> tuple[Diagnostic, ...]:
    """The root causes of what does not compile in the new tree."""
    snapshot = _parse_whole(engine, plan, _whole_unit(plan, ()))
    table = engine.symbols(plan.new, snapshot, None, _repaired_views(plan))
    damage = (Diagnostic(item.path, item.line, item.message) for item in plan.damage if item.path in plan.new.views)
    return (*damage, *builds.root_causes(relevant_errors(engine.config.profile[plan.profile], snapshot.errors), table))


def relevant_errors(profile: Profile, errors: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Drop the errors that the profile ignores, and those in a backend's SDK, whose builtins libclang lacks."""
    outside_the_sdk = (error for error in errors if not (profile.against and error.in_sdk))
    return [error for error in outside_the_sdk if not any(text in error.message for text in profile.ignore_errors)]


def _whole_unit(plan: Plan, walk: Collection[str]) -> Unit:
    return Unit(plan.new_source, plan.profile, tuple(plan.new.roots), frozenset(walk), tuple(plan.repaired.items()))


def _parse_whole(engine: Engine, plan: Plan, unit: Unit) -> Snapshot:
    # Under upstream's profile this is the parse that must show a use of the SDK before its include.
    if plan.is_backend and not plan.only:
        return _parse_precompiled(engine, plan, unit)
    return _parse_new(engine, plan, unit)


def _parse_precompiled(engine: Engine, plan: Plan, unit: Unit) -> Snapshot:
    return _parse_new(engine, plan, with_precompiled(engine, unit, plan.new))


def _snapshots_of_part(
    engine: Engine, plan: Plan, paths: frozenset[str], full: Future[Pass]
) -> tuple[Snapshot, Snapshot]:
    """Parse `paths` in the old tree and in the new. For a backend, the old snapshot is empty."""
    roots = roots_for(plan, paths)
    old_roots = tuple(filter(plan.old.views.__contains__, roots))
    old_unit = Unit(plan.old_source, plan.profile, old_roots, paths.intersection(plan.old.views))
    old_unit = with_precompiled(engine, old_unit, plan.old)
    old = None if plan.is_backend else engine.pool.submit(engine.parser.snapshot, old_unit)
    unit = Unit(plan.new_source, plan.profile, roots, paths.intersection(plan.new.views), tuple(plan.repaired.items()))
    new = with_alternatives_apart(plan, unit, partial(_parse_precompiled, engine, plan), lambda _: full.result().new)
    return old.result() if old else Snapshot({}, ()), new


def roots_for(plan: Plan, paths: Collection[str]) -> tuple[str, ...]:
    """What to include so as to parse these headers."""
    starts = _in_order(plan.new, [_entry_to(plan, path) for path in sorted(paths)])
    return tuple(filter(plan.new.views.__contains__, dict.fromkeys((*plan.new_source.settings.first, *starts))))


def with_precompiled(engine: Engine, unit: Unit, tree: TreeView) -> Unit:
    return replace(unit, precompiled=included_in_time(tree, unit.roots, engine.config.profile[unit.profile].precompile))


def _parse_new(engine: Engine, plan: Plan, unit: Unit) -> Snapshot:
    """Parse the new tree. A lost annotation macro derails every declaration, so then retry with base's definition."""
    snapshot = engine.parser.snapshot_across_edits(unit)
    gone = [macro for name, macro in plan.old.macros.items() if name not in plan.new.macros]
    named = {error.name for error in snapshot.errors}
    lost = [macro for macro in gone if macro.name in named and macro.exported]
    if not lost or plan.is_backend:
        return snapshot
    neighbours = (macro for macro in gone if macro.path == lost[0].path)
    lost += [macro for macro in neighbours if any(macro.name in view.names for view in plan.new.views.values())]
    preamble = "".join(f"{text}\n" for text in sorted({macro.text for macro in lost}))
    return engine.parser.snapshot_across_edits(replace(unit, preamble=preamble))


def _seen_differently(engine: Engine, plan: Plan, full_plan: Plan) -> frozenset[str]:
    if not plan.is_backend:
        return frozenset(path for path, pair in plan.differing.items() if full_plan.differing.get(path) != pair)
    digest = engine.planner.view_digests(plan.old_source)
    paths = {
        path
        for path, view in plan.new.views.items()
        if (other := full_plan.new.views.get(path)) is not view and digest(view) != digest(other)
    }
    return frozenset(with_textual_parts(paths, plan.new))


def _entry_to(plan: Plan, path: str) -> str:
    """Choose the header to include in order to reach `path`, the same for both trees if they are parsed alike."""
    if plan.is_backend and plan.new.headers[path].is_guarded:
        return path
    entries = plan.new_source.entries if plan.is_backend else plan.old_source.entries
    return next((includer for includer in plan.new.includers(path) if includer in entries), path)


def _in_order(tree: TreeView, paths: Collection[str]) -> list[str]:
    """Sort the paths in the order in which a parse of the whole tree meets them."""
    order = dict.fromkeys(path for path, _ in tree.order)
    return [path for path in dict.fromkeys((*order, *paths)) if path in paths]


def _only(snapshot: Snapshot, paths: Collection[str]) -> Snapshot:
    return Snapshot({path: decls for path, decls in snapshot.decls.items() if path in paths}, snapshot.errors)


def _repaired_views(plan: Plan) -> dict[str, View]:
    stand_ins = {view.header: view for path in plan.repaired if (view := plan.old.views.get(path))}
    return {
        path: stand_ins.get(header) or View(header, plan.new.views[path].taken)
        for path, header in plan.repaired.items()
    }
