"""Where one version of the library differs from another, and what a client must use to meet each place."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import line_map
from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.outline import Node, Outline
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.differences import Hunk, differences
from forksync.cxx.projection.lines import Projector, project
from forksync.cxx.tokens import blank_comments_and_literals, is_name, scan
from forksync.cxx.wrappers import Wrappers
from forksync.parse.clang.program_job import Lines, Usage
from forksync.trees import Tree

_REMOVED = "removed"
AS_WRITTEN = Projector(frozenset(), frozenset(), Wrappers({}))
"""Takes every branch and wrapper as it stands, for comparing two versions of the fork."""


@dataclass(frozen=True)
class Reachable:
    """What a client must use in the old version of a header in order to reach an edit."""

    scope: Lines | None = None
    """The lines of a declaration that the client must use, or None if including the header is enough."""
    line: int = 0
    """A line that the preprocessor must not skip."""
    block: int = 0
    """The opening of the `if` or `else` block around the line, which must be instantiated."""


@dataclass(frozen=True)
class CodeEdit:
    path: str
    lines: Lines
    """The edited lines in the new version. For a deletion, it is the line that follows."""
    scope: Lines
    """The lines of the declaration around the edit in the new version."""
    symbol: str
    names: frozenset[str]
    """The names that occur only in the removed code or only in the added code."""
    fingerprint: str
    places: tuple[Reachable, ...]
    """A client reaches the edit if it reaches any one of these."""
    through: str | None = None
    """Set if the clients' version lacks the edited header: a header that includes it in the new version."""
    call: str = ""
    """The name that a client must call. Set only for an added function, which may hide or outrank another."""

    @staticmethod
    def of_header(path: str, fingerprint: str) -> "CodeEdit":
        """Make an edit that stands for the whole header, so that any use of the header reaches it."""
        place = Reachable() if fingerprint == _REMOVED else Reachable((1, sys.maxsize))
        return CodeEdit(path, (1, 1), (1, 1), "", frozenset(), fingerprint, (place,))

    @property
    def header(self) -> str:
        """The header that a client must include to reach the edit."""
        return self.through or self.path

    @property
    def bare_name(self) -> str:
        return _bare(self.symbol)

    @property
    def is_in_code(self) -> bool:
        return any(place.scope or place.block for place in self.places)

    @property
    def is_removal(self) -> bool:
        """Whether the whole header was removed."""
        return self.fingerprint == _REMOVED

    def is_reached(self, usage: Usage) -> bool:
        if self.header not in usage.files or (self.call and self.call not in usage.functions):
            return False
        used, skipped = usage.declarations.get(self.path, ()), usage.skipped.get(self.path, ())
        return any(
            place.line not in skipped
            and (not place.block or place.block in usage.blocks.get(self.path, ()))
            and (not place.scope or any(place.scope[0] <= first and last <= place.scope[1] for first, last in used))
            for place in self.places
        )


def find_edits(old: Tree, new: Tree, projector: Projector, include_dirs: Sequence[str]) -> list[CodeEdit]:
    """Find the edits to the headers that `old` has. A deleted header counts as one edit."""
    paths = sorted(path for path, blob in old.blobs.items() if new.blobs.get(path) != blob)

    def search() -> list[CodeEdit]:
        before, after = old.read(paths), new.read(path for path in paths if path in new.blobs)
        resolvers = Resolver(old.blobs, include_dirs), Resolver(new.blobs, include_dirs)
        edits = [CodeEdit.of_header(path, _REMOVED) for path in paths if path not in after]
        for path in after:
            versions = _OutlinedHeader(Header(before[path])), _OutlinedHeader(Header(after[path]))
            try:
                sides = zip(versions, resolvers, strict=True)
                hunks = differences(*(project(path, side.header, projector, resolve) for side, resolve in sides))
                edits += [edit for hunk in hunks for edit in _edits(path, hunk, *versions)]
            except TooComplexError:
                edits.append(CodeEdit.of_header(path, new.blobs[path]))
        # A name that the old version never calls can matter only through what is around it.
        texts = old.read(old.blobs).values() if any(edit.call for edit in edits) else ()
        known = {name for name in {edit.call for edit in edits} if any(f"{name}(" in text for text in texts)}
        return [edit if edit.call in known else replace(edit, call="") for edit in edits]

    settings = (sorted(projector.undefined), sorted(projector.positive), projector.wrappers.table, include_dirs)
    key = cache.digest("edits", cache.code_digest(__name__), settings, old.digest, new.digest)
    return cache.remember(key, list[CodeEdit], search)


