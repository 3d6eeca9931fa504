"""Types made for one template parameter, with just the members that the template asks of it."""

import random
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from forksync.api.model.printed import plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Decl, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside
from forksync.cxx.tokens import Tokens, is_name, tokenize, tokenize_printed, words
from forksync.probe.instances.instance import counterpart

MADE_UP = "Any"
_MEMBER_TYPES = ("float", "int", "double", "char", "short")
_VARIANTS, _MEMBERS_DROPPED = 16, 4
_Choice = Callable[[str, str], str]
"""Gives the text for a member, by its name and its role: `type` or `value`."""


class _Role(Enum):
    VALUE = auto()
    TYPE = auto()
    TEMPLATE = auto()
    FUNCTION = auto()


@dataclass
class _Member:
    role: _Role = _Role.VALUE
    members: dict[str, "_Member"] = field(default_factory=dict)

    def must_be_a_type(self) -> None:
        if self.role is not _Role.TEMPLATE:
            self.role = _Role.TYPE


class MadeUpTypes:
    def __init__(self, new: SymbolTable, guess: Callable[[str, str], str | None]) -> None:
        """`guess` gives what the library itself calls by a name, for the role `type` or `value`."""
        self._new, self._guess = new, guess
        self._definitions: dict[str, str] = {}
        self._demands: dict[tuple[int, str, bool], _Member] = {}

    def name_for(self, symbol: Symbol, parameter: Parameter, index: int) -> str | None:
        """Defines a made-up type for the parameter and names it, or gives None if the template uses no member of it."""
        if parameter.kind == "template":
            return self.define(parameter.name, f"{' '.join(parameter.type)} struct @ {{}};")
        demands = self._demanded(symbol, parameter.name, with_new=True)
        return self._with_members(parameter, demands, lambda name, role: self._usual(name, role, index))

    def variants(self, symbol: Symbol, parameter: Parameter, numbers: Sequence[int]) -> list[str]:
        """Made-up types with other values and types for their members, and some that lack a member."""
        chance = random.Random(parameter.name)

        def drawn(name: str, role: str) -> str:
            return str(chance.choice(numbers)) if role == "value" else chance.choice(_MEMBER_TYPES)

        full, own = (self._demanded(symbol, parameter.name, with_new) for with_new in (True, False))
        less = [_Member(_Role.TYPE, {k: v for k, v in full.members.items() if k != name}) for name in full.members]
        shapes = [full, own, full, *less[:_MEMBERS_DROPPED], *[full] * _VARIANTS]
        return list(dict.fromkeys(filter(None, (self._with_members(parameter, shape, drawn) for shape in shapes))))

    def definitions(self, text: str) -> list[str]:
        return [self._definitions[name] for name in dict.fromkeys(words(text)) if name in self._definitions]

    def define(self, stem: str, definition: str, prefix: str = MADE_UP) -> str:
        """Registers a made-up type and gives its name. In `definition`, `@` stands for that name."""
        name = f"{prefix}{stem.strip('_') or 'Type'}"
        if prefix == MADE_UP:  # the name depends on nothing but the definition
            name += f"_{zlib.crc32(definition.encode()):08x}"
        self._definitions[name] = definition.replace("@", name)
        return name

    def _demanded(self, symbol: Symbol, name: str, with_new: bool) -> _Member:
        key = id(symbol.decl), name, with_new
        if key not in self._demands:
            self._demands[key] = _Member(_Role.TYPE)
            # A class must be instantiated against both trees before anything can be asked about its members.
            for version in filter(None, (symbol, counterpart(symbol, self._new) if with_new else None)):
                _add_demands(version, name, self._demands[key])
        return self._demands[key]

    def _usual(self, name: str, role: str, index: int) -> str:
        return self._guess(name, role) or (str(8 << index % 3) if role == "value" else "")

    def _with_members(self, parameter: Parameter, demands: _Member, choose: _Choice) -> str | None:
        return self.define(parameter.name, f"struct @ {_body(demands, choose)};") if demands.members else None


def _body(owner: _Member, choose: _Choice) -> str:
    return f"{{ {' '.join(_declaration(name, member, choose) for name, member in owner.members.items())} }}"


def _declaration(name: str, member: _Member, choose: _Choice) -> str:
    if member.role is _Role.FUNCTION:
        return f"template <class... T> static constexpr int {name}(T &&...) {{ return {choose('', 'value')}; }}"
    if member.role is _Role.TEMPLATE:
        return f"template <class...> struct {name} {_body(member, choose)};"
    if member.role is _Role.VALUE:
        return f"static constexpr int {name} = {choose(name, 'value')};"
    type_ = choose(name, "type")
    if member.members and type_ in ("", *_MEMBER_TYPES):
        return f"struct {name} {_body(member, choose)};"
    return f"using {name} = {type_ or 'float'};"


def _add_demands(symbol: Symbol, name: str, root: _Member) -> None:
    types = {name: root}
    objects = {
        parameter.name
        for parameter in symbol.signature.parameters
        if name in parameter.type and "<" not in parameter.type
    }
    body = [(symbol.decl, tokenize(symbol.source))] if symbol.kind is Kind.FUNCTION else []
    for decl, tokens in (*((decl, tokenize_printed(decl.text)) for decl in _declarations(symbol.decl)), *body):
        last = None
        for index, token in enumerate(tokens):
            if token in types and tokens[index - 1] not in ("::", "."):
                last = _follow(tokens, index, types[token])
            elif token not in objects:
                continue
            rest = tuple(word for word in tokens[index + 1 : index + 9] if word not in ("&", "&&", "const"))
            if token == name and rest[:4] == (">", "(", ")", "."):  # declval<T>().member
                _add_accessed(rest[4:], root)
            elif token == name and rest[:3] in (("{", "}", "."), ("(", ")", ".")):
                _add_accessed(rest[3:], root)
            elif token in objects and rest[:1] in ((".",), ("->",)):
                _add_accessed(rest[1:], root)
        # A member that the template asks of an alias of the type is asked of the type.
        names = [word for word in plain(tokens, {}) if word not in ("using", "typedef", "=", "::", decl.name)]
        if decl.kind is Kind.ALIAS and last and all(map(is_name, names)):
            types.setdefault(decl.name, last)


def _add_accessed(after_the_dot: Tokens, owner: _Member) -> None:
    if after_the_dot and is_name(after_the_dot[0]) and after_the_dot[0] not in ("template", "operator"):
        role = _Role.FUNCTION if after_the_dot[1:2] == ("(",) else _Role.VALUE
        owner.members.setdefault(after_the_dot[0], _Member(role))


def _follow(tokens: Tokens, start: int, member: _Member) -> _Member:
    """Records the members in a name such as `typename T::Shape::kM`."""
    index = start + 1
    while tokens[index : index + 1] == ("::",):
        index += 1 + (tokens[index + 1] == "template")
        if index >= len(tokens) or not is_name(tokens[index]) or member.role is _Role.FUNCTION:
            break
        member.must_be_a_type()
        member, index = member.members.setdefault(tokens[index], _Member()), index + 1
        if tokens[index : index + 1] == ("<",):
            member.role, index = _Role.TEMPLATE, inside(tokens, index)[1]
        if tokens[start - 1] == "typename":
            member.must_be_a_type()
        elif tokens[index : index + 1] == ("(",):
            member.role = _Role.FUNCTION
    return member


def _declarations(decl: Decl) -> Iterator[Decl]:
    yield decl
    for member in decl.members:
        yield from _declarations(member)
