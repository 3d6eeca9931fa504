"""The text that macros make into strings. Blanks count there, as they do nowhere else outside literals."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.directives import SPLICE
from forksync.cxx.tokens import scan, words

Stringifiers = Mapping[str, frozenset[int]]
"""For each macro, the positions of the arguments that it makes into strings."""

ALL = -1
"""The position that stands for every argument, and for the commas between them."""


def stringifiers(definitions: Mapping[str, Sequence[str]]) -> dict[str, frozenset[int]]:
    """Maps each macro to the arguments that it stringifies, itself or through another, from the text after its name."""
    found: dict[str, frozenset[int]] = {}
    fresh = {"#"}
    while fresh:
        signs, fresh = fresh, set()
        for name, texts in definitions.items():
            for text in texts:
                if any(sign in text for sign in signs):
                    known = found.get(name, frozenset())
                    if more := _stringified_parameters(text, found) - known:
                        found[name] = known | more
                        fresh.add(name)
    return found


def _stringified_parameters(definition: str, known: Stringifiers) -> set[int]:
    if not definition.startswith("("):
        return set(known.get("".join(words(definition)[-1:]), ()))
    listed, _, body = definition[1:].partition(")")
    names = set(re.findall(r"(?<!#)#\s*(\w+)", body))
    names.update(name for span in stringified_spans(body, known) for name in words(body[span.start : span.stop]))
    positions = set()
    for position, parameter in enumerate(map(str.strip, listed.split(","))):
        if parameter.endswith("..."):
            if not names.isdisjoint((parameter.removesuffix("...").strip(), "__VA_ARGS__", "__VA_OPT__")):
                positions.add(ALL)
        elif parameter in names:
            positions.add(position)
    return positions


def stringified_spans(code: str, known: Stringifiers) -> Iterator[range]:
    """The offsets of each argument that becomes a string. `code` has no comments."""
    for name, positions in known.items():
        if name not in code:
            continue
        for call in re.finditer(rf"{re.escape(name)}(?<!\w{re.escape(name)})[\s\\]*\(", code):
            cuts = _argument_bounds(code, call.end() - 1)
            if ALL in positions:
                cuts = [cuts[0], cuts[-1]]
            for position, (before, after) in enumerate(itertools.pairwise(cuts)):
                if position in positions or ALL in positions:
                    yield range(before + 1, after)


def _argument_bounds(code: str, opening: int) -> list[int]:
    """The offsets of a macro call's parentheses, and of the commas between its arguments."""
    bounds, depth = [opening], 0
    for token in scan(code, opening + 1):
        if depth == 0 and token[0] in (",", ")"):
            bounds.append(token.start())
            if token[0] == ")":
                return bounds
        depth += (token[0] == "(") - (token[0] == ")")
    return [*bounds, len(code)]


def blanks_in(code: str, span: range) -> Iterator[int]:
    """The offset of each token in the span that has a blank between it and the token before."""
    for before, token in itertools.pairwise(scan(code, span.start, span.stop)):
        if SPLICE.sub("", code[before.end() : token.start()]):
            yield token.start()
