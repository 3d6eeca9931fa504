"""Moves an include back to where base has it."""

from collections.abc import Iterator, Sequence

from forksync.cxx.directives import INCLUDES, OPENS
from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    for other in others:
        for added, lost in ((region, other), (other, region)):
            names = _includes(site.fork, added.new) if not added.old and not lost.new else []
            if names and len(names) == len(_includes(site.base, lost.old)):
                yield from (Proposal(draft, (other,)) for draft in _moved(site, added.new, lost.new.start))


def _includes(draft: Draft, span: range) -> list[str]:
    """Return the includes on these lines, or nothing if the lines hold any other code."""
    includes = {item.line: item.rest for item in draft.header.directives if item.name in INCLUDES and item.line in span}
    return list(includes.values()) if all(line in includes or not draft.header.line(line) for line in span) else []


def _moved(site: FixSite, span: range, gap: int) -> Iterator[Draft]:
    """Yield drafts with the includes moved to `gap` or near it. An `#if` that holds only them moves along."""
    draft, gaps = site.fork, site.audiences.upstream.gaps(site.fork)
    around = {directive.line: directive.name for directive in draft.header.directives}
    if around.get(span.start - 1) in OPENS and around.get(span.stop) == "endif":
        span = range(span.start - 1, span.stop + 1)
    nearby = sorted(range(max(gap - 3, 1), min(gap + 4, len(gaps) - 1)), key=lambda number: abs(number - gap))
    for target in (
        number for number in nearby if gaps[number].nesting == gaps[span.start].nesting and gaps[number].is_usable
    ):
        # Two empty lines would be left where it stood.
        is_set_off = not any(
            line.text.strip()
            for line in (
                *draft.at(range(max(span.start - 1, 1), span.start)),
                *draft.at(range(span.stop, span.stop + 1)),
            )
        )
        taken = range(span.start, span.stop + is_set_off)
        if target >= taken.stop:
            yield draft.replaced(range(target, target), draft.at(span)).replaced(taken, ())
        elif target <= taken.start:
            yield draft.replaced(taken, ()).replaced(range(target, target), draft.at(span))


STRATEGY = RegionStrategy("include-order", _propose, "it has base's order of includes now")
