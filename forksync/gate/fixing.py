"""What `check` and `fix` share: which findings `fix` takes, and what a check says of their fixes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from forksync import cache
from forksync.compare import Comparer
from forksync.errors import ForksyncError
from forksync.gate.inputs import Inputs
from forksync.gate.ratchet import places_since
from forksync.policy.finding import GAPS, Category, Finding, Severity, Status, is_leaked
from forksync.policy.result import ProvedPatch, Replacement
from forksync.trees import Source

# The fixer is imported only when there is work for it: a cached answer should not wait for that.
if TYPE_CHECKING:
    from forksync.fixes.result import FixResult
    from forksync.fixes.text.patch import FileChange


def is_wanted(finding: Finding, is_change: bool, everything: bool = False) -> bool:
    """Whether `fix` takes the finding by default, without being given its id."""
    if finding.status is not Status.NEW or not (is_leaked(finding) or (is_change and is_a_gap(finding))):
        return False
    if finding.rule == "header_not_compared":  # it names no fault
        return False
    return everything or finding.severity is Severity.ERROR or (is_change and finding.severity is Severity.WARNING)


def is_a_gap(finding: Finding) -> bool:
    return finding.rule in GAPS and finding.severity is not Severity.NOTE


def fixed(
    inputs: Inputs,
    then: Inputs | None,
    comparer: Comparer,
    wanted: Sequence[Finding],
    findings: Sequence[Finding],
    *,
    is_whole: bool = False,
    everything: bool = False,
) -> "FixResult":
    from forksync.fixes.fixer import Fixer, Goal, Trees
    from forksync.gate.own_programs import names_in_own_programs

    waived = [f for f in findings if f.status is Status.WAIVED and is_leaked(f) and f not in wanted]
    early = [finding for finding in findings if finding.category is Category.TAKEN_EARLY]
    goal = Goal(
        findings=wanted,
        is_whole=is_whole,
        everything=everything,
        intended=(*waived, *early),
        used_names=names_in_own_programs(inputs) if is_whole else {},
        earlier=then.fork_tree if then else None,
    )
    trees = Trees(inputs.base_tree, inputs.fork_tree, inputs.upstream_tree)
    result = Fixer(comparer, trees, places_since(then, inputs, comparer), goal).fix()
    return replace(result, changes=_of_real_files(result.changes, inputs.fork))


def _of_real_files(changes: Sequence["FileChange"], fork: Source) -> tuple["FileChange", ...]:
    """A header that is reached through a symbolic link is patched once, where it really is."""
    real: dict[str, FileChange] = {}
    for change in changes:
        path = fork.real_path(change.path)
        if real.setdefault(path, replace(change, path=path)).after != change.after:
            raise ForksyncError(f"{change.path} is a link to {path}, and the two need different edits. Make it a file.")
    return tuple(real.values())


def with_fixable(
    findings: Sequence[Finding], inputs: Inputs, comparer: Comparer, is_change: bool
) -> tuple[Finding, ...]:
    """Marks the new errors and warnings that `fix` has an edit for. No parse is needed for that."""
    new = [f for f in findings if f.severity is not Severity.NOTE and is_wanted(f, is_change, everything=True)]
    trees = inputs.base_tree, inputs.fork_tree

    def search() -> list[str]:
        from forksync.fixes.preview import fixable

        return fixable(comparer, trees, new, findings)

    code, places = cache.code_digest("forksync.fixes.preview"), [(finding.id, finding.path) for finding in new]
    key = cache.digest(comparer.key("fixable", comparer.profiles, *trees), code, places)
    ids = set(cache.remember(key, list[str], search) if new else ())
    return tuple(replace(finding, fixable=True) if finding.id in ids else finding for finding in findings)


def proved_patch(
    findings: Sequence[Finding], inputs: Inputs, then: Inputs | None, comparer: Comparer
) -> ProvedPatch | None:
    wanted = [finding for finding in findings if is_wanted(finding, then is not None)]
    if not wanted or not (result := fixed(inputs, then, comparer, wanted, findings)).changes:
        return None
    replacements, left = {}, {item.id for item in result.left}
    for finding in wanted:
        paths = {path for fix in result.fixes if finding.id in fix.findings for path in fix.paths}
        if paths and finding.id not in left:
            replacements[finding.id] = tuple(
                Replacement(change.path, range(lines.start + 1, lines.stop + 1), text)
                for change in result.changes
                if change.path in paths
                for lines, text in change.replacements()
            )
    return ProvedPatch(result.patch, replacements, result.for_backend)
