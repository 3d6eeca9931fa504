"""Corrects a misspelt guard."""

import re

from forksync.cxx.directives import BRANCHES
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite
from forksync.fixes.text.draft import Draft
from forksync.policy.finding import Finding


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    if finding.rule != "guard_misspelt" or not (meant := finding.suggestion):
        return None
    draft = site.fork
    for index, directive in enumerate(site.fork.header.directives):
        if directive.name in (*BRANCHES, "endif"):
            for number in site.fork.span_of(index):
                text = draft.lines[number - 1].text
                if finding.symbol in text:
                    draft = draft.with_line(number, re.sub(rf"\b{re.escape(finding.symbol)}\b", meant, text))
    return draft


STRATEGY = FindingStrategy("misspelt-guard", _repair, "the branch was meant for it, and is compiled now")
