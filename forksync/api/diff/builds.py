"""Compiler errors that base does not have, each traced to its root cause."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.diff.referents import Referents, without_arguments
from forksync.api.diff.referents import enclosing as enclosing
from forksync.api.model.change import Change, Effect, short, shorten
from forksync.api.model.diagnostics import Diagnostic, ErrorKind
from forksync.api.model.snapshot import Flag, Kind, qualify
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import words
from forksync.cxx.view import TreeView

# A declaration that fails may have no cursor, so its name is read from its line.
_DECLARES = re.compile(r"\b(?:using|struct|class|namespace|enum)\s+(\w+)|(\w+)\s*[;=]")
# With more separate errors than this in one header, the compiler has most likely lost its way after the first.
_DERAILED = 5
_ABOUT_ONE_NAME = (ErrorKind.UNDECLARED, ErrorKind.NO_MEMBER, ErrorKind.UNKNOWN_TYPE)


@dataclass(frozen=True)
class BuildCause:
    """Why a header does not compile."""

    path: str
    line: int
    text: str
    fingerprint: str

    @staticmethod
    def of(error: Diagnostic) -> "BuildCause":
        return BuildCause(error.path, error.line, error.message, error.fingerprint)


def new_errors(before: Iterable[Diagnostic], after: Iterable[Diagnostic]) -> list[Diagnostic]:
    unmatched = Counter((error.path, error.message) for error in before)
    fresh = []
    for error in after:
        unmatched[error.path, error.message] -= 1
        if unmatched[error.path, error.message] < 0:
            fresh.append(error)
    return fresh


def is_in_a_body(around: Symbol | None) -> bool:
    """Tells whether `around` is a valid function, so that an error inside it leaves its declaration usable."""
    return around is not None and around.kind is Kind.FUNCTION and not around.decl.has(Flag.INVALID)


def root_causes(
    errors: Sequence[Diagnostic], table: SymbolTable, shared: Container[str] | None = None
) -> dict[Diagnostic, list[Diagnostic]]:
    """Maps each error that no earlier one explains to a list of itself and the errors that follow from it.

    `shared` holds base's headers. Any other header that reaches a missing include counts as meant for another profile.
    """
    fallout, causes = _Fallout(table, shared), dict[Diagnostic, list[Diagnostic]]()
    for error in errors:
        cause = fallout.explain(error) or error
        causes.setdefault(cause, []).append(error)
        fallout.record(error, cause)
    return causes


class _Fallout:
    """Tracks the symbols, lines and headers that earlier errors broke, each with its root cause."""

    def __init__(self, table: SymbolTable, shared: Container[str] | None) -> None:
        self._table, self._shared, self._referents = table, shared, Referents(table)
        self._symbols: dict[str, Diagnostic] = {}
        self._names: set[str] = set()
        self._never_declared: dict[str, Diagnostic] = {}
        """The names that a missing header would have declared. Their scopes are not known."""
        self._lines: dict[tuple[str, int], Diagnostic] = {}
        self._lacking_an_include: dict[str, Diagnostic] = {}

    def explain(self, error: Diagnostic) -> Diagnostic | None:
        cause = None
        if not error.is_missing_file:
            cause = self._lines.get((error.path, error.line)) or self._lacking_an_include.get(error.path)
            cause = cause or self._through_a_symbol(error)
        if cause or self._shared is None or error.path in self._shared:
            return cause
        reached = self._table.tree.closure(error.path)
        return next((cause for path, cause in self._lacking_an_include.items() if path in reached), None)

    def record(self, error: Diagnostic, cause: Diagnostic) -> None:
        self._lines[error.path, error.line] = cause
        if error.is_missing_file:
            self._lacking_an_include.setdefault(error.path, cause)
        for symbol in self._spoilt_by(error):
            self._symbols.setdefault(symbol, cause)
            self._names.add(symbol.rpartition("::")[2])
        if error.path in self._lacking_an_include and error.kind is ErrorKind.UNDECLARED and error.name:
            self._never_declared.setdefault(error.name, cause)

    def _through_a_symbol(self, error: Diagnostic) -> Diagnostic | None:
        """Finds the root cause of a broken symbol that the error names or, if it is vague, that its line uses."""
        is_vague = not error.name or error.kind is ErrorKind.MISPARSE
        names = {error.name, *(words(self._referents.line(error)) if is_vague else ())}
        symbols = self._referents.of(error, names & self._names) if names & self._names else set()
        causes = [self._symbols[symbol] for symbol in sorted(symbols & self._symbols.keys())]
        unknown = names & self._never_declared.keys()
        causes += (self._never_declared[name] for name in sorted(unknown) if name in self._referents.of(error, {name}))
        return next(iter(causes), None)

    def _spoilt_by(self, error: Diagnostic) -> Iterator[str]:
        around = enclosing(self._table, error.path, error.line)
        if not is_in_a_body(around):
            names = (name for pair in _DECLARES.findall(self._referents.line(error)) for name in pair if len(name) > 2)
            yield from (qualify(self._referents.scope(error), name) for name in names)
            if around and around.decl.has(Flag.INVALID):
                yield without_arguments(around.symbol)


def broken_headers(
    errors: Sequence[Diagnostic], old: TreeView, new: SymbolTable, edited: Collection[str]
) -> Iterator[Change]:
    """Yields one change for each root cause. The same error in many places counts as one cause."""
    groups: dict[tuple[str, ...], list[Diagnostic]] = {}
    followers = root_causes(errors, new, old.headers)
    per_header = Counter(cause.path for cause in followers)
    for cause in followers:
        groups.setdefault(_group_of(cause, new, per_header[cause.path] > _DERAILED), []).append(cause)
    for group in groups.values():
        places = [(cause, place) for cause in group for place in ((cause.path, cause.line), *cause.trail)]
        error, (path, line) = next((item for item in places if item[1][0] in edited), places[0])
        fault = build_fault("header_broken", old, new.tree, replace(BuildCause.of(error), path=path, line=line))
        around = enclosing(new, path, line)
        hit = {follower.path for cause in group for follower in followers[cause]} - {""}
        yield replace(
            fault,
            message=fault.message + (f" (in `{short(around.symbol)}`)" if around else ""),
            fingerprints=tuple(dict.fromkeys(error_fingerprint(cause, new) for cause in group)),
            affected=_taken_down(hit, old, new.tree),
        )


def _group_of(cause: Diagnostic, table: SymbolTable, is_derailed: bool) -> tuple[str, ...]:
    if cause.is_missing_file:
        return cause.path, cause.message
    if is_derailed:
        return (cause.path,)
    around = enclosing(table, cause.path, cause.line)
    return (cause.message,) if cause.kind in _ABOUT_ONE_NAME else (cause.path, around.symbol if around else "")


def error_fingerprint(error: Diagnostic, table: SymbolTable) -> str:
    around = enclosing(table, error.path, error.line)
    return f"{error.path} {around.symbol if around else ''} {error.fingerprint}"


def build_fault(rule: str, old: TreeView, new: TreeView, cause: BuildCause) -> Change:
    """Makes the change for a header that does not compile, named after the nearest header of base that includes it."""
    path, line = cause.path, cause.line
    fault = Change(
        rule=rule,
        effect=Effect.BUILD,
        symbol="",
        path=min(new.headers),
        line=1,
        message=cause.text,
        fingerprints=(cause.fingerprint,),
    )
    if path not in new.headers:
        return fault
    steps = new.includers(path)
    chain = [next((includer for includer in steps if includer in old.headers), path)]
    while (step := steps[chain[-1]]) is not None:
        chain.append(step)
    includes = (
        (includer, include.directive.line, include.directive.line)
        for includer, included in itertools.pairwise(chain)
        for include in new.includes(includer)
        if include.target == included
    )
    names = list(map(new.resolve.name_of, chain))
    through = f", through {' → '.join(names[1:])}" if len(chain) > 1 else ""
    verb = "does not compile when it is included first" if rule == "header_not_standalone" else "does not compile"
    return replace(
        fault,
        symbol=names[0],
        path=path,
        line=line,
        message=f"it {verb}{through}: {shorten(cause.text)}",
        after=shorten(new.headers[path].line(line)),
        subject=Subject.BUILD,
        key=path,
        blame=((path, line, line), *includes),
        include_chain=tuple(chain),
        affected=_taken_down([path], old, new),
    )


def _taken_down(paths: Iterable[str], old: TreeView, new: TreeView) -> tuple[str, ...]:
    return tuple(sorted(filter(old.headers.__contains__, new.includers(*paths))))
