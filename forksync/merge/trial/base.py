"""The base of a merge, from the evidence of the whole tree.

A merge takes all that its base has for merged already. The headers may show that the fork took in a later revision than
git knows of, by a squash; but a cherry-pick looks the same. So each upstream commit that git does not know to be merged
is compared with the fork, and whatever the fork lacks of it is taken out of the base again.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from forksync.cxx.wrappers import Wrappers
from forksync.merge.releases import is_ancestor
from forksync.merge.trial.descendant import Descendant
from forksync.merge.trial.earlier import before_hollow_merges
from forksync.merge.trial.moves import real_changes
from forksync.merge.trial.picks import with_picks
from forksync.merge.trial.store import PathChange, Store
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

    def merged(self, store: Store, upstream: str) -> list[str]:
        """The commits whose whole history the fork is known to have, as far as `upstream` goes."""
        return [before_hollow_merges(store.repository, self.fork, upstream), *filter(None, [self.origin])]

    def descendant(self, store: Store, wrappers: Wrappers) -> "Descendant":
        return Descendant(store, wrappers, self.base, self.fork, list(filter(None, [self.origin])))


@dataclass(frozen=True)
class AncestorTree:
    tree: str
    caught_up: tuple[str, ...]
    """The files in which the fork lacks a change from before its base, which the merge brings in."""
    ahead: frozenset[str] = frozenset()
    """The files of `tree` that upstream added after the fork's base, so that the fork cannot have deleted them."""


def confirm_base(store: Store, ancestry: Ancestry, wrappers: Wrappers) -> str:
    """Return the newest commit, from the base backwards, whose changes the fork mostly has."""
    fork = ancestry.descendant(store, wrappers)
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
        upstream = Descendant(store, wrappers, base, target, [])
        for change in real_changes(store, str(branch_point), base):
            if change.old == change.new or not (change.old and change.new):
                upstream.take_out_untouched(draft, change)
    shared = dict(draft)
    _take_out_missed(store, ancestry, wrappers, draft)
    tree = store.edit(base, {path: entry for path, entry in draft.items() if entry != files.get(path)})
    # What git knows to be merged belongs in the base too: after criss-cross merges, or if it is pinned too early.
    for merged in git.attempt("merge-base", "--all", ancestry.merged(store, target)[0], target).text.split():
        if (common := git.merge_base(base, merged)) not in (None, merged):
            tree = store.merge(str(common), tree, merged, directory_renames=False).tree
    tree = with_picks(store, tree, kept_picks(store, ancestry, target, wrappers))
    theirs = store.files(target)
    caught_up = (path for path, entry in draft.items() if entry not in (shared.get(path), theirs.get(path)))
    return AncestorTree(tree, tuple(sorted(caught_up)))


def kept_picks(store: Store, ancestry: Ancestry, target: str, wrappers: Wrappers) -> list[list[PathChange]]:
    """Return what the fork has not undone of each commit that it picked, so that later changes to that are merged."""
    git = store.repository
    picks = pending_picks(git, ancestry.fork, git, [ancestry.base], by_git_too=True)
    if not (picks := [commit for commit in picks if is_ancestor(git, commit, target)]):
        return []
    fork = ancestry.descendant(store, wrappers)
    return [list(filter(None, map(fork.kept_of, real_changes(store, f"{commit}^", commit)))) for commit in picks]


def _take_out_missed(store: Store, ancestry: Ancestry, wrappers: Wrappers, draft: dict[str, TreeEntry | None]) -> None:
    if not (steps := list(_unmerged_steps(store, ancestry))):
        return
    fork = ancestry.descendant(store, wrappers)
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
    floor = [f"^{commit}" for commit in ancestry.merged(store, ancestry.base)]
    for row in store.repository.lines("rev-list", "--first-parent", "--parents", ancestry.base, *floor):
        commit, *parents = row.split()
        if parents:
            yield parents[0], real_changes(store, parents[0], commit)
