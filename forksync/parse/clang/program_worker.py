"""Compiles one program with libclang, and follows its references into the templates that it instantiates.

Run as `python -m ... JOB_FILE RESULT_FILE`, so that a crash of libclang ends nothing else.
"""

import functools
import gc
import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import msgpack

from forksync.parse.clang import libclang as clang
from forksync.parse.clang.job import MAIN, TREE
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor
from forksync.parse.clang.libclang import CursorKind as Kind
from forksync.parse.clang.program_job import Lines, ProgramJob, Reference, Usage
from forksync.parse.clang.worker import errors_of

PathOf = Callable[[int | None], str | None]
_CLASSES = frozenset((Kind.STRUCT, Kind.UNION, Kind.CLASS))
_REFERENCES = frozenset((Kind.TYPE_REFERENCE, Kind.TEMPLATE_REFERENCE, Kind.MEMBER_REFERENCE, Kind.NAME_USE))
_REFERENCES |= {Kind.MEMBER_USE, Kind.CALL}
_FOLLOWED = PLAIN_FUNCTIONS | {Kind.TYPEDEF, Kind.ALIAS, Kind.VARIABLE, Kind.FIELD}
_RECORDED = _FOLLOWED | _CLASSES | {Kind.ENUM, Kind.ENUMERATOR, Kind.CLASS_TEMPLATE, Kind.ALIAS_TEMPLATE}
_ERRORS_KEPT = 50


class _Follower:
    def __init__(self, path_of: PathOf) -> None:
        self._path_of = path_of
        self._pending: list[Cursor] = []
        self.seen: set[int] = set()
        self.functions: set[str] = set()
        self.declarations: defaultdict[str, set[Lines]] = defaultdict(set)
        self.blocks: defaultdict[str, set[int]] = defaultdict(set)

    def follow(self, starts: Sequence[Cursor]) -> None:
        self._pending += starts
        while self._pending:
            for cursor in clang.descendants(self._pending.pop()):
                kind = cursor.kind
                if kind in _REFERENCES:
                    self._reach(clang.referenced(cursor))
                elif kind == Kind.BLOCK:
                    file, line, _ = clang.place(clang.location(cursor))
                    self.blocks[self._path_of(file) or ""].add(line)

    def _reach(self, declaration: Cursor) -> None:
        kind = declaration.kind
        if kind not in _RECORDED or (identity := declaration.data[0]) in self.seen:
            return
        self.seen.add(identity)
        if kind in PLAIN_FUNCTIONS and (defined := clang.definition(declaration)).kind == kind:
            declaration = defined
        file, first, last = clang.lines(declaration)
        parent = clang.semantic_parent(declaration)
        if (path := self._path_of(file)) is None or parent.kind in PLAIN_FUNCTIONS:
            return
        if kind in PLAIN_FUNCTIONS:
            self.functions.add(clang.spelling(declaration))
        self.declarations[path].add((first, last))
        self._reach(parent)
        if kind in _FOLLOWED:
            self._pending.append(declaration)


def _qualified(declaration: Cursor) -> str:
    names = []
    while declaration.kind in _RECORDED or declaration.kind in (Kind.NAMESPACE, Kind.FUNCTION_TEMPLATE):
        name = clang.spelling(declaration)
        names.append(name if name.startswith("operator") else name.partition("<")[0])
        declaration = clang.semantic_parent(declaration)
    return "::".join(filter(None, reversed(names)))


def _parse(job: ProgramJob, arguments: Sequence[str], options: int) -> tuple[int, PathOf]:
    @functools.cache
    def path_of(file: int | None) -> str | None:
        name = os.path.normpath(clang.file_name(file)) if file else ""
        return name.removeprefix(TREE) if name.startswith(TREE) else None

    unit = clang.parse(MAIN, arguments, {MAIN: job.main}, clang.KEEP_GOING | options)
    if unit is None:
        sys.exit("libclang gave up")
    return unit, path_of


def _skipped(unit: int, path_of: PathOf) -> dict[str, frozenset[int]]:
    """The lines left out of each file that was read. A guarded file is skipped whole only when it is read again."""
    lines: dict[str, set[int]] = {path: set() for path in map(path_of, clang.inclusion_stacks(unit)) if path}
    for file, first, last in clang.skipped_lines(unit):
        lines.get(path_of(file) or "", set()).update(range(first + 1, last))
    return {path: frozenset(numbers) for path, numbers in lines.items()}


def _errors_only(job: ProgramJob) -> Usage:
    units = [_parse(job, arguments, 0) for arguments in job.passes]
    files = frozenset(path for unit, path_of in units for path in map(path_of, clang.inclusion_stacks(unit)) if path)
    errors = dict.fromkeys(error for parsed in units for error in errors_of(*parsed))
    references = dict.fromkeys(found for parsed in units if job.names for found in _references(job, *parsed))
    return Usage(tuple(errors), files, references=tuple(references))


def _references(job: ProgramJob, unit: int, path_of: PathOf) -> Iterator[Reference]:
    """A declaration counts as a reference to itself."""

    def place(cursor: Cursor) -> tuple[str, int]:
        file, line, _ = clang.place(clang.location(cursor))
        return path_of(file) or "", line

    for top in clang.children(clang.root(unit)):
        for cursor in (top, *clang.descendants(top)) if place(top)[0].startswith(job.folder) else ():
            target = clang.referenced(cursor)
            if cursor.kind == Kind.CALL or (name := clang.spelling(target)) not in job.names:
                continue
            is_open = target.kind == Kind.OVERLOAD_SET
            targets = clang.overloads(target) if is_open else [target]
            if is_open or not clang.is_invalid(target):
                yield Reference(*place(cursor), name, tuple((place(t)[0], _qualified(t)) for t in targets), is_open)


def _usage(job: ProgramJob) -> Usage:
    unit, path_of = _parse(job, job.passes[0], clang.RECORD_PREPROCESSING)
    top = [cursor for cursor in clang.children(clang.root(unit)) if cursor.kind < Kind.UNKNOWN_ATTRIBUTE]
    starts = [cursor for cursor in top if path_of(clang.place(clang.location(cursor))[0]) == job.source]
    follower = _Follower(path_of)
    follower.follow(starts)
    skipped = _skipped(unit, path_of)
    for arguments in job.passes[1:]:
        for path, lines in _skipped(*_parse(job, arguments, clang.RECORD_PREPROCESSING | clang.SKIP_BODIES)).items():
            skipped[path] = skipped.get(path, lines) & lines
    return Usage(
        errors=tuple(errors_of(unit, path_of))[:_ERRORS_KEPT],
        files=frozenset(skipped),
        declarations={path: frozenset(spans) for path, spans in follower.declarations.items()},
        blocks={path: frozenset(lines) for path, lines in follower.blocks.items()},
        skipped={path: lines for path, lines in skipped.items() if lines},
        size=len(follower.seen),
        functions=frozenset(follower.functions),
    )


if __name__ == "__main__":
    gc.disable()
    request = msgpack.decode(Path(sys.argv[1]).read_bytes(), type=ProgramJob)
    Path(sys.argv[2]).write_bytes(msgpack.encode(_usage(request) if request.source else _errors_only(request)))
    os._exit(0)  # freeing the units would take seconds
