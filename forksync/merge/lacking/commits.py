"""Reads commits with the files that each changed, in one call of git."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

from forksync.merge.trial.store import PathChange, Store, as_text, entry_of


@dataclass(frozen=True)
class Commit:
    id: str
    date: datetime.date
    subject: str
    body: str
    changes: tuple[PathChange, ...]


def read_commits(store: Store, revisions: Sequence[str], paths: Sequence[str] = (), *, renames: bool) -> list[Commit]:
    """List the non-merge commits, oldest first. Without `renames`, git need not read any file's content."""
    options = ["--reverse", "--topo-order", "--no-merges", "--full-history", "--raw", "--root", "--no-abbrev", "-z"]
    options += ["--format=%H%x00%ct%x00%s%x00%b", "--no-follow", "-M" if renames else "--no-renames"]
    listing = store.repository.run("log", *options, *revisions, "--", *paths).stdout
    fields = iter(as_text(listing).split("\0")[:-1])
    rows: list[tuple[list[str], list[PathChange]]] = []
    for field in fields:
        if not (head := field.strip()).startswith(":"):
            rows.append(([head, next(fields), next(fields), next(fields)], []))
            continue
        old_mode, new_mode, old_blob, new_blob, status = head.removeprefix(":").split()
        before, after, first = entry_of(old_mode, old_blob), entry_of(new_mode, new_blob), next(fields)
        second = next(fields) if status[0] == "R" else first
        rows[-1][1].append(PathChange(first if before else None, second if after else None, before, after))
    return [
        Commit(name, datetime.datetime.fromtimestamp(int(seconds), datetime.UTC).date(), subject, body, tuple(changes))
        for (name, seconds, subject, body), changes in rows
    ]
