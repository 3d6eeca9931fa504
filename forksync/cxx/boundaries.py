"""The gaps between a header's lines: in which scope and branch each lies, and whether a statement may start there."""

from collections.abc import Container
from typing import NamedTuple

from forksync.cxx.directives import BRANCHES, CONTINUES, OPENS, TOP, Directive, Header
from forksync.cxx.tokens import blank_comments_and_literals, not_code, scan

_CONTINUES_A_STATEMENT = ("else", "catch", ";", ",", ")", ".")
_LABELS = ("public", "protected", "private", "default", "case")


class _Scope(NamedTuple):
    start: int
    """A number that tells this scope from the others."""
    outer: "_Scope | None"
    depth: int = 0
    is_enum: bool = False
    first: str = ""
    """The first token of the statement that is being read. Empty between statements."""
    brackets: int = 0
    has_enum: bool = False


class Boundary(NamedTuple):
    scope: int
    depth: int
    branch: int
    nesting: int
    """How many conditionals are open."""
    is_boundary: bool
    is_usable: bool
    """False inside a comment, a literal or a continued line, and in a dead branch."""


def gaps(text: str, header: Header, dead: Container[int]) -> list[Boundary]:
    """Lists the gaps between lines, skipping `dead` branches. Item N is the gap before line N, counted from 1."""
    code, joined = blank_comments_and_literals(header.code).split("\n"), _joined_lines(text)
    directives = {directive.line: directive for directive in header.directives}
    reader, waiting, skip_to = _BoundaryReader(dead), list[int](), 0
    result = [reader.gap(False)]
    for number, line in enumerate(code, 1):
        result.append(reader.gap(number not in joined and number > skip_to))
        waiting.append(number)
        if directive := directives.get(number):
            reader.directive(directive, header.index_of(directive))
            skip_to = header.line_of(directive.end)
        elif number > skip_to and reader.branch not in dead and (tokens := [match[0] for match in scan(line)]):
            if tokens[0] in _CONTINUES_A_STATEMENT or (tokens[0] == "while" and reader.after_do):
                for index in waiting:
                    result[index] = result[index]._replace(is_boundary=False)
            waiting = []
            reader.read(tokens, number)
    return [*result, reader.gap(True)]


def _joined_lines(text: str) -> set[int]:
    """Gives the numbers of the lines that continue a comment, a literal or a backslash from the line before."""
    joined = {number + 1 for number, line in enumerate(text.split("\n"), 1) if line.rstrip().endswith("\\")}
    line, position = 1, 0
    for match in not_code(text):
        line, position = line + text.count("\n", position, match.start()), match.start()
        joined.update(range(line + 1, line + match[0].count("\n") + 1))
    return joined


class _BoundaryReader:
    """Tracks scopes through `#if`s: each branch starts from the state at the `#if`, and the last live one goes on."""

    def __init__(self, dead: Container[int]) -> None:
        self._dead, self._scope, self.branch, self.after_do = dead, _Scope(0, None), TOP, False
        self._saved: list[tuple[_Scope, _Scope]] = []

    def gap(self, is_usable: bool) -> Boundary:
        scope = self._scope
        is_usable = is_usable and self.branch not in self._dead
        return Boundary(scope.start, scope.depth, self.branch, len(self._saved), not scope.first, is_usable)

    def directive(self, directive: Directive, index: int) -> None:
        if directive.name in OPENS:
            self._saved.append((self._scope, self._scope))
        elif directive.name in (*CONTINUES, "endif") and self._saved:
            at_start, last_live = self._saved.pop()
            last_live = last_live if self.branch in self._dead else self._scope
            self._scope = last_live if directive.name == "endif" else at_start
            if directive.name != "endif":
                self._saved.append((at_start, last_live))
        self.branch = index if directive.name in BRANCHES else directive.within

    def read(self, tokens: list[str], line: int) -> None:
        for column, token in enumerate(tokens):
            scope, self.after_do = self._scope, False
            if token == "{":
                outer = scope._replace(first=scope.first or token)
                self._scope = _Scope(line * 10_000 + column, outer, scope.depth + 1, scope.has_enum)
            elif token == "}":
                around = scope.outer or _Scope(-line, None, scope.depth - 1)
                self.after_do = around.first == "do"
                self._scope = around if around.brackets else around._replace(first="", has_enum=False)
            elif not scope.brackets and _ends_a_statement(token, scope):
                self._scope = scope._replace(first="", has_enum=False)
            elif not scope.first or token in ("(", "[", ")", "]", "enum"):
                brackets = max(scope.brackets + (token in ("(", "[")) - (token in (")", "]")), 0)
                has_enum = (scope.has_enum or token == "enum") and token != "("
                self._scope = scope._replace(first=scope.first or token, brackets=brackets, has_enum=has_enum)


def _ends_a_statement(token: str, scope: _Scope) -> bool:
    return token == ";" or (token == "," and scope.is_enum) or (token == ":" and scope.first in _LABELS)
