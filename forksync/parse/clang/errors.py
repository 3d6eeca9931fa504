"""Reads a translation unit's errors, each at its place in the tree."""

import functools
import os
import re
from collections.abc import Iterator

from forksync.api.model.diagnostics import Diagnostic
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.job import TREE

_ERROR, _TRAIL = 3, 8
WATCH_LINES = "#pragma clang deprecated(__LINE__)\n"


@functools.cache
def path_of(file: int | None) -> str | None:
    """A file's path in the tree. None for a file of an SDK."""
    name = os.path.normpath(clang.file_name(file)) if file else ""
    return name.removeprefix(TREE) if name.startswith(TREE) else None


def errors_of(unit: int) -> Iterator[Diagnostic]:
    """An error inside an SDK is placed at the first line of the tree that led to it."""
    stacks = functools.cache(lambda: clang.inclusion_stacks(unit))
    for diagnostic in clang.each_diagnostic(clang.unit_diagnostics(unit)):
        if clang.severity(diagnostic) < _ERROR:
            continue
        notes = clang.each_diagnostic(clang.notes(diagnostic))
        places = [clang.place(clang.diagnostic_location(item)) for item in (diagnostic, *notes)]
        if in_sdk := path_of(places[0][0]) is None:
            places += stacks().get(places[0][0] or 0, ())
        trail = [(path, line) for file, line, _ in places if (path := path_of(file))] or [("", 0)]
        message = re.sub(r" at /[^()]*:\d+:\d+", "", clang.message(diagnostic)).replace(TREE, "")
        yield Diagnostic(*trail[0], message, _shortened(trail[1:]), in_sdk)


def _shortened(trail: list[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    """Keeps a trail's start and one place in each other header, since an edit in any of them may cause the error."""
    kept = {path for path, _ in trail[:_TRAIL]}
    return (*trail[:_TRAIL], *{path: line for path, line in trail[_TRAIL:] if path not in kept}.items())


def line_users(unit: int) -> tuple[str, ...]:
    """The headers in which clang has warned of `__LINE__`, as `WATCH_LINES` asks it to."""
    warnings = (item for item in clang.each_diagnostic(clang.unit_diagnostics(unit)) if clang.severity(item) < _ERROR)
    files = {clang.place(clang.diagnostic_location(item))[0] for item in warnings if "__LINE__" in clang.message(item)}
    return tuple(sorted(filter(None, map(path_of, files))))
