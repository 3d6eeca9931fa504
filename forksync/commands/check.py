"""`forksync check`: does the fork still give users upstream's interface and behaviour?"""

from collections.abc import Sequence
from pathlib import Path

from forksync.errors import ForksyncError
from forksync.gate.check import CheckOptions, check_inputs
from forksync.gate.context import Context
from forksync.gate.inputs import Src, open_inputs
from forksync.gate.since import open_change
from forksync.gate.weakening import with_earlier_settings
from forksync.policy.result import CheckResult, Level
from forksync.progress import Progress, silent


def check(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    verify: bool = False,
    kernels: bool = False,
    targets: Sequence[str] = (),
    config: Src | None = None,
    profiles: Sequence[str] = (),
    baseline: Src | None = None,
    use_baseline: bool = True,
    fail_on: Level | None = None,
    prove: bool = False,
    patch: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """Compare the fork with its base and with upstream. With `since`, judge only what the change adds.

    With `patch`, a check that fails has the patch that `fix` would give. Raises `ForksyncError` if it cannot check.
    """
    if targets and not kernels:
        raise ForksyncError("--target chooses where kernels run. Add --kernels, or leave it out.")
    if baseline and not Path(baseline).is_file():
        raise ForksyncError(f"There is no baseline {baseline}. Check the path, or write it with `forksync baseline`.")
    now, earlier = open_change(open_inputs(fork, upstream, base, config, progress), since, upstream, base, config)
    options = CheckOptions(
        kernel_targets=targets if kernels else None,
        verify=verify,
        config=config,
        profiles=profiles,
        baseline=baseline,
        use_baseline=use_baseline,
        fail_on=fail_on,
        prove=prove,
        patch=patch,
    )
    with Context(jobs, progress) as context:
        result = check_inputs(context, now, earlier, options)
        return with_earlier_settings(context, result, now, earlier, options, (upstream, base)) if earlier else result
