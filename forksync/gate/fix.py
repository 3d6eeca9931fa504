"""Chooses the findings that `fix` takes, and writes its patch into the fork's folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.fixes.result import FixResult, Left
from forksync.fixes.text.patch import FileChange
from forksync.gate import recent
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.fixing import fixed, is_a_gap, is_wanted
from forksync.gate.inputs import Inputs
from forksync.kernels.instantiate import xe_kernels
from forksync.policy.finding import Finding, is_leaked


def fix_inputs(
    context: Context, now: Inputs, then: Inputs | None, ids: Sequence[str], everything: bool, options: CheckOptions
) -> FixResult:
    findings = check_inputs(context, now, then, options).findings
    wanted = [_named(findings, name) for name in ids] or [f for f in findings if is_wanted(f, bool(then), everything)]
    refused = [finding for finding in wanted if not (is_leaked(finding) or is_a_gap(finding))]
    wanted = [finding for finding in wanted if finding not in refused]
    comparer, is_whole = context.comparer(now.config, options.profiles), then is None and not ids
    result = fixed(now, then, comparer, wanted, findings, is_whole=is_whole, everything=everything and is_whole)
    left = [Left(finding.id, f"it is {finding.category}, and `fix` is for what has leaked") for finding in refused]
    result = replace(result, has_xe_kernels=bool(xe_kernels(now.config)))
    return replace(result, left=(*result.left, *left), findings=(*result.findings, *refused))


def _named(findings: Sequence[Finding], name: str) -> Finding:
    if finding := recent.pick(findings, name):
        return finding
    raise ForksyncError(f"The fork has no finding {name}. `forksync check` lists those that it has, with their ids.")


def write_changes(folder: Path, changes: Sequence[FileChange]) -> None:
    """Write all the changes or none: if one fails, the files already written are put back."""
    for change in changes:
        file = folder / change.path
        if (file.read_bytes() if file.exists() else None) != change.before:
            raise ForksyncError(f"{change.path} has changed since it was read, so nothing was written. Run it again.")
    done: list[FileChange] = []
    try:
        for change in changes:
            write_atomically(folder / change.path, change.after)
            done.append(change)
    except BaseException:
        for change in done:
            if change.before is None:
                (folder / change.path).unlink()
            else:
                write_atomically(folder / change.path, change.before)
        raise
