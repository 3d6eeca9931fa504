"""What a strategy is given, and what it gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forksync.config import Config
from forksync.fixes.text.audiences import Audiences
from forksync.fixes.text.draft import Draft, SourceLine
from forksync.fixes.text.regions import Region, with_bases
from forksync.fixes.text.style import in_the_style_of
from forksync.policy.finding import Finding


@dataclass(frozen=True)
class FixSite:
    """A header of the fork, beside base's. Base's is empty if it has none."""

    base: Draft
    fork: Draft
    audiences: Audiences
    config: Config

    def with_bases(self, regions: Sequence[Region]) -> Draft:
        """The fork's header with base's text in these regions: what upstream's users are to get."""
        return with_bases(self.base, self.fork, regions)

    def bases_text(self, region: Region) -> Iterator[list[SourceLine]]:
        """As the fork's header would spell it, and then as it stands."""
        lines = self.base.copied(region.old)
        yield in_the_style_of(self.fork, self.base, lines, self.audiences.upstream.projector.wrappers)
        yield lines


@dataclass(frozen=True)
class Proposal:
    draft: Draft
    also: tuple[Region, ...] = ()
    """Other regions that it puts right."""


@dataclass(frozen=True)
class RegionStrategy:
    """Its first proposal is taken that gives upstream's users base's text in the region, and nothing else new."""

    name: str
    propose: Callable[[FixSite, Region, Sequence[Region]], Iterator[Proposal]]
    """From the region, and all regions of the header."""
    accident: str = ""
    """If it may change what the backend compiles: why that is right."""


@dataclass(frozen=True)
class FindingStrategy:
    """For an accident of which base has no better version. Only the check of the result can prove it."""

    name: str
    repair: Callable[[FixSite, Finding], Draft | None]
    accident: str
