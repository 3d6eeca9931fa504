"""Keeps base's version for upstream's users, and the fork's for the backend."""

from collections.abc import Iterator, Sequence

from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import SourceLine
from forksync.fixes.text.guards import with_versions
from forksync.fixes.text.regions import Region


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    if site.audiences.switch and region.old:
        styled, plain = site.bases_text(region)
        # `git apply` may be set to refuse blanks at a line's end.
        for lines in ([SourceLine(line.text.rstrip()) for line in styled], plain):
            yield Proposal(with_versions(site.fork, region.new, lines, site.fork.at(region.new), site.audiences))


STRATEGY = RegionStrategy("both-versions", _propose)
