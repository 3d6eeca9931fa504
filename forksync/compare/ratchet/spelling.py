"""Finds spellings that leave the projection as it was, and that a compiler may yet refuse."""

import functools
import re
from collections.abc import Callable, Iterator

from forksync.cxx.directives import OPENS, Directive, Header
from forksync.cxx.projection.lines import Projector, dead_branches
from forksync.cxx.tokens import blank_comments_and_literals, not_code, words
from forksync.parse.header_set import HeaderSet

_STANDARD_TEST = re.compile(r"\bdefined\W*\w+|\b__has_(include|cpp_attribute)\s*\([^)]*\)")
_TWO_BRACKETS = re.compile(r"(\w+|\S)\s*>(\s*)>(?=\s*(\w+|\S))")
_SUFFIX = re.compile(r"(\s*)(_\w+)")


class Spellings:
    def __init__(self, base: HeaderSet, projector: Projector, is_macro: Callable[[str], bool]) -> None:
        self._base, self._projector, self._is_macro = base, projector, is_macro
        self._dead = functools.cache(lambda header: dead_branches(header, projector))

    def risks(self, header: Header, before: Header) -> set[str]:
        """Describe, in a sentence each, the risky spellings that `header` has and `before` does not."""
        return (self._of_one(header) - self._of_one(before)).union(self._in_blanks(header, before))

    def _of_one(self, header: Header) -> set[str]:
        return {*self._in_conditions(header), *self._split_calls(header), *_stray_characters(header)}

    def _split_calls(self, header: Header) -> Iterator[str]:
        """Yield the macros whose name and parenthesis have a directive between them, which GCC does not expand."""
        dead, directives = self._dead(header), header.directives
        waiting: dict[str, int] = {}  # by name, the depth of conditionals at which it stands
        depth, starts = 0, [*(directive.start for directive in directives), len(header.code)]
        for index, start in enumerate((0, *(directive.end for directive in directives))):
            if index:
                depth += (directives[index - 1].name in OPENS) - (directives[index - 1].name == "endif")
            code = header.code[start : starts[index]].strip()
            if not code or header.branch_at(header.line_of(start)) in dead:
                waiting = {name: min(own, depth) for name, own in waiting.items()}
                continue
            if code.startswith("("):
                yield from (
                    f"a directive stands between the macro `{name}` and its `(`"
                    for name in filter(self._is_macro, waiting)
                )
            waiting = {name: own for name, own in waiting.items() if own < depth}
            if last := re.search(r"\w+\Z", code[-200:]):
                waiting[last[0]] = depth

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
                yield f"`{text.strip()}` has other blanks, which may make other tokens of it"

    def _gaps(self, header: Header) -> set[tuple[str, bool]]:
        """Find each `> >` and each `_name` after a literal, with whether its blanks may change how it is tokenized."""
        found = [
            (match.start(), f"{match[1]} >> {match[3]}", bool(match[2]))
            for match in _TWO_BRACKETS.finditer(blank_comments_and_literals(header.code))
        ]
        # After `operator`, joining the two is as risky as parting them.
        found += [(at, f"{text} ", not is_risky) for at, text, is_risky in found if text.startswith("operator >>")]
        for literal in not_code(header.code):
            if suffix := _SUFFIX.match(header.code, literal.end()):
                found.append((literal.start(), literal[0] + suffix[2], not suffix[1]))
        dead = self._dead(header)
        return {(text, risky) for at, text, risky in found if header.branch_at(header.line_of(at)) not in dead}


def _stray_characters(header: Header) -> Iterator[str]:
    """Yield the characters that no name may have. GCC refuses them even in a branch that it skips."""
    code = "" if header.code.isascii() else blank_comments_and_literals(header.code)
    for character in set(code):
        if not character.isascii() and not f"a{character}".isidentifier():
            yield f"U+{ord(character):04X} stands outside a comment or a literal, which GCC refuses in any branch"
