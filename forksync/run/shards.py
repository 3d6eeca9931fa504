"""Splits a job among several machines."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct

from forksync.errors import ForksyncError
from forksync.run.targets import Target

T = TypeVar("T")


class Shard(Struct, frozen=True):
    index: int
    """Counts from 1."""
    count: int
    targets: tuple[Target, ...] = ()

    @staticmethod
    def parse(text: str) -> "Shard":
        match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise ForksyncError(f"{text!r} is not a shard. Write I/N with I from 1 to N, such as 2/4.")
        return Shard(int(match[1]), int(match[2]))

    def take(self, items: Sequence[T]) -> list[T]:
        return list(items[self.index - 1 :: self.count])

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


def missing_shards(shards: Sequence[Shard]) -> Iterator[tuple[Target, list[Shard]]]:
    """Yield each target that these shards cover only in part, with the shards that are absent."""
    for target, count in dict.fromkeys((target, shard.count) for shard in shards for target in shard.targets):
        present = {shard.index for shard in shards if shard.count == count and target in shard.targets}
        if missing := [Shard(index, count) for index in range(1, count + 1) if index not in present]:
            yield target, missing
