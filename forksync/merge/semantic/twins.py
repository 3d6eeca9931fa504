"""Finds stale twins: upstream changed a function, and the fork's version for another backend did not follow."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import diff
from forksync.cxx.directives import BRANCHES, TOP, Header
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import Tokens, tokenize
from forksync.merge.semantic.versions import MergeVersions


@dataclass(frozen=True)
class Definition:
    """A definition, with its first and last line."""

    symbol: str
    first: int
    last: int
    tokens: Tokens


@dataclass(frozen=True, kw_only=True)
class StaleTwin:
    """The fork's version of a function, and the change that upstream made to its own."""

    symbol: str
    path: str
    line: int
    upstream_path: str
    changed_line: int
    """The first line that upstream added, numbered as in its file, or 0 if it only removed lines."""
    before: str
    after: str


@functools.lru_cache(maxsize=2048)
def _definitions(outline: Outline) -> list[Definition]:
    return [
        Definition(node.symbol, lines[0], lines[-1], tokenize(outline.header.code[node.start : node.end]))
        for node in outline.functions
        if (lines := outline.lines(node))
    ]


def stale_twins(versions: MergeVersions) -> Iterator[StaleTwin]:
    for path in versions.own_files:
        if (
            path not in versions.base
            or path not in versions.fork
            or versions.base[path] == versions.target.get(path, versions.base[path])
        ):
            continue
        outline = versions.outline(versions.merged, path)
        forks_branches = {
            at
            for at, directive in enumerate(outline.header.directives)
            if directive.name in BRANCHES and versions.is_own(path, directive.line)
        }
        if not forks_branches:
            continue
        header, merged = outline.header, _definitions(outline)
        for old, new in _changed(versions, path):
            namesakes = [function for function in merged if function.symbol == new.symbol]
            if not namesakes:
                continue
            original = max(namesakes, key=lambda function: _upstream_lines(versions, path, function, new))
            before, after, changed = _difference(versions, path, old, new)
            places = [*_twins_inside(versions, path, header, forks_branches, original)]
            if _is_guarded_by_fork(header, forks_branches, original.first):
                places += _twins_beside(versions, path, original)
            for where, line in places[:1]:
                yield StaleTwin(
                    symbol=new.symbol,
                    path=where,
                    line=line,
                    upstream_path=path,
                    changed_line=changed,
                    before=before,
                    after=after,
                )


def _changed(versions: MergeVersions, path: str) -> Iterator[tuple[Definition, Definition]]:
    """Each function that upstream changed, with its likeliest earlier form."""
    old, new = (_definitions(versions.outline(version, path)) for version in (versions.base, versions.target))
    kept = {function.tokens for function in old} & {function.tokens for function in new}
    for function in new:
        earlier = [before for before in old if before.symbol == function.symbol and before.tokens not in kept]
        if earlier and function.tokens not in kept:
            yield max(earlier, key=lambda before: len(set(before.tokens) & set(function.tokens))), function


def _upstream_lines(versions: MergeVersions, path: str, function: Definition, theirs: Definition) -> int:
    lines = (versions.line_in(versions.target, path, line) or 0 for line in range(function.first, function.last + 1))
    return sum(theirs.first <= line <= theirs.last for line in lines)


def _chain(header: Header, branch: int) -> list[int]:
    """Return all branches of the `#if` that `branch` belongs to."""
    opening = header.index_of(header.chain(header.directives[branch])[-1])
    return [at for at in (opening, *header.rest_of_chain(opening)) if header.directives[at].name in BRANCHES]


def _around(header: Header, line: int) -> list[int]:
    """The branches that hold a line, innermost first."""
    branches = [header.branch_at(line)]
    while branches[-1] != TOP:
        branches.append(header.directives[branches[-1]].within)
    return branches[:-1]


def _is_guarded_by_fork(header: Header, forks_branches: set[int], line: int) -> bool:
    """Whether a condition of the fork's decides if this line is compiled."""
    return any(forks_branches.intersection(_chain(header, branch)) for branch in _around(header, line))


def _twins_inside(
    versions: MergeVersions, path: str, header: Header, forks_branches: set[int], function: Definition
) -> Iterator[tuple[str, int]]:
    """Yield the fork's `#if` branches inside the function that stayed as they were while a sibling changed."""
    lines = [line for line in range(function.first, function.last + 1) if header.line(line)[:1] not in ("", "#")]
    around = {line: _around(header, line) for line in lines}
    touched = {
        branch
        for line in range(function.first + 1, function.last + 1)
        if _is_touched(versions, path, header, line)
        for branch in _around(header, line - header.line(line).startswith("#"))
        if header.directives[branch].line > function.first
    }
    for branch in sorted(touched):
        if forks_branches.intersection(_chain(header, branch)):
            for sibling in _chain(header, branch):
                code = [line for line in lines if sibling in around[line]]
                if (
                    sibling not in touched
                    and code
                    and 2 * sum(versions.is_own(path, line) for line in code) >= len(code)
                ):
                    yield path, code[0]


def _is_touched(versions: MergeVersions, path: str, header: Header, line: int) -> bool:
    """Whether the merge changed this line, or removed code just above it."""
    ours = versions.outline(versions.fork, path).header
    was, above = (versions.line_in(versions.fork, path, number) for number in (line, line - 1))
    if was is None:
        # The line that stood here may differ only in a comment.
        is_same = above is not None and tokenize(header.line(line)) == tokenize(ours.line(above + 1))
        return bool(header.line(line)) and not is_same
    return above is not None and any(ours.line(number) for number in range(above + 1, was))


def _twins_beside(versions: MergeVersions, path: str, original: Definition) -> Iterator[tuple[str, int]]:
    """Yield the fork's own definitions of the same function that the merge left unchanged."""
    name = original.symbol.rpartition("::")[2]
    theirs = {function.tokens for function in _definitions(versions.outline(versions.target, path))}
    others = (
        other for other in versions.own_names.get(name, ()) if other not in versions.target and other in versions.fork
    )
    for where in (path, *others):
        outline = versions.outline(versions.merged, where)
        header, functions = outline.header, _definitions(outline)
        unchanged = {function.tokens for function in _definitions(versions.outline(versions.fork, where))}
        for function in functions:
            apart = where != path or header.branch_at(function.first) != header.branch_at(original.first)
            plain = tokenize(versions.blobs.wrappers.map_back(" ".join(function.tokens)))
            if function.symbol == original.symbol and apart and function.tokens in unchanged and plain not in theirs:
                yield where, function.first


def _difference(versions: MergeVersions, path: str, old: Definition, new: Definition) -> tuple[str, str, int]:
    """Return the lines that upstream removed, the lines that it added, and the number of the first added one."""

    def rows(version: Mapping[str, str], function: Definition) -> Sequence[str]:
        header = versions.outline(version, path).header
        return [header.line(line) for line in range(function.first, function.last + 1)]

    before, after = rows(versions.base, old), rows(versions.target, new)
    edits = diff(before, after)
    gone = [before[at] for edit in edits for at in edit.old if before[at]]
    come = [at for edit in edits for at in edit.new if after[at]]
    return "\n".join(gone), "\n".join(after[at] for at in come), new.first + come[0] if come else 0
