"""Upstream as the fork's git remote names it, and a base that the user pinned."""

from collections.abc import Iterator
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.files import decode
from forksync.trees.base import HEADS, Base
from forksync.trees.git_source import GitSource
from forksync.trees.repository import Repository
from forksync.trees.source import Source
from forksync.trees.sources import open_source


def remote_url(fork: Source) -> str | None:
    """The address of the remote named upstream, with a relative path made absolute."""
    url = fork.repository.attempt("config", "--get", "remote.upstream.url").text if fork.repository else ""
    if url and fork.repository and (fork.repository.path / url).is_dir():
        return str((fork.repository.path / url).resolve())
    return url or None


def remote_upstream(fork: Source) -> Source | None:
    """Opens the `upstream` remote's default branch as last fetched, or the remote itself without a full fetch."""
    if fork.repository and not fork.repository.is_shallow():
        for head in HEADS:
            if commit := fork.repository.find(f"refs/remotes/upstream/{head}"):
                # A fork in a subfolder may have an upstream that lies there too, or one that is the whole repository.
                has_the_folder = GitSource(fork.repository, commit, "").has_folder(".")
                repository = fork.repository if has_the_folder else Repository(fork.repository.path)
                return GitSource(repository, commit, f"upstream/{head}")
    url = remote_url(fork)
    return open_source(f"{url}#HEAD") if url else None


def pinned_base(pin: str, upstream: Source) -> Base:
    """Opens the base that `pin` names, as a ref of upstream or a SRC. A folder wins over a ref of the same name."""
    repository = upstream.repository
    if pin.startswith("pypi:") or "#" in pin or "://" in pin or Path(pin).expanduser().exists():
        source = open_source(pin)
    elif repository is None:
        raise ForksyncError(
            f"The base {pin!r} is not a directory, and {upstream.label} has no history in which it could be a ref. "
            "Name a directory, PATH#REF, GIT_URL#REF or pypi:NAME==VERSION."
        )
    else:
        source = GitSource(repository, repository.find(f"upstream/{pin}") or repository.resolve(pin), pin)
    tag = source.repository.tag_of(source.commit) if source.repository and source.commit else None
    return Base(source, "pinned", "named by --base or by `base` in forksync.toml", tag)


def texts_since(upstream: Source, base: str | None, path: str) -> Iterator[str]:
    """A file's texts in upstream's history after the base, the oldest first."""
    repository = upstream.repository
    if repository and upstream.commit and base and repository.find(base):
        commits = repository.lines("rev-list", "--reverse", upstream.commit, f"^{base}", "--", repository.prefix + path)
        yield from map(decode, repository.objects(f"{commit}:{repository.prefix}{path}" for commit in commits).values())


def default_branch(fork: Source) -> str:
    """The branch that the fork's pull requests target."""
    for ref, prefix in (("refs/remotes/origin/HEAD", "refs/remotes/origin/"), ("HEAD", "refs/heads/")):
        if fork.repository and (name := fork.repository.attempt("symbolic-ref", "--quiet", ref).text):
            return name.removeprefix(prefix)
    return "main"
