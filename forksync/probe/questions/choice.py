"""Chooses the instances and the questions for one edit."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.change import head_text
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.tokens import mentions, tokenize, tokenize_printed
from forksync.lazy import cached_property
from forksync.probe.edits import EditedName, descendants, is_worked_out
from forksync.probe.instances.arguments import ArgumentGuesser, arguments_in, bound_arguments
from forksync.probe.instances.hints import hints_for
from forksync.probe.instances.instance import Instance, UnspellableError
from forksync.probe.instances.samples import Sampler, is_large
from forksync.probe.questions import classes, proofs
from forksync.probe.questions.call import ANY
from forksync.probe.questions.functions import Calls, calls_of
from forksync.probe.questions.question import Probe, Question, distinct
from forksync.probe.questions.values import value_questions

_CALLABLE = (Kind.FUNCTION, Kind.GUIDE)
_VALUED = (Kind.ALIAS, Kind.VARIABLE, Kind.ENUMERATOR, Kind.CONCEPT, Kind.ENUM, Kind.FIELD)
_SUBJECTS, _UNEDITED_VALUES, _NESTING = 12, 4, 3
_THOROUGH = 16
"""This many instances of a class get every question. The rest are asked mainly about the members that differ."""


@dataclass(frozen=True)
class _Effort:
    instances: int
    functions: int
    """Instances of one function, over all instances of its class."""
    calls: int
    """Rows of values for one function, over all its instances."""


_EDITED, _DEPENDENT, _LARGE = _Effort(128, 40, 144), _Effort(40, 12, 48), _Effort(24, 6, 6)


@dataclass(frozen=True)
class Viable:
    """An instance of a class that both trees compile, with its definition in each."""

    instance: Instance
    old: Symbol
    new: Symbol | None


class ProbeWriter:
    def __init__(self, edit: EditedName, guesser: ArgumentGuesser, old: SymbolTable, new: SymbolTable) -> None:
        self.edit, self._guesser, self._old, self._new = edit, guesser, old, new
        self._thorough = _THOROUGH // 8 if edit.is_one_of_many else _THOROUGH
        cause = edit.cause or edit
        self._tries_rivals = not edit.cause or cause.adds_a_conversion
        before, after = cause.tokens
        own = edit.tokens[0] if edit.cause else ()
        edited = [*cause.old, *cause.new]
        self.hints = hints = hints_for((*before, *own), (*after, *own), [*edited, *edit.old], old)
        self._sampler = Sampler(guesser, hints, edited)
        # Only a call that has moved, or whose overloads have, may reach another function with the same text.
        self._is_followed = edit.cause is not None and any(s.kind in (Kind.FUNCTION, Kind.USING) for s in edited)
        self._is_followed |= bool({"::", "this"} & set(hints.edited)) or before == after

    def candidates(self) -> Iterator[Instance]:
        """Yields instances of the edited classes. Those that compile go to `about_classes`."""
        subjects = self._subjects((Kind.CLASS,))
        groups = [self._instances(subject, None, len(subjects)) for subject in subjects]
        groups += [
            list(itertools.islice(self._guesser.aliased(s), 12))
            for s in subjects
            if s.table is self._old and s.signature.head
        ]
        names: set[str] = set()
        for instance in filter(None, itertools.chain.from_iterable(itertools.zip_longest(*groups))):
            with contextlib.suppress(UnspellableError):
                if instance.name not in names and instance.lines:
                    names.add(instance.name)
                    yield instance

    def instantiation(self, instance: Instance) -> Probe:
        return self._probe(instance, instance.enclosing_lines, classes.instantiation(instance))

    def about_the_rest(self) -> Iterator[Probe]:
        """Yields the probes for the edit's functions, aliases, constants and enums."""
        subjects = self._subjects(_VALUED)
        if self.edit.wants_proof:
            # A new declaration may hide one that a using-directive offered under its name.
            for symbol in (self.edit.old or self._old.within(self.edit.name[0], [self.edit.name[1]]))[:1]:
                offered = replace(symbol, scope=self.edit.name[0])
                yield self._probe(Instance(offered, {}), (), proofs.about_name(offered))
        for subject in subjects:
            for instance in self._instances(subject, None, len(subjects)):
                with contextlib.suppress(UnspellableError):
                    yield self._probe(instance, (), value_questions(subject, instance.name))
        scope, name = self.edit.name
        declared = [*self._old.declared(scope, name), *self._old.declared(scope, f"{Kind.GUIDE} {name}")]
        added = [target for symbol in self.edit.new for target in self._new.through(symbol)]
        if any(symbol.kind in _CALLABLE for symbol in (*self.edit.old, *added)):
            for function in self._overloads(declared, self.edit.old, added):
                yield from self._calls(replace(function, scope=scope), [None], self._is_edited(function))

    def about_classes(self, viable: Sequence[Viable]) -> Iterator[Probe]:
        groups: dict[tuple[int, int], list[Viable]] = {}
        for item in viable:
            groups.setdefault((id(item.old.decl), id(item.new and item.new.decl)), []).append(item)
        for group in groups.values():
            old, new = group[0].old, group[0].new
            is_replaced = new is None or new.decl.name != old.decl.name or new.scope != old.scope
            if is_replaced or any(old.decl is symbol.decl for symbol in self.edit.old) or self.edit.members:
                instances = [_as_instance_of(item.instance, old) for item in group]
                probes = self._about_class(instances[: 3 if is_large(old) else None], new, is_replaced, 0)
                yield from (replace(probe, selected=(old, new)) for probe in probes)

    def _subjects(self, kinds: Sequence[Kind]) -> list[Symbol]:
        """Lists what to instantiate: the edited declarations, the added specialisations and their primary template."""
        edit = self.edit
        primary = [s for s in self._old.declared(*edit.name) if not s.decl.has(Flag.SPECIALISATION) and s.kind in kinds]
        named = [target for symbol in edit.old for target in self._through(symbol)]
        added = [symbol for symbol in edit.new if symbol.decl.has(Flag.SPECIALISATION) and primary]
        chosen = [symbol for symbol in named if symbol.decl.has(Flag.SPECIALISATION) or not primary] + added
        if primary and (len(chosen) < len(named) + len(added) or not chosen or not is_large(main_of(primary))):
            chosen.insert(0, main_of(primary))
        return list({s.decl.text: s for s in chosen if s.kind in kinds}.values())[:_SUBJECTS]

    def _through(self, symbol: Symbol) -> list[Symbol]:
        return [
            replace(target, scope=symbol.scope) if target is not symbol else symbol
            for target in self._old.through(symbol)[:1]
        ]

    def _effort(self, symbol: Symbol) -> _Effort:
        if self.edit.is_one_of_many:
            return _Effort(12, 3, 3) if is_large(symbol) or self.edit.cause else _Effort(30, 8, 24)
        return _LARGE if is_large(symbol) else _DEPENDENT if self.edit.cause else _EDITED

    def _instances(self, symbol: Symbol, outer: Instance | None, share: int) -> list[Instance]:
        return self._sampler.instances(symbol, outer, max(self._effort(symbol).instances // min(share, 3), 1))

    def _is_edited(self, symbol: Symbol) -> bool:
        return symbol.table is self._new or any(symbol.decl is known.decl for known in self.edit.old)

    def _probe(self, instance: Instance, setup: Sequence[str], questions: Iterable[Question]) -> Probe:
        paths = (*instance.headers, *(symbol.path for symbol in (*self.edit.old[:4], *self.edit.new[:4])))
        headers = tuple(dict.fromkeys(filter(None, map(self._in_base, paths))))
        arguments = instance.all_arguments
        is_far_fetched = any(mentions(text, type_.symbol) for text in arguments for type_ in self.hints.neighbours)
        return Probe(headers, tuple(setup), distinct(questions), arguments, is_far_fetched)

    def _in_base(self, path: str) -> str | None:
        """Gives the header itself if base has it, and otherwise the nearest header of base that includes it."""
        if path in self._old.tree.views:
            return path
        return next(filter(self._old.tree.views.__contains__, self._new.tree.includers(path)), None)

    def _about_class(
        self, instances: Sequence[Instance], new: Symbol | None, is_replaced: bool, depth: int
    ) -> Iterator[Probe]:
        class_ = instances[0].symbol
        members = list(_members(class_))
        if new and class_.signature.bases:  # a new member may hide one of a base that only an instantiation has
            members += (
                group[0]
                for name, group in new.members.items()
                if name not in class_.members and group[0].kind in _VALUED
            )
        for turn, instance in enumerate(instances):
            is_thorough = turn < self._thorough
            with contextlib.suppress(UnspellableError):
                questions = [*self._values(instance, members, is_thorough), *self._whole(instance, new, turn)]
                setup = (*instance.lines[: -1 if depth else None], ANY, classes.TAKE, classes.OVERLOADED)
                yield self._probe(instance, setup, questions)
        if depth < _NESTING:
            for member in members:
                if member.decl.access == Access.PUBLIC and (member.decl.bare_name in self.edit.members or is_replaced):
                    yield from self._inner(member, instances, new, depth)
        yield from self._member_functions(instances, new, is_replaced)

    def _values(self, instance: Instance, members: Sequence[Symbol], is_thorough: bool) -> Iterator[Question]:
        plain = [m for m in members if m.kind in _VALUED and m.decl.access == Access.PUBLIC and not m.signature.head]
        edited = [member for member in plain if member.decl.name in self.edit.members]
        for member in dict.fromkeys((*edited, *plain[: 60 if is_thorough else _UNEDITED_VALUES])):
            if member.signature.head is None:
                yield from value_questions(member, f"{instance.handle}::{member.decl.name}")

    def _whole(self, instance: Instance, new: Symbol | None, turn: int) -> Iterator[Question]:
        class_, name = instance.symbol, instance.handle
        yield from (*classes.layout(class_, name), *classes.inherited_results(class_, name))
        if self.edit.wants_proof and turn < self._thorough:
            yield from proofs.about_class(instance, new, self.edit.members)
        if turn < (self._thorough if self._may_reshape else 1):
            yield from classes.shape(instance)
        if turn < self._thorough:
            yield from classes.defaults(instance)
        if turn < min(self._thorough, 6):
            yield from classes.initialisers(class_, name)
            if new:
                yield from classes.gained_bases(instance, new)
        has_other_bases = new is not None and class_.signature.bases != new.signature.bases
        if turn < 2 and (
            has_other_bases or any(n.startswith("operator") or n == CONSTRUCTOR for n in self.edit.members)
        ):
            yield from classes.expressions(class_, name, self._sampler.library_types[:6])

    @cached_property
    def _may_reshape(self) -> bool:
        """Whether the edit may change the class's layout or traits, because it touches more than ordinary functions."""
        members = [member for member in descendants(self.edit.old) if member.decl.bare_name in self.edit.members]
        is_plain = (m.kind is Kind.FUNCTION and m.decl.name.isidentifier() and not is_worked_out(m) for m in members)
        return not members or not all(is_plain) or len(members) < len(self.edit.members)

    def _inner(self, member: Symbol, outers: Sequence[Instance], new: Symbol | None, depth: int) -> Iterator[Probe]:
        """Yields the probes for a nested class, or for a member template that is not a function."""
        is_template = member.signature.head is not None
        if member.kind in _CALLABLE or not (is_template or (member.kind is Kind.CLASS and member.decl.name)):
            return
        outers = outers[: 4 if is_template else 2 * self._thorough]
        instances = [inner for outer in outers for inner in self._sampler.instances(member, outer, 24)]
        if member.kind is Kind.CLASS and instances and member.decl.has(Flag.DEFINITION):
            namesakes = new.members.get(member.decl.bare_name, ()) if new else ()
            same_class = next((other for other in namesakes if other.decl.name == member.decl.name), None)
            yield from self._about_class(instances, same_class, False, depth + 1)
        if member.kind is not Kind.CLASS:
            for instance in instances:
                with contextlib.suppress(UnspellableError):
                    yield self._probe(instance, instance.lines, value_questions(member, instance.name))

    def _member_functions(self, owners: Sequence[Instance], new: Symbol | None, is_replaced: bool) -> Iterator[Probe]:
        class_, names = owners[0].symbol, set(self.edit.members)
        has_other_head = new is None or tokenize(head_text(class_)) != tokenize(head_text(new))
        if any(symbol.kind is Kind.GUIDE for symbol in (*self.edit.old, *self.edit.new)):
            names.add(CONSTRUCTOR)
        every = dict.fromkeys(
            m.decl.name for m in _members(class_) if m.kind is Kind.FUNCTION and m.decl.name != DESTRUCTOR
        )
        others = [
            name for name in every if name not in names and (is_replaced or has_other_head or _is_telling(class_, name))
        ]
        for name in (*sorted(names), *others[: 0 if is_large(class_) and not is_replaced else self._thorough // 2]):
            old = _callable(class_, name)
            added = [
                s for s in (_callable(new, name) if new and name in names else ()) if s.source not in self._old_sources
            ]
            edited = [symbol for symbol in old if symbol.source not in self._new_sources and name in names]
            for function in self._overloads(old, edited, added):
                yield from self._calls(function, owners[: None if name in names else 6], function in (*edited, *added))

    @cached_property
    def _old_sources(self) -> set[str]:
        return {member.source for member in descendants(self.edit.old)}

    @cached_property
    def _new_sources(self) -> set[str]:
        return {member.source for member in descendants(self.edit.new)}

    def _overloads(self, old: Sequence[Symbol], edited: Sequence[Symbol], added: Sequence[Symbol]) -> list[Symbol]:
        """Picks the overloads to call. Added ones count too: calls shaped like them show which old calls they take."""
        counts = {len(symbol.signature.parameters) for symbol in (*edited, *added)}
        rivals = sorted(old, key=lambda symbol: len(symbol.signature.parameters) not in counts)
        chosen = (
            *edited[:_SUBJECTS],
            *added[:_SUBJECTS],
            *rivals[: 0 if edited and not self._tries_rivals else self._thorough // 2],
        )
        usable = (s for s in chosen if s.kind in _CALLABLE and not s.is_private and not s.decl.has(Flag.OUT_OF_LINE))
        by_text: dict[str, Symbol] = {}
        for symbol in usable:
            by_text.setdefault(symbol.decl.text, symbol)
        return list(by_text.values())

    def _calls(self, function: Symbol, owners: Sequence[Instance | None], is_edited: bool) -> Iterator[Probe]:
        effort = self._effort(function)
        count = effort.functions if is_edited else max(effort.functions // 3, 2)
        owners = owners[: max(count // 6, 1) if function.signature.head else count]
        instances = [
            _with_base_arguments(instance)
            for owner in owners
            for instance in self._sampler.instances(function, owner, max(count // len(owners), 2))
        ]
        rows = effort.calls // min(len(instances) or 1, 4) if "constexpr" in function.signature.specifiers else 2
        rows = rows if is_edited or self.edit.cause else min(rows, 6)
        for instance in instances:
            if calls := calls_of(instance, self._sampler, self._is_followed):
                probe = self._probe(instance, (*calls.setup, classes.TAKE), calls.declared())
                yield replace(probe, then=functools.partial(self._further_calls, calls, rows))

    def _further_calls(self, calls: Calls, rows: int, turn: int) -> Iterator[Question]:
        """Yields more questions for a function instance that compiled. The earlier its `turn`, the more it gets."""
        if turn < self._thorough:
            yield from calls.valued(max(rows if turn < 4 else rows // 6, 1), is_thorough=turn < 4)
        if self.edit.wants_proof and not turn:
            yield from calls.from_each_side()
        if turn < min(self._thorough - 1, 3) and self._tries_rivals:
            yield from (*calls.converted(), *calls.address())


def _members(class_: Symbol) -> Iterator[Symbol]:
    """Yields a class's own and inherited members that are not private, with those of unnamed enums and unions."""
    seen: set[str] = set()
    for owner in (class_, *class_.ancestors[:6]):
        names = [name for name in owner.members if name not in seen and (owner is class_ or name != CONSTRUCTOR)]
        seen.update(names)
        yield from (member for name in names for member in owner.members[name] if not member.is_private)


def _callable(class_: Symbol, name: str) -> list[Symbol]:
    """Lists a class's functions of one name, with those that it inherits or takes from a base."""
    own = list(class_.members.get(name, ()))
    is_open = any(member.kind is Kind.USING for member in own) or (not own and name != CONSTRUCTOR)
    return [member for member in (*own, *(class_.inherited(name) if is_open else ())) if member.kind is Kind.FUNCTION]


def _is_telling(class_: Symbol, name: str) -> bool:
    """Tells whether a member function is constexpr or returns `auto`, so that calling it can reveal other edits."""
    return any(map(is_worked_out, _callable(class_, name)))


def _as_instance_of(instance: Instance, definition: Symbol) -> Instance:
    """Restates an instance in terms of the definition that the compiler chose, with values for its parameters."""
    if instance.symbol.decl is definition.decl:
        return instance
    blank = Instance(definition, {}, through=None if instance.through is None else instance.through)
    values = None if instance.through else bound_arguments(blank, arguments_in(tokenize_printed(instance.name)))
    return replace(blank, values=values or {}, through=instance.through or instance)


def _with_base_arguments(function: Instance) -> Instance:
    """Gives the instance of an inherited function values for the template parameters of its base class."""
    owner, base = function.outer, function.symbol.parent
    if owner is None or base is None or base.decl.bare_name == owner.symbol.decl.bare_name:
        return function
    for written in owner.symbol.signature.bases:
        if base.decl.bare_name in written.type:
            with contextlib.suppress(UnspellableError):
                arguments = arguments_in(tokenize_printed(owner.spell(written.type)))
                return replace(
                    function, values={**(bound_arguments(Instance(base, {}), arguments) or {}), **function.values}
                )
    return function
