"""The library code that a backend compiles and that the fork's own code leads to, as far as names tell."""

import functools
from collections.abc import Iterable, Mapping, Sequence

from forksync.cxx.declarators import Declares, read_declarator
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.tokens import blank_comments_and_literals, is_name, words
from forksync.cxx.view import TreeView, View


class BackendReach:
    """Tells which code a backend uses. `own` holds the fork-only C++ files; without any, all compiled code counts."""

    def __init__(self, backends: Sequence[TreeView], own: Mapping[str, Header]) -> None:
        self._own = own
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
        return not self._own or any(top in self._used for top in outermost or self._declarations(path))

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
    def _used(self) -> set[Node]:
        """The declarations that the fork's code reaches by name. An overload or specialisation needs its types too."""
        nodes = {node: path for path in self._views.keys() - self._own.keys() for node in self._declarations(path)}
        types = {name for node in nodes if node.kind is Declares.CLASS for name in _names(node.name)[:1]}
        needs = {node: _needs(node, types) for node in nodes}
        waiting: dict[str, list[Node]] = {}
        for node, names in needs.items():
            for name in names:
                waiting.setdefault(name, []).append(node)
        macros = {
            name: body
            for views in self._views.values()
            for view in views
            for directive in view.directives
            if directive.name == "define" and directive.rest
            for name, *body in [words(directive.rest) or [""]]
        }
        queue = list({name for header in self._own.values() for name in _names(header.code)})
        seen, used = set(queue), set[Node]()
        for name in queue:
            found = set(macros.get(name, ()))
            for node in waiting.get(name, ()):
                needs[node].discard(name)
                if not needs[node]:
                    used.add(node)
                    found.update(*(_names(view.text[node.start : node.end]) for view in self._views[nodes[node]]))
            queue += found - seen
            seen |= found
        return used


def _needs(node: Node, types: set[str]) -> set[str]:
    first, *arguments = _names(node.name) or [""]
    if node.kind is Declares.FUNCTION:
        parameters: Iterable[str] = filter(is_name, node.head[read_declarator(node.head).end :])
        return types.intersection(parameters) | ({first} - {"operator"})
    return {first} | types.intersection(arguments)


def _names(code: str) -> list[str]:
    return words(blank_comments_and_literals(code))
