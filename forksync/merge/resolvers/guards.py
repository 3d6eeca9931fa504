"""Upstream put a condition around an include that the fork had guarded or moved.

Upstream's condition is lifted off, and put back around the include after the merge, so that both conditions hold.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.merge.hunks import Hunk, Piece, Sides, split_lines

_GUARDED = re.compile(
    r"^(?P<open>[ \t]*#[ \t]*if.*(?<!\\)\n)(?P<include>[ \t]*#[ \t]*include\b.*\n)(?P<close>[ \t]*#[ \t]*endif\b.*\n)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Lifted:
    sides: Sides
    guards: Mapping[str, tuple[str, str]]
    """Each include, with the lines that upstream has above and below it."""

    def restore(self, pieces: Sequence[Piece]) -> list[Piece] | None:
        """Put the guards back, unless one of the includes is gone, doubled or still in conflict."""
        settled = [piece.strip() for piece in pieces if isinstance(piece, str)]
        open_ = {line.strip() for piece in pieces if isinstance(piece, Hunk) for line in (*piece.fork, *piece.upstream)}
        if any(settled.count(include) != 1 or include in open_ for include in self.guards):
            return None
        restored: list[Piece] = []
        for piece in pieces:
            guard = self.guards.get(piece.strip()) if isinstance(piece, str) else None
            restored += [guard[0], piece, guard[1]] if guard else [piece]
        return restored


def lift(sides: Sides) -> Lifted | None:
    base, fork, upstream = (
        [line.strip() for line in split_lines(text)] for text in (sides.base, sides.fork, sides.upstream)
    )
    guards = {}

    def unguard(found: re.Match[str]) -> str:
        include, condition = found["include"].strip(), found["open"].strip()
        if any(side.count(include) != 1 for side in (base, fork, upstream)):
            return found[0]
        was_guarded = any(guarded["include"].strip() == include for guarded in _GUARDED.finditer(sides.base))
        if (
            was_guarded
            or fork[fork.index(include) - 1] == condition
            or base.count(condition) >= upstream.count(condition)
        ):
            return found[0]
        guards[include] = found["open"], found["close"]
        return found["include"]

    plain = _GUARDED.sub(unguard, sides.upstream)
    return Lifted(replace(sides, upstream=plain), guards) if guards else None
