"""Runs git on one repository without running anything that the repository configures."""

import os
import posixpath
import re
import shlex
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from forksync import cache
from forksync.errors import ForksyncError

# A git hook exports these, and they would send every command to the hook's repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "protocol.ext.allow=never",
    "log.showSignature=false",
    "color.ui=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_LISTINGS_KEPT = 16
LINK, SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class GitOutput:
    status: int
    stdout: bytes
    stderr: str

    @property
    def text(self) -> str:
        return self.stdout.decode(errors="replace").rstrip("\n")


class TreeEntry(NamedTuple):
    mode: str
    blob: str


@dataclass(frozen=True)
class Repository:
    path: Path
    """The top of the working tree, or the bare repository."""
    prefix: str = ""
    """The library's folder in the repository, with a final slash. Listings are relative to that folder."""
    _answers: dict[tuple[str, ...], GitOutput] = field(default_factory=dict, compare=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, compare=False, repr=False)
    _listings: dict[str, dict[str, TreeEntry]] = field(default_factory=dict, compare=False, repr=False)

    @staticmethod
    def around(folder: Path) -> "Repository | None":
        """The repository that a folder is, or lies in."""
        here = Repository(folder)
        if here.attempt("rev-parse", "--git-dir").status:
            return None
        prefix = here.attempt("rev-parse", "--show-prefix").text
        return Repository(folder.parents[prefix.count("/") - 1], prefix) if prefix else here

    @property
    def is_bare(self) -> bool:
        return (self.path / "HEAD").is_file() and (self.path / "objects").is_dir()

    def attempt(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> GitOutput:
        """Run git and return whatever came of it."""
        try:
            from git import Git
        except ImportError as error:
            raise ForksyncError("git was not found. Install it and put it on PATH.") from error
        environment = {**_ENVIRONMENT, **(env or {})}
        unset = [f"-u{name}" for name in _INHERITED if name in os.environ and name not in environment]
        command = ["env", *unset, "git"] if unset else ["git"]
        command += [word for setting in _SETTINGS for word in ("-c", setting)]
        # With `safe.bareRepository=explicit`, git opens a bare repository only if it is named.
        if self.is_bare and "GIT_DIR" not in environment:
            command.append(f"--git-dir={self.path.absolute()}")
        with tempfile.TemporaryFile() as source:
            source.write(stdin)
            source.seek(0)
            status, stdout, stderr = Git(self.path).execute(
                [*command, *arguments],
                istream=source,
                env=environment,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return GitOutput(status, stdout, stderr)

    def run(self, *arguments: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> GitOutput:
        """Run git, and make a failure an error for the user."""
        output = self.attempt(*arguments, stdin=stdin, env=env)
        if output.status:
            raise ForksyncError(f"`git {arguments[0]}` failed in {self.path}: {output.stderr}{self.depth_advice()}")
        return output

    def settled(self, *arguments: str) -> GitOutput:
        """Runs git as `attempt` does, but only once, for a question whose answer cannot change during a run."""
        if arguments not in self._answers:
            self._answers[arguments] = self.attempt(*arguments)
        return self._answers[arguments]

    def git_path(self, name: str) -> Path:
        """Where the repository keeps one of git's own files."""
        return Path(os.fsdecode(self.settled("rev-parse", "--path-format=absolute", "--git-path", name).stdout[:-1]))

    def lines(self, *arguments: str) -> list[str]:
        return self.run(*arguments).text.splitlines()

    def find(self, ref: str) -> str | None:
        """The commit that `ref` names, if any."""
        if not ref or ref.startswith("-") or "\0" in ref:
            raise ForksyncError(f"{ref!r} is not a git ref. Name a branch, a tag or a commit.")
        question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        output = self._answers.get(question) or self.attempt(*question)
        if output.text == ref:
            self._answers[question] = output
        return None if output.status else output.text

    def resolve(self, ref: str) -> str:
        # A plain clone has the remote's other branches only under origin/.
        commit = self.find(ref) or self.find(f"origin/{ref}")
        if commit is None:
            remote, _, branch = ref.partition("/") if ref.startswith("origin/") else ("origin", "", ref)
            fetch = f"git fetch {remote} {shlex.quote(f'+refs/heads/{branch}:refs/remotes/{remote}/{branch}')}"
            raise ForksyncError(
                f"{self.path} has no ref {ref!r}. Check the spelling, or fetch it: `{fetch}` for a branch, "
                f"`git fetch --tags` for a tag.{self.depth_advice()}"
            )
        return commit

    def is_shallow(self) -> bool:
        return bool(self.shallow_commits())

    def shallow_commits(self) -> list[str]:
        """The commits at which a shallow clone's history is cut off."""
        file = self.git_path("shallow")
        return sorted(file.read_text().split()) if file.is_file() else []

    def depth_advice(self) -> str:
        if not self.is_shallow():
            return ""
        return (
            f"\nThe clone is shallow. Run `git -C {shlex.quote(str(self.path))} fetch --unshallow --tags`, "
            "or check out with `fetch-depth: 0`."
        )

    def merge_base(self, first: str, second: str) -> str | None:
        return self.attempt("merge-base", first, second).text or None

    def tag_of(self, commit: str) -> str | None:
        return next(iter(self.lines("tag", "--sort=-version:refname", "--points-at", commit)), None)

    def entries(self, commit: str, under: Sequence[str] = (), *, submodules: bool = False) -> dict[str, TreeEntry]:
        """Files and links at a commit, by path. A submodule's entry has its commit for a blob."""
        places = [posixpath.normpath(self.prefix + place) for place in under or ["."]]
        starts = tuple("" if place == "." else f"{place}/" for place in places)
        return {
            path.removeprefix(self.prefix): entry
            for path, entry in self._listing(commit).items()
            if f"{path}/".startswith(starts) and (submodules or entry.mode != SUBMODULE)
        }

    def _listing(self, commit: str) -> dict[str, TreeEntry]:
        if (listing := self._listings.get(commit)) is None:
            rows = (
                row.split("\t", 1)
                for row in self.run("ls-tree", "-r", "-z", "--full-tree", commit).text.split("\0")
                if row
            )
            listing = {path: TreeEntry(head[:6], head.rpartition(" ")[2]) for head, path in rows}
            if len(self._listings) >= _LISTINGS_KEPT:
                self._listings.clear()
            if _OBJECT_ID.fullmatch(commit):
                self._listings[commit] = listing
        return listing

    def list_files(self, *options: str, paths: Sequence[str]) -> list[str]:
        """`git ls-files` in the library's folder."""
        listing = self.run("-C", self.prefix or ".", "ls-files", "-z", *options, "--", *paths).text
        return listing.split("\0")[:-1]

    def submodule(self, folder: str, commit: str) -> "Repository | None":
        """A submodule's repository, if it is on this disk and has the commit."""
        stored = self.attempt("rev-parse", "--git-path", f"modules/{self.prefix}{folder}").text
        checkout = Repository(self.path / self.prefix / folder)
        at_hand = [checkout] if (checkout.path / ".git").exists() and not checkout.path.is_symlink() else []
        if (kept := Repository(self.path / stored)).is_bare:
            at_hand.append(kept)
        return next((repository for repository in at_hand if repository.find(commit)), None)

    def objects(self, names: Iterable[str]) -> dict[str, bytes]:
        """Reads git objects by id or `COMMIT:PATH`. Objects that the repository lacks are left out."""
        wanted = list(dict.fromkeys(names))
        data = self.run("cat-file", "--batch", stdin="".join(f"{name}\n" for name in wanted).encode()).stdout
        contents, position = {}, 0
        for name in wanted:
            end = data.index(b"\n", position)
            size = data[position:end].rpartition(b" ")[2]
            position = end + 1
            if size.isdigit():
                contents[name] = data[position : position + int(size)]
                position += int(size) + 1
        return contents

    def sizes(self, blobs: Collection[str], commit: str | None = None) -> dict[str, int]:
        """Gives the sizes of the blobs that the repository has. A partial clone first fetches those of `commit`."""
        if unknown := [blob for blob in blobs if blob not in self._sizes]:
            if commit:
                self.prefetch(commit, unknown)
            answer = self.run("cat-file", "--batch-check", stdin="".join(f"{blob}\n" for blob in unknown).encode())
            self._sizes.update(
                (row[0], int(row[2])) for row in map(str.split, answer.text.splitlines()) if len(row) == 3
            )
        return {blob: self._sizes[blob] for blob in blobs if blob in self._sizes}

    def prefetch(self, commit: str, blobs: Iterable[str], history: Sequence[str] = ()) -> None:
        """In a partial clone, bring missing blobs in one request: git would ask for them one by one.

        They are `commit`'s, or those of its ancestors within the limits that `history` gives to `git rev-list`.
        """
        remote = re.match(r"remote\.(.+)\.promisor", self.settled("config", "--get-regexp", r"\.promisor$").text)
        if remote is None:
            return
        listed = self.attempt("rev-list", "--objects", "--missing=print", commit, *(history or ["--no-walk"]))
        missing = {line[1:] for line in listed.text.splitlines() if line.startswith("?")} & set(blobs)
        if missing:
            fetch = ["fetch", "--no-tags", "--no-write-fetch-head", "--filter=blob:none", "--stdin", "--", remote[1]]
            self.attempt("-c", "fetch.negotiationAlgorithm=noop", *fetch, stdin="\n".join(missing).encode())


def mirror(url: str, ref: str) -> Repository:
    """A bare copy of `url` in the cache, brought up to date."""
    repository = Repository(cache.area("repos") / cache.digest(url))
    with cache.locked(repository.path):
        if repository.is_bare and _OBJECT_ID.fullmatch(ref) and repository.find(ref):
            return repository
        _make_mirror(repository, url)
        for stale in repository.path.rglob("*.lock"):  # left by a killed fetch; we hold the only lock that counts
            stale.unlink()
        refspecs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        if ref == "HEAD":
            refspecs.append("+HEAD:refs/remote-head")
        if ref.startswith("refs/"):
            refspecs.append(f"+{ref}:{ref}")
        fetched = repository.attempt("fetch", "--quiet", "--prune", "--update-head-ok", "--", url, *refspecs)
        if fetched.status:
            shown = without_credentials(url)
            raise ForksyncError(
                f"Cannot fetch {shown}: {fetched.stderr.replace(url, shown)}\n"
                "Check the address and your access to it, or name a local clone instead."
            )
        if ref == "HEAD":
            repository.run("symbolic-ref", "HEAD", "refs/remote-head")
    return repository


def _make_mirror(repository: Repository, url: str) -> None:
    """Creates the bare repository in the remote's object format, since a mirror in another format can never fetch."""
    if repository.is_bare and repository.attempt("for-each-ref", "--count=1").stdout:
        return
    shutil.rmtree(repository.path, ignore_errors=True)
    repository.path.mkdir()
    first_id = repository.attempt("ls-remote", "--", url).text.partition("\t")[0]
    repository.run("init", "--quiet", "--bare", f"--object-format={'sha256' if len(first_id) == 64 else 'sha1'}")


def without_credentials(url: str) -> str:
    return re.sub(r"(?<=://)[^/@]+@", "", url)
