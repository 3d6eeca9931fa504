"""Decides whether two constant expressions agree, by trying them on many values of their unknowns."""

import functools
import operator
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from forksync.api.model.limits import Budget, check_expression
from forksync.cxx.brackets import closing, find, inside, split, unwrap
from forksync.cxx.tokens import GREATER, LESS, SHIFT_RIGHT, Tokens, is_name

Number = int | float
Values = Callable[[Tokens], Number]
Expression = Callable[[Values], Number]

_TRIALS, _ENOUGH = 400, 3


def _divide(left: Any, right: Any) -> Number:
    whole = isinstance(left, int) and isinstance(right, int)
    quotient: Number = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1) if whole else left / right
    return quotient


_LEVELS: tuple[Mapping[str, Callable[[Any, Any], Any]], ...] = (
    {"||": lambda left, right: bool(left or right)},
    {"&&": lambda left, right: bool(left and right)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {LESS: operator.lt, GREATER: operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda left, right: left << min(right, 128), SHIFT_RIGHT: operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divide, "%": lambda left, right: left - _divide(left, right) * right},
)
_LEVEL_OF = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs}
_UNARY: Mapping[str, Callable[[Any], Any]] = {"!": operator.not_, "-": operator.neg, "+": abs, "~": operator.invert}
_WORDS = {"and": "&&", "or": "||", "not": "!"}
_SIZES = {"char": 1, "bool": 1, "short": 2, "int": 4, "float": 4, "long": 8, "double": 8}
# The standard traits that hold for each sort of type, so that `is_integral` is seen to imply `is_arithmetic`.
_NUMBER = "arithmetic fundamental scalar object trivial trivially_copyable"
_SORTS = {
    "int": f"integral signed {_NUMBER}",
    "unsigned int": f"integral unsigned {_NUMBER}",
    "long": f"integral signed {_NUMBER}",
    "bool": f"integral unsigned {_NUMBER}",
    "float": f"floating_point signed {_NUMBER}",
    "double": f"floating_point signed {_NUMBER}",
    "T *": "pointer scalar object trivial trivially_copyable",
    "E": "enum scalar object trivial trivially_copyable",
    "Plain": "class object trivial trivially_copyable",
    "Owner": "class object",
}
_TRAITS = frozenset(" ".join(_SORTS.values()).split())


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens, self._at = tuple(_WORDS.get(token, token) for token in tokens), 0
        self.unknowns: list[Tokens] = []
        self.numbers: list[Number] = []

    def whole(self) -> Expression:
        try:
            expression = self._conditional()
            if self._at == len(self._tokens):
                return expression
        except (IndexError, RecursionError):
            pass
        return self._unknown(self._tokens)

    def _next_is(self, *wanted: str) -> bool:
        return self._at < len(self._tokens) and self._tokens[self._at] in wanted

    def _take(self) -> str:
        self._at += 1
        return self._tokens[self._at - 1]

    def _conditional(self) -> Expression:
        test = self._binary(0)
        if not self._next_is("?"):
            return test
        _, yes, _, no = self._take(), self._conditional(), self._take(), self._conditional()
        return lambda values: yes(values) if test(values) else no(values)

    def _binary(self, level: int) -> Expression:
        first, steps = self._unary(), []
        while self._at < len(self._tokens) and (binds := _LEVEL_OF.get(self._tokens[self._at], -1)) >= level:
            steps.append((_LEVELS[binds][self._take()], self._binary(binds + 1)))
        return functools.partial(_apply, first, steps) if steps else first

    def _unary(self) -> Expression:
        if self._next_is(*_UNARY):
            sign, operand = self._take(), self._unary()
            return operand if sign == "+" else lambda values: _UNARY[sign](operand(values))
        start, tokens = self._at, self._tokens
        if self._next_is("(", "{"):
            held, self._at = inside(tokens, start)
            if held in (("int",), ("long",)) and self._at < len(tokens):
                return self._whole_number(self._unary())
            if not self._next_is(".", "->", "("):
                return self._nested(held or ("0",))
        elif (number := _number(self._take())) is not None:
            self.numbers.append(number)
            return lambda values: number
        while self._at < len(tokens):
            if self._next_is("(", "<", "[", "{"):
                self._at = closing(tokens, self._at) + 1
            elif self._next_is("::", ".", "->", "...") or is_name(tokens[self._at].lstrip("$")):
                self._at += 1
            else:
                break
        atom = tokens[start : self._at]
        if atom[:2] == ("sizeof", "(") and atom[-2] in _SIZES and set(atom[2:-2]) <= {"unsigned", "signed"}:
            return lambda values: _SIZES[atom[-2]]
        for cast in (("int",), ("long",), ("static_cast", "<", "int", ">")):
            if atom[: len(cast) + 1] in ((*cast, "("), (*cast, "{")) and closing(atom, len(cast)) == len(atom) - 1:
                return self._whole_number(self._nested(atom[len(cast) + 1 : -1] or ("0",)))
        return self._unknown(atom)

    @staticmethod
    def _whole_number(inner: Expression) -> Expression:
        return lambda values: int(inner(values))

    def _nested(self, tokens: Tokens) -> Expression:
        inner = _Parser(tokens)
        inner.unknowns, inner.numbers = self.unknowns, self.numbers
        return inner.whole()

    def _unknown(self, atom: Tokens) -> Expression:
        self.unknowns.append(atom)
        return lambda values: values(atom)


