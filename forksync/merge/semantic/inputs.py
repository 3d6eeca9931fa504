"""Sets out the trees and texts in which one trial merge is searched for semantic conflicts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from forksync.config.model import Headers
from forksync.cxx.wrapping import Site, Wrapping
from forksync.merge.hunks import Piece, is_cxx
from forksync.merge.semantic.provisional import Provisional, provisional
from forksync.merge.semantic.versions import BlobTexts, MergeVersions
from forksync.merge.trial.store import Store
from forksync.trees import GitSource, Tree
from forksync.trees.repository import TreeEntry


@dataclass(frozen=True)
class Merged:
    """A merge's result, finished or not."""

    tree: str
    raw_builtins: Sequence[tuple[str, Site]]
    conflicted: Collection[str] = ()
    unsettled: Mapping[str, Sequence[Piece]] = field(default_factory=dict)


@dataclass(frozen=True)
class MergeInputs:
    """One trial merge, ready to be parsed."""

    versions: MergeVersions
    target: Tree
    merged: Tree
    provisional_headers: Mapping[str, Provisional]
    parsed_as: Mapping[str, str]


class InputBuilder:
    """Reads base and the fork once, for all targets."""

    def __init__(self, store: Store, wrapping: Wrapping, blobs: BlobTexts, headers: Headers, base: str, fork: str):
        self._store, self._wrapping, self._blobs, self._headers = store, wrapping, blobs, headers
        self.base_tree, self.fork_tree = self._tree(base, "the base"), self._tree(fork, "the fork")
        self._base, self._fork = self._load(self.base_tree), self._load(self.fork_tree)
        theirs, ours = store.files(base), store.files(fork)
        self._forks_files = {path: entry for path, entry in ours.items() if path not in theirs and is_cxx(path)}

    def today(self) -> MergeVersions:
        """Return the versions for the fork as it is now, treated as a merge of its own base."""
        forks = self._blobs.load({path: entry.blob for path, entry in self._forks_files.items()})
        return MergeVersions(self._blobs, self._base, self._fork, self._base, forks | self._fork)

    def build(self, merge: Merged, target: str, name: str) -> MergeInputs:
        upstream = self._tree(target, name)
        theirs, headers = self._load(upstream), self._tree(merge.tree, "").blobs
        provisional_headers = {
            path: provisional(pieces, self._blobs.texts[theirs.get(path, "")], self._wrapping)
            for path, pieces in merge.unsettled.items()
            if path in headers
        }
        edits = {
            path: TreeEntry("100644", self._store.write(header.text)) for path, header in provisional_headers.items()
        }
        whole = self._store.edit(merge.tree, edits)
        merged, files = self._tree(whole, f"the merge of {name}"), self._store.files(whole)
        forks = {path: files[path].blob for path in self._forks_files if path in files and path not in merge.conflicted}
        versions = MergeVersions(
            self._blobs, self._base, self._fork, theirs, self._blobs.load(forks) | self._load(merged)
        )
        parsed_as = {
            path: "as git leaves it, since its conflict is not one of text"
            for path in merge.conflicted
            if path in headers
        }
        return MergeInputs(
            versions,
            upstream,
            merged,
            provisional_headers,
            parsed_as | {path: header.how for path, header in provisional_headers.items()},
        )

    def _tree(self, name: str, label: str) -> Tree:
        return GitSource(self._store.repository, name, label).headers(self._headers)

    def _load(self, tree: Tree) -> dict[str, str]:
        return self._blobs.load(tree.blobs)
