"""Writes the backend's guard in the file's own style, and avoids nested or adjacent guards."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forksync.cxx.directives import BRANCHES, OPENS, Directive, Header
from forksync.cxx.projection.conditions import FALSE, TRUE, Condition
from forksync.cxx.projection.lines import Projector
from forksync.fixes.text.audiences import Audiences
from forksync.fixes.text.draft import Draft, SourceLine, indent_of

Lines = Sequence[SourceLine]


def with_versions(draft: Draft, span: range, for_upstream: Lines, for_backend: Lines, audiences: Audiences) -> Draft:
    """Replace the lines in `span` with a guard that holds one version for each audience. Either may be empty."""
    switch = audiences.switch
    assert switch is not None
    style = _Style(draft, switch, next((line.text for line in (*for_backend, *for_upstream) if line.text.strip()), ""))
    backend, upstream = settled(for_backend, audiences.backend.projector), list(for_upstream)
    if not span and upstream and not upstream[-1].text.strip():
        draft = draft.replaced(span, [upstream.pop()])
    if above := _guard_at(draft, span.start, -1, switch):
        between = draft.at(range(above.lines.stop, span.start))
        backend, upstream = _joined(above.backend, between, backend), _joined(above.upstream, between, upstream)
        span = range(above.lines.start, span.stop)
    if below := _guard_at(draft, span.stop, 1, switch):
        between = draft.at(range(span.stop, below.lines.start))
        backend, upstream = _joined(backend, between, below.backend), _joined(upstream, between, below.upstream)
        span = range(span.start, below.lines.stop)
    return draft.replaced(span, _guarded(backend, upstream, style, above or below) if backend or upstream else [])


def _guarded(backend: Lines, upstream: Lines, style: "_Style", joined: "_Guard | None") -> list[SourceLine]:
    """Write the guard. An existing guard that it joins keeps its directives, unless the test must be inverted."""
    if joined and bool(joined.backend) == bool(backend):
        opening, middle, closing = joined.opening, joined.middle, joined.closing
    else:
        opening, middle, closing = [style.test(bool(backend))], None, style.line("endif")
    between = [middle or style.line("else")] if backend and upstream else []
    return [*opening, *backend, *between, *upstream, closing]


def inverted(draft: Draft, index: int, switch: str) -> SourceLine | None:
    """Return the directive with the opposite test, or None if it tests more than whether `switch` is defined."""
    directive = draft.header.directives[index]
    polarity = _polarity(directive, switch)
    return None if polarity is None else _Style(draft, switch, draft.lines[directive.line - 1].text).test(not polarity)


def settled(lines: Lines, projector: Projector) -> list[SourceLine]:
    """Remove the conditionals that the projector's macros decide, and the branches that they rule out."""
    draft, macros = Draft("", tuple(lines)), projector.macros()
    kept, chains, position = list[SourceLine](), list[_Chain](), 1
    for index, directive in enumerate(draft.header.directives):
        if directive.name not in (*BRANCHES, "endif"):
            continue
        span = draft.span_of(index)
        if all(chain.is_live for chain in chains):
            kept += draft.at(range(position, span.start))
        position = span.stop
        if directive.name in OPENS:
            chains.append(_Chain())
        test = macros.test(directive) if directive.name != "endif" else None
        written = chains[-1].step(directive, draft.at(span), test)
        if all(chain.is_live for chain in chains[:-1]):
            kept += written
        del chains[len(chains) - (test is None) :]
    return [*kept, *draft.lines[position - 1 :]]


class _Chain:
    def __init__(self) -> None:
        self.is_live, self._is_written, self._is_decided = True, False, False

    def step(self, directive: Directive, lines: Lines, test: Condition | None) -> Lines:
        """Return the lines to keep for the next directive of this `#if` chain. `test` is None for the `#endif`."""
        if test is None:
            return lines if self._is_written else ()
        self.is_live = not self._is_decided and test is not FALSE
        if not self.is_live:
            return ()
        self._is_decided, was_written = test is TRUE, self._is_written
        if test is TRUE:
            return (
                ()
                if not was_written
                else lines
                if directive.name == "else"
                else [SourceLine(f"{indent_of(lines[0].text)}#else")]
            )
        self._is_written = True
        return (
            lines
            if was_written
            else [lines[0]._replace(text=re.sub(r"#(\s*)el", r"#\1", lines[0].text, count=1)), *lines[1:]]
        )


