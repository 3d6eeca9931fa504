"""The audit of one text file: which of a side's edits the merge lacks, and what may explain each."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.declarators import Declares
from forksync.cxx.diff import Edit, anchored_diff, touch
from forksync.cxx.directives import Header
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import words
from forksync.cxx.view import macro_name
from forksync.cxx.wrappers import Wrappers
from forksync.files import decode
from forksync.merge.hunks import split_lines
from forksync.merge.outcome import excerpt, shown
from forksync.merge.resolvers import copyright, whitespace
from forksync.merge.trial.store import as_bytes
from forksync.merge.uptake import Uptake, uptakes


@dataclass(frozen=True)
class KeyedText:
    """A file's non-empty lines, each with a key that ignores what resolvers change: blanks, years and wrappers."""

    keys: Sequence[str]
    lines: Sequence[str]
    numbers: Sequence[int]

    @staticmethod
    def of(text: str, wrappers: Wrappers | None, macros: frozenset[str]) -> "KeyedText":
        """Compute the keys of a text. `wrappers` is None for a file that is not C++."""
        rows = [(number, line) for number, line in enumerate(split_lines(text), 1) if line.strip()]
        exact = whitespace.lines_with_telling_blanks(text, macros) if wrappers else frozenset()
        keys = [_key(line, wrappers, line in exact) for _, line in rows]
        return KeyedText(keys, [line for _, line in rows], [number for number, _ in rows])

    @functools.cached_property
    def counts(self) -> Counter[str]:
        return Counter(self.keys)

    def symbols(self, rows: range) -> Iterator[str]:
        """Yield the outermost declaration that starts within the rows, or else the innermost, for each row of code."""
        header = self._outline.header
        for line in (row + 1 for row in rows if header.line(row + 1)):
            start, node = header.span_of(line)[0], self._outline.at_end_of(line)
            macros = (macro_name(one) for one in header.directives if one.start <= start < one.end)
            nodes = [outer for outer in node.ancestry() if outer.kind is not Declares.NAMESPACE] if node else []
            nodes = [outer for outer in nodes if header.line_of(outer.start) - 1 in rows][-1:] or nodes
            if not nodes:
                yield next(macros, "")
            elif len({other.head for other in self._outline.functions if other.symbol == nodes[0].symbol}) > 1:
                yield f"{nodes[0].symbol} (one overload)"  # a finding's symbol does not tell which
            else:
                yield nodes[0].symbol

    @functools.cached_property
    def _outline(self) -> Outline:
        return Outline(Header(decode(as_bytes("".join(self.lines)))))


@functools.lru_cache(maxsize=1 << 16)
def _key(line: str, wrappers: Wrappers | None, blanks_count: bool) -> str:
    line = copyright.without_years(line)
    if wrappers is None:
        return line.rstrip()
    return whitespace.without_blanks(wrappers.map_back(line), blanks_count)


@dataclass(frozen=True, kw_only=True)
class LineAudit:
    """Questions about one side's edits of a text file. `older` is the file at git's merge base."""

    is_forks: bool
    older: KeyedText
    newer: KeyedText
    other: KeyedText
    result: KeyedText
    upstreams: Callable[[], Sequence[KeyedText]]
    """Reads the file as each upstream commit since the merge base has it."""
    forks: Callable[[], Sequence[KeyedText]]

    @functools.cached_property
    def _others_edits(self) -> list[Edit]:
        return anchored_diff(self.older.keys, self.other.keys)

    def is_absent(self, uptake: Uptake) -> bool:
        """Whether the merge lacks the edit. A diff can misplace a common line, so whole-file counts must agree."""
        older, newer, other, result = (text.counts for text in (self.older, self.newer, self.other, self.result))
        moved = (older[line] == newer[line] == 1 for line in uptake.lacking + uptake.lingering)
        too_few = (result[line] < newer[line] - max(0, older[line] - other[line]) for line in uptake.lacking)
        too_many = (result[line] > newer[line] + max(0, other[line] - older[line]) for line in uptake.lingering)
        return any(moved) or any(too_few) or any(too_many)

    def is_from_upstream(self, uptake: Uptake) -> bool:
        """Whether the fork only had an earlier text of upstream's here, which the target has changed again."""
        older, pasts = self.older.counts, [text.counts for text in self.upstreams()]
        came = all(any(past[line] > older[line] for past in pasts) for line in uptake.lacking)
        went = all(any(past[line] < older[line] for past in pasts) for line in uptake.lingering)
        return (came and went) or self._is_in(self.upstreams(), uptake)

    def is_contested(self, uptake: Uptake, disputed: str) -> bool:
        """Whether the edit was part of a conflict, whose text is `disputed`."""
        if self._own_edits_near(uptake):
            return True
        lines = dict(zip((*self.older.keys, *self.newer.keys), (*self.older.lines, *self.newer.lines), strict=True))
        in_conflict = set(map(str.strip, disputed.splitlines()))
        return all(shown(lines[key]).strip() in in_conflict for key in uptake.lacking + uptake.lingering)

    def was_changed_by_fork(self, uptake: Uptake) -> bool:
        """Whether the fork has its own text at this place, or once had upstream's and changed it."""
        return self._own_edits_near(uptake) or self._is_in(self.forks(), uptake)

    def is_rewritten(self, uptake: Uptake) -> bool:
        """Whether the merge replaced the edit with new lines that keep at least half of its names."""
        known = (self.older, self.newer, self.other)
        fresh = [line for line in uptake.instead if all(line not in text.counts for text in known)]
        names, kept = (set(words(" ".join(lines))) for lines in (uptake.lacking, uptake.instead))
        return bool(fresh) and not uptake.is_untouched and 2 * len(names & kept) >= len(names)

    def _own_edits_near(self, uptake: Uptake) -> bool:
        """Whether the other side edited this place, other than by taking an earlier text of upstream's."""
        near = [edit for edit in self._others_edits if touch(edit.old, uptake.edit.old)]
        taken = {(edit.old, tuple(text.keys[edit.new.start : edit.new.stop])) for text, edit in self._upstreams_edits}
        return any((edit.old, tuple(self.other.keys[edit.new.start : edit.new.stop])) not in taken for edit in near)

    @functools.cached_property
    def _upstreams_edits(self) -> list[tuple[KeyedText, Edit]]:
        if self.is_forks:
            return []
        return [(text, edit) for text in self.upstreams() for edit in anchored_diff(self.older.keys, text.keys)]

    def _is_in(self, versions: Sequence[KeyedText], uptake: Uptake) -> bool:
        had = (had for version in versions for had in self._uptakes(tuple(version.keys)))
        return any(earlier.edit == uptake.edit and earlier.is_whole for earlier in had)

    @functools.cached_property
    def _uptakes(self) -> Callable[[tuple[str, ...]], list[Uptake]]:
        return functools.cache(lambda version: uptakes(self.older.keys, self.newer.keys, version))

    def symbols(self, edit: Edit) -> tuple[str, ...]:
        return tuple(sorted({*self.older.symbols(edit.old), *self.newer.symbols(edit.new)}))

    def as_diff(self, edit: Edit) -> str:
        removed = (f"-{self.older.lines[index].rstrip()}\n" for index in edit.old)
        added = (f"+{self.newer.lines[index].rstrip()}\n" for index in edit.new)
        return excerpt((*removed, *added))
