"""Each line of a header, with the condition under which it is compiled."""

import itertools
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from forksync.cxx.directives import BRANCHES, CONTINUES, INCLUDES, OPENS, SPLICE, TOP, Directive, Header, name_and_rest
from forksync.cxx.includes import Resolver
from forksync.cxx.projection.conditions import FALSE, TRUE, Condition, TooComplexError
from forksync.cxx.projection.expressions import Macros
from forksync.cxx.projection.facts import MacroFacts
from forksync.cxx.stringified import blanks_in, stringified_spans
from forksync.cxx.tokens import Tokens, replace_not_code, tokenize
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers

BLANK = "␣"
"""A token for a blank that becomes part of a string. With a path after it, it names the file that an include finds."""

_END_OF_DIRECTIVE = "\n"
_SPLICED_LINE = re.compile(r"^(?:.*\\[ \t]*\n)+.*", re.MULTILINE)


@dataclass(frozen=True)
class Projector:
    undefined: frozenset[str]
    """The backend's macros, and others that upstream's users never define."""
    positive: frozenset[str]
    wrappers: Wrappers
    defined: frozenset[str] = frozenset()
    facts: MacroFacts = field(default_factory=MacroFacts)

    def macros(self) -> Macros:
        macros = Macros(self.undefined, self.positive, self.facts.loose)
        for name in self.defined:
            macros.define(name, "1")
        return macros


class Line(NamedTuple):
    text: str
    when: Condition
    number: int
    is_directive: bool = False
    target: str = ""
    """The header of the tree that this line includes, if any."""
    ends_an_epoch: bool = False
    """True if the line may change a macro, so that later tests are about other variables than earlier ones."""
    offset: int = 0
    """Where its stretch of the header starts: at a directive, after one, or at a cut."""

    @property
    def key(self) -> tuple[str, Condition, str]:
        return self.text, self.when, self.target

    @property
    def tokens(self) -> Tokens:
        tokens = tokenize(self.text)
        if not self.is_directive:
            return tokens
        if re.match(r"#define \w+\(", self.text):  # `#define F(x)` has a parameter, and `#define F (x)` has none
            tokens = (*tokens[:3], "", *tokens[3:])
        if self.target:
            tokens = (*tokens, BLANK + self.target)
        return (*tokens, _END_OF_DIRECTIVE)


def branch_conditions(header: Header, projector: Projector, found: Sequence[str] = ()) -> dict[int, Condition]:
    """The condition of each branch, by the index of its directive. `__has_include` is true of the files in `found`."""
    conditions, untaken, guard, macros = {TOP: TRUE}, [], header.guard, projector.macros()
    macros.found = found
    if header.code.count("pop_macro") > sum(map(_pops_a_macro, header.directives)):
        raise TooComplexError  # code that changes macros, through `_Pragma`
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
        elif around is not FALSE and _may_change_macros(directive):
            macros.epoch += 1
            if name := macro_name(directive):
                value = directive.rest[len(name) :].strip() if directive.name == "define" else None
                macros.define(name, value, around)
            elif _pops_a_macro(directive):
                macros.forget(kept=projector.defined)
            else:
                macros.forget(kept=projector.defined | projector.facts.local)
    return conditions


def _may_change_macros(directive: Directive) -> bool:
    return directive.name in ("define", "undef", *INCLUDES) or _pops_a_macro(directive)


def _pops_a_macro(directive: Directive) -> bool:
    return directive.name == "pragma" and "pop_macro" in directive.rest


def dead_branches(header: Header, projector: Projector) -> set[int]:
    """The branches that are shown to be compiled in no configuration."""
    try:
        return {branch for branch, condition in branch_conditions(header, projector).items() if condition is FALSE}
    except TooComplexError:
        return set()


