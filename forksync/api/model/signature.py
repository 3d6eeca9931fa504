"""Takes a printed declaration apart."""

import functools
from dataclasses import dataclass, replace
from typing import Literal

from forksync.api.model.printed import BUILTIN_TYPES, NOISE, QUALIFIERS, show
from forksync.api.model.snapshot import Decl, Kind
from forksync.cxx.brackets import closing, find, inside, outermost, split
from forksync.cxx.tokens import Tokens, is_name, tokenize_printed

_SPECIFIERS = frozenset(
    "static extern inline virtual explicit constexpr consteval constinit mutable thread_local friend typedef".split()  # noqa: SIM905
)
_OPENS_AN_ATTRIBUTE = frozenset(("__attribute__", "alignas", "["))
_TAIL_WORDS = ("override", "final", "requires", "=")


@dataclass(frozen=True)
class Parameter:
    """Of a function or of a template."""

    name: str
    type: Tokens
    default: Tokens | None
    pack: bool
    kind: Literal["type", "value", "template"] = "value"

    def __str__(self) -> str:
        return f"`{self.name or show(self.type) or 'class'}`"


@dataclass(frozen=True)
class Base:
    type: Tokens
    access: str
    virtual: bool


@dataclass(frozen=True)
class Signature:
    head: tuple[Parameter, ...] | None = None
    """The template parameters. None if it is no template; empty for an explicit specialisation."""
    outer_heads: tuple[Parameter, ...] = ()
    """Those of the class, in a member's definition outside it."""
    requires: tuple[Tokens, ...] = ()
    attributes: frozenset[str] = frozenset()
    specifiers: frozenset[str] = frozenset()
    type: Tokens = ()
    """A function's return type, a variable's type, an alias's target, an enum's underlying type."""
    arguments: Tokens = ()
    """A specialisation's template arguments."""
    parameters: tuple[Parameter, ...] = ()
    qualifiers: Tokens = ()
    noexcept: Tokens = ("false",)
    explicit: Tokens = ("false",)
    value: Tokens | None = None
    width: Tokens = ()
    bases: tuple[Base, ...] = ()

    @property
    def required(self) -> int:
        return sum(one.default is None and not one.pack for one in self.parameters)

    @property
    def own_arguments(self) -> Tokens:
        """The template arguments with which a class names itself."""
        listed = [token for one in self.head or () for token in (",", one.name, *("...",) * one.pack)]
        return self.arguments or tuple(listed[1:])

    def attribute(self, *words: str) -> frozenset[str]:
        return frozenset(one for one in self.attributes if any(word in one.partition("(")[0] for word in words))


def signature_of(decl: Decl) -> Signature:
    return _parse(decl.kind, decl.bare_name, decl.text)


@functools.lru_cache(maxsize=1 << 16)
def _parse(kind: Kind, name: str, text: str) -> Signature:
    tokens, attributes = _without_attributes(tokenize_printed(text))
    found = Signature(attributes=attributes)
    if tokens[:2] == ("extern", '"C"'):
        tokens, found = tokens[2:], replace(found, attributes=attributes | {'extern "C"'})
    while tokens[:2] == ("template", "<"):
        listed, end = inside(tokens, 1)
        head = tuple(_template_parameter(one) for one in split(listed))
        tokens, found = tokens[end:], replace(found, head=head, outer_heads=found.outer_heads + (found.head or ()))
        if tokens[:1] == ("requires",):
            end = _end_of_constraint(tokens)
            tokens, found = tokens[end:], replace(found, requires=(tokens[1:end],))
    if kind in (Kind.FUNCTION, Kind.GUIDE):
        return _function(tokens, name, found)
    if kind in (Kind.CLASS, Kind.ENUM):
        return _class(tokens, name, found)
    if kind is Kind.ASSERTION:
        return replace(found, value=split(inside(tokens, 1)[0])[0])
    if kind in (Kind.USING, Kind.USING_NAMESPACE):
        return replace(found, type=tuple(token for token in tokens if token not in ("using", "namespace", "typename")))
    if tokens[:1] in (("using",), ("namespace",), ("concept",)):
        return replace(found, type=tokens[(find(tokens, "=") or 0) + 1 :])
    return _variable(tokens, name, found)


