"""Fixes regions of one header, each by the first strategy whose proposal the text proves."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.cxx.diff import trimmed_diff
from forksync.cxx.directives import INCLUDES, TOP
from forksync.cxx.projection.conditions import TooComplexError
from forksync.fixes.choice.places import overlap
from forksync.fixes.strategies import FOR_EVERYBODY, FOR_FINDINGS, FOR_REGIONS
from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft, SourceLine
from forksync.fixes.text.regions import Region, from_the_end, regions
from forksync.fixes.text.tidying import tidied
from forksync.policy.finding import Finding

_AT_ONCE = 32


@dataclass(frozen=True)
class FixStep:
    strategy: str
    for_backend: str = ""
    """What the backend compiles differently, and why. Empty if it compiles the same tokens."""


def repair(site: FixSite, finding: Finding) -> tuple[Draft, FixStep] | None:
    """Try the strategies that work from a finding, for mistakes that restoring base's text would not fix."""
    for strategy in FOR_FINDINGS:
        if (draft := strategy.repair(site, finding)) and draft.text != site.fork.text:
            return draft, FixStep(strategy.name, _for_backend(site, draft, strategy.accident))
    return None


def edit(
    site: FixSite, wanted: Sequence[Region], for_everybody: Sequence[Region]
) -> tuple[Draft, dict[Region, FixStep]]:
    """Fix the `wanted` regions, and return the draft and the step for each. Any that no strategy can fix are left out.

    In `for_everybody` the backend gets base's text too.
    """
    if len(wanted) > _AT_ONCE and (cut := _cut(site, wanted)):
        return _edit_halves(site, cut, wanted, for_everybody)
    steps: dict[Region, FixStep] = {}
    first = site = replace(site, fork=site.fork.renumbered())
    for region in from_the_end(wanted):
        # Only a move, or a guard that is joined with the one above, changes the lines above an edit.
        is_intact = site.fork.lines[: region.new.stop - 1] == first.fork.lines[: region.new.stop - 1]
        others = _regions(site) if site.base.lines and (not is_intact or _is_include(site, region)) else []
        parts = [region] if is_intact else [other for other in others if _is_part_of(site.fork, other, region)]
        strategies = FOR_EVERYBODY if region in for_everybody else FOR_REGIONS
        if not parts and steps and _is_gone(site, region):
            steps[region] = FixStep(next(reversed(steps.values())).strategy)
        elif parts and (done := _edit_parts(site, parts, others, strategies)):
            site, steps[region] = replace(site, fork=done[0]), done[1]
    return tidied(site.fork, first.fork, site.audiences), steps


def _cut(site: FixSite, wanted: Sequence[Region]) -> Region | None:
    """Choose a region near the middle after which neither side is inside a conditional or a statement."""
    audience, ordered = site.audiences.upstream, from_the_end(wanted)[::-1]

    def is_free(draft: Draft, line: int) -> bool:
        gap, guard = audience.gaps(draft)[line], draft.header.guard
        return gap.is_usable and gap.is_boundary and gap.branch == (guard[0] if guard else TOP)

    free = [
        (abs(2 * index - len(ordered)), region)
        for index, (region, following) in enumerate(itertools.pairwise(ordered))
        if is_free(site.base, region.old.stop) and is_free(site.fork, region.new.stop)
        if following.new.stop > region.new.stop and following.old.start >= region.old.stop
    ]
    is_sound = site.base.lines and audience.is_balanced(site.fork)
    return min(free, key=lambda item: item[0])[1] if free and is_sound else None


def _edit_halves(
    site: FixSite, cut: Region, wanted: Sequence[Region], for_everybody: Sequence[Region]
) -> tuple[Draft, dict[Region, FixStep]]:
    """Edit the header in two parts, since each proposal is proved on all the text that it is given."""
    old, new = cut.old.stop - 1, cut.new.stop - 1
    lines, steps = list[SourceLine](), dict[Region, FixStep]()
    for before, after in ((slice(0, old), slice(0, new)), (slice(old, None), slice(new, None))):
        own = {
            Region(_shifted(region.old, before.start), _shifted(region.new, after.start)): region
            for region in wanted
            if (region.new.stop > cut.new.stop) == (after.stop is None)
        }
        part = replace(site, base=site.base.part(before), fork=site.fork.part(after))
        draft, done = edit(part, list(own), [shifted for shifted in own if own[shifted] in for_everybody])
        lines += draft.lines
        steps |= {own[region]: step for region, step in done.items()}
    return replace(site.fork, lines=tuple(lines)), steps


