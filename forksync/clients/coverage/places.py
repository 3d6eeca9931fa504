"""What a client must use in order to reach a line of a header."""

import functools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forksync.cxx.declarators import Declares
from forksync.cxx.directives import Directive, Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import blank_comments_and_literals, scan
from forksync.cxx.uses import NameIndex, mentions_in
from forksync.cxx.view import macro_name
from forksync.parse.clang.program_job import Lines, Usage

_PASTED_START = re.compile(r"\b(\w+_)\s*##")
_MOST_HOLDERS = 40
"""A macro that more headers name is taken to reach every client."""


@dataclass(frozen=True)
class Reachable:
    """What a client must use in the old version of a header in order to reach an edit."""

    scope: Lines | None = None
    """The lines of a declaration that the client must use, or None if including the header is enough."""
    line: int = 0
    """A line that the preprocessor must not skip."""
    block: int = 0
    """The opening of the `if` or `else` block around the line, which must be instantiated."""

    def is_met(self, usage: Usage, path: str) -> bool:
        used = usage.declarations.get(path, ())
        return (
            self.line not in usage.skipped.get(path, ())
            and (not self.block or self.block in usage.blocks.get(path, ()))
            and (not self.scope or any(self.scope[0] <= first and last <= self.scope[1] for first, last in used))
        )


@dataclass(frozen=True)
class Expansions:
    """Where the library expands some macros."""

    macros: frozenset[str]
    """The macros, and those that expand to them. A client may name one itself."""
    places: tuple[tuple[str, Reachable], ...]
    """Each has its header's path."""


class OutlinedHeader:
    def __init__(self, header: Header) -> None:
        self.header, self.outline = header, Outline(header)

    def node_at(self, line: int) -> Node | None:
        node = self.outline.at_start_of(line)
        if node is None or node.kind in (Declares.NAMESPACE, Declares.CLASS):
            node = self.outline.at_end_of(line) or node
        return None if node is None or node.kind is Declares.NAMESPACE else node

    def span(self, node: Node) -> Lines:
        lines = self.outline.lines(node)
        return lines[0], lines[-1]

    def place(self, line: int, added: str = "") -> Reachable:
        """Locate an edit of the line, or else the code that is `added` before it."""
        node = self.node_at(line)
        if node is None or self.macro_at(line):
            return self.place_outside_declarations(line, added)
        # No reference leads to a destructor, and a class's other members matter wherever the class is used.
        stands_alone = node.kind is Declares.CLASS or (node.kind is Declares.FUNCTION and "~" not in node.name)
        owner = node.parent if not stands_alone and node.parent and node.parent.kind is Declares.CLASS else node
        scope = self.span(owner) if owner.name else None
        if node.kind is not Declares.FUNCTION:
            return Reachable(scope, line)
        return Reachable(scope, line, self._block_around(node.body or node.end, line, added, is_in_a_macro=False))

    def macro_at(self, line: int) -> Directive | None:
        """The `#define` that the line belongs to."""
        offset = self.header.span_of(line)[0]
        defines = (one for one in self.header.directives if one.name == "define")
        return next((one for one in defines if one.start <= offset < one.end), None)

    def lines_of(self, macro: Directive) -> list[str]:
        return [line.strip(" \t\\") for line in self.header.code[macro.start : macro.end].split("\n")]

    def place_outside_declarations(self, line: int, added: str) -> Reachable:
        """A line of a function that a macro defines is reached only if a client instantiates that function."""
        macro = self.macro_at(line)
        block = self._block_around(macro.start, line, added, is_in_a_macro=True) if macro else 0
        return Reachable(line=line, block=block)

    def _block_around(self, start: int, line: int, added: str, is_in_a_macro: bool) -> int:
        """The line of the innermost `{` that follows `if (...)` or `else`, and in a macro also a parameter list."""
        code = blank_comments_and_literals(self.header.code[start : max(self.header.span_of(line)[0], start)])
        braces, parentheses, previous = list[int](), list[bool](), ""
        follows_a_test = False
        for match in scan(code):
            token = match[0]
            if token == "{":
                opens_a_branch = previous == "else" or (previous == ")" and follows_a_test)
                braces.append(self.header.line_of(start + match.start()) if opens_a_branch else 0)
            elif token == "}":
                del braces[-1:]
            elif token == "(":
                parentheses.append(previous in ("if", "constexpr") or is_in_a_macro)
            elif token == ")" and parentheses:
                follows_a_test = parentheses.pop()
            previous = token
        # What follows `}` is outside the block. The index cannot tell an empty block from a discarded one.
        is_empty = previous == "{" and self.header.line(line).startswith("}")
        if is_empty or (added or self.header.line(line)).startswith("}"):
            del braces[-1:]
        return next(filter(None, reversed(braces)), 0)


class MacroUses:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._index, self._header = NameIndex(texts), functools.cache(lambda path: OutlinedHeader(Header(texts[path])))
        pasting = (text for text in texts.values() if "##" in text)
        self._pasted_starts = tuple({start for text in pasting for start in _PASTED_START.findall(text)})

    def expansions(self, macros: Collection[str]) -> Expansions | None:
        """Follow macros through other macros to the code that expands them. None if text cannot tell where that is."""
        names, places = sorted(macros), dict[tuple[str, Reachable], None]()
        for current in names:
            if len(holders := self._index.holders(current)) > _MOST_HOLDERS or current.startswith(self._pasted_starts):
                return None
            for path in holders:
                outlined = self._header(path)
                own = {one.line for one in outlined.header.directives if macro_name(one) == current}
                for line in sorted({use.line for use in mentions_in(outlined.header.code, path, current)} - own):
                    place, macro = outlined.place(line), outlined.macro_at(line)
                    if place.block or not macro:
                        places[path, place] = None
                    elif macro_name(macro) not in names:
                        names.append(macro_name(macro))
        return Expansions(frozenset(names), tuple(places))
