"""Traces a compiler error to the fork's line that causes it."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.coverage.edits import CodeEdit, plain_name
from forksync.clients.results import Cause, ClientResult, ClientStatus
from forksync.cxx.directives import Header
from forksync.cxx.tokens import words
from forksync.run.compile.compiler import Compiled
from forksync.run.compile.diagnostics import missing_headers
from forksync.trees import Tree

Search = Callable[[Diagnostic, CodeEdit | None], CodeEdit | None]
"""Finds the edit behind an error, given the likeliest."""
_COMMON = frozenset(
    ("const", "auto", "class", "struct", "type", "value", "int", "void", "return", "typename", "template")
)


def broken(
    result: ClientResult,
    compiled: Compiled,
    earlier: Compiled | None,
    edits: Sequence[CodeEdit],
    trees: tuple[Tree, Tree],
    search: Search = lambda error, guess: guess,
) -> ClientResult:
    """Make a failed build's result. `earlier` is the build before the change; `trees` are library and clients."""
    known = {(error.path, error.message) for error in earlier.errors} if earlier else set()
    new = [error for error in compiled.errors if (error.path, error.message) not in known]
    existing = earlier is not None and (not new if compiled.errors else earlier.failure == compiled.failure)
    # The errors after the first mostly follow from it.
    first = next(iter(new or compiled.errors), None)
    cause = (
        _cause_of(first, edits, *trees, search)
        if first
        else Cause(path=result.source or result.client, line=1, message=compiled.failure or "")
    )
    reason = f"{cause.path}:{cause.line}" + (f" (`{cause.symbol}`)" if cause.symbol else "") + f": {cause.message}"
    status, output = ClientStatus.BROKEN, compiled.output
    return replace(result, status=status, reason=reason, causes=(cause,), existing=existing, output=output)


def edit_behind(error: Diagnostic, edits: Sequence[CodeEdit], *trees: Tree) -> CodeEdit | None:
    return next((edit for edit, _ in _suspects(error, edits, _line_of(error, *trees))), None)


def _cause_of(error: Diagnostic, edits: Sequence[CodeEdit], library: Tree, clients: Tree, search: Search) -> Cause:
    """The edit that the error lies in, else the one that the search finds, else the error's own line."""
    edit, line = next(_suspects(error, edits, _line_of(error, library, clients)), (None, 0))
    is_plain = edit and (_missing(error) or (edit.path == error.path and edit.lines[0] <= error.line <= edit.lines[1]))
    if not is_plain and (found := search(error, edit)) != edit:
        edit, line = found, found.lines[0] if found else 0
    if edit:
        message = f"{error.shown_path}:{error.line}: {error.brief}" if edit.path != error.path else error.brief
        return Cause(path=edit.path, line=line, symbol=edit.symbol, message=message, key=edit.fingerprint)
    places = [(error.path, error.line), *error.trail]
    path, line = next((place for place in places if place[0] in library.blobs), places[0])
    # Template arguments differ from client to client, and the fault does not.
    return Cause(path=path, line=line, message=error.brief, key=error.message.partition("<")[0][:80])


def _missing(error: Diagnostic) -> list[str]:
    return missing_headers(f"x:1: error: {error.message}")


def _suspects(error: Diagnostic, edits: Sequence[CodeEdit], source_line: str) -> Iterator[tuple[CodeEdit, int]]:
    def at(path: str, line: int, wide: bool) -> Iterator[tuple[CodeEdit, int]]:
        for edit in sorted(edits, key=lambda edit: edit.scope[1] - edit.scope[0]):
            first, last = edit.scope if wide else edit.lines
            if edit.path == path and first <= line <= last:
                yield edit, edit.lines[0] if wide else line

    missing = _missing(error)
    yield from ((edit, 1) for edit in edits for name in missing if edit.is_removal and edit.path.endswith(f"/{name}"))
    yield from at(error.path, error.line, False)
    for path, line in error.trail:
        yield from at(path, line, False)
    namespaces = {name for edit in edits for name in plain_name(edit.symbol)[:-1][:1]}
    in_message, on_line = set(words(error.message)), set(words(source_line)) - _COMMON
    on_line -= {name for name in namespaces if f"{name}::" in source_line}
    named = [edit for edit in edits if edit.bare_name in on_line or edit.names & on_line & in_message]
    best = max(named, key=lambda edit: _closeness(edit, in_message, on_line), default=None)
    if best and _closeness(best, in_message, on_line) > 1:
        yield best, best.lines[0]
    yield from at(error.path, error.line, True)
    for path, line in error.trail[:3]:
        yield from at(path, line, True)
    # nvcc's "too many arguments in function call" names nothing.
    if best and len({edit.symbol for edit in named}) == 1:
        yield (best, best.lines[0])


def _closeness(edit: CodeEdit, in_message: set[str], on_line: set[str]) -> int:
    """Score an edit as the error's cause. A declaration that the line uses and the error names scores highest."""
    owners = set(plain_name(edit.symbol)[1:-1])
    name = (edit.bare_name in on_line) + (edit.bare_name in in_message)
    return name**2 + len(owners & (in_message | on_line)) + 2 * bool(edit.names & on_line & in_message)


def _line_of(error: Diagnostic, *trees: Tree) -> str:
    for tree in trees:
        if error.path in tree.blobs:
            return Header(tree.text(error.path)).line(error.line)
    return ""
