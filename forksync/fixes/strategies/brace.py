"""Puts back a brace that was lost, or drops one too many."""

from collections.abc import Iterator, Sequence

from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft, SourceLine, indent_of
from forksync.fixes.text.regions import Region

_NEARBY = 12


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    audiences, draft = site.audiences, site.fork
    was, now = (_tokens(site, side, span) for side, span in ((site.base, region.old), (draft, region.new)))
    only_brackets = [token for token in was if token not in "{}();"] == [token for token in now if token not in "{}();"]
    if not only_brackets or audiences.upstream.is_balanced(draft):
        return
    candidates = [site.with_bases([region])]
    if not region.new:
        # In a run of closing braces any may be the lost one, and a guard may end among them.
        start, gaps = region.new.start, audiences.upstream.gaps(draft)
        nearby = range(max(start - _NEARBY, 1), min(start + _NEARBY, len(draft.lines) + 1) + 1)
        places = sorted((gap for gap in nearby if gaps[gap].is_usable), key=lambda gap: abs(gap - start))
        lines = {gap: _indented(site, gap) if was == ["}"] else site.base.copied(region.old) for gap in places}
        aligned = [gap for gap in places if was == ["}"] and _lines_up(draft, gap, lines[gap][0].text)]
        moved = [draft.replaced(range(gap, gap), lines[gap]) for gap in (*aligned, *places)]
        candidates = [*moved[: len(aligned)], *candidates, *moved[len(aligned) :]]
    yield from (Proposal(candidate) for candidate in candidates if audiences.backend.is_balanced(candidate))


def _lines_up(draft: Draft, gap: int, brace: str) -> bool:
    """Whether `brace` is indented, and more deeply than any closing brace on the line after the gap."""
    following = draft.lines[gap - 1].text if gap <= len(draft.lines) else ""
    return bool(indent_of(brace)) and not (
        following.strip().startswith("}") and indent_of(following) >= indent_of(brace)
    )


def _tokens(site: FixSite, draft: Draft, span: range) -> list[str]:
    return [token for line in site.audiences.upstream.lines(draft) if line.number in span for token in line.tokens]


def _indented(site: FixSite, gap: int) -> list[SourceLine]:
    """A closing brace, indented as the line that opens the scope of this gap."""
    gaps = site.audiences.upstream.gaps(site.fork)
    opening = next((number for number in range(gap, 0, -1) if gaps[number].depth < gaps[gap].depth), 1)
    return [SourceLine(indent_of(site.fork.lines[opening - 1].text) + "}")]


STRATEGY = RegionStrategy("brace", _propose, "its braces did not pair up either")
