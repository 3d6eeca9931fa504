"""The files of a folder as it is on disk."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from forksync.errors import ForksyncError
from forksync.lazy import cached_property
from forksync.trees.git_source import GitSource
from forksync.trees.repository import Repository
from forksync.trees.source import Source, leads_out
from forksync.trees.tree import MAX_FILE_BYTES, MAX_FILES, Reading, Selector, Tree, blob_id, check_limits


class DirectorySource(Source):
    def __init__(self, directory: Path, label: str, repository: Repository | None = None) -> None:
        """`repository` is the one that the folder lies in. A folder that is the top of a repository needs none."""
        self.label, self.repository = label, repository
        self.directory = self._root = directory.resolve()
        if (directory / ".git").exists():
            self.repository = Repository(self._root)
            self.repository.run("rev-parse", "--git-dir")
        self.commit = self.repository.find("HEAD") if self.repository else None
        self._committed = GitSource(self.repository, self.commit, label) if self.repository and self.commit else None

    def has_folder(self, path: str) -> bool:
        return (self._root / path).is_dir()

    def files(self, roots: Sequence[str], select: Selector, reading: Reading = Reading.STRICT) -> Tree:
        files: dict[str, Path] = {}
        try:
            for root in roots:
                self._walk(posixpath.normpath(root), select, reading is Reading.STRICT, files, ())
            for path in self._left_out(roots, list(files), reading):
                files.pop(path, None)
            sizes = {path: file.stat().st_size for path, file in files.items()}
            sizes = {path: size for path, size in sizes.items() if reading is Reading.STRICT or size < MAX_FILE_BYTES}
            check_limits(self.label, sizes)
            tree = Tree.of(self.label, {path: files[path].read_bytes() for path in sizes}, self.commit)
        except OSError as error:
            raise ForksyncError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
        if self._committed is None:
            return tree
        committed = self._committed.files(roots, select, Reading.IDS_ONLY)
        unread = frozenset(path for path in committed.submodules if not (self._root / path / ".git").exists())
        return replace(
            tree,
            dirty=self._differs(self._committed.repository, tree, committed, reading),
            submodules=committed.submodules,
            unread=unread,
        )

    def _differs(self, repository: Repository, tree: Tree, committed: Tree, reading: Reading) -> bool:
        absent = sorted(path for path in committed.blobs.keys() - tree.blobs.keys() if not (self._root / path).exists())
        if absent and reading is not Reading.LENIENT:
            rows = repository.list_files("-t", paths=absent[:100])
            if skipped := next((row[2:] for row in rows if row.startswith("S ")), None):
                raise ForksyncError(
                    f"The sparse checkout of {self.label} leaves out {skipped}, which would count as removed. "
                    "Run `git sparse-checkout disable`, or check the commit with `--fork .#HEAD`."
                )
        if absent or tree.blobs.keys() - committed.blobs.keys():
            return True
        # A file may be committed with CRLF or in another encoding, which a tree's content ids ignore.
        unequal = [path for path, blob in tree.blobs.items() if committed.blobs[path] != blob]
        return any(blob_id(data) != tree.blobs[path] for path, data in committed.loader(unequal).items())

    def _left_out(self, roots: Sequence[str], paths: list[str], reading: Reading) -> list[str]:
        if self.repository is None or not paths:
            return []
        if reading is Reading.TRACKED:
            real = {path: (self._root / path).resolve().relative_to(self._root).as_posix() for path in paths}
            tracked = set(self.repository.list_files("--recurse-submodules", paths=list(real.values())))
            return [path for path in paths if real[path] not in tracked]
        return [] if list(roots) == paths[:2] else self.repository.list_files("-oi", "--exclude-standard", paths=roots)

    @cached_property
    def _tracked_and_hidden(self) -> set[str]:
        """The hidden files and folders that git tracks. The others, such as `.venv`, are no part of the tree."""
        tracked = self.repository.list_files(paths=["."]) if self.repository else []
        hidden = (PurePosixPath(path) for path in tracked if "/." in f"/{path}")
        return {str(part) for path in hidden for part in (path, *path.parents)}

    def _walk(self, path: str, select: Selector, strict: bool, files: dict[str, Path], above: tuple[Path, ...]) -> None:
        file = self._root / path
        is_folder = os.path.isdir(file)  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        if not (is_folder or select(path)) or len(files) > MAX_FILES:
            return
        real = Path(os.path.realpath(file)) if is_folder or not above or file.is_symlink() else file
        if not real.is_relative_to(self._root) or ".git" in real.parts[len(self._root.parts) :]:
            if strict:
                raise leads_out(path, self.label)
        elif is_folder and real not in above:
            for child in sorted(os.scandir(file), key=lambda entry: entry.name):
                inner = f"{path}/{child.name}".removeprefix("./")
                if child.name.startswith(".") and inner not in self._tracked_and_hidden:
                    continue
                if not child.is_file(follow_symlinks=False):
                    self._walk(inner, select, strict, files, (*above, real))
                elif select(inner):
                    files[_printable(inner)] = Path(child)
        elif os.path.isfile(file):  # noqa: PTH113
            files[_printable(path)] = file


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
