"""`forksync diff`: two trees, with no history and no baseline."""

from collections.abc import Sequence
from pathlib import Path

from forksync.config import load_config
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
    config: Src | None = None,
    profiles: Sequence[str] = (),
    fail_on: Level | None = None,
    prove: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """What `new` does to programs written against `old`. In the result, `old` is base and upstream; `new` is fork."""
    progress("Reading the trees")
    older, newer = open_source(old), open_source(new)
    settings = load_config(newer, Path(config) if config else None)
    with Context(jobs, progress) as context:
        return compare_releases(context.comparer(settings, profiles), older, newer, config, fail_on, prove)
