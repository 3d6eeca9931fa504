"""Recognises the gaps that every backend must have: API that is made of upstream's SDK types, or of assembly."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.printed import BUILTIN_TYPES, names_in, plain
from forksync.api.model.snapshot import Kind
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import Tokens, mentions, tokenize_printed

# clang spells a template parameter in a canonical type as `type-parameter-0-0` or `value-parameter-0-0`.
_PARAMETER_WORDS = {"type", "value", "parameter"}
_KEYWORDS = BUILTIN_TYPES | _PARAMETER_WORDS | {"decltype", "noexcept", "sizeof", "alignof", "true", "false", "nullptr"}


def with_expected_gaps(changes: Iterable[Change], old: SymbolTable) -> Iterator[Change]:
    for change in changes:
        is_gap = (change.effect is Effect.REMOVED and not change.new) or change.rule == "backend_stub"
        if is_gap and not change.inherited and (reason := _reason(change, old)):
            change = replace(change, evidence=Evidence(Verdict.HARMLESS, reason, rule="backend_not_ported"))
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
    """Names an SDK type in the symbol's type, in its specialisation arguments, or in a field that its body uses."""
    parts = []
    if symbol.parent and symbol.kind is Kind.FUNCTION:
        fields = (member for member in symbol.parent.decl.members if member.kind is Kind.FIELD)
        parts += [symbol.parent.member(field) for field in fields if mentions(symbol.source, field.name)]
    if with_members:
        parts += map(symbol.member, symbol.decl.members)
    if symbol.kind is not Kind.CLASS:
        parts.append(symbol)
    written = [(symbol, name) for name in _bare_names(symbol.signature.arguments) if name not in symbol.table.homes]
    resolved = [(part, name) for part in parts for name in _global_names(part)]
    return next((name for user, name in written + resolved if _is_borrowed(user, name)), "")


def _global_names(symbol: Symbol) -> list[str]:
    """Lists the unqualified names in the symbol's canonical type that the tree does not declare globally."""
    if "decltype" in symbol.decl.canonical:
        return []
    names = _bare_names(tokenize_printed(symbol.decl.canonical))
    return [name for name in names if "" not in symbol.table.homes.get(name, ())]


def _is_borrowed(user: Symbol, name: str) -> bool:
    """Tells whether a name that `user` mentions is the SDK's: the tree lacks it, or has it only as an alias of that."""
    if _is_standard(name) or _is_a_parameter(user, name):
        return False
    found = user.lookup((name,)) if user.is_templated else []
    if not found:
        return name not in user.table.unscoped_enumerators
    return all(symbol.decl.canonical == name or symbol.kind is Kind.USING for symbol in found)


def _is_a_parameter(user: Symbol | None, name: str) -> bool:
    return user is not None and (name in user.signature.template_names or _is_a_parameter(user.parent, name))


def _bare_names(type_: Tokens) -> Iterator[str]:
    tokens = plain(type_, {})
    for start, end in names_in(tokens):
        if end == start + 1 and tokens[end : end + 1] != ("<",) and tokens[start] not in _KEYWORDS:
            yield tokens[start]


def _is_standard(name: str) -> bool:
    """Recognises standard aliases such as `uint32_t`, which stay unresolved in a specialisation's arguments."""
    return name.startswith(("int", "uint", "size_t", "ptrdiff_t", "_IO_")) and name.endswith(("_t", "FILE"))
