"""Finds the declarations that the compiler resolves a name to."""

from collections.abc import Callable, Collection, Iterator, Sequence

from forksync.api.model.snapshot import Meaning, Spot, TypedValue
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor, CursorKind, Type
from forksync.parse.clang.parts import PartsReader
from forksync.parse.clang.top import top_level
from forksync.parse.clang.walk import ParsedFile

_FUNCTIONS = PLAIN_FUNCTIONS | {CursorKind.FUNCTION_TEMPLATE}
_MENTIONS = (CursorKind.NAME_USE, CursorKind.MEMBER_USE, CursorKind.OVERLOAD_SET, CursorKind.VARIABLE)


class NameReader:
    def __init__(self, unit: int, source_of: Callable[[int | None], ParsedFile | None]) -> None:
        self._source_of = source_of
        self._parts = PartsReader(clang.terse_policy(clang.root(unit)), lambda _: None)
        self._top = top_level(unit, lambda file: source.path if (source := source_of(file)) else None)

    def meanings(self, names: Sequence[tuple[Spot, str]]) -> tuple[tuple[Meaning, ...], ...]:
        """Gives each name's declarations: all candidates if the choice waits for template arguments, none if unseen."""
        found: dict[tuple[Spot, str], dict[Meaning, None]] = {asked: {} for asked in names}
        for spot, cursor in self._mentions({path for (path, _), _ in names}):
            named = clang.referenced(cursor)
            for candidate in clang.overloads(named) if named.kind == CursorKind.OVERLOAD_SET else [named]:
                if (asked := (spot, clang.spelling(candidate))) in found:
                    found[asked][self._meaning(candidate)] = None
        return tuple(tuple(found[asked]) for asked in names)

    def _mentions(self, paths: Collection[str]) -> Iterator[tuple[Spot, Cursor]]:
        for top in self._top:
            home = self._source_of(clang.written_at(top)[0])
            if home and home.path in paths:
                for cursor in clang.descendants(top):
                    if cursor.kind in _MENTIONS:
                        file, offset = clang.written_at(cursor)
                        if source := self._source_of(file):
                            yield (source.path, source.offset(offset)), cursor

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
