"""Drops what only repeats a changed macro, constant or alias, or a removed class or header.

A cause is always the very symbol that a name resolves to. Another of the same name explains nothing.
"""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.declarations.undecided import differences
from forksync.api.diff.preprocessor.macros import definitions, tested_for
from forksync.api.model.change import Change, Effect, head_text
from forksync.api.model.limits import TooComplex
from forksync.api.model.printed import names_in, plain
from forksync.api.model.snapshot import Flag, Kind, Place
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import split
from forksync.cxx.directives import BRANCHES
from forksync.cxx.tokens import Tokens, tokenize, tokenize_printed

COMPATIBLE = ("compatible_change", "declaration_added", "macro_added")
# These leave the value, the type and the layout of whatever uses the symbol as they were.
_CONTAINED = frozenset(
    (
        *COMPATIBLE,
        *("access_narrowed", "constraint_loosened", "constraint_tightened", "declaration_unreachable"),
        *("deprecated_added", "execution_space_changed", "explicit_added", "final_added", "inline_lost"),
        *("launch_bounds_changed", "linkage_changed", "macro_override_lost", "memory_space_changed"),
        *("nodiscard_added", "static_assert_added", "template_parameter_optional"),
    )
)
_NAMING_A_TYPE = (
    *("alias_target_changed", "base_changed", "definition_rewritten", "field_changed", "parameter_type_changed"),
    *("return_type_changed", "specialisation_pattern_changed", "specialisation_removed", "template_default_changed"),
    "variable_type_changed",
)


def without_consequences(
    changes: Sequence[Change], old: SymbolTable, new: SymbolTable, across_backends: bool
) -> Iterator[Change]:
    macros = _ChangedMacros(() if across_backends else changes, old, new)
    symbols, types = _ChangedSymbols(changes), _RemovedTypes(changes)
    headers = {
        (change.path, change.effect)
        for change in changes
        if change.rule == "header_added" or (change.rule == "header_removed" and not _lives_on(change.path, old, new))
    }
    for change in changes:
        came_or_went = change.effect is Effect.REMOVED or change.rule in COMPATIBLE
        if (
            came_or_went
            and not change.evidence
            and change.subject is not Subject.HEADER
            and (change.path, change.effect) in headers
        ):
            continue
        follows = symbols.explain(change) or macros.explain(change) or types.explain(change)
        if not follows or symbols.may_follow_from_a_body(change):
            yield change


def _lives_on(header: str, old: SymbolTable, new: SymbolTable) -> bool:
    """Tells whether a removed header was renamed or split, in which case each thing that it lost is reported."""
    for scope, name in old.names_of(header):
        if name not in (Kind.ASSERTION, Kind.USING_NAMESPACE, Kind.INLINE_NAMESPACE):
            known = {symbol.path for symbol in old.declared(scope, name)}
            if any(symbol.path not in known for symbol in new.declared(scope, name)):
                return True
    for name, macro in old.tree.macros.items():
        now = new.tree.macros.get(name) if macro.path == header else None
        if now and not definitions(old.tree.headers.get(now.path), name):
            return True
    file_name = posixpath.basename(header)
    return any(posixpath.basename(path) == file_name for path in new.tree.views.keys() - old.tree.headers.keys())


class _ChangedSymbols:
    def __init__(self, changes: Iterable[Change]) -> None:
        self._public: set[tuple[SymbolTable, Place]] = set()
        self._bodies: set[tuple[SymbolTable, Place]] = set()
        for change in changes:
            places = {(symbol.table, symbol.place) for symbol in (change.old, change.new) if symbol}
            if change.effect is Effect.BODY:
                self._bodies |= places
            elif change.entry and not change.entry.is_internal and change.rule not in _CONTAINED:
                self._public |= places

    def explain(self, change: Change) -> bool:
        if change.indirect or (change.rule == "layout_changed" and _is_written_alike(change)):
            return not self._public.isdisjoint(_inputs(change))
        return False

    def may_follow_from_a_body(self, change: Change) -> bool:
        """Tells whether a changed body feeds this change, which is then kept: the body alone gives only a warning."""
        return not self._bodies.isdisjoint(_inputs(change))


