"""Puts a conflict into words."""

import dataclasses
import itertools
import operator
from collections.abc import Collection, Iterator, Mapping, Sequence

from forksync.cxx.diff import anchored_diff, unified
from forksync.merge.hunks import ConflictHunk, Lines, Piece, split_lines, with_markers
from forksync.merge.outcome import KEEP_FORK, Adjustment, Conflict, Excerpt, excerpt, shown
from forksync.merge.resolvers.text import MergedText
from forksync.merge.settings import RESOLVERS
from forksync.merge.trial.store import BASE, FORK, UPSTREAM
from forksync.trees.repository import TreeEntry

_SHORT = 24
_DONE = {
    "copyright": "copyright notices combined",
    "whitespace": "one side changed only blanks",
    "wrappers": "merged with the wrappers mapped back",
    "guards": "upstream's condition put around the fork's include",
    "additions": "both sides' additions kept",
}


def explain_structure(path: str, stages: Mapping[int, TreeEntry], kinds: Collection[str]) -> Conflict:
    """A conflict as git reports it, before any resolver."""
    named = ", ".join(sorted(kinds))
    if "rename" in named:
        cause, why = "rename", f"the two sides moved or deleted it differently ({named}); `git add` or `git rm` it"
    elif set(kinds) - {"contents", "modify/delete", "binary"}:
        cause, why = "other", f"the two sides made different kinds of file here ({named}); `git add` or `git rm` it"
    elif UPSTREAM not in stages:
        cause, why = "deleted-by-upstream", "upstream deleted it and the fork edited it; `git rm` or `git add` it"
    elif FORK not in stages:
        cause, why = "deleted-by-fork", "the fork deleted it and upstream edited it; `git rm` or `git add` it"
    else:
        cause, why = (
            ("content", "both sides changed it") if BASE in stages else ("added-by-both", "both sides added it")
        )
        if "binary" in kinds:
            why += "; it is not text, so `git add` the version to keep"
    return Conflict(path=shown(path), resolver=None, cause=cause, explanation=why)


def explain_resolved(conflict: Conflict, result: MergedText) -> Conflict:
    # Named for the resolver whose work most deserves a review.
    used = sorted({step.resolver for step in result.steps}, key=RESOLVERS.index, reverse=True)
    if result.steps[0].hunk == ConflictHunk((), (), ()) and len(result.steps) > 1:
        used.sort(key=lambda name: name not in {step.resolver for step in result.steps[1:]})
    deleted = "upstream deleted it; " if conflict.cause == "deleted-by-upstream" else ""
    explanation = deleted + "; ".join(_DONE[name] for name in used)
    return dataclasses.replace(conflict, resolver=used[0], explanation=explanation, hunks=_excerpts(result))


def explain_left(conflict: Conflict, result: MergedText) -> Conflict:
    count = len(result.left)
    reasons = "; ".join(dict.fromkeys(map(_why, result.left)))
    if conflict.cause == "added-by-both":
        reasons = "both sides added this file, with different text"
    explanation = f"{count} hunk{'s' if count != 1 else ''}: {reasons}"
    return dataclasses.replace(conflict, explanation=explanation, hunks=_excerpts(result))


def explain_kept(path: str, before: str | None, after: str | None) -> Iterator[Adjustment]:
    """Describe each upstream hunk that `keep_fork` leaves out. A text is None if the file is absent or binary."""
    old, new = split_lines(before or ""), split_lines(after or "")
    edits = anchored_diff(old, new) if before is not None and after is not None else []
    for edit in edits:
        lines = [*(f"+{new[at].strip()}" for at in edit.new), *(f"-{old[at].strip()}" for at in edit.old)]
        first = next((line for line in lines if line[1:]), "empty lines")[:80]
        what = f"upstream's hunk (+{len(edit.new)} -{len(edit.old)}) stays out: {first}"
        yield Adjustment(path=shown(path), resolver=KEEP_FORK, explanation=shown(what), line=edit.new.start + 1)
    if not edits:
        yield Adjustment(path=shown(path), resolver=KEEP_FORK, explanation="upstream's change of the file stays out")


def _why(hunk: ConflictHunk) -> str:
    base, fork, upstream = ("".join(side).strip() for side in (hunk.base, hunk.fork, hunk.upstream))
    if not base:
        return "both sides added lines at one place, and their order or their names may matter"
    if not fork:
        return "the fork removed lines that upstream changed"
    if not upstream:
        return "upstream removed lines that the fork changed"
    return "both sides changed the same or neighbouring lines"


def _excerpts(result: MergedText) -> tuple[Excerpt, ...]:
    files = [split_lines(text) for text in (result.sides.base, result.sides.fork, result.sides.upstream)]

    def of(hunk: ConflictHunk, around: tuple[Sequence[Piece], Sequence[Piece]] = ((), ())) -> Excerpt:
        sides = hunk.base, hunk.fork, hunk.upstream
        edits = [anchored_diff(hunk.base, side) for side in sides[1:]]
        base = excerpt(hunk.base, (edit.old for side in edits for edit in side))
        fork, upstream = (excerpt(side, (e.new for e in own)) for side, own in zip(sides[1:], edits, strict=True))
        first, second, third = (_line_of(side, file, *around) for side, file in zip(sides, files, strict=True))
        ours, theirs = (_small_edit(hunk.base, side) for side in (hunk.fork, hunk.upstream))
        lines = first, second, third
        return Excerpt(base=base, fork=fork, upstream=upstream, lines=lines, forks_edit=ours, upstreams_edit=theirs)

    pieces = result.pieces
    left = (
        of(piece, (pieces[:at], pieces[at + 1 :])) for at, piece in enumerate(pieces) if isinstance(piece, ConflictHunk)
    )
    settled = (
        dataclasses.replace(
            of(step.hunk), resolver=step.resolver, result=excerpt(split_lines(with_markers(step.result, "upstream")))
        )
        for step in result.steps
        if step.hunk.fork or step.hunk.upstream
    )
    return (*left, *settled)


def _small_edit(base: Lines, side: Lines) -> str:
    """Return the diff of a side that changes only a few lines of a long conflict."""
    rows = [row if row.endswith("\n") else "…\n" for row in unified(base, side, 1)][1:] if len(base) > _SHORT else []
    return excerpt(rows) if len(rows) <= min(_SHORT, len(base) // 2) else ""


def _line_of(side: Lines, file: list[str], above: Sequence[Piece], below: Sequence[Piece]) -> int | None:
    """Find the line where `side` starts in the file. Of several matches, the one with most matching context wins."""

    def shared(start: int) -> int:
        runs = (
            map(operator.eq, reversed(above), reversed(file[:start])),
            map(operator.eq, below, file[start + len(side) :]),
        )
        return sum(sum(itertools.takewhile(bool, run)) for run in runs)

    starts = (at for at, line in enumerate(file) if (line,) == side[:1] and tuple(file[at : at + len(side)]) == side)
    ranked = sorted(((shared(start), start) for start in starts), reverse=True)
    return ranked[0][1] + 1 if len(ranked) == 1 or (ranked and ranked[0][0] > ranked[1][0]) else None
