"""What pairing overloads and pairing specialisations have in common."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Generic, TypeVar

from forksync.api.model.limits import Budget
from forksync.cxx import diff

T = TypeVar("T")
_COMPARED_TOKENS = 400


def pair_off(
    old: list[T], new: list[T], keys: tuple[Callable[[T], Hashable], ...], choose: Callable[[T, list[T]], T]
) -> Iterator[tuple[T, T]]:
    """Yields the pairs with equal keys and removes them from both lists. `keys` has one function, or one per side."""
    waiting: dict[Hashable, list[T]] = {}
    if old:
        for now in new:
            waiting.setdefault(keys[-1](now), []).append(now)
    paired: set[int] = set()
    if new:
        for was in old:
            if partners := waiting.get(keys[0](was)):
                now = choose(was, partners) if len(partners) > 1 else partners[0]
                partners.remove(now)
                paired |= {id(was), id(now)}
                yield was, now
    old[:], new[:] = ([item for item in side if id(item) not in paired] for side in (old, new))


def likeness(first: Sequence[str], second: Sequence[str]) -> float:
    """Rates how alike two token sequences are from 0 to 1, looking only at their beginnings."""
    return diff.likeness(first[:_COMPARED_TOKENS], second[:_COMPARED_TOKENS])


class Candidates(Generic[T]):
    """Overloads or specialisations, indexed by their arguments, so that each need not be set against all the others.

    An item has a key for each argument. None, or no key at all, stands for an argument that may match anything.
    """

    def __init__(self, items: Sequence[T], keys_of: Callable[[T], Sequence[Hashable]]) -> None:
        self.items, self._keys_of = items, keys_of
        self._budget = Budget()
        self._columns: dict[int, dict[Hashable, list[int]]] = {}

    def matching(self, keys: Sequence[Hashable]) -> list[T]:
        """Lists the items that agree with these keys in their original order. The list may hold others too."""
        best: Sequence[int] = range(len(self.items))
        for place, key in enumerate(keys):
            if key is not None and len(best) > 1:
                exact, generic = (self._column(place).get(wanted, []) for wanted in (key, None))
                best = sorted(exact + generic) if len(exact) + len(generic) < len(best) else best
        self._budget.spend(len(best))
        return [self.items[index] for index in best]

    def _column(self, place: int) -> dict[Hashable, list[int]]:
        if place not in self._columns:
            column = self._columns[place] = {}
            for index, keys in enumerate(map(self._keys_of, self.items)):
                column.setdefault(keys[place] if place < len(keys) else None, []).append(index)
        return self._columns[place]
