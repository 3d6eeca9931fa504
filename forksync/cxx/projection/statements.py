"""A projection in statements: whole declarations, directives, and the heads and ends of classes and namespaces."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.declarators import Declares
from forksync.cxx.diff import trimmed_diff
from forksync.cxx.directives import Header
from forksync.cxx.includes import Resolver
from forksync.cxx.outline import Node, Outline
from forksync.cxx.projection.conditions import Condition
from forksync.cxx.projection.differences import differing, flat, in_common_epochs
from forksync.cxx.projection.lines import Line, Projector, dead_branches, project
from forksync.cxx.tokens import Tokens, words
from forksync.lazy import cached_property

_SCOPES = (Declares.NAMESPACE, Declares.CLASS)


@dataclass(frozen=True, eq=False)
class Statement:
    lines: tuple[Line, ...]
    node: Node | None
    """The declaration that it is, or is a part of. For a directive between declarations, the scope around it."""
    is_directive: bool

    @cached_property
    def tokens(self) -> Tokens:
        return tuple(token for line in self.lines for token in line.tokens)

    @cached_property
    def key(self) -> tuple[str, tuple[tuple[str, Condition], ...]]:
        return self.node.symbol if self.node else "", tuple(flat(self.lines))

    @property
    def offset(self) -> int:
        return self.lines[0].offset

    @property
    def symbol(self) -> str:
        """The name of what it declares, defines or includes."""
        name, _, rest = self.lines[0].text.partition(" ")
        if not self.is_directive:
            return self.node.symbol if self.node else ""
        if name in ("#define", "#undef"):
            return "".join(words(rest)[:1])
        return rest.strip('<>"') if name.startswith(("#include", "#import")) else name

    @property
    def is_namespace_brace(self) -> bool:
        return not self.is_directive and self.node is not None and self.node.kind is Declares.NAMESPACE


@dataclass(frozen=True, eq=False)
class Place:
    """One declaration or directive in which two projections differ. Either side may be empty."""

    old: tuple[Statement, ...]
    new: tuple[Statement, ...]
    line: int
    """The line where the place is in the new header, or would be."""

    @property
    def symbol(self) -> str:
        return (self.old or self.new)[0].symbol


class Projection:
    """The projection of one version of a header, with its outline."""

    def __init__(self, path: str, header: Header, projector: Projector, resolve: Resolver) -> None:
        self.header, self._outline = header, Outline(header, dead_branches(header, projector))
        cuts = {offset for node in self._outline.nodes for offset in _bounds(node)}
        self.lines = project(path, header, projector, resolve, sorted(cuts))

    @property
    def namespaces(self) -> set[str]:
        return {node.symbol for node in self._outline.nodes if node.kind is Declares.NAMESPACE}

    def statements(self, lines: Sequence[Line]) -> list[Statement]:
        """Groups this projection's lines into statements. The lines' epochs may have been renumbered."""

        def owner(line: Line) -> tuple[Node | None, int | None]:
            node = self._outline.at(line.offset)
            is_between = node is None or (node.kind in _SCOPES and node.body is not None and line.offset > node.body)
            if not is_between:
                return node, None
            return node, line.offset if line.is_directive else -1

        return [
            Statement(tuple(run), node, start is not None and start >= 0)
            for (node, start), run in itertools.groupby(lines, owner)
        ]


def _bounds(node: Node) -> tuple[int, ...]:
    if node.kind in _SCOPES and node.body is not None:
        return node.start, node.body + 1, node.end
    return node.start, node.end


def places(old: Projection, new: Projection) -> list[Place]:
    """Lists the places where two projections differ: none only if every configuration compiles the same tokens."""
    lines = in_common_epochs(old.lines, new.lines)
    before, after = old.statements(lines[0]), new.statements(lines[1])
    starts = [list(itertools.accumulate((len(item.lines) for item in side), initial=0)) for side in (before, after)]
    stretches = list(trimmed_diff([item.key for item in before], [item.key for item in after]))
    in_lines = [
        (range(starts[0][was.start], starts[0][was.stop]), range(starts[1][now.start], starts[1][now.stop]))
        for was, now in stretches
    ]
    spans, found = differing(*lines, in_lines), list[Place]()
    for (was, now), stretch in zip(stretches, in_lines, strict=True):
        if any(all(map(_holds, span, stretch)) for span in spans):
            following = after[min(now.stop, len(after) - 1)].lines[0].number if after else 1
            found += _paired(before[was.start : was.stop], after[now.start : now.stop], following)
    return found


def _holds(outer: range, inner: range) -> bool:
    return outer.start <= inner.start and inner.stop <= outer.stop


def _paired(old: Sequence[Statement], new: Sequence[Statement], following: int) -> Iterator[Place]:
    """Pairs old and new declarations into places. Declarations of the same name are paired in their order."""
    gone: dict[str, list[tuple[Statement, ...]]] = {}
    for declaration in _declarations(old):
        gone.setdefault(declaration[0].symbol, []).append(declaration)
    for declaration in _declarations(new):
        namesakes = gone.get(declaration[0].symbol)
        yield Place(namesakes.pop(0) if namesakes else (), declaration, declaration[0].lines[0].number)
    yield from (Place(declaration, (), following) for namesakes in gone.values() for declaration in namesakes)


def _declarations(statements: Sequence[Statement]) -> Iterator[tuple[Statement, ...]]:
    """Yields each statement by itself, but keeps a class together if it is there from its head to its end."""
    ends = {item.node: index for index, item in enumerate(statements) if "}" in item.tokens and not item.is_directive}
    start = 0
    while start < len(statements):
        first, end = statements[start], start
        if first.node and first.node.kind is Declares.CLASS and first.offset == first.node.start:
            end = max(ends.get(first.node, start), start)
        yield tuple(statements[start : end + 1])
        start = end + 1