def _without_attributes(tokens: Tokens) -> tuple[Tokens, frozenset[str]]:
    if _OPENS_AN_ATTRIBUTE.isdisjoint(tokens):
        return tokens, frozenset()
    kept: list[str] = []
    attributes, index = set(), 0
    while index < len(tokens):
        first = tokens[index]
        second = "".join(tokens[index + 1 : index + 2]) if first in _OPENS_AN_ATTRIBUTE else ""
        if (first in ("__attribute__", "alignas") and second == "(") or first == second == "[":
            start = index if first == "[" else index + 1
            end = closing(tokens, start)
            held = tokens[index : end + 1] if first == "alignas" else tokens[start + 2 : end - 1]
            attributes.add("".join(held).removeprefix("gnu::").replace("aligned(", "alignas("))
            index = end + 1
        else:
            kept.append(tokens[index])
            index += 1
    return tuple(kept), frozenset(attributes)


def _end_of_constraint(tokens: Tokens) -> int:
    index = 1
    while index < len(tokens):
        while tokens[index + 1 : index + 2] == ("::",) or tokens[index] in ("::", "requires", "!"):
            index += 1
        index = closing(tokens, index) + 1 if tokens[index] == "(" else index + 1
        while tokens[index : index + 1] in (("<",), ("{",)):
            index = closing(tokens, index) + 1
        if tokens[index : index + 1] not in (("&&",), ("||",), ("::",)):
            break
        index += 1
    return index


@functools.lru_cache(maxsize=1 << 14)
def _template_parameter(tokens: Tokens) -> Parameter:
    found = _parameter(tokens, keep_const=False)
    declared = tuple(token for token in tokens[: find(tokens, "=")] if token != "...")
    if declared[:1] == ("template",):
        listed, end = inside(declared, 1)
        inner = (_template_parameter(one) for one in split(listed))
        shape = tuple(token for one in inner for token in (*(one.type or ("class",)), *("...",) * one.pack, ","))
        pack = "..." in tokens[closing(tokens, 1) : find(tokens, "=")]
        return Parameter(
            "".join(declared[end + 1 :]), ("template", "<", *shape[:-1], ">"), found.default, pack, "template"
        )
    if declared[:1] in (("class",), ("typename",)) and len(declared) <= 2:
        return Parameter("".join(declared[1:]), (), found.default, found.pack, "type")
    return found


@functools.lru_cache(maxsize=1 << 14)
def _parameter(tokens: Tokens, keep_const: bool = False) -> Parameter:
    equals = find(tokens, "=")
    declared, default = (tokens, None) if equals is None else (tokens[:equals], tokens[equals + 1 :])
    at = _name_index(declared)
    name, type_ = ("", declared) if at is None else (declared[at], declared[:at] + declared[at + 1 :])
    pack = find(type_, "...")
    type_ = type_ if pack is None or len(type_) == 1 else type_[:pack] + type_[pack + 1 :]
    return Parameter(name, type_ if keep_const else without_top_const(type_), default, pack is not None)


def without_top_const(type_: Tokens) -> Tokens:
    if find(type_, "*", "&", "&&", "[") is None:
        outer = set(outermost(type_))
        return tuple(token for index, token in enumerate(type_) if token not in QUALIFIERS or index not in outer)
    while type_[-1] in QUALIFIERS:
        type_ = type_[:-1]
    return type_


def _name_index(tokens: Tokens) -> int | None:
    outer = list(outermost(tokens))
    for index in outer:
        if tokens[index] == "(" and tokens[index - 1] not in ("decltype", "typeof", "sizeof"):
            held, end = inside(tokens, index)
            if {"*", "&", "&&"} & set(held) and tokens[end : end + 1] in (("(",), ("[",)):
                return end - 2 if is_name(held[-1]) and held[-1] not in QUALIFIERS else None
    while outer and tokens[outer[-1]] == "[":
        outer.pop()
    last = outer[-1] if outer else 0
    if not last or not is_name(tokens[last]) or tokens[last] in BUILTIN_TYPES | QUALIFIERS:
        return None
    typed = any(token not in QUALIFIERS | NOISE for token in tokens[:last])
    return last if typed and tokens[last - 1] not in ("::", "template") else None


def _specifiers(tokens: Tokens) -> tuple[Tokens, frozenset[str]]:
    outer = {index for index in outermost(tokens) if tokens[index] in _SPECIFIERS}
    return tuple(t for index, t in enumerate(tokens) if index not in outer), frozenset(tokens[i] for i in outer)


