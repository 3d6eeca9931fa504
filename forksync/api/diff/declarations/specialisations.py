"""Matches the specialisations of one class or variable template across two trees."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.diff import lookup
from forksync.api.diff.declarations.classes import always_asserts
from forksync.api.diff.declarations.matching import Candidates, likeness, pair_off
from forksync.api.diff.declarations.templates import ParameterPairs, align, compare_constraints, position
from forksync.api.model.aliases import after_moves, resolve
from forksync.api.model.change import Change, changed, with_types
from forksync.api.model.limits import Budget
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import conditions_in, plain, show, substitute
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag
from forksync.api.model.symbols import Symbol, main_of
from forksync.cxx.brackets import find, split
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.lazy import cached_property

Compare = Callable[[Pair], Iterable[Change]]
_MAX_CANDIDATES = 12
# How alike two specialisations must be to count as one that was edited, if their patterns are related and if not.
_RELATED_LIKENESS, _UNRELATED_LIKENESS = 0.5, 0.85


@dataclass(frozen=True, eq=False)
class _Specialisation:
    symbol: Symbol
    outer_names: dict[str, str]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The template parameters, in the order in which the specialisation's arguments name them."""
        head = {parameter.name: parameter for parameter in self.symbol.signature.head or ()}
        return [head[name] for name in dict.fromkeys((*self.symbol.signature.arguments, *head)) if name in head]

    @cached_property
    def pattern(self) -> Tokens:
        """The specialisation's arguments, with its parameters numbered and its SFINAE conditions removed."""
        return plain(conditions_in(self.symbol.signature.arguments)[0], self.names)

    @cached_property
    def meaning(self) -> Tokens:
        return resolve(self.pattern, self.symbol, {})

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self.pattern)

    @cached_property
    def arguments(self) -> list[Tokens]:
        return split(self.pattern)

    @cached_property
    def index_keys(self) -> list[Tokens | None]:
        return [None if any(map(_is_parameter, argument)) else argument for argument in self.arguments]

    @cached_property
    def names(self) -> dict[str, str]:
        return self.outer_names | {parameter.name: f"${index}" for index, parameter in enumerate(self.parameters)}

    @property
    def conditions(self) -> list[Tokens]:
        return [*conditions_in(self.symbol.signature.arguments)[1], *self.symbol.signature.requires]


_KEYS: tuple[Callable[[_Specialisation], Hashable], ...] = (
    lambda special: special.symbol.decl.text,
    lambda special: (special.pattern, *(plain(test, special.names) for test in special.conditions)),
    lambda special: special.pattern,
    lambda special: special.meaning,
)


