"""Both sides added whole declarations at one place, and neither touches the other's names: both stay.

Statements, enumerators and data members are left to a person, because their order has a meaning.
"""

from collections.abc import Sequence

from forksync.cxx.directives import Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.merge.hunks import ConflictHunk, Lines, Piece
from forksync.merge.resolvers import lists
from forksync.merge.resolvers.context import Conflicted
from forksync.merge.resolvers.declarations import Declarations, blocks
from forksync.merge.resolvers.whitespace import key
from forksync.trees.tree import FRAGMENT_SUFFIXES

_MAX_SLIDE = 12


def resolve(hunk: ConflictHunk, context: Conflicted) -> Sequence[Piece] | None:
    if not context.sides.base or "".join(hunk.base).strip() or context.is_verbatim(hunk):
        return None
    if not context.is_cxx:
        return lists.resolve(hunk, context)
    before = context.before
    # Git slides an addition down past lines that it shares with what follows, such as `template <class T>`.
    for slide in range(min(_MAX_SLIDE, len(before), len(hunk.fork), len(hunk.upstream)) + 1):
        above, shared = before[: len(before) - slide], tuple(before[len(before) - slide :])
        fork, upstream = shared + hunk.fork, shared + hunk.upstream
        if fork[len(hunk.fork) :] != shared or upstream[len(hunk.upstream) :] != shared:
            break
        both = _both("".join(above), fork[: len(hunk.fork)], upstream[: len(hunk.upstream)], context)
        if both is not None:
            return (*both, *shared)[slide:]
    return None


def _both(above: str, fork: Lines, upstream: Lines, context: Conflicted) -> Lines | None:
    header = Header(above)
    outline = Outline(header)
    if outline.scope_at_end is None or "/*" in blank_comments_and_literals(above):
        return None
    scope: Node | None = outline.at(len(header.code) - 1)
    # The top level of a fragment lies in whatever includes it, which may be a function or an enum.
    if scope is None and context.path.endswith(FRAGMENT_SUFFIXES):
        return None
    ours, theirs = blocks(fork, scope), blocks(upstream, scope)
    if ours is None or theirs is None:
        return None
    kept = _forks_part(ours, theirs, context)
    if kept is None:
        return None
    lines = tuple(line for block in kept for line in block.lines)
    return (*upstream, *lines) if "".join(lines).strip() else upstream


def _forks_part(
    ours: Sequence[Declarations], theirs: Sequence[Declarations], context: Conflicted
) -> list[Declarations] | None:
    """Return the fork's blocks to put after upstream's, without those both added, or None if that is not safe."""

    def spelling(block: Declarations) -> tuple[str, ...]:
        return tuple(key(context.wrapping.wrappers.map_back(line), context) for line in block.lines if line.strip())

    shared = (set(map(spelling, ours)) & set(map(spelling, theirs))) - {()}
    only_ours, only_theirs = ([block for block in side if spelling(block) not in shared] for side in (ours, theirs))
    if _depends_on(only_ours, only_theirs) or _depends_on(only_theirs, only_ours):
        return None
    our_order, their_order = ([spelling(block) for block in side if block.is_ordered] for side in (ours, theirs))
    if our_order and their_order and our_order != their_order:
        return None
    # The fork's own blocks move below the shared ones, which must not have needed them.
    last_shared = max((at for at, block in enumerate(ours) if spelling(block) in shared), default=0)
    if any(
        spelling(block) not in shared and _is_needed(block, ours[at:]) for at, block in enumerate(ours[:last_shared])
    ):
        return None
    return only_ours


def _is_needed(block: Declarations, from_there: Sequence[Declarations]) -> bool:
    """Whether later blocks may depend on `block`. Any directive counts as needed if there is an include."""
    includes_follow = any("include" in later.tokens for later in from_there)
    return ("#" in block.tokens and includes_follow) or _depends_on(from_there[1:], [block])


def _depends_on(users: Sequence[Declarations], others: Sequence[Declarations]) -> bool:
    """Whether `users` mention a name that `others` declare, or have the same code with other comments."""
    mentioned, code = {token for block in users for token in block.tokens}, {block.tokens for block in users} - {()}
    return any(block.names & mentioned or block.tokens in code for block in others)
