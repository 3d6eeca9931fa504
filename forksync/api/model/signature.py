"""A declaration's pieces. Parameters and bases come from its cursor, and what libclang only prints from its text."""

import functools
from dataclasses import dataclass, replace

from msgspec import msgpack

from forksync.api.model.printed import BUILTIN_TYPES, NOISE, QUALIFIERS, show
from forksync.api.model.snapshot import Access, Decl, Kind, ParameterDecl, ParameterKind, Parts
from forksync.cxx.brackets import closing, find, inside, outermost, split
from forksync.cxx.tokens import Tokens, is_name, tokenize_printed

_SPECIFIERS = frozenset(
    "static extern inline virtual explicit constexpr consteval constinit mutable thread_local friend typedef".split()  # noqa: SIM905
)
_OPENS_AN_ATTRIBUTE = frozenset(("__attribute__", "alignas", "["))
_VIRTUAL_SPECIFIERS = frozenset(("override", "final"))
_PARTS = msgpack.Decoder(Parts)


@dataclass(frozen=True)
class Parameter:
    """A parameter of a function or of a template."""

    name: str
    type: Tokens
    """The type of a value parameter, the concept of a type parameter, or the own list of a template parameter."""
    default: Tokens | None
    pack: bool
    kind: ParameterKind = ParameterKind.VALUE
    canonical: str = ""
    """For a function's parameter, its type with every alias resolved."""

    def __str__(self) -> str:
        return f"`{self.name or show(self.type) or 'class'}`"

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.pack


@dataclass(frozen=True)
class BaseClass:
    type: Tokens
    access: Access
    virtual: bool


@dataclass(frozen=True)
class Signature:
    head: tuple[Parameter, ...] | None = None
    """The template parameters. None if it is no template; empty for an explicit specialisation."""
    outer_heads: tuple[Parameter, ...] = ()
    """The class's template parameters, in the definition of a member template outside its class."""
    requires: tuple[Tokens, ...] = ()
    attributes: frozenset[str] = frozenset()
    specifiers: frozenset[str] = frozenset()
    type: Tokens = ()
    """A function's return type, a variable's type, an alias's target, an enum's underlying type."""
    canonical_result: str = ""
    arguments: Tokens = ()
    """A specialisation's template arguments."""
    parameters: tuple[Parameter, ...] = ()
    qualifiers: Tokens = ()
    noexcept: Tokens = ("false",)
    explicit: Tokens = ("false",)
    value: Tokens | None = None
    """What follows the declaration's `=`: an initialiser, or a function's `0`, `default` or `delete`."""
    width: Tokens = ()
    bases: tuple[BaseClass, ...] = ()

    @property
    def required(self) -> int:
        """How many arguments a call needs."""
        return sum(parameter.is_required for parameter in self.parameters)

    @property
    def template_names(self) -> set[str]:
        return {parameter.name for parameter in self.head or ()}

    @property
    def own_arguments(self) -> Tokens:
        """The template arguments with which a class names itself."""
        listed = [
            token
            for parameter in self.head or ()
            for token in (",", parameter.name, *(("...",) if parameter.pack else ()))
        ]
        return self.arguments or tuple(listed[1:])

    def attribute(self, *words: str) -> frozenset[str]:
        """The attributes with one of these words in their names."""
        return frozenset(text for text in self.attributes if any(word in text.partition("(")[0] for word in words))


def signature_of(decl: Decl) -> Signature:
    return _signature(decl.kind, decl.bare_name, decl.text, decl.parts)


@functools.lru_cache(maxsize=1 << 16)
def _signature(kind: Kind, name: str, text: str, encoded_parts: bytes) -> Signature:
    parts = _PARTS.decode(encoded_parts) if encoded_parts else Parts()
    tokens, attributes = _without_attributes(tokenize_printed(text))
    if tokens[:2] == ("extern", '"C"'):
        tokens, attributes = tokens[2:], attributes | {'extern "C"'}
    tokens, signature = _template_heads(tokens, parts, Signature(attributes=attributes))
    if kind in (Kind.FUNCTION, Kind.GUIDE):
        return _function(tokens, name, parts, signature)
    if kind in (Kind.CLASS, Kind.ENUM):
        return _class(tokens, parts, signature)
    if kind is Kind.ASSERTION:
        return replace(signature, value=split(inside(tokens, 1)[0])[0])
    if kind in (Kind.USING, Kind.USING_NAMESPACE):
        target = tuple(token for token in tokens if token not in ("using", "namespace", "typename"))
        return replace(signature, type=target)
    if tokens[:1] in (("using",), ("namespace",), ("concept",)):
        return replace(signature, type=tokens[(find(tokens, "=") or 0) + 1 :])
    return _variable(tokens, name, signature)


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


