"""Matches the specialisations of one class or variable template across two trees."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.diff import lookup
from forksync.api.diff.declarations.classes import is_trap
from forksync.api.diff.declarations.matching import likeness, pair_off
from forksync.api.diff.declarations.templates import compare_constraints
from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair, ParameterMap, conditions_in, resolve
from forksync.api.model.printed import plain, show, substitute
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find, split
from forksync.cxx.tokens import Tokens, tokenize_printed
from forksync.lazy import cached_property

Compare = Callable[[Pair], Iterable[Change]]
_MAX_CANDIDATES = 12


@dataclass(frozen=True, eq=False)
class _Specialisation:
    entry: Symbol
    outer: dict[str, str]

    @cached_property
    def parameters(self) -> list[Parameter]:
        """In the order in which its arguments name them."""
        head = {one.name: one for one in self.entry.signature.head or ()}
        return [head[name] for name in dict.fromkeys((*self.entry.signature.arguments, *head)) if name in head]

    @cached_property
    def pattern(self) -> Tokens:
        """Its arguments, with numbered parameters and no conditions."""
        return plain(conditions_in(self.entry.signature.arguments)[0], self.names)

    @cached_property
    def names(self) -> dict[str, str]:
        return self.outer | {one.name: f"${index}" for index, one in enumerate(self.parameters)}

    @property
    def conditions(self) -> list[Tokens]:
        return [*conditions_in(self.entry.signature.arguments)[1], *self.entry.signature.requires]


_KEYS: tuple[Callable[[_Specialisation], Hashable], ...] = (
    lambda one: one.entry.decl.text,
    lambda one: (one.pattern, *(plain(test, one.names) for test in one.conditions)),
    lambda one: one.pattern,
    lambda one: resolve(one.pattern, one.entry, {}),
)


def compare_specialisations(
    before: Sequence[Symbol], after: Sequence[Symbol], naming: ParameterMap, reshaped: bool, compare: Compare
) -> Iterator[Change]:
    """`reshaped`: the template's parameters changed, so every pattern had to."""
    old, new = _distinct(before, dict(naming.old)), _distinct(after, dict(naming.new))
    everyone = list(old)
    general = [one for one in before if not one.decl.has(Flag.SPECIALISATION) and one.decl.has(Flag.DEFINITION)]
    general = [one for one in general if not is_trap(one)]
    for key in _KEYS:
        for was, now in pair_off(old, new, (key,), lambda one, partners: _likeliest(one, partners)[0]):
            if was.entry.decl is not now.entry.decl or was.entry.symbol in was.entry.side.owners:
                pair = _pair(was, now, list(zip(was.parameters, now.parameters, strict=False)), naming)
                yield from compare_constraints(pair, was.conditions, now.conditions)
                yield from compare(pair)
    for was in old:
        now, score = _likeliest(was, new) if new else (was, 0.0)
        wider, narrower = _unify(now.pattern, was.pattern), _unify(was.pattern, now.pattern)
        if score < (0.5 if reshaped or wider is not None or narrower is not None else 0.85):
            yield change_of("specialisation_removed", was.entry, None, "this specialisation was removed")
            continue
        new.remove(now)
        named = [(one, other) for one in was.parameters for other in now.parameters if one.name == other.name]
        pair = _pair(was, now, named or list(zip(was.parameters, now.parameters, strict=False)), naming)
        if wider is not None:
            pair = _with_old_arguments(pair, was, now, wider)
        # If only an argument's own template has gained a default, the pattern matches what it matched.
        followed = wider is not None and sorted(wider.values()) == sorted(
            (one,) for one in set(was.pattern) if one[0] == "$"
        )
        if followed:
            yield from compare_constraints(pair, was.conditions, now.conditions)
        elif not reshaped:
            had, has = show(was.entry.signature.arguments), show(now.entry.signature.arguments)
            rule = (
                "specialisation_overlaps"
                if wider is not None and (now.conditions or not general)
                else "specialisation_pattern_changed"
            )
            yield change_of(
                rule, was.entry, now.entry, f"it applies to `<{has}>` now, not `<{had}>`", " ".join(now.pattern)
            )
        yield from compare(pair)
    for now in new:
        if lookup.names_something_new(now.entry, now.entry.signature.arguments, before[0].side):
            yield lookup.added_specialisation(now.entry, (), differs=False)
            continue
        rivals = [one.entry for one in everyone if _may_overlap(one.pattern, now.pattern)]
        sources = rivals or general
        # With a condition or several rivals it is not known what it takes over from.
        certain = len(sources) == 1 and not (rivals and now.conditions)
        if certain:
            differences = compare(_as_instance(sources[0], now.entry, naming))
            yield lookup.added_specialisation(now.entry, sources, any(map(_shows_in_the_interface, differences)))
        else:
            yield lookup.added_specialisation(now.entry, sources, differs=False)


