"""Implicit special members, and the properties of a class that follow from its members."""

from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from forksync.api.diff.declarations.functions.overloads import Function, functions_of
from forksync.api.model.frozen import Ability, NonTrivial
from forksync.api.model.printed import plain
from forksync.api.model.signature import without_top_const
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Decl, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find

ABILITIES = DEFAULT, COPY, MOVE, COPY_ASSIGN, MOVE_ASSIGN, DESTROY = tuple(Ability)
_MOVE_ONLY = ("std::unique_ptr<", "std::thread", "std::future<", "std::basic_ofstream<", "std::basic_ifstream<")
_PINNED = ("std::mutex", "std::atomic<", "std::condition_variable", "std::recursive_mutex")
_OWNERS = (
    "basic_string<",
    "string",
    "vector<",
    "map<",
    "set<",
    "list<",
    "deque<",
    "function<",
    "shared_ptr<",
    "unordered_",
)
_MAX_DEPTH = 4
T = TypeVar("T")


def fields_of(owner: Symbol) -> list[Decl]:
    """In order. An unnamed union counts as its first member."""
    found = []
    for decl, following in zip(owner.decl.members, (*owner.decl.members[1:], None), strict=False):
        if decl.kind is Kind.FIELD and decl.name:
            found.append(decl)
        elif decl.kind is Kind.CLASS and not decl.name and not (following and "(unnamed" in following.text):
            inner = [one for one in decl.members if one.kind is Kind.FIELD]
            found += inner[:1] if decl.text.startswith("union") else inner
    return found


def role(function: Function) -> Ability | None:
    """Which special member it is, if any."""
    own, entry = function.signature, function.main
    name = entry.decl.name
    if entry.parent is None or name not in (CONSTRUCTOR, DESTRUCTOR, "operator="):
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
    own_arguments = plain(entry.parent.signature.own_arguments, {})
    if named[:at][-1] != entry.parent.decl.bare_name or arguments not in (None, own_arguments):
        return None
    if name == CONSTRUCTOR:
        return {"&": COPY, "&&": MOVE}.get(reference)
    return MOVE_ASSIGN if reference == "&&" else COPY_ASSIGN


def special_members(owner: Symbol) -> dict[Ability, Function]:
    named = (owner.members.get(name, ()) for name in (CONSTRUCTOR, DESTRUCTOR, "operator="))
    functions = (one for entries in named for one in functions_of(entries))
    return {found: one for one in functions if (found := role(one))}


def _parts(owner: Symbol, depth: int) -> list[tuple[Symbol | None, list[Symbol]]]:
    """Each field, and each base as None, with its class if the tree defines it in one way only."""
    fields = [owner.member(decl) for decl in fields_of(owner)]
    types = [(one, without_top_const(one.signature.type)) for one in fields]
    found = [
        (one, owner.classes_named(type_)) for one, type_ in (*types, *((None, b.type) for b in owner.signature.bases))
    ]
    return [
        (one, classes if len(classes) == 1 and depth < _MAX_DEPTH and classes[0].decl is not owner.decl else [])
        for one, classes in found
    ]


def _remembered(compute: Callable[[Symbol, int], T]) -> Callable[[Symbol, int], T]:
    """A class can be a part of another in very many ways."""
    known: WeakKeyDictionary[Symbol, dict[int, T]] = WeakKeyDictionary()

    def recall(owner: Symbol, depth: int) -> T:
        by_depth = known.setdefault(owner, {})
        if depth not in by_depth:
            by_depth[depth] = compute(owner, depth)
        return by_depth[depth]

    return recall


@_remembered
def abilities(owner: Symbol, depth: int) -> set[Ability]:
    """What a program can do with the class."""
    implicit = set(ABILITIES)
    for field, classes in _parts(owner, depth):
        lacking = {
            lack
            for one in classes
            for lack in set(ABILITIES) - abilities(one, depth + 1)
            if field or not _protects(one)
        }
        type_ = field.signature.type if field else ()
        canonical = field.decl.canonical if field else ""
        if type_ and (type_[-1] in ("&", "&&") or without_top_const(type_) != type_):
            lacking |= {COPY_ASSIGN, MOVE_ASSIGN} | (set() if classes and type_[-1] != "&" else {DEFAULT})
        if canonical.startswith(_MOVE_ONLY + _PINNED) and not canonical.endswith(("*", "&")):
            lacking |= {COPY, COPY_ASSIGN} | ({MOVE, MOVE_ASSIGN} if canonical.startswith(_PINNED) else set())
        implicit -= lacking - ({DEFAULT} if field and field.signature.value else set())
    declared = special_members(owner)
    constructors = functions_of(owner.members.get(CONSTRUCTOR, ()))

    def usable(function: Function, ability: Ability) -> bool:
        defaulted = function.signature.value == ("default",)
        return (
            not function.is_deleted
            and function.main.decl.access == Access.PUBLIC
            and (not defaulted or ability in implicit)
        )

    found = {ability for ability, function in declared.items() if usable(function, ability)}
    if any(usable(one, DEFAULT) and not one.signature.required for one in constructors) or (
        not constructors and DEFAULT in implicit
    ):
        found.add(DEFAULT)
    moves = {MOVE, MOVE_ASSIGN} & declared.keys()
    found |= {one for one in (COPY, COPY_ASSIGN) if one in implicit and one not in declared and not moves}
    found |= {DESTROY} - declared.keys()
    for move, copy in ((MOVE, COPY), (MOVE_ASSIGN, COPY_ASSIGN)):
        if move not in declared and (copy in found or (move in implicit and not declared.keys() - {DEFAULT})):
            found.add(move)
    return found


def _protects(base: Symbol) -> bool:
    return any(one.main.decl.access == Access.PROTECTED for one in special_members(base).values())


@_remembered
def why_not_trivially_copyable(owner: Symbol, depth: int) -> NonTrivial | None:
    if any(one.has(Flag.VIRTUAL) for one in owner.decl.members) or any(base.virtual for base in owner.signature.bases):
        return NonTrivial(virtual=True)
    for ability, function in special_members(owner).items():
        if ability != DEFAULT and function.signature.value is None:
            return NonTrivial(special_member=ability)
    for field, classes in _parts(owner, depth):
        canonical = field.decl.canonical.removeprefix("const ") if field else ""
        owns = canonical.startswith((*_MOVE_ONLY, *(f"std::{name}" for name in _OWNERS))) and canonical[-1] not in "*&"
        if owns or any(why_not_trivially_copyable(one, depth + 1) for one in classes):
            return NonTrivial(field=field.decl.name if field else "")
    return None


def why_not_aggregate(owner: Symbol) -> str | None:
    """By the rules of C++17."""
    for one in owner.members.get(CONSTRUCTOR, ()):
        if one.kind is Kind.USING or one.signature.value is None or one.signature.explicit != ("false",):
            return "it has a constructor"
    if any(one.access != Access.PUBLIC for one in fields_of(owner)):
        return "it has a field that is not public"
    if any(one.has(Flag.VIRTUAL) for one in owner.decl.members):
        return "it has virtual members"
    hidden = any(base.virtual or base.access is not Access.PUBLIC for base in owner.signature.bases)
    return "it has a base that is virtual or not public" if hidden else None
