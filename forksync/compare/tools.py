"""What the comparisons under one config share."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.parse.compiler import Compilers
from forksync.parse.reading import Reader
from forksync.shipped import shipped
from forksync.threads import Cores
from forksync.trees import Tree


@dataclass(frozen=True)
class Tools:
    compilers: Compilers
    reader: Reader
    cores: Cores

    def key(self, what: str, profiles: Sequence[str], *trees: Tree) -> str:
        """A cache key that covers the code, the settings, the compilers, the trees and the probes' arguments."""
        config = self.compilers.config
        used = dict.fromkeys(name for own in profiles for name in (own, config.profile[own].against) if name)
        compilers = [self.compilers.identity(name) for name in used]
        settings = (
            config.headers,
            config.api,
            config.wrappers,
            config.equivalents,
            dict(config.profile),
            config.profiles,
        )
        arguments = list(config.witness_arguments.items()), config.witness_types
        digests = [tree.digest for tree in trees]
        return cache.digest(what, _code_digest(), compilers, profiles, settings, arguments, digests)


@functools.cache
def _code_digest() -> str:
    rules = [file.read_bytes() for file in sorted(shipped("rules").glob("*.toml"))]
    return cache.digest(cache.code_digest("forksync.compare.comparer"), rules)
