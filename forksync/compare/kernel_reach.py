"""Tells from the names in the code which declarations the backend's own may lead to. It errs towards too many."""

import itertools
import re
from collections.abc import Iterator, Sequence

from forksync.api.model.snapshot import Decl, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.plan import Plan
from forksync.cxx.tokens import words
from forksync.cxx.view import TreeView, View

_USE = re.compile(r"(?:(::|\.|->)\s*(?:template\s+)?)?([A-Za-z_]\w*)")
_DECLARED_LOCALLY = re.compile(r"\b(?:using\s+(\w+)\s*=|(?:class|typename)\s+(\w+)\s*[,>=])")
_OPERATOR = re.compile(r"operator\b")
_Located = tuple[str, Decl]


class KernelReach:
    """Starts from the code that only the backend compiles. `others` are the fork's views under upstream's profiles."""

    def __init__(self, plan: Plan, table: SymbolTable, others: Sequence[TreeView]) -> None:
        self._plan, self._table = plan, table
        self._declared: dict[str, list[_Located]] = {}
        for path in filter(plan.new.views.__contains__, table.decls):
            for decl in table.decls[path]:
                self._declared.setdefault(_reached_by(decl), []).append((path, decl))
        self._classes = {name for name, decls in self._declared.items() if decls[0][1].kind is Kind.CLASS}
        self._reached: set[tuple[str, int]] = set()
        self._met: set[tuple[str, int]] = set()
        self._looked_up: set[tuple[str, str, str]] = set()
        self._names: set[str] = set()
        self._waiting: dict[str, list[_Located]] = {}
        self._follow([found for text, scope in self._own_code(others) for found in self._newly_named_in(text, scope)])
        # A fork whose headers hold no kernel yet leaves them all to its users, who may call anything.
        self._knows_no_kernel = not any(path in plan.old.headers for path, _ in self._reached)
        # No code names an operator, so one is reached with the classes that it takes.
        self._follow([found for name, decls in self._declared.items() if _OPERATOR.match(name) for found in decls])

    def reaches(self, symbol: Symbol) -> bool:
        outermost = symbol.outermost
        return self._knows_no_kernel or (outermost.path, outermost.decl.start) in self._reached

    def _own_code(self, others: Sequence[TreeView]) -> Iterator[tuple[str, str]]:
        """Yield the text of each declaration that only the backend compiles, or of such a part, with its namespace."""
        plan = self._plan
        for path in plan.edited & plan.new.views.keys() & self._table.decls.keys():
            view = self._table.view(path)
            if path in plan.old.headers:
                shared = frozenset().union(*(tree.views[path].taken for tree in others if path in tree.views))
                view = View(view.header, view.taken - shared if shared else frozenset())
            else:
                behind_options = frozenset(range(len(view.header.directives))) - view.taken
                yield View(view.header, behind_options).text, ""
            for decl in self._table.decls[path]:
                if text := view.text[decl.start : decl.end].strip():
                    yield text, decl.scope
                    if path not in plan.old.headers:
                        self._reached.add((path, decl.start))
                        self._met.add((path, decl.start))
                        self._names.add(decl.bare_name)

    def _follow(self, pending: list[_Located]) -> None:
        while pending:
            path, decl = pending.pop()
            if needed := next(self._unreached_classes(decl), None):
                self._waiting.setdefault(needed, []).append((path, decl))
                continue
            self._reached.add((path, decl.start))
            self._names.add(decl.bare_name)
            pending += self._waiting.pop(decl.bare_name, ())
            pending += self._newly_named_in(self._table.view(path).text[decl.start : decl.end], decl.scope)

    def _newly_named_in(self, text: str, scope: str) -> Iterator[_Located]:
        for path, decl in self._named_in(text, scope):
            if (path, decl.start) not in self._met:
                self._met.add((path, decl.start))
                yield path, decl

    def _named_in(self, text: str, scope: str) -> Iterator[_Located]:
        """Yield what the names in the text may mean. A member is reached with its class, and so is not looked up."""
        local = {name for pair in _DECLARED_LOCALLY.findall(text) for name in pair}
        uses = itertools.pairwise([("", ""), *_USE.findall(text)])
        for (_, before), (sign, name) in uses:
            qualifier = before if sign == "::" else ""
            if sign in (".", "->") or (name in local and not qualifier) or (qualifier, name, scope) in self._looked_up:
                continue
            self._looked_up.add((qualifier, name, scope))
            if macro := self._plan.new.macros.get(name):
                yield from (found for word in macro.body for found in self._declared.get(word, ()))
            yield from (found for found in self._declared.get(name, ()) if _is_seen(found[1], qualifier, scope))

    def _unreached_classes(self, decl: Decl) -> Iterator[str]:
        """A specialisation or an overload is chosen only by code that has the classes which it is written for."""
        written_for = decl.text.partition("(")[2] if decl.kind is Kind.FUNCTION else decl.name.partition("<")[2]
        own = {name for pair in _DECLARED_LOCALLY.findall(decl.text) for name in pair} | {decl.bare_name}
        return (
            name for name in words(written_for) if name in self._classes and name not in self._names and name not in own
        )


def _reached_by(decl: Decl) -> str:
    """A member that is defined outside its class is reached with the class."""
    return decl.scope.partition("<")[0].rpartition("::")[2] if decl.has(Flag.OUT_OF_LINE) else decl.bare_name


def _is_seen(decl: Decl, qualifier: str, scope: str) -> bool:
    """A using-directive or an argument often leads into a library's top namespace, and seldom into a deeper one."""
    if decl.has(Flag.OUT_OF_LINE):
        return True
    if qualifier:
        return decl.scope.rpartition("::")[2] == qualifier
    return "::" not in decl.scope or f"{scope}::".startswith(f"{decl.scope}::")
