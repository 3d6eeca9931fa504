"""`forksync fix`: the smallest patch that gives upstream's users base's code again."""

from collections.abc import Sequence
from dataclasses import replace

from forksync.errors import ForksyncError
from forksync.fixes.result import FixResult
from forksync.gate.check import CheckOptions
from forksync.gate.context import Context
from forksync.gate.fix import fix_inputs, write_changes
from forksync.gate.inputs import Src, open_inputs
from forksync.gate.since import open_change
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
    """Fix all that changes what upstream's programs do, or the findings with these ids, or those added `since`.

    `everything` takes the harmless additions too. `write` applies the patch to the fork's folder.
    """
    if ids and everything:
        raise ForksyncError("Name findings or give --all, not both.")
    now = open_inputs(fork, upstream, base, config, progress)
    if write and now.fork.directory is None:
        raise ForksyncError(f"--write needs a folder as --fork, and {now.fork.label} is none. Save the patch instead.")
    now, then = open_change(now, since, upstream, base, config)
    options = CheckOptions(config=config, profiles=profiles, use_baseline=False, fixable=False)
    with Context(jobs, progress) as context:
        result = fix_inputs(context, now, then, ids, everything, options)
    if write and now.fork.directory:
        write_changes(now.fork.directory, result.changes)
    return replace(result, written=write)
