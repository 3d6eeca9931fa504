"""Compiles a few headers of the fork for a backend, in a way in which the whole tree is not compiled."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import builds
from forksync.api.model.change import Change
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.compare.engine import Engine
from forksync.compare.faults import backend_faults
from forksync.compare.passes import relevant_errors, with_precompiled
from forksync.compare.plan import Plan
from forksync.parse.header_set import HeaderSet
from forksync.parse.unit import Unit
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Finding


def entries_to(plan: Plan, paths: Collection[str]) -> tuple[str, ...]:
    """Choose what a program includes to get these headers: the nearest of upstream's, or one that nothing includes."""
    tree = plan.new
    entries = {
        next((other for other in tree.includers(path) if other in plan.old.headers or other in tree.roots), path)
        for path in paths
    }
    first = filter(tree.views.__contains__, plan.new_source.settings.first)
    in_order = (path for path, _ in tree.order if path in entries)
    return tuple(dict.fromkeys((*first, *in_order, *sorted(entries))))


def parse_few(engine: Engine, plan: Plan, roots: Sequence[str], preamble: str = "") -> Snapshot:
    present = tuple(filter(plan.new_source.headers.__contains__, roots))
    unit = Unit(plan.new_source, plan.profile, present, frozenset(), tuple(plan.repaired.items()), preamble=preamble)
    return engine.parser.snapshot_across_edits(with_precompiled(engine, unit, plan.new))


def errors_in(engine: Engine, plan: Plan, snapshot: Snapshot) -> list[Diagnostic]:
    return relevant_errors(engine.config.profile[plan.profile], snapshot.errors)


def faults(engine: Engine, plan: Plan, snapshot: Snapshot, errors: Sequence[Diagnostic], how: str) -> Iterator[Change]:
    for fault in backend_faults(plan, engine.symbols(plan.new, snapshot), errors):
        yield replace(fault, message=f"{fault.message} ({how})")


def other_build_faults(
    engine: Engine, before: tuple[HeaderSet, HeaderSet], after: tuple[HeaderSet, HeaderSet], usual: str
) -> tuple[Finding, ...]:
    """Compile the headers that a change edits under each of `backend_builds`. The trees are base and the fork.

    Errors that the change gives the `usual` backend profile too are that one's to report.
    """
    sightings = []
    for name in engine.config.backend_builds:
        old, new = (engine.planner.plan(*trees, name) for trees in (before, after))
        views = new.new.views
        edited = [
            path
            for path in engine.planner.edited(before[1], after[1]) & views.keys()
            if path not in old.new.views or list(_code(old, path)) != list(_code(new, path))
        ]
        if not edited:
            continue
        roots = entries_to(new, edited)
        errors = errors_in(engine, new, snapshot := parse_few(engine, new, roots))
        if errors:
            errors = builds.new_errors(parse_few(engine, old, roots).errors, errors)
        if errors:
            as_usual = parse_few(engine, engine.planner.plan(*after, usual), roots)
            places = {(error.path, error.line) for error in as_usual.errors}
            errors = [error for error in errors if (error.path, error.line) not in places]
        sightings += [Sighting(name, fault, True) for fault in faults(engine, new, snapshot, errors, f"only as {name}")]
    return findings_of(sightings)


def _code(plan: Plan, path: str) -> Iterator[str]:
    for piece in plan.new.views[path].compiled_pieces():
        yield from (piece if isinstance(piece, str) else f"#{piece.name} {piece.rest}").split()
