"""Joins the headers that do not compile to the changes of the API."""

import hashlib
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import builds
from forksync.api.diff.places import is_upstreams
from forksync.api.diff.preprocessor.includes import header_change
from forksync.api.model.change import Change, Effect, shorten
from forksync.api.model.snapshot import Diagnostic
from forksync.api.model.symbols import SymbolTable
from forksync.compare.plan import Plan
from forksync.parse.repair import Harm
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule

_MAX_LISTED = 5


def faults(plan: Plan, new: SymbolTable, errors: Sequence[Diagnostic], changes: Sequence[Change]) -> Iterator[Change]:
    """`changes`, and a change for each fault that none of them explains."""
    for damage in plan.damage:
        rule = "conflict_marker" if damage.harm is Harm.CONFLICT_MARKER else "header_broken"
        if damage.path in plan.new.views or (damage in plan.new_texts.damage and not plan.settings.across_backends):
            found = builds.build_fault(rule, plan.old, plan.new, damage.path, damage.line, damage.message)
            yield replace(found, before=damage.before, after=damage.after)
    yield from changes
    suspects = [one for one in changes if one.effect in (Effect.REMOVED, Effect.CHANGED) and _is_breaking(one)]
    if plan.settings.across_backends:
        yield from _backend_faults(
            plan, new, _unexplained(plan, new, errors, [one for one in suspects if not one.inherited])
        )
        return
    # Where base too lacks an include, any further error may follow from that.
    lacking = {one.path for one in new.diagnostics if builds.MISSING in one.message and one not in errors}
    errors = [one for one in errors if one.path not in lacking or builds.MISSING in one.message]
    yield from builds.broken_headers(_unexplained(plan, new, errors, suspects), plan.old, new, plan.edited)


def _unexplained(
    plan: Plan, new: SymbolTable, errors: Sequence[Diagnostic], suspects: Sequence[Change]
) -> list[Diagnostic]:
    """Less the errors that only repeat a change of the API."""
    explained, names = set(), [(_names(one), one.path) for one in suspects]
    shared = None if plan.settings.across_backends else plan.old.headers
    for cause, followers in builds.root_causes(errors, new, shared).items() if suspects else ():
        named = builds.names_in_error(cause, first_only="undeclared" in cause.message or "no member" in cause.message)
        paths = {path for own, path in names if own & named}
        if paths and paths & (plan.old.closure(cause.path) | plan.new.closure(cause.path)):
            explained.update(followers)
    return [one for one in errors if one not in explained]


def not_compared(plan: Plan, old: SymbolTable, apart: Container[str]) -> Iterator[Change]:
    """An edit among declarations that do not compile in base cannot be judged, and must not pass unseen."""
    for path in sorted(plan.keys.keys() & old.errors.keys() & plan.new.views.keys()):
        around = ((one, builds.enclosing(old, path, one.line)) for one in old.errors[path])
        error = next((one for one, entry in around if not builds.is_in_a_body(entry)), None)
        if error and path not in apart:
            message = f"it differs from base, and is compared only in part: in base, {shorten(error.message)}"
            found = header_change("header_not_compared", plan.new, path, message, Effect.LINT)
            yield replace(
                found, fingerprints=(hashlib.sha256("".join(plan.new.views[path].text.split()).encode()).hexdigest(),)
            )


def _names(change: Change) -> set[str]:
    """As a compiler's message would have them."""
    symbols = (
        change.affected
        if change.rule == "include_removed"
        else (change.entry.symbol if change.entry else change.symbol,)
    )
    return {re.sub(r"<.*>", "", symbol).rpartition("::")[2] for symbol in symbols}


def _is_breaking(change: Change) -> bool:
    """Whether it is an error by itself, so that the compiler's complaints about it add nothing."""
    return get_rule(change.rule).severity is Severity.ERROR


def _others(errors: Sequence[Diagnostic]) -> str:
    first_lines = {one.message: one.line for one in reversed(errors)}
    listed = [
        f"; line {line}: {shorten(message)}" for message, line in sorted(first_lines.items(), key=lambda one: one[1])
    ]
    return "".join(listed[:_MAX_LISTED]) + f"; and {len(listed) - _MAX_LISTED} more" * (len(listed) > _MAX_LISTED)


def _backend_faults(plan: Plan, new: SymbolTable, errors: Sequence[Diagnostic]) -> Iterator[Change]:
    """Much of upstream is not ported, so its lines are reported by header; the fork's own by function."""
    groups: dict[tuple[str, str | None], list[Diagnostic]] = {}
    followers = builds.root_causes(errors, new)
    for cause in filter(lambda one: one.path, followers):
        entry, before = builds.enclosing(new, cause.path, cause.line), plan.old.headers.get(cause.path)
        inherited = before is not None and is_upstreams(plan.new.headers[cause.path].line(cause.line), before)
        groups.setdefault((cause.path, None if inherited else entry.symbol if entry else ""), []).append(cause)
    stood_in = {one.path for one in plan.damage if not one.compared}
    for (path, symbol), group in groups.items():
        if symbol is None and stood_in & plan.new.closure(path):
            continue  # base's text stands in for a damaged header there, without the backend's port of it
        found = builds.build_fault("header_broken", plan.new, plan.new, path, group[0].line, group[0].message)
        yield replace(
            found,
            symbol=symbol or found.symbol,
            message=found.message + _others(group[1:]),
            # Every error is a mark, so that mending a cause does not make what followed from it new.
            fingerprints=tuple(
                dict.fromkeys(builds.error_mark(one, new) for cause in group for one in followers[cause])
            ),
            blame=tuple((path, one.line, one.line) for one in group),
            affected=(),
            include_chain=(),
            inherited=symbol is None,
        )
