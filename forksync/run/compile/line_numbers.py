"""The lines whose numbers may end up in a program's code, through `__LINE__`."""

from forksync.cxx.directives import Header
from forksync.cxx.tokens import mentions
from forksync.parse.skeleton import line_macros
from forksync.trees import Tree


def moved_lines(old: Tree, new: Tree) -> frozenset[tuple[int, int]]:
    """Pair the old and new numbers of each line in an edited header that may expand `__LINE__`."""
    texts = old.read(old.blobs)
    directives = (directive for text in texts.values() if "define" in text for directive in Header(text).directives)
    macros, moved = line_macros(directives) | {"assert"}, set[tuple[int, int]]()
    edited = (path for path, blob in new.blobs.items() if old.blobs.get(path, blob) != blob)
    for path, text in new.read(edited).items():
        before, after = (_lines_that_use(macros, Header(side)) for side in (texts[path], text))
        for line in before.keys() & after.keys():
            for first, second in zip(before[line], after[line], strict=False):
                moved |= {(first + extra, second + extra) for extra in range(line.count("\n") + 1)}
    return frozenset(moved)


def _lines_that_use(macros: frozenset[str], header: Header) -> dict[str, list[int]]:
    """Map each statement that uses one of the macros to the lines where it starts, keyed by its whole text."""
    used, found = [name for name in macros if name in header.code], dict[str, list[int]]()
    for number, line in enumerate(header.lines):
        if any(mentions(line, name) for name in used):
            statement = "\n".join(map(str.strip, header.lines[number : number + 8])).partition(";")[0]
            found.setdefault(statement, []).append(number + 1)
    return found
