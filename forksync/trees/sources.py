"""Opens a `SRC` argument: a directory, a git ref, or a wheel."""

import dataclasses
import functools
import os
import posixpath
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.trees.repository import Entry, Repository, mirror, without_credentials
from forksync.trees.tree import MAX_FILES, Tree, blob_id, check_limits, is_source_file
from forksync.wheels import fetch_wheel

Selector = Callable[[str], bool]
_URL = re.compile(r"(https?|ssh|git|file)://[^-\s].*|\w[\w.-]*@\w[\w.-]*:.+")


class Source(ABC):
    """Somewhere that files come from. Paths are relative to its root."""

    label: str
    repository: Repository | None = None
    commit: str | None = None
    directory: Path | None = None
    """The root, for files on disk."""

    @abstractmethod
    def files(self, roots: Sequence[str], select: Selector) -> Tree:
        """The files under `roots` that `select` accepts; there may be none."""

    @abstractmethod
    def has_folder(self, path: str) -> bool: ...

    def file(self, path: str) -> str | None:
        """One file's text, if it is there."""
        tree = self.files([path], lambda found: found == path)
        return tree.text(path) if path in tree.blobs else None

    def tree(self, roots: Sequence[str]) -> Tree:
        """The headers under `roots`."""
        tree = self.files(roots, is_source_file)
        if not tree.blobs:
            raise ForksyncError(
                f"{self.label} has no headers under {', '.join(roots)}. "
                "Name the root of the library's tree, or set `headers.roots` in forksync.toml."
            )
        return tree


class DirectorySource(Source):
    def __init__(self, directory: Path, label: str) -> None:
        self.label = label
        self.directory = self._root = directory.resolve()
        if (directory / ".git").exists():
            self.repository = Repository(self._root)
            self.repository.run("rev-parse", "--git-dir")
            self.commit = self.repository.find("HEAD")

    def has_folder(self, path: str) -> bool:
        return (self._root / path).is_dir()

    def files(self, roots: Sequence[str], select: Selector) -> Tree:
        found: dict[str, Path] = {}
        try:
            for root in roots:
                self._walk(posixpath.normpath(root), select, found, ())
            for path in self._ignored(roots):
                found.pop(path, None)
            check_limits(self.label, {path: file.stat().st_size for path, file in found.items()})
            tree = Tree.of(self.label, {path: file.read_bytes() for path, file in found.items()}, self.commit)
        except OSError as error:
            raise ForksyncError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
        if self.repository and self.commit:
            committed = GitSource(self.repository, self.commit, self.label).files(roots, select, strict=False)
            return dataclasses.replace(tree, dirty=self._differs(self.repository, tree, committed))
        return tree

    def _differs(self, repository: Repository, tree: Tree, committed: Tree) -> bool:
        if absent := sorted(committed.blobs.keys() - tree.blobs.keys()):
            rows = repository.run("ls-files", "-zt", "--", *absent[:100]).text.split("\0")
            if skipped := next((row[2:] for row in rows if row.startswith("S ")), None):
                raise ForksyncError(
                    f"The sparse checkout of {self.label} leaves out {skipped}, which would count as removed. "
                    "Run `git sparse-checkout disable`, or check the commit with `--fork .#HEAD`."
                )
        if committed.blobs.keys() != tree.blobs.keys():
            return True
        # A file may be committed with CRLF or in another encoding, which a tree's content ids ignore.
        unequal = [path for path, blob in tree.blobs.items() if committed.blobs[path] != blob]
        return any(blob_id(data) != tree.blobs[path] for path, data in committed.loader(unequal).items())

    def _ignored(self, roots: Sequence[str]) -> list[str]:
        if self.repository is None or (len(roots) == 1 and (self._root / roots[0]).is_file()):
            return []
        return self.repository.run("ls-files", "-zoi", "--exclude-standard", "--", *roots).text.split("\0")

    def _walk(self, path: str, select: Selector, found: dict[str, Path], above: tuple[Path, ...]) -> None:
        file = self._root / path
        is_folder = file.is_dir()
        if not (is_folder or select(path)) or len(found) > MAX_FILES:
            return
        real = Path(os.path.realpath(file)) if is_folder or not above or file.is_symlink() else file
        if not real.is_relative_to(self._root):
            raise _leads_out(path, self.label)
        if is_folder and real not in above:
            for child in sorted(file.iterdir()):
                if not child.name.startswith("."):
                    self._walk(posixpath.normpath(f"{path}/{child.name}"), select, found, (*above, real))
        elif file.is_file():
            found[os.fsencode(path).decode(errors="replace")] = file


