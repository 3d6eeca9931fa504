"""What the library itself passes to its templates, and calls by each name."""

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
from forksync.probe.instance import Instance, UnspellableError, operand

_TEMPLATE = re.compile(r"(\w+)<")
_USERS_READ, _VALUES_KEPT, _LONGEST = 60, 4, 160


@dataclass(frozen=True)
class Use:
    user: Symbol
    arguments: tuple[Tokens, ...]


class Usage:
    def __init__(self, side: SymbolTable) -> None:
        self._side = side
        self._uses: dict[tuple[str, str], list[Use]] = {}
        self._values: dict[tuple[str, str], list[str]] = {}

    def uses(self, template: Symbol) -> list[Use]:
        """Those with the fewest template parameters around them come first."""
        key = template.scope, template.decl.bare_name
        if key not in self._uses:
            users = sorted(self._index[0].get(key[1], ()), key=_open_parameters)[:_USERS_READ]
            self._uses[key] = [use for user in users for use in _uses_in(user, template)]
        return self._uses[key]

    def aliases(self, template: Symbol) -> list[Symbol]:
        """The public aliases that name an instance of it; for a specialisation, those that may name that one."""
        name, found = template.decl.bare_name, []
        for user in self._index[0].get(name, ()):
            type_ = plain(user.signature.type, {}) if user.kind is Kind.ALIAS and not user.is_private else ()
            span = next(names_in(type_), (1, 1))
            if (
                span[0] == 0
                and type_[span[1] - 1] == name
                and type_[-1] == ">"
                and find(type_[span[1] :], "::") is None
            ):
                found += [user] * any(_uses_in(user, template))
        tags = {one for one in template.signature.arguments if one in self._side.homes}
        return sorted(found, key=lambda one: -sum(mentions((one.parent or one).source, tag) for tag in tags))

    def called(self, name: str, role: str) -> list[str]:
        """The commonest types or values that aliases, constants and defaulted parameters of this name stand for."""
        key = next(((stem, role) for stem in _stems(name) if (stem, role) in self._index[1]), ("", role))
        if key not in self._values:
            texts = (spelt_alone(tokens, entry) for entry, tokens in self._index[1].get(key, ())[: 4 * _USERS_READ])
            counts = Counter(text for text in texts if text and text != "void")
            self._values[key] = [
                text if role == "type" else operand(text) for text, _ in counts.most_common(_VALUES_KEPT)
            ]
        return self._values[key]

    @cached_property
    def _index(self) -> tuple[dict[str, list[Symbol]], dict[tuple[str, str], list[tuple[Symbol, Tokens]]]]:
        users: dict[str, list[Symbol]] = {}
        named: dict[tuple[str, str], list[tuple[Symbol, Tokens]]] = {}
        side = self._side
        pending = [Symbol(side, path, decl, decl.scope) for path in sorted(side.decls) for decl in side.decls[path]]
        for entry in pending:
            decl = entry.decl
            if decl.kind not in (Kind.CLASS, Kind.ALIAS, Kind.VARIABLE, Kind.FIELD) or decl.has(Flag.OUT_OF_LINE):
                continue
            if decl.members:
                symbol = entry.symbol
                pending += (Symbol(side, entry.path, member, symbol, entry) for member in decl.members)
            for name in dict.fromkeys(_TEMPLATE.findall(decl.text)):
                users.setdefault(name, []).append(entry)
            if "=" in decl.text and decl.kind is not Kind.FIELD:
                for name, role, tokens in _definitions(entry):
                    named.setdefault((name.strip("_"), role), []).append((entry, tokens))
        return users, named


def spelt_alone(tokens: Tokens, entry: Symbol) -> str | None:
    """Their text, if they depend on no template parameter."""

    def unbound(one: Symbol) -> Instance:
        return Instance(one, {}, unbound(one.parent) if one.parent else None, expanded=True)

    try:
        text = unbound(entry).spell(tokens)
    except UnspellableError:
        return None
    return text if len(text) <= _LONGEST and "type-parameter" not in text else None


def _stems(name: str) -> Iterator[str]:
    """`TileShape_MN_` may be like `TileShape`, and `ElementA` like `Element`."""
    name = name.strip("_")
    yield from (name, name.partition("_")[0], re.sub(r"(?<=[a-z])[A-Z]$", "", name))


def _definitions(entry: Symbol) -> Iterator[tuple[str, str, Tokens]]:
    own = entry.signature
    yield from ((one.name, one.kind, one.default) for one in own.head or () if one.default and one.name)
    if own.head is None and entry.kind is Kind.ALIAS:
        yield entry.decl.name, "type", own.type
    elif own.head is None and own.value:
        yield entry.decl.name, "value", own.value


def _open_parameters(entry: Symbol) -> int:
    own = len(entry.signature.head or ()) if entry.decl.text.startswith("template") else 0
    return own + (_open_parameters(entry.parent) if entry.parent else 0)


def _uses_in(user: Symbol, template: Symbol) -> Iterator[Use]:
    tokens = tokenize_printed(user.decl.text)
    for start, end in names_in(tokens):
        if tokens[end - 1] == template.decl.bare_name and tokens[end : end + 1] == ("<",):
            found = user.side.lookup(plain(tokens[start:end], {}), user.parent or user.scope)
            if any(one.scope == template.scope for one in found):
                yield Use(user, tuple(split(inside(tokens, end)[0])))
