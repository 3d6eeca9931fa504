"""Programs that name a declaration, or ask for its type or value. None of them instantiates it."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.api.diff.declarations.values import is_constant
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import tokenize_printed
from forksync.probe.instance import Instance, key_of, operand
from forksync.probe.program import RECORDED, Program
from forksync.probe.programs.calls import ANY

_VALUES = (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR)
_GONE = "no (member|type|template) named|private|protected|undeclared|expected namespace|ambiguous"


def by_name(entry: Symbol, outer: Instance | None) -> Iterator[Program]:
    """A using-declaration names a template or a set of overloads with no arguments at all."""
    name, lines = entry.decl.bare_name, outer.lines if outer else ()
    if name in (CONSTRUCTOR, DESTRUCTOR) or entry.decl.has(Flag.FRIEND) or entry.decl.has(Flag.SPECIALISATION):
        return
    if entry.kind in (Kind.GUIDE, Kind.FRIEND, Kind.USING_NAMESPACE):
        return
    if outer is None:
        is_namespace = entry.kind is Kind.NAMESPACE_ALIAS
        claim = f"using {'namespace ' * is_namespace}{entry.scope}::{name};"
    elif outer.entry.kind is Kind.ENUM:
        claim = f"constexpr auto value = {outer.handle}::{name};"
    else:
        claim = f"struct Derived : {outer.handle} {{ using {outer.handle}::{name}; }};"
    yield Program(setup=lines, claim=(claim,), expected=_GONE, form="name")


def uses(instance: Instance) -> Iterator[Program]:
    """As a type or as a value, with each number of template arguments that its old declaration allows."""
    lines = instance.outer.lines if instance.outer else ()
    for name in _spellings(instance):
        if instance.entry.kind is Kind.CONCEPT:
            claim = f"static_assert({name});"
        elif instance.entry.kind in _VALUES:
            claim = f"using Type = decltype({name});"
        else:
            claim = f"using Type = {name};"
        yield Program(setup=lines, claim=(claim,), form="name")


def defaults(instance: Instance) -> Iterator[Program]:
    """Leaving arguments out must mean what it did."""
    lines = instance.outer.lines if instance.outer else ()
    spellings = _spellings(instance)
    for count, one in reversed(list(enumerate(instance.head))):
        if one.default is None or instance.values[key_of(one, count)] != instance.spell(one.default):
            break
        implied, spelt = spellings[len(instance.head) - count], spellings[len(instance.head) - count - 1]
        if instance.entry.kind in _VALUES:
            setup = (f"constexpr auto implied = {implied};", f"constexpr auto spelt = {spelt};")
            claim = "static_assert(implied == spelt);"
        else:
            setup = (f"using Implied = {implied};", f"using Spelt = {spelt};")
            claim = "static_assert(__is_same(Implied, Spelt));"
        yield Program(setup=(*lines, *setup), claim=(claim,), form="value")


def meanings(instance: Instance) -> Iterator[Program]:
    """An alias's target; a variable's type and value."""
    entry, own = instance.entry, instance.entry.signature
    lines, outer = list(instance.outer.lines if instance.outer else ()), instance.outer
    if outer and entry.decl.access == Access.PROTECTED:
        lines.append(f"struct Derived : {outer.handle} {{ using {outer.handle}::{entry.decl.bare_name}; }};")
    name = (
        instance.name.replace(outer.handle, "Derived", 1)
        if outer and "Derived" in "".join(lines[-1:])
        else instance.name
    )

    def program(actual: str, expected: str, claim: str) -> Program:
        return Program(setup=(*lines, actual, expected), claim=(claim,), form="value")

    same = "static_assert(__is_same(Actual, Expected));"
    concrete = [entry.decl.canonical] if entry.decl.canonical and "type-parameter" not in entry.decl.canonical else []
    if entry.kind is Kind.ALIAS:
        for target in dict.fromkeys((instance.spell(own.type), *concrete)):
            yield program(f"using Actual = {name};", f"using Expected = {target};", same)
        return
    if entry.kind is Kind.FIELD and outer:
        name = f"{outer.handle}{{}}.{entry.decl.name}"
    value = entry.decl.value or (instance.spell(own.value) if own.value else "")
    if entry.kind is Kind.ENUMERATOR:
        name, value = f"(long long){name}", _enumerator(instance)
    if value:
        typed = f"decltype(actual) expected{value}" if value[0] == "{" else f"auto expected = {operand(value)}"
        yield program(f"constexpr auto actual = {name};", f"constexpr {typed};", "static_assert(actual == expected);")


def as_recorded(instance: Instance, exposer: Symbol | None) -> Iterator[Program]:
    """It must stay what the compiler says that it is against base. Programs see it as `exposer`."""
    if exposer is None or not {exposer.kind, instance.entry.kind} <= {Kind.ALIAS, Kind.VARIABLE, Kind.ENUMERATOR}:
        return
    shown = replace(instance, entry=exposer)
    lines, is_type = instance.outer.lines if instance.outer else (), shown.entry.kind is Kind.ALIAS
    recorded = (one.name if one.entry.kind is Kind.ALIAS else f"Value<{one.name}>" for one in (shown, instance))
    setup = f"using Actual = {shown.name};" if is_type else f"constexpr auto actual = {shown.name};"
    claim = f"static_assert(__is_same(Actual, {RECORDED}));" if is_type else f"static_assert(actual == {RECORDED});"
    yield Program(setup=(*lines, setup), claim=(claim,), recorded=tuple(dict.fromkeys(recorded)), form="recorded")


def _enumerator(instance: Instance) -> str:
    """Inside a template clang gives no value, so an implicit one is counted from the last that is written."""
    entry = instance.entry
    if entry.decl.value or entry.parent is None or entry.parent.kind is not Kind.ENUM:
        return entry.decl.value or instance.spell(entry.signature.value or ())
    members = entry.parent.decl.members
    at = [one.name for one in members].index(entry.decl.name)
    start = max((index for index in range(at + 1) if "=" in members[index].text), default=None)
    return str(at) if start is None else f"({instance.spell(tokenize_printed(members[start].text)[2:])}) + {at - start}"


def types(instance: Instance) -> Iterator[Program]:
    entry, lines = instance.entry, instance.outer.lines if instance.outer else ()
    written = instance.spell(
        tokenize_printed(entry.decl.canonical) if "auto" in entry.signature.type else entry.signature.type
    )
    expected = f"using Expected = {written};"
    setup = (*lines, f"using Actual = decltype({instance.name});", expected)
    const = "const " * is_constant(entry)
    yield Program(setup=setup, claim=(f"static_assert(__is_same(Actual, {const}Expected));",), form="value")


def abilities(instance: Instance) -> Iterator[Program]:
    """What a program may do with a variable."""
    entry, outer, name = instance.entry, instance.outer, instance.name
    setup = (*(outer.lines if outer else ()), f"using Type = decltype({name});")
    program = Program(setup=setup, claim=())
    if entry.kind is Kind.FIELD and outer:
        member = f"any<const {outer.handle} &>().{entry.decl.name}"
        yield replace(program, setup=(*setup, ANY), claim=(f"using Result = decltype({member} = {member});",))
        return
    yield replace(program, claim=(f"constexpr auto copy = {name};",), expected="constant")
    for space in ("", "__attribute__((device)) "):
        yield replace(program, claim=(f"{space}auto address() {{ return &{name}; }}",), expected="reference to")
    yield replace(program, claim=(f"constexpr auto address = &{name};",), expected="constant")


def _spellings(instance: Instance) -> list[str]:
    """Longest first."""
    if not instance.head or instance.entry.decl.has(Flag.SPECIALISATION):
        return [instance.name]
    arguments, required = instance.arguments, sum(one.default is None and not one.pack for one in instance.head)
    return [f"{instance.path}<{', '.join(arguments[:count])}>" for count in range(len(arguments), required - 1, -1)]
