"""Finds where in the fork a change was made: the hole that a removal left, or the guard behind it."""

import functools
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.cxx.diff import Edit, diff
from forksync.cxx.directives import Header

_SWITCHES = ("macro_enabled", "macro_differs_for_clang")


def placed_in_fork(changes: Iterable[Change], old: Mapping[str, Header], new: Mapping[str, Header]) -> Iterator[Change]:
    @functools.cache
    def edits(path: str) -> list[Edit]:
        before, after = ([line.strip() for line in tree[path].lines] for tree in (old, new))
        return [] if before == after else diff(before, after, skip_common_items=True)

    for change in changes:
        before, after = old.get(change.path), new.get(change.path)
        if before is None or after is None:
            yield change
        elif change.effect is Effect.REMOVED and not change.new:
            line, kept = _counterpart(edits(change.path), change.line, len(after.lines))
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


def _counterpart(edits: list[Edit], line: int, line_count: int) -> tuple[int, bool]:
    """Maps a line of base to the fork's line, and tells whether its text is still there."""
    earlier = bisect_left(edits, line, key=lambda edit: edit[0].start)
    if not earlier:
        return line, True
    old, new = edits[earlier - 1]
    if line > old.stop:
        return new.stop + line - old.stop, True
    return max(1, min(new.start + line - old.start, max(new.stop, min(new.start + 1, line_count)))), False


def _with_new_guard(change: Change, before: Header, after: Header) -> Change:
    known = {directive.rest for directive in before.directives}
    fresh = [test for test in after.tests_at(change.line) if test.rest and test.rest not in known]
    if not fresh:
        return change
    guard = f"#{fresh[0].name} {' '.join(fresh[0].rest.split())}"
    spans = tuple((change.path, test.line, after.line_of(test.end)) for test in fresh)
    return replace(change, message=f"{change.message} (see `{guard}`, line {fresh[0].line})", blame=spans)
