"""Versioned JSON files that one run writes and a later one reads."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from forksync.config import convert
from forksync.errors import ForksyncError

T = TypeVar("T")


@dataclass(frozen=True)
class StoredFormat(Generic[T]):
    kind: type[T]
    version_key: str
    version: int
    advice: str
    """What to do about a file that cannot be read."""

    def parse(self, text: str | bytes, where: str) -> T:
        try:
            data = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError) as error:
            raise ForksyncError(f"{where} is not valid JSON ({error}). {self.advice}") from error
        version = data.get(self.version_key) if isinstance(data, dict) else None
        if not isinstance(version, int):
            raise ForksyncError(f"{where} has no `{self.version_key}` number. {self.advice}")
        if version != self.version:
            raise ForksyncError(
                f"{where} has format version {version}, and this forksync reads version {self.version}. "
                "Upgrade forksync."
            )
        try:
            return convert(data, self.kind, where)
        except ForksyncError as error:
            raise ForksyncError(f"{error} {self.advice}") from error
