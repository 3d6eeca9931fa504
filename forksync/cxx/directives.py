"""One header's text: its code without comments, and its preprocessor directives."""

import hashlib
import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from forksync.cxx.tokens import blank_comments_and_literals, replace_not_code
from forksync.lazy import cached_property

OPENS = ("if", "ifdef", "ifndef")
CONTINUES = ("elif", "elifdef", "elifndef", "else")
BRANCHES = OPENS + CONTINUES
INCLUDES = ("include", "include_next", "import")
TOP = -1
"""The branch that holds whatever no conditional does."""

_DIRECTIVE = re.compile(r"\n[ \t]*+#[ \t]*+(\w*+)((?:[^\\\n]++|\\[ \t]*\n|\\)*+)")
_SPLICE = re.compile(r"\\[ \t]*\n")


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
        self.code = replace_not_code(text.replace("\0", " "), _without_comment)
        """Line numbers are the file's; offsets everywhere refer to this text."""

    @staticmethod
    def restored(code: str, directives: tuple[Directive, ...]) -> "Header":
        """From what another `Header` has worked out."""
        header = Header("")
        vars(header).update(code=code, directives=directives)
        return header

    @cached_property
    def digest(self) -> bytes:
        return hashlib.sha1(self.code.encode(errors="replace"), usedforsecurity=False).digest()

    @cached_property
    def directives(self) -> tuple[Directive, ...]:
        found: list[Directive] = []
        stack, line, position = [TOP], 1, 0
        raw_strings = blank_comments_and_literals(self.code) if 'R"' in self.code else None
        for match in _DIRECTIVE.finditer("\n" + self.code):
            start, end, name = match.start(), match.end() - 1, match[1]
            if raw_strings and "#" not in raw_strings[start:end]:
                continue
            line += self.code.count("\n", position, start)
            position = start
            if name in (*CONTINUES, "endif") and len(stack) > 1:
                stack.pop()
            found.append(Directive(name, _SPLICE.sub("", match[2]).strip(), line, start, end, stack[-1]))
            if name in BRANCHES:
                stack.append(len(found) - 1)
        return tuple(found)

    @cached_property
    def guard(self) -> tuple[int, str] | None:
        """The branch and the macro of a classic include guard."""
        own = [(at, one) for at, one in enumerate(self.directives) if one.name != "pragma"]
        if len(own) < 3 or own[1][1].name != "define" or own[-1][1].name != "endif":
            return None
        (index, first), name = own[0], own[1][1].rest.split(" ")[0]
        tested = first.rest if first.name == "ifndef" else re.sub(r"^!\s*defined|[\s()]", "", first.rest)
        whole = first.name in OPENS and all(one.within != TOP for _, one in own[1:-1])
        before = re.sub(r"#\s*pragma.*", "", self.code[: first.start])
        alone = not before.strip() and not self.code[own[-1][1].end :].strip()
        # `#ifndef N / #define N 4 / #endif` and nothing else is a default value.
        default = len(own) == 3 and own[1][1].rest != name and not self.code[own[1][1].end : own[2][1].start].strip()
        return (index, name) if tested == name and whole and alone and not default else None

    @property
    def is_guarded(self) -> bool:
        return bool(self.guard) or any(one[:2] == ("pragma", "once") for one in self.directives)

    def has_the_directives_of(self, other: "Header | None") -> bool:
        return other is not None and [one[:2] for one in self.directives] == [one[:2] for one in other.directives]

    def conditions(self, directive: Directive) -> Iterator[Directive]:
        """The branches around a directive, innermost first, less the include guard."""
        while directive.within != TOP and not (self.guard and directive.within == self.guard[0]):
            directive = self.directives[directive.within]
            yield directive

    def tests(self, directive: Directive) -> list[Directive]:
        """Every conditional that decides whether a directive takes effect."""
        return [test for branch in self.conditions(directive) for test in self._chain(branch)]

    def tests_at(self, line: int) -> list[Directive]:
        return self.tests(Directive("", "", line, 0, 0, self.branch_at(line)))

    def _chain(self, branch: Directive) -> list[Directive]:
        """A branch and the earlier ones of its `#if`."""
        found = [branch]
        for earlier in reversed(self.directives[: self.directives.index(branch)]):
            if found[-1].name in OPENS:
                break
            if earlier.within == branch.within and earlier.name in BRANCHES:
                found.append(earlier)
        return found

    def branch_at(self, line: int) -> int:
        index = bisect_right(self.directives, line, key=lambda one: one.line) - 1
        if index < 0:
            return TOP
        return index if self.directives[index].name in BRANCHES else self.directives[index].within

    def line_of(self, offset: int) -> int:
        return self.code.count("\n", 0, offset) + 1

    @cached_property
    def lines(self) -> list[str]:
        return self.code.split("\n")

    def line(self, number: int) -> str:
        return self.lines[number - 1].strip() if 0 < number <= len(self.lines) else ""


def _without_comment(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] != "/":
        return text
    breaks = text.count("\n")
    if breaks and text[1] == "*":
        # A directive goes on after a comment that spans lines.
        start = found.string.rfind("\n", 0, found.start())
        if found.string[max(start, 0) : found.start()].lstrip().startswith("#") or (
            start > 0 and found.string[start - 1] == "\\"
        ):
            return " " + "\\\n" * breaks
    return " " + "\n" * breaks
