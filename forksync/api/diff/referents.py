"""The symbols that a compiler error is about. Another symbol of the same name has no part in it."""

import functools
from collections.abc import Iterator, Sequence

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.printed import names_in
from forksync.api.model.snapshot import Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import outermost
from forksync.cxx.declarators import Declares
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import Tokens, tokenize, tokenize_printed


def enclosing(table: SymbolTable, path: str, line: int) -> Symbol | None:
    """The innermost declaration around a line."""
    if path not in table.decls:
        return None
    start, end = table.view(path).header.span_of(line)
    symbol, candidates = None, table.decls[path]
    while decl := next((decl for decl in candidates if decl.start < end and start < decl.end and not decl.path), None):
        symbol, candidates = Symbol(table, path, decl, symbol.symbol if symbol else decl.scope, symbol), decl.members
    return symbol


def without_arguments(symbol: str) -> str:
    """Removes the template arguments from a qualified name: `a::B<int>::c` becomes `a::B::c`."""
    if "<" not in symbol:
        return symbol
    scope, *operator = symbol.partition("operator")
    tokens = tokenize_printed(scope)
    return "".join((*(tokens[at] for at in outermost(tokens) if tokens[at] not in ("<", ">")), *operator))


class Referents:
    """Finds the symbols that an error is about, as qualified names without template arguments."""

    def __init__(self, table: SymbolTable, earlier: SymbolTable | None = None) -> None:
        """The errors come from `table`. What a name meant in `earlier` counts as its meaning too."""
        self._table, self._earlier = table, earlier
        self._outline = functools.cache(lambda path: Outline(table.tree.headers[path]))

    def line(self, error: Diagnostic) -> str:
        header = self._table.tree.headers.get(error.path)
        return header.line(error.line) if header else ""

    def scope(self, error: Diagnostic) -> str:
        """Names the namespace or class around an error, from the text: a failed declaration may lack a cursor."""
        if error.path not in self._table.tree.headers:
            return ""
        start = self._table.tree.headers[error.path].span_of(error.line)[1] - 1
        start -= len(self.line(error).lstrip())
        node = self._outline(error.path).at(start)
        around = (node for node in (node.ancestry() if node else ()) if node.body is not None and node.body <= start)
        scopes = (node.symbol for node in around if node.kind in (Declares.NAMESPACE, Declares.CLASS))
        return without_arguments(next(scopes, ""))

    def of(self, error: Diagnostic, words: set[str]) -> set[str]:
        """Gives the symbols that `words` name in the error's message or line, and the candidates in its notes."""
        quoted = [tokenize_printed(text) for text in error.quoted]
        noted = (enclosing(self._table, path, line) for path, line in error.trail)
        symbols = {without_arguments(symbol.symbol) for symbol in noted if symbol and symbol.decl.bare_name in words}
        if error.is_about_a_name and len(quoted) > 1 and " in " in error.message:
            owner = tokenize(without_arguments(error.quoted[1]))
            symbols |= {qualify(scope, error.name) for scope in self._scopes_named(owner, error)}
            words = words - {error.name}
        written = list(_names(tokenize(self.line(error)), words))
        for name in (*written, *(name for text in quoted for name in _names(text, words - {n[-1] for n in written}))):
            symbols.update(self._meanings(name, error))
        return symbols

    def _meanings(self, name: Tokens, error: Diagnostic) -> Iterator[str]:
        """Yields the symbols that a name resolves to or, if lookup finds none, every symbol that it looked for."""
        found = self._lookup(self._table, name, error)
        yield from (without_arguments(s.symbol) for s in (*found, *self._lookup(self._earlier, name, error)))
        if not found:
            scopes = self._scopes_named(name[:-2], error) if len(name) > 1 else self._scopes_searched(error)
            yield from (qualify(scope, name[-1]) for scope in scopes)

    def _lookup(self, table: SymbolTable | None, name: Tokens, error: Diagnostic) -> list[Symbol]:
        if table is None or not name:
            return []
        class_ = self._class_around(error) if table is self._table else None
        return table.lookup(name, class_ or self.scope(error))

    def _class_around(self, error: Diagnostic) -> Symbol | None:
        symbol = enclosing(self._table, error.path, error.line)
        return symbol if symbol is None or symbol.kind is Kind.CLASS else symbol.parent

    def _scopes_named(self, name: Tokens, error: Diagnostic) -> Iterator[str]:
        if not name or name[0] == "::":
            yield "".join(name[1:])
        yield from (qualify(scope, "".join(name)) for scope in _with_outer(self.scope(error)) if name)
        for symbol in self._lookup(self._table, name, error):
            classes = symbol.classes_named(symbol.signature.type) if symbol.kind is Kind.ALIAS else [symbol]
            yield from _with_bases(classes)

    def _scopes_searched(self, error: Diagnostic) -> Iterator[str]:
        table, class_ = self._table, self._class_around(error)
        for scope in _with_outer(self.scope(error)):
            yield scope
            yield from map(table.namespace_named, table.declared(scope, Kind.USING_NAMESPACE))
        yield from _with_bases([class_] if class_ else [])


def _names(tokens: Tokens, words: set[str]) -> Iterator[Tokens]:
    """Yields each occurrence of one of these words, with its qualifier."""
    for start, end in names_in(tokens):
        yield from (tokens[start : at + 1] for at in range(start, end) if tokens[at] in words)


def _with_outer(scope: str) -> list[str]:
    parts = scope.split("::") if scope else []
    return ["::".join(parts[:length]) for length in range(len(parts), -1, -1)]


def _with_bases(symbols: Sequence[Symbol]) -> Iterator[str]:
    classes = (symbol for symbol in symbols if symbol.kind in (Kind.CLASS, Kind.ENUM))
    return (without_arguments(owner.symbol) for class_ in classes for owner in (class_, *class_.ancestors))
