"""Tells from their text which branches of a header a change edits, and which others it may break."""

from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.declarators import Declares
from forksync.cxx.directives import BRANCHES, TOP, Directive, Header
from forksync.cxx.outline import Node, outline_of
from forksync.cxx.tokens import words
from forksync.cxx.view import macro_name

Tests = tuple[str, ...]


def branch_texts(header: Header) -> dict[int, tuple[Tests, str]]:
    """Map each branch to the tests that decide it and to its code. An `#error` does not count as code."""
    pieces: dict[int, list[str]] = {TOP: []}
    position, branch = 0, TOP
    for index, directive in enumerate(header.directives):
        pieces[branch] += header.code[position : directive.start].split()
        if directive.name not in (*BRANCHES, "endif", "error"):
            pieces[branch] += f"#{directive.name} {directive.rest}".split()
        position, branch = directive.end, index if directive.name in BRANCHES else directive.within
        pieces.setdefault(branch, [])
    pieces[branch] += header.code[position:].split()
    return {index: (_tests(header, index), " ".join(code)) for index, code in pieces.items()}


def redeclared_names(old: Mapping[str, Header], new: Mapping[str, Header], paths: Sequence[str]) -> set[str]:
    """Return the names that these headers declare or define in another way now, or under other conditions."""
    names = set()
    for path in paths:
        before, after = (set(_declarations(side[path])) if path in side else set() for side in (old, new))
        names |= {name for name, _, _ in before ^ after}
    return names


def branches_in_edited_functions(old: Header, new: Header) -> Iterator[int]:
    """Yield the branches that lie in a function with other text, and so may have lost a local name."""
    known = {_text(old, node) for node in outline_of(old).functions}
    for node in outline_of(new).functions:
        inside = [index for index, line in enumerate(new.directives) if node.start < line.start < node.end]
        if inside and _text(new, node) not in known:
            yield from inside


def _declarations(header: Header) -> Iterator[tuple[str, Tests, str]]:
    for directive in header.directives:
        if name := macro_name(directive):
            yield name, _tests(header, directive.within), " ".join(directive.rest.split())
    for node in outline_of(header).nodes:
        if node.kind is Declares.NAMESPACE:
            continue
        text = " ".join(node.head) if node.kind in (Declares.FUNCTION, Declares.CLASS) else _text(header, node)
        names = words(text) if node.kind is Declares.ENUM else words(node.name.partition("<")[0])[-1:]
        tests = _tests(header, header.branch_at(header.line_of(node.start)))
        yield from ((name, tests, f"{node.symbol} {text}") for name in names)


def _text(header: Header, node: Node) -> str:
    return " ".join(header.code[node.start : node.end].split())


def _tests(header: Header, branch: int) -> Tests:
    inside = Directive("", "", 0, 0, 0, branch)
    return tuple(f"{test.name} {' '.join(test.rest.split())}" for test in header.tests(inside))
