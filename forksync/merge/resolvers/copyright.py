"""Copyright notices: the years are brought up to date, and every holder that a side added stays."""

import re
from collections.abc import Sequence

from forksync.merge.hunks import ConflictHunk, Piece
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.context import Conflicted

_NOTICE = re.compile(
    r"(?P<lead>[\ufeff\s*#/;%!<-]*(?:copyright|SPDX-FileCopyrightText:)(?:\s|\(c\)|©)*)"
    r"(?P<years>\d{4}(?:\s*[-,]\s*\d{4})*)(?P<holder>.*)",
    re.IGNORECASE | re.DOTALL,
)


def without_years(line: str) -> str:
    """Return a key that is equal for copyright notices that differ only in their years."""
    notice = _NOTICE.fullmatch(line)
    return "\0" + " ".join((notice["lead"] + notice["holder"]).split()) if notice else line


def _later(fork: str, upstream: str) -> str:
    ours, theirs = _NOTICE.fullmatch(fork), _NOTICE.fullmatch(upstream)
    return fork if ours and theirs and ours["years"][-4:] > theirs["years"][-4:] else upstream


def resolve(hunk: ConflictHunk, context: Conflicted) -> Sequence[Piece] | None:
    if (pieces := realign(hunk, without_years, _later)) is not None:
        return pieces
    added = (*hunk.upstream, *hunk.fork)
    if not hunk.base and all(_NOTICE.fullmatch(line) and "*/" not in line and "/*" not in line for line in added):
        notices: dict[str, str] = {}
        for line in added:
            notices[without_years(line)] = _later(line, notices.get(without_years(line), line))
        return list(notices.values())
    return None