def _apply(
    first: Expression, steps: Sequence[tuple[Callable[[Any, Any], Number], Expression]], values: Values
) -> Number:
    result = first(values)
    for function, operand in steps:
        result = function(result, operand(values))
    return result


def _number(token: str) -> Number | None:
    text = token.replace("'", "").lower()
    if token in ("true", "false", "nullptr", "__null", "NULL"):
        return int(token == "true")
    if len(token) == 3 and token[0] == "'":
        return ord(token[1])
    if found := re.fullmatch(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,40})[ulz]*", text):
        return int(found[1], 8 if re.match(r"0\d", found[1]) else 0)
    found = re.fullmatch(r"((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)[fl]?", text)
    return float(found[1]) if found else None


@functools.lru_cache(maxsize=4096)
def _trait(atom: Tokens) -> tuple[Tokens, frozenset[str]] | None:
    """For a standard trait: the type that it asks about, and the sorts for which it holds."""
    if "<" not in atom or atom[closing(atom, atom.index("<")) + 1 :] not in ((), ("::", "value")):
        return None
    name, arguments = atom[atom.index("<") - 1].removeprefix("is_"), split(inside(atom, atom.index("<"))[0])
    if name in _TRAITS and len(arguments) == 1:
        return arguments[0], frozenset(sort for sort, traits in _SORTS.items() if name in traits.split())
    pairs = (arguments, arguments[::-1]) if name in ("same", "same_as") and len(arguments) == 2 else ()
    return next(((other, frozenset([" ".join(known)])) for known, other in pairs if " ".join(known) in _SORTS), None)


class _Choices(dict[Tokens, Number]):
    """One trial's values, each chosen when it is first asked for."""

    def __init__(self, chance: random.Random, pools: Sequence[Sequence[int]]) -> None:
        self._chance, self._pools = chance, pools
        self._sorts: dict[Tokens, str] = {}

    def __missing__(self, atom: Tokens) -> Number:
        if trait := _trait(atom):
            self[atom] = self._sorts.setdefault(trait[0], self._chance.choice(list(_SORTS))) in trait[1]
        else:
            self[atom] = self._chance.choice(self._chance.choice(self._pools))
        return self[atom]


def trials(expressions: Sequence[Tokens], fixed: Mapping[Tokens, Number] | None = None) -> Iterator[list[Number]]:
    """The values of these expressions under the same choices of unknowns, again and again. Always the same choices."""
    parsers = [_Parser(tokens) for tokens in expressions]
    parsed = [parser.whole() for parser in parsers]
    near = [int(n) + step for parser in parsers for n in parser.numbers if abs(n) < 1e30 for step in (-1, 0, 1)]
    pools = ((0, 1), (0, 1, 1, 1), (0, 1, 2, 3, 4, 8, 16, 17, 32, 64, 100, 128, 256, 4096), (*near, 0, 1, 2))
    chance = random.Random(1)
    for trial in range(_TRIALS if any(parser.unknowns for parser in parsers) else 1):
        # Now and then a number is mixed into a round of truth values, or the reverse.
        values = _Choices(chance, (*[pools[trial % 4]] * 3, *pools[1::2]))
        values.update(fixed or {})
        try:
            yield [expression(values.__getitem__) for expression in parsed]
        except (ArithmeticError, TypeError, ValueError):
            continue


def same_value(first: Tokens, second: Tokens) -> bool:
    check_expression(first)
    check_expression(second)
    agreements = (one == other for one, other in trials([first, second]))
    return first == second or (next(agreements, False) and all(agreements))


def implies(first: Tokens, second: Tokens) -> bool:
    check_expression(first)
    check_expression(second)
    outcomes = [bool(other) for one, other in trials([first, second]) if one]
    parts = _conjuncts(first)
    if len(outcomes) < _ENOUGH and len(parts) > 1 and all(outcomes):
        # Chance seldom meets many narrow conditions at once, so they are taken one at a time.
        unproved = [wanted for wanted in _conjuncts(second) if wanted not in parts]
        Budget().spend(len(unproved) * len(parts) * _TRIALS)
        return all(any(implies(part, wanted) for part in parts) for wanted in unproved)
    return all(outcomes)


def is_never_true(condition: Tokens) -> bool:
    """Chance may miss the one value that an equation allows, so no equation with an unknown counts."""
    parts = (one for one in _conjuncts(condition) if "==" not in one or not any(is_name(t.lstrip("$")) for t in one))
    return any(not any(value for (value,) in trials([one])) for one in parts)


def _conjuncts(condition: Tokens) -> list[Tokens]:
    condition = unwrap(condition)
    parts = split(condition, "&&") if find(condition, "||", "?", "or") is None else []
    return [inner for part in parts for inner in _conjuncts(part)] if len(parts) > 1 and all(parts) else [condition]


def all_of(conditions: Sequence[Tokens]) -> Tokens:
    return ("true", *(token for condition in conditions for token in ("&&", "(", *condition, ")")))


def as_operators(tokens: Tokens) -> Tokens:
    """Source tokens in which `<` and `>` are known to be no brackets, as in `#if`."""
    joined = "\0".join(tokens).replace(">\0>", SHIFT_RIGHT).split("\0")
    return tuple({"<": LESS, ">": GREATER}.get(token, token) for token in joined if token)
