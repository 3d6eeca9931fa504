"""Values that are computed once, in a program with many threads."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class cached_property(Generic[T]):
    """`functools.cached_property` without its lock, which in Python 3.11 is shared by all instances of a class."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> T:
        if instance is None:
            raise AttributeError(self._compute.__name__)
        value: T = instance.__dict__.setdefault(self._compute.__name__, self._compute(instance))
        return value


def once(compute: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
    """As `functools.cache`, but a thread that asks for what another is computing waits for that result."""
    results: dict[Hashable, T] = {}
    locks: dict[Hashable, threading.Lock] = {}

    def cached(*arguments: *Arguments) -> T:
        with locks.setdefault(arguments, threading.Lock()):
            if arguments not in results:
                results[arguments] = compute(*arguments)
        return results[arguments]

    return cached
