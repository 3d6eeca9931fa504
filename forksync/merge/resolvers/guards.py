"""Upstream put a condition around an include that the fork had guarded or moved.

Upstream's condition is lifted off, and put back around the include after the merge, so that both conditions hold.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.cxx.directives import INCLUDES, OPENS, Header
from forksync.merge.hunks import ConflictHunk, Piece, Sides, split_lines


@dataclass(frozen=True)
class Lifted:
    sides: Sides
    guards: Mapping[str, tuple[str, str]]
    """Each include, with the lines that upstream has above and below it."""

    def restore(self, pieces: Sequence[Piece]) -> list[Piece] | None:
        """Put the guards back, unless one of the includes is gone, doubled or still in conflict."""
        settled = [piece.strip() for piece in pieces if isinstance(piece, str)]
        open_ = {
            line.strip()
            for piece in pieces
            if isinstance(piece, ConflictHunk)
            for line in (*piece.fork, *piece.upstream)
        }
        if any(settled.count(include) != 1 or include in open_ for include in self.guards):
            return None
        restored: list[Piece] = []
        for piece in pieces:
            guard = self.guards.get(piece.strip()) if isinstance(piece, str) else None
            restored += [guard[0], piece, guard[1]] if guard else [piece]
        return restored


def lift(sides: Sides) -> Lifted | None:
    """Remove upstream's new conditions around includes from its side. Return None if it has none."""
    base, fork, upstream = (
        [line.strip() for line in split_lines(text)] for text in (sides.base, sides.fork, sides.upstream)
    )
    lines, guarded_before = split_lines(sides.upstream), {base[at] for at in _guarded_includes(sides.base)}
    guards, lifted = {}, set()
    for at in _guarded_includes(sides.upstream):
        condition, include = upstream[at - 1 : at + 1]
        if include in guarded_before or any(side.count(include) != 1 for side in (base, fork, upstream)):
            continue
        if fork[fork.index(include) - 1] != condition and base.count(condition) < upstream.count(condition):
            guards[include] = lines[at - 1], lines[at + 1]
            lifted |= {at - 1, at + 1}
    plain = "".join(line for at, line in enumerate(lines) if at not in lifted)
    return Lifted(replace(sides, upstream=plain), guards) if guards else None


def _guarded_includes(text: str) -> Iterator[int]:
    """The index of each line that is an include, between the lines of an `#if` and its `#endif`."""
    directives = Header(text).directives
    for above, include, below in zip(directives, directives[1:], directives[2:], strict=False):
        is_guarded = above.name in OPENS and include.name in INCLUDES and below.name == "endif"
        if is_guarded and above.line + 1 == include.line == below.line - 1:
            yield include.line - 1
