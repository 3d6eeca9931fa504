"""The fork only wrapped builtins: its lines are mapped back, merged, and wrapped again."""

import itertools
from collections.abc import Sequence

from forksync.merge.hunks import ConflictHunk, Piece, split_lines
from forksync.merge.resolvers import whitespace
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.context import Conflicted


def resolve(hunk: ConflictHunk, context: Conflicted) -> Sequence[Piece] | None:
    wrappers = context.wrapping.wrappers
    wrapped = {use.replacement for use in wrappers.uses("".join(hunk.fork))}
    if not (context.is_cxx and wrapped) or context.is_verbatim(hunk):
        return None

    def key(line: str) -> str:
        plain = wrappers.map_back(line)
        return whitespace.key(plain, context) if "whitespace" in context.enabled else plain

    rewritten = {key(line) for line in hunk.fork if line not in hunk.base and wrappers.uses(line)}
    if rewritten.isdisjoint(map(key, (*hunk.base, *hunk.upstream))):
        return None
    pieces = realign(hunk, key)
    return None if pieces is None else _wrapped_again(pieces, hunk, wrapped, context)


def _wrapped_again(
    pieces: Sequence[Piece], hunk: ConflictHunk, wrapped: set[str], context: Conflicted
) -> list[Piece] | None:
    """Put wrappers back on the merged lines, or return None if a builtin in `wrapped` would lose its wrapper."""
    result: list[Piece] = []
    for settled, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
        if not settled:
            result += run
            continue
        lines = [str(line) for line in run]
        new = {number for number, line in enumerate(lines, 1) if line not in hunk.fork}
        again = context.wrapping.apply("".join(lines), lines=new, around=context.sides.upstream)
        if any(site.obstacle and site.builtin in wrapped for site in again.sites):
            return None  # the fork's wrapper would be lost
        result += split_lines(again.text)
    return result
