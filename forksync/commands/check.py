"""`forksync check`: does the fork still give users upstream's interface and behaviour?"""

from collections.abc import Sequence

from forksync.commands.inputs import Src, open_inputs
from forksync.compare import Comparer
from forksync.policy.finding import order
from forksync.policy.result import CheckResult
from forksync.progress import Progress, silent


def check(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    config: Src | None = None,
    profiles: Sequence[str] = (),
    jobs: int | None = None,
    progress: Progress = silent,
) -> CheckResult:
    """Compare the fork with its base and with upstream. Raises `ForksyncError` if that cannot be done."""
    inputs = open_inputs(fork, upstream, base, config, progress)
    comparer = Comparer(inputs.config, profiles=tuple(profiles), jobs=jobs, progress=progress)
    now = comparer.three_way(inputs.base_tree, inputs.fork_tree, inputs.upstream_tree)
    return CheckResult(
        trees=inputs.describe(),
        coverage=now.coverage,
        findings=tuple(sorted(now.findings, key=order)),
        parity=now.parity,
        fail_on=inputs.config.fail_on,
    )
