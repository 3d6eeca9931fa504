"""One version of a C++ file, in the form in which lines are compared."""

import functools
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from forksync.cxx.diff import Edit, anchored_diff, kept, part
from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import tokenize, words
from forksync.cxx.wrappers import Wrappers
from forksync.files import decode
from forksync.merge.trial.store import Store, as_bytes
from forksync.trees.repository import TreeEntry

_SAYS_NOTHING = frozenset(("else", "public", "private", "protected", "return", "break", "continue", "endif", "do"))


class Code:
    """A C++ file whose `rows` are its non-empty lines of code, without comments or blanks, and with wrappers undone."""

    def __init__(self, text: str, wrappers: Wrappers) -> None:
        self.text, self.header = text, Header(decode(as_bytes(text)))
        lines = ["".join(line.split()) for line in wrappers.map_back(self.header.code).split("\n")]
        self.numbers = [number for number, line in enumerate(lines, 1) if line]
        self.rows = [line for line in lines if line]

    @functools.cached_property
    def outline(self) -> Outline:
        return Outline(self.header)

    @functools.cached_property
    def functions(self) -> dict[Node, range]:
        """The definitions, each with its rows."""
        return {node: self.rows_of(node) for node in self.outline.functions}

    def rows_of(self, node: Node) -> range:
        first, last = self.header.line_of(node.start), self.header.line_of(node.end)
        return range(bisect_left(self.numbers, first), bisect_left(self.numbers, last + 1))

    def spelling(self, function: Node) -> str:
        """Return a function's text in a form that line breaks, blanks and wrappers do not change."""
        return "".join(part(self.rows, self.functions[function]))

    def closest(self, candidates: Iterable[Node], model: set[str]) -> Node | None:
        """Choose the function whose distinctive rows are most like `model`, as among the overloads of a name."""
        return min(candidates, key=lambda node: len(model ^ self.telling(self.functions[node])), default=None)

    def named(self, symbol: str) -> list[Node]:
        return [node for node in self.functions if node.symbol == symbol]

    def node_at(self, row: int) -> Node | None:
        """The innermost declaration that has the row's first token."""
        return self.outline.at_start_of(self.numbers[row])

    def telling(self, rows: Iterable[int] | None = None) -> set[str]:
        """Return the distinctive rows: those that are not a directive, a `namespace`, punctuation or a bare keyword."""
        return set(filter(is_telling, self.rows if rows is None else (self.rows[row] for row in rows)))

    def tokens(self, rows: range) -> Sequence[str]:
        return tokenize("\n".join(self.header.line(self.numbers[row]) for row in rows))


class Codes:
    """A cache of `Code` objects, so that a blob is not read and parsed again."""

    def __init__(self, store: Store, wrappers: Wrappers) -> None:
        self.store, self._wrappers = store, wrappers
        self.of = functools.lru_cache(maxsize=512)(self._read)

    def _read(self, entry: TreeEntry | None) -> Code:
        return Code((entry and self.store.text(entry)) or "", self._wrappers)


@functools.lru_cache(maxsize=1 << 16)
def is_telling(row: str) -> bool:
    return not row.startswith(("#", "namespace")) and not _SAYS_NOTHING.issuperset(words(row))


def code_edits(before: Code, after: Code) -> list[Edit]:
    """Return the edits from `before` to `after`, leaving out those that only move line breaks."""
    edits = anchored_diff(before.rows, after.rows)
    return [edit for edit in edits if before.tokens(edit.old) != after.tokens(edit.new)]


def aligned(old: Code, old_rows: range, new: Code, new_rows: range) -> dict[int, int]:
    """Map each of `old_rows` that is unchanged in `new` to its index among `new.rows`."""
    edits = anchored_diff(part(old.rows, old_rows), part(new.rows, new_rows))
    return {old_rows[was]: new_rows[now] for was, now in kept(edits, len(old_rows)).items()}


def with_moved(places: Mapping[int, int], old: Code, new: Code) -> dict[int, int]:
    """Extend `places` with rows that moved within a function, if each version of it has the row exactly once."""

    def loose(code: Code, taken: Container[int]) -> dict[tuple[str, str], int]:
        rows = [(node.name, code.rows[row], row) for node, span in code.functions.items() for row in span]
        counts = Counter(row[:2] for row in rows)
        return {(name, text): row for name, text, row in rows if counts[name, text] == 1 and row not in taken}

    ours, theirs = loose(old, places), loose(new, set(places.values()))
    return {**places, **{row: theirs[key] for key, row in ours.items() if key in theirs and is_telling(key[1])}}
