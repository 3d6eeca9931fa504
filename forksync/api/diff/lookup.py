"""What a name that came or went does to lookup."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.declarations.overloads import accepts, functions_of
from forksync.api.model.change import Change, change_of, declaration, short
from forksync.api.model.printed import names_in, plain, show
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import tokenize_printed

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
}


def removed(entry: Symbol, new: SymbolTable) -> Change:
    name = entry.decl.bare_name
    arrivals = [scope for scope in new.homes.get(name, ()) if scope not in entry.side.homes.get(name, ())]
    moved = f"it moved to `{arrivals[0] or '::'}`, and nothing is left in its place" if arrivals else ""
    return change_of(
        _REMOVED[entry.kind], entry, None, (entry.parent is None and moved) or f"this {entry.kind} was removed"
    )


def compatible_addition(entry: Symbol, message: str) -> Change:
    """Its mark lets the same addition be told from another of that name, when upstream makes one too."""
    return change_of("declaration_added", None, entry, message, entry.decl.value or entry.decl.canonical)


def added_pure_virtual(entry: Symbol) -> Change:
    return change_of("virtual_changed", None, entry, "a new pure virtual function, which derived classes must define")


def added(entries: Sequence[Symbol], owner: Symbol | None, old: SymbolTable) -> Iterator[Change]:
    """A name that is new in its scope. `owner` is the class as it was."""
    entry, name = entries[0], entries[0].decl.bare_name
    if entry.decl.has(Flag.FRIEND) and old.declared(entry.namespace, name):
        return  # it was a free function
    pure = next((one for one in entries if one.kind is Kind.FUNCTION and one.signature.value == ("0",)), None)
    opens = any(one.kind is Kind.USING or one.decl.has(Flag.FRIEND) for one in entries)
    inherited = owner.inherited(name) if owner and not opens and owner.signature.bases else []
    hidden = [one for one in inherited if not one.is_private and not one.decl.has(Flag.FRIEND)]
    visible = owner is None and not entry.is_internal and not entry.decl.has(Flag.OUT_OF_LINE)
    # What the same qualified name found before, through a using-directive.
    rivals = (
        [one for one in old.within(entry.scope, [name]) if one.symbol != entry.symbol] if visible and not opens else []
    )
    if pure:
        yield added_pure_virtual(pure)
    elif hidden:
        yield _hiding(entries, hidden)
    elif rivals:
        message = f"programs that meant `{rivals[0].symbol}` by this name no longer get it"
        yield change_of("name_ambiguous", None, entry, message)
    elif visible and not entry.scope and name.isidentifier() and name[0] != "_" and _keeps_to_namespaces(old):
        yield change_of("global_name_added", None, entry, "a new name in the global namespace")
    else:
        yield compatible_addition(entry, f"a new {entry.kind}")


def _keeps_to_namespaces(side: SymbolTable) -> bool:
    return 2 * len(side.scopes.get("", ())) <= len(side.homes) > 0


def _hiding(entries: Sequence[Symbol], hidden: Sequence[Symbol]) -> Change:
    entry, rule = entries[0], "member_hidden"
    ours, theirs = (functions_of([one for one in side if one.kind is Kind.FUNCTION]) for side in (entries, hidden))
    lost = [one for one in theirs if not any(accepts(own, one, ({}, {})) for own in ours)]
    if ours and theirs and not lost:
        returns = [{one.canonical[0] for one in side} for side in (ours, theirs)]
        generic = any(not one or "auto" in one or "type-parameter" in one for one in returns[0] | returns[1])
        if entry.decl.has(Flag.VIRTUAL):
            return compatible_addition(entry, "a new override")
        rule = "member_shadowed" if generic or returns[0] == returns[1] else rule
    elif not theirs and not entry.is_private and any(_may_repeat(one, entry) for one in hidden):
        rule = "member_shadowed"
    victim = lost[0].main if lost else hidden[0]
    found = change_of(rule, None, entry, f"this new member hides the inherited `{short(victim.symbol)}`")
    # What is hidden decides whether this is API: a private member hides a public one all the same.
    return replace(found, before=declaration(victim), old=replace(victim, parent=entry.parent))


def _may_repeat(inherited: Symbol, own: Symbol) -> bool:
    """Whether the new member means what the inherited one does, or may do so once its class is instantiated."""
    if inherited.kind is not own.kind or own.kind is Kind.FIELD:
        return False
    was, now = ((*one.signature.type, *(one.signature.value or ())) for one in (inherited, own))
    head = {one.name for one in inherited.parent.signature.head or ()} if inherited.parent else set()
    return was == now or own.decl.name in now or bool(head and (head & set(was) or not inherited.decl.value))


def names_something_new(entry: Symbol, tokens: Sequence[str], old: SymbolTable) -> bool:
    """No program written against base can pass a type that base lacks."""
    words = plain(tokens, {one.name: "$" for one in entry.signature.head or ()})
    for start, end in names_in(words):
        found = entry.side.lookup(words[start:end], entry.parent or entry.scope)[:1]
        unseen = not found and any(word in entry.side.homes and word not in old.homes for word in words[start:end])
        if unseen or any(not old.lookup(("::", *tokenize_printed(one.symbol.partition("<")[0])), "") for one in found):
            return True
    return False


def added_specialisation(entry: Symbol, sources: Sequence[Symbol], differs: bool) -> Change:
    """`sources`: what it may take instantiations from. `differs`: it gives them another interface."""
    if not sources or names_something_new(entry, entry.signature.arguments, sources[0].side):
        return compatible_addition(entry, "a new specialisation")
    message = f"this new specialisation takes over instantiations with `<{show(plain(entry.signature.arguments, {}))}>`"
    found = change_of("specialisation_added" if differs else "specialisation_overlaps", None, entry, message)
    return replace(found, before=declaration(sources[0]))
