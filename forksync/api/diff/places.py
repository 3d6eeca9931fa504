"""Finds where in the fork a change was made: the hole that a removal left, or the guard behind it."""

import difflib
import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from forksync.api.model.change import Change, Effect, Subject
from forksync.cxx.directives import Header

_SWITCHES = ("macro_enabled", "macro_differs_for_clang")


def placed_in_fork(changes: Iterable[Change], old: Mapping[str, Header], new: Mapping[str, Header]) -> Iterator[Change]:
    @functools.cache
    def blocks(path: str) -> list[tuple[str, int, int, int, int]]:
        return _align(old[path], new[path])

    for change in changes:
        before, after = old.get(change.path), new.get(change.path)
        if before is None or after is None:
            yield change
        elif change.effect is Effect.REMOVED and not change.new:
            line, kept = _counterpart(blocks(change.path), change.line)
            placed = replace(change, line=line, blame=((change.path, line, line),))
            guarded = _with_new_guard(placed, before, after) if kept else placed
            # Feature macros are meant to differ between compilers.
            optional = change.subject is Subject.MACRO and bool(before.tests_at(change.line))
            yield replace(guarded, inherited=kept and (guarded is placed or optional))
        elif change.rule in _SWITCHES:
            yield _with_new_guard(change, before, after)
        elif change.effect is Effect.CHANGED:
            lines = range(change.blame[0][1], change.blame[0][2] + 1) if change.blame else ()
            yield replace(change, inherited=all(is_upstreams(after.line(line), before) for line in lines))
        else:
            yield change


def is_upstreams(text: str, header: Header) -> bool:
    return not text or text in header.code


def _align(before: Header, after: Header) -> list[tuple[str, int, int, int, int]]:
    old, new = ([line.strip() for line in header.lines] for header in (before, after))
    if old == new:
        return [("equal", 0, len(old), 0, len(new))]
    return list(difflib.SequenceMatcher(None, old, new).get_opcodes())


def _counterpart(blocks: list[tuple[str, int, int, int, int]], line: int) -> tuple[int, bool]:
    """The fork's line for one of base, and whether the text is still there."""
    for tag, old_start, old_end, new_start, new_end in blocks:
        if old_start < line <= old_end:
            return max(
                1, min(new_start + line - old_start, max(new_end, min(new_start + 1, blocks[-1][4])))
            ), tag == "equal"
    return 1, False


def _with_new_guard(change: Change, before: Header, after: Header) -> Change:
    known = {one.rest for one in before.directives}
    fresh = [one for one in after.tests_at(change.line) if one.rest and one.rest not in known]
    if not fresh:
        return change
    guard = f"#{fresh[0].name} {' '.join(fresh[0].rest.split())}"
    spans = tuple((change.path, one.line, after.line_of(one.end)) for one in fresh)
    return replace(change, message=f"{change.message} (see `{guard}`, line {fresh[0].line})", blame=spans)
