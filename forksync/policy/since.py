"""Tells what a change adds from what was there before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from forksync.api.model.coverage import Coverage
from forksync.policy.finding import Category, Finding, Origin
from forksync.policy.result import is_judged
from forksync.policy.rules import get_rule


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
    """A set of earlier findings. It covers a partly fixed finding, but not a second fault in the same function."""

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
    deleted: frozenset[str]
    """The headers in `edited` that the change deletes."""
    brought_in: frozenset[str]
    """The headers that differ between the fork's base after the change and its base before it."""

    def existing(self, findings: Sequence[Finding]) -> set[str]:
        """Gives the ids of the findings that the change did not cause."""
        # Lag in a symbol must not cover the fork's own change to it.
        known = {judged: Known(old for old in self.findings if is_judged(old) is judged) for judged in (True, False)}
        return {new.id for new in findings if known[is_judged(new)].covers(new) or self._was_hidden(new)}

    def fixed(self, findings: Sequence[Finding], coverage: Mapping[str, Coverage]) -> tuple[Finding, ...]:
        """The merge base's findings that are gone, unless what they were about went with them."""
        judged = list(filter(is_judged, findings))
        places, known = {(finding.subject or finding.id, finding.path) for finding in judged}, Known(judged)
        earlier = Known(self.findings)
        removed = {
            finding.symbol for finding in judged if finding.before and not (finding.after or earlier.covers(finding))
        }
        return tuple(
            old
            for old in self.findings
            if old.origin is not Origin.UPSTREAM and old.category is not Category.POLICY and is_judged(old)
            if (old.subject or old.id, old.path) not in places and not known.overlaps(old)
            if was_compared(old.path, old.profiles, coverage) and not self._was_deleted(old, removed)
        )

    def _was_deleted(self, old: Finding, removed: set[str]) -> bool:
        """Tells whether a finding is gone without a fix: its subject was deleted, or was a harmless addition."""
        parts = old.symbol.split("::")
        owners = ("::".join(parts[:length]) for length in range(1, len(parts) + 1))
        return old.path in self.deleted or get_rule(old.rule).is_only_an_addition or not removed.isdisjoint(owners)

    def _was_hidden(self, finding: Finding) -> bool:
        """Tells whether the merge base hid this finding, as when fixing one header lets others be compared."""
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
    """Tells whether all these profiles compared the header, so that having no finding there means something."""
    return all(profile in coverage and path not in coverage[profile].not_compared for profile in profiles)
