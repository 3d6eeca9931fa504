"""A translation unit: headers that are parsed together."""

from dataclasses import dataclass, replace
from enum import IntEnum

from forksync.api.model.snapshot import Spot
from forksync.cxx.directives import Header
from forksync.parse.header_set import HeaderSet


class Depth(IntEnum):
    DIRECTIVES = 0
    DECLARATIONS = 1
    BODIES = 2


@dataclass(frozen=True)
class Unit:
    source: HeaderSet
    profile: str
    roots: tuple[str, ...]
    """The headers that the unit includes, in order."""
    walk: frozenset[str] | None = None
    """The headers whose declarations are wanted. None: only errors are."""
    replaced: tuple[tuple[str, Header], ...] = ()
    """Files to read with other text than `source` has, or that it lacks."""
    depth: Depth = Depth.BODIES
    preamble: str = ""
    """Text that comes before the roots."""
    precompiled: tuple[str, ...] = ()
    """Headers of the SDK that come before all else, from a parse that is kept."""
    names: tuple[tuple[Spot, str], ...] = ()
    """The names whose meanings are wanted, each as its place and its spelling."""

    @property
    def headers(self) -> dict[str, Header]:
        return {**self.source.headers, **dict(self.replaced)}

    def as_preprocessed(self) -> "Unit":
        """Gives the unit without what only parsing needs, so that units which read the same text are equal."""
        return replace(self, walk=None, depth=Depth.BODIES, names=())

    def reach(self) -> list[str]:
        """Lists the roots and all the headers that they may include, in any `#if` branch."""
        graph, replaced = self.source.graph, dict(self.replaced)
        targets = (
            graph.resolve(path, directive)
            for path in self.roots
            if path in replaced
            for directive in replaced[path].directives
        )
        return list(graph.routes([*self.roots, *filter(None, targets)]))
