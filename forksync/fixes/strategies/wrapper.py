"""Puts the right wrapper in the place of a wrong one, and the right builtin into a wrapper."""

import re
from collections.abc import Iterator, Sequence

from forksync.cxx.outline import outline_of
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region
from forksync.policy.finding import Finding


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    """Pair the region's wrappers and builtins in order with base's builtins, and correct each wrong wrapper."""
    wrappers, draft = site.audiences.upstream.projector.wrappers, site.fork
    spellings = {builtin: wrapper for wrapper, builtin in wrappers.table.items()}
    builtins = re.compile(rf"(?<![\w.])(?:{'|'.join(map(re.escape, spellings)) or '(?!)'})(?!\w)")
    meant = iter(
        [
            found
            for line in _seen(site, site.base, region.old)
            for found in builtins.findall(wrappers.map_back(site.base.header.line(line)))
        ]
    )
    for number in _seen(site, draft, region.new):
        text = draft.lines[number - 1].text
        uses = {use.start: use for use in wrappers.uses(text)}
        starts = sorted([*uses, *(found.start() for found in builtins.finditer(blank_comments_and_literals(text)))])
        for start, builtin in reversed(list(zip(starts, meant, strict=False))):
            if start in uses and uses[start].replacement != builtin:
                text = text[:start] + spellings[builtin] + text[uses[start].end :]
        draft = draft.with_line(number, text) if uses else draft
    if draft.text != site.fork.text:
        yield Proposal(draft)


def _seen(site: FixSite, draft: Draft, span: range) -> list[int]:
    return [line.number for line in site.audiences.upstream.lines(draft) if line.number in span]


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    wrappers, header = site.audiences.upstream.projector.wrappers, site.fork.header
    node = outline_of(header).at_end_of(finding.line) if finding.rule == "wrapper_mismatch" else None
    if node is None or not (builtin := wrappers.by_name.get(node.name)):
        return None
    others = "|".join(re.escape(other) for other in wrappers.table.values() if other != builtin) or "(?!)"
    draft = site.fork
    for number in _seen(site, draft, range(header.line_of(node.start), header.line_of(node.end) + 1)):
        draft = draft.with_line(number, re.sub(rf"(?<![\w.])(?:{others})(?!\w)", builtin, draft.lines[number - 1].text))
    return draft if draft.text != site.fork.text else None


STRATEGY = RegionStrategy("wrapper", _propose, "it called the wrong wrapper too")
IN_ITS_DEFINITION = FindingStrategy("wrapper", _repair, "the wrapper used the wrong builtin there too")
