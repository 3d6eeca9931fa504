"""The directive scanner: a header's code without comments, and its preprocessor directives."""

import functools
import hashlib
import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from forksync.cxx.tokens import blank_comments_and_literals, is_name, not_code, tokenize, words
from forksync.lazy import cached_property

OPENS = ("if", "ifdef", "ifndef")
CONTINUES = ("elif", "elifdef", "elifndef", "else")
BRANCHES = OPENS + CONTINUES
INCLUDES = ("include", "include_next", "import")
TOP = -1
"""The branch that holds whatever no conditional does."""

_DIRECTIVE = re.compile(r"\n[ \t\f\v]*+(?:#|%:)(?:[^\\\n]++|\\[ \t]*\n|\\)*+")
_PARTS = re.compile(r"\s*(?:#|%:)\s*(\w*)(.*)", re.DOTALL)
_MAY_START_A_DIRECTIVE = re.compile(r"[ \t\f\v]*[#%/\\]")
_MAY_TEST = re.compile(r"#[ \t]*(?:define[ \t]+\w+|(?:el)?if(?:[^\\\n]++|\\\n?)*+)")
_KEYWORDS = frozenset(("defined", "true", "false", "and", "or", "not", "not_eq", "bitand", "bitor"))
SPLICE = re.compile(r"\\[ \t]*\n")


class Directive(NamedTuple):
    name: str
    rest: str
    line: int
    start: int
    end: int
    within: int
    """The index of the directive that opens the branch around this one, or TOP."""


class Header:
    def __init__(self, text: str) -> None:
        self.code = _without_comments(text.replace("\0", " "))
        """The text without comments. Its line numbers are the file's, and all offsets refer to this text."""

    @staticmethod
    def restored(code: str, directives: tuple[Directive, ...]) -> "Header":
        """Rebuilds a header from the code and the directives that another `Header` has worked out."""
        header = Header("")
        vars(header).update(code=code, directives=directives)
        return header

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha1(self.code.encode(errors="replace"), usedforsecurity=False).digest()

    @cached_property
    def directives(self) -> tuple[Directive, ...]:
        directives: list[Directive] = []
        stack, line, position = [TOP], 1, 0
        raw_strings = blank_comments_and_literals(self.code) if 'R"' in self.code else None
        for match in _DIRECTIVE.finditer("\n" + self.code):
            start, end = match.start(), match.end() - 1
            if raw_strings and raw_strings[start:end].lstrip()[:1] not in ("#", "%"):
                continue
            if _logical_line_before(self.code, start).strip():
                continue
            name, rest = name_and_rest(match[0])
            line += self.code.count("\n", position, start)
            position = start
            if name in (*CONTINUES, "endif") and len(stack) > 1:
                stack.pop()
            directives.append(Directive(name, rest, line, start, end, stack[-1]))
            if name in BRANCHES:
                stack.append(len(directives) - 1)
        return tuple(directives)

    @cached_property
    def guard(self) -> tuple[int, str] | None:
        """The branch and the macro of a classic include guard."""
        outermost = [item for item in self.directives if item.within == TOP and item.name != "pragma"]
        if any(item.name not in (*BRANCHES, "endif") for item in outermost):
            return None
        blocks = (
            (test, end) for test, end in itertools.pairwise(outermost) if test.name in OPENS and end.name == "endif"
        )
        guards = (self._as_a_guard(test, end, is_alone=len(outermost) == 2) for test, end in blocks)
        return next(filter(None, guards), None)

    def _as_a_guard(self, test: Directive, endif: Directive, is_alone: bool) -> tuple[int, str] | None:
        """Other conditionals may stand beside a guard if it has all the header's code, and they only directives."""
        index = self.index_of(test)
        inside = [item for item in self.directives[index + 1 : self.index_of(endif)] if item.name != "pragma"]
        if not inside or inside[0].name != "define":
            return None
        define, name = inside[0], inside[0].rest.split(" ")[0]
        if re.sub(r"[\s()]", "", f"{test.name}{test.rest}") not in (f"ifndef{name}", f"if!defined{name}"):
            return None
        if self._has_code(0, test.start) or self._has_code(endif.end, len(self.code)):
            return None
        # `#ifndef N / #define N 4 / #endif` and nothing else is a default value.
        is_default = not is_alone or (len(inside) == 1 and define.rest != name)
        return None if is_default and not self._has_code(define.end, endif.start) else (index, name)

    def _has_code(self, start: int, end: int) -> bool:
        """Whether anything but directives stands between two offsets."""
        cuts = (offset for item in self.directives if start <= item.start < end for offset in (item.start, item.end))
        bounds = [start, *cuts, end]
        return any(self.code[first:last].strip() for first, last in zip(bounds[::2], bounds[1::2], strict=True))

    @cached_property
    def tested_macros(self) -> frozenset[str]:
        conditions = {directive.rest for directive in self.directives if directive.name in BRANCHES}
        return frozenset(name for condition in conditions for name in macros_in(condition))

    @property
    def is_guarded(self) -> bool:
        return bool(self.guard) or any(directive[:2] == ("pragma", "once") for directive in self.directives)

    def conditions(self, directive: Directive) -> Iterator[Directive]:
        """The branches around a directive, innermost first, less the include guard."""
        while directive.within != TOP and not (self.guard and directive.within == self.guard[0]):
            directive = self.directives[directive.within]
            yield directive

    def tests(self, directive: Directive) -> list[Directive]:
        """Every conditional that decides whether a directive takes effect."""
        return [test for branch in self.conditions(directive) for test in self.chain(branch)]

    def tests_at(self, line: int) -> list[Directive]:
        return self.tests(Directive("", "", line, 0, 0, self.branch_at(line)))

    def chain(self, branch: Directive) -> list[Directive]:
        """A branch and the earlier ones of its `#if`, latest first."""
        branches, index = [branch], self.index_of(branch)
        while branches[-1].name not in OPENS and (index := index - 1) >= 0:
            earlier = self.directives[index]
            if earlier.within == branch.within and earlier.name in BRANCHES:
                branches.append(earlier)
        return branches

    def rest_of_chain(self, index: int) -> Iterator[int]:
        """The later branches of a conditional, and its `#endif`."""
        within = self.directives[index].within
        for later in range(index + 1, len(self.directives)):
            if self.directives[later].within == within:
                yield later
                if self.directives[later].name == "endif":
                    return

    def index_of(self, directive: Directive) -> int:
        return bisect_right(self.directives, directive.start, key=lambda other: other.start) - 1

    def branch_at(self, line: int) -> int:
        index = bisect_right(self.directives, line, key=lambda directive: directive.line) - 1
        if index < 0:
            return TOP
        return index if self.directives[index].name in BRANCHES else self.directives[index].within

    def line_of(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)

    def span_of(self, line: int) -> tuple[int, int]:
        """The offsets of a line's start and end."""
        start = self._line_starts[min(line, len(self._line_starts)) - 1]
        return start, start + len(self.lines[line - 1]) if line <= len(self.lines) else start

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(itertools.accumulate((len(line) + 1 for line in self.lines), initial=0))

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""


