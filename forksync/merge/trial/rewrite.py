"""Gives the wrappers to the upstream code that a merge brings in."""

import functools
from collections.abc import Container, Mapping, Sequence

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
            others = {other: text for other, text in headers.items() if other != path}
            return self.rival(name, merged, line, others, reached)

        return self.wrapping.apply(merged, lines=new, hindrance=hindrance)

    def rival(
        self, name: str, text: str, line: int, headers: Mapping[str, str], included: Container[str]
    ) -> str | None:
        """Say which other header declares something that the wrapper's name may mean on this line of `text`."""
        node = self._outline(text).at_end_of(line)
        scopes = list(node.ancestry()) if node else []
        is_in_a_template = any("template" in scope.head for scope in scopes)
        for other, code in sorted(headers.items()) if name in self.homes else ():
            if other != self.homes[name] and name in code and declares(blank_comments_and_literals(code), name):
                for rival in (one for one in self._outline(code).nodes if one.name == name):
                    # A call is also looked up in its arguments' namespaces, and in a template only when it is used.
                    is_found = _takes_arguments(rival) and (is_in_a_template or other in included)
                    if is_found or (other in included and _is_seen(rival, scopes)):
                        return f"{other} has a {name} of its own"
        return None

    def _reach(self, path: str, text: str, headers: Mapping[str, str]) -> set[str]:
        """Return the headers that the file with this `text` includes, directly or not, in any `#if` branch."""

        def directives_of(header: str) -> Sequence[Directive]:
            return self._directives(text if header == path else headers[header])

        graph = IncludeGraph({path, *headers}, directives_of, Resolver(headers, self._include_dirs))
        return set(graph.closure(path))


def _takes_arguments(rival: Node) -> bool:
    """Whether it is a free function with parameters."""
    if rival.kind is not Declares.FUNCTION or not rival.is_top_level:
        return False
    return rival.head[rival.head.index(rival.name) + 2 :][:1] != (")",)


def _is_seen(rival: Node, scopes: Sequence[Node]) -> bool:
    """Whether plain lookup may find the declaration from within the scopes, of which the innermost is first."""
    if rival.is_top_level:
        return bool(scopes) and f"{scopes[0].symbol}::".startswith(rival.symbol.removesuffix(rival.name))
    # A member is seen from a derived class, from a function that is defined outside its class, and from a macro.
    is_in_a_macro = all(scope.kind is Declares.NAMESPACE for scope in scopes)
    return is_in_a_macro or any(":" in one.head if one.kind is Declares.CLASS else "::" in one.name for one in scopes)


def _defined_arity(code: str, name: str, builtin: str) -> Arity | None:
    """Return the arity of the wrapper's definition, which is a declaration of `name` with the builtin soon after."""
    for place in declarations(code, name):
        if (call := arguments(code, place)) and builtin in code[call[1] : call[1] + 2000]:
            return arity_of(call[0])
    return None
