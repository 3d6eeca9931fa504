"""The fork only wrapped builtins: its lines are mapped back, merged, and wrapped again."""

import itertools
from collections.abc import Sequence

from forksync.merge.hunks import Hunk, Piece, split_lines
from forksync.merge.resolvers import whitespace
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.place import Place


def resolve(hunk: Hunk, place: Place) -> Sequence[Piece] | None:
    wrappers = place.wrapping.wrappers
    wrapped = {use.replacement for use in wrappers.uses("".join(hunk.fork))}
    if not (place.is_cxx and wrapped) or place.is_verbatim(hunk):
        return None

    def key(line: str) -> str:
        plain = wrappers.map_back(line)
        return whitespace.key(plain, place) if "whitespace" in place.enabled else plain

    rewritten = {key(line) for line in hunk.fork if line not in hunk.base and wrappers.uses(line)}
    if rewritten.isdisjoint(map(key, (*hunk.base, *hunk.upstream))):
        return None
    pieces = realign(hunk, key)
    if pieces is None:
        return None
    result: list[Piece] = []
    for settled, run in itertools.groupby(pieces, lambda piece: isinstance(piece, str)):
        if not settled:
            result += run
            continue
        lines = [str(line) for line in run]
        new = {number for number, line in enumerate(lines, 1) if line not in hunk.fork}
        again = place.wrapping.apply("".join(lines), lines=new, around=place.sides.upstream)
        if any(site.obstacle and site.builtin in wrapped for site in again.sites):
            return None  # the fork's wrapper would be lost
        result += split_lines(again.text)
    return result
