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
from forksync.parse.clang.program_job import Lines, Point, Usage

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
    column: int = 0
    """Set if `if constexpr` must not discard the code at this column of the line."""
    block: Point | None = None
    """Set for a line of a macro: the brace that opens the function or branch around it, which must be instantiated."""

    def is_met(self, usage: Usage, path: str) -> bool:
        used, discarded = usage.declarations.get(path, ()), usage.discarded.get(path, ())
        return (
            self.line not in usage.skipped.get(path, ())
            and not (self.column and any(start <= (self.line, self.column) < end for start, end in discarded))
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

    def place(self, line: int, column: int = 0) -> Reachable:
        """Locate an edit that starts at this column, or else at the line's first token."""
        node, column = self.node_at(line), column or self._indent(line) + 1
        if node is None or self.macro_at(line):
            return self.place_outside_declarations(line, column)
        # No reference leads to a destructor, and a class's other members matter wherever the class is used.
        stands_alone = node.kind is Declares.CLASS or (node.kind is Declares.FUNCTION and "~" not in node.name)
        owner = node.parent if not stands_alone and node.parent and node.parent.kind is Declares.CLASS else node
        offset = self.header.span_of(line)[0] + column - 1
        # The index cannot tell an empty block from a discarded one.
        is_empty = self.header.code[:offset].rstrip().endswith("{") and self.header.code[offset:].lstrip()[:1] == "}"
        return Reachable(self.span(owner) if owner.name else None, line, 0 if is_empty else column)

    def _indent(self, line: int) -> int:
        start, end = self.header.span_of(line)
        return end - start - len(self.header.code[start:end].lstrip())

    def macro_at(self, line: int) -> Directive | None:
        """The `#define` that the line belongs to."""
        offset = self.header.span_of(line)[0]
        defines = (one for one in self.header.directives if one.name == "define")
        return next((one for one in defines if one.start <= offset < one.end), None)

    def lines_of(self, macro: Directive) -> list[str]:
        start = self.header.span_of(macro.line)[0]
        return [line.rstrip(" \t\\") for line in self.header.code[start : macro.end].split("\n")]

    def place_outside_declarations(self, line: int, column: int = 1) -> Reachable:
        """A line of a function that a macro defines is reached only if a client instantiates that function."""
        macro = self.macro_at(line)
        offset = self.header.span_of(line)[0] + column - 1
        return Reachable(line=line, block=self._block_around(macro.start, offset) if macro else None)

    def _block_around(self, start: int, offset: int) -> Point | None:
        """Find the innermost `{` that follows a parameter list, a condition or `else`."""
        braces, previous = list[int](), ""
        for match in scan(blank_comments_and_literals(self.header.code[start:offset])):
            if match[0] == "{":
                braces.append(start + match.start() if previous in (")", "const", "noexcept", "else") else 0)
            elif match[0] == "}":
                del braces[-1:]
            previous = match[0]
        if previous == "{" and self.header.code[offset:].lstrip(" \t\n\\").startswith("}"):
            del braces[-1:]  # the index has no empty block
        if not (brace := next(filter(None, reversed(braces)), 0)):
            return None
        line = self.header.line_of(brace)
        return line, brace - self.header.span_of(line)[0] + 1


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
                for use in (use for use in mentions_in(outlined.header.code, path, current) if use.line not in own):
                    column = use.start - outlined.header.span_of(use.line)[0] + 1
                    place, macro = outlined.place(use.line, column), outlined.macro_at(use.line)
                    if place.block or not macro:
                        places[path, place] = None
                    elif macro_name(macro) not in names:
                        names.append(macro_name(macro))
        return Expansions(frozenset(names), tuple(places))
