"""The base of a merge, from the evidence of the whole tree.

A merge takes all that its base has for merged already. The headers may show that the fork took in a later revision than
git knows of, by a squash; but a cherry-pick looks the same. So each upstream commit that git does not know to be merged
is compared with the fork, and whatever the fork lacks of it is taken out of the base again.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forksync.cxx.wrappers import Wrappers
from forksync.merge.hunks import is_crlf, split_lines, with_line_ends
from forksync.merge.releases import is_ancestor
from forksync.merge.trial.dropped import folders_of, known_folder
from forksync.merge.trial.moves import find_moves, real_changes
from forksync.merge.trial.picks import with_picks
from forksync.merge.trial.store import PathChange, Store
from forksync.merge.uptake import Uptake, undo, uptakes
from forksync.trees.base import TAKEN_PER_MISSING
from forksync.trees.picks import pending_picks
from forksync.trees.repository import TreeEntry


@dataclass(frozen=True)
class Ancestry:
    """The commits that say how the fork relates to upstream."""

    fork: str
    base: str
    """The newest upstream commit that the fork is believed to have taken in."""
    origin: str | None = None
    """The upstream commit that the fork was copied from. Set only if the two share no history."""

    def merged(self) -> list[str]:
        """The commits whose whole history the fork is known to have."""
        return [self.fork, *([self.origin] if self.origin else [])]


@dataclass(frozen=True)
class AncestorTree:
    tree: str
    caught_up: tuple[str, ...]
    """The files in which the fork lacks a change from before its base, which the merge brings in."""
    ahead: frozenset[str] = frozenset()
    """The files of `tree` that upstream added after the fork's base, so that the fork cannot have deleted them."""


class _Weight(NamedTuple):
    """How many of a commit's files the fork has taken, lacks, and has in its own form. A file may count in part."""

    taken: float = 0
    missing: float = 0
    rewritten: float = 0

    @property
    def is_taken(self) -> bool:
        return self.taken > TAKEN_PER_MISSING * self.missing + self.rewritten


def confirm_base(store: Store, ancestry: Ancestry, wrappers: Wrappers) -> str:
    """Return the newest commit, from the base backwards, whose changes the fork mostly has."""
    fork = _Descendant(store, wrappers, ancestry.base, ancestry.fork, ancestry.merged()[1:])
    confirmed = oldest = ancestry.base
    for parent, changes in _unmerged_steps(store, ancestry):
        weight, oldest = fork.weigh(parent, changes), parent
        if weight.is_taken:
            return confirmed
        # A commit that the fork neither has nor lacks, such as a new version number, shares the fate of the one before.
        if weight.missing:
            confirmed = parent
    return oldest


def merge_base(store: Store, ancestry: Ancestry, target: str, wrappers: Wrappers) -> AncestorTree:
    """Build the tree from which to merge `target`: base's, without the changes that either side lacks."""
    base, git = ancestry.base, store.repository
    files = store.files(base)
    draft: dict[str, TreeEntry | None] = dict(files)
    if (branch_point := git.merge_base(base, target)) not in (None, base):
        # Base is on a release branch. Its fixes stay unless the target has its own version of those lines.
        upstream = _Descendant(store, wrappers, base, target, [])
        for change in real_changes(store, str(branch_point), base):
            if change.old == change.new or not (change.old and change.new):
                upstream.take_out_untouched(draft, change)
    shared = dict(draft)
    _take_out_missed(store, ancestry, wrappers, draft)
    tree = store.edit(base, {path: entry for path, entry in draft.items() if entry != files.get(path)})
    # What git knows to be merged belongs in the base too: after criss-cross merges, or if it is pinned too early.
    for merged in git.attempt("merge-base", "--all", ancestry.fork, target).text.split():
        if (common := git.merge_base(base, merged)) not in (None, merged):
            tree = store.merge(str(common), tree, merged, directory_renames=False).tree
    tree = with_picks(store, tree, _kept_picks(store, ancestry, target, wrappers))
    theirs = store.files(target)
    caught_up = (path for path, entry in draft.items() if entry not in (shared.get(path), theirs.get(path)))
    return AncestorTree(tree, tuple(sorted(caught_up)))


def _kept_picks(store: Store, ancestry: Ancestry, target: str, wrappers: Wrappers) -> list[str]:
    """Return the target's commits that the fork picked and still has, so that later changes to them are merged."""
    git = store.repository
    picks = pending_picks(git, ancestry.fork, git, [ancestry.base])
    if not (picks := [commit for commit in picks if is_ancestor(git, commit, target)]):
        return []
    fork = _Descendant(store, wrappers, ancestry.base, ancestry.fork, ancestry.merged()[1:])
    return [commit for commit in picks if fork.has_all(real_changes(store, f"{commit}^", commit))]


