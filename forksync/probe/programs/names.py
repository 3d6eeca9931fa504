"""Programs that name a declaration, or ask for its type or value. None of them instantiates it."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.api.diff.declarations.values import is_constant
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import tokenize_printed
from forksync.probe.instances.instance import Instance, key_of, operand
from forksync.probe.programs.calls import ANY
from forksync.probe.programs.program import Program

_VALUES = (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR)
_GONE = "no (member|type|template) named|private|protected|undeclared|expected namespace|ambiguous"


def by_name(symbol: Symbol, outer: Instance | None) -> Iterator[Program]:
    """A using-declaration names a template or a set of overloads with no arguments at all."""
    name, lines = symbol.decl.bare_name, outer.lines if outer else ()
    if name in (CONSTRUCTOR, DESTRUCTOR) or symbol.decl.has(Flag.FRIEND) or symbol.decl.has(Flag.SPECIALISATION):
        return
    if symbol.kind in (Kind.GUIDE, Kind.FRIEND, Kind.USING_NAMESPACE):
        return
    if outer is None:
        is_namespace = symbol.kind is Kind.NAMESPACE_ALIAS
        claim = f"using {'namespace ' * is_namespace}{symbol.scope}::{name};"
    elif outer.symbol.kind is Kind.ENUM:
        claim = f"constexpr auto value = {outer.handle}::{name};"
    else:
        claim = f"struct Derived : {outer.handle} {{ using {outer.handle}::{name}; }};"
    yield Program(setup=lines, claim=(claim,), expected=_GONE, form="name")


def uses(instance: Instance) -> Iterator[Program]:
    """As a type or as a value, with each number of template arguments that its old declaration allows."""
    lines = instance.outer.lines if instance.outer else ()
    for name in _spellings(instance):
        if instance.symbol.kind is Kind.CONCEPT:
            claim = f"static_assert({name});"
        elif instance.symbol.kind in _VALUES:
            claim = f"using Type = decltype({name});"
        else:
            claim = f"using Type = {name};"
        yield Program(setup=lines, claim=(claim,), form="name")


def defaults(instance: Instance) -> Iterator[Program]:
    """Assertions that each omitted template argument still has its old default."""
    lines = instance.outer.lines if instance.outer else ()
    spellings = _spellings(instance)
    for count, parameter in reversed(list(enumerate(instance.head))):
        if parameter.default is None or instance.values[key_of(parameter, count)] != instance.spell(parameter.default):
            break
        implied, spelt = spellings[len(instance.head) - count], spellings[len(instance.head) - count - 1]
        if instance.symbol.kind in _VALUES:
            setup = (f"constexpr auto implied = {implied};", f"constexpr auto spelt = {spelt};")
            claim = "static_assert(implied == spelt);"
        else:
            setup = (f"using Implied = {implied};", f"using Spelt = {spelt};")
            claim = "static_assert(__is_same(Implied, Spelt));"
        yield Program(setup=(*lines, *setup), claim=(claim,), form="value")


def old_values(instance: Instance) -> Iterator[Program]:
    """Assertions of an alias's old target, or of a variable's old value."""
    symbol, signature = instance.symbol, instance.symbol.signature
    lines, outer = list(instance.outer.lines if instance.outer else ()), instance.outer
    if outer and symbol.decl.access == Access.PROTECTED:
        lines.append(f"struct Derived : {outer.handle} {{ using {outer.handle}::{symbol.decl.bare_name}; }};")
    name = (
        instance.name.replace(outer.handle, "Derived", 1)
        if outer and "Derived" in "".join(lines[-1:])
        else instance.name
    )

    def program(actual: str, expected: str, claim: str) -> Program:
        return Program(setup=(*lines, actual, expected), claim=(claim,), form="value")

    same = "static_assert(__is_same(Actual, Expected));"
    concrete = (
        [symbol.decl.canonical] if symbol.decl.canonical and "type-parameter" not in symbol.decl.canonical else []
    )
    if symbol.kind is Kind.ALIAS:
        for target in dict.fromkeys((instance.spell(signature.type), *concrete)):
            yield program(f"using Actual = {name};", f"using Expected = {target};", same)
        return
    if symbol.kind is Kind.FIELD and outer:
        name = f"{outer.handle}{{}}.{symbol.decl.name}"
    value = symbol.decl.value or (instance.spell(signature.value) if signature.value else "")
    if symbol.kind is Kind.ENUMERATOR:
        name, value = f"(long long){name}", _enumerator(instance)
    if value:
        typed = f"decltype(actual) expected{value}" if value[0] == "{" else f"auto expected = {operand(value)}"
        yield program(f"constexpr auto actual = {name};", f"constexpr {typed};", "static_assert(actual == expected);")


def _enumerator(instance: Instance) -> str:
    """Inside a template clang gives no value, so an implicit one is counted from the last that is written."""
    symbol = instance.symbol
    if symbol.decl.value or symbol.parent is None or symbol.parent.kind is not Kind.ENUM:
        return symbol.decl.value or instance.spell(symbol.signature.value or ())
    members = symbol.parent.decl.members
    position = [member.name for member in members].index(symbol.decl.name)
    start = max((index for index in range(position + 1) if "=" in members[index].text), default=None)
    return (
        str(position)
        if start is None
        else f"({instance.spell(tokenize_printed(members[start].text)[2:])}) + {position - start}"
    )


def types(instance: Instance) -> Iterator[Program]:
    symbol, lines = instance.symbol, instance.outer.lines if instance.outer else ()
    written = instance.spell(
        tokenize_printed(symbol.decl.canonical) if "auto" in symbol.signature.type else symbol.signature.type
    )
    expected = f"using Expected = {written};"
    setup = (*lines, f"using Actual = decltype({instance.name});", expected)
    const = "const " * is_constant(symbol)
    yield Program(setup=setup, claim=(f"static_assert(__is_same(Actual, {const}Expected));",), form="value")


def variable_uses(instance: Instance) -> Iterator[Program]:
    """Uses of a variable: assigning to it, reading it in a constant expression, and taking its address."""
    symbol, outer, name = instance.symbol, instance.outer, instance.name
    setup = (*(outer.lines if outer else ()), f"using Type = decltype({name});")
    program = Program(setup=setup, claim=())
    if symbol.kind is Kind.FIELD and outer:
        member = f"any<const {outer.handle} &>().{symbol.decl.name}"
        yield replace(program, setup=(*setup, ANY), claim=(f"using Result = decltype({member} = {member});",))
        return
    yield replace(program, claim=(f"constexpr auto copy = {name};",), expected="constant")
    for space in ("", "__attribute__((device)) "):
        yield replace(program, claim=(f"{space}auto address() {{ return &{name}; }}",), expected="reference to")
    yield replace(program, claim=(f"constexpr auto address = &{name};",), expected="constant")


def _spellings(instance: Instance) -> list[str]:
    """Its name with each allowed number of template arguments, the most first."""
    if not instance.head or instance.symbol.decl.has(Flag.SPECIALISATION):
        return [instance.name]
    arguments, required = (
        instance.arguments,
        sum(parameter.default is None and not parameter.pack for parameter in instance.head),
    )
    return [f"{instance.path}<{', '.join(arguments[:count])}>" for count in range(len(arguments), required - 1, -1)]