class Specialisations:
    """The specialisations among all declarations of one template, in both trees."""

    def __init__(self, before: Sequence[Symbol], after: Sequence[Symbol], naming: ParameterMap, compare: Compare):
        self._before, self._after, self._naming, self._compare = before, after, naming, compare
        self._old, self._new = _distinct(before, dict(naming.old)), _distinct(after, dict(naming.new))
        self._known = Candidates(list(self._old), lambda special: special.index_keys)
        self._budget = Budget()

    @cached_property
    def _primary(self) -> list[Symbol]:
        """The old primary template's definition, if it can be instantiated."""
        primary = (symbol for symbol in self._before if not symbol.decl.has(Flag.SPECIALISATION))
        return [symbol for symbol in primary if symbol.decl.has(Flag.DEFINITION) and not always_asserts(symbol)]

    def changes(self, reshaped: bool) -> Iterator[Change]:
        """Yields the changes. `reshaped` says that the template's parameters changed, which may alter every pattern."""
        for keys in (*((key,) for key in _KEYS), (self._meaning_today, _KEYS[-1])):
            for was, now in pair_off(self._old, self._new, keys, lambda was, rivals: self._likeliest(was, rivals)[0]):
                if was.symbol.decl is not now.symbol.decl or was.symbol.symbol in was.symbol.table.owners:
                    pair = self._pair(was, now, list(zip(was.parameters, now.parameters, strict=False)))
                    yield from compare_constraints(pair, was.conditions, now.conditions)
                    yield from self._compare(pair)
        for was in self._old:
            if successor := self._successor(was, reshaped):
                self._new.remove(successor)
                yield from self._with_another_pattern(was, successor, reshaped)
            else:
                yield replace(
                    lookup.removed_specialisation(was.symbol),
                    may_live_on=any(self._may_replace(now, was) for now in self._new),
                )
        yield from map(self._added, self._new)

    def _meaning_today(self, was: _Specialisation) -> Tokens | None:
        return after_moves(was.meaning, was.symbol, self._after[0])

    @staticmethod
    def _may_replace(now: _Specialisation, was: _Specialisation) -> bool:
        return all(map(_may_overlap, was.arguments, now.arguments))

    def _likeliest(self, was: _Specialisation, candidates: Sequence[_Specialisation]) -> tuple[_Specialisation, float]:
        self._budget.spend(len(candidates))
        nearest = sorted(candidates, key=lambda now: len(was.words ^ now.words))[:_MAX_CANDIDATES]
        scores = [_likeness(was.symbol, now.symbol) for now in nearest]
        return nearest[scores.index(max(scores))], max(scores)

    def _successor(self, was: _Specialisation, reshaped: bool) -> _Specialisation | None:
        if not self._new:
            return None
        now, score = self._likeliest(was, self._new)
        related = _unify(now.pattern, was.pattern) is not None or _unify(was.pattern, now.pattern) is not None
        return now if score >= (_RELATED_LIKENESS if related or reshaped else _UNRELATED_LIKENESS) else None

    def _pair(self, was: _Specialisation, now: _Specialisation, parameters: ParameterPairs) -> Pair:
        moved = self._naming.moved or was.symbol.signature.head != now.symbol.signature.head
        return Pair(was.symbol, now.symbol, replace(self._naming.pairing(parameters), moved=moved))

    def _with_another_pattern(self, was: _Specialisation, now: _Specialisation, reshaped: bool) -> Iterator[Change]:
        by_name = [(old, new) for old in was.parameters for new in now.parameters if old.name == new.name]
        pair = self._pair(was, now, by_name or list(zip(was.parameters, now.parameters, strict=False)))
        values = _unify(now.pattern, was.pattern)
        if values is not None:
            pair = _with_old_arguments(pair, was, now, values)
        # If only an argument's own template has gained a default, the pattern matches what it matched.
        old_parameters = sorted((word,) for word in was.words if _is_parameter(word))
        only_defaults = values is not None and sorted(values.values()) == old_parameters
        if only_defaults or (reshaped and self._keeps_its_arguments(pair)):
            yield from compare_constraints(pair, was.conditions, now.conditions)
        else:
            takes_nothing = values is not None and (now.conditions or not self._primary)
            rule = "specialisation_overlaps" if takes_nothing else "specialisation_pattern_changed"
            before, after = show(was.symbol.signature.arguments), show(now.symbol.signature.arguments)
            change = changed(pair, rule, f"it applies to `<{after}>` now, not `<{before}>`", " ".join(now.pattern))
            yield with_types(change, pair, ("<", *was.pattern, ">"), ("<", *now.pattern, ">"))
            if values is None:  # else a condition may stand for what the pattern no longer says
                yield from compare_constraints(pair, was.conditions, now.conditions)
        yield from self._compare(pair)

    def _keeps_its_arguments(self, pair: Pair) -> bool:
        """Whether the pattern is as it was for each parameter that the template still has."""
        old_head, new_head = (main_of(side).signature.head or () for side in (self._before, self._after))
        before, after = (split(conditions_in(symbol.signature.arguments)[0]) for symbol in (pair.old, pair.new))
        kept = [(was, now) for was, now in align(old_head, new_head) if was.kind is now.kind]
        places = ((position(old_head, was), position(new_head, now)) for was, now in kept)
        return all(pair.same(before[old], after[new]) for old, new in places if old < len(before) and new < len(after))

    def _added(self, now: _Specialisation) -> Change:
        if lookup.names_something_new(now.symbol, now.symbol.signature.arguments, self._before[0].table):
            return lookup.added_specialisation(now.symbol, (), differs=False)
        candidates = self._known.matching(now.index_keys)
        rivals = [was.symbol for was in candidates if all(map(_may_overlap, was.arguments, now.arguments))]
        sources = rivals or self._primary
        # With a condition or several rivals it is not known what it takes over from.
        certain = len(sources) == 1 and not (rivals and now.conditions)
        differences = self._compare(_as_instance(sources[0], now.symbol, self._naming)) if certain else ()
        return lookup.added_specialisation(now.symbol, sources, any(map(_shows_in_the_interface, differences)))


def _is_parameter(token: str) -> bool:
    return token[0] == "$"


