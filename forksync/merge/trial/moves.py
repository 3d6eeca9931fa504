"""What a side did to base's paths, and which of the renames that git sees are real."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from forksync.merge.trial.store import PathChange, Store
from forksync.trees.repository import TreeEntry

_LEADING_COMMENT = re.compile(r"(?:\s*(?:/\*.*?\*/|(?://|#(?![a-z]))[^\n]*))*+", re.DOTALL)
_REAL_RENAME = 0.5
_BOILERPLATE = 200


@dataclass(frozen=True)
class Moves:
    """What one side did to base's paths."""

    renamed: Mapping[str, str]
    false_renames: frozenset[str]
    """Deleted files that git takes for renamed, only because a new one has the same licence comment."""
    deleted: frozenset[str]
    added: frozenset[str]

    def moved_folder(self, folder: str, base: Collection[str]) -> bool:
        """Whether most of the folder's files live on under other paths."""
        inside = [path for path in base if path.startswith(folder + "/")]
        return 2 * sum(path in self.renamed for path in inside) > len(inside)


def find_moves(store: Store, base: str, side: str) -> Moves:
    changes = real_changes(store, base, side)
    pairs = {change.old: change.path for change in store.changes(base, side) if change.old and change.is_rename}
    renamed = {change.old: change.path for change in changes if change.old and change.is_rename}
    return Moves(
        renamed=renamed,
        false_renames=frozenset(pairs.keys() - renamed.keys()),
        deleted=frozenset(change.path for change in changes if not change.new),
        added=frozenset(change.path for change in changes if not change.old),
    )


def real_changes(store: Store, old: str, new: str) -> list[PathChange]:
    """What differs between two trees, with each false rename as a deletion and an addition."""
    changes = store.changes(old, new)
    renames = (change for change in changes if change.is_rename and change.old_entry != change.new_entry)
    store.load(entry for change in renames for entry in (change.old_entry, change.new_entry))
    real = []
    for change in changes:
        if change.is_rename and not _is_real(store, change):
            real += [
                PathChange(change.old, None, change.old_entry, None),
                PathChange(None, change.new, None, change.new_entry),
            ]
        else:
            real.append(change)
    return real


def _is_real(store: Store, rename: PathChange) -> bool:
    if rename.old_entry == rename.new_entry:
        return True
    before, after = (store.text(entry) if entry else None for entry in (rename.old_entry, rename.new_entry))
    if before is None or after is None:
        return True
    (old, old_licensed), (new, new_licensed) = _body(before), _body(after)
    if not (old_licensed and new_licensed):
        return True
    shared = _size(old & new)
    # A file may have grown since it moved, but a few lines of boilerplate show nothing.
    whole = _size(old) if shared > _BOILERPLATE else (_size(old) + _size(new)) / 2
    return shared > 0 and shared >= _REAL_RENAME * whole


def lives_on(store: Store, old: TreeEntry, new: TreeEntry) -> bool:
    """Whether `new` has most of the lines of `old`, however much else it has."""
    lines, others = (_body(store.text(entry) or "")[0] for entry in (old, new))
    return _size(lines & others) > _REAL_RENAME * _size(lines)


@functools.lru_cache(maxsize=1024)
def _body(text: str) -> tuple[Counter[str], bool]:
    comment = _LEADING_COMMENT.match(text)
    licensed = comment is not None and re.search("copyright|licen[cs]e", comment[0], re.IGNORECASE) is not None
    return Counter(line.strip() for line in text[comment.end() if comment else 0 :].splitlines()), licensed


def _size(lines: Counter[str]) -> int:
    return sum(len(line) * count for line, count in lines.items())
