"""Tells the gaps that every backend must have: API that is made of upstream's SDK types, or of assembly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Subject, Verdict
from forksync.api.model.printed import BUILTIN_TYPES, names_in, plain
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import Tokens, mentions, tokenize_printed

_KEYWORDS = BUILTIN_TYPES | {"decltype", "noexcept", "sizeof", "true", "false", "nullptr", "type", "parameter"}


def with_expected_gaps(changes: Iterable[Change], old: SymbolTable) -> Iterator[Change]:
    for change in changes:
        is_gap = (change.effect is Effect.REMOVED and not change.new) or change.rule == "backend_stub"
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
    own = symbol.signature.template_names | (symbol.parent.signature.template_names if symbol.parent else set())
    homes, is_class = symbol.table.homes, symbol.kind is Kind.CLASS
    written = (name for name in _bare_names(symbol.signature.arguments) if name not in homes and not _is_standard(name))
    # With aliases resolved, every name is qualified: a bare one is global.
    types = [part.canonical for part in (*parts, *[symbol.decl] * (not is_class)) if "decltype" not in part.canonical]
    resolved = (
        name for type_ in types for name in _bare_names(tokenize_printed(type_)) if "" not in homes.get(name, ())
    )
    is_resolved = (
        name for name in resolved if not symbol.is_templated or name not in homes or _is_borrowed(symbol, name)
    )
    return next((name for name in (*written, *is_resolved) if name not in own and not _is_standard(name)), "")


def _is_borrowed(user: Symbol, name: str) -> bool:
    """A dependent type keeps the names that were written. The tree may have one only as an alias of the SDK's."""
    return all(found.decl.canonical == name or found.kind is Kind.USING for found in user.lookup((name,)))


def _bare_names(type_: Tokens) -> Iterator[str]:
    tokens = plain(type_, {})
    for start, end in names_in(tokens):
        if end == start + 1 and tokens[end : end + 1] != ("<",) and tokens[start] not in _KEYWORDS:
            yield tokens[start]


def _is_standard(name: str) -> bool:
    """The arguments of a specialisation keep their aliases."""
    return name.startswith(("int", "uint", "size_t", "ptrdiff_t", "_IO_")) and name.endswith(("_t", "FILE"))