def _distinct(symbols: Sequence[Symbol], outer_names: dict[str, str]) -> list[_Specialisation]:
    """Lists the specialisations among the symbols, leaving out forward declarations of those that are defined."""
    special = [symbol for symbol in symbols if symbol.decl.has(Flag.SPECIALISATION)]
    defined = {symbol.decl.name for symbol in special if symbol.decl.has(Flag.DEFINITION)}
    kept = (symbol for symbol in special if symbol.decl.has(Flag.DEFINITION) or symbol.decl.name not in defined)
    return [_Specialisation(symbol, outer_names) for symbol in kept]


def _likeness(old: Symbol, new: Symbol) -> float:
    heads = likeness(tokenize_printed(old.decl.text), tokenize_printed(new.decl.text))
    return (heads + likeness(old.source.split(), new.source.split())) / 2


def _with_old_arguments(pair: Pair, was: _Specialisation, now: _Specialisation, values: dict[str, Tokens]) -> Pair:
    """Binds the parameters that a wider pattern adds to what every old instantiation has in their place."""
    old_names = {number: (pair.naming.old.get(name, name),) for name, number in was.names.items()}
    added = {name: number for name, number in now.names.items() if name not in pair.naming.new}
    bound = {name: substitute(values.get(number, ()), old_names) for name, number in added.items()}
    return replace(pair, naming=replace(pair.naming, bound={**pair.naming.bound, **bound}))


def _as_instance(template: Symbol, specialisation: Symbol, naming: ParameterMap) -> Pair:
    """Pairs a template with a specialisation, binding its parameters to those arguments that are single words."""
    arguments = split(plain(specialisation.signature.arguments, {}))
    head = () if template.signature.arguments else template.signature.head or ()
    bound = {
        parameter.name: argument[0] if len(argument) == 1 else f"?{parameter.name}"
        for parameter, argument in zip(head, arguments, strict=False)
    }
    return Pair(template, specialisation, replace(naming.renaming(bound, {}), moved=True))


def _shows_in_the_interface(change: Change) -> bool:
    old = change.old
    if old is None or old.is_private:
        return False
    if change.rule.endswith("_removed"):
        return True
    # What depends on a parameter may come to the same for these arguments.
    written = {*old.signature.type, *(old.signature.value or ())}.union(*(base.type for base in old.signature.bases))
    is_dependent = not written.isdisjoint((old.parent or old).signature.template_names)
    return change.rule in ("constant_changed", "alias_target_changed", "base_changed") and not is_dependent


def _unify(general: Tokens, special: Tokens, values: dict[str, Tokens] | None = None) -> dict[str, Tokens] | None:
    """Gives the values of the parameters of `general` that turn it into `special`, or None if there are none.

    Trailing arguments that only `general` has are taken to be those of a template that has gained defaults.
    """
    values = {} if values is None else values
    wide, narrow = split(general), split(special)
    if wide and wide[-1][1:] == ("...",) and len(wide) == len(narrow) and "..." not in narrow[-1]:
        wide[-1] = wide[-1][:1]  # a pack takes one argument too
    if len(wide) < len(narrow) or any(len(extra) > 1 or not _is_parameter(extra[0]) for extra in wide[len(narrow) :]):
        return None
    return values if all(_unify_argument(*sides, values) for sides in zip(wide, narrow, strict=False)) else None


def _unify_argument(general: Tokens, special: Tokens, values: dict[str, Tokens]) -> bool:
    if len(general) == 1 and _is_parameter(general[0]):
        return values.setdefault(general[0], special) == special
    at = find(general, "<")
    if at is not None and general[: at + 1] == special[: at + 1] and general[-1] == special[-1] == ">":
        return _unify(general[at + 1 : -1], special[at + 1 : -1], values) is not None
    return len(general) == len(special) and all(
        values.setdefault(ours, (theirs,)) == (theirs,) if _is_parameter(ours) else ours == theirs
        for ours, theirs in zip(general, special, strict=True)
    )


def _may_overlap(first: Tokens, second: Tokens) -> bool:
    """Whether one template argument may match both patterns."""
    for ours, theirs in zip(first, second, strict=False):
        if _is_parameter(ours) or _is_parameter(theirs):
            takes_all = any(len(pattern) == 1 and _is_parameter(pattern[0]) for pattern in (first, second))
            return takes_all or first[-1] == second[-1]
        if ours != theirs:
            return False
    return len(first) == len(second)
