"""Tells whose text a place has. The ratchet spares base's and upstream's, and what a merge carries over."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from forksync.cxx.declarators import Declares
from forksync.cxx.diff import common_ends, trimmed_diff
from forksync.cxx.projection.lines import Line
from forksync.cxx.projection.statements import Place, Projection, Statement, places
from forksync.cxx.tokens import is_name

_ANCHOR = 4


class UpstreamVersion:
    """One of upstream's versions of a header, compared with the fork's before and after a change.

    `is_used` says whether the fork's own text in another header has a name, and `is_needed` whether it
    needs an include.
    """

    def __init__(
        self,
        reference: Projection,
        before: Projection,
        after: Projection,
        is_used: Callable[[str], bool],
        is_needed: Callable[[Line], bool],
    ) -> None:
        self._is_used, self._is_needed = is_used, is_needed
        self._before, self._after = places(reference, before), places(reference, after)
        self._own_before = {statement.tokens for statement in _new_statements(self._before)}
        # A diff may blame either of two swapped statements, so after a new swap neither counts as restored.
        lacking = {statement.tokens for place in self._after for statement in place.old} - self._own_before
        self._has_a_new_move = any(
            statement.tokens in lacking
            for statement in _new_statements(self._after)
            if statement.node and statement.node.kind is not Declares.NAMESPACE
        )
        self._own_after = {statement.offset for statement in _new_statements(self._after)}

    def has_the_text_of(self, place: Place) -> bool:
        """Whether the change takes away only what the reference lacks, and puts there only what it has."""
        includes = (gone.lines[0] for gone in place.old if gone.lines[0].text.startswith("#include"))
        if not place.new and any(map(self._is_needed, includes)):
            return False
        if not self._after:
            return True
        if place.new and self._has_a_new_move:
            return False
        if any(statement.offset in self._own_after for statement in place.new):
            return False
        if any(statement.tokens not in self._own_before for statement in place.old):
            return False
        # To delete the fork's version of a declaration does not bring upstream's back.
        if _lacking(self._after, place.symbol) > max(_lacking(self._before, place.symbol), 0):
            return False
        return bool(place.new) or not self._is_still_needed(place.old[0])

    def _is_still_needed(self, gone: Statement) -> bool:
        """Whether the fork's other text still names the removed statement, as the other half of a pragma pair does."""
        remaining = list(_new_statements(self._after))
        if not gone.is_directive:
            node = gone.node
            if node is None or gone.is_namespace_brace or not is_name(name := node.name.partition("<")[0]):
                return False
            if any(name in statement.tokens for statement in remaining if statement.symbol != gone.symbol):
                return True
            return (node.parent is None or node.parent.kind is Declares.NAMESPACE) and self._is_used(name)
        if gone.lines[0].text.startswith("#include"):
            return False
        name = gone.tokens[2] if gone.tokens[1] == "pragma" else gone.symbol
        return any(name in statement.tokens for statement in remaining)


def _new_statements(found: Iterable[Place]) -> Iterator[Statement]:
    return (statement for place in found for statement in place.new)


def _lacking(found: Iterable[Place], symbol: str) -> int:
    return sum(bool(place.old) - bool(place.new) for place in found if place.symbol == symbol)


class OwnEdits:
    """The fork's edits of upstream's text before a merge, each keyed by its tokens and those just above or below."""

    def __init__(self, before: Iterable[Place]) -> None:
        self._known = {form for place in before for forms in _edits(place) for form in forms}

    def are_all_there_is_to(self, place: Place, from_base: Collection[Place]) -> bool:
        """Whether the place differs from the new base only by known edits. `from_base` are all its header's places."""
        offsets = {statement.offset for statement in place.new}
        symbols = {statement.symbol for statement in (*place.old, *place.new)}
        related = (
            other
            for other in from_base
            if other.symbol in symbols or any(statement.offset in offsets for statement in other.new)
        )
        return all(not self._known.isdisjoint(forms) for other in related for forms in _edits(other))


def _edits(place: Place) -> Iterator[tuple[object, object]]:
    old, new = _rows(place.old), _rows(place.new)
    for was, now in trimmed_diff(old, new):
        lost, gained = _joined(old[was.start : was.stop]), _joined(new[now.start : now.stop])
        start, end = common_ends(lost, gained)
        edit = lost[start : len(lost) - end], gained[start : len(gained) - end]
        above = (*_joined(new[max(now.start - _ANCHOR, 0) : now.start]), *gained[:start])[-_ANCHOR:]
        below = (*gained[len(gained) - end :], *_joined(new[now.stop : now.stop + _ANCHOR]))[:_ANCHOR]
        yield (above, edit, ()), ((), edit, below)


def _rows(statements: Sequence[Statement]) -> list[tuple[tuple[str, str], ...]]:
    """Return each line's tokens, with the line's condition if it differs from its statement's, which may change."""
    return [
        tuple((token, "" if line.when is statement.lines[0].when else line.when.digest) for token in line.tokens)
        for statement in statements
        for line in statement.lines
    ]


def _joined(rows: Sequence[tuple[tuple[str, str], ...]]) -> tuple[tuple[str, str], ...]:
    return tuple(token for row in rows for token in row)
