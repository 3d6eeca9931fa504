"""A translation unit's children: what the tree declares at the top, and the functions that were instantiated."""

import re
from collections.abc import Callable

from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor, CursorKind


def top_of(unit: int, path_of: Callable[[int | None], str | None]) -> tuple[list[Cursor], dict[str, frozenset[str]]]:
    """The instantiated functions are given by header and by the first word of their name."""
    written: list[Cursor] = []
    instantiated: dict[str, set[str]] = {}
    seen: set[int] = set()
    for cursor in clang.children(clang.root(unit)):
        location = clang.location(cursor)
        if cursor.kind in PLAIN_FUNCTIONS and location.offset in seen:
            continue
        path = path_of(clang.place(location)[0])
        if cursor.kind in PLAIN_FUNCTIONS and (path is None or _is_instantiation(cursor, location.offset)):
            seen.add(location.offset)
            if path and (name := re.search(r"\w+", clang.spelling(cursor))):
                instantiated.setdefault(path, set()).add(name[0])
        elif path:
            written.append(cursor)
    return written, {path: frozenset(names) for path, names in sorted(instantiated.items())}


def _is_instantiation(function: Cursor, place: int) -> bool:
    """An instantiation stands where its template does; an explicit specialisation has a place of its own."""
    while (function := clang.template_of(function)).kind != CursorKind.NONE:
        if place in (clang.location(one).offset for one in (function, clang.definition(function))):
            return True
    return False
