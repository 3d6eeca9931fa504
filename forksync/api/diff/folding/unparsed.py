"""What the compiler could not make sense of is not compared. It is never reported as removed or changed."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from forksync.api.model.change import Change, declaration, head_text
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Decl, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import mentions


def without_the_unparsed(changes: Iterable[Change], old: SymbolTable, new: SymbolTable) -> Iterator[Change]:
    unparsed_text = functools.cache(_unparsed_text)
    for change in changes:
        was, now = change.old, change.new
        if any(symbol and _has_an_error(symbol) for symbol in (was, now)):
            continue
        if was and not now and was.path in new.errors and _is_written_in(was, unparsed_text(new, was.path)):
            continue
        if now and not was and now.path in old.errors and _is_written_in(now, unparsed_text(old, now.path)):
            continue
        yield change


def _has_an_error(symbol: Symbol) -> bool:
    """Tells whether the declaration has a compile error outside its body."""
    if symbol.decl.has(Flag.INVALID) and symbol.kind is not Kind.CLASS:
        return True
    if symbol.path not in symbol.table.errors:
        return False
    first, last = symbol.lines
    if symbol.kind in (Kind.FUNCTION, Kind.CLASS):
        last = first + head_text(symbol)[:-1].count("\n")
        last -= last > first and symbol.source.split("\n")[last - first].lstrip().startswith("{")
    return any(
        first <= error.line <= last and not _is_in_the_body(symbol, error) for error in symbol.table.errors[symbol.path]
    )


def _is_in_the_body(symbol: Symbol, error: Diagnostic) -> bool:
    """Tells whether an error on a function's first lines belongs to its body: its head lacks the name quoted."""
    head = head_text(symbol)
    return symbol.kind is Kind.FUNCTION and head != symbol.source and not (error.name and mentions(head, error.name))


def _unparsed_text(table: SymbolTable, path: str) -> str:
    """Gives a header's text without the declarations that compiled, whose names belong to other symbols."""
    if path not in table.tree.views:
        return ""
    view = table.view(path) if path in table.decls else table.tree.views[path]
    lines = {error.line for error in table.errors[path]}

    def sound(decls: Sequence[Decl]) -> Iterator[Decl]:
        for decl in decls:
            if decl.end and not decl.path:
                span = range(view.header.line_of(decl.start), view.header.line_of(decl.end) + 1)
                yield from sound(decl.members) if decl.has(Flag.INVALID) or not lines.isdisjoint(span) else [decl]

    pieces, position = [], 0
    for decl in sorted(sound(table.decls.get(path, ())), key=lambda decl: decl.start):
        pieces.append(view.text[position : decl.start])
        position = max(position, decl.end)
    return " ".join(" ".join((*pieces, view.text[position:])).split())


def _is_written_in(symbol: Symbol, text: str) -> bool:
    if declaration(symbol).removesuffix(" ...") in text:
        return True
    name = re.escape(symbol.decl.bare_name)
    declares = rf"\b(?:using|struct|class|enum)\s+{name}\b|[\w>*&] {name} ?[=;]"
    return symbol.kind is not Kind.FUNCTION and bool(re.search(declares, text))
