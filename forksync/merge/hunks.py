"""A merged file as a row of settled lines and conflicting hunks."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from forksync.trees.tree import is_source_file

# Longer than any marker that a file would hold of its own.
MARKER_SIZE = 57
Lines = tuple[str, ...]
_CONFLICT = re.compile(r"^<{7} fork\n(.*?)(?:^\|{7} base\n(.*?))?^={7}\n(.*?)^>{7} [^\n]*\n", re.MULTILINE | re.DOTALL)
_MARKER = re.compile(r"^(?:[ \t#/*]*(?:<{7,}|>{7,}|\|{7})(?: .*)?|[ \t]*={7} *)\r?$", re.MULTILINE)


@dataclass(frozen=True)
class Sides:
    """The three versions of a file."""

    base: str
    fork: str
    upstream: str


@dataclass(frozen=True)
class ConflictHunk:
    """The three versions of a place that both sides changed."""

    base: Lines
    fork: Lines
    upstream: Lines

    @property
    def lines(self) -> Lines:
        return (*self.base, *self.fork, *self.upstream)


Piece = str | ConflictHunk


def split_lines(text: str) -> list[str]:
    """Split text into lines that keep their ends. Unlike `str.splitlines`, git does not break at form feeds."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def is_crlf(text: str) -> bool:
    return text.count("\r\n") * 2 > text.count("\n")


def with_line_ends(text: str, *, crlf: bool) -> str:
    return re.sub(r"\r?\n", "\r\n" if crlf else "\n", text)


def is_cxx(path: str) -> bool:
    return is_source_file(path) or path.endswith((".c", ".cc", ".cpp", ".cxx", ".cu", ".hip"))


def marker_lines(text: str) -> Counter[str]:
    """The lines that may be left of a conflict's markers, also if an editor has indented them or commented them out."""
    return Counter(map(str.strip, _MARKER.findall(text)))


def parse(merged: str) -> list[Piece]:
    """Read the output of `git merge-file --diff3`."""
    pieces: list[Piece] = []
    sections: list[list[str]] = []
    for line in split_lines(merged):
        if line.startswith(">" * MARKER_SIZE) and len(sections) == 3:
            fork, base, upstream = map(tuple, sections)
            pieces.append(ConflictHunk(base, fork, upstream))
            sections = []
        elif len(sections) < 3 and line.startswith("<|="[len(sections)] * MARKER_SIZE):
            sections.append([])
        elif sections:
            sections[-1].append(line)
        else:
            pieces.append(line)
    return pieces


def with_markers(pieces: Iterable[Piece], target: str, *, show_base: bool = False) -> str:
    text = []
    for piece in pieces:
        if isinstance(piece, str):
            text.append(piece)
        else:
            base = ["||||||| base\n", *piece.base] if show_base else []
            text += ["<<<<<<< fork\n", *piece.fork, *base, "=======\n", *piece.upstream, f">>>>>>> {target}\n"]
    return "".join(text)


def read_markers(text: str) -> list[Piece]:
    """The inverse of `with_markers`. A hunk has no base unless that was shown."""
    pieces: list[Piece] = []
    position = 0
    for conflict in _CONFLICT.finditer(text):
        fork, base, upstream = (tuple(split_lines(side or "")) for side in conflict.groups())
        pieces += [*split_lines(text[position : conflict.start()]), ConflictHunk(base, fork, upstream)]
        position = conflict.end()
    return [*pieces, *split_lines(text[position:])]


def as_upstream(pieces: Iterable[Piece]) -> list[str]:
    """The lines, with upstream's side of each hunk."""
    return [line for piece in pieces for line in ([piece] if isinstance(piece, str) else piece.upstream)]
