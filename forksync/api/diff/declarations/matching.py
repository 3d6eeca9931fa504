"""What pairing overloads and pairing specialisations have in common."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

T = TypeVar("T")
_COMPARED = 400


def pair_off(
    old: list[T], new: list[T], keys: tuple[Callable[[T], Hashable], ...], choose: Callable[[T, list[T]], T]
) -> Iterator[tuple[T, T]]:
    """Takes the pairs with equal keys out of both lists. `keys` are the old side's and the new's."""
    waiting: dict[Hashable, list[T]] = {}
    for one in new if old else ():
        waiting.setdefault(keys[-1](one), []).append(one)
    paired: set[int] = set()
    for was in old if new else ():
        if partners := waiting.get(keys[0](was)):
            now = choose(was, partners) if len(partners) > 1 else partners[0]
            partners.remove(now)
            paired |= {id(was), id(now)}
            yield was, now
    old[:], new[:] = ([one for one in side if id(one) not in paired] for side in (old, new))


def likeness(first: Sequence[str], second: Sequence[str]) -> float:
    """From 0 to 1, by their beginnings."""
    return SequenceMatcher(None, first[:_COMPARED], second[:_COMPARED], False).ratio()