def _template_heads(tokens: Tokens, parts: Parts, signature: Signature) -> tuple[Tokens, Signature]:
    """Gives the tokens after the `template <...>` lists, and the signature with their parameters and constraints."""
    lists: list[list[Tokens]] = []
    while tokens[:2] == ("template", "<"):
        listed, end = inside(tokens, 1)
        lists.append(split(listed))
        tokens = tokens[end:]
        if tokens[:1] == ("requires",):
            end = _end_of_constraint(tokens)
            tokens, signature = tokens[end:], replace(signature, requires=(tokens[1:end],))
    if not lists:
        return tokens, signature
    printed = [parameter for listed in lists for parameter in listed]
    parameters = [_parameter(decl) for decl in parts.template_parameters] or list(map(_printed_parameter, printed))
    first = max(len(parameters) - len(lists[-1]), 0)
    outer = parameters[:first] if len(lists) > 1 else ()
    return tokens, replace(signature, head=tuple(parameters[first:]), outer_heads=tuple(outer))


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


def _cut(tokens: Tokens, separator: str) -> tuple[Tokens, Tokens | None]:
    """What comes before and after the first separator outside brackets."""
    at = find(tokens, separator)
    return (tokens, None) if at is None else (tokens[:at], tokens[at + 1 :])


def _parameter(decl: ParameterDecl, canonical: str = "") -> Parameter:
    declared, default = _cut(_without_attributes(tokenize_printed(decl.text))[0], "=")
    if decl.kind is ParameterKind.VALUE:
        type_ = _without_attributes(tokenize_printed(decl.type))[0]
        pack = type_[-1:] == ("...",) or find(declared, "...") is not None
        type_ = without_top_const(type_[:-1] if type_[-1:] == ("...",) else type_)
        return Parameter(decl.name, type_, default, pack, decl.kind, canonical)
    introducer, after_dots = _cut(declared[: -1 if decl.name else None], "...")
    if decl.kind is ParameterKind.TEMPLATE:
        inner = map(_printed_parameter, split(inside(introducer, 1)[0]))
        listed = [
            token for each in inner for token in (",", *(each.type or ("class",)), *(("...",) if each.pack else ()))
        ]
        introducer = ("template", "<", *listed[1:], ">")
    type_ = () if introducer in (("class",), ("typename",)) else introducer
    return Parameter(decl.name, type_, default, after_dots is not None, decl.kind)


def _printed_parameter(tokens: Tokens) -> Parameter:
    """Reads a template parameter from its printed text, for those that have no cursor, as in variable templates."""
    declared = _cut(tokens, "=")[0]
    words = [token for token in declared if token != "..."]
    is_type = words[0] in ("class", "typename") and len(words) <= 2
    is_keyword = words[-1] in BUILTIN_TYPES or words[-1] in QUALIFIERS or words[-1] in NOISE
    name = words[-1] if len(words) > 1 and is_name(words[-1]) and not is_keyword and words[-2] != "::" else ""
    kind = ParameterKind.TEMPLATE if words[0] == "template" else ParameterKind.TYPE if is_type else ParameterKind.VALUE
    type_ = declared[: -1 if name else None]
    # Joined so that no bracket gains the spaces that mark an operator.
    return _parameter(ParameterDecl(kind, name, "\t".join(type_), "\t".join(tokens)))


def without_top_const(type_: Tokens) -> Tokens:
    if QUALIFIERS.isdisjoint(type_):
        return type_
    if find(type_, "*", "&", "&&", "[") is None:
        outer = set(outermost(type_))
        return tuple(token for index, token in enumerate(type_) if token not in QUALIFIERS or index not in outer)
    while type_[-1] in QUALIFIERS:
        type_ = type_[:-1]
    return type_


def _specifiers(tokens: Tokens) -> tuple[Tokens, frozenset[str]]:
    outer = {index for index in outermost(tokens) if tokens[index] in _SPECIFIERS}
    return tuple(t for index, t in enumerate(tokens) if index not in outer), frozenset(tokens[i] for i in outer)


