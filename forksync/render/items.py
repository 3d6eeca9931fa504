"""Gathers the findings that follow from one decision, such as a parameter added to every overload."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.tokens import tokenize
from forksync.policy.finding import Finding
from forksync.render.difference import marked
from forksync.render.text import count

_LONGEST_REPEATED_EDIT = 4000


@dataclass(frozen=True)
class Item:
    first: Finding
    others: tuple[Finding, ...] = ()

    @property
    def findings(self) -> tuple[Finding, ...]:
        return (self.first, *self.others)

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(finding.symbol for finding in self.findings))

    @property
    def is_one_overload_set(self) -> bool:
        is_function = "(" in self.first.before + self.first.after and self.first.symbol != self.first.path
        return is_function and bool(self.others) and len(self.symbols) == 1

    @property
    def others_title(self) -> str:
        return count(len(self.others), "more overload" if self.is_one_overload_set else "more place")

    def has_its_own_edit(self, other: Finding) -> bool:
        """Whether `other` shows a different edit from the first finding, so that its code must be shown too."""
        return edit_of(other) != edit_of(self.first)

    def by_message(self) -> list["Item"]:
        """Split the item into one for each message, for a list in which each row has one message."""
        parts: dict[str, list[Finding]] = {}
        for finding in self.findings:
            parts.setdefault(finding.message, []).append(finding)
        return [Item(first, tuple(others)) for first, *others in parts.values()]


def items_of(findings: Sequence[Finding]) -> list[Item]:
    """Group related findings into items, in the order of their first findings."""
    groups: list[list[Finding]] = []
    known: dict[Hashable, list[Finding]] = {}
    for finding in findings:
        keys = list(_keys(finding))
        group = next((known[key] for key in keys if key in known), None)
        if group is None:
            groups.append(group := [])
        group.append(finding)
        for key in keys:
            known.setdefault(key, group)
    return [Item(first, tuple(others)) for first, *others in groups]


def rows_of(findings: Sequence[Finding]) -> list[Item]:
    """Items whose findings all have the same message."""
    return [part for item in items_of(findings) for part in item.by_message()]


def edit_of(finding: Finding) -> tuple[frozenset[str], ...]:
    """Return the removed and the added tokens, without commas, which may come before or after a new list entry."""
    if not (finding.before and finding.after):
        return ()
    sides = marked(finding.before, finding.after)
    edits = (tokenize(" ".join(run.text for run in runs if run.differs)) for runs in sides)
    return tuple(frozenset(tokens) - {","} for tokens in edits)


def _keys(finding: Finding) -> Iterator[Hashable]:
    """Two findings of one rule are one item if they say the same about one name or one text, or show the same edit."""
    kind = finding.severity, finding.status, finding.category, finding.rule
    yield kind, finding.message, finding.symbol
    if finding.before or finding.after:
        yield kind, finding.message, finding.before, finding.after
    if len(finding.before) + len(finding.after) < _LONGEST_REPEATED_EDIT and any(edit := edit_of(finding)):
        yield kind, edit
