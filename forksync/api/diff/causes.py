"""One cause, one change: folds together what follows from the same edit, and drops what was not really compared."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.exposure import Exposure
from forksync.api.diff.preprocessor.macros import definitions
from forksync.api.model.change import Change, Effect, Subject, body_start, declaration, short
from forksync.api.model.printed import names_in, plain
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import split
from forksync.cxx.tokens import mentions, tokenize, tokenize_printed

_QUIET = ("compatible_change", "declaration_added", "macro_added")
_NAMING_A_TYPE = (
    *("base_changed", "alias_target_changed", "parameter_type_changed", "return_type_changed", "field_changed"),
    "definition_rewritten",
    *("variable_type_changed", "template_default_changed", "specialisation_removed", "specialisation_pattern_changed"),
)
_UNNAMEABLE, _TYPES = ("class_removed", "template_changed", "kind_changed"), (Kind.CLASS, Kind.ENUM)
_ALWAYS_PUBLIC = ("wrapper_mismatch", "body_changed", "backend_stub", "member_hidden")


def without_the_unparsed(changes: Iterable[Change], old: SymbolTable, new: SymbolTable) -> Iterator[Change]:
    """What the compiler could not make sense of is not compared. It is never removed or changed."""
    for change in changes:
        was, now = change.old, change.new
        if any(one and _is_tainted(one) for one in (was, now)):
            continue
        if was and not now and was.path in new.errors and _is_still_written(was, new):
            continue
        if now and not was and now.path in old.errors and _is_still_written(now, old):
            continue
        yield change


def _is_tainted(entry: Symbol) -> bool:
    if entry.decl.has(Flag.INVALID) and entry.kind is not Kind.CLASS:
        return True
    if entry.path not in entry.side.errors:
        return False
    first, last = entry.lines
    if entry.kind in (Kind.FUNCTION, Kind.CLASS):
        last = first + entry.source.count("\n", 0, max(body_start(entry.source, entry.kind is Kind.FUNCTION) - 1, 0))
        last -= last > first and entry.source.split("\n")[last - first].lstrip().startswith("{")
    errors = (one for one in entry.side.errors[entry.path] if first <= one.line <= last)
    return any(not _in_body(entry, one.message) for one in errors)


def _in_body(entry: Symbol, message: str) -> bool:
    """For a function on one line, whether the name that an error quotes stands in its body only."""
    quoted = re.search(r"'(\w+)'", message)
    head = entry.source[: body_start(entry.source, True)]
    return entry.kind is Kind.FUNCTION and head != entry.source and not (quoted and mentions(head, quoted[1]))


def _is_still_written(entry: Symbol, other: SymbolTable) -> bool:
    view = other.tree.views.get(entry.path)
    text = " ".join(view.text.split()) if view else ""
    name = re.escape(entry.decl.bare_name)
    declared = rf"\b(?:using|struct|class|enum)\s+{name}\b|[\w>*&] {name} ?[=;]"
    return declaration(entry).removesuffix(" ...") in text or (
        entry.kind is not Kind.FUNCTION and bool(re.search(declared, text))
    )


def without_consequences(
    changes: Sequence[Change], old: SymbolTable, new: SymbolTable, across_backends: bool
) -> Iterator[Change]:
    """Drops what only repeats a changed macro, constant or alias, or a removed class or header."""
    macros = {one.symbol for one in changes if one.subject is Subject.MACRO and one.rule != "macro_added"}
    named = {
        one.entry.decl.bare_name
        for one in changes
        if one.entry and not one.entry.is_internal and one.rule not in (*_QUIET, "body_changed")
    }
    removed = {
        one.old
        for one in changes
        if one.rule in ("class_removed", "alias_removed") and one.old and not one.old.is_internal
    }
    unnameable = {one.symbol for one in changes if one.rule in _UNNAMEABLE and one.old and one.old.kind in _TYPES}
    headers = {(one.path, one.effect) for one in changes if one.rule in ("header_removed", "header_added")}
    for change in changes:
        was, now = change.old, change.new
        if was and now and was.written.split() == now.written.split():
            words = set(tokenize(was.written))
            through_a_macro = macros & words and not across_backends and change.rule != "access_narrowed"
            through_a_name = change.rule == "layout_changed" and named & words - {was.decl.bare_name}
            if through_a_macro or through_a_name:
                continue
        if was and change.rule in _NAMING_A_TYPE and _named_a_removed_type(was, now, removed):
            continue
        if was and was.parent and _lies_in_a_specialisation_for(was.parent, unnameable):
            continue
        if change.indirect and was and (set(tokenize(was.decl.text)) - {was.decl.bare_name}) & (named | macros):
            continue
        if change.subject is Subject.MACRO and not across_backends and _follows_a_macro(change, old, new, macros):
            continue
        whole = change.effect is Effect.REMOVED or change.rule in _QUIET
        if whole and (change.path, change.effect) in headers and change.subject is not Subject.HEADER:
            continue
        yield change


def _named_a_removed_type(was: Symbol, now: Symbol | None, removed: Collection[Symbol]) -> bool:
    tokens = plain(tokenize_printed(was.decl.text), {})
    dropped = {one.decl.bare_name for one in removed} - set(tokenize_printed(now.decl.text) if now else ())
    names = (
        tokens[start : at + 1] for start, end in names_in(tokens) for at in range(start, end) if tokens[at] in dropped
    )
    symbols = {one.symbol for one in removed}
    return any(one.symbol in symbols for name in names for one in was.side.lookup(name, was.parent or was.scope))


def _lies_in_a_specialisation_for(owner: Symbol, types: Collection[str]) -> bool:
    """No program can reach a specialisation for a type that is gone, so what became of its members is no news."""
    patterns = split(plain(owner.signature.arguments, {})) if types and owner.decl.has(Flag.SPECIALISATION) else []
    names = (one[slice(*span)] for one in patterns if (span := next(names_in(one), None)))
    found = (one for name in names for one in owner.side.lookup(name, owner.parent or owner.scope))
    return any(one.symbol in types for one in found) or bool(
        owner.parent and _lies_in_a_specialisation_for(owner.parent, types)
    )


def _follows_a_macro(change: Change, old: SymbolTable, new: SymbolTable, changed: set[str]) -> bool:
    """Whether a macro is defined as it always was, under a guard that tests another that has changed."""
    before, after = (definitions(side.tree.headers.get(change.path), change.symbol) for side in (old, new))
    tested = {word for _, guards in after for guard in guards for word in guard}
    return before == after and bool(tested & changed - {change.symbol})


def with_exposure(changes: Sequence[Change], old: SymbolTable, new: SymbolTable) -> Iterator[Change]:
    """A change of something internal is reported at the public name that exposes it, else only as a changed view."""
    exposures = Exposure(old), Exposure(new)
    reported = {one.symbol for one in changes if one.entry and not one.entry.is_internal and one.rule not in _QUIET}
    for change in changes:
        entry = change.entry
        if entry is None or not entry.is_internal or change.rule in _ALWAYS_PUBLIC:
            yield change
        elif change.rule in _QUIET or (change.effect is Effect.ADDED and change.rule != "specialisation_added"):
            if not entry.is_private and (entry.parent is None or change.rule not in _QUIET):
                yield replace(change, rule="declaration_added" if change.effect is Effect.ADDED else change.rule)
        elif entry.parent and entry.parent.symbol in reported and entry.kind is Kind.FIELD:
            continue  # what it does to its class has been said
        elif exposer := _exposer(change, *exposures):
            if exposer.symbol not in reported:
                yield _at_exposer(change, entry, exposer)
        else:
            rule = "internal_changed" if change.old and change.new else "internal_removed"
            yield replace(
                change, rule=rule, fingerprints=tuple(f"{change.rule} {mark}" for mark in change.fingerprints)
            )


def _exposer(change: Change, before: Exposure, after: Exposure) -> Symbol | None:
    """It must be exposed on both sides: a helper that is renamed along with its users harms nobody."""
    if change.old is None:
        return after.exposer(change.new) if change.new else None
    found = before.exposer(change.old)
    if found is None or change.new:
        return found and change.new and after.exposer(change.new)
    owner = change.old.parent
    if owner is None or change.old.is_private:
        return None
    partners = after.side.lookup(tuple(tokenize(owner.symbol.partition("<")[0])), "")
    still = partners and after.exposer(replace(change.old, side=after.side, parent=partners[0]))
    return found if still else None


def _at_exposer(change: Change, entry: Symbol, exposer: Symbol) -> Change:
    valued = entry.kind in (Kind.ALIAS, Kind.VARIABLE, Kind.ENUMERATOR) and change.effect is Effect.CHANGED
    if valued and (exposer.kind is not Kind.CLASS and entry.decl.bare_name in exposer.decl.text):
        return replace(
            change,
            symbol=exposer.symbol,
            key=entry.symbol,
            message=f"it depends on `{short(entry.symbol)}`: {change.message}",
        )
    return replace(change, message=f"{change.message}; `{short(exposer.symbol)}` exposes it")


def global_names_by_header(changes: Sequence[Change], new: SymbolTable) -> Iterator[Change]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        if change.rule == "global_name_added":
            groups.setdefault(change.path, []).append(change)
        else:
            yield change
    for path, group in groups.items():
        group.sort(key=lambda one: one.line)
        names = tuple(one.symbol for one in group)
        found = replace(
            group[0],
            subject=Subject.GLOBAL_NAMES,
            key=path,
            fingerprints=names,
            blame=tuple(span for one in group for span in one.blame),
        )
        message = f"{len(names)} new names in the global namespace: {', '.join(names)}"
        yield (
            replace(found, symbol=new.tree.resolve.name_of(path), message=message, affected=names)
            if names[1:]
            else found
        )
