"""`forksync fix`: the smallest patch that gives upstream's users base's code again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from forksync.commands.common import recent
from forksync.commands.common.fixing import fixed, is_a_gap, is_wanted
from forksync.commands.common.inputs import Src, open_inputs
from forksync.commands.common.judging import CheckOptions, check_inputs
from forksync.commands.common.since import open_change
from forksync.compare import Comparer
from forksync.errors import ForksyncError
from forksync.files import write_atomically
from forksync.fixes.result import FixResult, Left
from forksync.fixes.text.patch import FileChange
from forksync.policy.finding import Finding, is_leaked
from forksync.progress import Progress, silent


def fix(
    ids: Sequence[str] = (),
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    everything: bool = False,
    write: bool = False,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> FixResult:
    """Fix every leaked error, or the findings with these ids, or the errors and warnings added `since` a commit.

    `everything` takes every leak. `write` applies the patch to the fork's folder.
    """
    if ids and everything:
        raise ForksyncError("Name findings or give --all, not both.")
    now = open_inputs(fork, upstream, base, config, progress)
    if write and now.fork.directory is None:
        raise ForksyncError(f"--write needs a folder as --fork, and {now.fork.label} is none. Save the patch instead.")
    now, then = open_change(now, since, upstream, base, config)
    options = CheckOptions(
        config=config, profiles=profiles, use_baseline=False, fixable=False, jobs=jobs, progress=progress
    )
    findings = check_inputs(now, then, options).findings
    wanted = [_named(findings, name) for name in ids] or [f for f in findings if is_wanted(f, bool(then), everything)]
    refused = [finding for finding in wanted if not (is_leaked(finding) or is_a_gap(finding))]
    wanted = [finding for finding in wanted if finding not in refused]
    comparer, is_whole = Comparer(now.config, profiles, jobs, progress), then is None and not ids
    result = fixed(now, then, comparer, wanted, findings, every_error=is_whole, everything=everything and is_whole)
    left = [Left(finding.id, f"it is {finding.category}, and `fix` is for what has leaked") for finding in refused]
    result = replace(result, left=(*result.left, *left), findings=(*result.findings, *refused))
    if write and now.fork.directory:
        _write(now.fork.directory, result.changes)
    return replace(result, written=write)


def _named(findings: Sequence[Finding], name: str) -> Finding:
    if finding := recent.pick(findings, name):
        return finding
    raise ForksyncError(f"The fork has no finding {name}. `forksync check` lists those that it has, with their ids.")


def _write(folder: Path, changes: Sequence[FileChange]) -> None:
    """All or nothing."""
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
