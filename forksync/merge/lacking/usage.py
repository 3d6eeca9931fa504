"""The library code that a backend compiles and that the fork's own code leads to, as far as names tell."""

import functools
from collections.abc import Mapping, Sequence

from forksync.cxx.declarators import Declares, read_declarator
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.reach import Declared, Reach
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.cxx.view import TreeView, View


class BackendReach:
    """Tells which code a backend uses. `own` holds the fork-only C++ files; without any, all compiled code counts."""

    def __init__(self, backends: Sequence[TreeView], own: Mapping[str, Header]) -> None:
        self._own = own
        self._macros = {name: macro for tree in backends for name, macro in tree.macros.items()}
        self._views: dict[str, list[View]] = {}
        for tree in backends:
            named = (tree.resolve(path, directive) for path, header in own.items() for directive in header.directives)
            starts = [*own, *filter(None, named), *(path for path in tree.views if self._includes_own(tree, path))]
            for path in tree.views.keys() & tree.routes(starts).keys() if own else tree.views:
                self._views.setdefault(path, []).append(tree.views[path])

    def reaches(self, path: str, line: int) -> bool:
        """Whether a backend uses the line. One between declarations counts if any declaration of its header is used."""
        if not (views := [view for view in self._views.get(path, ()) if view.takes(line)]):
            return False
        node = outline_of(views[0].header).at_end_of(line)
        outermost = [outer for outer in node.ancestry() if outer.is_top_level] if node else []
        return not self._own or any((path, top.start) in self._used for top in outermost or self._declarations(path))

    def _includes_own(self, tree: TreeView, path: str) -> bool:
        return any(include.target in self._own for include in tree.includes(path))

    def _declarations(self, path: str) -> list[Node]:
        """Return the header's namespace-scope declarations that a backend compiles."""
        views = self._views[path]
        return [
            node
            for node in outline_of(views[0].header).nodes
            if node.is_top_level and any(view.takes(view.header.line_of(node.start)) for view in views)
        ]

    @functools.cached_property
    def _used(self) -> set[tuple[str, int]]:
        def code_of(declared: Declared) -> str:
            return "\n".join(view.text[declared.start : declared.end] for view in self._views[declared.path])

        paths = sorted(self._views.keys() - self._own.keys())
        declarations = (_declared(path, node) for path in paths for node in self._declarations(path))
        reach = Reach(declarations, code_of, self._macros)
        for header in self._own.values():
            scopes = {"", *(node.symbol for node in outline_of(header).nodes if node.kind is Declares.NAMESPACE)}
            reach.follow((blank_comments_and_literals(header.code), scope) for scope in sorted(scopes))
        reach.follow_operators()
        return reach.reached


def _declared(path: str, node: Node) -> Declared:
    name, _, written_for = node.name.partition("<")
    if node.kind is Declares.FUNCTION:
        written_for = " ".join(node.head[read_declarator(node.head).end :])
    owner, _, name = name.rpartition("::")
    scope = "::".join(filter(None, (node.parent.symbol if node.parent else "", owner)))
    head, is_class = " ".join(node.head), node.kind is Declares.CLASS
    return Declared(path, node.start, node.end, name.strip(), scope, head, written_for, is_class, bool(owner))