class _OutlinedHeader:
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

    def place(self, line: int) -> Reachable:
        node = self.node_at(line)
        if node is None:
            return self.place_outside_declarations(line)
        # No reference leads to a destructor, and a class's other members matter wherever the class is used.
        stands_alone = node.kind is Declares.CLASS or (node.kind is Declares.FUNCTION and "~" not in node.name)
        owner = node.parent if not stands_alone and node.parent and node.parent.kind is Declares.CLASS else node
        scope = self.span(owner) if owner.name else None
        if node.kind is not Declares.FUNCTION:
            return Reachable(scope, line)
        return Reachable(scope, line, self._block_around(node.body or node.end, line, is_in_a_macro=False))

    def place_outside_declarations(self, line: int) -> Reachable:
        """A line of a function that a macro defines is reached only if a client instantiates that function."""
        offset = self.header.span_of(line)[0]
        macro = next((one for one in self.header.directives if one.start < offset < one.end), None)
        if macro is None or macro.name != "define":
            return Reachable(line=line)
        return Reachable(line=line, block=self._block_around(macro.start, line, is_in_a_macro=True))

    def _block_around(self, start: int, line: int, is_in_a_macro: bool) -> int:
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
        return next(filter(None, reversed(braces)), 0)


def _edits(path: str, hunk: Hunk, old: _OutlinedHeader, new: _OutlinedHeader) -> Iterator[CodeEdit]:
    """Yield one edit for each declaration that the hunk touches."""
    sides = [[piece for piece in hunk.pieces if piece.is_new is is_new] for is_new in (False, True)]
    gone, added = ({token for piece in pieces for token in piece.tokens if is_name(token)} for pieces in sides)
    touched: dict[str, tuple[list[int], list[int]]] = {}
    for side, (version, pieces) in enumerate(zip((old, new), sides, strict=True)):
        for line in (line for piece in pieces for line in range(piece.first, piece.last + 1)):
            if version.header.line(line):
                node = version.node_at(line)
                touched.setdefault(node.symbol if node else "", ([], []))[side].append(line)
    fingerprint = cache.digest([case.fingerprint for case in hunk.cases])
    for symbol, (before, after) in touched.items():
        lines = (after[0], after[-1]) if after else (hunk.line, hunk.line)
        node = new.node_at(lines[0])
        places = tuple(dict.fromkeys(map(old.place, before))) or _places_of_an_addition(lines[0], old, new)
        scope = new.span(node) if node else lines
        is_new = not before and lines[0] <= scope[0] and node is not None and _is_called_by_name(node)
        call = _bare(symbol) if is_new else ""
        yield CodeEdit(path, lines, scope, symbol, frozenset(gone ^ added), fingerprint, places, call=call)


def _is_called_by_name(node: Node) -> bool:
    is_special = not node.name.isidentifier() or node.name == _bare(_owner(node)) or "virtual" in node.head
    return node.kind is Declares.FUNCTION and node.body is not None and not is_special


def _places_of_an_addition(line: int, old: _OutlinedHeader, new: _OutlinedHeader) -> tuple[Reachable, ...]:
    """Return what must be used to reach added code: the function it is in, else its overloads, else its class."""
    node = new.node_at(line)
    if node:
        for outer in node.ancestry():
            if outer.kind is Declares.NAMESPACE:
                break
            known = [other for other in old.outline.nodes if other.name and _bare(other.name) == _bare(outer.name)]
            known = [other for other in known if _owner(other) == _owner(outer)]
            anchor = _old_line(line, old, new)
            around = [other for other in known if old.span(other)[0] < anchor <= old.span(other)[1]]
            if around and outer.kind is Declares.FUNCTION:
                return (Reachable(old.span(around[0]), anchor, old.place(anchor).block),)
            if known:
                return tuple(Reachable(old.span(other)) for other in around or known)
    return (old.place_outside_declarations(_old_line(line, old, new)),)


def _old_line(line: int, old: _OutlinedHeader, new: _OutlinedHeader) -> int:
    """Return the old number of the first unchanged line at or after `line` of the new version."""
    before, after = ([text.strip() for text in version.header.lines] for version in (old, new))
    later = [was for was, now in line_map(before, after).items() if now >= line]
    return later[0] if later else len(before) + 1


def _owner(node: Node) -> str:
    return node.parent.symbol if node.parent else ""


def plain_name(symbol: str) -> tuple[str, ...]:
    """The parts of a qualified name, without template arguments."""
    depth, parts = 0, list[str]()
    for match in scan(symbol):
        if match[0] == "operator" and not depth:
            return (*parts, "".join(symbol[match.start() :].split()))
        depth += (match[0] == "<") - (match[0] == ">")
        if not depth and is_name(match[0]):
            parts.append(match[0])
    return tuple(parts)


def _bare(symbol: str) -> str:
    return "".join(plain_name(symbol)[-1:])
