"""Joins the headers that do not compile to the changes of the API."""

import hashlib
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import builds
from forksync.api.diff.builds import BuildCause
from forksync.api.diff.places import is_upstreams
from forksync.api.diff.preprocessor.includes import header_change
from forksync.api.diff.referents import Referents, without_arguments
from forksync.api.model.change import Change, Effect, shorten
from forksync.api.model.diagnostics import Diagnostic, ErrorKind
from forksync.api.model.symbols import SymbolTable
from forksync.compare.plan import Plan
from forksync.parse.oversized import MAX_OVERLOADS
from forksync.parse.repair import Harm
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule

_MAX_LISTED = 5


def with_faults(
    plan: Plan, tables: tuple[SymbolTable, SymbolTable], errors: Sequence[Diagnostic], changes: Sequence[Change]
) -> Iterator[Change]:
    """Yield `changes`, and a further change for each damaged header and compiler error that they do not explain."""
    new = tables[1]
    yield from _damaged_headers(plan)
    yield from changes
    breaks = list(filter(is_breaking, changes))
    if plan.is_backend:
        own_breaks = [change for change in breaks if not change.inherited]
        yield from backend_faults(plan, new, _unexplained(plan, tables, errors, own_breaks))
        return
    # Where base too lacks an include, any further error may follow from that.
    lacking = {error.path for error in new.diagnostics if error.is_missing_file and error not in errors}
    errors = [error for error in errors if error.path not in lacking or error.is_missing_file]
    yield from builds.broken_headers(_unexplained(plan, tables, errors, breaks), plan.old, new, plan.edited)


def is_breaking(change: Change) -> bool:
    """Whether something was removed or changed in a way that is an error by itself."""
    return change.effect in (Effect.REMOVED, Effect.CHANGED) and get_rule(change.rule).severity is Severity.ERROR


def not_compared(plan: Plan, old: SymbolTable, apart: Container[str]) -> Iterator[Change]:
    """An edit among declarations that do not compile in base cannot be judged, and must not pass unseen."""
    for path in sorted(plan.differing.keys() & old.errors.keys() & plan.new.views.keys()):
        outside_bodies = (
            error for error in old.errors[path] if not builds.is_in_a_body(builds.enclosing(old, path, error.line))
        )
        if (error := next(outside_bodies, None)) and path not in apart:
            message = f"it differs from base, and is compared only in part: in base, {shorten(error.message)}"
            digest = hashlib.sha256("".join(plan.new.views[path].text.split()).encode()).hexdigest()
            warning = header_change("header_not_compared", plan.new, path, message, Effect.LINT)
            yield replace(warning, fingerprints=(digest,))


def with_oversized_sets(plan: Plan, changes: Sequence[Change]) -> list[Change]:
    """An overload set that either side left unparsed is one warning, if it differs."""
    old, new = plan.old_source.oversized, plan.new_source.oversized
    symbols = {symbol for _, symbol in (*old, *new)}
    warnings = [
        Change(
            rule="declaration_too_complex",
            effect=Effect.LINT,
            symbol=symbol,
            path=path,
            line=(now or old[path, symbol]).line,
            message=f"it differs from base, and was not compared: it has more than {MAX_OVERLOADS:,} overloads",
            fingerprints=(now.digest if now else "",),
        )
        for path, symbol in sorted({*old, *new})
        if not (now := new.get((path, symbol))) or (path, symbol) not in old or old[path, symbol].digest != now.digest
    ]
    return [*(change for change in changes if change.symbol not in symbols), *warnings]


def _damaged_headers(plan: Plan) -> Iterator[Change]:
    for damage in plan.damage:
        if damage.path in plan.new.views or (damage in plan.new_source.damage and not plan.is_backend):
            rule = "conflict_marker" if damage.harm is Harm.CONFLICT_MARKER else "header_broken"
            cause = BuildCause(damage.path, damage.line, damage.message, damage.fingerprint)
            yield replace(builds.build_fault(rule, plan.old, plan.new, cause), before=damage.before, after=damage.after)


def _unexplained(
    plan: Plan, tables: tuple[SymbolTable, SymbolTable], errors: Sequence[Diagnostic], breaks: Sequence[Change]
) -> list[Diagnostic]:
    """Return the errors that are not just a consequence of one of `breaks`."""
    (old, new), explained = tables, set()
    broken, referents = [(_symbols(change), change.path) for change in breaks], Referents(new, old)
    names = {symbol.rpartition("::")[2] for symbols, _ in broken for symbol in symbols}
    shared = None if plan.is_backend else plan.old.headers
    if breaks:
        for cause, followers in builds.root_causes(errors, new, shared).items():
            named = names & (
                {cause.name} if cause.kind in (ErrorKind.UNDECLARED, ErrorKind.NO_MEMBER) else cause.all_names
            )
            meant = referents.of(cause, named) if named else set()
            paths = {path for symbols, path in broken if symbols & meant}
            if paths and paths & (plan.old.closure(cause.path) | plan.new.closure(cause.path)):
                explained.update(followers)
    return [error for error in errors if error not in explained]


def _symbols(change: Change) -> set[str]:
    own = change.entry.symbol if change.entry else change.symbol
    return set(map(without_arguments, change.affected if change.rule == "include_removed" else (own,)))


def backend_faults(plan: Plan, new: SymbolTable, errors: Sequence[Diagnostic]) -> Iterator[Change]:
    """Report a backend's errors: by function in the fork's lines, and by header in upstream's, often unported."""
    groups: dict[tuple[str, str | None], list[Diagnostic]] = {}
    followers = builds.root_causes(errors, new)
    for cause in (error for error in followers if error.path):
        around, before = builds.enclosing(new, cause.path, cause.line), plan.old.headers.get(cause.path)
        inherited = before is not None and is_upstreams(plan.new.headers[cause.path].line(cause.line), before)
        groups.setdefault((cause.path, None if inherited else around.symbol if around else ""), []).append(cause)
    for (path, symbol), group in groups.items():
        if symbol is None and plan.stood_in & plan.new.closure(path):
            continue  # base's text stands in for a damaged header there, without the backend's port of it
        fault = builds.build_fault("header_broken", plan.new, plan.new, BuildCause.of(group[0]))
        # Every error counts, so that fixing a cause does not make what followed from it new.
        fingerprints = (builds.error_fingerprint(error, new) for cause in group for error in followers[cause])
        yield replace(
            fault,
            symbol=symbol or fault.symbol,
            message=fault.message + _further_errors(group[1:]),
            fingerprints=tuple(dict.fromkeys(fingerprints)),
            blame=tuple((path, cause.line, cause.line) for cause in group),
            affected=(),
            include_chain=(),
            inherited=symbol is None,
        )


def _further_errors(errors: Sequence[Diagnostic]) -> str:
    first_lines = {error.message: error.line for error in reversed(errors)}
    listed = [
        f"; line {first_lines[text]}: {shorten(text)}" for text in sorted(first_lines, key=first_lines.__getitem__)
    ]
    return "".join(listed[:_MAX_LISTED]) + (
        f"; and {len(listed) - _MAX_LISTED} more" if len(listed) > _MAX_LISTED else ""
    )
