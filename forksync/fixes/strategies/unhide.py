"""Gives the backend upstream's text again, where a new guard hides it."""

from forksync.cxx.directives import OPENS, macros_in
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite
from forksync.fixes.text.draft import Draft
from forksync.policy.finding import GAPS, Finding


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    """`#if X a #else b #endif` becomes `#if X a #endif b`, and `#if !X b #endif` becomes `b`."""
    if finding.rule not in GAPS:
        return None
    draft, header = site.fork, site.fork.header
    lines = {line for path, first, last in finding.blame if path == draft.path for line in range(first, last + 1)}
    if finding.path == draft.path:
        lines |= {finding.line}
    dead, known = site.audiences.upstream.dead_branches(draft), {item.rest for item in site.base.header.directives}
    for index, directive in enumerate(header.directives):
        if (
            directive.name not in OPENS
            or directive.rest in known
            or not all(map(site.config.is_backend_macro, macros_in(directive.rest)))
        ):
            continue
        rest = list(header.rest_of_chain(index))
        spans = [draft.span_of(other) for other in (index, *rest)]
        if lines.isdisjoint(range(spans[0].start, spans[-1].stop)):
            continue
        if len(rest) == 1 and index not in dead:
            return draft.replaced(spans[1], ()).replaced(spans[0], ())
        if len(rest) == 2 and index in dead and header.directives[rest[0]].name == "else":
            return draft.replaced(spans[2], ()).replaced(spans[1], draft.at(spans[2]))
    return None


STRATEGY = FindingStrategy("unhide", _repair, "it has upstream's text again, which the guard had hidden")
