"""What a tree declares at the top of a translation unit."""

from collections.abc import Callable

from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor, CursorKind


def top_level(unit: int, path_of: Callable[[int | None], str | None]) -> list[Cursor]:
    """The unit's children that are written in the tree. libclang lists instantiated functions among them too."""
    written: list[Cursor] = []
    skipped: set[int] = set()
    for cursor in clang.children(clang.root(unit)):
        location, is_function = clang.location(cursor), cursor.kind in PLAIN_FUNCTIONS
        if is_function and location.offset in skipped:
            continue
        in_tree = path_of(clang.place(location)[0]) is not None
        if is_function and (not in_tree or _is_instantiation(cursor, location.offset)):
            skipped.add(location.offset)
        elif in_tree:
            written.append(cursor)
    return written


def _is_instantiation(function: Cursor, place: int) -> bool:
    """Tells an instantiation, which has its template's place, from an explicit specialisation, which has its own."""
    while (function := clang.template_of(function)).kind != CursorKind.NONE:
        if place in (clang.location(cursor).offset for cursor in (function, clang.definition(function))):
            return True
    return False
