"""Upstream's releases, and how far the fork is behind them."""

import datetime
import re
from dataclasses import dataclass

from forksync.errors import ForksyncError
from forksync.trees.repository import Repository

# Release candidates and other suffixed tags are no releases.
_RELEASE = re.compile(r"(?:[A-Za-z][\w-]*?[-_/])?[vV]?(\d+)\.(\d+)(?:\.(\d+))?")


@dataclass(frozen=True)
class Release:
    name: str
    commit: str
    date: datetime.date
    version: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Lag:
    commits: int
    days: int
    """From base's commit to upstream's head."""
    releases: tuple[str, ...]
    """The first release of each minor version that the fork has yet to take."""
    patch_releases: tuple[str, ...]


def commit_date(repository: Repository, commit: str) -> datetime.date:
    seconds = repository.run("log", "-1", "--format=%ct", commit).text
    return datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).date()


def count_commits(repository: Repository, base: str, target: str) -> int:
    return int(repository.run("rev-list", "--count", target, f"^{base}").text)


def is_ancestor(repository: Repository, older: str, newer: str) -> bool:
    return repository.attempt("merge-base", "--is-ancestor", older, newer).status == 0


def releases_of(upstream: Repository, head: str, fork: str | None) -> list[Release]:
    """Upstream's release tags, oldest version first. The fork's own tags may lie in the same repository."""
    own: list[str] = []
    if fork and upstream.find(fork):
        own = upstream.lines("rev-list", "--first-parent", fork, f"^{head}")
    filters = [f"--no-contains={own[-1]}"] if own else []
    later = set(upstream.lines("tag", f"--contains={head}")) - set(upstream.lines("tag", f"--points-at={head}"))
    columns = "%(refname:lstrip=2) %(*objectname) %(*committerdate:unix) %(objectname) %(committerdate:unix)"
    found = []
    for row in upstream.lines("tag", *filters, f"--format={columns}"):
        name, commit, *rest = row.split()
        if (version := _RELEASE.fullmatch(name)) and name not in later and rest and rest[0].isdigit():
            date = datetime.datetime.fromtimestamp(int(rest[0]), datetime.UTC).date()
            found.append(Release(name, commit, date, tuple(int(part or 0) for part in version.groups())))
    return sorted(found, key=lambda release: (release.version, release.name))


def pending(upstream: Repository, releases: list[Release], base: str, head: str) -> tuple[list[Release], list[Release]]:
    """The first release of each minor version after base's, and the patch releases still to come."""
    merged = set(upstream.lines("tag", f"--merged={base}"))
    current = max((release.version for release in releases if release.name in merged), default=())
    start = upstream.merge_base(base, head)
    descend = set(upstream.lines("tag", f"--contains={start}")) if start else set()
    reached, end = set(upstream.lines("tag", f"--merged={head}")), commit_date(upstream, head)
    later = [
        release
        for release in releases
        if release.version > current and release.name in descend and (release.name in reached or release.date <= end)
    ]
    minors = {release.version[:2]: release for release in reversed(later) if release.version[:2] > current[:2]}
    first = sorted(minors.values(), key=lambda release: release.version)
    return first, [release for release in later if release not in first]


def measure_lag(upstream: Repository, releases: list[Release], base: str, head: str) -> Lag:
    minors, patches = pending(upstream, releases, base, head)
    commits = count_commits(upstream, base, head)
    return Lag(
        commits=commits,
        days=max(0, (commit_date(upstream, head) - commit_date(upstream, base)).days) if commits else 0,
        releases=tuple(release.name for release in minors),
        patch_releases=tuple(release.name for release in patches),
    )


def resolve_target(upstream: Repository, ref: str, *, shared: bool) -> str:
    """In a repository that the fork shares, `main` must mean upstream's branch and not the fork's."""
    commit = (upstream.find(f"refs/remotes/upstream/{ref}") if shared and ref[:1] != "-" else None) or upstream.find(
        ref
    )
    return commit or upstream.resolve(ref)


def refuse_going_back(upstream: Repository, base: str, head: str, target: str, name: str) -> None:
    """A merge from base to an older revision would undo what the fork has."""
    start = upstream.merge_base(base, head)
    if target != base and (is_ancestor(upstream, target, base) or (start and not is_ancestor(upstream, start, target))):
        raise ForksyncError(
            f"{name} is older than the fork's base {upstream.tag_of(base) or base[:9]}, or on an older branch, so "
            "merging it would undo upstream's later work. Name a newer revision, or pin another base with --base."
        )