def _take_out_missed(store: Store, ancestry: Ancestry, wrappers: Wrappers, draft: dict[str, TreeEntry | None]) -> None:
    if not (steps := list(_unmerged_steps(store, ancestry))):
        return
    fork = _Descendant(store, wrappers, ancestry.base, ancestry.fork, ancestry.merged()[1:])
    start, end = store.files(steps[-1][0]), store.files(ancestry.base)
    later_path: dict[str, str] = {}
    for parent, changes in steps:
        in_doubt = not fork.weigh(parent, changes).is_taken
        renames = {}
        for change in changes:
            path = later_path.pop(change.new, change.new) if change.new else change.path
            if change.old and change.old in fork.files and path not in fork.files and not draft.get(change.old):
                draft[change.old], draft[path], path = draft.get(path), None, change.old  # the fork lacks the rename
            if change.old:
                renames[change.old] = path
            # A change that upstream has undone itself is none, as git sees it.
            if start.get(path) != end.get(path):
                draft[path] = fork.without_missing(path, change.old_entry, draft.get(path), in_doubt)
        later_path |= renames


def _unmerged_steps(store: Store, ancestry: Ancestry) -> Iterator[tuple[str, list[PathChange]]]:
    """The commits up to base that git does not know to be merged, newest first: each one's parent and changes."""
    floor = [f"^{commit}" for commit in ancestry.merged()]
    for row in store.repository.lines("rev-list", "--first-parent", "--parents", ancestry.base, *floor):
        commit, *parents = row.split()
        if parents:
            yield parents[0], real_changes(store, parents[0], commit)


