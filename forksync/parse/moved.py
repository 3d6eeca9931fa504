"""Carries a parse over to headers that give the compiler the same lines, at other places."""

from collections.abc import Mapping

from msgspec.structs import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Answer, Decl, Meaning, Snapshot, Spot
from forksync.cxx.view import View


class _Unplaced(Exception):
    """Something in the parse depends on where the lines were."""


def moved(snapshot: Snapshot, views: Mapping[str, tuple[View, View]]) -> Snapshot | None:
    """Moves a snapshot's places from each header's old view to its new one. None means that it needs a new parse."""
    try:
        return _Mover(views).snapshot(snapshot)
    except _Unplaced:
        return None


class _Mover:
    def __init__(self, views: Mapping[str, tuple[View, View]]) -> None:
        self._views, self._lines = views, dict[str, dict[int, int]]()
        for path, pair in views.items():
            before, after = map(_compiled_lines, pair)
            if len(before) != len(after):
                raise _Unplaced
            self._lines[path] = dict(zip(before, after, strict=True))

    def snapshot(self, snapshot: Snapshot) -> Snapshot:
        if any(was != now for path in snapshot.line_users for was, now in self._lines.get(path, {}).items()):
            raise _Unplaced
        return Snapshot(
            {path: tuple(self._decl(path, decl) for decl in decls) for path, decls in snapshot.decls.items()},
            tuple(map(self._error, snapshot.errors)),
            tuple(map(self._answer, snapshot.answers)),
            tuple(tuple(map(self._meaning, candidates)) for candidates in snapshot.meanings),
            snapshot.line_users,
        )

    def _line(self, path: str, line: int) -> int:
        if path not in self._lines:
            return line
        if line not in self._lines[path]:
            raise _Unplaced
        return self._lines[path][line]

    def _offset(self, path: str, offset: int) -> int:
        if path not in self._views:
            return offset
        before, after = (view.header for view in self._views[path])
        line = before.line_of(offset)
        return after.span_of(self._line(path, line))[0] + offset - before.span_of(line)[0]

    def _decl(self, header: str, decl: Decl) -> Decl:
        path = decl.path or header
        start, end = (self._offset(path, decl.start), self._offset(path, decl.end)) if decl.end else (0, 0)
        return replace(
            decl,
            line=self._line(path, decl.line),
            start=start,
            end=end,
            members=tuple(self._decl(header, member) for member in decl.members),
            references=tuple((home, self._line(home, line), name) for home, line, name in decl.references),
        )

    def _error(self, error: Diagnostic) -> Diagnostic:
        trail = tuple((path, self._line(path, line)) for path, line in error.trail)
        return Diagnostic(error.path, self._line(error.path, error.line), error.message, trail, error.in_sdk)

    def _spot(self, spot: Spot) -> Spot:
        return spot[0], self._offset(*spot)

    def _answer(self, answer: Answer) -> Answer:
        return replace(
            answer,
            selected=answer.selected and self._spot(answer.selected),
            callees=tuple(map(self._spot, answer.callees)),
            reached=tuple(map(self._spot, answer.reached)),
        )

    def _meaning(self, meaning: Meaning) -> Meaning:
        return replace(meaning, line=self._line(meaning.path, meaning.line))


def _compiled_lines(view: View) -> list[int]:
    of_code = (number for number, line in enumerate(view.text.split("\n"), 1) if line.strip())
    return sorted({*of_code, *(directive.line for directive in view.directives)})
