"""A header with a conflict left cannot be parsed, so something stands in for it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.merge.hunks import Hunk, Lines, Piece
from forksync.merge.wrapping import Wrapping

_CHOICES: Mapping[str, Callable[[Hunk], Lines]] = {
    "with upstream's side of each conflict, and both sides of each addition": (
        lambda hunk: hunk.upstream if "".join(hunk.base).strip() else hunk.fork + hunk.upstream
    ),
    "with upstream's side of each conflict": lambda hunk: hunk.upstream,
    "with the fork's side of each conflict": lambda hunk: hunk.fork,
}


@dataclass(frozen=True)
class StandIn:
    text: str
    how: str
    unsure: frozenset[int]
    """Its lines that a person has yet to settle."""
    left_out: frozenset[str]
    """Names that only the side not taken has. An error about one of them is no news."""


def stand_in(pieces: Sequence[Piece], upstream: str, wrapping: Wrapping) -> StandIn:
    """The first choice of sides that keeps `#if`s and braces paired, else upstream's whole file."""
    hunks = [piece for piece in pieces if isinstance(piece, Hunk)]
    settled = "".join(piece for piece in pieces if isinstance(piece, str))
    disputed = _names("".join(line for hunk in hunks for line in (*hunk.fork, *hunk.upstream)))
    has_additions = any(not "".join(hunk.base).strip() for hunk in hunks)
    for how, choose in list(_CHOICES.items())[0 if has_additions else 1 :]:
        lines: list[str] = []
        unsure: set[int] = set()
        for piece in pieces:
            chosen = [piece] if isinstance(piece, str) else choose(piece)
            unsure |= set(range(len(lines) + 1, len(lines) + len(chosen) + 1)) if isinstance(piece, Hunk) else set()
            lines += chosen
        text = "".join(lines)
        if _is_paired(text):
            return StandIn(wrapping.apply(text, lines=unsure).text, how, frozenset(unsure), disputed - _names(text))
    everything = frozenset(range(1, upstream.count("\n") + 2))
    return StandIn(upstream, "as upstream has it", everything, (disputed | _names(settled)) - _names(upstream))


def _names(text: str) -> frozenset[str]:
    return frozenset(words(blank_comments_and_literals(text)))


def _is_paired(text: str) -> bool:
    """Each later branch of an `#if` starts from the depth that the first one did."""
    depth, opened = 0, []
    for found in re.finditer(r"^[ \t]*#[ \t]*(if|el|endif)|[{}]", blank_comments_and_literals(text), re.MULTILINE):
        if found[1] == "if":
            opened.append(depth)
        elif found[1] and not opened:
            return False
        elif found[1] == "el":
            depth = opened[-1]
        elif found[1] == "endif":
            opened.pop()
        else:
            depth += 1 if found[0] == "{" else -1
    return depth == 0 and not opened
