"""Headers that are parsed together."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from forksync import cache
from forksync.api.model.snapshot import Snapshot
from forksync.cxx.directives import Header
from forksync.cxx.view import TreeView
from forksync.parse.header_set import HeaderSet


class Depth(IntEnum):
    DIRECTIVES = 0
    DECLARATIONS = 1
    BODIES = 2


@dataclass(frozen=True)
class Unit:
    texts: HeaderSet
    profile: str
    roots: Sequence[str]
    reached: Collection[str]
    """All that the roots can include."""
    walk: frozenset[str] | None = None
    """The headers whose declarations are wanted. None: only errors are."""
    repaired: Mapping[str, Header] = field(default_factory=dict)
    is_whole: bool = False
    """Every header's errors count, not only those of the roots and of `walk`."""
    depth: Depth = Depth.BODIES
    preamble: str = ""
    """Text that comes before the roots."""
    precompiled: tuple[str, ...] = ()
    """Headers of the SDK that come before all else, from a parse that is kept."""
    precompiled_since: tuple[str, ...] = ()
    """The same for a parse after an edit only: all that comes before their includes is as in `texts.near`."""
    unseen: frozenset[str] = frozenset()
    """Headers that differ from `texts.near` only in what this profile does not compile."""
    surroundings: tuple[TreeView, Callable[[], Snapshot]] | None = None
    """The profile's view of the tree, and what has the declarations of the headers that `walk` leaves out."""

    @property
    def replacements(self) -> dict[str, str]:
        return {path: header.code for path, header in self.repaired.items() if path in self.reached}

    def key(self, compiler: str, other_ids: Mapping[str, str] | None = None) -> str:
        """Its snapshot's place in the cache. `other_ids`: for some headers, another text than their own."""
        contents = {path: (other_ids or {}).get(path) or self.texts.ids[path] for path in self.reached}
        settings = compiler, self.texts.include_dirs, self.depth, self.preamble, self.precompiled
        return cache.digest("unit", settings, contents, self.replacements, self.roots, self.walk)
