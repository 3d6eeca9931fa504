"""Guesses template arguments. The compiler sorts out which guesses work."""

import itertools
from collections.abc import Iterator

from forksync.api.side import Entry, Side
from forksync.api.signature import Parameter
from forksync.witness.instance import Instance, UnspellableError, key_of

_TYPES = ("float", "int", "double", "char", "float *", "bool", "void")
_NUMBERS = ("4", "8", "1", "0", "3", "1024", "-1")


class Arguments:
    def __init__(self, side: Side) -> None:
        self._side = side

    def instances(self, entry: Entry) -> Iterator[Instance]:
        outers = list(itertools.islice(self.instances(entry.parent), 8)) if entry.parent else [None]
        rows = itertools.zip_longest(*(self.within(entry, outer) for outer in outers))
        return (one for row in rows for one in row if one)

    def within(self, entry: Entry, outer: Instance | None) -> Iterator[Instance]:
        seen = set()
        for turn, spread, defaults in [
            (0, 0, True),
            (0, 1, False),
            (1, 1, True),
            *((n, 0, False) for n in range(1, 7)),
        ]:
            instance = Instance(entry, {}, outer)
            try:
                for index, one in enumerate(instance.head):
                    value = self._value(instance, one, turn + spread * index, defaults)
                    instance = instance.with_values({key_of(one, index): value})
                name = instance.name
            except UnspellableError:
                continue
            if (name, *instance.arguments) not in seen:
                seen.add((name, *instance.arguments))
                yield instance

    def _value(self, instance: Instance, parameter: Parameter, turn: int, defaults: bool) -> str:
        if parameter.default and (defaults or not parameter.name):
            return instance.spell(parameter.default)
        if parameter.kind == "type":
            return _TYPES[turn % len(_TYPES)]
        if parameter.type == ("bool",):
            return ("true", "false")[turn % 2]
        return _NUMBERS[turn % len(_NUMBERS)]
