"""Finds spellings that leave the projection as it was, and that a compiler may yet refuse."""

import functools
import re
from collections.abc import Iterator

from forksync.cxx.directives import Directive, Header
from forksync.cxx.projection.lines import Projector, dead_branches
from forksync.cxx.tokens import blank_comments_and_literals, not_code, words
from forksync.parse.header_set import HeaderSet

_STANDARD_TEST = re.compile(r"\bdefined\W*\w+|\b__has_(include|cpp_attribute)\s*\([^)]*\)")
_TWO_BRACKETS = re.compile(r"(\w+|\S)\s*>(\s*)>(?=\s*(\w+|\S))")
_SUFFIX = re.compile(r"(\s*)(_\w+)")


class Spellings:
    def __init__(self, base: HeaderSet, projector: Projector) -> None:
        self._base, self._projector = base, projector
        self._dead = functools.cache(lambda header: dead_branches(header, projector))

    def risks(self, header: Header, before: Header) -> set[str]:
        """Describe, in a sentence each, the risky spellings that `header` has and `before` does not."""
        return {*self._in_conditions(header), *self._in_blanks(header, before)} - set(self._in_conditions(before))

    def _in_conditions(self, header: Header) -> Iterator[str]:
        """Yield the risks in `#if` conditions. All of a condition must parse, even a part that does not decide it."""
        for directive in self._read(header):
            if directive.name in ("elifdef", "elifndef"):
                yield f"`#{directive.name}` is unknown before C++23"
        for test in self._tests(header):
            for name in re.findall(r"(\w+)\s*\(", test):
                if name not in self._base.defined_macros and name not in ("and", "or", "not"):
                    yield f"a condition calls `{name}`, which is an error where it is no macro"
            for name in filter(self._is_a_flag, words(test)):
                yield f"a condition reads the value of `{name}`, which base lets programs define with none"

    def _read(self, header: Header) -> Iterator[Directive]:
        return (directive for directive in header.directives if directive.within not in self._dead(header))

    def _tests(self, header: Header) -> Iterator[str]:
        return (_STANDARD_TEST.sub("1", item.rest) for item in self._read(header) if item.name in ("if", "elif"))

    def _is_a_flag(self, name: str) -> bool:
        """Whether base only tests if the macro is defined, so that it may have no value. Compilers' macros have one."""
        if name[0] == "_" or name not in self._base.tested_macros or name in self._projector.undefined:
            return False
        testing = (header for header in self._base.headers.values() if name in header.tested_macros)
        return not any(name in words(test) for header in testing for test in self._tests(header))

    def _in_blanks(self, header: Header, before: Header) -> Iterator[str]:
        now, was = self._gaps(header), self._gaps(before)
        for text, is_risky in now - was:
            if is_risky and (text, False) in was:
                yield f"`{text}` has other blanks, which may make other tokens of it"

    def _gaps(self, header: Header) -> set[tuple[str, bool]]:
        """Find each `> >` and each `_name` after a literal, with whether its blanks may change how it is tokenized."""
        found = [
            (match.start(), f"{match[1]} >> {match[3]}", bool(match[2]))
            for match in _TWO_BRACKETS.finditer(blank_comments_and_literals(header.code))
        ]
        for literal in not_code(header.code):
            if suffix := _SUFFIX.match(header.code, literal.end()):
                found.append((literal.start(), literal[0] + suffix[2], not suffix[1]))
        dead = self._dead(header)
        return {(text, risky) for at, text, risky in found if header.branch_at(header.line_of(at)) not in dead}
