"""The differences between two projections, each with the declaration around it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.cxx.declarators import Declares
from forksync.cxx.directives import Header
from forksync.cxx.outline import outline_of
from forksync.cxx.projection.differences import Case, Hunk, Piece
from forksync.cxx.view import TreeView, macro_name
from forksync.lazy import cached_property
from forksync.parse.header_set import matches


@dataclass(frozen=True, eq=False)
class BranchEdit:
    """A difference between the two projections under one condition: one case of one hunk."""

    trees: ProjectedTrees
    path: str
    hunk: Hunk
    case: Case

    @property
    def piece(self) -> Piece:
        return self.hunk.pieces[self.case.piece]

    @property
    def lines(self) -> tuple[int, int]:
        """The edit's first and last line in the new header."""
        stands_for_it = (self.piece, *(self.hunk.pieces[index] for index in self.case.counterparts))
        piece = next((piece for piece in stands_for_it if piece.is_new), None)
        return (piece.first, piece.last) if piece else (self.hunk.line, self.hunk.line)

    @cached_property
    def symbol(self) -> str:
        """The name of the macro that the edit defines, or of the declaration around it, or else of its header."""
        side = self.trees.new if self.piece.is_new else self.trees.old
        return _name_at(side.headers[self.path], self.piece.first) or side.graph.resolve.name_of(self.path)

    @property
    def declaration_lines(self) -> tuple[int, int]:
        """The first and last line of the declaration around the edit in the new header, or else the edit's own."""
        header, (first, last) = self.trees.new.headers[self.path], self.lines
        node = outline_of(header).at_end_of(first)
        if node is None or node.kind in (Declares.NAMESPACE, Declares.CLASS):
            return first, last
        return header.line_of(node.start), max(last, header.line_of(node.end - 1))

    def is_met(self, old: TreeView, new: TreeView) -> bool:
        """Whether a profile with these views compiles this difference."""
        before, after = old.views.get(self.path), new.views.get(self.path)
        return after is not None and self.hunk.is_met(self.case, before.takes if before else _never, after.takes)

    def needs_one_of(self, macros: Collection[str]) -> bool:
        """Whether the edit is compiled only when one of these macros is defined."""
        return all(any(values.get(name) is not None for name in macros) for values in self.case.settings)


def shared_edits(trees: ProjectedTrees, with_new_headers: bool) -> list[BranchEdit]:
    """Return the edits in the headers that upstream's users reach and that the config does not exclude."""
    edits = []
    for path in trees.shared:
        if (with_new_headers or path in trees.old.headers) and not matches(path, trees.config.headers.exclude):
            edits += [BranchEdit(trees, path, hunk, case) for hunk in trees.hunks(path) or () for case in hunk.cases]
    return edits


def not_compiled(edits: Iterable[BranchEdit]) -> Iterator[Change]:
    """Report edits that no profile compiles: one change per declaration, with the condition that enables them."""
    groups: dict[tuple[str, str], list[BranchEdit]] = {}
    for edit in edits:
        groups.setdefault((edit.path, edit.symbol), []).append(edit)
    for (path, symbol), group in groups.items():
        case = group[0].case
        conditions = " or ".join(
            f"`{when}`" for when in list(dict.fromkeys(edit.case.when[0] for edit in group))[:3] if when
        )
        example = f" (for example `{case.example}`)" if case.example else ""
        met = f" when {conditions}{example}" if conditions else ""
        yield Change(
            rule="branch_changed",
            effect=Effect.BODY,
            symbol=symbol,
            path=path,
            line=group[0].lines[0],
            message=f"it differs from base{met}, and no profile compiles that",
            before=case.before,
            after=case.after,
            subject=Subject.BRANCH,
            key=path,
            fingerprints=tuple(dict.fromkeys(edit.case.fingerprint for edit in group)),
            blame=tuple(dict.fromkeys((path, *edit.lines) for edit in group)),
        )


def spelt_differently(edits: Iterable[BranchEdit]) -> Iterator[Change]:
    """Report edits that leave the tokens as they are, which no comparison of declarations can see."""
    for change in not_compiled(edits):
        if change.before == change.after:
            message = "an include in it finds another file now"
        else:
            message = "a macro makes a string of this text, and its blanks differ"
        yield replace(change, rule="body_changed", message=message, fingerprints=(change.after,))


def _never(line: int) -> bool:
    return False


def _name_at(header: Header, line: int) -> str:
    if name := next((macro_name(directive) for directive in header.directives if directive.line == line), ""):
        return name
    node = outline_of(header).at_end_of(line)
    return node.symbol if node and node.kind is not Declares.NAMESPACE else ""