def _shifted(span: range, lines: int) -> range:
    return range(span.start - lines, span.stop - lines)


def _regions(site: FixSite) -> list[Region]:
    return regions(site.base, site.fork, site.audiences.upstream)


def _is_include(site: FixSite, region: Region) -> bool:
    spans = ((site.base, region.old), (site.fork, region.new))
    return any(item.name in INCLUDES and item.line in span for side, span in spans for item in side.header.directives)


def _is_gone(site: FixSite, region: Region) -> bool:
    """Whether an edit for another region has put this one right too."""
    pieces = (piece for hunk in site.audiences.upstream.differences(site.base, site.fork) for piece in hunk.pieces)
    lines = [(piece.is_new, range(piece.first, piece.last + 1)) for piece in pieces]
    rest = (Region(range(0), span) if is_new else Region(span, range(0)) for is_new, span in lines)
    return not any(_is_part_of(site.fork, other, region) for other in rest)


def _edit_parts(
    site: FixSite, parts: Sequence[Region], others: Sequence[Region], strategies: Sequence[RegionStrategy]
) -> tuple[Draft, FixStep] | None:
    done = []
    for part in from_the_end(parts):
        try:
            draft, step = next(_proved(site, part, others, strategies))
        except (StopIteration, TooComplexError):
            return None
        site = replace(site, fork=draft)
        done.append(step)
    return site.fork, max(done, key=lambda step: step.for_backend)


def _is_part_of(draft: Draft, current: Region, original: Region) -> bool:
    return overlap(current.old, original.old) or any(
        line.origin in original.new for line in draft.at(current.new) if line.origin
    )


def _proved(
    site: FixSite, region: Region, others: Sequence[Region], strategies: Sequence[RegionStrategy]
) -> Iterator[tuple[Draft, FixStep]]:
    backend = site.audiences.backend
    for strategy in strategies:
        for proposal in strategy.propose(site, region, others):
            if _gives_bases_text(site, region, proposal):
                if strategy.accident:
                    yield proposal.draft, FixStep(strategy.name, _for_backend(site, proposal.draft, strategy.accident))
                elif not site.config.has_backend or backend.sees_the_same(site.fork, proposal.draft):
                    yield proposal.draft, FixStep(strategy.name)


def _gives_bases_text(site: FixSite, region: Region, proposal: Proposal) -> bool:
    return site.audiences.upstream.sees_the_same(site.with_bases([region, *proposal.also]), proposal.draft)


def _for_backend(site: FixSite, draft: Draft, reason: str) -> str:
    if not site.config.has_backend or not (hunks := site.audiences.backend.differences(site.fork, draft)):
        return ""
    old, new = ([line.text.strip() for line in side.lines] for side in (site.fork, draft))
    changes = list(trimmed_diff(old, new))
    before = _quoted(old[index] for was, _ in changes for index in was)
    after = _quoted(new[index] for _, now in changes for index in now)
    if not (before or after):
        pieces = [piece for hunk in hunks for piece in hunk.pieces if piece.is_new] or hunks[0].pieces
        lines = (new if pieces[0].is_new else old)[pieces[0].first - 1 : pieces[0].last]
        what = f"compiles {_quoted(lines)} under another condition"
    elif before and after:
        what = f"compiles {after} in {'another place' if before == after else f'the place of {before}'}"
    else:
        what = f"now compiles {after}" if after else f"no longer compiles {before}"
    return f"the backend {what}: {reason}"


def _quoted(lines: Iterable[str]) -> str:
    """Quote the lines for a message, without repeats and without `#else` and `#endif`."""
    text = " ".join(line for line in dict.fromkeys(lines) if not re.match(r"#\s*(else|endif)\b", line)).strip()
    return f"`{textwrap.shorten(text, 200, placeholder=' ...')}`" if text else ""
