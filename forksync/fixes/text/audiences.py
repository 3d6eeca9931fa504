"""What upstream's users and the backend each see of a header. Every edit is proved against both."""

import functools
from dataclasses import dataclass, replace

from forksync.config import Config
from forksync.cxx.boundaries import Boundary, gaps
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.differences import Hunk, differences
from forksync.cxx.projection.lines import Line, Projector, dead_branches, project
from forksync.cxx.wrappers import Wrappers
from forksync.fixes.text.draft import Draft


class Audience:
    def __init__(self, projector: Projector, resolve: Resolver) -> None:
        self.projector, self.resolve = projector, resolve
        self.lines, self.gaps = functools.lru_cache(8)(self._lines), functools.lru_cache(4)(self._gaps)

    def differences(self, old: Draft, new: Draft) -> list[Hunk]:
        return differences(self.lines(old), self.lines(new))

    def sees_the_same(self, old: Draft, new: Draft) -> bool:
        return not self.differences(old, new)

    def dead_branches(self, draft: Draft) -> set[int]:
        return dead_branches(draft.header, self.projector)

    def is_balanced(self, draft: Draft) -> bool:
        """Whether the draft's braces pair up in the branches that this audience compiles."""
        return draft.whole is not None or self.gaps(draft)[-1].depth == 0

    def _lines(self, draft: Draft) -> list[Line]:
        return project(draft.path, draft.header, self.projector, self.resolve)

    def _gaps(self, draft: Draft) -> list[Boundary]:
        return gaps(draft.text, draft.header, self.dead_branches(draft))


@dataclass(frozen=True)
class Audiences:
    upstream: Audience
    backend: Audience
    switch: str | None
    """The macro that every build of the backend defines. None if the config has no backend."""

    @staticmethod
    def of(config: Config, projector: Projector, resolve: Resolver) -> "Audiences":
        """Build both from upstream's `projector`. The backend's knows only its switches, and leaves wrappers alone."""
        switches = frozenset(config.backend_switches)
        upstream = replace(projector, undefined=projector.undefined | switches)
        backend = Projector(frozenset(), projector.positive, Wrappers({}), switches, projector.facts)
        return Audiences(Audience(upstream, resolve), Audience(backend, resolve), min(switches, default=None))
