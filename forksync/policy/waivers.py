"""Waivers: findings that the fork accepts on purpose, each with its reason."""

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from forksync.config import Waiver
from forksync.config.model import suggestion
from forksync.errors import ForksyncError
from forksync.policy.finding import Category, Finding, Status
from forksync.policy.rules import rule_ids


def matches(waiver: Waiver, finding: Finding) -> bool:
    folder = waiver.path and waiver.path.removeprefix("./").rstrip("/")
    return (
        finding.category is not Category.POLICY
        and waiver.id in (None, finding.id)
        and _fits(finding.rule, waiver.rule)
        and _fits(finding.symbol, waiver.symbol)
        and (_fits(finding.path, folder) or _fits(finding.path, f"{folder}/*"))
    )


class _WaiverIndex:
    """Looks waivers up by finding id, since a config may hold one for each of thousands of findings."""

    def __init__(self, waivers: Sequence[Waiver]) -> None:
        self._waivers = waivers
        self._positions: dict[str | None, list[int]] = {}
        for position, waiver in enumerate(waivers):
            self._positions.setdefault(waiver.id, []).append(position)

    def matching(self, finding: Finding) -> Iterator[Waiver]:
        """Yields the waivers that match a finding, in the config's order."""
        positions = sorted([*self._positions.get(None, ()), *self._positions.get(finding.id, ())])
        return (self._waivers[position] for position in positions if matches(self._waivers[position], finding))


def waivers_in_use(findings: Iterable[Finding], waivers: Sequence[Waiver]) -> set[Waiver]:
    index = _WaiverIndex(waivers)
    return {waiver for finding in findings for waiver in index.matching(finding)}


def has_expired(waiver: Waiver, today: datetime.date) -> bool:
    """A waiver holds through its expiry date."""
    return waiver.expires is not None and waiver.expires < today


def apply_waivers(findings: Iterable[Finding], waivers: Sequence[Waiver], today: datetime.date) -> list[Finding]:
    for waiver in waivers:
        if waiver.rule is not None and not any(_fits(rule, waiver.rule) for rule in rule_ids()):
            raise ForksyncError(
                f"A waiver names the rule {waiver.rule!r}, and there is none.{suggestion(waiver.rule, rule_ids())} "
                "`forksync explain` lists the rules."
            )
    current = _WaiverIndex([waiver for waiver in waivers if not has_expired(waiver, today)])

    def judge(finding: Finding) -> Finding:
        waiver = next(current.matching(finding), None)
        return replace(finding, status=Status.WAIVED, waiver=waiver.reason) if waiver else finding

    return [judge(finding) for finding in findings]


def scope(waiver: Waiver) -> str:
    """The waiver's keys and their patterns. The ids of findings about a waiver hash this, so its form is fixed."""
    keys = {"rule": waiver.rule, "symbol": waiver.symbol, "path": waiver.path, "id": waiver.id}
    return ", ".join(f"{key} {value}" for key, value in keys.items() if value is not None)


def waiver_lines(config_text: str, waivers: int) -> list[int]:
    """The line of each waiver's table, or 1 for those written inline."""
    rows = enumerate(config_text.split("\n"), 1)
    lines = [number for number, row in rows if re.match(r"\s*\[\[\s*waiver\s*\]\]", row)]
    return lines if len(lines) == waivers else [1] * waivers


def _fits(text: str, pattern: str | None) -> bool:
    # Brackets are literal: C++ names have them (`operator[]`).
    return pattern is None or fnmatchcase(text, pattern.replace("[", "[[]"))
