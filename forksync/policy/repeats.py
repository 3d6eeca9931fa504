"""One edit of several overloads or members is one warning. Its repeats are notes, and keep their ids."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from forksync.api.diff.referents import without_arguments
from forksync.cxx.tokens import words
from forksync.policy.finding import Category, Finding, Severity, order
from forksync.policy.rules import get_rule

_QUOTED = re.compile(r"`[^`]*`|\d+")
# Keywords and the commonest words of the standard library turn up in edits that have nothing in common.
_TELLING = re.compile(r"(?!\w*_(cast|assert|t|v)$)\w+[A-Z_]\w+")


def with_repeats_folded(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Turns repeats of a warning into notes. Set statuses first, so that no new one hides behind an accepted one."""
    groups: list[list[Finding]] = []
    by_key: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=order):
        keys = list(_keys(finding)) if finding.severity is Severity.WARNING else []
        group = next((by_key[key] for key in keys if key in by_key), [])
        if not group:
            groups.append(group)
        group.append(finding)
        by_key.update({key: group for key in keys if key not in by_key})
    return tuple(sorted((finding for group in groups for finding in _folded(group)), key=order))


def _keys(finding: Finding) -> Iterator[object]:
    """Yields a warning's keys. Two warnings that share a key come from the same edit."""
    if finding.category in (Category.POLICY, Category.COLLISION) or not (finding.before or finding.after):
        return
    name, sort = without_arguments(finding.symbol), (finding.rule, finding.status, finding.category)
    wording = _QUOTED.sub("", finding.message.partition("; ")[0])
    if finding.category is Category.BACKEND:
        # Two functions that lack different things have different causes.
        lacks = finding.message.partition("; ")[2] if get_rule(finding.rule).is_the_backends else ""
        yield sort, finding.path, name.rpartition("::")[0], wording, lacks
        yield finding.status, finding.path, name
        yield from ((sort, span) for span in finding.blame)
    elif finding.rule == "body_changed":
        added = set(words(finding.after)) - set(words(finding.before))
        for edit in (*finding.marks, *sorted(filter(_TELLING.fullmatch, added))):
            yield from ((sort, finding.message, place, edit) for place in (finding.path, name.rpartition("::")[2]))
    else:
        yield sort, name, finding.message.partition("; ")[0]


def _folded(group: list[Finding]) -> Iterator[Finding]:
    first, *repeats = group
    if repeats:
        message = f"{first.message}; the same goes for {len(repeats)} more"
        first = replace(first, message=message, affected=(*first.affected, *(repeat.symbol for repeat in repeats)))
    yield first
    for repeat in repeats:
        yield replace(repeat, severity=Severity.NOTE, message=f"{repeat.message}; the same edit as {first.id}")
