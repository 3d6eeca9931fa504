"""The files that a change touches, headers or not."""

from collections.abc import Mapping
from dataclasses import dataclass

from forksync.files import decode
from forksync.trees.git_source import GitSource
from forksync.trees.repository import Repository
from forksync.trees.source import Source
from forksync.trees.tree import Reading, Tree


@dataclass(frozen=True)
class Touched:
    paths: tuple[str, ...]
    before: Mapping[str, str]
    """The old text of each touched text file. `after` has the new ones."""
    after: Mapping[str, str]


def touched_files(old: GitSource, new: Source) -> Touched:
    """Lists the tracked files that differ between `old` and `new`, a later commit or the working tree."""
    assert new.commit is not None
    listed = _listed(old.repository, old.commit, None if new.directory else new.commit)
    if not listed:
        return Touched((), {}, {})
    # A command line has no room for every path.
    folders = sorted({path.partition("/")[0] for path in listed})
    before, after = (_texts(source.files(folders, listed.__contains__, Reading.LENIENT)) for source in (old, new))
    # In a working tree git lists every file whose time differs from the index's.
    paths = sorted(
        path for path in listed if path not in before or before[path] != after.get(path) or not new.directory
    )
    return Touched(tuple(paths), before, after)


def _listed(repository: Repository, old: str, new: str | None) -> frozenset[str]:
    # To compare a file in the working tree, git may run the filters that the repository's config names.
    filters = repository.attempt("config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process|required)$")
    disabled = [word for name in filters.text.splitlines() for word in ("-c", f"{name}=")]
    command = ["diff-tree", "-r", old, new] if new else ["diff-index", old]
    options = ["--name-only", "-z", "--no-renames", "--ignore-submodules=dirty", f"--relative={repository.prefix}"]
    return frozenset(repository.run(*disabled, command[0], *options, *command[1:], "--").text.split("\0")) - {""}


def _texts(tree: Tree) -> dict[str, str]:
    texts = {path: decode(data) for path, data in tree.loader(tree.blobs).items()}
    return {path: text for path, text in texts.items() if "\0" not in text}
