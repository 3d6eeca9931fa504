"""Reads what the compiler takes a name for."""

from collections.abc import Callable

from forksync.api.model.snapshot import Meaning, Spot, TypedValue
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.job import TREE
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor, CursorKind, Type
from forksync.parse.clang.parts import PartsReader
from forksync.parse.clang.walk import Source

_FUNCTIONS = PLAIN_FUNCTIONS | {CursorKind.FUNCTION_TEMPLATE}


class NameReader:
    def __init__(self, unit: int, source_of: Callable[[int | None], Source | None]) -> None:
        self._unit, self._source_of = unit, source_of
        self._parts = PartsReader(clang.terse_policy(clang.root(unit)), lambda _: None)

    def meanings(self, spot: Spot, name: str) -> tuple[Meaning, ...]:
        """All the candidates if the choice waits for template arguments, and none if the compiler saw no such name."""
        file = clang.file_named(self._unit, (TREE + spot[0]).encode())
        source = self._source_of(file)
        if source is None:
            return ()
        offset = len(source.data.decode()[: spot[1]].encode())
        named = clang.referenced(clang.cursor_at(self._unit, clang.location_at(self._unit, file, offset)))
        candidates = clang.overloads(named) if named.kind == CursorKind.OVERLOAD_SET else [named]
        return tuple(self._meaning(cursor) for cursor in candidates if clang.spelling(cursor) == name)

    def _meaning(self, declaration: Cursor) -> Meaning:
        file, line, _ = clang.place(clang.location(declaration))
        source, type_ = self._source_of(file), clang.type_of(declaration)
        path = source.path if source else ""
        if declaration.kind not in _FUNCTIONS:
            return Meaning(path, line, self._parts.canonical(type_))
        written = [child for child in clang.children(declaration) if child.kind == CursorKind.PARAMETER]
        types = clang.parameter_types(clang.canonical(type_))
        defaults = [_default(cursor) for cursor in written] if len(written) == len(types) else [None] * len(types)
        parameters = tuple(self._parameter(*pair) for pair in zip(types, defaults, strict=True))
        return Meaning(path, line, self._parts.canonical(clang.result_type(type_)), parameters)

    def _parameter(self, type_: Type, default: str | None) -> TypedValue:
        return TypedValue(self._parts.canonical(type_), clang.integer_size(type_), default)


def _default(parameter: Cursor) -> str | None:
    return clang.constant(parameter) if clang.initialiser(parameter).kind != CursorKind.NONE else None
