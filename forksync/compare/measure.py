"""Coverage and parity of a pass."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from enum import Enum, auto

from forksync.api.diff.referents import enclosing
from forksync.api.model.change import Change, Effect, Verdict
from forksync.api.model.coverage import Coverage, Parity
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Decl, Flag, Kind, count
from forksync.api.model.symbols import Symbol
from forksync.compare import host_branches
from forksync.compare.faults import is_breaking
from forksync.compare.passes import Pass
from forksync.compare.plan import Plan
from forksync.parse.header_set import matches

_NOT_API = (Kind.ASSERTION, Kind.USING_NAMESPACE, Kind.INLINE_NAMESPACE)


class _Shortfall(Enum):
    """A way in which a backend falls short of a declaration. The order is that of `Parity`'s fields."""

    MISSING = auto()
    DIFFERENT = auto()
    STUBBED = auto()
    BROKEN = auto()


def coverage(done: Pass, errors: Iterable[Diagnostic], apart: Collection[str], exclude: tuple[str, ...]) -> Coverage:
    """Count the headers that a pass compared. `apart` are those that were compared in a parse of their own."""
    plan = done.plan
    headers = [
        path for path in plan.new.headers if plan.is_backend or path in plan.old.headers or path in plan.new.views
    ]
    in_fork = {error.path: f"does not compile: {error.message}" for error in reversed(list(errors))}
    in_fork |= {damage.path: damage.message for damage in plan.damage if not damage.compared}
    in_base = {path: f"does not compile in base: {known[0].message}" for path, known in done.old.errors.items()}
    reasons, broken_in_base = {}, 0
    for path in sorted(set(headers).difference(apart)):
        base_reason, fork_reason = _reasons(plan, path, in_base.get(path), in_fork.get(path), exclude)
        if reason := base_reason or fork_reason:
            reasons[path] = reason
            broken_in_base += bool(base_reason)
    declarations = sum(count(decls) for path, decls in done.new.decls.items() if path in plan.new.views)
    stood_in = tuple(sorted(plan.stood_in & reasons.keys()))
    compared = len(headers) - len(reasons)
    return Coverage(len(headers), compared, declarations, tuple(reasons), reasons, broken_in_base, stood_in)


def with_compiled(seen: Coverage, paths: Collection[str]) -> Coverage:
    """Count in the headers that the profile compiles once it is given options."""
    reasons = {path: reason for path, reason in seen.reasons.items() if path not in paths}
    return replace(seen, parsed=seen.headers - len(reasons), not_compared=tuple(reasons), reasons=reasons)


def _reasons(
    plan: Plan, path: str, in_base: str | None, in_fork: str | None, exclude: tuple[str, ...]
) -> tuple[str | None, str | None]:
    """Return base's and the fork's reason why a header is not compared, given its first error in each."""
    settings, is_reached = plan.new_source.settings, path in plan.new.views
    if matches(path, settings.exclude) and not is_reached:
        return "listed in `headers.exclude`", in_fork
    if matches(path, settings.apart) and not plan.is_backend:
        return (in_base, in_fork or "does not compile alone") if path in plan.edited else (None, None)
    if not is_reached:
        is_left_out = matches(path, exclude + settings.apart)
        return in_base, "left out of this profile" if is_left_out else "no header includes it under this profile"
    return in_base, in_fork


def parity(done: Pass, changes: Iterable[Change], errors: Iterable[Diagnostic]) -> tuple[Parity, ...]:
    """Counts base's outermost public declarations. One that falls short in several ways counts once."""
    plan, gaps = done.plan, _gaps(done, changes, errors)
    areas: dict[str, Counter[_Shortfall | None]] = {}
    for path, decls in done.old.decls.items():
        counts = areas.setdefault("/".join(plan.old.resolve.name_of(path).split("/")[:-1][:2]) or ".", Counter())
        public = {
            (path, decl.scope, decl.name) for decl in decls if _is_api(decl) and not done.old.is_internal(decl.scope)
        }
        counts.update(gaps.get(key) if path in plan.new.views else _Shortfall.MISSING for key in public)
    return tuple(
        Parity(area, counts.total(), *(counts[gap] for gap in _Shortfall))
        for area, counts in sorted(areas.items())
        if counts
    )


def _gaps(
    done: Pass, changes: Iterable[Change], errors: Iterable[Diagnostic]
) -> dict[tuple[str, str, str], _Shortfall]:
    """Map the path, scope and name of each outermost declaration that has a gap to the kind of gap."""
    gaps: dict[tuple[str, str, str], _Shortfall] = {}

    def note(symbol: Symbol | None, gap: _Shortfall) -> None:
        while symbol and symbol.parent:
            symbol, gap = symbol.parent, _Shortfall.DIFFERENT if gap is _Shortfall.MISSING else gap
        if symbol:
            gaps.setdefault((symbol.path, symbol.scope, symbol.decl.name), gap)

    for error in errors:
        note(enclosing(done.new, error.path, error.line), _Shortfall.BROKEN)
    for change in changes:
        if change.rule == "backend_stub":
            note(change.old, _Shortfall.STUBBED)
        elif change.rule == host_branches.RULE:
            if change.evidence and change.evidence.verdict is not Verdict.HARMLESS:
                note(change.new, _Shortfall.STUBBED)
        elif is_breaking(change):
            note(change.old, _Shortfall.MISSING if change.effect is Effect.REMOVED else _Shortfall.DIFFERENT)
    return gaps


def _is_api(decl: Decl) -> bool:
    return decl.kind not in _NOT_API and not decl.has(Flag.OUT_OF_LINE)
