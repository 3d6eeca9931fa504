"""Restores base's text where the backend does not compile the fork's."""

from collections.abc import Iterator, Sequence

from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.regions import Region


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    return (Proposal(site.fork.replaced(region.new, lines)) for lines in site.bases_text(region))


def _unless_it_is_new(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    """Propose base's text unless the region is an addition, since deleting somebody's new code is no fix."""
    return _propose(site, region, others) if region.old else iter(())


STRATEGY = RegionStrategy("restore", _propose)
FOR_EVERYBODY = RegionStrategy("restore", _unless_it_is_new, "it did not compile the fork's version either")
