"""Remembers how a person resolved each conflict, to offer the same again when it returns."""

from collections.abc import Iterable
from pathlib import Path

from forksync import cache
from forksync.cxx.diff import anchored_diff, part
from forksync.files import write_atomically
from forksync.merge.hunks import ConflictHunk, Piece, is_crlf, marker_lines, read_markers, split_lines, with_line_ends
from forksync.merge.trial.store import as_bytes, as_text


class Resolutions:
    """Stores each resolution in a file that is named for a digest of the conflict's two sides."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def learn(self, marked: str, resolved: str, *, is_all: bool) -> None:
        """Store the resolutions if nothing else was edited: not in this file, and with `is_all` not in another.

        Otherwise a part of the work may lie elsewhere, and an earlier resolution that differs is forgotten.
        """
        pieces = read_markers(with_line_ends(marked, crlf=False))
        lines = split_lines(with_line_ends(resolved, crlf=False))
        texts: dict[ConflictHunk, bytes] = {}
        for edit in anchored_diff([piece if isinstance(piece, str) else "\0" for piece in pieces], lines):
            hunk = pieces[edit.old.start] if len(edit.old) == 1 else None
            if isinstance(hunk, ConflictHunk):
                texts[hunk] = as_bytes("".join(part(lines, edit.new)))
            else:
                is_all = False
        for hunk in (piece for piece in pieces if isinstance(piece, ConflictHunk)):
            file, text = self._file(hunk), texts.get(hunk)
            if text is not None and marker_lines(as_text(text)):
                continue
            if is_all and text is not None:
                write_atomically(file, text)
            elif file.is_file() and file.read_bytes() != text:
                file.unlink()

    def apply(self, marked: str) -> list[Piece] | None:
        """The file with the known resolutions in place, or None if there is none."""
        pieces = read_markers(marked)
        known = [self._recall(piece, is_crlf(marked)) if isinstance(piece, ConflictHunk) else piece for piece in pieces]
        return known if known != pieces else None

    def _recall(self, hunk: ConflictHunk, crlf: bool) -> Piece:
        file = self._file(hunk)
        return with_line_ends(as_text(file.read_bytes()), crlf=crlf) if file.is_file() else hunk

    def _file(self, hunk: ConflictHunk) -> Path:
        def plain(lines: Iterable[str]) -> bytes:
            return as_bytes(with_line_ends("".join(lines), crlf=False))

        return self._folder / cache.digest(plain(hunk.fork), plain(hunk.upstream))