def _function(tokens: Tokens, name: str, parts: Parts, signature: Signature) -> Signature:
    if (at := find(tokens, "explicit")) is not None:
        condition, end = inside(tokens, at + 1) if tokens[at + 1] == "(" else (("true",), at + 1)
        tokens, signature = tokens[:at] + tokens[end:], replace(signature, explicit=condition)
    tokens, specifiers = _specifiers(tokens)
    result, arguments, tail = _around_the_parameters(tokens, name)
    parameters = [_parameter(*pair) for pair in zip(parts.parameters, parts.canonical_parameters, strict=False)]
    signature = replace(
        signature,
        specifiers=specifiers,
        type=result,
        canonical_result=parts.canonical_result,
        arguments=arguments,
        parameters=(*parameters, *([Parameter("", ("...",), None, True)] if parts.variadic else [])),
    )
    return _with_tail(tail, signature)


def _around_the_parameters(tokens: Tokens, name: str) -> tuple[Tokens, Tokens, Tokens]:
    """A function's leading return type, its template arguments, and what follows its parameter list."""
    brackets = (at for at in outermost(tokens) if tokens[at] == "(" and tokens[at - 1] not in ("decltype", "typeof"))
    opening = next(brackets, 0)
    returns_a_pointer = tokens[opening + 1 : opening + 2] in (("*",), ("&",)) and name in tokens[opening:]
    if returns_a_pointer:  # to a function or an array, which is written around the name
        opening = tokens.index(name, opening) + 1
    tail = tokens[closing(tokens, opening) + 1 :] if tokens[opening : opening + 1] == ("(",) else ()
    before = list(outermost(tokens[:opening]))
    arguments = inside(tokens, before.pop())[0] if before and tokens[before[-1]] == "<" else ()
    start = find(tokens[:opening], "operator") or (before[-1] if before and "operator" not in tokens[:1] else 0)
    result = tokens[: start - (tokens[start - 1 : start] == ("~",))]
    return ((*result, "(", "*", ")", *tail), arguments, ()) if returns_a_pointer else (result, arguments, tail)


def _with_tail(tail: Tokens, signature: Signature) -> Signature:
    """Adds what follows a function's parameter list."""
    specifiers = signature.specifiers | _VIRTUAL_SPECIFIERS.intersection(tail[index] for index in outermost(tail))
    tail, value = _cut(tail, "=")
    tail, requires = _cut(tail, "requires")
    tail, result = _cut(tail, "->")
    noexcept = signature.noexcept
    if (at := find(tail, "noexcept", "throw")) is not None:
        condition = inside(tail, at + 1)[0] if tail[at + 1 : at + 2] == ("(",) else ()
        tail, noexcept = tail[:at], condition or ("true",)
    return replace(
        signature,
        specifiers=specifiers,
        requires=signature.requires if requires is None else (*signature.requires, requires),
        type=signature.type if result is None else tuple(t for t in result if t not in _VIRTUAL_SPECIFIERS),
        qualifiers=tuple(token for token in tail if token in ("const", "volatile", "&", "&&")),
        noexcept=noexcept,
        value=value,
    )


def _class(tokens: Tokens, parts: Parts, signature: Signature) -> Signature:
    named, after_colon = _cut(_cut(tokens, "{")[0], ":")
    keywords = frozenset(named[index] for index in outermost(named)) & (NOISE | {"final"})
    named = named[:-1] if named[-1:] == ("final",) else named
    arguments = inside(named, list(outermost(named))[-1])[0] if named[-1:] == (">",) else ()
    # libclang gives a base's type without the `...` that expands it.
    expansions = [(("...",) if base[-1:] == ("...",) else ()) for base in split(after_colon or ())]
    bases = tuple(
        BaseClass(tokenize_printed(base.type) + dots, base.access, base.virtual)
        for base, dots in zip(parts.bases, expansions, strict=False)
    )
    underlying = after_colon or () if "enum" in keywords else ()
    return replace(signature, specifiers=keywords, arguments=arguments, bases=bases, type=underlying)


def _variable(tokens: Tokens, name: str, signature: Signature) -> Signature:
    declared, value = _cut(tokens, "=")
    outer = [index for index in outermost(declared) if declared[index] == name]
    at = outer[-1] if outer else declared.index(name) if name in declared else len(declared)
    after = declared[at + 1 :]
    arguments: Tokens = ()
    if after[:1] == ("<",):
        arguments, end = inside(after, 0)
        after = after[end:]
    if outer and "typedef" not in declared and (start := find(after, "{", "(")) is not None:
        after, value = after[:start], after[start:]
    after, width = _cut(after, ":")
    type_, specifiers = _specifiers(declared[:at] + after)
    return replace(signature, specifiers=specifiers, type=type_, arguments=arguments, value=value, width=width or ())
