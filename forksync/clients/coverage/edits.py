"""Where one version of the library differs from another, and what a client must use to meet each place."""

import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.clients.coverage.places import Expansions, MacroUses, OutlinedHeader, Reachable
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import common_ends, line_map, part, trimmed_diff
from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.outline import Node
from forksync.cxx.projection.conditions import TooComplexError
from forksync.cxx.projection.differences import Hunk, differences
from forksync.cxx.projection.lines import Projector, project
from forksync.cxx.tokens import is_name, scan
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers
from forksync.parse.clang.program_job import Lines, Usage
from forksync.trees import Tree

_REMOVED = "removed"
AS_WRITTEN = Projector(frozenset(), frozenset(), Wrappers({}))
"""Takes every branch and wrapper as it stands, for comparing two versions of the fork."""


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
    expansions: Expansions | None = None
    """Set only for edited macros. A client must also reach a place that expands one."""

    @staticmethod
    def of_header(path: str, fingerprint: str) -> "CodeEdit":
        """Make an edit that stands for the whole header, so that any use of the header reaches it."""
        place = Reachable() if fingerprint == _REMOVED else Reachable((1, sys.maxsize))
        return CodeEdit(path, (1, 1), (1, 1), "", frozenset(), fingerprint, (place,))

    def among(self, is_named: Callable[[str], object]) -> "CodeEdit":
        """If neither the library nor a client has an edited macro's name, only a header from outside can meet it."""
        if not self.expansions or self.expansions.places or any(map(is_named, self.expansions.macros)):
            return self
        return replace(self, expansions=None)

    def met_by_including(self, header: str) -> "CodeEdit":
        return replace(self, places=(Reachable(),), expansions=None, through=header)

    @property
    def header(self) -> str:
        """The header that a client must include to reach the edit."""
        return self.through or self.path

    @property
    def subject(self) -> tuple[str, str]:
        """The header and the words by which to guess who reaches the edit."""
        return self.header, self.symbol or " ".join(sorted(self.expansions.macros if self.expansions else ()))

    @property
    def bare_name(self) -> str:
        return _bare(self.symbol)

    @property
    def is_in_code(self) -> bool:
        return bool(self.expansions) or any(place.scope or place.block for place in self.places)

    @property
    def is_removal(self) -> bool:
        """Whether the whole header was removed."""
        return self.fingerprint == _REMOVED

    def is_reached(self, usage: Usage, is_named: Callable[[str], bool]) -> bool:
        """`is_named` tells whether the client's own files have a name."""
        if self.header not in usage.files or (self.call and self.call not in usage.functions):
            return False
        if not any(place.is_met(usage, self.path) for place in self.places):
            return False
        if not self.expansions or any(map(is_named, self.expansions.macros)):
            return True
        return any(path in usage.files and place.is_met(usage, path) for path, place in self.expansions.places)


def find_edits(old: Tree, new: Tree, projector: Projector, include_dirs: Sequence[str]) -> list[CodeEdit]:
    """Find the edits to the headers that `old` has. A deleted header counts as one edit."""
    paths = sorted(path for path, blob in old.blobs.items() if new.blobs.get(path) != blob)

    def search() -> list[CodeEdit]:
        before, after = old.read(paths), new.read(path for path in paths if path in new.blobs)
        resolvers = Resolver(old.blobs, include_dirs), Resolver(new.blobs, include_dirs)
        texts = functools.cache(lambda: old.read(old.blobs))
        uses = functools.cache(lambda: MacroUses(texts()))
        edits = [CodeEdit.of_header(path, _REMOVED) for path in paths if path not in after]
        for path in after:
            versions = OutlinedHeader(Header(before[path])), OutlinedHeader(Header(after[path]))
            try:
                sides = zip(versions, resolvers, strict=True)
                hunks = differences(*(project(path, side.header, projector, resolve) for side, resolve in sides))
                edits += [edit for hunk in hunks for edit in _edits(path, hunk, *versions, uses)]
            except TooComplexError:
                edits.append(CodeEdit.of_header(path, new.blobs[path]))
        # A name that the old version never calls can matter only through what is around it.
        calls = {edit.call for edit in edits if edit.call}
        known = {name for name in calls if any(f"{name}(" in text for text in texts().values())}
        return [edit if edit.call in known else replace(edit, call="") for edit in edits]

    settings = (sorted(projector.undefined), sorted(projector.positive), projector.wrappers.table, include_dirs)
    key = cache.digest("edits", cache.code_digest(__name__), settings, old.digest, new.digest)
    return cache.remember(key, list[CodeEdit], search)


