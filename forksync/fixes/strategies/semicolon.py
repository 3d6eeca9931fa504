"""Drops a second semicolon."""

import re
from collections.abc import Iterator, Sequence

from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.regions import Region


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    draft = site.fork
    for number in region.new:
        if draft.header.line(number).endswith(";;"):
            draft = draft.with_line(number, re.sub(r";;(?=\s*(?:/[/*].*)?$)", ";", draft.lines[number - 1].text))
    if draft is not site.fork:
        yield Proposal(draft)


STRATEGY = RegionStrategy("semicolon", _propose, "the second semicolon was an empty statement")
