"""Tells from the names in some code which declarations it may lead to. It errs towards too many."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from forksync.cxx.tokens import words
from forksync.cxx.view import Macro

_USE = re.compile(r"(?:(::|\.|->)\s*(?:template\s+)?)?([A-Za-z_]\w*)")
_DECLARED_LOCALLY = re.compile(r"\b(?:using\s+(\w+)\s*=|(?:class|typename)\s+(\w+)\s*[,>=])")
_OPERATOR = re.compile(r"operator\b")


class Declared(NamedTuple):
    """A declaration that stands outside any class."""

    path: str
    start: int
    end: int
    name: str
    """Its name without scopes and template arguments."""
    scope: str
    head: str
    written_for: str
    """A function's parameters, or a specialisation's arguments."""
    is_class: bool
    is_member: bool
    """Whether it defines a member of the class `scope`, with which it is then reached."""


class Reach:
    def __init__(
        self, declarations: Iterable[Declared], code_of: Callable[[Declared], str], macros: Mapping[str, Macro]
    ) -> None:
        self._code_of, self._macros = code_of, macros
        self._declared: dict[str, list[Declared]] = {}
        for declared in declarations:
            name = declared.scope.partition("<")[0].rpartition("::")[2] if declared.is_member else declared.name
            self._declared.setdefault(name, []).append(declared)
        self._classes = {name for name, namesakes in self._declared.items() if namesakes[0].is_class}
        self._met: set[tuple[str, int]] = set()
        self._looked_up: set[tuple[str, str, str]] = set()
        self._names: set[str] = set()
        self._waiting: dict[str, list[Declared]] = {}
        self.reached: set[tuple[str, int]] = set()
        """The header and the offset of each declaration that is reached so far."""

    def take(self, declared: Declared) -> None:
        """Count a declaration as reached, without following its code."""
        self.reached.add((declared.path, declared.start))
        self._met.add((declared.path, declared.start))
        self._names.add(declared.name)

    def follow(self, texts: Iterable[tuple[str, str]]) -> None:
        """Reach what these texts lead to. Each comes with its namespace."""
        self._follow([found for text, scope in texts for found in self._newly_named_in(text, scope)])

    def follow_operators(self) -> None:
        """No code names an operator, so one is reached with the classes that it takes."""
        self._follow([one for name, namesakes in self._declared.items() if _OPERATOR.match(name) for one in namesakes])

    def _follow(self, pending: list[Declared]) -> None:
        while pending:
            declared = pending.pop()
            if needed := next(self._unreached_classes(declared), None):
                self._waiting.setdefault(needed, []).append(declared)
                continue
            self.reached.add((declared.path, declared.start))
            self._names.add(declared.name)
            pending += self._waiting.pop(declared.name, ())
            pending += self._newly_named_in(self._code_of(declared), declared.scope)

    def _newly_named_in(self, text: str, scope: str) -> Iterator[Declared]:
        for declared in self._named_in(text, scope):
            if (declared.path, declared.start) not in self._met:
                self._met.add((declared.path, declared.start))
                yield declared

    def _named_in(self, text: str, scope: str) -> Iterator[Declared]:
        """Yield what the names in the text may mean. A member is reached with its class, and so is not looked up."""
        local = _local_names(text)
        uses = dict.fromkeys(itertools.pairwise([("", ""), *_USE.findall(text)]))
        for (_, before), (sign, name) in uses:
            qualifier = before if sign == "::" else ""
            if sign in (".", "->") or (name in local and not qualifier) or (qualifier, name, scope) in self._looked_up:
                continue
            self._looked_up.add((qualifier, name, scope))
            if macro := self._macros.get(name):
                yield from (found for word in macro.body for found in self._declared.get(word, ()))
            yield from (found for found in self._declared.get(name, ()) if _is_seen(found, qualifier, scope))

    def _unreached_classes(self, declared: Declared) -> Iterator[str]:
        """A specialisation or an overload is chosen only by code that has the classes which it is written for."""
        own = _local_names(declared.head) | {declared.name}
        names = words(declared.written_for)
        return (name for name in names if name in self._classes and name not in self._names and name not in own)


def _local_names(text: str) -> set[str]:
    return {name for pair in _DECLARED_LOCALLY.findall(text) for name in pair}


def _is_seen(declared: Declared, qualifier: str, scope: str) -> bool:
    """A using-directive or an argument often leads into a library's top namespace, and seldom into a deeper one."""
    if declared.is_member:
        return True
    if qualifier:
        return declared.scope.rpartition("::")[2] == qualifier
    return "::" not in declared.scope or f"{scope}::".startswith(f"{declared.scope}::")
