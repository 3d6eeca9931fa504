"""What one upstream commit changed in the lines that a copy shares with its original."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.calls import declared_arities, declares
from forksync.cxx.declarators import Declares
from forksync.cxx.diff import Edit
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import is_name, words
from forksync.cxx.uses import uses_in
from forksync.cxx.wrapping import Wrapping
from forksync.files import decode
from forksync.fixes.text.patch import FileChange
from forksync.merge.hunks import is_crlf, split_lines, with_line_ends
from forksync.merge.lacking.code import Code, is_telling
from forksync.merge.trial.store import as_bytes

# The share of a function's lines that a copy must have, for the function to count as copied.
_SHARED_FUNCTION = 0.4
_CONTEXT = 3


@dataclass(frozen=True)
class MissedEdit:
    """An edit of upstream that the copy lacks."""

    edit: Edit
    rows: range
    """The rows of the copy where the edit belongs."""
    applies: bool


@dataclass(frozen=True)
class Drift:
    before: Code
    after: Code
    copy: Code
    places: Mapping[int, int]
    """The copy's row for each row of `before` that it shares."""

    def gap(self, edit: Edit) -> MissedEdit | None:
        found = self._replaced(edit) if self.before.telling(edit.old) else self._inserted(edit)
        return found if found and self._is_in_shared_code(edit) and not self._has_it(found) else None

    def _replaced(self, edit: Edit) -> MissedEdit | None:
        old = self.before.telling(edit.old)
        shared = self.before.telling(row for row in edit.old if row in self.places)
        is_changed = any(self.after.rows.count(row) < self.before.rows.count(row) for row in shared)
        if 2 * len(shared) < len(old) or not (is_changed or shared == old):
            return None
        rows = [self.places[row] for row in edit.old if row in self.places]
        span = range(min(rows), max(rows) + 1)
        return MissedEdit(edit, span, len(rows) == len(edit.old) and rows == list(span))

    def _inserted(self, edit: Edit) -> MissedEdit | None:
        """Locate an insertion, or an edit of punctuation alone, in the copy by the lines around it."""
        rows = [self.places.get(row) for row in range(edit.old.start - 1, edit.old.stop + 1)]
        above, below = rows[0], rows[-1]
        if above is not None and below is not None:
            is_exact = rows == list(range(above, below + 1))
            return MissedEdit(edit, range(above + 1, below if is_exact else above + 1), is_exact)
        for row, place, offset in ((edit.old.start - 1, above, 1), (edit.old.stop, below, 0)):
            if place is not None and is_telling(self.before.rows[row]) and not edit.old:
                return MissedEdit(edit, range(place + offset, place + offset), applies=False)
        return None

    def _is_in_shared_code(self, edit: Edit) -> bool:
        """Whether the edit is in code that was copied. New declarations and lines that match by chance do not count."""
        before = self.before
        if not before.telling(edit.old) and not self.after.telling(edit.new):
            return False
        if not edit.old and any(edit.new.start <= rows.start < edit.new.stop for rows in self.after.functions.values()):
            return False
        inside = [
            rows for rows in before.functions.values() if (rows.start < edit.old.stop and edit.old.start < rows.stop)
        ]
        if inside:
            return any(map(self._is_shared, inside))
        around = (edit.old.start - 1, edit.old.stop)
        return bool(before.telling(edit.old)) and any(row in self.places for row in around)

    def _is_shared(self, function: range) -> bool:
        shared = self.before.telling(row for row in function if row in self.places)
        return len(shared) >= _SHARED_FUNCTION * len(self.before.telling(function))

    def _has_it(self, gap: MissedEdit) -> bool:
        """Whether the copy already has the edit: its new lines are nearby, and its removed lines are gone."""
        old, new = self.before.telling(gap.edit.old), self.after.telling(gap.edit.new)
        reach = len(gap.edit.new) + _CONTEXT
        near = range(max(gap.rows.start - reach, 0), min(gap.rows.stop + reach, len(self.copy.rows)))
        theirs = set(self.places.values())
        own = self.copy.telling(row for row in near if row not in theirs)
        return bool(new - old) and new - old <= own and not (old - new) & self.copy.telling(gap.rows)

    def declaration(self, gap: MissedEdit) -> Node | None:
        """Return the copy's function or class that holds the missed edit."""
        node = self.copy.node_at(min(gap.rows.start, len(self.copy.rows) - 1))
        return next((outer for outer in (node.ancestry() if node else ()) if outer.kind is not Declares.OTHER), None)

    def line(self, gap: MissedEdit) -> int:
        return _lines(self.copy, gap.rows).start + 1

    def change(self, gaps: Sequence[MissedEdit]) -> str:
        def rows(gap: MissedEdit) -> Iterator[str]:
            yield from (f"-{line}" for line in _text(self.before, gap.edit.old))
            yield from (f"+{line}" for line in _text(self.after, gap.edit.new))

        return "…\n".join(with_line_ends("".join(rows(gap)), crlf=False) for gap in gaps).rstrip("\n")

    def patch(
        self, path: str, gaps: Sequence[MissedEdit], wrapping: Wrapping, patched_too: Collection[str]
    ) -> str | None:
        """Return the patch, if it is complete. `patched_too` names the functions that the commit's patches edit."""
        if not all(gap.applies for gap in gaps):
            return None
        old = split_lines(self.copy.text)
        new = list(old)
        for gap in reversed(gaps):
            text = wrapping.apply("".join(_text(self.after, gap.edit.new)), around=self.copy.text).text
            lines = _lines(self.copy, gap.rows)
            new[lines.start : lines.stop] = split_lines(with_line_ends(text, crlf=is_crlf(self.copy.text)))
        if not self._is_complete("".join(new), gaps) or self._calls_an_unfit_copy(gaps, patched_too):
            return None
        return FileChange(path, as_bytes(self.copy.text), as_bytes("".join(new))).diff

    def _is_complete(self, patched: str, gaps: Sequence[MissedEdit]) -> bool:
        """Whether the patched copy needs no bracket and no declaration from another part of the commit."""
        header = Header(decode(as_bytes(patched)))
        known = set(words(self.before.header.code))
        names = {name for gap in gaps for name in self.after.tokens(gap.edit.new) if is_name(name)} - known
        lacking = (name for name in names if declares(self.after.header.code, name) and not declares(header.code, name))
        return Outline(header).is_balanced >= self.copy.outline.is_balanced and not any(lacking)

    def _calls_an_unfit_copy(self, gaps: Sequence[MissedEdit], patched_too: Collection[str]) -> bool:
        """Whether a new line gives one of the copy's functions arguments that only the original takes."""
        code = self.after.header.code
        lines = {self.after.numbers[row] for gap in gaps for row in gap.edit.new}
        names = {name for gap in gaps for name in self.after.tokens(gap.edit.new)}
        for name in names.intersection(node.name for node in self.copy.functions).difference(patched_too):
            arities = declared_arities(self.copy.header.code, name)
            for use in uses_in(code, "", name):
                is_new = not lines.isdisjoint(range(use.line, use.last_line + 1))
                if is_new and arities and use.count is not None and not any(one.accepts(use.count) for one in arities):
                    return True
        return False


def _lines(code: Code, rows: range) -> range:
    """Return the indexes of the lines that the rows span. No rows give an empty range after the row above."""
    if rows:
        return range(code.numbers[rows.start] - 1, code.numbers[rows[-1]])
    after = code.numbers[rows.start - 1] if rows.start else 0
    return range(after, after)


def _text(code: Code, rows: range) -> list[str]:
    lines = _lines(code, rows)
    return [line if line.endswith("\n") else f"{line}\n" for line in split_lines(code.text)[lines.start : lines.stop]]
