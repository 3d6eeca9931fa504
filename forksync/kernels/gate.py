"""Kernels as part of `check`: their failures become findings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync import cache
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.kernels.build import BuildOptions, build_bundle
from forksync.kernels.instantiate import xe_kernels
from forksync.kernels.plan import KernelSelection, plan_build
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.kernels.running import RunOptions, run_bundle, runner_faults
from forksync.policy.finding import Category, Finding
from forksync.policy.rules import get_rule
from forksync.policy.spills import machine_findings
from forksync.progress import Progress, silent
from forksync.run.targets import Target
from forksync.trees import Source

# A linker names temporary files and offsets, which differ from run to run.
_SCRATCH_NAME = re.compile(r"(?<!\S)(/|\S*\+0x)\S+ ?")


def check_kernels(
    fork: Source,
    base: Source | None,
    config: Config,
    *,
    targets: Sequence[str] = (),
    earlier: Source | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> tuple[KernelReport, tuple[Finding, ...]]:
    """Build and run the kernels for `targets`, by default the config's. Without a compiler they are `skipped`."""
    plan = plan_build(fork, base, config, KernelSelection(targets=targets, earlier=earlier, sources_must_exist=False))
    with cache.scratch() as folder:
        bundle = build_bundle(plan, folder, BuildOptions(jobs=jobs, progress=progress))
        report = run_bundle(bundle, folder, RunOptions(), progress)
    _require_sound_tools(report.problems)
    return report, kernel_findings(report)


def check_machine_code(
    fork: Source, earlier: Source | None, config: Config, options: BuildOptions
) -> tuple[KernelReport, tuple[Finding, ...]]:
    """Compare the machine code of the Xe kernels. Nothing is linked or run."""
    if not (names := [kernel.name for kernel in xe_kernels(config)]):
        return KernelReport(results=()), ()
    selection = KernelSelection(
        targets=[Target.SYCL_INTEL_GPU], kernels=names, earlier=earlier, sources_must_exist=False
    )
    with cache.scratch() as folder:
        report = build_bundle(
            plan_build(fork, None, config, selection), folder, replace(options, only_machine_code=True)
        ).built
    _require_sound_tools(runner_faults(report))
    return report, kernel_findings(report)


def _require_sound_tools(problems: Sequence[str]) -> None:
    if problems:
        raise ForksyncError(f"The kernels could not be checked. {problems[0]}\nRun `forksync doctor`.")


def kernel_findings(report: KernelReport) -> tuple[Finding, ...]:
    """Return one finding for each cause, so that a compiler error that stops ten kernels is reported once."""
    causes: dict[tuple[str, str, str], list[KernelResult]] = {}
    for result in report.results:
        for cause in _causes(result):
            causes.setdefault(cause, []).append(result)
    sources = {result.kernel: result.path or "" for result in report.results}
    spills = machine_findings(report.machine_code, lambda kernel: (sources[kernel], 1))
    return (*(_finding(*cause, results) for cause, results in causes.items()), *spills)


def _causes(result: KernelResult) -> Iterator[tuple[str, str, str]]:
    """Yield each fault of the result as its rule, its symbol and a detail that tells it from others of that symbol."""
    if result.fault == "base":
        return
    if result.status is KernelStatus.BUILD_FAILED and result.line:
        yield "kernel_build_failed", result.path or "", result.compiler_error
    elif result.status is KernelStatus.BUILD_FAILED:
        yield "kernel_build_failed", result.kernel, _SCRATCH_NAME.sub("", result.reason)
    elif result.status is KernelStatus.FAILED:
        yield "kernel_failed", result.kernel, ""
    if result.drop_in and result.drop_in.ptx == "different":
        yield "kernel_ptx_changed", result.kernel, ""


def _finding(rule_id: str, symbol: str, detail: str, results: list[KernelResult]) -> Finding:
    rule, first = get_rule(rule_id), results[0]
    names = list(dict.fromkeys(result.kernel for result in results))
    targets = tuple(dict.fromkeys(str(result.target) for result in results))
    who = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    messages = {
        "kernel_build_failed": f"Cannot build {who} for {', '.join(targets)}: {detail or first.reason}",
        "kernel_failed": f"{who} fails on {', '.join(targets)}: {first.reason}",
        "kernel_ptx_changed": f"nvcc generates different PTX for {who} against the fork than against base",
    }
    marks = tuple(sorted({cache.digest(rule_id, result.kernel, str(result.target), detail)[:16] for result in results}))
    subject = cache.digest(rule_id, symbol, detail)[:16]
    return Finding(
        id=cache.digest(subject, marks)[:12],
        rule=rule_id,
        severity=rule.severity,
        category=Category.BACKEND if all(result.target.is_sycl for result in results) else Category.LEAKED,
        symbol=symbol,
        path=first.path or "",
        line=first.line or 1,
        message=messages[rule_id],
        after=first.drop_in.detail if rule_id == "kernel_ptx_changed" and first.drop_in else "",
        mend=rule.mend,
        affected=tuple(names),
        subject=subject,
        marks=marks,
        blame=((first.path, first.line, first.line),) if first.path and first.line else (),
    )
