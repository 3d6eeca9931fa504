"""Makes a definition inline, or a header guarded, so that it can be included more than once."""

import itertools
import re
from collections.abc import Iterator, Sequence

from forksync.cxx.outline import Outline
from forksync.cxx.tokens import blank_comments, blank_comments_and_literals, scan, tokenize
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region
from forksync.policy.finding import Finding


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    """Propose putting back `inline` or `#pragma once` for every build, if that is all the fork's text lacks."""
    was, now = (
        tokenize(" ".join(map(side.header.line, span)))
        for side, span in ((site.base, region.old), (site.fork, region.new))
    )
    wrappers = site.audiences.upstream.projector.wrappers
    was, now = (tokenize(wrappers.map_back(" ".join(tokens))) for tokens in (was, now))
    if was == ("#", "pragma", "once") and not now:
        yield Proposal(site.with_bases([region]))
    elif len(was) == len(now) + 1 and "inline" in was:
        for number in region.new:
            yield from (Proposal(draft) for draft in _with_inline(site.fork, number))


def _with_inline(draft: Draft, number: int) -> Iterator[Draft]:
    text = draft.lines[number - 1].text
    for token in itertools.islice(scan(blank_comments_and_literals(text)), 6):
        yield draft.with_line(number, f"{text[: token.start()]}inline {text[token.start() :]}")


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    if finding.rule != "inline_lost":
        return None
    header = site.fork.header
    name = finding.symbol.rpartition("::")[2].partition("<")[0]
    on_its_line = (
        node
        for node in Outline(header).nodes
        if header.line_of(node.start) <= finding.line <= header.line_of(node.end - 1)
    )
    node = next((node for node in on_its_line if node.name.rpartition("::")[2].partition("<")[0] == name), None)
    if node is None or "inline" in node.head:
        return None
    # It goes after an explicit specialisation's `template <>`, and after attributes.
    lead = re.compile(r"(?:template\s*<\s*>\s*|\[\[.*?\]\]\s*|extern\s*\"C\"\s*)*").match(header.code, node.start)
    offset = lead.end() if lead else node.start
    number = header.line_of(offset)
    # The header's code has no comments, so the place is found by counting tokens.
    text, before = site.fork.lines[number - 1].text, tokenize(header.code[header.span_of(number)[0] : offset])
    column = list(scan(blank_comments(text)))[len(before)].start()
    return site.fork.with_line(number, f"{text[:column]}inline {text[column:]}")


LOST = RegionStrategy("inline", _propose, "two source files of the backend could not include it either")
STRATEGY = FindingStrategy("inline", _repair, LOST.accident)
