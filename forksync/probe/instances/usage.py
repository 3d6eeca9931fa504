"""The arguments that the library passes to its own templates, and what its aliases and constants stand for."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from forksync.api.model.printed import names_in, plain
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.brackets import find, inside, split
from forksync.cxx.tokens import Tokens, mentions, tokenize_printed
from forksync.lazy import cached_property
from forksync.probe.instances.instance import Instance, UnspellableError, operand

_KINDS = (Kind.CLASS, Kind.ALIAS, Kind.VARIABLE, Kind.FIELD)
_DEFINED = re.compile(r"\b(\w+) = ")
_USERS_READ, _VALUES_KEPT, _LONGEST, _COMMON = 60, 4, 160, 10


@dataclass(frozen=True)
class TemplateUse:
    user: Symbol
    arguments: tuple[Tokens, ...]


class LibraryUsage:
    def __init__(self, side: SymbolTable) -> None:
        self._side, self._users = side, functools.cache(self._find_users)
        self._uses: dict[tuple[str, str], list[TemplateUse]] = {}
        self._values: dict[tuple[str, str], list[str]] = {}

    def uses(self, template: Symbol) -> list[TemplateUse]:
        """Where the library instantiates a template. Uses that depend on the fewest parameters come first."""
        key = template.scope, template.decl.bare_name
        if key not in self._uses:
            users = sorted(self._users(key[1]), key=_open_parameters)[:_USERS_READ]
            self._uses[key] = [use for user in users for use in _uses_in(user, template)]
        return self._uses[key]

    def aliases(self, template: Symbol) -> list[Symbol]:
        """Lists the public aliases that name an instance of the template, those likeliest to match it first."""
        name, aliases = template.decl.bare_name, []
        for user in self._users(name):
            type_ = plain(user.signature.type, {}) if user.kind is Kind.ALIAS and not user.is_private else ()
            span = next(names_in(type_), (1, 1))
            if (
                span[0] == 0
                and type_[span[1] - 1] == name
                and type_[-1] == ">"
                and find(type_[span[1] :], "::") is None
            ) and any(_uses_in(user, template)):
                aliases.append(user)
        tags = {token for token in template.signature.arguments if token in self._side.homes}
        return sorted(aliases, key=lambda alias: -sum(mentions((alias.parent or alias).source, tag) for tag in tags))

    def called(self, name: str, role: str) -> list[str]:
        """The commonest types or values that aliases, constants and defaulted parameters of this name stand for."""
        key = name, role
        if key not in self._values:
            definitions = next(filter(None, (self._definitions(stem, role) for stem in _stems(name))), [])
            texts = (spell_if_concrete(tokens, symbol) for symbol, tokens in definitions)
            counts = Counter(text for text in texts if text and text != "void")
            self._values[key] = [
                text if role == "type" else operand(text) for text, _ in counts.most_common(_VALUES_KEPT)
            ]
        return self._values[key]

    def is_common(self, name: str) -> bool:
        return len(self._definers.get(name.strip("_"), ())) >= _COMMON

    def _definitions(self, stem: str, role: str) -> list[tuple[Symbol, Tokens]]:
        """Gives an evenly spread sample of the library's definitions of this name in this role."""
        definers = self._definers.get(stem, [])
        found = (
            (symbol, tokens)
            for symbol in definers[:: len(definers) // _USERS_READ + 1]
            for name, own_role, tokens in _definitions(symbol)
            if (name.strip("_"), own_role) == (stem, role)
        )
        return list(found)

    def _find_users(self, template: str) -> list[Symbol]:
        """Return the types and variables that may instantiate a template of this name, the outermost first."""
        users = (user for user in self._side.mentioning(template) if user.kind in _KINDS)
        users = (
            user for user in users if f"{template}<" in user.decl.text and not user.outermost.decl.has(Flag.OUT_OF_LINE)
        )
        return sorted(users, key=_depth)

    @cached_property
    def _definers(self) -> dict[str, list[Symbol]]:
        """By a name: the aliases, constants and templates that may give it a meaning."""
        named: dict[str, list[Symbol]] = {}
        side = self._side
        pending = [Symbol(side, path, decl, decl.scope) for path in sorted(side.decls) for decl in side.decls[path]]
        for symbol in pending:
            decl = symbol.decl
            if decl.kind in _KINDS and not decl.has(Flag.OUT_OF_LINE):
                pending += (symbol.member(member) for member in decl.members if member.kind in _KINDS)
                if decl.kind is not Kind.FIELD:
                    for name in _DEFINED.findall(decl.text):
                        named.setdefault(name.strip("_"), []).append(symbol)
        return named


def _depth(symbol: Symbol) -> int:
    return _depth(symbol.parent) + 1 if symbol.parent else 0


def spell_if_concrete(tokens: Tokens, symbol: Symbol) -> str | None:
    """Spells the tokens as a program would write them, or gives None if they depend on a template parameter."""

    def unbound(declaration: Symbol) -> Instance:
        return Instance(declaration, {}, unbound(declaration.parent) if declaration.parent else None, expanded=True)

    try:
        text = unbound(symbol).spell(tokens)
    except UnspellableError:
        return None
    return text if len(text) <= _LONGEST and "type-parameter" not in text else None


def _stems(name: str) -> Iterator[str]:
    """Yields a name and its shorter forms: `TileShape_MN_` gives `TileShape`, and `ElementA` gives `Element`."""
    name = name.strip("_")
    yield from (name, name.partition("_")[0], re.sub(r"(?<=[a-z])[A-Z]$", "", name))


def _definitions(symbol: Symbol) -> Iterator[tuple[str, str, Tokens]]:
    signature = symbol.signature
    yield from (
        (parameter.name, parameter.kind, parameter.default)
        for parameter in signature.head or ()
        if parameter.default and parameter.name
    )
    if signature.head is None and symbol.kind is Kind.ALIAS:
        yield symbol.decl.name, "type", signature.type
    elif signature.head is None and signature.value:
        yield symbol.decl.name, "value", signature.value


def _open_parameters(symbol: Symbol) -> int:
    count = len(symbol.signature.head or ()) if symbol.decl.text.startswith("template") else 0
    return count + (_open_parameters(symbol.parent) if symbol.parent else 0)


def _uses_in(user: Symbol, template: Symbol) -> Iterator[TemplateUse]:
    tokens = tokenize_printed(user.decl.text)
    for start, end in names_in(tokens):
        if tokens[end - 1] == template.decl.bare_name and tokens[end : end + 1] == ("<",):
            declarations = user.table.lookup(plain(tokens[start:end], {}), user.parent or user.scope)
            if any(declaration.scope == template.scope for declaration in declarations):
                yield TemplateUse(user, tuple(split(inside(tokens, end)[0])))