class _Style:
    def __init__(self, draft: Draft, switch: str, code: str) -> None:
        self._switch = switch
        self._is_short, is_indented = _habits((draft.whole or draft).header, switch)
        self._indent = indent_of(code) if is_indented else ""

    def line(self, text: str) -> SourceLine:
        return SourceLine(f"{self._indent}#{text}")

    def test(self, for_backend: bool) -> SourceLine:
        if self._is_short:
            return self.line(f"{'ifdef' if for_backend else 'ifndef'} {self._switch}")
        return self.line(f"if {'!' if not for_backend else ''}defined({self._switch})")


@functools.lru_cache(maxsize=8)
def _habits(header: Header, switch: str) -> tuple[bool, bool]:
    """Whether the header mostly writes `#ifdef`, and whether it mostly indents its conditionals."""
    own = [directive for directive in header.directives if _polarity(directive, switch) is not None]
    conditionals = own or [
        item for item in header.directives if item.name in OPENS and not _is_include_guard(header, item)
    ]
    is_short = 2 * sum(directive.name != "if" for directive in conditionals) > len(conditionals)
    inside_code = [
        item.line
        for item in conditionals
        if indent_of(header.lines[min(header.line_of(item.end), len(header.lines) - 1)])
    ]
    indented = Counter(bool(indent_of(header.lines[line - 1])) for line in inside_code)
    return is_short, indented[True] > indented[False]


def _is_include_guard(header: Header, directive: Directive) -> bool:
    return header.guard is not None and header.directives[header.guard[0]] is directive


def _polarity(directive: Directive, switch: str) -> bool | None:
    """Return True if the directive opens a branch for the backend alone, False if for upstream alone, else None."""
    text = re.sub(r"[\s()]", "", f"{directive.name} {directive.rest}")
    return {
        f"ifdef{switch}": True,
        f"ifdefined{switch}": True,
        f"ifndef{switch}": False,
        f"if!defined{switch}": False,
    }.get(text)


@dataclass(frozen=True)
class _Guard:
    lines: range
    opening: Lines
    backend: Lines
    middle: SourceLine | None
    upstream: Lines
    closing: SourceLine


def _guard_at(draft: Draft, gap: int, step: int, switch: str) -> _Guard | None:
    """Find a guard that ends just above the gap (`step` -1) or starts just below it (1), ignoring empty lines."""
    header, number = draft.header, gap - (step < 0)
    while 0 < number <= len(draft.lines) and not draft.lines[number - 1].text.strip():
        number += step
    for index, directive in enumerate(header.directives):
        if (polarity := _polarity(directive, switch)) is None:
            continue
        rest = list(header.rest_of_chain(index))
        names = [header.directives[other].name for other in rest]
        if names not in (["endif"], ["else", "endif"] * polarity) or not rest:
            continue
        spans = [draft.span_of(other) for other in (index, *rest)]
        if number == (spans[0].start if step > 0 else spans[-1][-1]) and all(len(span) == 1 for span in spans[1:]):
            first, *second = (draft.at(range(above.stop, below.start)) for above, below in itertools.pairwise(spans))
            backend, upstream = (first, second[0] if second else ()) if polarity else ((), first)
            middle = draft.at(spans[1])[0] if second else None
            return _Guard(
                range(spans[0].start, spans[-1].stop),
                draft.at(spans[0]),
                backend,
                middle,
                upstream,
                draft.at(spans[-1])[0],
            )
    return None


def _joined(first: Lines, between: Lines, second: Lines) -> list[SourceLine]:
    return [*first, *(between if first and second else ()), *second]
