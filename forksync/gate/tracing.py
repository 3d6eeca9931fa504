"""What history adds to the findings."""

import functools
import re
from collections.abc import Sequence
from dataclasses import replace

from forksync.config import Config
from forksync.gate.inputs import Inputs
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.trees import Source, Tree
from forksync.trees.base import shared_commit
from forksync.trees.history import Blamed, History, Trace


class Tracer:
    def __init__(self, inputs: Inputs, jobs: int) -> None:
        self._inputs, self._jobs = inputs, jobs

    def located(self, findings: Sequence[Finding]) -> list[Finding]:
        """Moves a build fault to the #include that brought it in, where that is newer than the line that fails."""
        traces = self._traces([found for found in findings if len(found.include_chain) > 1])

        def move(finding: Finding) -> Finding:
            span = traces.get(finding.id, Trace()).span
            return replace(finding, path=span[0], line=span[1]) if span and span[0] != finding.path else finding

        return [move(found) for found in findings]

    def with_commits(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        """Names the fork commit behind each error and warning, and upstream's behind each lag finding."""
        traces = self._traces([found for found in findings if found.severity is not Severity.NOTE])
        traces |= self._upstreams_traces([found for found in findings if found.origin is Origin.UPSTREAM])
        return tuple(replace(f, commit=traces[f.id].commit) if f.id in traces else f for f in findings)

    def _upstreams_traces(self, lag: Sequence[Finding]) -> dict[str, Trace]:
        inputs, upstream = self._inputs, self._inputs.upstream
        base = inputs.base.source.commit
        if not (lag and upstream.repository and upstream.commit and base and upstream.repository.find(base)):
            return {}
        history = History(upstream.repository, upstream.commit, base, inputs.upstream_tree, inputs.config.headers.roots)
        traces = history.trace([replace(_cause(finding), or_nearest=True) for finding in lag], self._jobs)
        return dict(zip((finding.id for finding in lag), traces, strict=True))

    def _traces(self, findings: Sequence[Finding]) -> dict[str, Trace]:
        own = [f for f in findings if f.origin is not Origin.UPSTREAM and f.category is not Category.POLICY]
        if not own or self._history is None:
            return {}
        return dict(zip((f.id for f in own), self._history.trace([_cause(f) for f in own], self._jobs), strict=True))

    @functools.cached_property
    def _history(self) -> History | None:
        inputs, fork = self._inputs, self._inputs.fork
        if fork.repository is None or fork.commit is None:
            return None
        shared = inputs.base.merge_base or shared_commit(fork, inputs.upstream)
        places = (*inputs.config.headers.roots, *sorted(inputs.fork_tree.only_included))
        return History(fork.repository, fork.commit, shared, inputs.fork_tree, places)


def with_commits_between(
    findings: Sequence[Finding], older: Source, newer: Source, tree: Tree, config: Config
) -> list[Finding]:
    """Name the commit behind each finding, if `newer` is in a repository that has `older` too."""
    repository = newer.repository
    if not (repository and newer.commit and older.commit and repository.find(older.commit)):
        return list(findings)
    located = [finding for finding in findings if finding.blame or finding.before or finding.path not in tree.blobs]
    history = History(repository, newer.commit, older.commit, tree, config.headers.roots)
    traces = dict(zip((finding.id for finding in located), history.trace(list(map(_cause, located))), strict=True))
    return [replace(finding, commit=traces.get(finding.id, Trace()).commit) for finding in findings]


def _cause(finding: Finding) -> Blamed:
    deleted: tuple[str, ...] = ()
    if finding.before and not finding.after:
        names = re.findall(r"\w+", re.sub(r"[<(].*?[>)]", "", finding.symbol))
        deleted = (finding.before, *(names[-1:] if finding.symbol != finding.path else ()))
    spans = sorted(finding.blame, key=lambda span: span[0] != finding.path)
    return Blamed(finding.path, tuple(spans) or ((finding.path, finding.line, finding.line),), deleted)