class _Descendant:
    """A commit that should have all of base's changes: the fork's head, or the target."""

    def __init__(self, store: Store, wrappers: Wrappers, base: str, commit: str, floor: Sequence[str]) -> None:
        self._store, self._wrappers = store, wrappers
        self.files, self._base_files = store.files(commit), store.files(base)
        self._folders = folders_of(self.files)
        self._folders_at = functools.lru_cache(maxsize=1)(lambda commit: folders_of(store.files(commit)))
        self._renamed = find_moves(store, base, commit).renamed
        self._lines = functools.lru_cache(maxsize=1024)(self._read_lines)
        self._history = store.history([commit], [base, *floor])

    def weigh(self, parent: str, changes: Sequence[PathChange]) -> _Weight:
        edited = [
            change for change in changes if self._entry(change.path) not in (None, self._base_files.get(change.path))
        ]
        self._store.load(
            entry for change in edited for entry in (change.old_entry, change.new_entry, self._entry(change.path))
        )
        return _Weight(*map(sum, zip(*(self._share(parent, change) for change in changes), strict=True)))

    def _share(self, parent: str, change: PathChange) -> _Weight:
        path, older, newer = change.path, change.old_entry, change.new_entry
        ours = self._entry(path)
        if change.old != path and change.old in self.files and path not in self.files:
            return _Weight(missing=1)
        if ours == newer or newer in self._past(path):
            return _Weight(taken=1)
        if ours is None:  # a file that it deleted, or a new one in a folder that it deleted, shows nothing
            is_new = older is None and path in self._base_files
            return _Weight(missing=is_new and not self._has_deleted_the_folder(parent, path))
        if ours == older:
            return _Weight(missing=1)
        if ours == self._base_files.get(path):
            return _Weight(taken=1)
        return self._share_of_lines(older, newer, ours, self._past(path))

    def _share_of_lines(
        self, older: TreeEntry | None, newer: TreeEntry | None, ours: TreeEntry, past: Sequence[TreeEntry | None]
    ) -> _Weight:
        if not (edits := self._uptakes(older, newer, ours)):
            return _Weight(rewritten=edits is None)
        absent = self._never_had([edit for edit in edits if not edit.is_whole], older, newer, past)
        missing = sum(edit.is_missing for edit in absent)
        return _Weight(*(part / len(edits) for part in (len(edits) - len(absent), missing, len(absent) - missing)))

    def has_all(self, changes: Sequence[PathChange]) -> bool:
        """Whether this commit has every one of the changes, apart from those to files that it deleted."""

        def has(change: PathChange) -> bool:
            ours = self._entry(change.path)
            if ours is None:
                return change.old is not None and change.old not in self.files
            edits = self._uptakes(change.old_entry, change.new_entry, ours) if change.new else None
            return ours == change.new_entry or (edits is not None and all(edit.is_whole for edit in edits))

        return all(map(has, changes))

    def _has_deleted_the_folder(self, parent: str, path: str) -> bool:
        folder = known_folder(path, self._folders_at(parent))
        return bool(folder) and folder not in self._folders

    def without_missing(
        self, path: str, older: TreeEntry | None, current: TreeEntry | None, in_doubt: bool
    ) -> TreeEntry | None:
        """Return `current` with the text of `older` put back wherever this commit never had the newer text.

        Where it has a third text, a merge by hand is assumed, unless that is `in_doubt`: then the conflict shows.
        """
        ours, past = self._entry(path), self._past(path)
        if current in (ours, older) or current in past:
            return current
        if ours is None:
            return current if past else older and current
        if ours == older and not past:
            return older
        if older is None or current is None:
            is_stranger = older is None and not self._resembles(current, ours)
            return older if in_doubt or is_stranger or ours == older else current
        return self._without_missing_lines(older, current, ours, past, in_doubt)

    def _without_missing_lines(
        self, older: TreeEntry, current: TreeEntry, ours: TreeEntry, past: Sequence[TreeEntry | None], in_doubt: bool
    ) -> TreeEntry:
        mode = older.mode if ours.mode == older.mode else current.mode
        if (edits := self._uptakes(older, current, ours)) is None:
            return older if ours.blob == older.blob or (in_doubt and ours.blob != current.blob) else current
        missing = [edit for edit in edits if edit.is_missing or (in_doubt and not edit.is_whole)]
        undone = TreeEntry(mode, self._undone(self._never_had(missing, older, current, past), older, current))
        return self._with_missed_line_ends(undone, older, ours)

    def _with_missed_line_ends(self, current: TreeEntry, older: TreeEntry, ours: TreeEntry) -> TreeEntry:
        """Undo upstream's conversion of line ends if this commit lacks it, which a comparison of lines cannot see."""
        text, old_text, our_text = (self._store.text(entry) or "" for entry in (current, older, ours))
        if is_crlf(our_text) == is_crlf(old_text) != is_crlf(text):
            return TreeEntry(current.mode, self._store.write(with_line_ends(text, crlf=is_crlf(old_text))))
        return current

    def take_out_untouched(self, draft: dict[str, TreeEntry | None], change: PathChange) -> None:
        """Undo the parts of a change at which this commit, and all that led to it, has the older text."""
        path, older, newer = change.path, change.old_entry, change.new_entry
        ours, past = self._entry(path), self._past(path)
        if ours == older and not past:
            draft[path] = older
        elif older and newer and ours and (edits := self._uptakes(older, newer, ours)):
            untouched = [edit for edit in edits if edit.is_untouched and edit.is_isolated and not edit.instead]
            draft[path] = TreeEntry(
                newer.mode, self._undone(self._never_had(untouched, older, newer, past), older, newer)
            )

    def _never_had(
        self, edits: list[Uptake], older: TreeEntry | None, newer: TreeEntry | None, past: Sequence[TreeEntry | None]
    ) -> list[Uptake]:
        self._store.load(past if edits else ())
        for version in filter(None, past):
            if edits:
                had = {edit.edit for edit in self._uptakes(older, newer, version) or () if edit.is_whole}
                edits = [edit for edit in edits if edit.edit not in had]
        return edits

    def _undone(self, edits: Sequence[Uptake], older: TreeEntry, newer: TreeEntry) -> str:
        if not edits:
            return newer.blob
        before, after = (self._store.text(entry) or "" for entry in (older, newer))
        if is_crlf(before) != is_crlf(after):
            before = with_line_ends(before, crlf=is_crlf(after))
        return self._store.write(undo((edit.edit for edit in edits), split_lines(before), split_lines(after)))

    def _resembles(self, entry: TreeEntry | None, other: TreeEntry) -> bool:
        lines, others = (Counter(self._lines(side) or ()) for side in (entry, other))
        return 2 * (lines & others).total() > lines.total()

    def _uptakes(self, older: TreeEntry | None, newer: TreeEntry | None, version: TreeEntry) -> list[Uptake] | None:
        """Tell how much of each edit `version` has, or return None if one of the three files is not text."""
        before, after, lines = map(self._lines, (older, newer, version))
        return None if before is None or after is None or lines is None else uptakes(before, after, lines)

    def _read_lines(self, entry: TreeEntry | None) -> list[str] | None:
        text = self._store.text(entry) if entry else ""
        return None if text is None else [line.rstrip("\r\n") for line in split_lines(self._wrappers.map_back(text))]

    def _entry(self, path: str) -> TreeEntry | None:
        return self.files.get(path) or self.files.get(self._renamed.get(path, ""))

    def _past(self, path: str) -> Sequence[TreeEntry | None]:
        return self._history.get(path, ())
