"""Both sides added whole declarations at one place, and neither touches the other's names: both stay.

Statements, enumerators and data members are left to a person, because their order has a meaning.
"""

from collections.abc import Sequence

from forksync.cxx.tokens import Tokens, blank_comments, blank_comments_and_literals, tokenize
from forksync.merge.hunks import Hunk, Lines, Piece
from forksync.merge.outline import Unit, scope_after, units
from forksync.merge.resolvers.place import Place

_MAX_SLIDE = 12


def resolve(hunk: Hunk, place: Place) -> Sequence[Piece] | None:
    if not (place.is_cxx and place.sides.base) or "".join(hunk.base).strip() or place.is_verbatim(hunk):
        return None
    # Git slides an addition down past lines that it shares with what follows, such as `template <class T>`.
    for slide in range(min(_MAX_SLIDE, len(place.before), len(hunk.fork), len(hunk.upstream)) + 1):
        above, shared = place.before[: len(place.before) - slide], tuple(place.before[len(place.before) - slide :])
        fork, upstream = shared + hunk.fork, shared + hunk.upstream
        if fork[len(hunk.fork) :] != shared or upstream[len(hunk.upstream) :] != shared:
            break
        both = _both("".join(above), fork[: len(hunk.fork)], upstream[: len(hunk.upstream)], place)
        if both is not None:
            return (*both, *shared)[slide:]
    return None


def _both(above: str, fork: Lines, upstream: Lines, place: Place) -> Lines | None:
    closed = blank_comments_and_literals(above + "\n@ /**/")
    scope = scope_after(closed.rstrip().removesuffix("@")) if closed.rstrip().endswith("@") else None
    ours, theirs = units(fork), units(upstream)
    if scope is None or ours is None or theirs is None:
        return None

    def spelling(unit: Unit) -> Tokens:
        return tokenize(place.wrapping.wrappers.map_back(blank_comments("".join(unit.lines))))

    # What upstream has added too is taken once, from upstream.
    same = set(map(spelling, ours)) & set(map(spelling, theirs)) - {()}
    own, new = ([unit for unit in side if spelling(unit) not in same] for side in (ours, theirs))
    for one, other in ((own, new), (new, own)):
        mentioned = {token for unit in other for token in unit.tokens}
        if any(unit.names & mentioned for unit in one):
            return None
    if any(unit.is_data for unit in own) and any(unit.is_data for unit in theirs) and scope == "class":
        return None
    if same and not any(unit.tokens for unit in own):
        return upstream
    return (*upstream, *(line for unit in own for line in unit.lines))
