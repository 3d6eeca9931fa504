"""Takes away the branches that edits have left empty."""

import itertools
from collections.abc import Iterator

from forksync.cxx.directives import OPENS
from forksync.fixes.text.audiences import Audiences
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.guards import inverted


def tidied(draft: Draft, original: Draft, audiences: Audiences) -> Draft:
    """Remove the `#if` branches that the edits left empty. Those that were empty in `original` stay."""
    known = {original.lines[spans[at].start - 1].origin for spans, at, _ in empty_branches(original)}
    for spans, at, index in empty_branches(draft):
        if draft.lines[spans[at].start - 1].origin in known:
            continue
        if at == len(spans) - 2:
            gone = range(spans[at].start, spans[-1].stop if at == 0 else spans[-1].start)
            is_set_off = at == 0 and not _has_text(
                draft, range(gone.start - 1, gone.start), range(gone.stop, gone.stop + 1)
            )
            return tidied(draft.replaced(range(gone.start, gone.stop + is_set_off), ()), original, audiences)
        is_a_pair = len(spans) == 3 and draft.header.directives[next(draft.header.rest_of_chain(index))].name == "else"
        if is_a_pair and audiences.switch and (test := inverted(draft, index, audiences.switch)):
            return tidied(draft.replaced(range(spans[0].start, spans[1].stop), [test]), original, audiences)
    return draft


def empty_branches(draft: Draft) -> Iterator[tuple[list[range], int, int]]:
    """Yield for each empty branch the line spans of its `#if` chain, its position in them, and the `#if`'s index."""
    header = draft.header
    for index, directive in enumerate(header.directives):
        rest = list(header.rest_of_chain(index)) if directive.name in OPENS else []
        spans = [draft.span_of(other) for other in (index, *rest)] if rest else []
        for at, (above, below) in enumerate(itertools.pairwise(spans)):
            if not _has_text(draft, range(above.stop, below.start)):
                yield spans, at, index


def _has_text(draft: Draft, *spans: range) -> bool:
    return any(line.text.strip() for span in spans for line in draft.at(span))
