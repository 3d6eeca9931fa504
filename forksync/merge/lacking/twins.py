"""Each copy of upstream's code in the fork, with the later changes of its original that it lacks."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence

from forksync.cxx.diff import Edit
from forksync.cxx.outline import Node
from forksync.merge.lacking.code import Code, Codes, aligned, code_edits, is_telling, with_moved
from forksync.merge.lacking.commits import Commit, read_commits
from forksync.merge.lacking.drift import Drift, MissedEdit
from forksync.merge.lacking.originals import HEADER_LINES, Birth, Copy, Originals, births
from forksync.merge.outcome import shown
from forksync.merge.report.result import Missed, Twin
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.store import PathChange
from forksync.trees.tree import is_source_file

_BLAMED = re.compile(r"^([0-9a-f]{40,64}) \d+ (\d+).*?^committer-time (\d+)(.*?)^\t", re.MULTILINE | re.DOTALL)


def find_twins(merger: Merger, codes: Codes, head: str) -> list[Twin]:
    store, ancestry = merger.store, merger.ancestry
    base, theirs = store.files(ancestry.base), store.files(head)
    # A header that upstream has added since is upstream's, though base lacks it.
    fork = {path: entry for path, entry in merger.fork_files.items() if path in base or path not in theirs}
    own = sorted({path.partition("/")[0] for path in fork if path not in base and is_source_file(path)})
    born = births(read_commits(store, [ancestry.fork, f"^{head}"], own, renames=True)) if own else {}
    pairs: dict[tuple[str, str], list[Copy]] = {}
    for copy in Originals(codes, base, fork, born).copies():
        pairs.setdefault((copy.path, copy.original), []).append(copy)
    originals = sorted({original for _, original in pairs})
    renamed = {change.old: change.new for change in store.changes(ancestry.base, head) if change.is_rename}
    names = [*originals, *filter(None, map(renamed.get, originals))]
    history = read_commits(store, [head], names, renames=True) if pairs else []
    twins = []
    for (path, original), copies in pairs.items():
        steps = [
            (commit, change)
            for commit in history
            for change in commit.changes
            if change.path in (original, renamed.get(original)) and change.new
        ]
        twins.append(_CopyHistory(merger, codes, copies, steps).twin(born.get(path) if path not in base else None))
    # Short functions are often alike without being copies.
    sizes = {key: max(copy.lines for copy in copies) for key, copies in pairs.items()}
    twins = [twin for twin, size in zip(twins, sizes.values(), strict=True) if twin.missed or size >= HEADER_LINES]
    return sorted(twins, key=lambda twin: (not twin.missed, bool(twin.functions), -twin.similarity, twin.path))


class _CopyHistory:
    """A file of the fork, and the history of one header from which it has copied."""

    def __init__(
        self, merger: Merger, codes: Codes, copies: Sequence[Copy], steps: Sequence[tuple[Commit, PathChange]]
    ):
        self._merger, self._codes, self._copies, self._steps = merger, codes, copies, steps
        self._path, self._original = copies[0].path, copies[0].original
        self._later: dict[str | None, Sequence[tuple[Commit, PathChange]]] = {}
        self._copy = codes.of(merger.fork_files[self._path])
        codes.store.load(entry for _, change in steps for entry in (change.old_entry, change.new_entry))

    def twin(self, birth: Birth | None) -> Twin:
        functions = [copy.functions[0].symbol for copy in self._copies if copy.functions]
        is_whole = len(functions) < len(self._copies)
        missed: dict[tuple[int, str], Missed] = {}
        for commit, change in self._since(birth.commit) if birth else self._steps[1:]:
            for item in self._missed(commit, change):  # two branches may have made the same change
                missed.setdefault((item.line, item.change), item)
        return Twin(
            path=shown(self._path),
            upstream_path=shown(self._original),
            similarity=round(self._copies[0].similarity if is_whole else max(c.similarity for c in self._copies), 2),
            functions=() if is_whole else tuple(dict.fromkeys(map(shown, functions))),
            missed=tuple(reversed(missed.values())),
        )

    def _since(self, commit: str | None) -> Sequence[tuple[Commit, PathChange]]:
        """Return upstream's changes after the version the fork had at `commit`. Earlier ones were skipped by choice."""
        if commit not in self._later:
            repository = self._codes.store.repository
            entry = repository.entries(commit, [self._original]).get(self._original) if commit else None
            # Where the fork did not keep the original, the copy itself shows which version it was made from.
            model = (self._codes.of(entry) if entry else self._copy).telling()
            distances = [len(model ^ self._codes.of(change.new_entry).telling()) for _, change in self._steps]
            self._later[commit] = self._steps[distances.index(min(distances)) + 1 :] if distances else ()
        return self._later[commit]

    def _copied_in(self, node: Node | None, shared: Collection[int]) -> str | None:
        """Estimate the commit that copied a declaration: the median by date of those that wrote its shared lines."""
        copy = self._copy
        rows = (row for row in (copy.rows_of(node) if node else shared) if row in shared and is_telling(copy.rows[row]))
        authors = sorted(self._authors[line] for row in rows if (line := copy.numbers[row]) in self._authors)
        return authors[(len(authors) - 1) // 2][1] if authors else None

    @functools.cached_property
    def _authors(self) -> dict[int, tuple[int, str]]:
        """The time and the commit of each line that the fork wrote."""
        ancestry, options = self._merger.ancestry, ("--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file")
        blame = self._codes.store.repository.attempt(
            "blame", *options, ancestry.fork, f"^{ancestry.base}", "--", self._path
        )
        return {
            int(line): (int(seconds), commit)
            for commit, line, seconds, rest in _BLAMED.findall(blame.text)
            if "\nboundary\n" not in rest
        }

    def _missed(self, commit: Commit, change: PathChange) -> Iterator[Missed]:
        before, after = map(self._codes.of, (change.old_entry, change.new_entry))
        edits = [edit for edit in code_edits(before, after) if not self._is_undone(before, after, edit)]
        if not edits:
            return
        found: list[tuple[Drift, Node | None, list[MissedEdit]]] = []
        for span, rows in self._regions(before):
            places = with_moved(aligned(before, span, self._copy, rows), before, self._copy)
            drift = Drift(before, after, self._copy, places)
            inside = [edit for edit in edits if span.start <= edit.old.start and edit.old.stop <= span.stop]
            groups: dict[Node | None, list[MissedEdit]] = {}
            for gap in filter(None, map(drift.gap, inside)):
                groups.setdefault(drift.declaration(gap), []).append(gap)
                edits.remove(gap.edit)
            for node, gaps in groups.items():
                if (commit, change) in self._since(self._copied_in(node, set(places.values()))):
                    found.append((drift, node, sorted(gaps, key=lambda gap: gap.rows.start)))
        patched = {node.name for _, node, gaps in found if node and all(gap.applies for gap in gaps)}
        for drift, node, gaps in found:
            patch = drift.patch(self._path, gaps, self._merger.rewriter.wrapping, patched)
            yield Missed(
                commit=commit.id,
                subject=shown(commit.subject),
                line=drift.line(gaps[0]),
                symbol=shown(node.symbol) if node else "",
                change=shown(drift.change(gaps)),
                patch=patch if patch is None or shown(patch) == patch else None,
            )

    def _regions(self, before: Code) -> Iterator[tuple[range, range]]:
        """Pair each copied range of the original's rows with the copy's, whose functions may be in another order."""
        base = self._codes.of(self._codes.store.files(self._merger.ancestry.base)[self._original])
        for copy in self._copies:
            if copy.functions is None:
                yield range(len(before.rows)), range(len(self._copy.rows))
                continue
            ours, theirs = copy.functions
            if original := before.closest(before.named(theirs.symbol), base.telling(base.rows_of(theirs))):
                yield before.functions[original], self._copy.rows_of(ours)

    def _is_undone(self, before: Code, after: Code, edit: Edit) -> bool:
        """Whether upstream's head has the old lines again, between the same neighbours."""

        def passage(code: Code, rows: range) -> str:
            return "\n{}\n".format("\n".join(code.rows[max(rows.start - 1, 0) : rows.stop + 1]))

        return passage(before, edit.old) in self._latest and passage(after, edit.new) not in self._latest

    @functools.cached_property
    def _latest(self) -> str:
        return "\n{}\n".format("\n".join(self._codes.of(self._steps[-1][1].new_entry).rows))
