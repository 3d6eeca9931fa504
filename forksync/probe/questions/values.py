"""Questions about aliases, concepts, constants and enums, and about what an object shows of its value."""

from collections.abc import Iterator

from forksync.api.diff.declarations.members import fields_of
from forksync.api.model.signature import without_top_const
from forksync.api.model.snapshot import CONSTRUCTOR, Access, Decl, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import Tokens
from forksync.probe.questions.question import Form, Question, Topic

_OBSERVERS, _ELEMENTS = 6, 8


def value_questions(symbol: Symbol, name: str) -> Iterator[Question]:
    """Asks for the type or the value of a symbol, which a program writes as `name`."""
    if symbol.kind is Kind.ALIAS:
        yield Question(Form.TYPE, name, symbol)
    elif symbol.kind in (Kind.CONCEPT, Kind.ENUMERATOR):
        yield Question(Form.NUMBER, name, symbol)
    elif symbol.kind is Kind.FIELD:
        yield Question(Form.TYPE, f"decltype({name})", symbol)
    elif symbol.kind is Kind.VARIABLE:
        type_ = symbol.signature.type
        yield Question(Form.VALUE, name, symbol)
        parts = [f"[{at}]" for at in range(_ELEMENTS)] if {"[", "*"} & set(type_) else observers_of(type_, symbol)
        yield from (Question(Form.NUMBER, name + part, symbol, Topic.OBSERVATION) for part in parts)
    elif symbol.kind is Kind.ENUM:
        scope = name.rpartition("::")[0] if not symbol.decl.name else name
        if symbol.decl.name:
            yield Question(Form.NUMBER, f"sizeof({name})", symbol, Topic.LAYOUT)
        for enumerator in map(symbol.member, symbol.decl.members):
            yield Question(Form.NUMBER, f"{scope}::{enumerator.decl.name}", enumerator)


def observers_of(type_: Tokens, user: Symbol) -> list[str]:
    bare = without_top_const(tuple(token for token in type_ if token not in ("&", "&&")))
    return next((observers(class_) for class_ in user.classes_named(bare)), []) if bare else []


def observers(class_: Symbol) -> list[str]:
    """Lists the suffixes that read a part of an object's value, such as `.x` for a field and `.size()` for a getter."""
    parts = [_read(field) for field in public_fields(class_)]
    getters = (member for group in class_.members.values() for member in group if _is_getter(member))
    return list(dict.fromkeys((*parts, *(f".{getter.decl.name}()" for getter in getters))))[:_OBSERVERS]


def public_fields(class_: Symbol) -> list[Decl]:
    """Lists a class's public fields, with those that it inherits."""
    fields = (field for owner in (class_, *class_.ancestors[:4]) for field in fields_of(owner))
    return list({field.name: field for field in fields if field.access == Access.PUBLIC}.values())


def _read(field: Decl) -> str:
    return f".{field.name}" + ("[0]" if field.canonical.endswith("]") else "")


def _is_getter(member: Symbol) -> bool:
    if member.kind is not Kind.FUNCTION or member.decl.access != Access.PUBLIC or member.decl.has(Flag.FRIEND):
        return False
    signature, name = member.signature, member.decl.name
    return name.isidentifier() and name != CONSTRUCTOR and "const" in signature.qualifiers and not signature.required
