"""`forksync diff`: two trees, with no history and no baseline."""

from collections.abc import Sequence
from pathlib import Path

from forksync.config import load_config
from forksync.errors import ForksyncError
from forksync.gate.context import Context
from forksync.gate.inputs import Src
from forksync.gate.releases import compare_releases
from forksync.policy.result import CheckResult, Level
from forksync.progress import Progress, silent
from forksync.trees import open_source


def diff(
    old: Src,
    new: Src,
    *,
    downstream: Sequence[Src] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """What `new` does to programs written against `old`. In the result, `old` is base and upstream; `new` is fork.

    With `downstream`, the sources of projects that build on the library, only what it does to those counts.
    """
    if downstream and prove:
        raise ForksyncError("The projects' own lines are the proof of what --downstream finds. Leave --prove out.")
    progress("Reading the trees")
    older, newer = open_source(old), open_source(new)
    settings = load_config(newer, Path(config) if config else None)
    with Context(jobs, progress) as context:
        comparer = context.comparer(settings, profiles)
        if downstream:
            from forksync.gate.downstream import judge_a_new_pin

            return judge_a_new_pin(comparer, older, newer, downstream, fail_on)
        return compare_releases(comparer, older, newer, config, fail_on, prove)
