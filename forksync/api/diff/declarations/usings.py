"""Declarations that only point at others: using-declarations, using-directives, namespace aliases and friends."""

from collections.abc import Iterator, Sequence

from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair, ParameterMap
from forksync.api.model.printed import show
from forksync.api.model.snapshot import CONSTRUCTOR, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import outermost
from forksync.cxx.tokens import Tokens

LINKS = (Kind.USING, Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS, Kind.FRIEND)


def compare_links(
    old: Sequence[Symbol], new: Sequence[Symbol], before: SymbolTable, naming: ParameterMap
) -> Iterator[Change]:
    gone = [one for one in old if not any(_same(one, other, naming) for other in new)]
    fresh = [one for one in new if not any(_same(other, one, naming) for other in old)]
    for one in gone:
        if fresh and one.kind is not Kind.FRIEND and len(gone) == 1:
            was, now = show(_target(one)), show(_target(fresh[0]))
            message = "it is private now" if was == now else f"it brings in `{now}` now, not `{was}`"
            yield change_of("access_narrowed" if was == now else "using_retargeted", one, fresh[0], message, now)
        else:
            what = (
                "its inherited constructors are gone"
                if one.decl.name == CONSTRUCTOR
                else f"this {one.kind} was removed"
            )
            yield change_of(
                "friend_removed" if one.kind is Kind.FRIEND else "using_removed", one, None, what, one.decl.text
            )
    for one in fresh if not gone else ():
        if one.kind is Kind.USING_NAMESPACE and not one.is_internal:
            yield _new_directive(one, before)


def _new_directive(entry: Symbol, old: SymbolTable) -> Change:
    opened = entry.side.namespace_named(entry)
    for name in entry.side.scopes.get(opened, ()):
        # A name that the namespace declares itself wins; one that another directive brought in does not.
        rivals = [] if old.declared(entry.scope, name) else old.within(entry.scope, [name])
        if (
            rivals
            and rivals[0].kind not in (Kind.FUNCTION, *LINKS)
            and entry.side.declared(rivals[0].scope, name)
            and rivals[0].scope != opened
        ):
            return change_of(
                "name_ambiguous", None, entry, f"`{name}` is ambiguous in `{entry.scope or '::'}` now", name
            )
    rule = "declaration_added" if entry.scope else "global_name_added"
    return change_of(rule, None, entry, "a new using-directive", entry.decl.text)


def _same(was: Symbol, now: Symbol, naming: ParameterMap) -> bool:
    if was.kind is not now.kind:
        return False
    if was.kind in (Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS):
        return was.side.namespace_named(was) == now.side.namespace_named(now)
    if was.kind is Kind.FRIEND:
        return was.symbol.rpartition("::")[2] == now.symbol.rpartition("::")[2]
    if now.is_private and not was.is_private and was.decl.name != CONSTRUCTOR:
        return False
    return Pair(was, now, naming).same(_target(was), _target(now)) or (
        was.parent is None
        and {one.symbol for one in was.side.through(was)}
        == {one.symbol for one in now.side.through(now)}
        != {was.symbol}
    )


def _target(entry: Symbol) -> Tokens:
    """For inherited constructors, the base: clang prints their name with numbered template parameters."""
    named = entry.signature.type
    scopes = [index for index in outermost(named) if named[index] == "::"]
    return named[: scopes[-1]] if entry.decl.name == CONSTRUCTOR and scopes else named
