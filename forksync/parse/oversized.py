"""Overload sets so large that libclang, whose time grows with the square of their size, is not given them."""

import re
from collections import Counter
from typing import NamedTuple

from forksync import cache
from forksync.cxx.declarators import Declares
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import blank, tokenize

MAX_OVERLOADS = 2000


class OversizedSet(NamedTuple):
    symbol: str
    line: int
    digest: str
    """A digest of the tokens of all the overloads."""


def without_oversized_sets(header: Header) -> tuple[Header, tuple[OversizedSet, ...]]:
    """Blanks out a header's oversized overload sets, and lists them. Line numbers and directives stay."""
    if header.code.count("(") <= MAX_OVERLOADS or _most_called(header.code) <= MAX_OVERLOADS:
        return header, ()
    overloads: dict[str, list[Node]] = {}
    for node in Outline(header).nodes:
        if node.kind is Declares.FUNCTION and "#" not in header.code[node.start : node.end]:
            overloads.setdefault(node.symbol, []).append(node)
    oversized = {symbol: nodes for symbol, nodes in overloads.items() if len(nodes) > MAX_OVERLOADS}
    pieces, position = [], 0
    for node in sorted((node for nodes in oversized.values() for node in nodes), key=lambda node: node.start):
        pieces += [header.code[position : node.start], blank(header.code[node.start : node.end])]
        position = node.end
    sets = tuple(
        OversizedSet(
            symbol,
            header.line_of(nodes[0].start),
            cache.digest([tokenize(header.code[node.start : node.end]) for node in nodes]),
        )
        for symbol, nodes in oversized.items()
    )
    return (Header("".join(pieces) + header.code[position:]), sets) if sets else (header, ())


def _most_called(code: str) -> int:
    """Counts the uses of the commonest word before a `(`. This quick test spares most headers an outline."""
    return max(Counter(re.findall(r"\(\s*+[^\w\s(]{0,3}+(\w++)", code[::-1])).values(), default=0)
