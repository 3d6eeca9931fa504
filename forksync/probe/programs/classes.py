"""Programs about a complete class or enum."""

import itertools
from collections.abc import Iterator

from forksync.api.diff.declarations.members import fields_of
from forksync.api.model.snapshot import Access, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.probe.instances.instance import Instance, UnspellableError
from forksync.probe.programs import names
from forksync.probe.programs.calls import ANY
from forksync.probe.programs.program import Program

_MEMBERS_TRIED = 6
_TRAITS = {
    "special_member_lost": (
        "__is_constructible({0})",
        "__is_constructible({0}, const {0} &)",
        "__is_constructible({0}, {0} &&)",
        "__is_assignable({0} &, const {0} &)",
        "__is_assignable({0} &, {0} &&)",
        "__is_destructible({0})",
    ),
    "type_property_lost": ("__is_trivially_copyable({0})", "__is_empty({0})"),
    "aggregate_lost": ("__is_aggregate({0})",),
    "final_added": ("!__is_final({0})",),
    "virtual_changed": ("!__is_abstract({0})",),
    "kind_changed": ("__is_union({0})", "__is_class({0})", "__is_enum({0})"),
    "enum_changed": ("__is_convertible({0}, int)",),
}


def properties(rule: str, instance: Instance) -> Iterator[Program]:
    symbol, name = instance.symbol, instance.handle
    claims = [trait.format(name) for trait in _TRAITS.get(rule, ())]
    setup: list[str] = []
    if rule == "type_property_lost":
        known = symbol.decl.value.split()[1:2]
        claims += [f"alignof({name}) == {alignment}" for alignment in known or (1, 2, 4, 8, 16, 32, 64, 128)]
    elif rule == "enum_changed" and symbol.decl.canonical:
        claims.append(f"__is_same(__underlying_type({name}), {symbol.decl.canonical})")
    elif rule == "base_changed":
        for number, base in enumerate(base for base in symbol.signature.bases if base.access is Access.PUBLIC):
            setup = [f"using Base{number} = {instance.spell(base.type)};"]
            claim = f"static_assert(__is_convertible({name} *, Base{number} *));"
            yield Program(setup=(*instance.lines, *setup), claim=(claim,), form="trait")
    elif rule == "field_order_changed":
        yield from _field_order(instance)
    for claim in claims:
        yield Program(setup=instance.lines, claim=(f"static_assert({claim});",), form="trait")


def _field_order(instance: Instance) -> Iterator[Program]:
    name, fields = instance.handle, [field.name for field in fields_of(instance.symbol)]
    values = ", ".join(f"any<decltype({name}::{field})>()" for field in fields)
    named = f"using Fields = void({', '.join(f'decltype({name}::{field}) *' for field in fields)});"
    yield Program(setup=(*instance.lines, ANY, named), claim=(f"using Built = decltype({name}{{{values}}});",))
    # Where every value still converts, it lands in another field.
    for index, field in enumerate(fields):
        listed = ", ".join([*["{}"] * index, "1"])
        setup = (*instance.lines, f"constexpr {name} built{{{listed}}};", f"constexpr auto field = built.{field};")
        yield Program(setup=setup, claim=("static_assert(field == 1);",), form="value")
    for first in fields[:1]:
        setup = (*instance.lines, f"constexpr auto at = __builtin_offsetof({name}, {first});")
        yield Program(setup=setup, claim=("static_assert(at == 0);",), form="value")
    for pair in itertools.pairwise(fields):
        setup = (
            *instance.lines,
            *(f"constexpr auto at_{field} = __builtin_offsetof({name}, {field});" for field in pair),
        )
        yield Program(setup=setup, claim=("static_assert(at_{} < at_{});".format(*pair),), form="value")


def by_braces(instance: Instance) -> Iterator[Program]:
    """The last resort, where the lost base can no longer be named: an aggregate takes an initialiser for each."""
    listed = ", ".join(["{}"] * (len(instance.symbol.signature.bases) + len(fields_of(instance.symbol))))
    claim = f"using Built = decltype({instance.handle}{{{listed}}});"
    yield Program(setup=instance.lines, claim=(claim,), expected="excess elements", form="braces")


def stays_concrete(instance: Instance) -> Iterator[Program]:
    """A derived class that overrides every old pure virtual function must not become abstract."""
    members = [member for group in instance.symbol.members.values() for member in group]
    pure = [member for member in members if member.kind is Kind.FUNCTION and member.signature.value == ("0",)]
    overrides = [
        f"{instance.spell(member.signature.type)} {member.decl.name}"
        f"({', '.join(instance.spell(parameter.type) for parameter in member.signature.parameters)}) "
        f"{' '.join(member.signature.qualifiers)};"
        for member in pure
        if member.signature.type
    ]
    mine = f"struct Mine : {instance.handle} {{ {' '.join(overrides)} }};"
    yield Program(setup=(*instance.lines, mine), claim=("static_assert(!__is_abstract(Mine));",), form="trait")


def completes(instance: Instance, expected: str) -> Iterator[Program]:
    *setup, claim = instance.lines if instance.symbol.kind is Kind.CLASS else ("",)
    if claim:
        yield Program(setup=tuple(setup), claim=(claim,), expected=expected, in_library=True, form="instantiation")


def contents(instance: Instance, other: Symbol | None) -> Iterator[Program]:
    """Uses of its members, which show whether these arguments still select this definition, in the same roles.

    Members that `other`, the new definition, lacks or defines otherwise are left to their own findings.
    """
    members = [group[0] for group in instance.symbol.members.values() if group[0].decl.access == Access.PUBLIC]
    members = [
        member
        for member in members
        if member.kind in (Kind.ALIAS, Kind.VARIABLE, Kind.ENUMERATOR, Kind.FUNCTION, Kind.FIELD)
    ]
    if other:
        texts = {member.decl.text for group in other.members.values() for member in group}
        members = [member for member in members if member.decl.text in texts]
    for member in members[:_MEMBERS_TRIED]:
        yield from names.by_name(member, instance)
        if member.kind is not Kind.FUNCTION and member.signature.head is None and not member.decl.has(Flag.FRIEND):
            try:
                yield from (names.types if member.kind is Kind.FIELD else names.old_values)(
                    Instance(member, {}, instance)
                )
            except UnspellableError:
                continue
    yield from properties("base_changed", instance)