def _distinct(entries: Sequence[Symbol], outer: dict[str, str]) -> list[_Specialisation]:
    found = [one for one in entries if one.decl.has(Flag.SPECIALISATION)]
    defined = {one.decl.name for one in found if one.decl.has(Flag.DEFINITION)}
    return [
        _Specialisation(one, outer) for one in found if one.decl.has(Flag.DEFINITION) or one.decl.name not in defined
    ]


def _pair(
    was: _Specialisation, now: _Specialisation, pairs: list[tuple[Parameter, Parameter]], naming: ParameterMap
) -> Pair:
    moved = naming.moved or was.entry.signature.head != now.entry.signature.head
    return Pair(was.entry, now.entry, replace(naming.pairing(pairs), moved=moved))


def _with_old_arguments(pair: Pair, was: _Specialisation, now: _Specialisation, values: dict[str, Tokens]) -> Pair:
    """Binds the parameters that a wider pattern adds to what every old instantiation has in their place."""
    old_names = {number: (pair.naming.old.get(name, name),) for name, number in was.names.items()}
    fresh = {name: number for name, number in now.names.items() if name not in pair.naming.new}
    bound = {name: substitute(values.get(number, ()), old_names) for name, number in fresh.items()}
    return replace(pair, naming=replace(pair.naming, bound={**pair.naming.bound, **bound}))


def _as_instance(source: Symbol, entry: Symbol, naming: ParameterMap) -> Pair:
    """The template with its parameters bound to the specialisation's arguments, where those are single words."""
    arguments = split(plain(entry.signature.arguments, {}))
    head = () if source.signature.arguments else source.signature.head or ()
    bound = {
        one.name: value[0] if len(value) == 1 else f"?{one.name}" for one, value in zip(head, arguments, strict=False)
    }
    return Pair(source, entry, replace(naming.renaming(bound, {}), moved=True))


def _shows_in_the_interface(change: Change) -> bool:
    if change.old is None or change.old.is_private:
        return False
    valued = change.rule in ("constant_changed", "alias_target_changed", "base_changed")
    owner = change.old.parent or change.old
    written = (*change.old.signature.type, *(change.old.signature.value or ()))
    written += tuple(token for base in change.old.signature.bases for token in base.type)
    # What depends on a parameter may come to the same for these arguments.
    return change.rule.endswith("_removed") or (
        valued and not {one.name for one in owner.signature.head or ()} & set(written)
    )


def _likeliest(was: _Specialisation, candidates: Sequence[_Specialisation]) -> tuple[_Specialisation, float]:
    own = set(was.pattern)
    nearest = sorted(candidates, key=lambda one: len(own ^ set(one.pattern)))[:_MAX_CANDIDATES]
    old = was.entry
    scores = [
        (
            likeness(tokenize_printed(old.decl.text), tokenize_printed(new.decl.text))
            + likeness(old.source.split(), new.source.split())
        )
        / 2
        for new in (one.entry for one in nearest)
    ]
    return nearest[scores.index(max(scores))], max(scores)


def _unify(general: Tokens, special: Tokens, values: dict[str, Tokens] | None = None) -> dict[str, Tokens] | None:
    """What the first pattern's parameters must be for it to become the second, if it can.

    Last arguments that only the first has are taken to be those of a template that has gained defaults.
    """
    values = {} if values is None else values
    wide, narrow = split(general), split(special)
    if wide and wide[-1][1:] == ("...",) and len(wide) == len(narrow) and "..." not in narrow[-1]:
        wide[-1] = wide[-1][:1]  # a pack takes one argument too
    if len(wide) < len(narrow) or any(len(one) > 1 or one[0][0] != "$" for one in wide[len(narrow) :]):
        return None
    for ours, theirs in zip(wide, narrow, strict=False):
        at = find(ours, "<")
        if len(ours) == 1 and ours[0].startswith("$"):
            fits = values.setdefault(ours[0], theirs) == theirs
        elif at is not None and ours[: at + 1] == theirs[: at + 1] and ours[-1] == theirs[-1] == ">":
            fits = _unify(ours[at + 1 : -1], theirs[at + 1 : -1], values) is not None
        else:
            pairs = zip(ours, theirs, strict=False)
            fits = len(ours) == len(theirs) and all(
                values.setdefault(a, (b,)) == (b,) if a[0] == "$" else a == b for a, b in pairs
            )
        if not fits:
            return None
    return values


def _may_overlap(first: Tokens, second: Tokens) -> bool:
    def fits(one: Tokens, other: Tokens) -> bool:
        for ours, theirs in zip(one, other, strict=False):
            if ours.startswith("$") or theirs.startswith("$"):
                return (
                    (len(one) == 1 and ours[0] == "$") or (len(other) == 1 and theirs[0] == "$") or one[-1] == other[-1]
                )
            if ours != theirs:
                return False
        return len(one) == len(other)

    return all(fits(one, other) for one, other in zip(split(first), split(second), strict=False))
