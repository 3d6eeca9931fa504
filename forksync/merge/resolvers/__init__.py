"""Resolvers for conflicts inside a file. Each settles one kind that it can show to be safe, or returns None."""

from collections.abc import Callable, Mapping, Sequence

from forksync.merge.hunks import ConflictHunk, Piece
from forksync.merge.resolvers import additions, copyright, whitespace, wrappers
from forksync.merge.resolvers.context import Conflicted

Resolver = Callable[[ConflictHunk, Conflicted], Sequence[Piece] | None]

# In the order in which they are tried. `guards` works on the whole file, so it is not among them.
HUNK_RESOLVERS: Mapping[str, Resolver] = {
    "wrappers": wrappers.resolve,
    "whitespace": whitespace.resolve,
    "copyright": copyright.resolve,
    "additions": additions.resolve,
}
