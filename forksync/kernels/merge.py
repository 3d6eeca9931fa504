"""Joins the results of several runners."""

from collections.abc import Sequence

from forksync.errors import ForksyncError
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus, TreeStamp
from forksync.run.shards import missing_shards
from forksync.run.targets import Target

# Of two results for one kernel on one device, the earlier in this order stands: a retry must not hide a failure.
_PRECEDENCE = (
    KernelStatus.BUILD_FAILED,
    KernelStatus.FAILED,
    KernelStatus.REGRESSED,
    KernelStatus.PASSED,
    KernelStatus.BUILT_ONLY,
    KernelStatus.SKIPPED,
)


def merge_reports(reports: Sequence[KernelReport]) -> KernelReport:
    if not reports:
        raise ForksyncError("There are no results to merge. Name the JSON files that `forksync kernels run` wrote.")
    shards = tuple(dict.fromkeys(shard for report in reports for shard in report.shards))
    problems = [problem for report in reports for problem in report.problems]
    for target, missing in missing_shards(shards):
        problems.append(
            f"{target}: there are no results of shard {', '.join(map(str, missing))}; run it and merge again"
        )
    return KernelReport(
        results=_distinct([result for report in reports for result in report.results]),
        fork=_common_fork(reports),
        base=next((report.base for report in reports if report.base), None),
        toolchains={target: version for report in reports for target, version in report.toolchains.items()},
        shards=shards,
        problems=tuple(dict.fromkeys(problems)),
        notes=tuple(dict.fromkeys(note for report in reports for note in report.notes)),
    )


def _common_fork(reports: Sequence[KernelReport]) -> TreeStamp | None:
    forks = {report.fork.digest: report.fork for report in reports if report.fork}
    if len(forks) > 1:
        names = " and ".join(f"{fork.label} ({(fork.commit or fork.digest)[:9]})" for fork in forks.values())
        raise ForksyncError(f"These results are of different headers: {names}. Merge the results of one revision.")
    return next(iter(forks.values()), None)


def _distinct(results: Sequence[KernelResult]) -> tuple[KernelResult, ...]:
    """One result for each kernel, target and device. A run replaces a record that the kernel was not run."""
    ran = {(result.target, result.kernel) for result in results if result.device}
    kept: dict[tuple[int, str, str], KernelResult] = {}
    for result in results:
        if result.device or result.status.is_failure or (result.target, result.kernel) not in ran:
            key = (list(Target).index(result.target), result.kernel, result.device or "")
            kept[key] = min(kept.get(key, result), result, key=_rank)
    return tuple(kept[key] for key in sorted(kept))


def _rank(result: KernelResult) -> float:
    if result.expected_failure:  # it ran, so it counts for more than `built-only`
        return _PRECEDENCE.index(KernelStatus.PASSED) + 0.5
    return _PRECEDENCE.index(result.status)
