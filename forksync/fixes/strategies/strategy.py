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
    """A header of the fork, with base's version of it, which is empty if base has none."""

    base: Draft
    fork: Draft
    audiences: Audiences
    config: Config

    def with_bases(self, regions: Sequence[Region]) -> Draft:
        """The fork's header with base's text in these regions: what upstream's users are to get."""
        return with_bases(self.base, self.fork, regions)

    def bases_text(self, region: Region) -> Iterator[list[SourceLine]]:
        """Yield base's lines for the region, first in the style of the fork's header and then unchanged."""
        lines = self.base.copied(region.old)
        yield in_the_style_of(self.fork, self.base, lines, self.audiences.upstream.projector.wrappers)
        yield lines


@dataclass(frozen=True)
class Proposal:
    draft: Draft
    also: tuple[Region, ...] = ()
    """The other regions that the proposal also fixes."""


@dataclass(frozen=True)
class RegionStrategy:
    """A way to fix a region. Its first proposal that gives upstream's users exactly base's text there is taken."""

    name: str
    propose: Callable[[FixSite, Region, Sequence[Region]], Iterator[Proposal]]
    """Yields proposals, given the site, the region to fix and all regions of the header."""
    accident: str = ""
    """Why it is right to change what the backend compiles. It is empty if the strategy must not change that."""


@dataclass(frozen=True)
class FindingStrategy:
    """A way to fix a mistake that restoring base's text would not. Only a check of the result can verify it."""

    name: str
    repair: Callable[[FixSite, Finding], Draft | None]
    accident: str
