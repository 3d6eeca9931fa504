"""Joins the headers that do not compile to the changes of the API."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.change import Change, Effect
from forksync.api.diff import builds
from forksync.api.side import Side
from forksync.api.snapshot import Diagnostic
from forksync.api.tokens import mentions
from forksync.compare.plan import Plan
from forksync.parse.repair import Harm
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule


def faults(plan: Plan, new: Side, errors: Sequence[Diagnostic], changes: Sequence[Change]) -> Iterator[Change]:
    """`changes`, and a change for each fault that none of them explains."""
    for damage in plan.damage:
        rule = "conflict_marker" if damage.harm is Harm.CONFLICT_MARKER else "header_broken"
        if damage.path in plan.new.views or (damage in plan.new_texts.damage and not plan.settings.across_backends):
            found = builds.build_fault(rule, plan.old, plan.new, damage.path, damage.line, damage.message)
            yield replace(found, before=damage.before, after=damage.after)
    yield from changes
    if plan.settings.across_backends:
        yield from _backend_faults(plan, new, errors)
        return
    suspects = {
        _name(one): one for one in changes if one.effect in (Effect.REMOVED, Effect.CHANGED) and _is_breaking(one)
    }
    explained = set()
    for cause, followers in builds.root_causes(errors, new).items():
        lines = [plan.new.headers[path].line(line) for path, line in ((cause.path, cause.line), *cause.trail) if path]
        named = builds.names_in_error(cause) if "undeclared" in cause.message or "no member" in cause.message else None
        text = " ".join(named) if named else " ".join((cause.message, *lines))
        if any(mentions(text, name) for name in suspects):
            explained.update(followers)
    yield from builds.broken_headers([one for one in errors if one not in explained], plan.old, new, plan.edited)


def _name(change: Change) -> str:
    return change.symbol.partition("<")[0].rpartition("::")[2] if change.entry is None else change.entry.decl.bare_name


def _is_breaking(change: Change) -> bool:
    """Whether it is an error by itself, so that the compiler's complaints about it add nothing."""
    return get_rule(change.rule).severity is Severity.ERROR


def _backend_faults(plan: Plan, new: Side, errors: Sequence[Diagnostic]) -> Iterator[Change]:
    """Much of upstream is not ported, so these are reported by header; in an edited one, by function."""
    groups: dict[tuple[str, str], list[Diagnostic]] = {}
    for cause in builds.root_causes(errors, new):
        entry = builds.enclosing(new, cause.path, cause.line) if cause.path in plan.edited else None
        groups.setdefault((cause.path, entry.symbol if entry else ""), []).append(cause)
    for (path, symbol), group in groups.items():
        found = builds.build_fault("header_broken", plan.new, plan.new, path, group[0].line, group[0].message)
        more = f" (and {len(group) - 1} more errors)" * (len(group) > 1)
        marks = tuple(dict.fromkeys(builds.error_mark(one, new) for one in group))
        spans = tuple((path, one.line, one.line) for one in group)
        yield replace(
            found,
            symbol=symbol or found.symbol,
            message=found.message + more,
            marks=marks,
            blame=spans,
            affected=(),
            include_chain=(),
        )
