"""The scope finder: the declarations of a text, in every branch of its conditionals, without a compiler.

It says where things are, never what they mean. Each branch of an `#if` starts from the braces that were open before
the first, and the text after `#endif` goes on from the last: what an earlier branch leaves open ends with it.
"""

import functools
import re
from bisect import bisect_right
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from forksync.cxx.brackets import find, is_balanced, pairs, partner
from forksync.cxx.declarators import Declares, read_declarator
from forksync.cxx.directives import BRANCHES, CONTINUES, OPENS, TOP, Header
from forksync.cxx.tokens import TOKEN, Tokens, blank_comments_and_literals, is_name, tokenize

_SCOPES = (Declares.NAMESPACE, Declares.CLASS)
_ACCESS = ("public", "protected", "private")
_BRACE = re.compile("[{}]")
_LOOKAHEAD = 400


@dataclass(eq=False)
class Node:
    """One declaration. Offsets refer to `Header.code`."""

    kind: Declares
    name: str
    head: Tokens
    """The tokens up to the body or the semicolon, without literals. Braces among them are left empty."""
    start: int
    body: int | None
    """The offset of the body's opening brace, or None without a body."""
    end: int
    parent: "Node | None" = field(repr=False)

    def ancestry(self) -> Iterator["Node"]:
        """Yields this node and the declarations around it, innermost first."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    @property
    def is_top_level(self) -> bool:
        """Whether the node lies in nothing but namespaces, and is not one itself."""
        is_free = self.parent is None or self.parent.kind is Declares.NAMESPACE
        return is_free and self.kind is not Declares.NAMESPACE

    @property
    def symbol(self) -> str:
        return "::".join(node.name for node in reversed(list(self.ancestry())) if node.name)


class Outline:
    def __init__(self, header: Header, dead: Container[int] = ()) -> None:
        """Reads the header's declarations, skipping the `#if` branches in `dead`."""
        reader, self.header = _OutlineReader(header, dead), header
        self.nodes = sorted(reader.nodes, key=lambda node: node.start)
        """The declarations outside function bodies, enums and initialisers, in the order of the text."""
        self.is_balanced = reader.is_balanced
        """Whether every brace and every `#if` is closed, and nothing is closed that is not open."""
        self.scope_at_end = reader.scope_at_end
        """NAMESPACE or CLASS if a declaration may start where the text ends, else None."""
        self.is_complete = self.is_balanced and self.scope_at_end is not None

    def at(self, offset: int) -> Node | None:
        """The innermost declaration around an offset."""
        index = bisect_right(self.nodes, offset, key=lambda node: node.start)
        return next((node for node in self.nodes[index - 1].ancestry() if offset < node.end), None) if index else None

    def at_start_of(self, line: int) -> Node | None:
        """The innermost declaration that has a line's first token."""
        start, end = self.header.span_of(line)
        return self.at(end - len(self.header.code[start:end].lstrip()))

    def at_end_of(self, line: int) -> Node | None:
        """The innermost declaration that has a line's last token."""
        start, end = self.header.span_of(line)
        return self.at(start + max(len(self.header.code[start:end].rstrip()) - 1, 0))

    def lines(self, node: Node) -> range:
        return range(self.header.line_of(node.start), self.header.line_of(max(node.end - 1, node.start)) + 1)

    @property
    def functions(self) -> list[Node]:
        """The functions that have a body."""
        return [node for node in self.nodes if node.kind is Declares.FUNCTION and node.body is not None]


outline_of = functools.lru_cache(maxsize=2048)(Outline)


@dataclass
class _State:
    """Where the reader stands. A copy is kept at each `#if`."""

    scope: Node | None = None
    head: list[str] = field(default_factory=list)
    start: int = 0
    depth: int = 0
    """How many braces are open whose contents are skipped."""
    skipping: Node | None = None
    """The function or enum whose braces are being skipped, or None if they are part of `head`."""
    unfinished: Node | None = None
    """A class or an enum whose semicolon is still to come."""

    def copy(self) -> "_State":
        return replace(self, head=list(self.head))

    def open_nodes(self) -> set[Node]:
        innermost = self.skipping or self.scope
        return set(innermost.ancestry()) if innermost else set()


