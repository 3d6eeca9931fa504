"""A class's fields and special members, as it declares them."""

from forksync.api.diff.declarations.functions.overloads import Function, functions_of
from forksync.api.model.frozen import Ability
from forksync.api.model.printed import plain
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Decl, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find

DEFAULT, COPY, MOVE, COPY_ASSIGN, MOVE_ASSIGN, DESTROY = Ability


def fields_of(owner: Symbol) -> list[Decl]:
    """Lists a class's fields in order. An unnamed union counts as its first member."""
    fields = []
    for decl, following in zip(owner.decl.members, (*owner.decl.members[1:], None), strict=False):
        if decl.kind is Kind.FIELD and decl.name:
            fields.append(decl)
        elif decl.kind is Kind.CLASS and not decl.name and not (following and "(unnamed" in following.text):
            inner = [member for member in decl.members if member.kind is Kind.FIELD]
            fields += inner[:1] if decl.text.startswith("union") else inner
    return fields


def role(function: Function) -> Ability | None:
    """Tells which special member the function is, or gives None for an ordinary function."""
    own, symbol = function.signature, function.main
    name = symbol.decl.name
    if symbol.parent is None or name not in (CONSTRUCTOR, DESTRUCTOR, "operator="):
        return None
    if name == DESTRUCTOR or (name == CONSTRUCTOR and not own.parameters and own.head is None):
        return DESTROY if name == DESTRUCTOR else DEFAULT
    if own.head is not None or own.required != 1:
        return None
    type_ = tuple(token for token in plain(own.parameters[0].type, {}) if token != "const")
    reference = type_[-1] if type_[-1] in ("&", "&&") else ""
    named = type_[: -1 if reference else None]
    at = find(named, "<")
    arguments = named[at + 1 : -1] if at is not None else None
    own_arguments = plain(symbol.parent.signature.own_arguments, {})
    if named[:at][-1] != symbol.parent.decl.bare_name or arguments not in (None, own_arguments):
        return None
    if name == CONSTRUCTOR:
        return {"&": COPY, "&&": MOVE}.get(reference)
    return MOVE_ASSIGN if reference == "&&" else COPY_ASSIGN


def special_members(owner: Symbol) -> dict[Ability, Function]:
    named = (owner.members.get(name, ()) for name in (CONSTRUCTOR, DESTRUCTOR, "operator="))
    functions = (function for symbols in named for function in functions_of(symbols))
    return {ability: function for function in functions if (ability := role(function))}


def why_not_aggregate(owner: Symbol) -> str | None:
    """Gives the reason why the class is not an aggregate in C++17, or None if it is one."""
    for member in owner.members.get(CONSTRUCTOR, ()):
        if member.kind is Kind.USING or member.signature.value is None or member.signature.explicit != ("false",):
            return "it has a constructor"
    if any(member.access != Access.PUBLIC for member in fields_of(owner)):
        return "it has a field that is not public"
    if any(member.has(Flag.VIRTUAL) for member in owner.decl.members):
        return "it has virtual members"
    hidden = any(base.virtual or base.access is not Access.PUBLIC for base in owner.signature.bases)
    return "it has a base that is virtual or not public" if hidden else None
