"""A scratch repository that borrows the objects of the user's, so that merging writes nothing to them."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.errors import ForksyncError
from forksync.merge.hunks import MARKER_SIZE, Piece, Sides, parse
from forksync.trees.repository import Repository, TreeEntry

BASE, FORK, UPSTREAM = 1, 2, 3
"""The stages of a conflict in git's index."""
IDENTITY = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "forksync"), ("EMAIL", "forksync@localhost"))
}
# The user's own settings could turn on merge drivers or turn off rename detection.
_NO_ATTRIBUTES = ("-c", "core.attributesFile=/dev/null", "-c", "merge.renames=true", "-c", "merge.default=text")


def as_text(data: bytes) -> str:
    """Decode bytes so that `as_bytes` gives the same bytes back, whatever their encoding."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


@dataclass(frozen=True)
class PathChange:
    """A file that differs between two trees. An added file has no `old`, a deleted one no `new`."""

    old: str | None
    new: str | None
    old_entry: TreeEntry | None
    new_entry: TreeEntry | None

    @property
    def path(self) -> str:
        return self.new or self.old or ""

    @property
    def is_rename(self) -> bool:
        return bool(self.old and self.new and self.old != self.new)


@dataclass(frozen=True)
class GitMerge:
    tree: str
    stages: Mapping[str, Mapping[int, TreeEntry]]
    """For each conflicted path, the versions that there are of it."""
    messages: Sequence[tuple[str, Sequence[str]]]
    """Git's kind of conflict, with the paths that it names."""


