"""Coverage and parity of a pass."""

from collections import Counter
from collections.abc import Collection, Iterable

from forksync.api.diff.builds import enclosing
from forksync.api.model.change import Change, Effect
from forksync.api.model.coverage import Coverage, Parity
from forksync.api.model.snapshot import Decl, Diagnostic, Flag, Kind, count
from forksync.api.model.symbols import Symbol
from forksync.compare.passes import Pass
from forksync.parse.header_set import matches
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule

_NOT_API = (Kind.ASSERTION, Kind.USING_NAMESPACE, Kind.INLINE_NAMESPACE)


def coverage(found: Pass, errors: Iterable[Diagnostic], apart: Collection[str], exclude: tuple[str, ...]) -> Coverage:
    """`apart`: the headers that were compared in a parse of their own."""
    plan = found.plan
    across, settings = plan.settings.across_backends, plan.new_texts.settings
    headers = [path for path in plan.new.headers if across or path in plan.old.headers or path in plan.new.views]
    reasons = {one.path: f"does not compile: {one.message}" for one in reversed(list(errors))}
    reasons |= {one.path: one.message for one in plan.damage if not one.compared}
    in_base = {path: f"does not compile in base: {known[0].message}" for path, known in found.old.errors.items()}
    for path in headers:
        if matches(path, settings.exclude) and path not in plan.new.views:
            in_base[path] = "listed in `headers.exclude`"
        elif matches(path, settings.apart) and not across:
            reasons.pop(path, None) if path not in plan.edited else reasons.setdefault(path, "does not compile alone")
            in_base.pop(path, None) if path not in plan.edited else None
        elif path not in plan.new.views:
            excluded = matches(path, exclude + settings.apart)
            reasons[path] = "left out of this profile" if excluded else "no header includes it under this profile"
    reasons = {
        path: reason for path, reason in sorted((reasons | in_base).items()) if path in headers and path not in apart
    }
    declarations = sum(count(decls) for path, decls in found.new.decls.items() if path in plan.new.views)
    broken = len(reasons.keys() & in_base.keys())
    stood_in = tuple(sorted({one.path for one in plan.damage if not one.compared} & reasons.keys()))
    return Coverage(len(headers), len(headers) - len(reasons), declarations, tuple(reasons), reasons, broken, stood_in)


def parity(found: Pass, changes: Iterable[Change], errors: Iterable[Diagnostic]) -> tuple[Parity, ...]:
    """Counts base's outermost public declarations. One that falls short in several ways counts once."""
    plan = found.plan
    lacking: dict[tuple[str, str, str], str] = {}

    def mark(entry: Symbol | None, how: str) -> None:
        while entry and entry.parent:
            entry, how = entry.parent, "different" if how == "missing" else how
        if entry:
            lacking.setdefault((entry.path, entry.scope, entry.decl.name), how)

    for error in errors:
        mark(enclosing(found.new, error.path, error.line), "broken")
    for change in changes:
        if change.rule == "backend_stub":
            mark(change.old, "stubbed")
        elif change.effect in (Effect.REMOVED, Effect.CHANGED) and get_rule(change.rule).severity is Severity.ERROR:
            mark(change.old, "missing" if change.effect is Effect.REMOVED else "different")
    areas: dict[str, Counter[str]] = {}
    for path, decls in found.old.decls.items():
        counts = areas.setdefault("/".join(plan.old.resolve.name_of(path).split("/")[:-1][:2]) or ".", Counter())
        for key in {
            (path, one.scope, one.name) for one in decls if _is_api(one) and not found.old.is_internal(one.scope)
        }:
            counts.update(("total", lacking.get(key, "") if path in plan.new.views else "missing"))
    return tuple(
        Parity(area, *(counts[how] for how in ("total", "missing", "different", "stubbed", "broken")))
        for area, counts in sorted(areas.items())
        if counts["total"]
    )


def _is_api(decl: Decl) -> bool:
    return decl.kind not in _NOT_API and not decl.has(Flag.OUT_OF_LINE)
