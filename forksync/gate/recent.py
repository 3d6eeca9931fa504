"""The findings of the latest runs, so that `explain` and `waive` need only an id."""

from collections.abc import Sequence

from forksync import cache
from forksync.errors import ForksyncError
from forksync.policy.finding import Finding
from forksync.policy.result import CheckResult

_RUNS = 8
_SHORTEST_PREFIX = 6


def remember(result: CheckResult) -> None:
    key = cache.digest(_index(), {role: tree.digest for role, tree in result.trees.items()})
    cache.store(key, result.findings + result.mended)
    cache.store(_index(), [key, *(other for other in _keys() if other != key)][:_RUNS])


def recall(finding_id: str) -> Finding | None:
    runs = (cache.load(key, tuple[Finding, ...]) or () for key in _keys())
    return next(filter(None, (pick(findings, finding_id) for findings in runs)), None)


def pick(findings: Sequence[Finding], finding_id: str) -> Finding | None:
    """Return the finding with this id, or the only one whose id starts with it."""
    by_id = {finding.id: finding for finding in findings if finding.id.startswith(finding_id)}
    if finding_id in by_id or len(finding_id) < _SHORTEST_PREFIX:
        return by_id.get(finding_id)
    if len(by_id) > 1:
        raise ForksyncError(f"Several findings start with {finding_id}: {', '.join(by_id)}. Give the whole id.")
    return next(iter(by_id.values()), None)


def _index() -> str:
    return cache.digest("recent", cache.code_digest(Finding.__module__))


def _keys() -> list[str]:
    return cache.load(_index(), list[str]) or []
