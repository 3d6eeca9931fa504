"""Finds stale twins: upstream changed a function, and the fork's version for another backend did not follow."""

from collections.abc import Iterator
from dataclasses import dataclass

from forksync.cxx.diff import diff
from forksync.cxx.directives import BRANCHES, TOP, Header
from forksync.cxx.outline import Node
from forksync.cxx.tokens import tokenize
from forksync.merge.lacking.code import Code
from forksync.merge.semantic.versions import MergeVersions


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


def stale_twins(versions: MergeVersions) -> Iterator[StaleTwin]:
    for path in versions.own_files:
        if (
            path in versions.fork
            and path in versions.base
            and versions.target.get(path) not in (None, versions.base[path])
        ):
            yield from _stale_in(versions, path)


def _stale_in(versions: MergeVersions, path: str) -> Iterator[StaleTwin]:
    base, target, merged = (versions.parsed(side, path) for side in (versions.base, versions.target, versions.merged))
    header = merged.header
    forks_branches = {
        at
        for at, directive in enumerate(header.directives)
        if directive.name in BRANCHES and versions.is_own(path, directive.line)
    }
    if not forks_branches:
        return
    for old, new in _changed(base, target):
        theirs = target.outline.lines(new)

        def upstream_lines(function: Node, theirs: range = theirs) -> int:
            return sum(
                versions.line_in(versions.target, path, line) in theirs for line in merged.outline.lines(function)
            )

        original = max(merged.named(new.symbol), key=upstream_lines, default=None)
        if original is None:
            continue
        lines = merged.outline.lines(original)
        places = list(_twins_inside(versions, path, header, forks_branches, lines))
        if _is_guarded_by_fork(header, forks_branches, lines.start):
            places += _twins_beside(versions, path, original)
        if places:
            before = list(map(base.header.line, base.outline.lines(old)))
            edits = diff(before, list(map(target.header.line, theirs)))
            gone = [before[at] for edit in edits for at in edit.old]
            come = [theirs[at] for edit in edits for at in edit.new if target.header.line(theirs[at])]
            yield StaleTwin(
                symbol=new.symbol,
                path=places[0][0],
                line=places[0][1],
                upstream_path=path,
                changed_line=come[0] if come else 0,
                before="\n".join(filter(None, gone)),
                after="\n".join(map(target.header.line, come)),
            )


def _changed(base: Code, target: Code) -> Iterator[tuple[Node, Node]]:
    """Yield each function that upstream changed, after its likeliest earlier form."""
    kept = set(map(base.spelling, base.functions)) & set(map(target.spelling, target.functions))
    for function, rows in target.functions.items():
        if target.spelling(function) not in kept:
            earlier = (node for node in base.named(function.symbol) if base.spelling(node) not in kept)
            if old := base.closest(earlier, target.telling(rows)):
                yield old, function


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
    versions: MergeVersions, path: str, header: Header, forks_branches: set[int], function: range
) -> Iterator[tuple[str, int]]:
    """Yield the fork's `#if` branches inside the function that stayed as they were while a sibling changed."""
    lines = [line for line in function if header.line(line)[:1] not in ("", "#")]
    around = {line: _around(header, line) for line in lines}
    touched = {
        branch
        for line in function[1:]
        if _is_touched(versions, path, header, line)
        for branch in _around(header, line - header.line(line).startswith("#"))
        if header.directives[branch].line > function.start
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


def _twins_beside(versions: MergeVersions, path: str, original: Node) -> Iterator[tuple[str, int]]:
    """Yield the fork's own definitions of the same function that the merge left unchanged."""
    target, header = versions.parsed(versions.target, path), versions.parsed(versions.merged, path).header
    theirs, its_branch = set(map(target.spelling, target.functions)), header.branch_at(header.line_of(original.start))
    holders = versions.own_names.get(original.symbol.rpartition("::")[2], ())
    for where in (path, *(other for other in holders if other not in versions.target and other in versions.fork)):
        merged, fork = versions.parsed(versions.merged, where), versions.parsed(versions.fork, where)
        unchanged = set(map(fork.spelling, fork.named(original.symbol))) - theirs
        for function in merged.named(original.symbol):
            line = merged.header.line_of(function.start)
            if merged.spelling(function) in unchanged and (where != path or header.branch_at(line) != its_branch):
                yield where, line
