"""Runs a bundle's kernels one at a time, and tells the runner's faults from the fork's."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from forksync.errors import ForksyncError
from forksync.kernels.bundle import KernelBundle, KernelProgram
from forksync.kernels.manifest import matching
from forksync.kernels.plan import KernelSelection
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus
from forksync.kernels.verdict import apply_expected_failure, judge, with_spills_judged
from forksync.progress import Progress, silent
from forksync.run.bundle import runtime_folder
from forksync.run.compile import cmake, diagnostics
from forksync.run.launcher import Launcher
from forksync.run.targets import Target, parse_targets
from forksync.run.toolchains.runtime import environment

_PROBE_SECONDS = 120


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    launcher: Launcher = field(default_factory=Launcher)
    require_device: bool = False
    timeout: float | None = None
    runs: int = 1
    """How many times each timed kernel is started, since times differ more between processes than within one."""


def select(bundle: KernelBundle, selection: KernelSelection) -> KernelBundle:
    """The part of a bundle that this runner is to run."""
    targets, shard, shards = _targets(bundle.built, selection.targets), selection.shard, bundle.built.shards
    results = [result for result in bundle.built.results if result.target in targets]
    names = matching(selection.kernels, [result.kernel for result in results])
    results = [result for result in results if result.kernel in names]
    if shard and not shards:
        results, shards = shard.take(results), (shard,)
    elif shard and (shard.index, shard.count) != (shards[0].index, shards[0].count):
        raise ForksyncError(f"The bundle holds only shard {shards[0]}. Leave --shard out.")
    shards = tuple(replace(shard, targets=targets) for shard in shards)
    return replace(bundle, built=replace(bundle.built, results=tuple(results), shards=shards))


def _targets(built: KernelReport, names: Sequence[str]) -> tuple[Target, ...]:
    of_shards = [target for shard in built.shards for target in shard.targets]
    held = parse_targets([*of_shards, *(result.target for result in built.results)])
    chosen = parse_targets(names) or held
    if absent := [target for target in chosen if target not in held]:
        raise ForksyncError(f"The bundle holds {', '.join(held)}, not {absent[0]}. Build it with --target {absent[0]}.")
    return chosen


def run_bundle(bundle: KernelBundle, folder: Path, options: RunOptions, progress: Progress = silent) -> KernelReport:
    programs = {(program.target, program.kernel): program for program in bundle.programs}
    runners = {target: KernelRunner(target, folder, probe, options) for target, probe in bundle.probes.items()}
    results, absent = [], []
    for built in bundle.built.results:
        runner = runners.get(built.target)
        if program := programs.get((built.target, built.kernel)):
            assert runner
            if runner.ready:
                progress(f"Running {built.kernel} on {runner.device.device}")
            built = with_spills_judged(runner.run(built, program))
        if options.require_device and runner and not runner.ready and not runner.device.fault:
            absent.append(f"{built.target}: a device is required, and {runner.device.reason}")
        elif options.require_device and runner is None and not built.fault:
            absent.append(f"{built.target}: a device is required, and nothing was built: {built.reason}")
        results.append(built)
    report = replace(bundle.built, results=tuple(results))
    return replace(report, problems=tuple(dict.fromkeys((*runner_faults(report), *absent))))


def runner_faults(report: KernelReport) -> tuple[str, ...]:
    faulty = (result for result in report.results if result.fault == "runner")
    return tuple(dict.fromkeys(f"{result.target}: {result.reason}" for result in faulty))


class KernelRunner:
    """One target's device, as seen through the launcher."""

    def __init__(self, target: Target, folder: Path, probe: str, options: RunOptions) -> None:
        self._target, self._folder, self._options = target, folder, options
        self._probe = KernelProgram(kernel="probe", target=target, path=probe, timeout=_PROBE_SECONDS, reports=True)
        self._device: KernelResult | None = None

    @property
    def device(self) -> KernelResult:
        """The result of running a kernel that uses nothing of the fork's, which shows whether the device works."""
        if self._device is None:
            blank = KernelResult(kernel="probe", target=self._target, status=KernelStatus.BUILT_ONLY)
            probed = self._once(blank, self._probe)
            if probed.status is KernelStatus.FAILED:
                reason = f"this machine cannot run a kernel that includes nothing from the fork: {probed.reason}"
                probed = replace(probed, reason=reason, fault="runner")
            self._device = probed
        return self._device

    @property
    def ready(self) -> bool:
        return self.device.status is KernelStatus.PASSED

    def run(self, built: KernelResult, program: KernelProgram) -> KernelResult:
        if not self.ready:
            device = self.device
            return replace(
                built, status=KernelStatus.BUILT_ONLY, reason=device.reason, fault=device.fault, output=device.output
            )
        built = replace(built, device=self.device.device, fault=None)
        program = replace(program, timeout=self._options.timeout or program.timeout)
        runs = [self._once(built, program)]
        while len(runs) < self._options.runs and runs[-1].median_ms is not None:
            runs.append(self._once(built, program))
        result = runs[-1]
        if result.status is KernelStatus.FAILED:
            self._device = None
            if not self.ready:
                reason = f"the device stopped working at {built.kernel} ({result.reason}): {self.device.reason}"
                self._device = replace(self.device, reason=reason, fault="runner")
                return replace(built, reason=reason, fault="runner", output=result.output)
        elif result.median_ms is not None:
            medians = tuple(median for run in runs for median in run.run_medians_ms)
            result = replace(result, median_ms=statistics.median(medians), run_medians_ms=medians)
        if program.base_path and result.status.has_run:
            result = self._against_base(result, built, program)
        return apply_expected_failure(result, program.expected_failure)

    def _against_base(self, result: KernelResult, built: KernelResult, program: KernelProgram) -> KernelResult:
        on_base = replace(program, path=program.base_path)
        base = self._once(built, on_base)
        if base.fault == "runner" or result.drop_in is None:
            return base
        drop_in = replace(result.drop_in, base_status=base.status)
        if base.status is not KernelStatus.PASSED:
            drop_in = replace(drop_in, detail=f"against base: {base.reason}\n{drop_in.detail}".strip())
        if base.status is result.status is KernelStatus.FAILED and base.reason == result.reason:
            result = replace(result, fault="base")
        if not (base.output_hash and result.output_hash):
            return replace(result, drop_in=drop_in)
        if base.output_hash == result.output_hash:
            return replace(result, drop_in=replace(drop_in, outputs="identical"))
        if self._once(built, on_base).output_hash != base.output_hash:
            return replace(result, drop_in=replace(drop_in, detail="base's own output differs from run to run"))
        result = replace(result, drop_in=replace(drop_in, outputs="different"))
        if result.status is base.status is KernelStatus.PASSED:
            reason = "its output is within tolerance, but is not what the same source gives against base"
            return replace(result, status=KernelStatus.FAILED, fault="fork", reason=reason)
        return result

    def _once(self, built: KernelResult, program: KernelProgram) -> KernelResult:
        path, runtime = self._folder / program.path, runtime_folder(self._folder, self._target)
        command = cmake.ctest_command(path, program.args) if program.ctest else [str(path), *program.args]
        libraries = cmake.library_folders(path) if program.ctest else []
        settings = environment(self._target, [*libraries, *([runtime] if runtime.is_dir() else [])])
        outcome = self._options.launcher.run(command, self._folder, settings, program.timeout)
        if reason := outcome.machine_fault:
            return replace(built, reason=reason, fault="runner", output=diagnostics.excerpt(outcome.output))
        return judge(built, program, outcome)
