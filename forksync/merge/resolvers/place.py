"""What a resolver may know of the file around a hunk."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from forksync.cxx.tokens import not_code
from forksync.merge.hunks import Hunk, Sides, is_cxx
from forksync.merge.wrapping import Wrapping


@dataclass(frozen=True)
class Place:
    path: str
    sides: Sides
    before: Sequence[str]
    """The merged lines above the hunk."""
    wrapping: Wrapping
    enabled: Collection[str]

    @functools.cached_property
    def is_cxx(self) -> bool:
        return is_cxx(self.path)

    def is_verbatim(self, hunk: Hunk) -> bool:
        """Whether the hunk has part of a string of several lines, in which every character counts."""
        above = "".join(self.before)
        texts = ["".join(side) for side in (hunk.base, hunk.fork, hunk.upstream)]
        if self.is_cxx:
            if any('R"' in text for text in texts):
                return True
            # A raw string that is still open ends nowhere in the text above, so it is not found as a literal.
            opened = above.rfind('R"')
            return opened >= 0 and not any(
                found.start() <= opened < found.end()
                or (found.start() == opened + 1 and ("(" not in found[0] or _is_raw(found[0])))
                for found in not_code(above)
            )
        quotes = ('"""', "'''") if self.path.endswith((".py", ".toml")) else ()
        return any(above.count(quote) % 2 or any(quote in text for text in texts) for quote in quotes)


def _is_raw(literal: str) -> bool:
    return literal.endswith(")" + literal[1 : literal.index("(")] + '"')
