"""Puts an addition behind the backend's guard."""

from collections.abc import Iterator, Sequence

from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.guards import with_versions
from forksync.fixes.text.regions import Region


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    if site.audiences.switch and not region.old:
        yield Proposal(with_versions(site.fork, region.new, (), site.fork.at(region.new), site.audiences))


STRATEGY = RegionStrategy("guard", _propose)
