"""Finds the fork's own headers and functions that began as copies of upstream's."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.diff import likeness
from forksync.cxx.outline import Node
from forksync.merge.lacking.code import Code, Codes
from forksync.merge.lacking.commits import Commit
from forksync.trees.repository import TreeEntry
from forksync.trees.tree import is_source_file

# The least that a copy shares with its original: distinct lines, and their share of the copy's.
HEADER_LINES, _HEADER_SHARE = 8, 0.4
_FUNCTION_LINES, _FUNCTION_SHARE = 4, 0.6
# A line that so many headers have is an idiom.
_COMMON = 40
_CANDIDATES = 4


@dataclass(frozen=True)
class Birth:
    """The commit that added one of the fork's files, and what it held then."""

    commit: str
    entry: TreeEntry | None


@dataclass(frozen=True)
class Copy:
    path: str
    original: str
    similarity: float
    lines: int
    functions: tuple[Node, Node] | None = None
    """The copied function and its original in base, or None if the whole header is the copy."""


def births(commits: Sequence[Commit]) -> dict[str, Birth]:
    """Map each file, by its latest name, to the commit that added it."""
    born: dict[str, Birth] = {}
    for commit in commits:
        for change in commit.changes:
            if change.new and change.new != change.old:
                born[change.new] = born.get(change.old or "", Birth(commit.id, change.new_entry))
    return born


class Originals:
    """Finds the originals of the fork's copies, through an index of base's headers by line."""

    def __init__(
        self, codes: Codes, base: Mapping[str, TreeEntry], fork: Mapping[str, TreeEntry], born: Mapping[str, Birth]
    ):
        self._codes, self._born = codes, born
        self._base = {path: entry for path, entry in base.items() if is_source_file(path)}
        self._changed = {
            path: entry for path, entry in fork.items() if is_source_file(path) and entry != base.get(path)
        }
        codes.store.load([*self._base.values(), *self._changed.values()])
        codes.store.load(born[path].entry for path in self._changed if path in born)
        wanted = {row for path in self._changed for version in self._versions(path) for row in version.rows}
        self._holders: dict[str, list[str]] = {}
        for path, entry in self._base.items():
            for row in wanted.intersection(codes.of(entry).rows):
                self._holders.setdefault(row, []).append(path)

    def copies(self) -> Iterator[Copy]:
        for path in sorted(self._changed):
            whole = None if path in self._base else self._header(path)
            yield from filter(None, [whole])
            for function in self._own_functions(path):
                yield from filter(None, [self._function(path, function, whole)])

    def _versions(self, path: str) -> list[Code]:
        """Return the file as it is now and as first added, since a copy may have drifted beyond recognition."""
        first = [self._born[path].entry] if path in self._born and path not in self._base else []
        return [self._codes.of(entry) for entry in (self._changed[path], *first)]

    def _header(self, path: str) -> Copy | None:
        versions = [version.telling() for version in self._versions(path)]
        for rows in versions:
            for original in self._candidates(path, rows)[:1]:
                theirs = self._codes.of(self._base[original]).telling()
                if len(rows & theirs) >= max(HEADER_LINES, _HEADER_SHARE * len(rows)):
                    return Copy(path, original, len(versions[0] & theirs) / max(len(versions[0]), 1), len(rows))
        return None

    def _own_functions(self, path: str) -> list[Node]:
        """Return the file's functions whose names base's version of the file does not define."""
        ours, theirs = self._codes.of(self._changed[path]), self._codes.of(self._base.get(path))
        if len(ours.rows) - len(theirs.rows) < _FUNCTION_LINES:
            return []
        known = {function.symbol for function in theirs.functions}
        return [function for function in ours.functions if function.symbol not in known]

    def _function(self, path: str, function: Node, whole: Copy | None) -> Copy | None:
        """Find a function's original, first in the original of its header: upstream has many near-duplicates."""
        ours = self._codes.of(self._changed[path])
        rows = ours.telling(ours.functions[function])
        if len(self._rare(rows)) < _FUNCTION_LINES - 1:
            return None
        for originals in ([whole.original] if whole else [], self._candidates(path, rows)):
            fits = [fit for original in originals if (fit := self._fit(original, function, rows))]
            if fits:
                share, _, original, theirs = max(fits, key=lambda fit: fit[:2])
                return Copy(path, original, share, len(rows), (function, theirs))
        return None

    def _fit(self, original: str, function: Node, rows: set[str]) -> tuple[float, bool, str, Node] | None:
        code, fits = self._codes.of(self._base[original]), []
        for theirs, span in code.functions.items():
            others = code.telling(span)
            shared, most = len(rows & others), max(len(rows), len(others))
            if shared >= max(_FUNCTION_LINES, _FUNCTION_SHARE * most):
                fits.append((shared / most, theirs.name == function.name, original, theirs))
        return max(fits, key=lambda fit: fit[:2], default=None)

    def _rare(self, rows: set[str]) -> list[str]:
        return [row for row in rows if 0 < len(self._holders.get(row, ())) < _COMMON]

    def _candidates(self, path: str, rows: set[str]) -> list[str]:
        """Return base's headers that have the most of these rows. Ties go to the path most like `path`."""
        counts = Counter(holder for row in self._rare(rows) for holder in self._holders[row])
        most = max(counts.values(), default=0)
        near = [holder for holder, count in counts.items() if count >= max(_FUNCTION_LINES - 1, 0.8 * most)]
        return sorted(near, key=lambda holder: (-counts[holder], -likeness(path, holder), holder))[:_CANDIDATES]
