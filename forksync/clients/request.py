"""What one run of `verify` is given, and what it is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from forksync.run.shards import Shard
from forksync.trees import Source, Tree


@dataclass(frozen=True)
class NamedVersion:
    source: Source
    headers: Tree


@dataclass(frozen=True, kw_only=True)
class VerifyRequest:
    base: NamedVersion
    fork: NamedVersion
    earlier: NamedVersion | None = None
    """The fork where the change began. Set only with `--since`."""
    earlier_base: Tree | None = None
    globs: Sequence[str] = ()
    everything: bool = False
    shard: Shard | None = None

    @property
    def is_by_coverage(self) -> bool:
        return not (self.globs or self.everything)

    def names(self, path: str) -> bool:
        """Whether the globs select the path or a folder above it. Without globs, every path is selected."""
        globs = (glob.removeprefix("./").rstrip("/") for glob in self.globs)
        return not self.globs or any(fnmatchcase(path, glob) or fnmatchcase(path, f"{glob}/*") for glob in globs)
