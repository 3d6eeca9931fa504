"""Submodules whose files are not at hand. They are left out of every tree alike, and reported if they may differ."""

from collections.abc import Iterator

from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.trees import Tree


def comparable(*trees: Tree) -> list[Tree]:
    """Remove unread submodules from every tree, or one side's files in them would look added or removed."""
    folders = tuple(f"{folder}/" for tree in trees for folder in tree.unread)
    if not folders:
        return list(trees)
    return [tree.only([path for path in tree.blobs if not path.startswith(folders)]) for tree in trees]


def unread_submodules(old: Tree, new: Tree) -> Iterator[Change]:
    for folder in sorted(old.unread | new.unread):
        if (commit := new.submodules.get(folder, "")) != old.submodules.get(folder):
            yield Change(
                rule="header_not_compared",
                effect=Effect.LINT,
                subject=Subject.HEADER,
                symbol=folder,
                path=folder,
                line=1,
                message="this submodule differs from base's, and one of the two is not on this disk. "
                "Run `git submodule update --init` in both clones",
                fingerprints=(commit,),
            )