def project(path: str, header: Header, projector: Projector, resolve: Resolver, cuts: Sequence[int] = ()) -> list[Line]:
    """The lines that some configuration compiles, with wrappers mapped back. They are split at the sorted `cuts`."""
    conditions = branch_conditions(header, projector, resolve.found_by_tests(path, header))
    text = _SpeltText(header, projector)
    lines: list[Line] = []

    def add_code(start: int, end: int, when: Condition) -> None:
        if when is not FALSE:
            for first, last in itertools.pairwise((start, *_between(cuts, start, end), end)):
                for number, code in _code_lines(text.between(first, last), header.line_of(first), projector.wrappers):
                    lines.append(Line(code, when, number, offset=first))

    position, when, depth = 0, TRUE, 0
    for index, directive in enumerate(header.directives):
        add_code(position, directive.start, when)
        line = Line("", when, directive.line, True, "", _may_change_macros(directive), directive.start)
        is_stray = directive.name in (*CONTINUES, "endif") and not depth
        depth = max(depth + (directive.name in OPENS) - (directive.name == "endif"), 0)
        if is_stray:
            lines.append(line._replace(text=f"#{directive.name}", when=TRUE))
        elif header.guard and index == header.guard[0]:
            lines.append(line._replace(text=f"#ifndef {header.guard[1]}"))
        elif when is not FALSE and directive.name not in (*BRANCHES, "endif"):
            target, rest = resolve(path, directive), name_and_rest(text.between(directive.start, directive.end))[1]
            rest = f"<{resolve.name_of(target)}>" if target else projector.wrappers.map_back(rest)
            lines.append(line._replace(text=f"#{directive.name} {rest}", target=target or ""))
        position, when = directive.end, conditions[index if directive.name in BRANCHES else directive.within]
    add_code(position, len(header.code), when)
    if header.guard:
        _mark_end_of_guard(lines, header.directives[next(header.rest_of_chain(header.guard[0]))])
    if depth:
        lines.append(Line("#if", TRUE, len(header.lines), True, offset=len(header.code)))
    return lines


def _mark_end_of_guard(lines: list[Line], endif: Directive) -> None:
    """Insert the guard's `#endif` if lines follow it, since those are compiled on every inclusion."""
    index = bisect_left(lines, endif.end, key=lambda line: line.offset)
    if index < len(lines):
        lines.insert(index, Line("#endif", TRUE, endif.line, True, offset=endif.start))


def _between(offsets: Sequence[int], start: int, end: int) -> Sequence[int]:
    return offsets[bisect_left(offsets, start + 1) : bisect_left(offsets, end)]


class _SpeltText:
    """A header's code, with a `BLANK` wherever one becomes part of a string."""

    def __init__(self, header: Header, projector: Projector) -> None:
        self._code, facts = header.code, projector.facts
        spans = list(stringified_spans(self._code, facts.stringifiers))
        for directive in header.directives:
            if directive.name == "define" and macro_name(directive) in facts.stringified:
                head = re.compile(r"\W*define[\s\\]+\w+(\([^)]*\))?").match(self._code, directive.start)
                spans.append(range(head.end() if head else directive.start, directive.end))
        offsets = {offset for span in spans for offset in blanks_in(self._code, span)}
        for span in spans:
            # A string has the wrapper's own name in it. A mark before its parenthesis keeps it from being mapped back.
            for use in projector.wrappers.uses(self._code[span.start : span.stop]):
                offsets.add(self._code.index("(", span.start + use.start))
        self._offsets = sorted(offsets)

    def between(self, start: int, end: int) -> str:
        inside = _between(self._offsets, start, end)
        return BLANK.join(self._code[first:last] for first, last in itertools.pairwise((start, *inside, end)))


def _code_lines(code: str, first: int, wrappers: Wrappers) -> Iterator[tuple[int, str]]:
    if code.isspace():
        return
    if 'R"' in code:  # the line breaks in a raw string belong to it
        code = replace_not_code(code, lambda literal: literal[0].replace("\n", "\0") + "\n" * literal[0].count("\n"))
    if SPLICE.search(code):
        code = _SPLICED_LINE.sub(lambda line: SPLICE.sub("", line[0]) + "\n" * line[0].count("\n"), code)
    for number, text in enumerate(map(str.strip, wrappers.map_back(code).split("\n")), first):
        if text:
            yield number, text
