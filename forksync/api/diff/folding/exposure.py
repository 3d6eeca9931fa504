"""Private members and internal namespaces are API only where a public name exposes them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from forksync.api.diff.folding.consequences import COMPATIBLE
from forksync.api.model.change import Change, Effect, short
from forksync.api.model.printed import names_in, plain
from forksync.api.model.snapshot import Access, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside
from forksync.cxx.tokens import tokenize

_MAX_STEPS = 3
_ALWAYS_PUBLIC = ("wrapper_mismatch", "body_changed", "backend_stub", "member_hidden")
_OF_FIELDS = ("layout_changed", "type_property_lost", "special_member_lost", "aggregate_lost", "kind_changed")
_VALUED = (Kind.ALIAS, Kind.VARIABLE, Kind.ENUMERATOR)


def with_exposure(changes: Sequence[Change], old: SymbolTable, new: SymbolTable) -> Iterator[Change]:
    """A change of something internal is reported at the public name that exposes it, else only as internal."""
    exposures = _Exposure(old), _Exposure(new)
    public = [change for change in changes if change.entry and not change.entry.is_internal]
    reshaped = {change.symbol for change in public if change.rule in _OF_FIELDS}
    recomputed = reshaped | {change.symbol for change in public if change.indirect}
    for change in changes:
        symbol = change.entry
        if symbol is None or not symbol.is_internal or change.rule in _ALWAYS_PUBLIC or change.evidence:
            yield change
        elif _is_harmless_inside(change):
            yield from _as_compatible(change, symbol)
        elif symbol.kind is Kind.FIELD and symbol.scope in reshaped:
            continue  # what it does to its class has been said
        elif exposer := _exposer(change, *exposures):
            if exposer.symbol not in recomputed or not _has_another_value(change, symbol):
                yield _at_exposer(change, symbol, exposer)
        else:
            yield _as_internal(change)


def _is_harmless_inside(change: Change) -> bool:
    return change.rule in COMPATIBLE or (change.effect is Effect.ADDED and change.rule != "specialisation_added")


def _as_compatible(change: Change, symbol: Symbol) -> Iterator[Change]:
    if not symbol.is_private and (symbol.parent is None or change.rule not in COMPATIBLE):
        yield replace(change, rule="declaration_added") if change.effect is Effect.ADDED else change


def _as_internal(change: Change) -> Change:
    rule = "internal_changed" if change.old and change.new else "internal_removed"
    return replace(change, rule=rule, fingerprints=tuple(f"{change.rule} {text}" for text in change.fingerprints))


def _has_another_value(change: Change, symbol: Symbol) -> bool:
    return (symbol.kind in _VALUED and change.effect is Effect.CHANGED) or change.rule == "layout_changed"


def _exposer(change: Change, before: "_Exposure", after: "_Exposure") -> Symbol | None:
    """Finds the public declaration that exposes a change. Both trees must expose it, or it harms nobody."""
    if change.old is None:
        return after.exposer(change.new) if change.new else None
    exposer = before.exposer(change.old)
    if exposer is None or change.new:
        return exposer and change.new and after.exposer(change.new)
    if change.old.parent is None or change.old.is_private:
        return None
    owners = after.table.lookup(tokenize(change.old.parent.symbol.partition("<")[0]), "")
    return exposer if owners and after.exposer(replace(change.old, table=after.table, parent=owners[0])) else None


def _at_exposer(change: Change, symbol: Symbol, exposer: Symbol) -> Change:
    is_its_input = exposer.kind is not Kind.CLASS and symbol.decl.bare_name in exposer.decl.text
    if symbol.kind in _VALUED and change.effect is Effect.CHANGED and is_its_input:
        message = f"it depends on `{short(symbol.symbol)}`: {change.message}"
        return replace(change, symbol=exposer.symbol, key=symbol.symbol, message=message)
    return replace(change, message=f"{change.message}; `{short(exposer.symbol)}` exposes it")


class _MemberUse(NamedTuple):
    user: Symbol
    member: str | None
    """The member that `user` picks from the used class, as in `Used<...>::member`."""
    hands_it_out: bool
    """True if the used class is the type, the alias target or a base class of `user`."""


class _Exposure:
    def __init__(self, table: SymbolTable) -> None:
        self.table = table
        self._uses: dict[tuple[str, str], list[_MemberUse]] = {}
        self._exposers: dict[tuple[Symbol, int], Symbol | None] = {}

    def exposer(self, symbol: Symbol, steps: int = 0) -> Symbol | None:
        """Finds a public declaration through which programs can reach the symbol."""
        if not symbol.is_internal:
            return symbol
        if (symbol, steps) not in self._exposers:
            exposers = (self.exposer(user, steps + 1) for user in self._users(symbol) if steps <= _MAX_STEPS)
            self._exposers[symbol, steps] = next(filter(None, exposers), None)
        return self._exposers[symbol, steps]

    def _users(self, symbol: Symbol) -> Iterator[Symbol]:
        """Yields the users of a symbol. For a member, `Owner<...>::member` and handing out the class count too."""
        yield from (use.user for use in self._uses_of(symbol))
        while symbol.parent and not symbol.is_private:
            name, symbol = symbol.decl.bare_name, symbol.parent
            for use in self._uses_of(symbol):
                if use.member == name or (use.member is None and use.hands_it_out):
                    yield use.user

    def _uses_of(self, used: Symbol) -> list[_MemberUse]:
        key = used.scope, used.decl.bare_name
        if key not in self._uses:
            users = (user for user in self._mentioning(used) if user.decl is not used.decl)
            self._uses[key] = [use for user in users for use in _uses(user, used)]
        return self._uses[key]

    def _mentioning(self, used: Symbol) -> Iterator[Symbol]:
        name = used.decl.bare_name
        if used.kind in (Kind.FUNCTION, Kind.FIELD) or not name.isidentifier():
            return
        for user in (used.parent or self.table).mentioning(name):
            if user.kind not in (Kind.ASSERTION, Kind.FRIEND) and not user.decl.has(Flag.OUT_OF_LINE):
                yield user


def _uses(user: Symbol, used: Symbol) -> Iterator[_MemberUse]:
    signature, name = user.signature, used.decl.bare_name
    handed_out = [signature.type, *(base.type for base in signature.bases if base.access is not Access.PRIVATE)]
    others = [signature.value, *(parameter.default for parameter in signature.head or ())]
    others += [part for parameter in signature.parameters for part in (parameter.type, parameter.default)]
    for index, part in enumerate((*handed_out, *others)):
        tokens = plain(part or (), {})
        for start, end in names_in(tokens):
            stop = tokens.index(name, start) + 1 if name in tokens[start:end] else 0
            if stop and any(target.scope == used.scope for target in user.lookup(tokens[start:stop])):
                after = inside(tokens, stop)[1] if tokens[stop : stop + 1] == ("<",) else stop
                member = tokens[after + 1] if tokens[after : after + 1] == ("::",) else None
                yield _MemberUse(user, member, index < len(handed_out) and start <= 1)
