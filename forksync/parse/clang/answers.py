"""Reads the types, values and callees of a probe's declarations."""

from collections.abc import Callable, Iterator

from forksync.api.model.snapshot import Answer, Spot
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.job import ASKED, FOLLOWED
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor, CursorKind
from forksync.parse.clang.parts import PartsReader
from forksync.parse.clang.walk import ParsedFile

_DEPTH_FOLLOWED = 3
_RECORD_TYPE = 105


class AnswerReader:
    def __init__(self, unit: int, source_of: Callable[[int | None], ParsedFile | None]) -> None:
        self._root, self._source_of = clang.root(unit), source_of
        self._parts = PartsReader(clang.terse_policy(self._root), lambda _: None)
        self._ids: dict[int, int] = {}
        self._calls: dict[int, list[Cursor]] = {}

    def answers(self) -> Iterator[Answer]:
        """Yields answers only for valid declarations, since clang reports a faulty instantiation only once."""
        pending = [self._root]
        while pending:
            for cursor in clang.children(pending.pop()):
                if cursor.kind == CursorKind.NAMESPACE:
                    pending.append(cursor)
                elif cursor.kind in (CursorKind.ALIAS, CursorKind.VARIABLE) and not clang.is_invalid(cursor):
                    name = clang.spelling(cursor)
                    if name.startswith((ASKED, FOLLOWED)) and (answer := self._answer(cursor, name)):
                        yield answer

    def _answer(self, cursor: Cursor, name: str) -> Answer | None:
        line = clang.place(clang.location(cursor))[1]
        if cursor.kind == CursorKind.ALIAS:
            return self._of_type(cursor, line)
        if not name.endswith("_call"):
            return Answer(line, value=clang.constant(cursor), is_constant=True)
        result = next((inner for inner in clang.descendants(cursor) if inner.kind == CursorKind.ALIAS), None)
        if result is None or clang.is_invalid(result):
            return None
        callees = self._callees(result)
        if any(map(clang.is_invalid, callees)):
            return None
        return Answer(
            line,
            self._parts.canonical(clang.aliased_type(result)),
            callee_id=self._ids.setdefault(callees[0].data[0], len(self._ids) + 1) if callees else 0,
            callees=self._spots(callees),
            reached=self._spots(self._reached(callees)) if name.startswith(FOLLOWED) else (),
        )

    def _of_type(self, alias: Cursor, line: int) -> Answer | None:
        type_ = clang.canonical(clang.aliased_type(alias))
        class_ = clang.declaration_of(type_) if type_.kind == _RECORD_TYPE else None
        if class_ is not None and clang.is_invalid(class_):
            return None
        return Answer(line, self._parts.canonical(type_), selected=None if class_ is None else self._spot(class_))

    def _callees(self, parent: Cursor) -> list[Cursor]:
        """Lists the tree's functions that are called under a cursor, including conversions and constructors."""
        called = (clang.referenced(cursor) for cursor in clang.descendants(parent) if cursor.kind == CursorKind.CALL)
        return [function for function in called if function.kind in PLAIN_FUNCTIONS and self._spot(function)]

    def _reached(self, functions: list[Cursor]) -> list[Cursor]:
        reached: dict[int, Cursor] = {}
        for _ in range(_DEPTH_FOLLOWED):
            for function in functions:
                if function.data[0] not in self._calls:
                    self._calls[function.data[0]] = self._callees(_defined(function))
            inner = {callee.data[0]: callee for function in functions for callee in self._calls[function.data[0]]}
            functions = [callee for key, callee in inner.items() if key not in reached]
            reached |= inner
        return list(reached.values())

    def _spots(self, functions: list[Cursor]) -> tuple[Spot, ...]:
        return tuple(dict.fromkeys(filter(None, (self._spot(_defined(function)) for function in functions))))

    def _spot(self, cursor: Cursor) -> Spot | None:
        file, _, offset = clang.place(clang.location(cursor))
        source = self._source_of(file)
        return (source.path, source.offset(offset)) if source else None


def _defined(function: Cursor) -> Cursor:
    definition: Cursor = clang.definition(function)
    return function if definition.kind == CursorKind.NONE else definition
