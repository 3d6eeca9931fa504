"""Declarations that only point at others: using-declarations, using-directives, namespace aliases and friends."""

from collections.abc import Iterator, Sequence

from forksync.api.model.change import Change, change_of
from forksync.api.model.limits import Budget
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import show
from forksync.api.model.snapshot import CONSTRUCTOR, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import outermost
from forksync.cxx.tokens import Tokens

LINKS = (Kind.USING, Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS, Kind.FRIEND)


def compare_links(
    before: Sequence[Symbol], after: Sequence[Symbol], old: SymbolTable, naming: ParameterMap
) -> Iterator[Change]:
    common = {*map(_spelling, before)} & {*map(_spelling, after)} if naming.is_plain else set()
    old_only, new_only = ([link for link in side if _spelling(link) not in common] for side in (before, after))
    Budget().spend(len(old_only) * len(after) + len(new_only) * len(before))
    gone = [was for was in old_only if not any(_same(was, now, naming) for now in after)]
    added = [now for now in new_only if not any(_same(was, now, naming) for was in before)]
    if len(gone) == 1 and added and gone[0].kind is not Kind.FRIEND:
        yield _retargeted(gone[0], added[0])
    elif gone:
        yield from map(_removed, gone)
    else:
        directives = (link for link in added if link.kind is Kind.USING_NAMESPACE and not link.is_internal)
        yield from (_new_directive(directive, old) for directive in directives)


def _spelling(link: Symbol) -> tuple[str, int]:
    """Gives a key for comparing links. It includes the namespace named, as the same text may name another now."""
    names_a_namespace = link.kind in (Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS)
    return link.decl.text + (link.table.namespace_named(link) if names_a_namespace else ""), link.decl.access


def _retargeted(was: Symbol, now: Symbol) -> Change:
    before, after = show(_target(was)), show(_target(now))
    if before == after:
        return change_of("access_narrowed", was, now, "it is private now", after)
    return change_of("using_retargeted", was, now, f"it brings in `{after}` now, not `{before}`", after)


def _removed(link: Symbol) -> Change:
    message = (
        "its inherited constructors are gone" if link.decl.name == CONSTRUCTOR else f"this {link.kind} was removed"
    )
    rule = "friend_removed" if link.kind is Kind.FRIEND else "using_removed"
    return change_of(rule, link, None, message, link.decl.text)


def _new_directive(directive: Symbol, old: SymbolTable) -> Change:
    new, scope = directive.table, directive.scope
    opened = new.namespace_named(directive)
    for name in new.scopes.get(opened, ()):
        # A name that the namespace declares itself wins; one that another directive brought in does not.
        if not (old.declared(scope, name)):
            for rival in old.within(scope, [name])[:1]:
                if (
                    rival.kind not in (Kind.FUNCTION, *LINKS)
                    and new.declared(rival.scope, name)
                    and rival.scope != opened
                ):
                    message = f"`{name}` is ambiguous in `{scope or '::'}` now"
                    return change_of("name_ambiguous", None, directive, message, name)
    rule = "declaration_added" if scope else "global_name_added"
    return change_of(rule, None, directive, "a new using-directive", directive.decl.text)


def _same(was: Symbol, now: Symbol, naming: ParameterMap) -> bool:
    if was.kind is not now.kind:
        return False
    if was.kind in (Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS):
        return was.table.namespace_named(was) == now.table.namespace_named(now)
    if was.kind is Kind.FRIEND:
        return was.symbol.rpartition("::")[2] == now.symbol.rpartition("::")[2]
    if now.is_private and not was.is_private and was.decl.name != CONSTRUCTOR:
        return False
    if Pair(was, now, naming).same(_target(was), _target(now)):
        return True
    return was.parent is None and _symbols_named(was) == _symbols_named(now) != {was.symbol}


def _symbols_named(using: Symbol) -> set[str]:
    return {target.symbol for target in using.table.through(using)}


def _target(using: Symbol) -> Tokens:
    """Gives what a using-declaration names. For constructors it gives the base, as clang numbers their parameters."""
    return qualifier_of(using) if using.decl.name == CONSTRUCTOR else using.signature.type


def qualifier_of(using: Symbol) -> Tokens:
    """The class or namespace from which a using-declaration takes its name."""
    named = using.signature.type
    return named[: max((index for index in outermost(named) if named[index] == "::"), default=len(named))]
