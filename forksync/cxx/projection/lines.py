"""Each line of a header, with the condition under which it is compiled."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from forksync.cxx.directives import BRANCHES, OPENS, TOP, Directive, Header
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.conditions import FALSE, TRUE, Condition
from forksync.cxx.projection.expressions import Macros
from forksync.cxx.tokens import Tokens, replace_not_code, tokenize
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers

_END_OF_DIRECTIVE = "\n"


@dataclass(frozen=True)
class Projector:
    undefined: frozenset[str]
    """The backend's macros, and others that upstream's users never define."""
    positive: frozenset[str]
    wrappers: Wrappers
    defined: frozenset[str] = frozenset()

    def macros(self) -> Macros:
        macros = Macros(self.undefined, self.positive)
        for name in self.defined:
            macros.define(name, "1")
        return macros


class Line(NamedTuple):
    text: str
    when: Condition
    number: int
    is_directive: bool = False

    @property
    def tokens(self) -> Tokens:
        tokens = tokenize(self.text)
        if not self.is_directive:
            return tokens
        # `#define F(x)` has a parameter, and `#define F (x)` has none.
        takes_arguments = re.match(r"#define \w+\(", self.text) is not None
        return (*tokens[:3], *[""] * takes_arguments, *tokens[3:], _END_OF_DIRECTIVE)


def branch_conditions(header: Header, macros: Macros) -> dict[int, Condition]:
    """By the index of each branch's directive. `macros` learns the header's own definitions on the way."""
    conditions, untaken, guard = {TOP: TRUE}, [], header.guard
    for index, directive in enumerate(header.directives):
        around = conditions[directive.within]
        if directive.name in OPENS:
            untaken.append(around)
        if directive.name in BRANCHES and untaken:
            test = TRUE if untaken[-1] is FALSE or (guard and index == guard[0]) else macros.test(directive)
            conditions[index], untaken[-1] = untaken[-1] & test, untaken[-1] & ~test
        elif directive.name in BRANCHES:
            conditions[index] = FALSE
        elif directive.name == "endif":
            del untaken[-1:]
        elif name := macro_name(directive):
            macros.define(name, directive.rest[len(name) :].strip() if directive.name == "define" else None, around)
    return conditions


def dead_branches(header: Header, projector: Projector) -> set[int]:
    conditions = branch_conditions(header, projector.macros())
    return {branch for branch, condition in conditions.items() if condition is FALSE}


def project(path: str, header: Header, projector: Projector, resolve: Resolver) -> list[Line]:
    """The lines that some configuration compiles, with wrappers mapped back."""
    conditions = branch_conditions(header, projector.macros())
    lines = [Line("#pragma once", TRUE, 1, True)] if header.is_guarded else []
    position, number, when = 0, 1, TRUE
    for index, directive in enumerate(header.directives):
        lines += _code_lines(header.code[position : directive.start], number, when, projector.wrappers)
        if when is not FALSE and not _is_structure(header, directive):
            target = resolve(path, directive)
            rest = f"<{resolve.name_of(target)}>" if target else projector.wrappers.map_back(directive.rest)
            lines.append(Line(f"#{directive.name} {rest}", when, directive.line, True))
        position, number = directive.end, header.line_of(directive.end)
        when = conditions[index if directive.name in BRANCHES else directive.within]
    return lines + list(_code_lines(header.code[position:], number, when, projector.wrappers))


def _is_structure(header: Header, directive: Directive) -> bool:
    """A conditional, or a part of the include guard."""
    is_guard = header.guard is not None and macro_name(directive) == header.guard[1] and directive.name == "define"
    is_once = directive[:2] == ("pragma", "once") and not any(header.conditions(directive))
    return directive.name in (*BRANCHES, "endif") or is_guard or is_once


def _code_lines(code: str, first: int, when: Condition, wrappers: Wrappers) -> Iterator[Line]:
    if when is FALSE or code.isspace():
        return
    if 'R"' in code:  # the line breaks in a raw string belong to it
        code = replace_not_code(code, lambda literal: literal[0].replace("\n", "\0") + "\n" * literal[0].count("\n"))
    for number, text in enumerate(map(str.strip, wrappers.map_back(code).split("\n")), first):
        if text:
            yield Line(text, when, number)
