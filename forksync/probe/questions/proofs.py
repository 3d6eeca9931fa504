"""Questions whose answers the declarations give already. They are asked only to find a witness."""

import contextlib
from collections.abc import Collection, Iterator

from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.probe.instances.instance import Instance, UnspellableError
from forksync.probe.questions.call import converts_to
from forksync.probe.questions.question import Form, Question, Topic

_TRAITS = ("!__is_final({0})", "__is_union({0})", "__is_class({0})")


def by_name(symbol: Symbol, owner: str = "") -> Iterator[Question]:
    """Asks whether a using-declaration can name the symbol, which needs no arguments even for a template."""
    name = symbol.decl.bare_name
    if not name.isidentifier() or symbol.decl.has(Flag.FRIEND) or symbol.decl.has(Flag.SPECIALISATION):
        return
    if owner:
        yield Question(Form.CLAIM, f"struct Heir_{name} : {owner} {{ using {owner}::{name}; }};", symbol)
    elif symbol.kind is not Kind.GUIDE:
        yield Question(Form.CLAIM, f"namespace named {{ using {symbol.scope}::{name}; }}", symbol)


def about_class(instance: Instance, new: Symbol | None, members: Collection[str]) -> Iterator[Question]:
    """Asks about a class's traits, its bases, and the differing members whose names are in `members`."""
    class_, name = instance.symbol, instance.handle
    for member in sorted(class_.members.keys() & members):
        yield from by_name(class_.members[member][0], name)
    if new:
        pure = (member for group in new.members.values() for member in group if member.is_pure_virtual)
        yield from (Question(Form.NUMBER, f"!__is_abstract({name})", member, Topic.PROMISE) for member in pure)
    for member in sorted(class_.members.keys() & members):
        if (function := class_.members[member][0]).decl.name.startswith("operator ") and not function.signature.head:
            with contextlib.suppress(UnspellableError):
                target = instance.spell(converts_to(function))
                yield Question(Form.NUMBER, f"__is_convertible({name} &, {target})", function, Topic.PROMISE)
    yield from (Question(Form.NUMBER, trait.format(name), class_, Topic.PROMISE) for trait in _TRAITS)
    for base in class_.signature.bases:
        with contextlib.suppress(UnspellableError):
            claim = f"__is_convertible({name} *, {instance.spell(base.type)} *)"
            yield Question(Form.NUMBER, claim, class_, Topic.PROMISE)


def about_name(symbol: Symbol) -> Iterator[Question]:
    """Asks about a declaration outside any class: whether its name exists, and an enum's or a variable's type."""
    name = f"{symbol.scope}::{symbol.decl.bare_name}"
    yield from by_name(symbol)
    if symbol.kind is Kind.ENUM:
        yield Question(Form.TYPE, f"__underlying_type({name})", symbol)
        yield Question(Form.NUMBER, f"__is_convertible({name}, int)", symbol, Topic.PROMISE)
    elif symbol.kind is Kind.VARIABLE and symbol.signature.head is None:
        yield Question(Form.TYPE, f"decltype({name})", symbol)
        yield Question(Form.VALUE, name, symbol)
