"""Lag and divergence at each month's end, worked out from git history."""

import datetime
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.api.model.coverage import DropIn
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.config import Config
from forksync.merge.releases import commit_date, count_commits
from forksync.merge.settings import merge_settings
from forksync.merge.trial.store import Store
from forksync.parse.reading import Reader
from forksync.trees import GitSource, Source, find_base
from forksync.trees.discovery import find_headers
from forksync.trees.repository import Repository
from forksync.trees.tree import is_source_file

_Dated = list[tuple[str, datetime.date]]


@dataclass(frozen=True, kw_only=True)
class Point:
    """The fork at one month's end."""

    date: datetime.date
    fork: str
    base: str
    base_tag: str | None
    lag_commits: int
    lag_days: int
    edited_headers: int
    """Upstream's headers that the fork changes or deletes."""
    added_headers: int
    changed_lines: int
    """Lines added to or removed from upstream's headers."""
    headers: int
    """The number of headers in the base."""
    identical: int
    """The number of base's headers that are drop-ins in the fork."""


def trend(store: Store, fork: Source, upstream: Source, base: str, config: Config, today: DropIn | None) -> list[Point]:
    """Return one point a month, up to the newer head's date, so that one history always gives the same figures."""
    ours, theirs = fork.repository, upstream.repository
    roots, months = config.headers.roots, merge_settings(config).trend_months
    if not (ours and theirs and fork.commit and upstream.commit and months):
        return []
    end = max(commit_date(ours, fork.commit), commit_date(theirs, upstream.commit))
    rows = [
        (day, then, head)
        for day, then, head in _heads_by_month(
            _first_parents(ours, fork.commit), _first_parents(theirs, upstream.commit), end, months
        )
        if GitSource(ours, then, "").files(roots, is_source_file).blobs
    ]

    def base_of(commit: str) -> str:
        if commit == fork.commit:
            return base
        return find_base(GitSource(ours, commit, commit[:9]), upstream, roots).source.commit or base

    points, reader = [], Reader(config.headers)
    for (day, then, head), old in zip(rows, _by_halves([row[1] for row in rows], base_of), strict=True):
        commits = count_commits(theirs, old, head)
        edited, added, lines = _divergence(store.repository, old, then, roots)
        if today and then == fork.commit:
            headers, identical = today.headers, today.identical
        else:
            headers, identical = _drop_in(config, reader, GitSource(theirs, old, old), GitSource(ours, then, then))
        points.append(
            Point(
                date=day,
                fork=then,
                base=old,
                base_tag=theirs.tag_of(old),
                lag_commits=commits,
                lag_days=max(0, (commit_date(theirs, head) - commit_date(theirs, old)).days) if commits else 0,
                edited_headers=edited,
                added_headers=added,
                changed_lines=lines,
                headers=headers,
                identical=identical,
            )
        )
    return points


def _drop_in(config: Config, reader: Reader, base: Source, fork: Source) -> tuple[int, int]:
    """Count base's headers and the drop-ins among them by text alone; no compiler checks the wrappers."""

    def count() -> tuple[int, int]:
        old, new = (find_headers(side, config.headers.roots, config.headers.include_dirs) for side in (base, fork))
        before = reader.read(old)
        differing = ProjectedTrees(config, before, reader.read(new, before)).differing
        return len(old.blobs), len(old.blobs) - len(differing)

    settings = config.headers, config.api, config.wrappers, config.profile
    key = cache.digest("drop-in", cache.code_digest(__name__), settings, base.commit, fork.commit)
    return cache.remember(key, tuple[int, int], count)


def _heads_by_month(
    ours: _Dated, theirs: _Dated, end: datetime.date, months: int
) -> Iterator[tuple[datetime.date, str, str]]:
    """Each month's last day, with the fork's and upstream's head on that day."""
    shared = {commit for commit, _ in theirs}
    for day in _month_ends(end, months):
        fork, upstream = (next((commit for commit, date in line if date <= day), None) for line in (ours, theirs))
        # Before its first commit of its own there was no fork.
        if fork and upstream and (fork not in shared or day == end):
            yield day, fork, upstream


def _month_ends(end: datetime.date, months: int) -> list[datetime.date]:
    days = [end]
    for _ in range(months):
        days.append(days[-1].replace(day=1) - datetime.timedelta(days=1))
    return days[::-1]


def _first_parents(repository: Repository, commit: str) -> _Dated:
    rows = (row.split() for row in repository.lines("rev-list", "--first-parent", "--timestamp", commit))
    return [(name, datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).date()) for seconds, name in rows]


def _by_halves(commits: list[str], base_of: Callable[[str], str]) -> list[str]:
    """Find each commit's base by bisection: a base only moves forward, so commits between equal ones share it."""
    known: dict[str, str] = {}

    def fill(span: list[str]) -> None:
        known.update({commit: base_of(commit) for commit in {*span[:1], *span[-1:]} - known.keys()})
        if len(span) > 2 and known[span[0]] != known[span[-1]]:
            fill(span[: len(span) // 2 + 1])
            fill(span[len(span) // 2 :])
        elif span:
            known.update(dict.fromkeys(span[1:-1], known[span[0]]))

    fill(commits)
    return [known[commit] for commit in commits]


def _divergence(repository: Repository, base: str, fork: str, roots: Sequence[str]) -> tuple[int, int, int]:
    def changed(kinds: str) -> list[list[str]]:
        listing = repository.run(
            "diff-tree", "-r", "-z", "--numstat", f"--diff-filter={kinds}", base, fork, "--", *roots
        )
        rows = (row.split("\t", 2) for row in listing.text.split("\0") if row)
        return [row for row in rows if is_source_file(row[2])]

    edited = changed("MD")
    return len(edited), len(changed("A")), sum(int(n) for row in edited for n in row[:2] if n.isdigit())
