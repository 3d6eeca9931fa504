"""The files of a commit, with links followed and submodules opened."""

import functools
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from forksync.config.model import Headers
from forksync.errors import ForksyncError
from forksync.trees.repository import LINK, SUBMODULE, Repository, TreeEntry
from forksync.trees.source import Source, leads_out
from forksync.trees.tree import MAX_FILE_BYTES, Reading, Selector, Tree, check_limits, stays_inside

_MAX_LINK_DEPTH = 8


class GitSource(Source):
    """A commit, or a bare git tree object, of a repository."""

    repository: Repository
    commit: str

    def __init__(self, repository: Repository, commit: str, label: str) -> None:
        self.repository, self.commit, self.label = repository, commit, label
        self._headers: dict[object, Tree] = {}

    def has_folder(self, path: str) -> bool:
        entries = self.repository.entries(self.commit, [path], submodules=True)
        has_files = any(name != path or entry.mode == SUBMODULE for name, entry in entries.items())
        return has_files or bool(self._submodules_around([path]))

    def real_path(self, path: str) -> str:
        for _ in range(_MAX_LINK_DEPTH):
            link = next((link for link in self._links if f"{path}/".startswith(f"{link}/")), None)
            if link is None:
                break
            path = self._target_of(link, self._links[link]) + path.removeprefix(link)
        return path

    @functools.cached_property
    def _links(self) -> dict[str, TreeEntry]:
        return {path: entry for path, entry in self.repository.entries(self.commit).items() if entry.mode == LINK}

    def _target_of(self, path: str, link: TreeEntry) -> str:
        written = self.repository.objects([link.blob]).get(link.blob, b".").decode(errors="replace")
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), written))

    def headers(self, settings: Headers) -> Tree:
        if (key := (settings.roots, settings.include_dirs)) not in self._headers:
            self._headers[key] = super().headers(settings)
        return self._headers[key]

    def files(self, roots: Sequence[str], select: Selector, reading: Reading = Reading.STRICT) -> Tree:
        listed = self.repository.entries(self.commit, roots, submodules=True)
        submodules = {path: listed.pop(path).blob for path in list(listed) if listed[path].mode == SUBMODULE}
        entries = self._follow_links(listed, select, _MAX_LINK_DEPTH, reading is Reading.STRICT)
        blobs = {path: entry.blob for path, entry in sorted(entries.items()) if select(path) and stays_inside(path)}
        if reading in (Reading.LENIENT, Reading.TRACKED) and blobs:
            sizes = self.repository.sizes(blobs.values(), self.commit)
            blobs = {path: blob for path, blob in blobs.items() if sizes.get(blob, MAX_FILE_BYTES) < MAX_FILE_BYTES}
        tree = self._tree(blobs)
        for path, commit in (submodules | self._submodules_around(roots)).items():
            tree = tree.plus(self._submodule(path, commit, roots, select, reading))
        return tree

    def _tree(self, blobs: Mapping[str, str]) -> Tree:
        check_limits(self.label, dict.fromkeys(blobs, 0))

        @functools.cache
        def prepare() -> None:
            sizes = self.repository.sizes(blobs.values(), self.commit)
            if missing := [path for path, blob in blobs.items() if blob not in sizes]:
                raise ForksyncError(
                    f"{self.label} lacks the content of {missing[0]} and {len(missing) - 1} more. "
                    f"Run `git -C {self.repository.path} fetch --refetch --no-filter origin`."
                )
            check_limits(self.label, {path: sizes[blob] for path, blob in blobs.items()})

        def load(paths: Iterable[str]) -> Mapping[str, bytes]:
            wanted = list(paths)
            if not wanted:
                return {}
            prepare()
            contents = self.repository.objects(blobs[path] for path in wanted)
            return {path: contents[blobs[path]] for path in wanted}

        return Tree(self.label, blobs, load, self.commit)

    def _follow_links(
        self, entries: dict[str, TreeEntry], select: Selector, depth: int, strict: bool
    ) -> dict[str, TreeEntry]:
        links = {path: entry for path, entry in entries.items() if entry.mode == LINK}
        plain = {path: entry for path, entry in entries.items() if path not in links}
        if depth:
            for path, entry in links.items():
                target = self._target_of(path, entry)
                if not stays_inside(target):
                    if strict and select(path):
                        raise leads_out(path, self.label)
                elif target != "." and not path.startswith(target + "/"):
                    behind = self._follow_links(
                        self.repository.entries(self.commit, [target]), select, depth - 1, strict
                    )
                    plain |= {path + inner.removeprefix(target): entry for inner, entry in behind.items()}
                check_limits(self.label, dict.fromkeys(filter(select, plain), 0))
        return plain

    @functools.cached_property
    def _submodules(self) -> dict[str, str]:
        """The commit of each submodule, by its path."""
        entries = self.repository.entries(self.commit, submodules=True)
        return {path: entry.blob for path, entry in entries.items() if entry.mode == SUBMODULE}

    def _submodules_around(self, roots: Sequence[str]) -> dict[str, str]:
        inside = (path for path in self._submodules if any(root.startswith(f"{path}/") for root in roots))
        return {path: self._submodules[path] for path in inside}

    def _submodule(self, folder: str, commit: str, roots: Sequence[str], select: Selector, reading: Reading) -> Tree:
        repository = self.repository.submodule(folder, commit)
        if repository is None:
            return replace(Tree.of(self.label, {}), submodules={folder: commit}, unread=frozenset([folder]))
        inner_roots = [root.removeprefix(f"{folder}/") for root in roots if root.startswith(f"{folder}/")]
        is_whole = any(root == "." or f"{folder}/".startswith(f"{root}/") for root in roots)
        source = GitSource(repository, commit, f"the submodule {folder} of {self.label}")
        tree = source.files(["."] if is_whole else inner_roots, lambda path: select(f"{folder}/{path}"), reading)
        tree = tree.under(folder)
        return replace(tree, submodules={**tree.submodules, folder: commit})