def _edits(
    path: str, hunk: Hunk, old: OutlinedHeader, new: OutlinedHeader, uses: Callable[[], MacroUses]
) -> Iterator[CodeEdit]:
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
        reached = tuple(dict.fromkeys(place for line in before for place in _places_of(line, old, new, after)))
        places = reached or _places_of_an_addition(lines[0], old, new)
        macros = [*map(old.macro_at, before), *map(new.macro_at, after)]
        expansions = None
        if all(macros) and not all(place.block for place in places):
            expansions = uses().expansions({macro_name(macro) for macro in macros if macro})
        scope = new.span(node) if node else lines
        is_new = not before and lines[0] <= scope[0] and node is not None and _is_called_by_name(node)
        call = _bare(symbol) if is_new else ""
        yield CodeEdit(
            path, lines, scope, symbol, frozenset(gone ^ added), fingerprint, places, call=call, expansions=expansions
        )


def _places_of(line: int, old: OutlinedHeader, new: OutlinedHeader, after: Sequence[int]) -> list[Reachable]:
    """A hunk has a whole `#define` at its first line, so the lines that differ are found here."""
    macro = old.macro_at(line)
    if not macro:
        return [
            old.place(line, _first_difference(old.header.lines[line - 1], [new.header.lines[at - 1] for at in after]))
        ]
    successors = (one for one in map(new.macro_at, after) if one and macro_name(one) == macro_name(macro))
    was, now = old.lines_of(macro), next(map(new.lines_of, successors), [])
    places = []
    for gone, added in trimmed_diff([text.strip() for text in was], [text.strip() for text in now]):
        if gone:
            places += [old.place(macro.line + row, _first_difference(was[row], part(now, added))) for row in gone]
        else:
            places.append(_place_before(macro.line + min(gone.start, len(was) - 1), now[added.start], old))
    return places or [old.place(macro.line)]


def _first_difference(text: str, successors: Sequence[str]) -> int:
    """Return the column at which a line parts from the most alike of the lines that took its place."""
    code = text.lstrip()
    shared = max((common_ends(code, other.lstrip())[0] for other in successors), default=0)
    return len(text) - len(code[shared:].lstrip()) + 1


def _place_before(line: int, added: str, old: OutlinedHeader) -> Reachable:
    """Locate code that is added before a line. What starts with `}` is outside the block that the line is in."""
    place = old.place(line)
    return replace(place, column=0, block=None) if added.lstrip().startswith("}") else place


def _is_called_by_name(node: Node) -> bool:
    is_special = not node.name.isidentifier() or node.name == _bare(_owner(node)) or "virtual" in node.head
    return node.kind is Declares.FUNCTION and node.body is not None and not is_special


def _places_of_an_addition(line: int, old: OutlinedHeader, new: OutlinedHeader) -> tuple[Reachable, ...]:
    """Return what must be used to reach added code: the function it is in, else its overloads, else its class."""
    node, added = new.node_at(line), new.header.line(line)
    if node:
        for outer in node.ancestry():
            if outer.kind is Declares.NAMESPACE:
                break
            known = [other for other in old.outline.nodes if other.name and _bare(other.name) == _bare(outer.name)]
            known = [other for other in known if _owner(other) == _owner(outer)]
            anchor = _old_line(line, old, new)
            around = [other for other in known if old.span(other)[0] < anchor <= old.span(other)[1]]
            if around and outer.kind is Declares.FUNCTION:
                return (replace(_place_before(anchor, added, old), scope=old.span(around[0])),)
            if known:
                return tuple(Reachable(old.span(other)) for other in around or known)
    return (old.place_outside_declarations(_old_line(line, old, new)),)


def _old_line(line: int, old: OutlinedHeader, new: OutlinedHeader) -> int:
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
