"""Names the fork commit behind each error and warning."""

import re
from collections.abc import Sequence
from dataclasses import replace

from forksync.commands.inputs import Inputs
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.progress import Progress
from forksync.trees.base import shared_commit
from forksync.trees.history import Cause, History


def with_commits(
    findings: Sequence[Finding], inputs: Inputs, jobs: int | None, progress: Progress
) -> tuple[Finding, ...]:
    fork = inputs.fork
    traced = [
        found
        for found in findings
        if found.severity is not Severity.NOTE and found.origin is not Origin.UPSTREAM
        if found.category is not Category.POLICY
    ]
    if fork.repository is None or fork.commit is None or not traced:
        return tuple(findings)
    progress("Finding the commits behind the findings")
    shared = inputs.base.merge_base or shared_commit(fork, inputs.upstream)
    history = History(fork.repository, fork.commit, shared, inputs.fork_tree, inputs.config.headers.roots)
    commits = dict(zip((f.id for f in traced), history.commits([_cause(f) for f in traced], jobs or 2), strict=True))
    return tuple(replace(found, commit=commits[found.id]) if commits.get(found.id) else found for found in findings)


def _cause(finding: Finding) -> Cause:
    deleted: tuple[str, ...] = ()
    if finding.before and not finding.after:
        names = re.findall(r"\w+", re.sub(r"[<(].*?[>)]", "", finding.symbol))
        deleted = (finding.before, *(names[-1:] if finding.symbol != finding.path else ()))
    return Cause(finding.path, finding.blame or ((finding.path, finding.line, finding.line),), deleted)
