"""The numbers and types that are most likely to show what an edit did."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.api.model.printed import names_in
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.diff import diff, part
from forksync.cxx.projection.expressions import Macros
from forksync.cxx.tokens import Tokens, is_name

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|[1-9]\d*|0)[ul]*")
_ABOUT_WIDTH = re.compile(r"long|short|unsigned|\w*(size|int\d+)_t|\w*_cast|\d+[uUlL]+")
_ABOUT_SIGN = re.compile(r">|&|unsigned|\w*size_t|uint\d+_t|\w*abs|\d+[uU]\w*")
_ARITHMETIC = frozenset((*"+-*/%()", "<<"))
_READ, _LONGEST_CONSTANT = 600, 24
_CONTEXT, _NEAR, _MAX_NUMBERS, _MAX_TYPES, _MAX_NEIGHBOURS, _MAX_SIZE = 6, 4, 12, 12, 10, 1 << 20


@dataclass(frozen=True)
class Hints:
    edited: Tokens
    """The tokens that differ."""
    around: Tokens
    """The tokens that differ, with the tokens near them."""
    whole: Tokens
    numbers: tuple[int, ...]
    """The literals and constants in both definitions, those near the edit first."""
    types: tuple[Symbol, ...]
    """Base's types that either definition names, and then its `neighbours`."""
    neighbours: tuple[Symbol, ...]
    """Other types that the edited declaration's header declares."""

    @property
    def is_about_width(self) -> bool:
        return any(map(_ABOUT_WIDTH.fullmatch, self.edited)) and not any("sequence" in word for word in self.whole)

    @property
    def is_about_sign(self) -> bool:
        return any(map(_ABOUT_SIGN.fullmatch, self.edited)) or any(number < 0 for number in self.numbers)

    def near(self, name: str) -> list[int]:
        """The literals that stand beside a parameter, the nearest first."""
        tokens = (*self.around, *self.whole)
        places = [at for at, token in enumerate(tokens) if token.strip("_").removeprefix("k") == name.strip("_")]
        beside = (tokens[at + step] for step in (2, -2, 3, 4) for at in places if 0 <= at + step < len(tokens))
        return list(dict.fromkeys(number for token in beside if (number := _number(token)) is not None))[:_NEAR]


def hints_for(before: Tokens, after: Tokens, symbols: Sequence[Symbol], old: SymbolTable) -> Hints:
    newest = next((symbol for symbol in symbols if symbol.table is not old), symbols[0])
    edited, around = _near_the_edit(before, after)
    whole = (*before, *after)
    # A limit that is written as a product must be sampled at its value, and not at its factors.
    values = _evaluated(before, symbols[0]), _evaluated(after, newest)
    edited_values, values_around = _near_the_edit(*values)
    named = [
        found
        for symbol in (*symbols[:1], *symbols[-1:])
        for found in _named((*around[:_READ], ";", *whole[:_READ]), symbol)
    ]
    constants = [int(s.decl.value) for s in named if s.kind is not Kind.CLASS and s.decl.value.lstrip("-").isdigit()]
    numbers = dict.fromkeys(
        (*_numbers((*edited_values, *values_around)), *_numbers(around), *constants, *_numbers(whole))
    )
    types = dict.fromkeys(own for symbol in (*symbols[:1], *named) if (own := _type_in(old, symbol)))
    neighbours = (Symbol(old, s.path, d, d.scope) for s in symbols[:1] for d in old.decls.get(s.path, ()))
    others = [own for symbol in neighbours if not symbol.decl.has(Flag.OUT_OF_LINE) and (own := _type_in(old, symbol))]
    others = [type_ for type_ in dict.fromkeys(others) if type_ not in types][:_MAX_NEIGHBOURS]
    sizes = [number for number in numbers if abs(number) <= _MAX_SIZE or not any("sequence" in w for w in whole)]
    return Hints(
        edited,
        (*values_around, *around),
        whole,
        tuple(sizes[:_MAX_NUMBERS]),
        (*list(types)[:_MAX_TYPES], *others),
        tuple(others),
    )


def _near_the_edit(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    """Gives the tokens that differ, first alone and then with the tokens near them."""
    runs = [(side, run) for edit in diff(before, after) for side, run in zip((before, after), edit, strict=True)]
    edited = tuple(token for side, run in runs for token in part(side, run))
    around = tuple(token for side, run in runs for token in side[max(run.start - _CONTEXT, 0) : run.stop + _CONTEXT])
    return edited, around


def _evaluated(tokens: Tokens, user: Symbol) -> Tokens:
    """Replaces each constant expression, such as `227 * 1024` or `kLimit << 1`, by its value."""
    values = {name: _value_of(name, user) for name in set(tokens) if is_name(name)}
    texts = [values.get(token) or (token if (number := _number(token)) is None else str(number)) for token in tokens]
    result: list[str] = []
    start = 0
    while start < len(tokens):
        end, value = _constant_at(texts, start)
        result.append(tokens[start] if value is None else str(value))
        start = end
    return tuple(result)


def _constant_at(texts: Sequence[str], start: int) -> tuple[int, int | None]:
    """Where the longest constant expression from this token on ends, and its value."""
    window = texts[start : start + _LONGEST_CONSTANT] if texts[start].isdigit() or texts[start] == "(" else ()
    run = list(itertools.takewhile(lambda text: text.isdigit() or text in _ARITHMETIC, window))
    for length in range(len(run), 2, -1):
        if (value := Macros().value(" ".join(run[:length]))) is not None and value >= 0:
            return start + length, value
    return start + 1, None


def _value_of(name: str, user: Symbol) -> str:
    """The number that a constant or a macro stands for. Empty for any other token."""
    if macro := user.table.tree.macros.get(name):
        value = Macros().value(" ".join(macro.body))
        return "" if value is None else str(value)
    found = user.table.lookup((name,), user if user.kind is Kind.CLASS else user.scope)[:1]
    return next((s.decl.value for s in found if s.kind is not Kind.CLASS and s.decl.value.isdigit()), "")


def _number(token: str) -> int | None:
    match = _INTEGER.fullmatch(token.replace("'", "").lower()) if token[0].isdigit() else None
    return int(match[1], 0) if match and len(token) < 22 else None


def _numbers(tokens: Tokens) -> Iterator[int]:
    for at, token in enumerate(tokens):
        if (number := _number(token)) is not None:
            is_negative = at > 1 and tokens[at - 1] == "-" and tokens[at - 2] in ("==", "!=", "<", ">", "<=", ">=")
            yield -number if is_negative else number


def _named(tokens: Tokens, user: Symbol) -> Iterator[Symbol]:
    """Yields the symbols that the names in the tokens stand for. `Enum::value` names its enum too."""
    spans = (tokens[start:stop] for start, end in names_in(tokens) for stop in (end, end - 2) if stop > start)
    for name in dict.fromkeys(spans):
        if is_name(name[-1]) and (symbols := user.table.lookup(name, user if user.kind is Kind.CLASS else user.scope)):
            yield main_of(symbols[:4])


def _type_in(old: SymbolTable, symbol: Symbol) -> Symbol | None:
    """Finds base's type of the same name as `symbol`, if that is a public type outside any class."""
    if symbol.parent or symbol.is_internal or symbol.kind not in (Kind.CLASS, Kind.ENUM, Kind.ALIAS):
        return None
    declared = [s for s in old.declared(symbol.scope, symbol.decl.bare_name) if s.kind is symbol.kind]
    return main_of(declared[:4]) if declared else None
