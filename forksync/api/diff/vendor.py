"""Tells the gaps that every backend must have: API that is made of upstream's SDK types, or of assembly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Subject, Verdict
from forksync.api.model.printed import BUILTIN_TYPES, names_in, plain
from forksync.api.model.snapshot import Decl, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import mentions, tokenize_printed

_KEYWORDS = BUILTIN_TYPES | {"decltype", "noexcept", "sizeof", "true", "false", "nullptr", "type", "parameter"}


def with_expected_gaps(changes: Iterable[Change], old: SymbolTable) -> Iterator[Change]:
    for change in changes:
        is_gap = change.effect is Effect.REMOVED or change.rule == "backend_stub"
        if is_gap and not change.inherited and (reason := _reason(change, old)):
            change = replace(change, evidence=Evidence(Verdict.AGREES, reason, rule="backend_not_ported"))
        yield change


def _reason(change: Change, old: SymbolTable) -> str:
    if change.subject is Subject.INCLUDE:
        lost = (path for path in old.tree.closure(change.path) if old.tree.resolve.name_of(path) == change.key)
        symbols = [Symbol(old, path, decl, decl.scope) for path in lost for decl in old.decls.get(path, ())]
        types = [type_ for symbol in symbols if (type_ := _sdk_type_of(symbol, with_members=True))]
        is_mostly_so = 2 * len(types) >= len(symbols) > 0
        return f"that header is built on types of upstream's SDK, such as `{types[0]}`" if is_mostly_so else ""
    if change.old is None:
        return ""
    if type_ := _sdk_type_of(change.old):
        return f"it is built on `{type_}`, a type of upstream's SDK"
    is_assembly = change.old.kind is Kind.FUNCTION and mentions(change.old.source, "asm")
    return "it is written in assembly" if is_assembly else ""


def _sdk_type_of(symbol: Symbol, with_members: bool = False) -> str:
    """In its own type, in the arguments that it is specialised for, or in a field that its body uses."""
    fields = symbol.parent.decl.members if symbol.parent and symbol.kind is Kind.FUNCTION else ()
    parts = [field for field in fields if field.kind is Kind.FIELD and mentions(symbol.source, field.name)]
    parts += symbol.decl.members if with_members else ()
    texts = [_type_text(symbol.decl, symbol), *(part.canonical for part in parts)]
    own = symbol.signature.template_names | (symbol.parent.signature.template_names if symbol.parent else set())
    return next((name for text in texts for name in _foreign_names(text, symbol.table) if name not in own), "")


def _type_text(decl: Decl, symbol: Symbol) -> str:
    return " ".join(symbol.signature.arguments) if decl.kind is Kind.CLASS else decl.canonical


def _foreign_names(type_: str, table: SymbolTable) -> Iterator[str]:
    """With aliases resolved, a name is the tree's, the standard library's or an SDK's. Dependent types tell nothing."""
    tokens = plain(tokenize_printed(type_), {}) if "decltype" not in type_ else ()
    for start, end in names_in(tokens):
        name, is_global = tokens[start], end == start + 1 and tokens[end : end + 1] != ("<",)
        if is_global and name not in _KEYWORDS and name not in table.homes and not _is_standard(name):
            yield name


def _is_standard(name: str) -> bool:
    """The arguments of a specialisation keep their aliases."""
    return name.startswith(("int", "uint", "size_t", "ptrdiff_t", "_IO_")) and name.endswith(("_t", "FILE"))
