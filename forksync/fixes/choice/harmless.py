"""The additions that no existing program can meet, which the gate only warns about."""

import functools

from forksync.compare.ratchet.additions import Additions
from forksync.cxx.projection.statements import Projection, places
from forksync.fixes.choice.places import DifferingPlaces, FixPlace


class Harmless:
    def __init__(self, divergence: DifferingPlaces) -> None:
        self._divergence, self._harmful_lines = divergence, functools.cache(self._find_harmful_lines)
        shared = map(divergence.fork.headers.__getitem__, divergence.trees.shared)
        self._additions = Additions(divergence.base.headers.values(), (), shared)

    def __contains__(self, place: FixPlace) -> bool:
        return not place.region.old and self._harmful_lines(place.path).isdisjoint(place.region.new)

    def _find_harmful_lines(self, path: str) -> set[int]:
        site = self._divergence.site(path)
        audience = site.audiences.upstream
        old, new = (
            Projection(path, side.header, audience.projector, audience.resolve) for side in (site.base, site.fork)
        )
        harmful = (place for place in places(old, new) if not self._additions.is_out_of_reach(place))
        return {line.number for place in harmful for statement in place.new for line in statement.lines}
