"""Finds enumerators that share a value in a merge, and on neither of its sides."""

import functools
import itertools
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from forksync.cxx.brackets import split, unwrap
from forksync.cxx.declarators import Declares
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import Tokens, is_name, mentions, tokenize
from forksync.merge.semantic.versions import MergeVersions

_Value = tuple[str, int]
"""An expression that only a compiler can work out, or none, and a number that is added to it."""
_OPERATORS: Mapping[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "<<": lambda number, bits: number << max(0, min(bits, 64)),
    "+": operator.add,
    "*": operator.mul,
}
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)


@dataclass(frozen=True)
class Collision:
    path: str
    line: int
    enum: str
    names: tuple[str, str]
    value: str


def collisions(versions: MergeVersions) -> Iterator[Collision]:
    for path in versions.own_files:
        if path in versions.target and versions.merged[path] != versions.fork.get(path):
            sides = [_enums(versions.outline(side, path)) for side in (versions.fork, versions.target)]
            outline = versions.outline(versions.merged, path)
            for key, (node, values) in _enums(outline).items():
                known = {pair for side in sides if key in side for pair in _equal(side[key][1])}
                for first, second in sorted(_equal(values) - known):
                    lines = (line for line in outline.lines(node) if mentions(outline.header.line(line), second))
                    text, number = values[first]
                    value = f"{text} + {number}".removeprefix(" + ").removesuffix(" + 0")
                    yield Collision(path, next(lines, outline.lines(node)[0]), node.symbol, (first, second), value)


def _enums(outline: Outline) -> dict[str, tuple[Node, dict[str, _Value]]]:
    """An enum without a name is known by its first enumerator."""
    enums = {}
    for node in outline.nodes:
        if node.kind is Declares.ENUM and node.body is not None:
            body = outline.header.code[node.body + 1 : node.end].rpartition("}")[0]
            values = _values(tokenize(_DIRECTIVE.sub("", body)))
            enums[node.symbol if node.name else f"{node.symbol} {next(iter(values), '')}"] = node, values
    return enums


def _values(body: Tokens) -> dict[str, _Value]:
    values, previous = dict[str, _Value](), ("", -1)
    for item in split(body, angles=False):
        if item and is_name(item[0]):
            given = item[item.index("=") + 1 :] if "=" in item else None
            values[item[0]] = previous = _value(given, values) if given else (previous[0], previous[1] + 1)
    return values


def _value(tokens: Tokens, known: Mapping[str, _Value]) -> _Value:
    tokens = unwrap(tokens)
    if len(tokens) == 1 and tokens[0] in known:
        return known[tokens[0]]
    if number := re.fullmatch(
        r"(-?)(0x[\da-f]+|0b[01]+|[1-9]\d*|0[0-7]*)[ulz]*", "".join(tokens).lower().replace("'", "")
    ):
        is_octal = number[2].isdigit() and number[2][0] == "0"
        return "", int(number[1] + number[2], 8 if is_octal else 0)
    for sign, apply in _OPERATORS.items():
        if len(parts := split(tokens, sign, angles=False)) > 1 and all(parts):
            texts, numbers = zip(*(_value(part, known) for part in parts), strict=True)
            if not any(texts):
                return "", functools.reduce(apply, numbers)
            if sign == "+":
                return "+".join(filter(None, texts)), sum(numbers)
            break
    return "".join(tokens), 0


def _equal(values: Mapping[str, _Value]) -> set[tuple[str, str]]:
    by_value: dict[_Value, list[str]] = {}
    for name, value in sorted(values.items()):
        by_value.setdefault(value, []).append(name)
    return {pair for names in by_value.values() for pair in itertools.combinations(names, 2)}
