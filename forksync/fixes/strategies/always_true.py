"""Puts right a condition that holds where it was not meant to."""

import functools
import re
from collections.abc import Callable, Iterator, Sequence

from forksync.cxx.projection.conditions import TRUE
from forksync.cxx.projection.expressions import Macros
from forksync.fixes.strategies.condition import conditions_at, with_condition
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite, Proposal, RegionStrategy
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.regions import Region
from forksync.policy.finding import Finding

_COMPARISON = re.compile(r"\b([^\W\d]\w*)\s*(?:<=?|!=)\s*\d\w*")


def _propose(site: FixSite, region: Region, others: Sequence[Region]) -> Iterator[Proposal]:
    for index, condition in conditions_at(site.fork, region.new).items():
        yield from (Proposal(with_condition(site.fork, index, text)) for text in _meant(site, condition))


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    """Rewrite the condition with the first candidate that upstream's users cannot tell from the last, mildest one."""
    found = (
        conditions_at(site.fork, range(finding.line, finding.line + 1)) if finding.rule == "guard_always_true" else {}
    )
    lines = {index: site.fork.header.directives[index].line for index in found}
    drafts = [
        with_condition(site.fork, index, text)
        for index in found
        if lines[index] == finding.line
        for text in _meant(site, found[index])
    ]
    return next((draft for draft in drafts if site.audiences.upstream.sees_the_same(draft, drafts[-1])), None)


def _meant(site: FixSite, condition: str) -> Iterator[str]:
    """Yield what the condition may have meant. An undefined macro counts as 0, so `X < 5` needs `defined(X)`."""
    if "||" not in condition:
        return
    for is_meant in (str.isidentifier, site.config.is_backend_macro):
        if (tested := _COMPARISON.sub(functools.partial(_tested_first, is_meant), condition)) != condition:
            yield tested
    if Macros().condition(condition) is TRUE:
        yield condition.replace("||", "&&")


def _tested_first(is_meant: Callable[[str], bool], comparison: re.Match[str]) -> str:
    is_tested = re.search(rf"defined\W*{comparison[1]}\b", comparison.string)
    return (
        comparison[0] if is_tested or not is_meant(comparison[1]) else f"(defined({comparison[1]}) && {comparison[0]})"
    )


STRATEGY = RegionStrategy("always-true", _propose, "the condition was always true there too")
BY_ITS_LINT = FindingStrategy(STRATEGY.name, _repair, STRATEGY.accident)
