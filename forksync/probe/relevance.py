"""Leaves out the edits that no question to a compiler could tell anything about. Their changes keep their levels."""

from collections.abc import Iterator

from forksync.api.diff.declarations.functions.bodies import body_of
from forksync.api.model.change import Change, Effect, head_text
from forksync.api.model.frozen import Fact
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import mentions
from forksync.probe.edits import EditedName, is_worked_out
from forksync.probe.instances.samples import is_large
from forksync.probe.verdicts.evidence import is_certain, is_open

_ADDITIONS = ("declaration_added", "global_name_added")


def is_worth_probing(edit: EditedName, old: SymbolTable, new: SymbolTable) -> bool:
    if not edit.changes:
        return not (_is_switched(edit) or _only_changed_headers(edit, old, new))
    inert = [change for change in edit.changes if _is_inert(change, old)]
    told = {name for change in inert if change.entry for name in _names_around(change.entry)}
    edit.inert = inert
    edit.members -= told - {name for c in edit.changes if c not in inert and c.entry for name in _names_around(c.entry)}
    if len(inert) == len(edit.changes) and (not edit.old or (not edit.members and _keeps_its_heads(edit))):
        return False
    is_class = bool(edit.old and edit.new) and edit.old[0].kind is Kind.CLASS
    return is_class or not is_settled(edit)


def is_settled(edit: EditedName) -> bool:
    """Tells whether the edit has a certain error, and no change outside a body that still needs a probe."""
    is_open_still = any(is_open(change) and change.effect is not Effect.BODY for change in edit.changes)
    return any(map(is_certain, edit.changes)) and not is_open_still


def reaches_its_users(edit: EditedName) -> bool:
    """Tells whether the edit's harm may show only in its users. A redefined public declaration is probed directly."""
    if any(map(is_certain, edit.changes)):
        return False
    others = (c for c in edit.changes if c not in edit.inert and (c.effect is Effect.ADDED or not (c.old and c.new)))
    # A new member shows in the questions about its class.
    is_new = edit.adds_a_conversion or any(change.entry and not change.entry.parent for change in others)
    return edit.is_internal or not edit.changes or is_new or not _keeps_its_bases(edit)


def _keeps_its_bases(edit: EditedName) -> bool:
    return [symbol.signature.bases for symbol in edit.old] == [symbol.signature.bases for symbol in edit.new]


def _is_switched(edit: EditedName) -> bool:
    """Tells whether the text is unchanged and only other `#if` branches are taken. The macro has its own finding."""
    return edit.tokens[0] != edit.tokens[1] and [s.written for s in edit.old] == [s.written for s in edit.new]


def _only_changed_headers(edit: EditedName, old: SymbolTable, new: SymbolTable) -> bool:
    """Tells whether a lone variable, alias or enum only moved. Order matters only to overloads and specialisations."""
    before, after = old.declared(*edit.name), new.declared(*edit.name)
    if len(before) != 1 or len(after) != 1 or (edit.old and edit.new):
        return False
    return before[0].kind in (Kind.VARIABLE, Kind.ALIAS, Kind.ENUM) and before[0].decl.text == after[0].decl.text


def _is_inert(change: Change, old: SymbolTable) -> bool:
    return (
        Fact.BECAME_CONSTEXPR in change.fingerprints
        or _adds_an_unused_word(change, old)
        or _shows_only_when_run(change)
    )


def _adds_an_unused_word(change: Change, old: SymbolTable) -> bool:
    """Tells whether the change adds a name that no header of base mentions, which can hide or rival nothing."""
    symbol = change.new
    if symbol is None or change.rule not in _ADDITIONS or symbol.kind is Kind.FIELD or symbol.decl.has(Flag.VIRTUAL):
        return False
    name = symbol.decl.bare_name
    return name.isidentifier() and name not in old.names


def _shows_only_when_run(change: Change) -> bool:
    """Tells whether a changed body is beyond probes: never evaluated, and no template or too slow to instantiate."""
    was, now = change.old, change.new
    if change.effect is not Effect.BODY or not was or not now or was.kind is not Kind.FUNCTION:
        return False
    if any(mentions(body_of(function), "asm") for function in (was, now)):
        return True
    return not is_worked_out(was) and (not was.is_templated or is_large(was))


def _keeps_its_heads(edit: EditedName) -> bool:
    before, after = (
        [s.decl.canonical if s.kind is Kind.FUNCTION else head_text(s) for s in side] for side in (edit.old, edit.new)
    )
    return before == after and [*map(_fields, edit.old)] == [*map(_fields, edit.new)]


def _fields(class_: Symbol) -> list[str]:
    return [member.name for member in class_.decl.members if member.kind is Kind.FIELD]


def _names_around(symbol: Symbol) -> Iterator[str]:
    """Yields a member's name, and the names of the nested classes around it."""
    while symbol.parent:
        yield symbol.decl.bare_name
        symbol = symbol.parent