class GitSource(Source):
    """A commit, or a bare git tree object, of a repository."""

    repository: Repository
    commit: str

    def __init__(self, repository: Repository, commit: str, label: str) -> None:
        self.repository, self.commit, self.label = repository, commit, label

    def has_folder(self, path: str) -> bool:
        return bool(self.repository.run("ls-tree", "-d", "--full-tree", self.commit, "--", path).stdout)

    def files(self, roots: Sequence[str], select: Selector, *, strict: bool = True) -> Tree:
        """Unless `strict`, a link that leads out of the tree is left out instead of being an error."""
        entries = self._follow_links(self.repository.entries(self.commit, roots), select, 8, strict)
        blobs = {path: entry.blob for path, entry in sorted(entries.items()) if select(path) and _stays_inside(path)}
        check_limits(self.label, dict.fromkeys(blobs, 0))

        @functools.cache
        def prepare() -> None:
            self.repository.prefetch(self.commit, blobs.values())
            sizes = self.repository.sizes(blobs.values())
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

    def _follow_links(self, entries: dict[str, Entry], select: Selector, depth: int, strict: bool) -> dict[str, Entry]:
        links = {path: entry for path, entry in entries.items() if entry.mode == "120000"}
        plain = {path: entry for path, entry in entries.items() if path not in links}
        for path, entry in links.items() if depth else ():
            written = self.repository.objects([entry.blob]).get(entry.blob, b".").decode(errors="replace")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
            if not _stays_inside(target):
                if strict and select(path):
                    raise _leads_out(path, self.label)
            elif target != "." and not path.startswith(target + "/"):
                behind = self._follow_links(self.repository.entries(self.commit, [target]), select, depth - 1, strict)
                plain |= {path + inner.removeprefix(target): found for inner, found in behind.items()}
            check_limits(self.label, {found: 0 for found in plain if select(found)})
        return plain


class WheelSource(Source):
    """A wheel, rooted at the shallowest folder that holds an `include` folder."""

    def __init__(self, wheel: Path, label: str) -> None:
        self.label, self._wheel = label, wheel
        try:
            with zipfile.ZipFile(wheel) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
        except (OSError, zipfile.BadZipFile) as error:
            raise self._damaged(error) from error
        if outside := next((m.filename for m in members if not _stays_inside(m.filename)), None):
            raise _leads_out(outside, label)
        names = [f"/{member.filename}" for member in members]
        prefixes = {name[1 : name.index("/include/") + 1] for name in names if "/include/" in name}
        prefix = min(prefixes, key=lambda prefix: (prefix.count("/"), prefix), default="")
        self._members = {m.filename.removeprefix(prefix): m for m in members if m.filename.startswith(prefix)}

    def has_folder(self, path: str) -> bool:
        return any(name.startswith(path + "/") for name in self._members)

    def files(self, roots: Sequence[str], select: Selector) -> Tree:
        prefixes = tuple("" if root == "." else root + "/" for root in roots)
        chosen = {path: m for path, m in self._members.items() if (path + "/").startswith(prefixes) and select(path)}
        check_limits(self.label, {path: member.file_size for path, member in chosen.items()})
        try:
            with zipfile.ZipFile(self._wheel) as archive:
                return Tree.of(self.label, {path: archive.read(member) for path, member in chosen.items()})
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            raise self._damaged(error) from error

    def _damaged(self, error: Exception) -> ForksyncError:
        return ForksyncError(f"{self._wheel} is not a readable wheel ({error}). Delete it and download it again.")


def open_source(src: str | os.PathLike[str] | None) -> Source:
    """Open `DIR`, `PATH#REF`, `GIT_URL#REF`, `pypi:NAME==VERSION` or a `.whl` file. None is the working tree here."""
    if src is None:
        here = Path.cwd()
        top = next((folder for folder in (here, *here.parents) if _is_root(folder)), here)
        return DirectorySource(top, "the working tree")
    text = os.fspath(src)
    if text.startswith("pypi:"):
        return WheelSource(fetch_wheel(text.removeprefix("pypi:")), text)
    exists = os.path.exists(text)  # noqa: PTH110 - Path("") would be the current folder
    place, mark, ref = text.rpartition("#") if "#" in text and not exists else (text, "", "HEAD")
    if _URL.fullmatch(place):
        if ref.startswith("-") or not re.fullmatch(r"[^\s:*]+", ref):
            raise ForksyncError(f"{ref!r} is not a git ref. Name a branch, a tag or a commit.")
        repository, label = mirror(place, ref), without_credentials(text)
        if commit := repository.find(ref):
            return GitSource(repository, commit, label)
        raise ForksyncError(f"{without_credentials(place)} has no ref {ref!r}. `git ls-remote` lists those it has.")
    path = Path(place or ".").expanduser()
    if path.is_file() and path.suffix == ".whl" and not mark:
        return WheelSource(path, text)
    if not text or not path.is_dir():
        raise ForksyncError(
            f"{place!r} is not a directory. Name a directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."
        )
    is_bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
    if not (mark or is_bare):
        return DirectorySource(path, text)
    repository = Repository(path.resolve())
    if (found := repository.attempt("rev-parse", "--git-dir")).status:
        raise ForksyncError(f"{place} is not a git repository ({found.stderr}). Drop '#{ref}' to use its files.")
    return GitSource(repository, repository.resolve(ref), text)


def is_remote(src: str) -> bool:
    """Whether a `SRC` names something that is fetched, as opposed to a path."""
    return src.startswith("pypi:") or bool(_URL.fullmatch(src))


def _is_root(folder: Path) -> bool:
    return (folder / ".git").exists() or (folder / "forksync.toml").is_file()


def _stays_inside(path: str) -> bool:
    return not path.startswith("/") and ".." not in path.replace("\\", "/").split("/")


def _leads_out(path: str, label: str) -> ForksyncError:
    return ForksyncError(f"{path} in {label} leads out of the tree, so it is not read. Replace it with a real file.")