def _inputs(change: Change) -> Iterator[tuple[SymbolTable, Place]]:
    """Yields the declarations from which a changed declaration's value, target or layout is computed."""
    for symbol in filter(None, (change.old, change.new)):
        for part in (symbol, *_fields(symbol)) if change.rule == "layout_changed" else (symbol,):
            yield from ((symbol.table, place) for place in part.decl.references if place != symbol.place)


def _fields(class_: Symbol) -> list[Symbol]:
    members = (member for members in class_.members.values() for member in members)
    return [member for member in members if member.kind is Kind.FIELD]


def _is_written_alike(change: Change) -> bool:
    old, new = change.old, change.new
    if old is None or new is None:
        return False
    return old.written.split() == new.written.split() and old.fragment_texts == new.fragment_texts


class _ChangedMacros:
    def __init__(self, changes: Iterable[Change], old: SymbolTable, new: SymbolTable) -> None:
        self._trees = old.tree, new.tree
        of_macros = [change for change in changes if change.subject is Subject.MACRO]
        self._changed = {change.symbol for change in of_macros if change.rule not in _CONTAINED}
        self._added = {change.symbol for change in of_macros if change.rule == "macro_added"}
        self._statements = {change.symbol for change in of_macros if change.effect is Effect.BODY}

    def explain(self, change: Change) -> bool:
        if not self._changed:
            return False
        if change.subject is Subject.MACRO:
            return self._switched_its_definition(change)
        if not (change.old and change.new and _is_written_alike(change)) or change.rule == "access_narrowed":
            return False
        if switched := list(_switched_conditions(change.old, change.new)):
            return all(map(self._decide, switched))
        # A macro of statements is only a warning. If it writes declarations, what became of them is still told.
        causes = self._changed if change.effect is Effect.BODY else self._changed - self._statements
        return not causes.isdisjoint(self._used_in(tokenize(_text_behind(change, change.old))))

    def _decide(self, tested: set[str]) -> bool:
        """Tells whether changed macros explain a switched branch. A new macro never does, as it is only a note."""
        return not self._changed.isdisjoint(tested) and self._added.isdisjoint(tested)

    def _switched_its_definition(self, change: Change) -> bool:
        """Tells whether a macro's definitions are unchanged, but its `#if` tests another macro that has changed."""
        before, after = (tree.headers.get(change.path) for tree in self._trees)
        same = definitions(before, change.symbol) == definitions(after, change.symbol)
        return same and self._decide(tested_for(after, change.symbol) - {change.symbol})

    def _used_in(self, tokens: Tokens) -> Iterator[str]:
        """Yields the macros that the tokens use. A function-like macro counts only where a `(` follows it."""
        for index, token in enumerate(tokens):
            macros = (tree.macros[token] for tree in self._trees if token in tree.macros)
            if any(macro.parameters is None or tokens[index + 1 : index + 2] == ("(",) for macro in macros):
                yield token


def _text_behind(change: Change, symbol: Symbol) -> str:
    """Gives the part of a declaration's source that can have caused this change."""
    if change.rule == "layout_changed":
        return " ".join((head_text(symbol), *(field.source for field in _fields(symbol))))
    return head_text(symbol) if symbol.kind is Kind.FUNCTION and change.effect is not Effect.BODY else symbol.source


def _switched_conditions(old: Symbol, new: Symbol) -> Iterator[set[str]]:
    """Yields, for each `#if` branch in a declaration that only one tree takes, the words of its conditions."""
    for (was_taken, _), (is_taken, words) in zip(_branches(old), _branches(new), strict=False):
        if was_taken != is_taken:
            yield words