class Store:
    def __init__(self, repository: Repository, fetches: bool) -> None:
        self.repository, self._fetches = repository, fetches
        self._texts: dict[str, str | None] = {}
        self.files = functools.lru_cache(maxsize=8)(self._list_files)
        self.changes = functools.cache(self._find_changes)

    def _list_files(self, tree: str) -> Mapping[str, TreeEntry]:
        rows = as_text(self.repository.run("ls-tree", "-r", "-z", tree).stdout).split("\0")[:-1]
        return {
            path: TreeEntry(head[:6], head.rpartition(" ")[2]) for head, path in (row.split("\t", 1) for row in rows)
        }

    def load(self, entries: Iterable[TreeEntry | None]) -> None:
        """Read many files in one call of git, ahead of `text`."""
        if blobs := {entry.blob for entry in entries if entry and is_regular(entry)} - self._texts.keys():
            self._texts |= dict.fromkeys(blobs)
            self._texts |= {
                blob: as_text(data) for blob, data in self.repository.objects(blobs).items() if b"\0" not in data
            }

    def text(self, entry: TreeEntry) -> str | None:
        """Return the file's text, or None for a binary file, a link, a submodule or a file that the clone lacks."""
        self.load([entry])
        return self._texts[entry.blob] if is_regular(entry) else None

    def history(self, tips: Sequence[str], floor: Sequence[str]) -> dict[str, list[TreeEntry | None]]:
        """The versions that the commits behind `tips`, and not behind `floor`, gave each path. None is a deletion."""
        commits = self.repository.run("rev-list", *tips, *(f"^{commit}" for commit in floor)).stdout
        # With -c a merge counts only where it differs from all its parents.
        options = ("--stdin", "-r", "-z", "-c", "--raw", "--root", "--no-commit-id", "--no-renames", "--no-abbrev")
        fields = iter(as_text(self.repository.run("diff-tree", *options, stdin=commits).stdout).split("\0")[:-1])
        versions: dict[str, dict[TreeEntry | None, None]] = {}
        for head in fields:
            words = head.split()
            versions.setdefault(next(fields), {})[entry_of(words[len(words) // 2 - 1], words[-2])] = None
        return {path: list(entries) for path, entries in versions.items()}

    def macros(self, tree: str) -> frozenset[str]:
        """Return the names of the macros with parameters that any file of the tree defines."""
        found = self.repository.attempt("grep", "-h", "-o", "-I", "-E", r"#\s*define\s+\w+\(", tree).text
        return frozenset(re.findall(r"(\w+)\(", found))

    def write(self, text: str) -> str:
        return self.repository.run("hash-object", "-w", "--no-filters", "--stdin", stdin=as_bytes(text)).text

    def edit(self, tree: str, entries: Mapping[str, TreeEntry | None]) -> str:
        """The tree with these files set, or removed where the entry is None."""
        index = {"GIT_INDEX_FILE": str(self.repository.path / "scratch-index")}
        self.repository.run("read-tree", tree, env=index)
        nothing = TreeEntry("0", "0" * len(tree))
        rows = "".join(f"{(e or nothing).mode} {(e or nothing).blob}\t{path}\0" for path, e in entries.items())
        self.repository.run("update-index", "-z", "--index-info", stdin=as_bytes(rows), env=index)
        return self.repository.run("write-tree", "--missing-ok", env=index).text

    def commit(self, tree: str, *parents: str) -> str:
        options = [word for parent in parents for word in ("-p", parent)]
        return self.repository.run("commit-tree", f"{tree}^{{tree}}", *options, "-m", "trial", env=IDENTITY).text

    def _find_changes(self, old: str, new: str) -> Sequence[PathChange]:
        """List the files that differ between two trees, with the renames that git sees."""
        self._stand_in_for_missing(old, new)
        listing = self.repository.run("diff-tree", "-r", "-z", "-M", "-l7000", old, new).stdout
        fields, changes = iter(as_text(listing).split("\0")[:-1]), []
        for head in fields:
            old_mode, new_mode, old_blob, new_blob, status = head.removeprefix(":").split()
            before, after = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob)
            first = next(fields)
            second = next(fields) if status[0] == "R" else first
            changes.append(PathChange(first if before else None, second if after else None, before, after))
        return changes

    def merge(self, base: str, fork: str, upstream: str, *, directory_renames: bool) -> GitMerge:
        """Git's merge of three trees. Scratch commits carry the base, as `--merge-base` needs git 2.40."""
        root = self.commit(base)
        setting = f"merge.directoryRenames={'conflict' if directory_renames else 'false'}"
        # Git names a file that it moves aside after its side, so the sides need the same names in every merge.
        sides = {"fork": self.commit(fork, root), "upstream": self.commit(upstream, root)}
        updates = "".join(f"update refs/heads/{name} {commit}\n" for name, commit in sides.items())
        self.repository.run("update-ref", "--stdin", stdin=updates.encode())
        output = self.repository.attempt(*_NO_ATTRIBUTES, "-c", setting, "merge-tree", "--write-tree", "-z", *sides)
        if output.status not in (0, 1) or not output.stdout:
            raise ForksyncError(f"git could not merge the trees: {output.stderr}. Merging needs git 2.38 or newer.")
        fields = iter(as_text(output.stdout).split("\0"))
        tree = next(fields)
        stages: dict[str, dict[int, TreeEntry]] = {}
        while row := next(fields, ""):
            head, path = row.split("\t", 1)
            mode, blob, stage = head.split()
            stages.setdefault(path, {})[int(stage)] = TreeEntry(mode, blob)
        messages = []
        while (count := next(fields, "")).isdigit():
            paths = [next(fields) for _ in range(int(count))]
            kind, _ = next(fields), next(fields)
            if kind.startswith("CONFLICT"):
                messages.append((kind.removeprefix("CONFLICT").strip(" ()"), paths))
        return GitMerge(tree, stages, messages)

    def merge_lines(self, sides: Sides) -> list[Piece]:
        """Git's merge of one file."""
        names = ("side-fork", "side-base", "side-upstream")
        for name, text in zip(names, (sides.fork, sides.base, sides.upstream), strict=True):
            (self.repository.path / name).write_bytes(as_bytes(text))
        output = self.repository.attempt("merge-file", "-p", "--diff3", f"--marker-size={MARKER_SIZE}", *names)
        if not 0 <= output.status <= 127:
            raise ForksyncError(f"`git merge-file` failed: {output.stderr}. Check that the cache's disk has room.")
        return parse(as_text(output.stdout))

    def _stand_in_for_missing(self, old: str, new: str) -> None:
        """Give placeholders to the large blobs that some clones lack, or git fails when it looks for renames."""
        if self._fetches:
            return
        rows = [row.split() for row in self.repository.lines("diff-tree", "-r", "--no-renames", old, new)]
        blobs = {row[at + 2] for row in rows for at in (0, 1) if row[at].lstrip(":").startswith(("10", "12"))}
        for blob in blobs - self.repository.sizes(blobs).keys():
            self.repository.run("update-ref", f"refs/replace/{blob}", self.write(f"\0{blob}"))


def is_regular(entry: TreeEntry) -> bool:
    """Whether the entry is an ordinary file, not a link or a submodule."""
    return entry.mode.startswith("100")


def entry_of(mode: str, blob: str) -> TreeEntry | None:
    return TreeEntry(mode, blob) if mode.strip("0") else None


@contextlib.contextmanager
def open_store(*repositories: Repository) -> Iterator[Store]:
    with cache.scratch() as folder:
        scratch = Repository(folder)
        hashes = repositories[0].settled("rev-parse", "--show-object-format").text
        scratch.run("init", "--quiet", "--bare", "--template=", f"--object-format={hashes}")
        (folder / "objects/info").mkdir(exist_ok=True)
        borrowed = dict.fromkeys(repository.git_path("objects") for repository in repositories)
        (folder / "objects/info/alternates").write_bytes(b"".join(os.fsencode(path) + b"\n" for path in borrowed))
        cuts = [repository.git_path("shallow") for repository in repositories]
        if shallow := "".join(cut.read_text() for cut in cuts if cut.is_file()):
            (folder / "shallow").write_text(shallow)
        # What a partial clone lacks is fetched from its remote into the scratch repository.
        urls = dict.fromkeys(url for repository in repositories for url in _promisor_urls(repository))
        for number, url in enumerate(urls):
            scratch.run("config", "--", f"remote.partial{number}.url", url)
            scratch.run("config", f"remote.partial{number}.promisor", "true")
        yield Store(scratch, fetches=bool(urls))


def _promisor_urls(repository: Repository) -> list[str]:
    settings = repository.settled("config", "--get-regexp", r"\.promisor$").text
    names = re.findall(r"^remote\.(.+)\.promisor true$", settings, re.MULTILINE)
    return [url for name in names if (url := repository.attempt("config", f"remote.{name}.url").text)]
