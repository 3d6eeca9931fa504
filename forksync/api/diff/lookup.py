"""Judges how an added or a removed name affects name lookup."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.declarations.attributes import deprecation_note
from forksync.api.diff.declarations.functions.overloads import Function, accepts, functions_of, indexed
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


def new_namespaces(symbol: Symbol, new: SymbolTable) -> list[str]:
    """Lists the namespaces that declare the symbol's name in the new tree and did not in the old one."""
    name = symbol.decl.bare_name
    known = set(symbol.table.homes.get(name, ()))
    return [] if symbol.parent else [scope for scope in new.homes.get(name, ()) if scope not in known]


def removed(symbol: Symbol, new: SymbolTable) -> Change:
    note = deprecation_note(symbol)
    message = f"this {symbol.kind} was removed" + (f"; its deprecation said {note}" if note else "")
    if scopes := new_namespaces(symbol, new):
        message = f"it moved to `{scopes[0] or '::'}`, and nothing is left in its place"
    return change_of(_REMOVED[symbol.kind], symbol, None, message)


def removed_specialisation(symbol: Symbol) -> Change:
    change = change_of("specialisation_removed", symbol, None, "this specialisation was removed")
    return replace(change, types=(plain(tokenize_printed(symbol.decl.text), {}), ()))


def compatible_addition(symbol: Symbol, message: str) -> Change:
    """Makes the change for a harmless addition. Its fingerprint tells it from upstream's addition of the same name."""
    return change_of("declaration_added", None, symbol, message, symbol.decl.value or symbol.decl.canonical)


def added_pure_virtual(symbol: Symbol) -> Change:
    return change_of("virtual_changed", None, symbol, "a new pure virtual function, which derived classes must define")


def added(declarations: Sequence[Symbol], old_class: Symbol | None, old: SymbolTable) -> Iterator[Change]:
    """Yields the change for a name that is new in its class or namespace."""
    symbol = declarations[0]
    if symbol.decl.has(Flag.FRIEND) and old.declared(symbol.namespace, symbol.decl.bare_name):
        return  # it was a free function
    # A using-declaration or a friend adds to what lookup finds, and hides nothing.
    may_hide = not any(other.kind is Kind.USING or other.decl.has(Flag.FRIEND) for other in declarations)
    if pure := next((other for other in declarations if other.is_pure_virtual), None):
        change: Change | None = added_pure_virtual(pure)
    elif old_class:
        change = _hidden_member(declarations, old_class) if may_hide else None
    else:
        change = _taken_name(symbol, old, may_hide)
    yield change or compatible_addition(symbol, f"a new {symbol.kind}")


def _taken_name(symbol: Symbol, old: SymbolTable, may_hide: bool) -> Change | None:
    name = symbol.decl.bare_name
    if symbol.is_internal or symbol.decl.has(Flag.OUT_OF_LINE):
        return None
    # What the same qualified name found before, through a using-directive.
    if may_hide:
        for rival in old.within(symbol.scope, [name]):
            if rival.symbol != symbol.symbol:
                message = f"programs that meant `{rival.symbol}` by this name no longer get it"
                return change_of("name_ambiguous", None, symbol, message)
    if not symbol.scope and name.isidentifier() and name[0] != "_" and _keeps_to_namespaces(old):
        return change_of("global_name_added", None, symbol, "a new name in the global namespace")
    return None


def _keeps_to_namespaces(table: SymbolTable) -> bool:
    return 2 * len(table.scopes.get("", ())) <= len(table.homes) > 0


def _hidden_member(declarations: Sequence[Symbol], old_class: Symbol) -> Change | None:
    symbol = declarations[0]
    inherited = old_class.inherited(symbol.decl.bare_name) if old_class.signature.bases else []
    hidden = [member for member in inherited if not member.is_private and not member.decl.has(Flag.FRIEND)]
    if not hidden:
        return None
    ours, theirs = functions_of(declarations), functions_of(hidden)
    lost = _first_uncallable(theirs, ours)
    if theirs and not lost and symbol.decl.has(Flag.VIRTUAL):
        return compatible_addition(symbol, "a new override")
    if theirs:
        harmless = not lost and _may_return_the_same(ours, theirs)
    else:
        harmless = not symbol.is_private and any(_may_repeat(member, symbol) for member in hidden)
    victim = lost.main if lost else hidden[0]
    message = f"this new member hides the inherited `{short(victim.symbol)}`"
    change = change_of("member_shadowed" if harmless else "member_hidden", None, symbol, message)
    # What is hidden decides whether this is API: a private member hides a public one all the same.
    return replace(change, before=declaration(victim), old=replace(victim, parent=symbol.parent))


def _first_uncallable(hidden: Sequence[Function], hiding: Sequence[Function]) -> Function | None:
    candidates = indexed(hiding, {})
    for was in hidden:
        if not any(accepts(now, was, ({}, {})) for now in candidates.matching(was.index_keys({}))):
            return was
    return None


def _may_return_the_same(ours: Sequence[Function], theirs: Sequence[Function]) -> bool:
    first, second = ({function.signature.canonical_result for function in side} for side in (ours, theirs))
    unknown = ("auto", "type-parameter", "decltype")
    return first == second or any(not type_ or any(word in type_ for word in unknown) for type_ in first | second)


def _may_repeat(inherited: Symbol, added: Symbol) -> bool:
    """Whether the new member means what the inherited one does, or may do so once its class is instantiated."""
    if inherited.kind is not added.kind or added.kind is Kind.FIELD:
        return False
    was, now = ((*member.signature.type, *(member.signature.value or ())) for member in (inherited, added))
    head = inherited.parent.signature.template_names if inherited.parent else set()
    return was == now or added.decl.name in now or bool(head and (head & set(was) or not inherited.decl.value))


def names_something_new(symbol: Symbol, tokens: Sequence[str], old: SymbolTable) -> bool:
    """Tells whether the tokens name something that base lacks, which no program written against base can pass."""
    tokens = plain(tokens, dict.fromkeys(symbol.signature.template_names, "$"))
    for start, end in names_in(tokens):
        if targets := symbol.lookup(tokens[start:end]):
            if not old.lookup(("::", *tokenize_printed(targets[0].symbol.partition("<")[0])), ""):
                return True
        elif any(word in symbol.table.homes and word not in old.homes for word in tokens[start:end]):
            return True
    return False


def added_specialisation(symbol: Symbol, sources: Sequence[Symbol], differs: bool) -> Change:
    """Judges a new specialisation. It may take instantiations from `sources`, with another interface if `differs`."""
    arguments = symbol.signature.arguments
    if not sources or names_something_new(symbol, arguments, sources[0].table):
        return compatible_addition(symbol, "a new specialisation")
    message = f"this new specialisation takes over instantiations with `<{show(plain(arguments, {}))}>`"
    change = change_of("specialisation_added" if differs else "specialisation_overlaps", None, symbol, message)
    return replace(change, before=declaration(sources[0]))