def _branches(symbol: Symbol) -> Iterator[tuple[bool, set[str]]]:
    view = symbol.table.view(symbol.path)
    if "#" not in symbol.written:
        return
    for index, directive in enumerate(view.header.directives):
        if directive.name in BRANCHES and symbol.decl.start <= directive.start < symbol.decl.end:
            tests = (*view.header.chain(directive), *view.header.tests(directive))
            inner = (test for test in tests if test.start >= symbol.decl.start)
            yield index in view.taken, {word for test in inner for word in tokenize(test.rest)}


class _RemovedTypes:
    def __init__(self, changes: Sequence[Change]) -> None:
        gone = [change.old for change in changes if change.rule in ("class_removed", "alias_removed") and change.old]
        self._symbols = {symbol.symbol for symbol in gone if not symbol.is_internal}
        self._names = {symbol.decl.bare_name for symbol in gone if not symbol.is_internal}
        types = [change for change in changes if change.old and change.old.kind in (Kind.CLASS, Kind.ENUM)]
        self._classes = {change.symbol for change in types if change.rule == "class_removed"}
        self._reshaped = {change.symbol for change in types if change.rule in ("template_changed", "kind_changed")}

    def explain(self, change: Change) -> bool:
        if change.old is None:
            return False
        if self._names and change.types and change.rule in _NAMING_A_TYPE:
            kept = set(tokenize_printed(change.new.decl.text)) if change.new else set()
            parts = [before for before, _ in _differing_parts(change.types)]
            if parts and all(self._is_named_in(part, change.old, kept) for part in parts):
                return True
        # No program can reach a specialisation for a type that is gone, so what became of its members is no news.
        owner = change.old.parent
        return _is_specialised_for(owner, self._classes) or (
            _is_specialised_for(owner, self._reshaped) and _names_a_new_parameter(change)
        )

    def _is_named_in(self, tokens: Tokens, user: Symbol, kept_words: set[str]) -> bool:
        for start, end in names_in(tokens):
            ends = (at + 1 for at in range(start, end) if tokens[at] in self._names and tokens[at] not in kept_words)
            if any(target.symbol in self._symbols for stop in ends for target in user.lookup(tokens[start:stop])):
                return True
        return False


def _differing_parts(types: tuple[Tokens, Tokens]) -> list[tuple[Tokens, Tokens]]:
    """Lists the parts in which two types differ. Too complex a pair gives one empty part, which explains nothing."""
    try:
        return list(differences(*types))
    except TooComplex:
        return [((), ())]


def _is_specialised_for(class_: Symbol | None, types: set[str]) -> bool:
    if class_ is None or not types:
        return False
    arguments = split(plain(class_.signature.arguments, {})) if class_.decl.has(Flag.SPECIALISATION) else []
    names = (argument[slice(*span)] for argument in arguments if (span := next(names_in(argument), None)))
    is_for_one = any(target.symbol in types for name in names for target in class_.lookup(name))
    return is_for_one or _is_specialised_for(class_.parent, types)


def _names_a_new_parameter(change: Change) -> bool:
    """Whether each part that differs in a member uses a template parameter that its class has gained."""
    if not (change.types and change.old and change.old.parent and change.new and change.new.parent):
        return False
    added = change.new.parent.signature.template_names - change.old.parent.signature.template_names
    return all(not added.isdisjoint(after) for _, after in _differing_parts(change.types))


def global_names_by_header(changes: Sequence[Change], new: SymbolTable) -> Iterator[Change]:
    """Joins the changes for all names that one header adds to the global namespace into one change."""
    groups: dict[str, list[Change]] = {}
    for change in changes:
        if change.rule == "global_name_added" and not change.evidence:
            groups.setdefault(change.path, []).append(change)
        else:
            yield change
    for path, group in groups.items():
        group.sort(key=lambda change: change.line)
        names = tuple(change.symbol for change in group)
        blame = tuple(span for change in group for span in change.blame)
        joined = replace(group[0], subject=Subject.GLOBAL_NAMES, key=path, fingerprints=names, blame=blame)
        if len(names) > 1:
            message = f"{len(names)} new names in the global namespace: {', '.join(names)}"
            joined = replace(joined, symbol=new.tree.resolve.name_of(path), message=message, affected=names)
        yield joined
