"""Who uses a name, as far as text tells: which texts mention it, and each place in one of them."""

import functools
import re
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from forksync.cxx.calls import arguments, declarations
from forksync.cxx.tokens import Tokens, mentions, whole_word

Key = TypeVar("Key", bound=Hashable)
_QUALIFIER = re.compile(r"(\w+)?\s*(<[^;(){}]*>|\([^;(){}]*\)|\[[^;]*\])?\s*(\.|->|::)\s*(?:template\s+)?\Z")


class NameIndex(Generic[Key]):
    """Tells which of some texts have a name as a whole word. Each name is looked for once."""

    def __init__(self, texts: Mapping[Key, str]) -> None:
        self._texts = texts
        self.holders, self._has = functools.cache(self._holders), functools.cache(self._is_in_any)

    def _holders(self, name: str) -> list[Key]:
        return [key for key, text in self._texts.items() if mentions(text, name)]

    def __contains__(self, name: str) -> bool:
        return self._has(name)

    def _is_in_any(self, name: str) -> bool:
        return any(mentions(text, name) for text in self._texts.values())


@dataclass(frozen=True)
class Use:
    """One mention of a name."""

    path: str
    line: int
    start: int
    """The name's offset in the file."""
    end: int
    """The offset after a call's closing parenthesis, or else after the name."""
    qualifier: str | None
    """The name before `.`, `->` or `::`. It is empty if that is a longer expression, and None if there is none."""
    arguments: tuple[Tokens, ...] | None
    """None if the use is not a call."""
    last_line: int
    """The line on which a call's arguments end."""

    @property
    def count(self) -> int | None:
        return None if self.arguments is None else len(self.arguments)


def mentions_in(code: str, path: str, name: str) -> Iterator[Use]:
    """Yield every mention of `name` in text without comments, declarations included."""
    for match in whole_word(name).finditer(code):
        before = code[max(0, match.start() - 120) : match.start()]
        is_member = before.rstrip().endswith((".", "->", "::", "template"))
        qualifier = _QUALIFIER.search(before) if is_member else None
        given, end = arguments(code, match.end()) or (None, match.end())
        line = code.count("\n", 0, match.start()) + 1
        yield Use(
            path=path,
            line=line,
            start=match.start(),
            end=end,
            qualifier=qualifier and (qualifier[1] or ""),
            arguments=None if given is None else tuple(given),
            last_line=line + code.count("\n", match.start(), end),
        )


def uses_in(code: str, path: str, name: str) -> Iterator[Use]:
    """Yield the mentions of `name` that do not declare it."""
    declared = set(declarations(code, name))
    return (use for use in mentions_in(code, path, name) if use.start + len(name) not in declared)
