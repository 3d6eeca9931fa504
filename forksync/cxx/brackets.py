"""The bracket matcher, and what is built on it: splitting lists, and searching outside brackets.

Whether `<` is a bracket cannot be known without a compiler. Here it is one if a `>` closes it before the statement or
the brackets around it end. Pass `angles=False` where it never is, as in `#if` and in the arguments of a macro.
"""

import itertools
from collections.abc import Iterator, Sequence

from forksync.cxx.tokens import Tokens

_OPENER = {")": "(", "]": "[", "}": "{"}
_PLAIN = frozenset("()[]{}")
_WITH_ANGLES = _PLAIN | {"<", ">", ";"}


def pairs(tokens: Sequence[str], start: int = 0, angles: bool = True) -> Iterator[tuple[int, int]]:
    """The indexes of each opening bracket and its partner, in the order in which they close."""
    relevant, opened = _WITH_ANGLES if angles else _PLAIN, []
    for index in range(start, len(tokens)):
        token = tokens[index]
        if token not in relevant:
            continue
        if token in "([{" or (token == "<" and (index == start or _may_take_arguments(tokens[index - 1]))):
            opened.append(index)
        elif token == ">":
            if opened and tokens[opened[-1]] == "<":
                yield opened.pop(), index
        elif token != "<":
            while opened and tokens[opened[-1]] == "<":
                opened.pop()
            if opened and tokens[opened[-1]] == _OPENER.get(token):
                yield opened.pop(), index


def _may_take_arguments(token: str) -> bool:
    return token not in (")", "operator") and not token[0].isdigit()


def partner(tokens: Sequence[str], start: int) -> int | None:
    """The index of the bracket that closes the one at `start`."""
    return next((end for begin, end in pairs(tokens, start, tokens[start] == "<") if begin == start), None)


def closing(tokens: Sequence[str], start: int) -> int:
    """Gives the index of the bracket that closes the one at `start`, or of the last token if none does."""
    return partner(tokens, start) or len(tokens) - 1


def inside(tokens: Tokens, start: int) -> tuple[Tokens, int]:
    """What the bracket at `start` holds, and the index after its partner."""
    end = closing(tokens, start)
    return tokens[start + 1 : end], end + 1


def outermost(tokens: Sequence[str], angles: bool = True) -> Iterator[int]:
    """The indexes of the tokens outside all brackets, and of the opening brackets there."""
    ends, index = dict(pairs(tokens, 0, angles)), 0
    while index < len(tokens):
        token = tokens[index]
        if token not in _OPENER:
            yield index
        index = ends.get(index, len(tokens) if token in ("(", "[", "{") else index) + 1


def find(tokens: Sequence[str], *wanted: str) -> int | None:
    """The index of the first of these tokens outside all brackets."""
    if not any(map(tokens.__contains__, wanted)):
        return None
    return next((index for index in outermost(tokens) if tokens[index] in wanted), None)


def split(tokens: Tokens, separator: str = ",", angles: bool = True) -> list[Tokens]:
    """The items of a list. Separators inside brackets do not count."""
    if separator not in tokens:
        return [tokens] if tokens else []
    cuts = [-1, *(index for index in outermost(tokens, angles) if tokens[index] == separator), len(tokens)]
    return [tokens[start + 1 : end] for start, end in itertools.pairwise(cuts)]


def unwrap(tokens: Tokens) -> Tokens:
    """Removes the parentheses that enclose all the tokens."""
    if tokens[:1] != ("(",):
        return tokens
    ends, layers = dict(pairs(tokens, angles=False)), 0
    while tokens[layers] == "(" and ends.get(layers) == len(tokens) - 1 - layers:
        layers += 1
    return tokens[layers : len(tokens) - layers]


def is_balanced(tokens: Sequence[str]) -> bool:
    """Whether every round, square and curly bracket has its partner."""
    return sum(token in _PLAIN for token in tokens) == 2 * sum(1 for _ in pairs(tokens, angles=False))


def surplus(code: str, pair: str) -> int:
    """How many more opening than closing brackets of one kind, such as `"{}"`, there are in text without literals."""
    return code.count(pair[0]) - code.count(pair[1])
