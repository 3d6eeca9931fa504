"""Reads the expression of an `#if` as a condition."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from forksync.cxx.brackets import closing, outermost, split, unwrap
from forksync.cxx.directives import Directive
from forksync.cxx.projection.conditions import (
    FALSE,
    HIGHEST,
    LOWEST,
    TRUE,
    Condition,
    Range,
    TooComplexError,
    Variable,
    choose,
)
from forksync.cxx.tokens import Tokens, is_name, tokenize

_NUMBER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,19})(l|ll|z)?")
_LIMIT, _MAX_DEPTH = 1 << 63, 32
_WORDS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!=", "bitand": "&", "bitor": "|", "true": "1", "false": "0"}
_LEVELS = ("? :", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %", "u! u- u+ u~")
_PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names.split()}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "|": operator.or_, "^": operator.xor},
    **{"&": operator.and_, "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge},
}
_FOR_NATURALS: dict[str, Callable[[int, int], int]] = {
    **{"/": operator.floordiv, "%": operator.mod, ">>": operator.rshift, "<<": lambda a, b: a << min(b, 64)}
}


@dataclass(frozen=True)
class _Operand:
    """A number, a macro or a truth value. If it is none of them, only its text is known."""

    text: str
    number: int | None = None
    macro: str | None = None
    truth: Condition | None = None


class Macros:
    """What is known of the macros at some point of a header. All others may have any value, or none.

    `undefined` are never defined from outside. `positive` are above zero wherever they are defined, and
    are the compiler's own. `loose` expand to an operator outside parentheses.
    """

    def __init__(
        self, undefined: Container[str] = (), positive: Container[str] = (), loose: Container[str] = ()
    ) -> None:
        self._undefined, self._positive, self._loose = undefined, positive, loose
        self.found: Container[str] = ()
        """The files, with their quotes, that `__has_include` finds in the tree."""
        self.epoch = 0
        """How many directives so far may have changed a macro."""
        self._definitions: dict[str, list[tuple[Condition, str | None]]] = {}

    def define(self, name: str, value: str | None, when: Condition = TRUE) -> None:
        """Records that a macro has this value when the condition holds. A value of None undefines it."""
        if when is not FALSE:
            self._definitions[name] = [*(self._definitions.get(name, ()) if when is not TRUE else ()), (when, value)]

    def forget(self, kept: Container[str]) -> None:
        """Forgets the macros that an include may change. One in `kept` stays known unless it may be undefined."""
        self._definitions = {
            name: definitions
            for name, definitions in self._definitions.items()
            if name in self._undefined
            or name in self._positive
            or (name in kept and all(value is not None for _, value in definitions))
        }

    def test(self, directive: Directive) -> Condition:
        """Gives the condition that one branch tests, without the failure of the branches before it."""
        if directive.name == "else":
            return TRUE
        if not directive.name.endswith("def"):
            return self.condition(directive.rest)
        is_defined = self._is_defined("".join(tokenize(directive.rest)[:1]))
        test = ~is_defined if directive.name.endswith("ndef") else is_defined
        # A compiler from before C++23 passes over such a branch.
        return test & _unknown("the compiler has #elifdef", 0) if directive.name.startswith("el") else test

    def condition(self, expression: str) -> Condition:
        """Gives the expression's condition. One that is too complex to work out is known by its text alone."""
        try:
            return self._truth(self._read(expression))
        except TooComplexError:
            return _unknown(" ".join(_tokens(expression)), self.epoch)

    def value(self, expression: str) -> int | None:
        """Gives the expression's value if it is a constant, and otherwise None."""
        return self._read(expression).number

    def _read(self, expression: str) -> _Operand:
        operands: list[_Operand] = []
        pending: list[str] = []
        try:
            for item in self._items(self._with_loose_parts_joined(_tokens(expression))):
                if isinstance(item, _Operand):
                    operands.append(item)
                else:
                    self._shift(item, pending, operands)
            while pending:
                self._reduce(pending.pop(), operands)
            (whole,) = operands
        except (IndexError, ValueError):  # not an expression, at least before its macros are expanded
            whole = _Operand(" ".join(_tokens(expression)))
        return whole

    def _with_loose_parts_joined(self, tokens: Tokens, depth: int = 0) -> Tokens:
        """Makes one opaque token of each `||` operand that has a `loose` macro outside parentheses."""
        if not any(token in self._loose for token in tokens):
            return tokens
        result: list[str] = []
        for part in [tokens] if "?" in tokens else split(tokens, "||", angles=False):
            starts = list(outermost(part, angles=False))
            valued = (index for index in starts if part[index - 1 : index] != ("defined",))
            if result:
                result.append("||")
            if depth > _MAX_DEPTH or any(part[index] in self._loose for index in valued):
                result.append(f"({' '.join(part)})")
                continue
            for start, end in itertools.pairwise((*starts, len(part))):
                if part[start] == "(" and part[start - 1 : start] != ("defined",):
                    result += ["(", *self._with_loose_parts_joined(part[start + 1 : end - 1], depth + 1), ")"]
                else:
                    result += part[start:end]
        return tuple(result)

    def _items(self, tokens: Tokens) -> Iterator[_Operand | str]:
        """Yields the operands and the operators. A unary operator gets the prefix `u`."""
        index, wants_operand = 0, True
        while index < len(tokens):
            token, end = tokens[index], index + 1
            if token in _PRECEDENCE or token in ("(", ")", "!", "~"):
                yield f"u{token}" if wants_operand and token != "(" else token
                wants_operand = token != ")"
            else:
                is_call = is_name(token) and tokens[end : end + 1] == ("(",)
                end = closing(tokens, end) + 1 if is_call else end + (token == "defined")
                yield self._operand(tokens[index:end])
                wants_operand = False
            index = end

    def _operand(self, tokens: Tokens) -> _Operand:
        text = "".join(tokens)
        if tokens[0] == "defined":
            (name,) = unwrap(tokens[1:])
            return _of_truth(f"defined({name})", self._is_defined(name))
        if (number := _number(text)) is not None:
            return _Operand(str(number), number)
        if tokens[0].startswith("__has_include") and "".join(tokens[2:-1]) in self.found:
            return _Operand("1", 1)
        if not is_name(text):
            return _Operand(text)
        definitions = self._definitions.get(text, [])
        if not definitions and text in self._undefined:
            return _Operand("0", 0)
        is_fixed = len(definitions) == 1 and definitions[0][0] is TRUE
        number = _number(definitions[0][1] or "0") if is_fixed else None
        return _Operand(text, macro=text) if number is None else _Operand(str(number), number)

    def _shift(self, item: str, pending: list[str], operands: list[_Operand]) -> None:
        if item in (")", ":"):
            while (earlier := pending.pop()) != ("(" if item == ")" else "?"):
                self._reduce(earlier, operands)
            if item == ":":
                pending.append(":")
            return
        level = _PRECEDENCE.get(item, 0) + (item == "?")
        while item != "(" and item[0] != "u" and pending and _PRECEDENCE.get(pending[-1], -1) >= level:
            self._reduce(pending.pop(), operands)
        pending.append(item)

    def _reduce(self, name: str, operands: list[_Operand]) -> None:
        right = operands.pop()
        if name not in _PRECEDENCE or name == "?":
            raise ValueError(name)
        if name == "u!":
            result = _of_truth(f"!{right.text}", ~self._truth(right))
        elif name[0] == "u":
            numbers = {"u-": -right.number, "u+": right.number, "u~": ~right.number} if right.number is not None else {}
            result = _Operand(f"{name[1]}{right.text}", numbers.get(name))
        elif name == ":":
            middle, test = operands.pop(), operands.pop()
            result = _Operand(f"({test.text} ? {middle.text} : {right.text})")
            result = {TRUE: middle, FALSE: right}.get(self._truth(test), result)
        else:
            result = self._binary(operands.pop(), name, right)
        operands.append(result)

    def _binary(self, left: _Operand, name: str, right: _Operand) -> _Operand:
        text = f"({left.text} {name} {right.text})"
        if name in ("&&", "||"):
            first, second = self._truth(left), self._truth(right)
            return _of_truth(text, first & second if name == "&&" else first | second)
        if left.number is not None and right.number is not None:
            is_natural = name in _FOR_NATURALS and left.number >= 0 and right.number > 0
            if function := _FOR_NATURALS[name] if is_natural else _ARITHMETIC.get(name):
                number = int(function(left.number, right.number))
                return _Operand(str(number), number) if abs(number) < _LIMIT else _Operand(text)
        elif name in _MIRRORED and left.number is not None:
            return self._binary(right, _MIRRORED[name], left)
        elif name in _MIRRORED and right.number is not None and (left.truth or (left.macro and right.number >= 0)):
            # A negative bound is a large one if the macro is unsigned.
            return _of_truth(text, self._compared(left, name, right.number))
        return _Operand(text)

    def _compared(self, left: _Operand, name: str, bound: int) -> Condition:
        if left.truth:
            outcomes = (TRUE if _ARITHMETIC[name](value, bound) else FALSE for value in (1, 0))
            return choose(left.truth, *outcomes)
        at_least, above = (self._at_least(left.macro or "", limit) for limit in (bound, bound + 1))
        if name in ("==", "!="):
            return at_least & ~above if name == "==" else ~at_least | above
        return {">=": at_least, ">": above, "<": ~at_least, "<=": ~above}[name]

    def _truth(self, operand: _Operand) -> Condition:
        if operand.number is not None:
            return TRUE if operand.number else FALSE
        if operand.macro:
            return self._compared(operand, "!=", 0)
        return operand.truth or _unknown(operand.text, self.epoch)

    def _is_defined(self, name: str) -> Condition:
        result = FALSE if name in self._undefined else self._range(name, LOWEST)
        for when, value in self._definitions.get(name, ()):
            result = choose(when, FALSE if value is None else TRUE, result)
        return result

    def _at_least(self, name: str, bound: int) -> Condition:
        """Gives the condition `name >= bound`, in which an undefined macro counts as 0."""
        as_zero = TRUE if bound <= 0 else FALSE
        outside = choose(self._range(name, LOWEST), self._range(name, bound), as_zero)
        result = as_zero if name in self._undefined else outside
        for when, value in self._definitions.get(name, ()):
            number = 0 if value is None else _number(value)
            if number is None:
                holds = _unknown(f"({value}) >= {bound}", self.epoch)
            else:
                holds = TRUE if number >= bound else FALSE
            result = choose(when, holds, result)
        return result

    def _range(self, name: str, low: int) -> Condition:
        variable = Variable(name, least=1) if name in self._positive else Variable(name, epoch=self.epoch)
        return Range(variable, min(max(low, variable.least), HIGHEST), HIGHEST).condition


def _of_truth(text: str, truth: Condition) -> _Operand:
    return _Operand(text, truth=truth) if truth.variable else _Operand(str(int(truth is TRUE)), int(truth is TRUE))


def _unknown(text: str, epoch: int) -> Condition:
    return Range(Variable(text, is_macro=False, epoch=epoch), LOWEST, HIGHEST).condition


@functools.lru_cache(maxsize=4096)
def _tokens(expression: str) -> Tokens:
    joined = "\0".join(_WORDS.get(token, token) for token in tokenize(expression))
    return tuple(filter(None, joined.replace(">\0>", ">>").split("\0")))


def _number(text: str) -> int | None:
    """Reads a signed integer literal, or gives None. An unsigned one would change what the operators around it mean."""
    digits = _NUMBER.fullmatch("".join(unwrap(_tokens(text))).replace("'", "").lower())
    number = int(digits[1], 8 if re.match(r"0\d", digits[1]) else 0) if digits else _LIMIT
    return number if number < _LIMIT else None
