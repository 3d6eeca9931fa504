"""Tells which declarations of a parsed tree the backend's own code may lead to."""

from collections.abc import Iterator, Sequence

from forksync.api.model.snapshot import Decl, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.compare.plan import Plan
from forksync.cxx.reach import Declared, Reach
from forksync.cxx.view import TreeView, View


class KernelReach:
    """Starts from the code that only the backend compiles. `others` are the fork's views under upstream's profiles."""

    def __init__(self, plan: Plan, table: SymbolTable, others: Sequence[TreeView]) -> None:
        self._plan, self._table = plan, table
        paths = filter(plan.new.views.__contains__, table.decls)
        declarations = (_declared(path, decl) for path in paths for decl in table.decls[path])
        self._reach = Reach(declarations, lambda one: table.view(one.path).text[one.start : one.end], plan.new.macros)
        self._reach.follow(self._own_code(others))
        # A fork whose headers hold no kernel yet leaves them all to its users, who may call anything.
        self._knows_no_kernel = not any(path in plan.old.headers for path, _ in self._reach.reached)
        self._reach.follow_operators()

    def reaches(self, symbol: Symbol) -> bool:
        outermost = symbol.outermost
        return self._knows_no_kernel or (outermost.path, outermost.decl.start) in self._reach.reached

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
                        self._reach.take(_declared(path, decl))


def _declared(path: str, decl: Decl) -> Declared:
    written_for = decl.text.partition("(")[2] if decl.kind is Kind.FUNCTION else decl.name.partition("<")[2]
    is_class, is_member = decl.kind is Kind.CLASS, decl.has(Flag.OUT_OF_LINE)
    return Declared(path, decl.start, decl.end, decl.bare_name, decl.scope, decl.text, written_for, is_class, is_member)
