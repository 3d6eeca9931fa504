"""One side changed only blanks: at line ends, in empty lines, or between C++ tokens."""

import re
from collections.abc import Sequence

from forksync.cxx.tokens import tokenize
from forksync.merge.hunks import Hunk, Piece
from forksync.merge.resolvers.align import realign
from forksync.merge.resolvers.place import Place

# Here a blank between two tokens has a meaning: `#define F (x)`, `"text" _suffix`, a comment's `/ /` or `* /`.
_SPACING_COUNTS = re.compile(r'#\s*(define|include)|\\|[/*]\s+/|/\s+\*|(?<!")"\s*_')


def key(line: str, place: Place) -> str:
    bare = line.rstrip()
    if bare.endswith("\\"):  # a blank after it would end the continuation
        return line
    if not place.is_cxx:
        return bare
    return (
        bare.lstrip()
        if _SPACING_COUNTS.search(bare)
        else " ".join(tokenize(bare.replace("//", "\0").replace("/*", "\1").replace("*/", "\2")))
    )


def resolve(hunk: Hunk, place: Place) -> Sequence[Piece] | None:
    if place.is_verbatim(hunk):
        return None
    if (pieces := realign(hunk, lambda line: key(line, place))) is not None:
        return pieces
    if any(line.rstrip().endswith("\\") for line in (*place.before[-1:], *hunk.base, *hunk.fork, *hunk.upstream)):
        return None
    base, fork, upstream = (
        [key(line, place) for line in side if line.strip()] for side in (hunk.base, hunk.fork, hunk.upstream)
    )
    if fork in (base, upstream):
        return hunk.upstream
    return hunk.fork if upstream == base else None
