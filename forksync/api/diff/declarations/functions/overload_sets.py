"""Compares all the functions of one name, before and after."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import lookup
from forksync.api.diff.declarations import members
from forksync.api.diff.declarations.attributes import compare_access
from forksync.api.diff.declarations.functions.bodies import body_of
from forksync.api.diff.declarations.functions.compare import compare_definitions, compare_functions
from forksync.api.diff.declarations.functions.overloads import Function, accepts, functions_of, indexed, match
from forksync.api.diff.declarations.functions.parameters import pair_functions
from forksync.api.diff.settings import Settings
from forksync.api.diff.untouched import untouched
from forksync.api.model.change import Change, Effect, change_of, declaration
from forksync.api.model.frozen import Ability
from forksync.api.model.pair import ParameterMap
from forksync.api.model.snapshot import CONSTRUCTOR, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import Tokens, tokenize
from forksync.lazy import cached_property

_SPACES = {"host", "device"}


class OverloadSets:
    """The functions of one name in both trees."""

    def __init__(
        self,
        before: Sequence[Symbol],
        after: Sequence[Symbol],
        new_table: SymbolTable,
        naming: ParameterMap,
        settings: Settings,
    ) -> None:
        self._old, self._new = functions_of(before), functions_of(after)
        self._new_table, self._naming, self._settings = new_table, naming, settings
        self._names = old_names, new_names = dict(naming.old), dict(naming.new)
        self._matches = list(match(self._old, self._new, self._names))
        self._gone = indexed([was for was, now in self._matches if was and not now], old_names)
        self._kept = indexed([now for was, now in self._matches if was and now], new_names)
        self._unmatched = {now for was, now in self._matches if now and not was}
        self._present = indexed(self._new, new_names)

    def changes(self) -> Iterator[Change]:
        for was, now in self._matches:
            if was and now:
                yield from self._compare(was, now)
            elif was and members.role(was):
                yield from _lost_body(was, None)
            elif was:
                yield from self._removed(was)
            elif now and members.role(now):
                yield from _new_body(now)
            elif now and not self._replaces_an_overload(now):
                yield self._added(now)

    def _compare(self, was: Function, now: Function) -> Iterator[Change]:
        if self._naming.is_plain and untouched(was.declarations, now.declarations, self._settings):
            return
        # What the loss of a special member does to its class is judged with the class.
        is_special = members.role(was) or members.role(now)
        if not (is_special and (now.is_deleted or now.main.decl.access > was.main.decl.access)):
            yield from compare_access(was.main, now.main)
            for change in compare_functions(was, now, self._naming, self._settings):
                if change.rule != "default_argument_removed" or not self._has_a_short_form(was):
                    yield change
        if is_special and now.signature.value == ("default",):
            yield from _lost_body(was, now)
        elif is_special and was.signature.value == ("default",):
            yield from _new_body(now)

    def _has_a_short_form(self, was: Function) -> bool:
        """Whether a new overload takes the calls that left out the optional arguments."""
        return (*was.meaning(self._names[0])[: was.signature.required], was.signature.qualifiers) in self._new_meanings

    @cached_property
    def _new_meanings(self) -> set[tuple[Tokens, ...]]:
        return {now.meaning(self._names[1]) for now in self._unmatched}

    def _replaces_an_overload(self, now: Function) -> bool:
        return any(accepts(now, was, self._names) for was in self._gone.matching(now.index_keys(self._names[1])))

    def _removed(self, was: Function) -> Iterator[Change]:
        symbol = was.main
        if _changed_friendship(was, self._new_table):
            return
        if symbol.decl.has(Flag.FRIEND) and (template := _new_free_template(was, self._new_table)):
            message = "this friend was removed; a template may take its calls"
            yield change_of("signature_widened", symbol, template.main, message)
        elif was.is_deleted:
            yield change_of("compatible_change", symbol, None, "this deleted overload was removed")
        elif symbol.decl.has(Flag.SPECIALISATION) and self._new:
            yield lookup.removed_specialisation(symbol)
        elif successor := self._successor(was):
            message = "this overload was removed, and another takes its calls"
            yield change_of("signature_widened", symbol, successor.main, message)
            if successor in self._unmatched:  # nothing else looks at its body
                yield from compare_definitions(pair_functions(was, successor, self._naming), self._settings)
        else:
            change = lookup.removed(symbol, self._new_table)
            change = replace(change, may_live_on=bool(self._new) or symbol.decl.name == CONSTRUCTOR)
            yield replace(change, message="this overload was removed") if self._new else change

    def _successor(self, was: Function) -> Function | None:
        """Finds the overload that takes the calls of a removed one."""
        if was.main.decl.has(Flag.VIRTUAL):
            return None
        candidates = self._present.matching(was.index_keys(self._names[0]))
        now = next((candidate for candidate in candidates if accepts(candidate, was, self._names)), None)
        before, after = was.signature, (now or was).signature
        return now if before.qualifiers == after.qualifiers or before.type == after.type else None

    def _added(self, now: Function) -> Change:
        symbol = now.main
        if now.signature.value == ("0",):
            return lookup.added_pure_virtual(symbol)
        if not self._old:
            return lookup.compatible_addition(symbol, "a new function")
        first = self._old[0]
        if symbol.decl.has(Flag.SPECIALISATION):
            return lookup.added_specialisation(symbol, [first.main], differs=False)
        candidates = self._kept.matching(now.index_keys(self._names[1])) if now.signature.head is None else []
        if rival := next((other for other in candidates if self._are_ambiguous(now, other)), None):
            message = f"calls of `{declaration(rival.main)}` match this new overload just as well"
            change = change_of("overload_ambiguous", None, symbol, message)
            return replace(change, before=declaration(rival.main), old=first.main)
        if now.is_deleted:
            message = "calls that match this new, deleted overload no longer compile"
        elif self._may_take_old_calls(now):
            message = "this new overload may take calls from the others"
        elif len(self._old) == 1 and symbol.decl.name.isidentifier() and first.signature.head is None:
            message = "this new overload makes the function's address ambiguous"
        else:
            return lookup.compatible_addition(symbol, "a new overload")
        return change_of("overload_added", None, symbol, message)

    def _are_ambiguous(self, added: Function, other: Function) -> bool:
        """Whether some call matches two functions that are no templates equally well."""
        ours, theirs = added.meaning(self._names[1]), other.meaning(self._names[1])
        same_space = added.signature.attributes & _SPACES == other.signature.attributes & _SPACES
        if other.signature.head is not None or other.is_deleted or ours[-1] != theirs[-1] or not same_space:
            return False
        count = max(added.signature.required, other.signature.required)
        pairs = zip(ours[:count], theirs, strict=False)
        alike = all(a in (b, ("const", *b, "&")) or b == ("const", *a, "&") for a, b in pairs)
        return alike and count < min(len(ours), len(theirs))

    def _may_take_old_calls(self, now: Function) -> bool:
        least, most = _arity(now)
        types = [token for parameter in now.signature.parameters for token in (*parameter.type, ",")]
        overlaps = any(old_least <= most and least <= old_most for old_least, old_most in self._old_arities)
        return overlaps and not lookup.names_something_new(now.main, types, self._old[0].main.table)

    @cached_property
    def _old_arities(self) -> set[tuple[int, float]]:
        return set(map(_arity, self._old))


def _arity(function: Function) -> tuple[int, float]:
    """Gives the smallest and the largest number of arguments that the function takes."""
    parameters = function.signature.parameters
    return function.signature.required, math.inf if any(parameter.pack for parameter in parameters) else len(parameters)


def _lost_body(was: Function, now: Function | None) -> Iterator[Change]:
    """Reports a special member that had a body of its own and is implicit or defaulted now."""
    definition = was.definition
    if definition and was.signature.value is None and tokenize(definition.source)[-3:] != (")", "{", "}"):
        message = "the compiler's own version takes the place of its body"
        yield change_of("body_changed", was.main, now.main if now else None, message)


def _new_body(now: Function) -> Iterator[Change]:
    """Reports a special member that was implicit or defaulted and has a body of its own now."""
    definition, role = now.definition, members.role(now)
    body = tokenize(body_of(definition)) if definition and now.signature.value is None else ("{", "}")
    if body != ("{", "}") and role is not Ability.DEFAULT:
        subject = "destructor" if role is Ability.DESTROY else "version"
        message = (
            f"this new {subject} {'may throw' if 'throw' in body else 'runs'} where the compiler's own did the work"
        )
        yield change_of("body_changed", None, now.main, message, " ".join(body), Effect.BODY)


def _new_free_template(friend: Function, new: SymbolTable) -> Function | None:
    """Finds a new function template that argument-dependent lookup may find in place of a removed friend."""
    name, old = friend.main.decl.name, friend.main.table
    if name.isidentifier():
        for scope in new.homes.get(name, ()):
            if len(new.declared(scope, name)) > len(old.declared(scope, name)):
                for function in functions_of(new.declared(scope, name)):
                    if function.signature.head and len(function.signature.parameters) == len(
                        friend.signature.parameters
                    ):
                        return function
    return None


def _changed_friendship(function: Function, new: SymbolTable) -> bool:
    """Tells whether a friend became a free function, or a free operator became a hidden friend."""
    symbol, name, old = function.main, function.main.decl.name, function.main.table
    if symbol.decl.has(Flag.FRIEND):
        outside = new.declared(symbol.namespace, name)
        return len(outside) > len(old.declared(symbol.namespace, name)) or bool(outside and not function.definition)
    if symbol.parent or name.isidentifier():
        return False
    words = [token for parameter in function.signature.parameters for token in parameter.type if token in new.homes]

    def count_members(table: SymbolTable) -> int:
        types = (type_ for word in words for type_ in table.lookup((word,), symbol.scope))
        return sum(len(type_.members.get(name, ())) for type_ in types if type_.kind is Kind.CLASS)

    return count_members(new) > count_members(old)