@functools.lru_cache(maxsize=4096)
def macros_in(condition: str) -> tuple[str, ...]:
    """The names in a condition, less the arguments of `__has_include` and its like."""
    names = filter(is_name, tokenize(re.sub(r"__has_\w+\s*\([^)]*\)", "", condition)))
    return tuple(name for name in dict.fromkeys(names) if name not in _KEYWORDS)


def may_test(text: str) -> list[str]:
    """The names that a text's conditionals test and its `#define`s define. It is quick, and reads comments too."""
    return words(" ".join(_MAY_TEST.findall(text)))


def name_and_rest(directive: str) -> tuple[str, str]:
    """The two parts of a directive's text, with its continued lines joined."""
    parts = _PARTS.match(SPLICE.sub("", directive))
    assert parts is not None
    return parts[1], parts[2].strip()


def _without_comments(text: str) -> str:
    pieces, position = [], 0
    for match in not_code(text):
        if match[0][0] == "/":
            pieces.append(text[position : match.start()])
            position, breaks = match.end(), match[0].count("\n")
            line_break = "\\\n" if breaks and _must_join_lines(pieces, match) else "\n"
            pieces.append(" " + line_break * breaks)
    return "".join(pieces) + text[position:]


def _must_join_lines(before: list[str], comment: re.Match[str]) -> bool:
    """Tells whether a multi-line comment must keep its lines joined, so as not to end or start a directive."""
    line = ""
    for piece in reversed(before):
        line = piece + line
        if "\n" in SPLICE.sub("", piece):
            break
    line = _logical_line_before(line, len(line)).lstrip()
    is_followed = _MAY_START_A_DIRECTIVE.match(comment.string, comment.end()) is not None
    return line.startswith(("#", "%:")) or (bool(line) and is_followed)


def _logical_line_before(code: str, end: int) -> str:
    """The text from the last line break that no backslash undoes up to this offset."""
    start = code.rfind("\n", 0, end)
    while start > 0 and code[(above := code.rfind("\n", 0, start)) + 1 : start].rstrip(" \t").endswith("\\"):
        start = above
    return SPLICE.sub("", code[start + 1 : end])
