"""A self-contained header, one that compiles when it is included first and alone, must stay so."""

import re
from dataclasses import replace

from forksync.api.diff import builds
from forksync.api.diff.builds import BuildCause
from forksync.api.model.change import Change
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.subject import Subject
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass
from forksync.compare.plan import Plan
from forksync.compare.suspects import suspects, uses_a_macro_early
from forksync.cxx.view import TreeView
from forksync.parse.unit import Depth, Unit

# Finding ids hash this, so it never changes.
_EARLY_MACRO_FINGERPRINT = "it uses {} before the header that defines it"


def standalone_faults(engine: Engine, whole: Pass) -> list[Change]:
    """Find the headers that no longer compile alone. Errors that `whole`, the pass over all, has are left out."""
    plan = whole.plan
    known = {(error.path, error.message) for error in whole.errors}
    lost_macros = {change.symbol for change in whole.changes if change.rule == "macro_removed"}

    def own_error(path: str, depth: Depth) -> Diagnostic | None:
        unit = Unit(plan.new_source, plan.profile, (path,), None, tuple(plan.repaired.items()), depth)
        errors = engine.parser.snapshot_across_edits(unit).errors
        if errors and errors[0].name in lost_macros:
            return None
        # Errors after one that the whole tree has too may follow from it, unless they lie in this very header.
        candidates = (error for error in errors if error is errors[0] or error.path == path)
        return next((error for error in candidates if (error.path, error.message) not in known), None)

    def new_error(path: str) -> Diagnostic | None:
        for depth in (Depth.DIRECTIVES, Depth.BODIES) if uses_a_macro_early(plan.new, path) else (Depth.BODIES,):
            if error := own_error(path, depth):
                in_base = Unit(plan.old_source, plan.profile, (path,), depth=max(depth, Depth.DECLARATIONS))
                return None if engine.parser.snapshot(in_base).errors else error
        return None

    paths = suspects(whole, engine.config.headers.alone)
    if paths:
        engine.progress(f"Parsing {len(paths)} headers first and alone")
    by_place: dict[str, dict[str, Diagnostic]] = {}
    for path, error in zip(paths, engine.pool.map(new_error, paths), strict=True):
        if error:
            by_place.setdefault(error.path, {})[path] = error
    return [_fault(plan, place, failures) for place, failures in by_place.items()]


def _fault(plan: Plan, place: str, failures: dict[str, Diagnostic]) -> Change:
    """Make one change for `failures`, the headers whose first error lies in the header `place`."""
    entry = place if place in failures else next(iter(failures))
    error = failures[entry]
    cause = BuildCause.of(error)
    if macro := _macro_naming_the_include(plan.new, error):
        text = f"it uses {macro} before the header that defines it"
        cause = BuildCause(place, error.line, text, _EARLY_MACRO_FINGERPRINT.format(macro))
    fault = builds.build_fault("header_not_standalone", plan.old, plan.new, cause)
    # The line that fails may be upstream's own, and the fork's edit one of the includes around it.
    lines = [include.directive.line for include in plan.new_source.graph.includes(place)]
    return replace(
        fault,
        symbol=plan.new.resolve.name_of(entry),
        subject=Subject.STANDALONE_BUILD,
        key=place,
        affected=tuple(failures),
        blame=(*fault.blame, (place, lines[0], lines[-1])) if lines else fault.blame,
    )


def _macro_naming_the_include(tree: TreeView, error: Diagnostic) -> str | None:
    written = next((item.directive.rest for item in tree.includes(error.path) if item.directive.line == error.line), "")
    name = re.match(r"\w+", written)
    return name[0] if name and name[0] in tree.macros else None
