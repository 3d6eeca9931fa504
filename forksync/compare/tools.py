"""What the comparisons under one config share."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict

from forksync import cache
from forksync.parse.compiler import Compilers
from forksync.parse.reading import Reader
from forksync.shipped import shipped
from forksync.threads import Cores
from forksync.trees import Tree

# Every other setting is part of a key. The compilers stand for `sdk`, and the trees for the sources.
_NOT_IN_A_KEY = (
    *("upstream", "upstream_url", "base", "sdk", "baseline", "fail_on", "severity", "waiver"),
    *("downstream", "kernels", "merge", "verify", "machine_code"),
)


@dataclass(frozen=True)
class Tools:
    compilers: Compilers
    reader: Reader
    cores: Cores

    def key(self, what: str, profiles: Sequence[str], *trees: Tree) -> str:
        """A cache key that covers the code, the settings, the compilers and the trees."""
        config = self.compilers.config
        againsts = [against for name in profiles if (against := config.profile[name].against)]
        used = dict.fromkeys((*profiles, *againsts, *(config.backend_builds if againsts else ())))
        compilers = [self.compilers.identity(name) for name in used]
        settings = {name: value for name, value in asdict(config).items() if name not in _NOT_IN_A_KEY}
        # The order of these patterns matters, and a digest sorts a table.
        settings |= {"witness_arguments": list(config.witness_arguments.items()), "profile": dict(config.profile)}
        return cache.digest(what, _code_digest(), compilers, profiles, settings, [tree.digest for tree in trees])


@functools.cache
def _code_digest() -> str:
    rules = [file.read_bytes() for file in sorted(shipped("rules").glob("*.toml"))]
    return cache.digest(cache.code_digest("forksync.compare.comparer"), rules)