def _function(tokens: Tokens, name: str, found: Signature) -> Signature:
    if (at := find(tokens, "explicit")) is not None:
        condition, end = inside(tokens, at + 1) if tokens[at + 1] == "(" else (("true",), at + 1)
        tokens, found = tokens[:at] + tokens[end:], replace(found, explicit=condition)
    tokens, specifiers = _specifiers(tokens)
    opening = next(
        (
            index
            for index in outermost(tokens)
            if tokens[index] == "(" and tokens[index - 1] not in ("decltype", "typeof")
        ),
        0,
    )
    around: Tokens = ()
    if tokens[opening + 1 : opening + 2] in (("*",), ("&",)) and name in tokens[opening:]:  # it returns a pointer
        opening, around = tokens.index(name, opening) + 1, ("(", "*", ")")
    listed, end = inside(tokens, opening) if tokens[opening : opening + 1] == ("(",) else ((), len(tokens))
    before = list(outermost(tokens[:opening]))
    arguments = inside(tokens, before.pop())[0] if before and tokens[before[-1]] == "<" else ()
    start = find(tokens[:opening], "operator") or (before[-1] if before and "operator" not in tokens[:1] else 0)
    returns = tokens[: start - (tokens[start - 1 : start] == ("~",))] + around + tokens[end:] * bool(around)
    tail = () if around else tokens[end:]
    words, value = {tail[index] for index in outermost(tail)}, None
    if (at := find(tail, "=")) is not None:
        tail, value = tail[:at], tail[at + 1 :]
    if (at := find(tail, "requires")) is not None:
        tail, found = tail[:at], replace(found, requires=(*found.requires, tail[at + 1 :]))
    if (at := find(tail, "->")) is not None:
        tail, returns = tail[:at], tuple(token for token in tail[at + 1 :] if token not in _TAIL_WORDS[:2])
    if (at := find(tail, "noexcept", "throw")) is not None:
        condition = inside(tail, at + 1)[0] if tail[at + 1 : at + 2] == ("(",) else ()
        tail, found = tail[:at], replace(found, noexcept=condition or ("true",))
    return replace(
        found,
        specifiers=specifiers | (words & {"override", "final"}),
        type=returns,
        arguments=arguments,
        parameters=tuple(_parameter(one) for one in split(listed) if one != ("void",)),
        qualifiers=tuple(token for token in tail if token in ("const", "volatile", "&", "&&")),
        value=value,
    )


def _class(tokens: Tokens, name: str, found: Signature) -> Signature:
    tokens = tokens[: find(tokens, "{")]
    colon = find(tokens, ":")
    named, listed = (tokens, ()) if colon is None else (tokens[:colon], tokens[colon + 1 :])
    words = frozenset(named[index] for index in outermost(named)) & (NOISE | {"final"})
    named = named[:-1] if named[-1:] == ("final",) else named
    arguments = inside(named, list(outermost(named))[-1])[0] if named[-1:] == (">",) else ()
    bases = []
    for base in split(listed) if "enum" not in words else ():
        written = [token for token in base[:2] if token in ("public", "protected", "private", "virtual")]
        access = next((word for word in written if word != "virtual"), "private" if "class" in words else "public")
        bases.append(Base(base[len(written) :], access, "virtual" in written))
    return replace(found, specifiers=words, arguments=arguments, bases=tuple(bases), type=listed * ("enum" in words))


def _variable(tokens: Tokens, name: str, found: Signature) -> Signature:
    equals = find(tokens, "=")
    declared, value = (tokens, None) if equals is None else (tokens[:equals], tokens[equals + 1 :])
    outer = [index for index in outermost(declared) if declared[index] == name]
    at = outer[-1] if outer else declared.index(name) if name in declared else len(declared)
    after = declared[at + 1 :]
    arguments: Tokens = ()
    if after[:1] == ("<",):
        arguments, end = inside(after, 0)
        after = after[end:]
    if outer and "typedef" not in declared and (start := find(after, "{", "(")) is not None:
        after, value = after[:start], after[start:]
    width: Tokens = ()
    if (colon := find(after, ":")) is not None:
        after, width = after[:colon], after[colon + 1 :]
    type_, specifiers = _specifiers(declared[:at] + after)
    return replace(found, specifiers=specifiers, type=type_, arguments=arguments, value=value, width=width)
