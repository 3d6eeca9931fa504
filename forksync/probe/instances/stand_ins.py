"""Types made for one template parameter, with just the members that the template asks of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

from forksync.api.model.printed import plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Decl, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import inside
from forksync.cxx.tokens import Tokens, is_name, tokenize_printed, words
from forksync.probe.instances.instance import counterpart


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


class StandIns:
    def __init__(self, new: SymbolTable, guess: Callable[[str, str], str | None]) -> None:
        """`guess` gives what the library itself calls by a name, for the role `type` or `value`."""
        self._new, self._guess = new, guess
        self._definitions: dict[str, str] = {}
        self._demands: dict[tuple[int, str], _Member] = {}

    def name_for(self, symbol: Symbol, parameter: Parameter, index: int) -> str | None:
        """None if the template asks nothing of this parameter."""
        if parameter.kind == "template":
            return self._named(parameter, f"{' '.join(parameter.type)} struct @ {{}};")
        key = id(symbol.decl), parameter.name
        if key not in self._demands:
            self._demands[key] = _Member(_Role.TYPE)
            # A class must be instantiated against both trees before anything can be asked about its members.
            for version in filter(
                None, (symbol, counterpart(symbol, self._new) if symbol.kind is Kind.CLASS else None)
            ):
                _add_demands(version, parameter.name, self._demands[key])
        demands = self._demands[key]
        return self._named(parameter, f"struct @ {self._body(demands, index)};") if demands.members else None

    def definitions(self, text: str) -> list[str]:
        return [self._definitions[name] for name in dict.fromkeys(words(text)) if name in self._definitions]

    def _named(self, parameter: Parameter, definition: str) -> str:
        stem = "Any" + (parameter.name.strip("_") or "Type")
        name, number = stem, 1
        while self._definitions.setdefault(name, text := definition.replace("@", name, 1)) != text:
            number += 1
            name = f"{stem}{number}"
        return name

    def _body(self, owner: _Member, index: int) -> str:
        return f"{{ {' '.join(self._member(name, member, index) for name, member in owner.members.items())} }}"

    def _member(self, name: str, member: _Member, index: int) -> str:
        if member.role is _Role.FUNCTION:
            return f"template <class... T> static constexpr int {name}(T &&...) {{ return 8; }}"
        if member.role is _Role.TEMPLATE:
            return f"template <class...> struct {name} {self._body(member, index)};"
        if member.role is _Role.VALUE:
            return f"static constexpr int {name} = {self._guess(name, 'value') or 8 << index % 3};"
        if known := self._guess(name, "type"):
            return f"using {name} = {known};"
        if member.members:
            return f"struct {name} {self._body(member, index)};"
        return f"using {name} = {('float', 'int', 'double')[index % 3]};"


def _add_demands(symbol: Symbol, name: str, root: _Member) -> None:
    types = {name: root}
    objects = {
        parameter.name
        for parameter in symbol.signature.parameters
        if name in parameter.type and "<" not in parameter.type
    }
    for decl in _declarations(symbol.decl):
        tokens, last = tokenize_printed(decl.text), None
        for index, token in enumerate(tokens):
            if token in types and tokens[index - 1] not in ("::", "."):
                last = _follow(tokens, index, types[token])
            elif token in objects and tokens[index + 1 : index + 2] == (".",):
                role = _Role.FUNCTION if tokens[index + 3 : index + 4] == ("(",) else _Role.VALUE
                root.members.setdefault(tokens[index + 2], _Member(role))
        # A member that the template asks of an alias of the type is asked of the type.
        names = [word for word in plain(tokens, {}) if word not in ("using", "typedef", "=", "::", decl.name)]
        if decl.kind is Kind.ALIAS and last and all(map(is_name, names)):
            types.setdefault(decl.name, last)


def _follow(tokens: Tokens, start: int, member: _Member) -> _Member:
    """Records the members in a name such as `typename T::Shape::kM`."""
    index = start + 1
    while tokens[index : index + 1] == ("::",):
        index += 1 + (tokens[index + 1] == "template")
        if not is_name(tokens[index]) or member.role is _Role.FUNCTION:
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
