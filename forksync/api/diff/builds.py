"""Compiler errors that base does not have, each traced to its root cause."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Subject, short, shorten
from forksync.api.model.snapshot import Diagnostic, Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import words
from forksync.cxx.view import TreeView

_QUOTED = re.compile(r"'([^']+)'")
_DECLARES = re.compile(r"\b(?:using|struct|class|namespace|enum)\s+(\w+)|(\w+)\s*[;=]")
# With more separate errors than this in one header, the compiler has most likely lost its way after the first.
_DERAILED = 5
MISSING = "file not found"
_CONSEQUENCES = ("no matching", "expected ", "requires a type", "type specifier", "does not refer", "non-template")


def new_errors(before: Iterable[Diagnostic], after: Iterable[Diagnostic]) -> list[Diagnostic]:
    spare = Counter((one.path, one.message) for one in before)
    found = []
    for error in after:
        spare[error.path, error.message] -= 1
        if spare[error.path, error.message] < 0:
            found.append(error)
    return found


def names_in_error(error: Diagnostic, first_only: bool = True) -> set[str]:
    quoted = _QUOTED.findall(error.message)
    return set(words(quoted[0].partition("<")[0])[-1:] if first_only and quoted else words(" ".join(quoted)))


def enclosing(side: SymbolTable, path: str, line: int) -> Symbol | None:
    """The innermost declaration around a line."""
    if path not in side.decls:
        return None
    header = side.view(path).header
    start = sum(map(len, header.lines[: line - 1])) + line - 1
    end = start + len(header.lines[line - 1]) if line <= len(header.lines) else start
    found, candidates = None, side.decls[path]
    while decl := next((one for one in candidates if one.start < end and start < one.end), None):
        found, candidates = Symbol(side, path, decl, found.symbol if found else decl.scope, found), decl.members
    return found


def is_in_a_body(around: Symbol | None) -> bool:
    """Whether an error inside this declaration leaves the declaration itself usable."""
    return around is not None and around.kind is Kind.FUNCTION and not around.decl.has(Flag.INVALID)


def root_causes(
    errors: Sequence[Diagnostic], side: SymbolTable, shared: Container[str] | None = None
) -> dict[Diagnostic, list[Diagnostic]]:
    """Each error that no earlier one explains, with those that follow from it.

    `shared`: base's headers. Any other that reaches a missing include is taken to be meant for another profile.
    """
    causes: dict[Diagnostic, list[Diagnostic]] = {}
    poisoned: dict[str, Diagnostic] = {}
    lacking: dict[str, Diagnostic] = {}
    spots: dict[tuple[str, int], Diagnostic] = {}
    for error in errors:
        text = side.tree.headers[error.path].line(error.line) if error.path in side.tree.headers else ""
        named = names_in_error(error)
        # An error that names what is missing stands on that name alone; any other on its whole line.
        vague = not named or any(word in error.message for word in _CONSEQUENCES)
        suspects = sorted(named | (set(words(text)) if vague else set()))
        cause = None if MISSING in error.message else spots.get((error.path, error.line)) or lacking.get(error.path)
        cause = cause or next(
            (poisoned[name] for name in suspects if name in poisoned and MISSING not in error.message), None
        )
        if cause is None and shared is not None and error.path not in shared:
            cause = next((one for path, one in lacking.items() if path in side.tree.closure(error.path)), None)
        cause = cause or error
        causes.setdefault(cause, []).append(error)
        spots[error.path, error.line] = cause
        if MISSING in error.message:
            lacking.setdefault(error.path, cause)
        entry = enclosing(side, error.path, error.line)
        if not is_in_a_body(entry):
            declared = {name for pair in _DECLARES.findall(text) for name in pair if name}
            declared |= {entry.decl.bare_name} if entry and entry.decl.has(Flag.INVALID) else set()
            poisoned |= {name: cause for name in declared if len(name) > 2 and name not in poisoned}
        if error.path in lacking and "undeclared" in error.message:
            poisoned |= {name: cause for name in named if name not in poisoned}
    return causes


def broken_headers(
    errors: Sequence[Diagnostic], old: TreeView, new: SymbolTable, edited: Collection[str]
) -> Iterator[Change]:
    """One change for each root cause. The same complaint in many places is one cause."""
    groups: dict[tuple[str, ...], list[Diagnostic]] = {}
    followers = root_causes(errors, new, old.headers)
    per_header = Counter(cause.path for cause in followers)
    for cause in followers:
        entry = enclosing(new, cause.path, cause.line)
        general = "undeclared" in cause.message or "no member" in cause.message or "unknown type" in cause.message
        key = (cause.message,) if general else (cause.path, entry.symbol if entry else "")
        key = (cause.path,) if per_header[cause.path] > _DERAILED else key
        groups.setdefault((cause.path, cause.message) if MISSING in cause.message else key, []).append(cause)
    for group in groups.values():
        places = [(one, place) for one in group for place in ((one.path, one.line), *one.trail)]
        error, (path, line) = next((item for item in places if item[1][0] in edited), places[0])
        found = build_fault("header_broken", old, new.tree, path, line, error.message)
        entry = enclosing(new, path, line)
        hit = {one.path for cause in group for one in followers[cause]} - {""}
        yield replace(
            found,
            message=found.message + (f" (in `{short(entry.symbol)}`)" if entry else ""),
            fingerprints=tuple(dict.fromkeys(error_mark(one, new) for one in group)),
            affected=_taken_down(hit, old, new.tree),
        )


def error_mark(error: Diagnostic, side: SymbolTable) -> str:
    entry = enclosing(side, error.path, error.line)
    return f"{error.path} {entry.symbol if entry else ''} {error.message}"


def build_fault(rule: str, old: TreeView, new: TreeView, path: str, line: int, cause: str) -> Change:
    """A header that does not compile, named by the nearest header of base that reaches it."""
    if path not in new.headers:
        return Change(
            rule=rule,
            effect=Effect.BUILD,
            symbol="",
            path=min(new.headers),
            line=1,
            message=cause,
            fingerprints=(cause,),
        )
    steps = new.includers(path)
    chain = [next((one for one in steps if one in old.headers), path)]
    while (step := steps[chain[-1]]) is not None:
        chain.append(step)
    blame = [(path, line, line)]
    for includer, included in itertools.pairwise(chain):
        blame += [
            (includer, one.directive.line, one.directive.line)
            for one in new.includes(includer)
            if one.target == included
        ]
    names = [new.resolve.name_of(one) for one in chain]
    through = f", through {' → '.join(names[1:])}" if len(chain) > 1 else ""
    verb = "does not compile when it is included first" if rule == "header_not_standalone" else "does not compile"
    return Change(
        rule=rule,
        effect=Effect.BUILD,
        symbol=names[0],
        path=path,
        line=line,
        message=f"it {verb}{through}: {shorten(cause)}",
        after=shorten(new.headers[path].line(line)),
        subject=Subject.BUILD,
        key=path,
        fingerprints=(cause,),
        blame=tuple(blame),
        include_chain=tuple(chain),
        affected=_taken_down([path], old, new),
    )


def _taken_down(paths: Iterable[str], old: TreeView, new: TreeView) -> tuple[str, ...]:
    return tuple(sorted({includer for path in paths for includer in new.includers(path) if includer in old.headers}))
