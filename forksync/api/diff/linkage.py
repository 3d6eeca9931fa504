"""Finds new definitions that fail to link when two source files include them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import tokenize

_TEXT = "it is defined in a header without `inline`, so two source files that include it do not link"


def with_link_faults(changes: Iterable[Change], old: SymbolTable) -> Iterator[Change]:
    """Marks the additions that cause duplicate symbols at link time, if a header of the old tree reaches them."""
    for change in changes:
        now = change.new
        is_new = now and change.effect is Effect.ADDED and any(map(_is_strong_definition, _declarations(now)))
        if now and is_new and not old.tree.views.keys().isdisjoint(now.table.tree.includers(now.path)):
            change = replace(change, evidence=Evidence(Verdict.DIFFERS, _TEXT, rule="inline_lost"))
        yield change


def _declarations(symbol: Symbol) -> list[Symbol]:
    """Lists a symbol with its redeclarations or, for a class, the members that are defined outside its body."""
    if symbol.kind is Kind.CLASS:
        return [member for group in symbol.members.values() for member in group if member.decl.has(Flag.OUT_OF_LINE)]
    name = symbol.decl.bare_name
    namesakes = symbol.parent.members.get(name, ()) if symbol.parent else symbol.table.declared(symbol.scope, name)
    return [symbol, *(other for other in namesakes if other.decl.canonical == symbol.decl.canonical)]


def _is_strong_definition(symbol: Symbol) -> bool:
    decl = symbol.decl
    if symbol.kind not in (Kind.FUNCTION, Kind.VARIABLE) or not decl.has(Flag.DEFINITION) or decl.has(Flag.INLINE):
        return False
    signature = symbol.signature
    if symbol.is_templated or signature.outer_heads or (symbol.parent and not decl.has(Flag.OUT_OF_LINE)):
        return False
    if decl.has(Flag.INTERNAL) or signature.attribute("weak") or signature.value in (("delete",), ("default",)):
        return False
    if symbol.kind is Kind.VARIABLE:
        is_on_device = signature.attributes & {"device", "constant", "shared"}  # each source file gets its own
        is_shared = {"inline", "constexpr"} & set(tokenize(symbol.source.partition("=")[0]))
        return not (is_on_device or is_shared or "inline" in signature.specifiers)
    return True
