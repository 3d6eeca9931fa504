"""Reads calls and declarations from C++ text without comments, where no compiler can be asked."""

import functools
import re
from dataclasses import dataclass

from forksync.cxx.tokens import is_name, scan

_NOT_A_TYPE = ("return", "else", "do", "case", "co_return", "throw", "and", "or", "not", "sizeof", "new", "delete")


@dataclass(frozen=True)
class Arity:
    least: int
    most: int | None

    def accepts(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)


def arguments(code: str, start: int) -> tuple[list[list[str]], int] | None:
    """The tokens of each argument in the brackets that open at `start`, and where the brackets end."""
    tokens = scan(code, start)
    if (first := next(tokens, None)) is None or first[0] != "(":
        return None
    inside: list[str] = []
    depth = 1
    for token in tokens:
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth == 0:
            return _split(inside), token.end()
        inside.append(token[0])
    return None


def _split(tokens: list[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    open_: list[str] = []
    for at, token in enumerate(tokens):
        if token in ("(", "[", "{") or (token == "<" and at and is_name(tokens[at - 1]) and ">" in tokens[at:]):
            open_.append(token)
        elif token == ">" and open_[-1:] == ["<"]:
            open_.pop()
        elif token in (")", "]", "}"):
            while open_ and open_.pop() == "<":
                pass
        if token == "," and not open_:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts if tokens else []


def argument_count(code: str, start: int) -> int | None:
    found = arguments(code, start)
    return None if found is None else len(found[0])


def arity_of(parameters: list[list[str]]) -> Arity:
    parameters = [] if parameters == [["void"]] else parameters
    least = sum("=" not in parameter and "..." not in parameter for parameter in parameters)
    return Arity(least, None if any("..." in parameter for parameter in parameters) else len(parameters))


def declarations(code: str, name: str) -> list[int]:
    """Where `name` ends, at each place that it follows a type or `#define`."""
    places = []
    for found in re.finditer(rf"{re.escape(name)}(?<![\w$]{re.escape(name)})(?=\s*[(=;,){{\[]|[ \t]+\w)", code):
        before = code[max(0, found.start() - 200) : found.start()]
        directive = re.search(r"^[ \t]*#.*(?<!\\)\n\s*\Z|#\s*define\s+\w+\s+\Z", before, re.MULTILINE)
        word = re.search(r"(\w+)(\s+|\s*[&*]\s*)\Z", before)
        if not word or directive or word[1] in _NOT_A_TYPE or word[1].isdigit():
            continue
        # `a * f(x)` is a product, and `dim3 const& gridDim` a parameter.
        if word[2].strip() and re.match(r"\s*\(", code[found.end() : found.end() + 80]):
            continue
        places.append(found.end())
    return places


@functools.lru_cache(maxsize=64)
def declares(code: str, name: str) -> bool:
    return bool(declarations(code, name))
