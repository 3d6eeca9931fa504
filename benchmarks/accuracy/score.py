"""Sets forksync's findings against the mutations that caused them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from forksync.policy.finding import Finding, Severity

from .mutation import Mutation

GOOD = ("found", "quiet")


@dataclass(frozen=True)
class Outcome:
    mutation: Mutation
    verdict: str
    """Of a break: `found`, `too mild`, `wrong symbol` or `missed`. Of a rewrite: `quiet`, `warning` or `error`."""
    findings: tuple[Finding, ...]


def score(mutations: Sequence[Mutation], findings: Sequence[Finding]) -> tuple[list[Outcome], list[Finding]]:
    """Each mutation's outcome, and the errors and warnings in headers that none touched."""
    outcomes = []
    touched: set[str] = set()
    for mutation in mutations:
        paths = mutation.files().keys()
        touched |= paths
        own = tuple(one for one in findings if one.path in paths)
        outcomes.append(Outcome(mutation, _verdict(mutation, own), own))
    return outcomes, [one for one in findings if one.path not in touched and one.severity is not Severity.NOTE]


def _verdict(mutation: Mutation, findings: Sequence[Finding]) -> str:
    serious = [one for one in findings if one.severity is not Severity.NOTE]
    if mutation.kind.label == "harmless":
        return min((one.severity.value for one in serious), default="quiet")
    right = [one for one in serious if _is_right(mutation, one)]
    if any(one.severity.rank <= Severity(mutation.kind.label).rank for one in right):
        return "found"
    return "too mild" if right else "wrong symbol" if serious else "missed"


def _is_right(mutation: Mutation, finding: Finding) -> bool:
    node, symbol = mutation.node, _without_arguments(finding.symbol)
    if node.kind == "header":
        return node.path.endswith(finding.symbol)
    if mutation.kind.blames == "site":
        # An unscoped enum's enumerators are its scope's members too.
        shorter = "::".join(one.name for one in node.chain()[1:] if one.kind != "enum")
        return (
            symbol in (node.symbol, shorter) if node.kind == "enumerator" else symbol == _without_arguments(node.symbol)
        )
    owner = node.parent if mutation.kind.blames == "owner" and node.parent else node
    return owner.symbol in (symbol, symbol.rpartition("::")[0])


def _without_arguments(symbol: str) -> str:
    scope, operator, rest = symbol.partition("::operator")
    count = 1
    while count:
        scope, count = re.subn(r"\([^()]*\)" if "(" in scope else r"<[^<>]*>", "", scope)
    return scope + operator + rest.replace(" ", "")
