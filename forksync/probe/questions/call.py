"""Writes a call of a function as its old declaration allows."""

from collections.abc import Sequence

from forksync.api.model.printed import plain
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.declarators import read_declarator
from forksync.cxx.tokens import Tokens, tokenize, tokenize_printed
from forksync.probe.instances.instance import Instance, UnspellableError

ANY = "template <class T> T &&any() noexcept;"
"""A replacement for `std::declval` that needs no header."""
_ANYTHING = "Anything"
_INFIX = frozenset("+ - * / % ^ & | << >> == != < > <= >= && || += -= *= /= %= ^= &= |= <<= >>=".split())  # noqa: SIM905


class Call:
    """One instance of a function, and the ways to call it."""

    def __init__(self, function: Instance) -> None:
        self.function, self.symbol, self.signature = function, function.symbol, function.symbol.signature
        self.types = [
            _type_for(function, parameter)
            for parameter in self.signature.parameters
            if plain(parameter.type, {}) != ("...",)
        ]
        self.owner = function.outer.handle if function.outer else ""
        self.is_friend = self.symbol.decl.has(Flag.FRIEND)
        self.needs_object = bool(self.owner) and not self.is_friend and "static" not in self.signature.specifiers
        lines = [*(function.outer.lines if function.outer else ()), ANY]
        if _ANYTHING in self.types:
            lines.append(f"struct {_ANYTHING} {{ template <class T> operator T &(); }};")
        if self.symbol.decl.access == Access.PROTECTED and self.symbol.decl.name.isidentifier():
            lines.append(f"struct Derived : {self.owner} {{ using {self.owner}::{self.symbol.decl.name}; }};")
            self.owner = "Derived"
        self.setup = (*lines, *(f"using Arg{number} = {type_};" for number, type_ in enumerate(self.types, 1)))

    def heads(self) -> list[str]:
        """Lists the explicit template arguments to try: those that cannot be deduced, one more than those, and all."""
        function = self.function
        if self.signature.arguments and self.symbol.decl.name != CONSTRUCTOR:
            return [f"<{function.spell(self.signature.arguments)}>"]
        if not function.head or not self.symbol.decl.name.isidentifier():
            return [""]
        deduced = {word for parameter in self.signature.parameters for word in parameter.type}
        needed = [
            position
            for position, parameter in enumerate(function.head, 1)
            if parameter.name not in deduced and parameter.default is None
        ]
        named = [position for position, parameter in enumerate(function.head, 1) if parameter.name]
        counts = dict.fromkeys((max(needed, default=0), max(named, default=0), max(needed, default=0) + 1))
        return [f"<{', '.join(function.arguments[:count])}>" if count else "" for count in counts]

    def expression(self, arguments: Sequence[str], head: str = "", on: str = "") -> str:
        name, listed = self.symbol.decl.name, ", ".join(arguments)
        if self.symbol.kind is Kind.GUIDE:
            return f"{self.function.path}{{{listed}}}"
        if name == CONSTRUCTOR:
            return f"{self.owner}({listed})"
        qualifiers = self.signature.qualifiers
        const, reference = ("const " if "const" in qualifiers else ""), "" if "&&" in qualifiers else " &"
        operands = ([on or f"any<{const}{self.owner}{reference}>()"] if self.needs_object else []) + list(arguments)
        symbol = name.removeprefix("operator").strip()
        if (
            name.startswith("operator")
            and symbol in _INFIX
            and len(operands) == 2
            and (self.owner or self.is_found_by_adl())
        ):
            return f"({operands[0]} {symbol} {operands[1]})"
        if self.needs_object:
            if name.startswith("operator ") and symbol[:1].isidentifier() and not symbol.startswith(("new", "delete")):
                return f"static_cast<{self.function.spell(converts_to(self.symbol))}>({operands[0]})"
            member = f"~{self.owner.rpartition('::')[2]}" if name == DESTRUCTOR else name
            return f"{operands[0]}.{member}{head}({listed})"
        if self.is_friend:
            return f"{name}{head}({listed})"
        launch = "<<<1, 1>>>" if "global" in self.signature.attributes else ""
        return f"{self.owner or self.symbol.scope}::{name}{head}{launch}({listed})"

    def is_found_by_adl(self) -> bool:
        """Tells whether argument-dependent lookup may find the function."""
        return any(f"{self.symbol.scope}::" in type_ for type_ in self.types)


def _type_for(function: Instance, parameter: Parameter) -> str:
    """The parameter's type. For one that a program cannot name, a type that converts to anything."""
    symbol = function.symbol
    members = symbol.parent.members if symbol.parent else {}
    if any(
        member.kind is Kind.CLASS and member.is_private for word in parameter.type for member in members.get(word, ())
    ):
        return _ANYTHING
    try:
        return function.spell(parameter.type)
    except UnspellableError:
        if {template.name for template in function.head} & set(parameter.type):
            raise
        return _ANYTHING


def converts_to(function: Symbol) -> Tokens:
    """Gives a conversion operator's target type from the source, as clang's name for it hides template parameters."""
    written = read_declarator(tokenize(function.source)).name
    name = written if written.startswith("operator") else function.decl.name
    return tokenize_printed(name.removeprefix("operator"))
