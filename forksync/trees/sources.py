"""Opens a `SRC` argument: a directory, a git ref, or a wheel."""

import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.trees.directory_source import DirectorySource
from forksync.trees.git_source import GitSource
from forksync.trees.repository import Repository, mirror, without_credentials
from forksync.trees.source import Source, leads_out
from forksync.trees.tree import MAX_FILE_BYTES, Reading, Selector, Tree, check_limits, stays_inside
from forksync.wheels import fetch_wheel

_URL = re.compile(r"(https?|ssh|git|file)://[^-\s].*|\w[\w.-]*@\w[\w.-]*:.+")


class WheelSource(Source):
    """A wheel, rooted at the shallowest folder that holds an `include` folder."""

    def __init__(self, wheel: Path, label: str, prefix: str | None = None) -> None:
        self.label, self._wheel = label, wheel
        try:
            with zipfile.ZipFile(wheel) as archive:
                members = [member for member in archive.infolist() if not member.is_dir()]
        except (OSError, zipfile.BadZipFile) as error:
            raise self._damaged(error) from error
        if outside := next((m.filename for m in members if not stays_inside(m.filename)), None):
            raise leads_out(outside, label)
        names = [f"/{member.filename}" for member in members]
        prefixes = {name[1 : name.index("/include/") + 1] for name in names if "/include/" in name}
        prefix = min(prefixes, key=lambda prefix: (prefix.count("/"), prefix), default="") if prefix is None else prefix
        self.prefix = prefix
        self._members = {m.filename.removeprefix(prefix): m for m in members if m.filename.startswith(prefix)}

    def whole(self) -> "WheelSource":
        """Gives the same wheel as a source that is rooted at its top."""
        return WheelSource(self._wheel, self.label, "")

    def has_folder(self, path: str) -> bool:
        return any(name.startswith(path + "/") for name in self._members)

    def files(self, roots: Sequence[str], select: Selector, reading: Reading = Reading.STRICT) -> Tree:
        prefixes = tuple("" if root == "." else root + "/" for root in roots)
        chosen = {
            path: member
            for path, member in self._members.items()
            if select(path) and (path + "/").startswith(prefixes)
            if reading is Reading.STRICT or member.file_size < MAX_FILE_BYTES
        }
        check_limits(self.label, {path: member.file_size for path, member in chosen.items()})
        if not chosen:
            return Tree.of(self.label, {})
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
        return DirectorySource(next(filter(_is_root, (here, *here.parents)), here), "the working tree")
    text = os.fspath(src)
    if text.startswith("pypi:"):
        return WheelSource(fetch_wheel(text.removeprefix("pypi:")), text)
    exists = os.path.exists(text)  # noqa: PTH110 - Path("") would be the current folder
    place, mark, ref = text.rpartition("#") if "#" in text and not exists else (text, "", "HEAD")
    if _URL.fullmatch(place):
        return _open_remote(place, ref, without_credentials(text))
    path = Path(place or ".").expanduser()
    if path.is_file() and path.suffix == ".whl" and not mark:
        return WheelSource(path, text)
    if not text or not path.is_dir():
        raise ForksyncError(
            f"{place!r} is not a directory. Name a directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."
        )
    if not (mark or Repository(path).is_bare):
        return DirectorySource(path, text)
    repository = Repository.around(path.resolve())
    if repository is None:
        cause = Repository(path).attempt("rev-parse", "--git-dir").stderr
        raise ForksyncError(f"{place} is not a git repository ({cause}). Drop '#{ref}' to use its files.")
    return GitSource(repository, repository.resolve(ref), text)


def open_fork(src: str | os.PathLike[str] | None) -> Source:
    """Opens the fork as `open_source` does, but gives a folder that a repository tracks that repository's history."""
    source = open_source(src)
    if source.directory is None or source.repository or (repository := Repository.around(source.directory)) is None:
        return source
    is_tracked = repository.find("HEAD") and repository.list_files(paths=["."])
    return DirectorySource(source.directory, source.label, repository) if is_tracked else source


def _open_remote(url: str, ref: str, label: str) -> Source:
    if ref.startswith("-") or not re.fullmatch(r"[^\s:*]+", ref):
        raise ForksyncError(f"{ref!r} is not a git ref. Name a branch, a tag or a commit.")
    repository = mirror(url, re.split(r"[~^]", ref)[0].replace("@", "HEAD", ref.startswith("@")))
    if commit := repository.find(ref):
        return GitSource(repository, commit, label)
    raise ForksyncError(f"{without_credentials(url)} has no ref {ref!r}. `git ls-remote` lists those it has.")


def is_remote(src: str) -> bool:
    """Whether a `SRC` names something that is fetched, as opposed to a path."""
    return src.startswith("pypi:") or bool(_URL.fullmatch(src))


def _is_root(folder: Path) -> bool:
    return (folder / ".git").exists() or (folder / "forksync.toml").is_file()
