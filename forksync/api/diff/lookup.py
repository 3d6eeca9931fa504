"""What a name that came or went does to lookup."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from forksync.api.change import Change, change_of, declaration
from forksync.api.diff.overloads import Function, accepts, functions_of
from forksync.api.printed import plain, show
from forksync.api.side import Entry, Side
from forksync.api.snapshot import CONSTRUCTOR, DESTRUCTOR, Flag, Kind

_REMOVED = {
    Kind.CLASS: "class_removed",
    Kind.ENUM: "class_removed",
    Kind.ENUMERATOR: "enumerator_removed",
    Kind.FUNCTION: "function_removed",
    Kind.GUIDE: "deduction_guide_changed",
    Kind.FIELD: "field_removed",
    Kind.VARIABLE: "variable_removed",
    Kind.ALIAS: "alias_removed",
    Kind.CONCEPT: "alias_removed",
    Kind.FRIEND: "friend_removed",
}


def removed(entry: Entry, new: Side, old: Side) -> Change:
    message, name = f"this {entry.kind} was removed", entry.decl.bare_name
    if entry.parent is None:
        arrivals = [scope for scope in new.homes.get(name, ()) if scope not in old.homes.get(name, ())]
        message = f"it moved to `{arrivals[0] or '::'}`, and nothing is left in its place" if arrivals else message
    return change_of(_REMOVED.get(entry.kind, "using_removed"), entry, None, message)


def added(entries: Sequence[Entry], owner: Entry | None, old: Side) -> Change:
    """A name that is new in its scope. `owner` is the class as it was."""
    entry = entries[0]
    name = entry.decl.bare_name
    if owner and entry.parent and name not in (CONSTRUCTOR, DESTRUCTOR, "operator="):
        if pure := next((one for one in entries if one.kind is Kind.FUNCTION and one.signature.value == ("0",)), None):
            return change_of(
                "virtual_changed", None, pure, "a new pure virtual function: classes that derive must define it"
            )
        if not any(one.kind is Kind.USING or one.decl.has(Flag.FRIEND) for one in entries):
            if hidden := [one for one in owner.inherited(name) if not one.is_private and not one.decl.has(Flag.FRIEND)]:
                return _hiding(entries, hidden)
    if owner is None and not entry.is_internal and not entry.decl.has(Flag.OUT_OF_LINE):
        if rival := _rival(entry, old):
            return change_of(
                "name_ambiguous", None, entry, f"programs that meant `{rival.symbol}` by this name no longer get it"
            )
        if (
            not entry.scope
            and name.isidentifier()
            and any(old.homes.get(one) != [""] for one in old.homes)
            and old.namespaces
        ):
            return change_of("global_name_added", None, entry, "a new name in the global namespace")
    return change_of("declaration_added", None, entry, f"a new {entry.kind}")


def _hiding(entries: Sequence[Entry], hidden: Sequence[Entry]) -> Change:
    entry, rule = entries[0], "member_hidden"
    ours, theirs = (functions_of([one for one in side if one.kind is Kind.FUNCTION]) for side in (entries, hidden))
    lost = [one for one in theirs if not any(accepts(own, one, ({}, {})) for own in ours)]
    if ours and theirs and not lost:
        rule = "declaration_added" if entry.decl.has(Flag.VIRTUAL) else "member_shadowed"
    elif (
        not theirs
        and any(one.kind is entry.kind and _same_meaning(one, entry) for one in hidden)
        and not entry.is_private
    ):
        rule = "member_shadowed"
    victim = lost[0].main if lost else hidden[0]
    found = change_of(rule, None, entry, f"this new member hides the inherited `{victim.symbol}`")
    # A private member hides a public one all the same.
    return replace(found, before=declaration(victim), old=replace(victim, parent=entry.parent))


def _same_meaning(inherited: Entry, own: Entry) -> bool:
    """Whether the new member repeats the inherited one, or may do so once its class is instantiated."""
    written = (*own.signature.type, *(own.signature.value or ()))
    same = (inherited.signature.type, inherited.signature.value) == (own.signature.type, own.signature.value)
    return (
        (same and own.kind is not Kind.FIELD)
        or own.decl.name in written
        or (inherited.parent is not None and bool(inherited.parent.signature.head) and own.kind is not Kind.FIELD)
    )


def _rival(entry: Entry, old: Side) -> Entry | None:
    """What the same qualified name found before, through a using-directive."""
    found = [one for one in old.within(entry.scope, [entry.decl.bare_name]) if one.symbol != entry.symbol]
    return found[0] if found and entry.kind is not Kind.USING else None


def added_overload(new: Function, old: Sequence[Function], names: tuple[dict[str, str], dict[str, str]]) -> Change:
    own, types = new.signature, new.meaning(names[1])
    if own.value == ("0",):
        return change_of(
            "virtual_changed", None, new.main, "a new pure virtual function: classes that derive must define it"
        )
    for other in old:
        theirs, shared = other.meaning(names[0]), max(own.required, other.signature.required)
        plain_functions = own.head is None and other.signature.head is None and types[-1] == theirs[-1]
        if plain_functions and shared < min(len(types), len(theirs)) and not other.is_deleted:
            if all(
                a == b or ("const", *a, "&") == b or a == ("const", *b, "&")
                for a, b in zip(types[:shared], theirs, strict=False)
            ):
                message = f"calls of `{declaration(other.main)}` match this new overload just as well"
                found = change_of("overload_ambiguous", None, new.main, message)
                return replace(found, before=declaration(other.main), old=other.main)
    if new.is_deleted:
        return change_of(
            "overload_added", None, new.main, "calls that match this new, deleted overload best no longer compile"
        )
    sole = len(old) == 1 and new.main.decl.name.isidentifier() and old[0].signature.head is None
    rivals = [one for one in old if one.signature.required <= len(own.parameters) and own.required <= _most(one)]
    if sole or (
        rivals and not _names_something_new(new.main, [t for one in own.parameters for t in one.type], old[0].main.side)
    ):
        effect = "may take calls from the others" if rivals else "makes the function's address ambiguous"
        return change_of("overload_added", None, new.main, f"this new overload {effect}")
    return change_of("declaration_added", None, new.main, "a new overload")


def _most(function: Function) -> int:
    return 1000 if any(one.pack for one in function.signature.parameters) else len(function.signature.parameters)


def _names_something_new(entry: Entry, tokens: Sequence[str], old: Side) -> bool:
    """No program written against base can pass a type that base lacks."""
    own = {one.name for one in entry.signature.head or ()}
    return any(token in entry.side.homes and token not in old.homes and token not in own for token in tokens)


def added_specialisation(entry: Entry, others: Sequence[Entry], old: Side, differs: bool, overlaps: bool) -> Change:
    """`differs`: its interface is not that of what it takes over from. `overlaps`: a sibling may match too."""
    arguments = f"`<{show(plain(entry.signature.arguments, {}))}>`"
    if _names_something_new(entry, entry.signature.arguments, old) or not others or not (differs or overlaps):
        return change_of("declaration_added", None, entry, "a new specialisation")
    rule = "specialisation_added" if differs else "specialisation_overlaps"
    found = change_of(rule, None, entry, f"this new specialisation takes over instantiations with {arguments}")
    return replace(found, before=declaration(others[0]))


def compare_usings(
    old: Sequence[Entry], new: Sequence[Entry], same: Callable[[Entry, Entry], bool]
) -> Iterator[Change]:
    """Using-declarations, using-directives, namespace aliases and friends of one name."""
    gone = [one for one in old if not any(same(one, other) for other in new)]
    fresh = [one for one in new if not any(same(other, one) for other in old)]
    for one in gone:
        if fresh and one.kind is not Kind.FRIEND and len(gone) == 1:
            message = f"it brings in `{show(fresh[0].signature.type)}` now, not `{show(one.signature.type)}`"
            yield change_of("using_retargeted", one, fresh[0], message, show(fresh[0].signature.type))
        else:
            what = (
                "its inherited constructors are gone"
                if one.decl.name == CONSTRUCTOR
                else f"this {one.kind} was removed"
            )
            yield change_of(_REMOVED.get(one.kind, "using_removed"), one, None, what, one.decl.text)
    for one in fresh if not gone else ():
        if one.kind is Kind.USING_NAMESPACE and not one.is_internal:
            rule = "global_name_added" if not one.scope else "declaration_added"
            yield change_of(rule, None, one, "a new using-directive", one.decl.text)
