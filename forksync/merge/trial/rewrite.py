"""Gives the wrappers to the upstream code that a merge brings in."""

import functools
from collections.abc import Mapping, Sequence

from forksync.cxx.calls import Arity, arguments, arity_of, called, declarations, declares
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import diff
from forksync.cxx.directives import Directive, Header
from forksync.cxx.includes import IncludeGraph, Resolver
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.cxx.wrappers import Wrappers
from forksync.cxx.wrapping import Wrapped, Wrapping
from forksync.merge.hunks import split_lines


class Rewriter:
    """Knows which wrappers the fork's headers define, and which headers bring them in."""

    def __init__(self, table: Mapping[str, str], headers: Mapping[str, str], include_dirs: Sequence[str]) -> None:
        wrappers = Wrappers(table)
        self._include_dirs = include_dirs
        self._directives = functools.cache(lambda text: Header(text).directives)
        self._outline = functools.lru_cache(maxsize=64)(lambda text: Outline(Header(text)))
        arities: dict[str, Arity | None] = {}
        homes: dict[str, str] = {}
        users: dict[str, set[str]] = {}
        for path, text in sorted(headers.items()):
            code = blank_comments_and_literals(text) if any(name in text for name in wrappers.by_name) else ""
            for name in set(called(code, wrappers.by_name)):
                users.setdefault(name, set()).add(path)
                arities.setdefault(name, None)
                if name not in homes and (arity := _defined_arity(code, name, wrappers.by_name[name])):
                    arities[name], homes[name] = arity, path
        # A header that calls one wrapper has all those that are defined beside it.
        self._providers = {
            name: {path for other in users if homes.get(other) == homes.get(name) for path in users[other]}
            for name in users
        }
        self.homes = homes
        """The header that defines each wrapper."""
        self.wrapping = Wrapping(wrappers, arities)

    def rewrite(self, path: str, merged: str, fork: str, headers: Mapping[str, str]) -> Wrapped:
        """Wrap the lines of `merged` that the fork's version of the file does not have."""
        raw = ([line for line in split_lines(text) if self.wrapping.has_builtins(line)] for text in (merged, fork))
        if next(raw) == next(raw):
            return Wrapped(merged, ())
        edits = diff(split_lines(fork), split_lines(merged), skip_common_items=True)
        new = {at + 1 for edit in edits for at in edit.new}
        reached = self._reach(path, merged, headers)
        has_some = bool(self.wrapping.wrappers.uses(fork))

        def hindrance(name: str, line: int) -> str | None:
            if not (has_some or self._providers[name] & reached):
                return f"this file does not include the definition of {name}"
            return self.rival(name, merged, line, {other: headers[other] for other in reached - {path}})

        return self.wrapping.apply(merged, lines=new, hindrance=hindrance)

    def rival(self, name: str, text: str, line: int, included: Mapping[str, str]) -> str | None:
        """Say which of the included headers declares something that the wrapper's name may mean on this line."""
        node = self._outline(text).at_end_of(line)
        scopes = list(node.ancestry()) if node else []
        # A member is seen from a derived class, from a function that is defined outside its class, and from a macro.
        sees_members = all(scope.kind is Declares.NAMESPACE for scope in scopes) or any(
            ":" in scope.head if scope.kind is Declares.CLASS else "::" in scope.name for scope in scopes
        )
        for other, code in sorted(included.items()):
            if other != self.homes.get(name) and name in code and declares(blank_comments_and_literals(code), name):
                rivals = (one for one in self._outline(code).nodes if one.name == name)
                for rival in (one for one in rivals if sees_members or one.is_top_level):
                    if self.homes.get(name) and (not rival.is_top_level or _is_seen(rival, scopes)):
                        return f"{other} has a {name} of its own"
        return None

    def _reach(self, path: str, text: str, headers: Mapping[str, str]) -> set[str]:
        """Return the headers that the file with this `text` includes, directly or not, in any `#if` branch."""

        def directives_of(header: str) -> Sequence[Directive]:
            return self._directives(text if header == path else headers[header])

        graph = IncludeGraph({path, *headers}, directives_of, Resolver(headers, self._include_dirs))
        return set(graph.closure(path))


def _is_seen(rival: Node, scopes: Sequence[Node]) -> bool:
    """Whether a declaration's namespace is around the scopes."""
    namespace = rival.symbol.removesuffix(rival.name)
    return bool(scopes) and f"{scopes[0].symbol}::".startswith(namespace)


def _defined_arity(code: str, name: str, builtin: str) -> Arity | None:
    """Return the arity of the wrapper's definition, which is a declaration of `name` with the builtin soon after."""
    for place in declarations(code, name):
        if (call := arguments(code, place)) and builtin in code[call[1] : call[1] + 2000]:
            return arity_of(call[0])
    return None
