"""Reads calls and declarations from C++ text without comments, where no compiler can be asked."""

import functools
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from forksync.cxx.brackets import partner, split
from forksync.cxx.directives import Header
from forksync.cxx.tokens import Tokens, is_name, scan, tokenize, words

_NOT_A_TYPE = ("return", "else", "do", "case", "co_return", "throw", "and", "or", "not", "sizeof", "new", "delete")


@dataclass(frozen=True)
class Arity:
    """How many arguments a function takes. `most` is None if it is variadic."""

    least: int
    most: int | None

    def accepts(self, count: int) -> bool:
        return self.least <= count and (self.most is None or count <= self.most)


def arguments(code: str, start: int) -> tuple[list[Tokens], int] | None:
    """The tokens of each argument in the brackets that open at `start`, and where the brackets end."""
    matches = scan(code, start)
    window = list(itertools.islice(matches, 1))
    while window and window[0][0] == "(":
        tokens = tuple(match[0] for match in window)
        if end := partner(tokens, 0):
            return split(tokens[1:end]), window[end].end()
        if not (more := list(itertools.islice(matches, 4 * len(window)))):
            break
        window += more
    return None


def argument_count(code: str, start: int) -> int | None:
    call = arguments(code, start)
    return None if call is None else len(call[0])


def arity_of(parameters: Sequence[Tokens]) -> Arity:
    parameters = [] if list(parameters) == [("void",)] else parameters
    least = sum("=" not in parameter and "..." not in parameter for parameter in parameters)
    return Arity(least, None if any("..." in parameter for parameter in parameters) else len(parameters))


def declared_arities(code: str, name: str) -> list[Arity]:
    return [arity_of(call[0]) for end in declarations(code, name) if (call := arguments(code, end))]


def declarations(code: str, name: str) -> list[int]:
    """Lists the end offsets of `name` wherever it follows a type or `#define`. Parameters and local names count."""
    places = []
    for match in re.finditer(rf"{re.escape(name)}(?<![\w$]{re.escape(name)})(?=\s*[(=;,){{\[]|[ \t]+\w)", code):
        before = code[max(0, match.start() - 200) : match.start()]
        word = re.search(r"(\w+)(\s+|\s*[&*]\s*)\Z", before)
        if not word or word[1] in _NOT_A_TYPE or word[1].isdigit() or _is_part_of_a_directive(before, word.end(1)):
            continue
        # `a * f(x)` is a product, and `dim3 const& gridDim` a parameter.
        if word[2].strip() and re.match(r"\s*\(", code[match.end() : match.end() + 80]):
            continue
        places.append(match.end())
    return places


def _is_part_of_a_directive(before: str, word_end: int) -> bool:
    """Tells whether the word that ends at `word_end` is a directive's last word or a macro's name, and so no type."""
    line = before[before.rfind("\n", 0, word_end) + 1 :]
    directive = next(iter(Header(line).directives), None) if "#" in line else None
    if directive is None:
        return False
    return "\n" in before[word_end:] or (directive.name == "define" and directive.rest.isidentifier())


@functools.lru_cache(maxsize=64)
def declares(code: str, name: str) -> bool:
    return bool(declarations(code, name))


def qualifiers(code: str, start: int) -> tuple[str, ...] | None:
    """Gives `a` and `b` for the name at `start` in `a::b::name`, or None if that name is a member of an object."""
    tokens, names = list(tokenize(code[max(0, start - 300) : start])), list[str]()
    while tokens[-1:] == ["::"] and tokens[-2:-1] and is_name(tokens[-2]) and tokens[-2] not in _NOT_A_TYPE:
        names.insert(0, tokens[-2])
        del tokens[-2:]
    return None if tokens[-1:] in (["."], ["->"]) else tuple(names)


@functools.lru_cache(maxsize=256)
def used_names(code: str) -> frozenset[tuple[str, ...]]:
    """What the text's using-directives and using-declarations name, each as its parts."""
    return frozenset(tuple(words(name)) for name in re.findall(r"\busing\s+(?:namespace\s+)?([\w:\s]+);", code))


def called(code: str, among: Iterable[str] | None = None) -> list[str]:
    """The names that a parenthesis follows, in order."""
    names = r"\w+" if among is None else "|".join(map(re.escape, among)) or "(?!)"
    return re.findall(rf"\b({names})\s*\(", code)


@functools.lru_cache(maxsize=4096)
def types_behind(code: str, name: str) -> set[str]:
    """The name, the types that this file declares it with, and what those are aliases of."""
    names, pending = {name}, [name]
    while pending:
        word = re.escape(pending.pop())
        aliases = re.findall(rf"\busing\s+{word}\s*=\s*(?:typename\s+)?([\w:]+)", code)
        types = re.findall(rf"\b(\w+)\s*(?:<[^;(){{}}]*>)?(?:\s+const\b)?(?:\s*[&*]\s*|\s+){word}\s*[;,)={{(]", code)
        new = {tokenize(spelling)[-1] for spelling in (*aliases, *types)} - names
        names |= new
        pending += new
    return names
