"""Tells what a change adds from what was there before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from forksync.api.model.coverage import Coverage
from forksync.policy.finding import Category, Finding, Origin
from forksync.policy.result import is_judged


class Marked(Protocol):
    """A finding, or a baseline's record of one."""

    @property
    def id(self) -> str: ...
    @property
    def subject(self) -> str: ...
    @property
    def marks(self) -> tuple[str, ...]: ...


def faults(item: Marked) -> set[tuple[str, str]]:
    """Each separate thing that is wrong with the subject."""
    return {(item.subject, mark) for mark in item.marks or (item.id,)}


class Known:
    """Earlier findings. They cover a partly mended finding, and not a second fault in the same function."""

    def __init__(self, items: Iterable[Marked]) -> None:
        self._faults = {fault for item in items for fault in faults(item)}

    def covers(self, item: Marked) -> bool:
        return faults(item) <= self._faults

    def overlaps(self, item: Marked) -> bool:
        return not self._faults.isdisjoint(faults(item))


@dataclass(frozen=True)
class MergeBase:
    """The fork as it was where a change began."""

    findings: tuple[Finding, ...]
    coverage: Mapping[str, Coverage]
    edited: frozenset[str]
    """The headers that the change edits."""
    brought_in: frozenset[str]
    """The headers in which the change's base differs from this one's."""

    def existing(self, findings: Sequence[Finding]) -> set[str]:
        """The ids of those that the change did not cause."""
        # Lag in a symbol must not cover the fork's own change to it.
        known = {judged: Known(old for old in self.findings if is_judged(old) is judged) for judged in (True, False)}
        return {found.id for found in findings if known[is_judged(found)].covers(found) or self._was_hidden(found)}

    def mended(self, findings: Sequence[Finding], coverage: Mapping[str, Coverage]) -> tuple[Finding, ...]:
        judged = [found for found in findings if is_judged(found)]
        places, known = {(found.subject or found.id, found.path) for found in judged}, Known(judged)
        return tuple(
            old
            for old in self.findings
            if old.origin is not Origin.UPSTREAM and old.category is not Category.POLICY and is_judged(old)
            if (old.subject or old.id, old.path) not in places and not known.overlaps(old)
            if was_compared(old.path, old.profiles, coverage)
        )

    def _was_hidden(self, finding: Finding) -> bool:
        """Mending one header brings others into the comparison. Their faults are not the mender's."""
        stood_in = any(finding.path in self.coverage[p].stood_in for p in finding.profiles if p in self.coverage)
        if stood_in and finding.category is Category.BACKEND:
            return True  # base's text stood in for the damaged header, so its gaps could not be seen
        paths = {finding.path, *finding.include_chain, *(path for path, _, _ in finding.blame)}
        return (
            bool(finding.profiles)
            and paths.isdisjoint(self.edited)
            and paths.isdisjoint(self.brought_in)
            and all(p in self.coverage and finding.path in self.coverage[p].not_compared for p in finding.profiles)
        )


def was_compared(path: str, profiles: Sequence[str], coverage: Mapping[str, Coverage]) -> bool:
    """Whether the absence of a finding at `path` means anything."""
    return all(profile in coverage and path not in coverage[profile].not_compared for profile in profiles)
