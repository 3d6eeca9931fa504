"""Where only a condition differs, makes the difference the backend's alone, and repeats no code."""

import itertools
import re
from collections.abc import Iterator, Sequence

from forksync.cxx.brackets import split
from forksync.cxx.directives import BRANCHES, CONTINUES
from forksync.cxx.tokens import blank_comments, tokenize
from forksync.fixes.strategies.strategy import FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region

_MAX_CONDITIONS = 6


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    if not (switch := site.audiences.switch):
        return
    ours, theirs = conditions_at(site.fork, region.new), list(conditions_at(site.base, region.old).values())
    on, off = f"defined({switch})", f"!defined({switch})"
    for index, own in itertools.islice(ours.items(), _MAX_CONDITIONS):
        texts = [f"{off} || {_term(own)}", f"{on} && {_factor(own)}"]
        for base in theirs[:_MAX_CONDITIONS]:
            texts += [f"{_term(base)} || ({on} && {_factor(own)})", f"{_factor(own)} && ({on} || {_term(base)})"]
            texts += [f"({on} && {_factor(own)}) || ({off} && {_factor(base)})"]
        yield from (Proposal(with_condition(site.fork, index, text)) for text in texts)


def conditions_at(draft: Draft, span: range) -> dict[int, str]:
    """Return the `#if` conditions on these lines and the innermost one around them, by directive index."""
    texts, around = {}, draft.header.branch_at(span.start - 1)
    for index, directive in enumerate(draft.header.directives):
        if (directive.line in span or index == around) and directive.name in BRANCHES and directive.name != "else":
            test = f"{'!' * directive.name.endswith('ndef')}defined({directive.rest})"
            texts[index] = test if directive.name.endswith("def") else " ".join(directive.rest.split())
    return texts


def _factor(condition: str) -> str:
    """Put the condition in parentheses if it needs them as an operand of `&&`."""
    is_loose = any(len(split(tokenize(condition), operator, angles=False)) > 1 for operator in ("||", "?", "or"))
    return f"({condition})" if is_loose else condition


def _term(condition: str) -> str:
    """Put the condition in parentheses if a compiler would misread it or warn about it as an operand of `||`."""
    is_mixed = any(len(split(tokenize(condition), operator, angles=False)) > 1 for operator in ("&&", "?"))
    return f"({condition})" if is_mixed else condition


def with_condition(draft: Draft, index: int, condition: str) -> Draft:
    """Replace a directive's condition, keeping its indentation and any comment at its end."""
    span, name = draft.span_of(index), "elif" if draft.header.directives[index].name in CONTINUES else "if"
    first, last = draft.lines[span.start - 1], draft.lines[span[-1] - 1].text
    lead = re.match(r"\s*#\s*", first.text)
    comment = last[len(blank_comments(last).rstrip()) :].rstrip()
    return draft.replaced(span, [first._replace(text=f"{lead[0] if lead else '#'}{name} {condition}{comment}")])


STRATEGY = RegionStrategy("condition", _propose)
