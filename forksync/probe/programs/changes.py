"""Chooses, for a change of a declaration, the class that must be instantiated and the programs to try on it."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import split
from forksync.probe.instances.arguments import ArgumentGuesser, interleaved
from forksync.probe.instances.instance import Instance, UnspellableError, counterpart, key_of
from forksync.probe.programs import calls, classes, names
from forksync.probe.programs.program import Program

_CALLABLE = (Kind.FUNCTION, Kind.GUIDE)
_OWN_INSTANCES = 24
_BY_NAME = ("access_narrowed", "kind_changed", "member_hidden", "name_ambiguous")
_OF_HEADS = ("template_changed", "template_default_removed", "constraint_tightened", "kind_changed", "access_narrowed")
_INSTANTIATED = {
    "static_assert_added": "static assertion failed",
    "definition_removed": "incomplete type|undefined template",
    "specialisation_removed": "incomplete type|undefined template|static assertion failed",
    "specialisation_pattern_changed": "incomplete type|undefined template|static assertion failed|ambiguous partial",
    "specialisation_added": "incomplete type|undefined template|static assertion failed|ambiguous partial",
    "constraint_tightened": "incomplete type|undefined template|static assertion failed|constraints not",
}
_SHIFTED = ("template_parameter_added", "template_parameter_removed", "template_parameters_reordered")


class CandidatePrograms:
    def __init__(self, change: Change, old: SymbolTable, arguments: ArgumentGuesser) -> None:
        self.change, self._arguments = change, arguments
        self.subject = _subject(change, old)
        """The old declaration that programs use."""

    def owners(self) -> list[Instance]:
        """Instances of the class around the subject. Those that compile go to `programs`."""
        return self._arguments.owners(self.subject.parent) if self.subject and self.subject.parent else []

    def programs(self, owners: Sequence[Instance]) -> Iterator[Program]:
        """Candidate witnesses, the most ordinary uses first."""
        subject = self.subject
        if subject is None:
            return
        outers: Sequence[Instance | None] = owners if subject.parent else [None]
        for outer in outers:
            if self.change.effect is Effect.REMOVED or self.change.rule in _BY_NAME:
                yield from self._with_headers(names.by_name(subject, outer), outer)
        for make in (self._uses, self._last_resorts):
            for instance in interleaved([self._instances(subject, outer) for outer in outers]):
                try:
                    yield from self._with_headers(make(instance), instance.outer)
                except UnspellableError:
                    continue

    def _with_headers(self, programs: Iterator[Program], outer: Instance | None) -> Iterator[Program]:
        assert self.subject is not None
        headers = (*(outer.headers if outer else ()), self.subject.path)
        exact = self.change.rule == "declaration_unreachable"
        return (replace(program, headers=headers, exact=exact) for program in programs)

    def _instances(self, subject: Symbol, outer: Instance | None) -> Iterator[Instance]:
        new = self.change.new
        if self.change.rule == "specialisation_added" and new:
            instances: Iterator[Instance] = self._matching_specialisation(subject, new, outer)
        else:
            instances = self._arguments.within(subject, outer)
        return itertools.islice(instances, _OWN_INSTANCES)

    def _matching_specialisation(self, primary: Symbol, new: Symbol, outer: Instance | None) -> Iterator[Instance]:
        """The primary template with arguments that the new specialisation matches."""
        for pattern in self._arguments.within(new, outer):
            instance = Instance(primary, {}, outer)
            try:
                given = [pattern.spell(argument) for argument in split(new.signature.arguments)]
                for index, parameter in enumerate(instance.head):
                    value = given[index] if index < len(given) else instance.spell(parameter.default or ())
                    instance = instance.with_values(
                        {key_of(parameter, index): ", ".join(given[index:]) if parameter.pack else value}
                    )
            except UnspellableError:
                continue
            yield instance

    def _uses(self, instance: Instance) -> Iterator[Program]:
        rule, kind = self.change.rule, instance.symbol.kind
        if kind in _CALLABLE:
            yield from calls.calls(rule, instance)
            return
        of_head = rule in _OF_HEADS or rule.startswith("template_parameter")
        if of_head or rule == "member_hidden":
            yield from names.uses(instance)
        if rule in (*_SHIFTED, "template_default_changed"):
            yield from names.defaults(instance)
        if kind in (Kind.CLASS, Kind.ENUM):
            yield from self._on_a_class(instance)
            return
        if rule in ("variable_type_changed", "field_changed", "member_hidden") and kind is not Kind.ALIAS:
            yield from names.types(instance)
        if rule in ("constexpr_lost", "memory_space_changed", "field_changed", "definition_removed"):
            yield from names.variable_uses(instance)
        if not instance.symbol.is_private and not rule.endswith(("_removed", "_lost")):
            with contextlib.suppress(UnspellableError):
                yield from names.old_values(instance)

    def _on_a_class(self, instance: Instance) -> Iterator[Program]:
        rule = self.change.rule
        yield from classes.properties(rule, instance)
        if rule == "virtual_changed":
            yield from classes.stays_concrete(instance)
        if rule in _INSTANTIATED:
            place = self.change.blame[0] if rule == "static_assert_added" else None
            yield from (replace(program, place=place) for program in classes.completes(instance, _INSTANTIATED[rule]))
        if rule in _SHIFTED or rule.startswith("specialisation_") or rule == "constraint_tightened":
            yield from classes.contents(instance, None if rule == "specialisation_added" else self.change.new)

    def _last_resorts(self, instance: Instance) -> Iterator[Program]:
        if instance.symbol.kind is Kind.FUNCTION:
            yield from calls.by_address(self.change.rule, instance)
        elif self.change.rule == "base_changed":
            yield from classes.by_braces(instance)


def _subject(change: Change, old: SymbolTable) -> Symbol | None:
    """The old declaration that a program must use to meet the change."""
    if change.effect is Effect.BODY:
        return None  # only running it would show
    if change.old:
        return _subject_of_edit(change, change.old, old)
    return _subject_of_addition(change.rule, change.new, old) if change.new else None


def _subject_of_edit(change: Change, was: Symbol, old: SymbolTable) -> Symbol | None:
    now = change.new
    if change.rule == "namespace_inline_lost":
        later = (decl for decl in old.decls[was.path] if decl.line >= was.decl.line and decl.scope == was.scope)
        return next((Symbol(old, was.path, decl, decl.scope) for decl in later if decl.kind is not was.kind), None)
    if change.rule == "member_hidden" and now and now.parent:
        owner = counterpart(now.parent, old)
        return replace(was, parent=owner) if owner else None
    if was.kind in (Kind.USING, Kind.USING_NAMESPACE):
        return _introduced_by(was, old) or was
    return was


def _subject_of_addition(rule: str, now: Symbol, old: SymbolTable) -> Symbol | None:
    """An addition breaks only programs that use something older: its class, a namesake, or its primary template."""
    if rule == "virtual_changed" and now.parent:
        return counterpart(now.parent, old)
    if rule == "name_ambiguous":
        namesake = next(iter(old.within(now.scope, [now.decl.bare_name])), None)
        return replace(namesake, scope=now.scope) if namesake else None
    return counterpart(now, old, primary=rule == "specialisation_added")


def _introduced_by(link: Symbol, old: SymbolTable) -> Symbol | None:
    """What a using-declaration or a using-directive offers, as if it were declared in its place."""
    if link.kind is Kind.USING_NAMESPACE:
        scope = old.namespace_named(link)
        offered = [declaration for name in old.scopes.get(scope, {}) for declaration in old.declared(scope, name)]
    elif link.parent:
        offered = link.parent.inherited(link.decl.name)
    else:
        offered = old.lookup(link.signature.type, link.scope)
    # A default constructor is not inherited, so one with parameters comes first.
    offered.sort(key=lambda declaration: not declaration.signature.parameters)
    return replace(offered[0], scope=link.scope, parent=link.parent, path=link.path) if offered else None
