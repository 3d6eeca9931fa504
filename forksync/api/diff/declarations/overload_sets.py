"""All the functions of one name, before and after."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import lookup
from forksync.api.diff.declarations import traits
from forksync.api.diff.declarations.attributes import compare_access
from forksync.api.diff.declarations.functions import compare_functions
from forksync.api.diff.declarations.overloads import Function, Names, accepts, functions_of, match
from forksync.api.diff.settings import Settings
from forksync.api.diff.untouched import untouched
from forksync.api.model.change import Change, change_of, declaration
from forksync.api.model.meaning import ParameterMap
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import tokenize


def compare_overload_sets(
    before: Sequence[Symbol],
    after: Sequence[Symbol],
    sides: tuple[SymbolTable, SymbolTable],
    naming: ParameterMap,
    settings: Settings,
) -> Iterator[Change]:
    old, new = functions_of(before), functions_of(after)
    names = dict(naming.old), dict(naming.new)
    matches = list(match(old, new, names))
    gone = [was for was, now in matches if was and not now]
    fresh, kept = [now for was, now in matches if now and not was], [now for was, now in matches if now and was]
    for was, now in matches:
        if was and now and naming.is_plain and untouched(was.entries, now.entries, settings):
            continue
        # What a special member's coming or going does to its class is judged with the class.
        special = any(one and traits.role(one) for one in (was, now))
        if was and now and not (special and (now.is_deleted or now.main.decl.access > was.main.decl.access)):
            yield from compare_access(was.main, now.main)
            # A default argument may give way to an overload without that parameter.
            served = any(
                one.meaning(names[1]) == (*was.meaning(names[0])[: was.signature.required], was.signature.qualifiers)
                for one in fresh
            )
            changes = compare_functions(was, now, naming, settings)
            yield from (one for one in changes if not (served and one.rule == "default_argument_removed"))
        if was and special and _does_something(was) and (now is None or now.signature.value == ("default",)):
            message = "the compiler's own version takes the place of its body"
            yield change_of("body_changed", was.main, now.main if now else None, message)
        elif was and not now and not special:
            yield from _removed(was, new, sides, names)
        elif now and not was and not special and not any(accepts(now, one, names) for one in gone):
            yield _added(now, old, kept, names)


def _does_something(function: Function) -> bool:
    definition = function.definition
    return bool(definition and function.signature.value is None and tokenize(definition.source)[-3:] != (")", "{", "}"))


def _removed(
    was: Function, others: Sequence[Function], sides: tuple[SymbolTable, SymbolTable], names: Names
) -> Iterator[Change]:
    entry = was.main
    if _changed_friendship(was, *sides):
        return
    if entry.decl.has(Flag.FRIEND):
        # Only argument-dependent lookup ever found it, and that may find a new function in an argument's namespace.
        name, (old, new) = entry.decl.name, sides
        grown = (one for one in new.homes.get(name, ()) if len(new.declared(one, name)) > len(old.declared(one, name)))
        free = functions_of([one for scope in grown for one in new.declared(scope, name) if one.kind is Kind.FUNCTION])
        generic = (one for one in free if one.signature.head and name.isidentifier())
        if heir := next(
            (one for one in generic if len(one.signature.parameters) == len(was.signature.parameters)), None
        ):
            yield change_of(
                "signature_widened", entry, heir.main, "this friend was removed; a template may take its calls"
            )
            return
    taker = next((one for one in others if accepts(one, was, names) and not entry.decl.has(Flag.VIRTUAL)), None)
    if was.is_deleted:
        yield change_of("compatible_change", entry, None, "this deleted overload was removed")
    elif entry.decl.has(Flag.SPECIALISATION) and others:
        yield change_of("specialisation_removed", entry, None, "this specialisation was removed")
    elif taker and (
        taker.signature.qualifiers == was.signature.qualifiers or taker.signature.type == was.signature.type
    ):
        yield change_of(
            "signature_widened", entry, taker.main, "this overload was removed, and another takes its calls"
        )
    else:
        found = lookup.removed(entry, sides[1])
        yield replace(found, message="this overload was removed") if others else found


def _changed_friendship(function: Function, old: SymbolTable, new: SymbolTable) -> bool:
    """Whether a friend lives on outside its class, or a free operator as a hidden friend."""
    entry, name = function.main, function.main.decl.name
    if entry.decl.has(Flag.FRIEND):
        outside = new.declared(entry.namespace, name)
        return len(outside) > len(old.declared(entry.namespace, name)) or bool(outside and not function.definition)
    if entry.parent or name.isidentifier():
        return False
    types = [token for one in function.signature.parameters for token in one.type if token in new.homes]
    owners = [one for type_ in types for one in new.lookup((type_,), entry.scope) if one.kind is Kind.CLASS]
    had = [one for type_ in types for one in old.lookup((type_,), entry.scope) if one.kind is Kind.CLASS]
    before, after = (sum(len(owner.members.get(name, ())) for owner in side) for side in (had, owners))
    return after > before


def _added(new: Function, old: Sequence[Function], kept: Sequence[Function], names: Names) -> Change:
    own, entry, types = new.signature, new.main, new.meaning(names[1])
    if own.value == ("0",):
        return lookup.added_pure_virtual(entry)
    if not old:
        return lookup.compatible_addition(entry, "a new function")
    if entry.decl.has(Flag.SPECIALISATION):
        return lookup.added_specialisation(entry, [one.main for one in old], differs=False)
    for other in kept:
        theirs, shared = other.meaning(names[1]), max(own.required, other.signature.required)
        comparable = own.head is None and other.signature.head is None and types[-1] == theirs[-1]
        alike = (
            a in (b, ("const", *b, "&")) or b == ("const", *a, "&")
            for a, b in zip(types[:shared], theirs, strict=False)
        )
        same_space = own.attributes & {"host", "device"} == other.signature.attributes & {"host", "device"}
        if comparable and same_space and shared < min(len(types), len(theirs)) and not other.is_deleted and all(alike):
            message = f"calls of `{declaration(other.main)}` match this new overload just as well"
            found = change_of("overload_ambiguous", None, entry, message)
            return replace(found, before=declaration(other.main), old=old[0].main)
    if new.is_deleted:
        return change_of("overload_added", None, entry, "calls that match this new, deleted overload no longer compile")
    rivals = [one for one in old if one.signature.required <= _most(new) and own.required <= _most(one)]
    written = [token for one in own.parameters for token in (*one.type, ",")]
    if rivals and not lookup.names_something_new(entry, written, old[0].main.side):
        return change_of("overload_added", None, entry, "this new overload may take calls from the others")
    if len(old) == 1 and entry.decl.name.isidentifier() and old[0].signature.head is None:
        return change_of("overload_added", None, entry, "this new overload makes the function's address ambiguous")
    return lookup.compatible_addition(entry, "a new overload")


def _most(function: Function) -> float:
    parameters = function.signature.parameters
    return float("inf") if any(one.pack for one in parameters) else len(parameters)