class _OutlineReader:
    def __init__(self, header: Header, dead: Container[int]) -> None:
        self._code, self._state = blank_comments_and_literals(header.code), _State()
        self.nodes: list[Node] = []
        self.is_balanced = True
        # For each open `#if`: the state at its start, and the state and the offset at the end of its last live branch.
        saved: list[tuple[_State, tuple[_State, int] | None]] = []
        position, branch = 0, TOP
        for index, directive in enumerate(header.directives):
            if branch not in dead:
                self._read(position, directive.start)
            position = directive.end
            if directive.name in OPENS:
                saved.append((self._state.copy(), None))
            elif directive.name in (*CONTINUES, "endif") and not saved:
                self.is_balanced = False
            elif directive.name in (*CONTINUES, "endif"):
                at_start, last_live = saved.pop()
                if branch not in dead:
                    if last_live:
                        for node in last_live[0].open_nodes() - at_start.open_nodes():
                            node.end = last_live[1]
                    last_live = self._state, directive.start
                if directive.name == "endif":
                    self._state = last_live[0] if last_live else at_start
                else:
                    saved.append((at_start, last_live))
                    self._state = at_start.copy()
            branch = index if directive.name in BRANCHES else directive.within
        self._read(position, len(self._code))
        state = self._state
        self.is_balanced &= not (saved or state.scope or state.depth)
        is_between = not (state.head or state.depth or state.unfinished or self._code.rstrip().endswith("\\"))
        self.scope_at_end = (state.scope.kind if state.scope else Declares.NAMESPACE) if is_between else None

    def _read(self, position: int, end: int) -> None:
        state = self._state
        while match := (_BRACE if state.depth else TOKEN).search(self._code, position, end):
            token, position = match[0], match.end()
            if state.depth:
                self._skip(token, position)
            elif token == "{":
                self._open(match.start())
            elif token == "}":
                self._close(position)
            elif token == ";":
                self._end_statement(position)
            elif token == ":" and state.head and state.head[-1] in _ACCESS:
                state.head.clear()
            else:
                state.start = state.start if state.head else match.start()
                state.head.append(token)

    def _skip(self, brace: str, position: int) -> None:
        state = self._state
        state.depth += 1 if brace == "{" else -1
        if not state.depth and (node := state.skipping):
            node.end, state.skipping = position, None
            state.unfinished = node if node.kind is Declares.ENUM else None

    def _open(self, position: int) -> None:
        state = self._state
        head = tuple(state.head)
        kind, name, name_end = read_declarator(head)
        if kind is Declares.OTHER or state.unfinished or self._is_in_the_head(head, kind, name_end, position):
            state.start = state.start if head else position
            state.head += ["{", "}"]
            state.depth = 1
            return
        node = Node(kind, name, head, state.start if head else position, position, len(self._code), state.scope)
        self.nodes.append(node)
        state.head.clear()
        if kind in _SCOPES:
            state.scope = node
        else:
            state.skipping, state.depth = node, 1

    def _is_in_the_head(self, head: Tokens, kind: Declares, name_end: int, position: int) -> bool:
        """Whether a brace belongs to an argument, as in `Int<N{}>`, or to a member's initialiser."""
        if not is_balanced(head):
            return True
        if not (is_name(head[-1]) or head[-1] in (">", "=")):
            return False
        if kind is Declares.FUNCTION and find(head[name_end:], ":") is not None:
            return True
        if head.count("<") <= sum(head[opening] == "<" for opening, _ in pairs(head)):
            return False
        following = tokenize(self._code[position : position + _LOOKAHEAD])
        after = following[(partner(following, 0) or len(following)) + 1 :]
        return bool(after) and not is_name(after[0]) and after[0] not in (";", "}", "#", "[", "~")

    def _close(self, position: int) -> None:
        state = self._state
        state.head.clear()
        if (node := state.scope) is None:
            self.is_balanced = False
            return
        node.end, state.scope = position, node.parent
        state.unfinished = node if node.kind is Declares.CLASS else None

    def _end_statement(self, position: int) -> None:
        state = self._state
        if state.unfinished:
            state.unfinished.end = position
        elif head := tuple(state.head):
            kind, name, _ = read_declarator(head)
            kind = Declares.OTHER if kind is Declares.NAMESPACE else kind
            self.nodes.append(Node(kind, name, head, state.start, None, position, state.scope))
        state.unfinished = None
        state.head.clear()
