"""Compiles one program with libclang, and follows its references into the templates that it instantiates."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from forksync.parse.clang import libclang as clang
from forksync.parse.clang.errors import errors_of, path_of
from forksync.parse.clang.job import MAIN
from forksync.parse.clang.libclang import PLAIN_FUNCTIONS, Cursor
from forksync.parse.clang.libclang import CursorKind as Kind
from forksync.parse.clang.program_job import Lines, Point, ProgramJob, Reference, Stretch, Usage

_CLASSES = frozenset((Kind.STRUCT, Kind.UNION, Kind.CLASS))
_REFERENCES = frozenset((Kind.TYPE_REFERENCE, Kind.TEMPLATE_REFERENCE, Kind.MEMBER_REFERENCE, Kind.NAME_USE))
_REFERENCES |= {Kind.MEMBER_USE, Kind.CALL}
_FOLLOWED = PLAIN_FUNCTIONS | {Kind.TYPEDEF, Kind.ALIAS, Kind.VARIABLE, Kind.FIELD}
_RECORDED = _FOLLOWED | _CLASSES | {Kind.ENUM, Kind.ENUMERATOR, Kind.CLASS_TEMPLATE, Kind.ALIAS_TEMPLATE}
_MAY_RUN = _CLASSES | {Kind.NAMESPACE, Kind.LINKAGE, Kind.VARIABLE, Kind.FUNCTION}
_RUNS_BY_ITSELF = re.compile(r"(\(\(|gnu::)_*(con|de)structor")
_ERRORS_KEPT = 50


def read_program(job: ProgramJob) -> Usage | None:
    """Compiles a program and gives what it uses of the tree, or None if libclang gives up."""
    units: list[int] = []
    for arguments in job.passes:
        options = clang.KEEP_GOING
        if job.source:  # the later passes only show which lines are skipped
            options |= clang.RECORD_PREPROCESSING | (clang.SKIP_BODIES if units else 0)
        if (unit := clang.parse(MAIN, arguments, {MAIN: job.main}, options)) is None:
            return None
        units.append(unit)
    if job.source:
        return _usage(job, units[0], units[1:])
    files = frozenset(path for unit in units for path in map(path_of, clang.inclusion_stacks(unit)) if path)
    errors = dict.fromkeys(error for unit in units for error in errors_of(unit))
    references = dict.fromkeys(found for unit in units if job.names for found in _references(job, unit))
    return Usage(tuple(errors), files, references=tuple(references))


class _Follower:
    def __init__(self) -> None:
        self._pending: list[Cursor] = []
        self.seen: set[int] = set()
        self.functions: set[str] = set()
        self.declarations: defaultdict[str, set[Lines]] = defaultdict(set)
        self.blocks: defaultdict[str, set[Point]] = defaultdict(set)
        self._discarded: dict[tuple[str, Stretch], set[Stretch]] = {}

    def follow(self, starts: Sequence[Cursor]) -> None:
        self._pending += starts
        while self._pending:
            declaration, discarded, has_body = self._pending.pop(), set[Stretch](), False
            for cursor in clang.descendants(declaration):
                kind = cursor.kind
                if kind in _REFERENCES:
                    self.reach(clang.referenced(cursor))
                elif kind == Kind.IF and not _spelt_in_a_macro(cursor):
                    discarded.update(map(clang.ends, filter(_is_an_empty_block, clang.children(cursor))))
                elif kind == Kind.BLOCK:
                    has_body = True
                    if (spelt := _spelt_in_a_macro(cursor)) and not _is_an_empty_block(cursor):
                        self.blocks[spelt[0]].add(spelt[1])
            if declaration.kind in PLAIN_FUNCTIONS and has_body:
                function = path_of(clang.lines(declaration)[0]) or "", clang.ends(declaration)
                self._discarded[function] = _in_both(self._discarded.get(function, discarded), discarded)

    def discarded(self) -> dict[str, frozenset[Stretch]]:
        by_file: dict[str, frozenset[Stretch]] = {}
        for (path, _), stretches in self._discarded.items():
            if stretches:
                by_file[path] = by_file.get(path, frozenset()) | stretches
        return by_file

    def reach(self, declaration: Cursor) -> None:
        kind = declaration.kind
        if kind not in _RECORDED or (identity := declaration.data[0]) in self.seen:
            return
        self.seen.add(identity)
        if kind in PLAIN_FUNCTIONS and (defined := clang.definition(declaration)).kind == kind:
            declaration = defined
        file, first, last = clang.lines(declaration)
        parent = clang.semantic_parent(declaration)
        if (path := path_of(file)) is None or parent.kind in PLAIN_FUNCTIONS:
            return
        if kind in PLAIN_FUNCTIONS:
            self.functions.add(clang.spelling(declaration))
        self.declarations[path].add((first, last))
        self.reach(parent)
        if kind in _FOLLOWED:
            self._pending.append(declaration)


def _is_an_empty_block(cursor: Cursor) -> bool:
    """clang leaves an empty block in the place of a branch that `if constexpr` discards."""
    return cursor.kind == Kind.BLOCK and not clang.children(cursor)


def _spelt_in_a_macro(cursor: Cursor) -> tuple[str, Point] | None:
    file, line, column = clang.spelt_at(clang.location(cursor))
    if (file, line) == clang.place(clang.location(cursor))[:2]:
        return None
    return path_of(file) or "", (line, column)


def _in_both(first: set[Stretch], second: set[Stretch]) -> set[Stretch]:
    """Intersect two sets of branches. Any two branches are nested or apart."""
    pairs = ((max(one[0], other[0]), min(one[1], other[1])) for one in first for other in second)
    return {(start, end) for start, end in pairs if start < end}


def _qualified(declaration: Cursor) -> str:
    names = []
    while declaration.kind in _RECORDED or declaration.kind in (Kind.NAMESPACE, Kind.FUNCTION_TEMPLATE):
        name = clang.spelling(declaration)
        names.append(name if name.startswith("operator") else name.partition("<")[0])
        declaration = clang.semantic_parent(declaration)
    return "::".join(filter(None, reversed(names)))


def _skipped(unit: int) -> dict[str, frozenset[int]]:
    """The lines left out of each file that was read. A guarded file is skipped whole only when it is read again."""
    lines: dict[str, set[int]] = {path: set() for path in map(path_of, clang.inclusion_stacks(unit)) if path}
    for file, first, last in clang.skipped_lines(unit):
        lines.get(path_of(file) or "", set()).update(range(first + 1, last))
    return {path: frozenset(numbers) for path, numbers in lines.items()}


def _references(job: ProgramJob, unit: int) -> Iterator[Reference]:
    """Yields the references to `job.names` below `job.folder`. A declaration counts as a reference to itself."""

    def place(cursor: Cursor) -> tuple[str, int]:
        file, line, _ = clang.place(clang.location(cursor))
        return path_of(file) or "", line

    for top in clang.children(clang.root(unit)):
        if place(top)[0].startswith(job.folder):
            for cursor in (top, *clang.descendants(top)):
                target = clang.referenced(cursor)
                if cursor.kind == Kind.CALL or (name := clang.spelling(target)) not in job.names:
                    continue
                is_open = target.kind == Kind.OVERLOAD_SET
                targets = clang.overloads(target) if is_open else [target]
                if is_open or not clang.is_invalid(target):
                    yield Reference(*place(cursor), name, tuple((place(t)[0], _qualified(t)) for t in targets), is_open)


def _run_at_start_or_end(scope: Sequence[Cursor]) -> Iterator[Cursor]:
    """Yield the tree's variables with initialisers that run, and its functions that run though nothing calls them."""
    for cursor in scope:
        if cursor.kind not in _MAY_RUN or path_of(clang.place(clang.location(cursor))[0]) is None:
            continue
        if cursor.kind in (Kind.NAMESPACE, Kind.LINKAGE, *_CLASSES):
            yield from _run_at_start_or_end(clang.children(cursor))
        elif cursor.kind == Kind.VARIABLE:
            calls = any(part.kind == Kind.CALL for part in clang.descendants(cursor))
            if calls and not clang.constant(cursor) and "constexpr" not in _head(cursor).split():
                yield cursor
        elif _RUNS_BY_ITSELF.search(_head(cursor)):
            yield cursor


def _head(declaration: Cursor) -> str:
    return clang.printed(declaration, clang.terse_policy(declaration))


def _usage(job: ProgramJob, unit: int, others: Sequence[int]) -> Usage:
    top = [cursor for cursor in clang.children(clang.root(unit)) if cursor.kind < Kind.UNKNOWN_ATTRIBUTE]
    starts = [cursor for cursor in top if path_of(clang.place(clang.location(cursor))[0]) == job.source]
    follower = _Follower()
    for declaration in _run_at_start_or_end(top):
        follower.reach(declaration)
    follower.follow(starts)
    skipped = _skipped(unit)
    for other in others:
        for path, lines in _skipped(other).items():
            skipped[path] = skipped.get(path, lines) & lines
    return Usage(
        errors=tuple(errors_of(unit))[:_ERRORS_KEPT],
        files=frozenset(skipped),
        declarations={path: frozenset(spans) for path, spans in follower.declarations.items()},
        discarded=follower.discarded(),
        blocks={path: frozenset(points) for path, points in follower.blocks.items()},
        skipped={path: lines for path, lines in skipped.items() if lines},
        size=len(follower.seen),
        functions=frozenset(follower.functions),
    )
