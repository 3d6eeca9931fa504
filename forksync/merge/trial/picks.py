"""Upstream's tree as it would be with only some of its later commits."""

from collections.abc import Iterable, Sequence

from forksync.merge.hunks import Sides
from forksync.merge.trial.store import PathChange, Store
from forksync.trees.repository import TreeEntry


def with_picks(store: Store, tree: str, picks: Iterable[Sequence[PathChange]]) -> str:
    """Apply each commit's changes to `tree`, leaving out any hunk that does not apply."""
    for changes in picks:
        files = store.files(tree)
        edits: dict[str, TreeEntry | None] = {}
        for change in changes:
            if change.old and change.old != change.new:
                edits |= {change.old: None}
            if change.new:
                edits |= {change.new: _applied(store, change, files.get(change.old or ""))}
        tree = store.edit(tree, edits)
    return tree


def _applied(store: Store, change: PathChange, entry: TreeEntry | None) -> TreeEntry | None:
    if entry == change.old_entry:
        return change.new_entry
    if not (entry and change.old_entry and change.new_entry):
        return entry
    before, ours, after = map(store.text, (change.old_entry, entry, change.new_entry))
    if before is None or ours is None or after is None:
        return entry
    pieces = store.merge_lines(Sides(before, ours, after))
    text = "".join(piece if isinstance(piece, str) else "".join(piece.fork) for piece in pieces)
    return TreeEntry(change.new_entry.mode, store.write(text))
