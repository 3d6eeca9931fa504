"""A header with conflict markers cannot be parsed, so a provisional one is made by choosing a side of each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from forksync.cxx.directives import OPENS, Header
from forksync.cxx.outline import Outline
from forksync.cxx.tokens import blank_comments_and_literals, words
from forksync.cxx.wrapping import Wrapping
from forksync.merge.hunks import ConflictHunk, Lines, Piece

_CHOICES: Mapping[str, Callable[[ConflictHunk], Lines]] = {
    "with upstream's side of each conflict, and both sides of each addition": (
        lambda hunk: hunk.fork + hunk.upstream if _is_an_addition(hunk) else hunk.upstream
    ),
    "with upstream's side of each conflict": lambda hunk: hunk.upstream,
    "with the fork's side of each conflict": lambda hunk: hunk.fork,
}


@dataclass(frozen=True)
class Provisional:
    text: str
    how: str
    """Which sides were taken, in words."""
    unsure: frozenset[int]
    """The numbers of the lines that a person has yet to settle."""
    left_out: frozenset[str]
    """The names that only the side not taken has. Errors about them are ignored."""


def provisional(pieces: Sequence[Piece], upstream: str, wrapping: Wrapping) -> Provisional:
    """Make the header from the first choice of sides that pairs all `#if`s and braces, or else use upstream's file."""
    hunks = [piece for piece in pieces if isinstance(piece, ConflictHunk)]
    settled = "".join(piece for piece in pieces if isinstance(piece, str))
    disputed = _names("".join(line for hunk in hunks for line in (*hunk.fork, *hunk.upstream)))
    has_additions = any(map(_is_an_addition, hunks))
    for how, choose in list(_CHOICES.items())[0 if has_additions else 1 :]:
        lines: list[str] = []
        unsure: set[int] = set()
        for piece in pieces:
            chosen = [piece] if isinstance(piece, str) else choose(piece)
            if isinstance(piece, ConflictHunk):
                unsure |= set(range(len(lines) + 1, len(lines) + len(chosen) + 1))
            lines += chosen
        text = "".join(lines)
        if Outline(Header(text)).is_balanced:
            return Provisional(wrapping.apply(text, lines=unsure).text, how, frozenset(unsure), disputed - _names(text))
    everything = frozenset(range(1, upstream.count("\n") + 2))
    return Provisional(upstream, "as upstream has it", everything, (disputed | _names(settled)) - _names(upstream))


def _is_an_addition(hunk: ConflictHunk) -> bool:
    """Whether both sides only add lines. Half of a guard is no addition: it changes the lines that it encloses."""
    names = [directive.name for directive in Header("".join(hunk.fork)).directives]
    return not "".join(hunk.base).strip() and sum(name in OPENS for name in names) == names.count("endif")


def _names(text: str) -> frozenset[str]:
    return frozenset(words(blank_comments_and_literals(text)))
