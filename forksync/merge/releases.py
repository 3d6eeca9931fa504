"""Upstream's releases, and how far the fork is behind them."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass

from forksync.errors import ForksyncError
from forksync.trees.repository import Repository

# Release candidates and other suffixed tags are no releases.
_RELEASE = re.compile(r"(?:[A-Za-z][\w-]*?[-_/])?[vV]?(\d+)\.(\d+)(?:\.(\d+))?")


@dataclass(frozen=True)
class Release:
    name: str
    commit: str
    version: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Lag:
    commits: int
    days: int
    """The days from base's commit to upstream's head."""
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


def releases_of(refs: Mapping[str, str]) -> list[Release]:
    """The release tags among upstream's refs, oldest version first."""
    tags = {name.removeprefix("refs/tags/"): commit for name, commit in refs.items() if name.startswith("refs/tags/")}
    releases = [Release(name, commit, version) for name, commit in tags.items() if (version := _version(name))]
    return sorted(releases, key=lambda release: (release.version, release.name))


def _version(tag: str) -> tuple[int, ...]:
    match = _RELEASE.fullmatch(tag)
    return tuple(int(part or 0) for part in match.groups()) if match else ()


def _version_at(upstream: Repository, commit: str) -> tuple[int, ...]:
    return max(map(_version, upstream.lines("tag", f"--merged={commit}")), default=())


def pending(upstream: Repository, releases: list[Release], base: str, head: str) -> tuple[list[Release], list[Release]]:
    """The first release of each minor version after base's, and the patch releases still to come."""
    current = _version_at(upstream, base)
    start = upstream.merge_base(base, head)
    descend = set(upstream.lines("tag", f"--contains={start}")) if start else set()
    # A head that is itself a release is as far as the user wants to look.
    last = max((release.version for release in releases if release.commit == head), default=None)
    later = [
        release
        for release in releases
        if current < release.version <= (last or release.version) and release.name in descend
    ]
    minors = {release.version[:2]: release for release in reversed(later) if release.version[:2] > current[:2]}
    first = sorted(minors.values(), key=lambda release: release.version)
    return first, [release for release in later if release not in first]


def releases_before(upstream: Repository, releases: list[Release], base: str, target: str) -> list[Release]:
    """The first release of each minor version that lies between base and the target."""
    minors, _ = pending(upstream, releases, base, target)
    if any(release.commit == target for release in releases):
        return [release for release in minors if release.commit != target]
    # A release may be on a branch of its own. It comes first if that branch left before the target.
    return [release for release in minors if upstream.merge_base(release.commit, target) not in (None, target)]


def patches_of(upstream: Repository, releases: list[Release], base: str, head: str) -> list[Release]:
    """The later releases of base's own minor version."""
    minor = _version_at(upstream, base)[:2]
    return [release for release in pending(upstream, releases, base, head)[1] if release.version[:2] == minor]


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
    tracked = upstream.find(f"refs/remotes/upstream/{ref}") if shared else None
    # The fork's clone calls upstream's branch `upstream/main`, and upstream's own repository does not.
    return tracked or upstream.find(ref) or upstream.resolve(ref if shared else ref.removeprefix("upstream/"))


def refuse_going_back(upstream: Repository, base: str, head: str, target: str, name: str) -> None:
    """A merge from base to an older revision would undo what the fork has."""
    start = upstream.merge_base(base, head)
    left_earlier = start is not None and not is_ancestor(upstream, start, target)
    on_older_branch = left_earlier and _version_at(upstream, target) <= _version_at(upstream, base)
    if target != base and (on_older_branch or is_ancestor(upstream, target, base)):
        raise ForksyncError(
            f"{name} is older than the fork's base {upstream.tag_of(base) or base[:9]}, or on an older branch, so "
            "merging it would undo upstream's later work. Name a newer revision, or pin another base with --base."
        )
