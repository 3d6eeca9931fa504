"""Merges one conflicted text file, with the resolvers."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from forksync.cxx.wrapping import Wrapping
from forksync.merge.hunks import ConflictHunk, Piece, Sides, as_upstream, is_crlf, is_cxx, with_line_ends
from forksync.merge.resolvers import HUNK_RESOLVERS, guards
from forksync.merge.resolvers.context import Conflicted


@dataclass(frozen=True)
class Resolution:
    """One thing that a resolver did."""

    resolver: str
    hunk: ConflictHunk
    result: tuple[Piece, ...]


@dataclass(frozen=True)
class MergedText:
    pieces: tuple[Piece, ...]
    steps: tuple[Resolution, ...]
    sides: Sides

    @property
    def left(self) -> list[ConflictHunk]:
        return [piece for piece in self.pieces if isinstance(piece, ConflictHunk)]


@dataclass(frozen=True)
class TextMerger:
    merge_lines: Callable[[Sides], list[Piece]]
    wrapping: Wrapping
    enabled: Collection[str]
    macros: frozenset[str] = frozenset()

    def merge(self, path: str, sides: Sides) -> MergedText:
        even, ends_open, steps = self._even_line_ends(sides)
        merged = self._resolve(path, even)
        if merged.left and "guards" in self.enabled and is_cxx(path):
            merged = self._without_guards(path, even, len(merged.left)) or merged
        pieces = list(merged.pieces)
        if ends_open and pieces and isinstance(pieces[-1], str):
            pieces[-1] = pieces[-1].removesuffix("\n").removesuffix("\r")
        return MergedText(tuple(pieces), (*steps, *merged.steps), even)

    def _without_guards(self, path: str, sides: Sides, hunks_left: int) -> MergedText | None:
        """Merge again without upstream's new conditions around includes. Return None unless fewer hunks are left."""
        if (lifted := guards.lift(sides)) is None:
            return None
        merged = self._resolve(path, lifted.sides)
        if len(merged.left) >= hunks_left or not (restored := lifted.restore(merged.pieces)):
            return None
        steps = []
        for include, (above, below) in lifted.guards.items():
            line, guarded = include + "\n", (above, include + "\n", below)
            steps.append(Resolution("guards", ConflictHunk((line,), (line,), guarded), guarded))
        return MergedText(tuple(restored), (*steps, *merged.steps), sides)

    def _even_line_ends(self, sides: Sides) -> tuple[Sides, bool, list[Resolution]]:
        """Give all sides one kind of line end and a final newline. The flag says if the result must drop the latter."""
        texts = [sides.base, sides.fork, sides.upstream]
        crlf = list(map(is_crlf, texts))
        open_ = [bool(text) and not text.endswith("\n") for text in texts]
        end = "\r\n" if _merged(crlf) else "\n"
        even = [text + end * is_open for text, is_open in zip(texts, open_, strict=True)]
        # A file that mixes the two kinds may do so on purpose.
        is_uniform = all(text.count("\r") == text.count("\r\n") in (0, text.count("\n")) for text in texts)
        converts = len(set(crlf)) > 1 and is_uniform and "whitespace" in self.enabled
        if converts:
            even = [with_line_ends(text, crlf=_merged(crlf)) for text in even]
        differed = converts or ("whitespace" in self.enabled and len(set(open_)) > 1)
        return (
            Sides(*even),
            _merged(open_),
            [Resolution("whitespace", ConflictHunk((), (), ()), ())] if differed else [],
        )

    def _resolve(self, path: str, sides: Sides) -> MergedText:
        resolvers = {name: resolve for name, resolve in HUNK_RESOLVERS.items() if name in self.enabled}
        done: list[Piece] = []
        steps: list[Resolution] = []
        pending = self.merge_lines(sides)[::-1]
        while pending:
            piece = pending.pop()
            if isinstance(piece, ConflictHunk):
                context = Conflicted(path, sides, as_upstream(done), self.wrapping, self.enabled, self.macros)
                results = ((name, resolve(piece, context)) for name, resolve in resolvers.items())
                step = next(
                    (Resolution(name, piece, tuple(result)) for name, result in results if result is not None), None
                )
                if step:
                    steps.append(step)
                    pending += step.result[::-1]
                    continue
            done.append(piece)
        return MergedText(tuple(done), tuple(steps), sides)


def _merged(flags: list[bool]) -> bool:
    base, fork, upstream = flags
    return upstream if fork == base else fork
