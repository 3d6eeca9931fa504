"""The template arguments that real clients use, as far as `verify` has indexed them. It only reads the cache."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from forksync import cache
from forksync.parse.clang.program_job import Instance
from forksync.trees import Tree

RealInstances = Mapping[str, Sequence[Instance]]


class _Usage(Struct):
    instances: dict[str, tuple[Instance, ...]] = {}


class _Entry(Struct):
    usage: _Usage


def index_key(library: Tree) -> str:
    """The entry that lists the indexed clients of a library, each with the key of its own entry."""
    return cache.digest("client index", library.digest)


def indexed_clients(library: Tree) -> dict[str, str]:
    """A result that rests on the index has this in its key."""
    return cache.load(index_key(library), dict[str, str]) or {}


def real_instances(library: Tree, symbols: Collection[str]) -> dict[str, tuple[Instance, ...]]:
    """For qualified names without template arguments, such as `lib::Tile::load`: their instances, shortest first."""
    found: dict[str, set[Instance]] = {}
    for key in indexed_clients(library).values():
        entry = cache.load(key, _Entry)
        for symbol in entry.usage.instances.keys() & symbols if entry else ():
            found.setdefault(symbol, set()).update(entry.usage.instances[symbol] if entry else ())
    return {symbol: tuple(sorted(instances, key=_length)) for symbol, instances in sorted(found.items())}


def _length(instance: Instance) -> tuple[int, str, str]:
    return len(instance.owner) + len(instance.function), instance.owner, instance.function
