"""Bounds on the work that one declaration may cost. docs/checking.md lists them."""

from forksync.cxx.brackets import pairs
from forksync.cxx.tokens import GREATER, LESS, SHIFT_RIGHT, Tokens

MAX_NESTING = 64
MAX_OPERATORS = 1_000
MAX_PARAMETERS = 1_000
MAX_NESTED_CLASSES = 32
MAX_COMPARISONS = 1_000_000

_OPERATORS = frozenset((*"+-*/%&|^?", "&&", "||", "==", "!=", "<=", ">=", "<<", LESS, GREATER, SHIFT_RIGHT))


class TooComplex(Exception):
    """A declaration exceeds a limit, and the message says which."""


def check_nesting(tokens: Tokens) -> None:
    if len(tokens) <= 2 * MAX_NESTING:
        return
    closed: list[tuple[int, int]] = []  # where each pair of brackets starts, and how many levels it has
    for start, _ in pairs(tokens):
        levels = 1
        while closed and closed[-1][0] > start:
            levels = max(levels, closed.pop()[1] + 1)
        if levels > MAX_NESTING:
            raise TooComplex(f"it has more than {MAX_NESTING} levels of brackets")
        closed.append((start, levels))


def check_expression(tokens: Tokens) -> None:
    """Raises `TooComplex` for too deep or too long an expression. A braced list is not evaluated, so may be long."""
    check_nesting(tokens)
    if len(tokens) > MAX_OPERATORS and tokens[0] != "{" and sum(map(_OPERATORS.__contains__, tokens)) > MAX_OPERATORS:
        raise TooComplex(f"it has an expression with more than {MAX_OPERATORS:,} operators")


class Budget:
    """Counts how often the declarations of one name, or the parts of one condition, are set against each other."""

    def __init__(self) -> None:
        self._left = MAX_COMPARISONS

    def spend(self, comparisons: int) -> None:
        self._left -= comparisons
        if self._left < 0:
            raise TooComplex(f"matching its parts would take more than {MAX_COMPARISONS:,} comparisons")
