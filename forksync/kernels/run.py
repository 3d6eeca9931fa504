"""Runs a bundle's kernels one at a time, and tells the runner's faults from the fork's."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forksync.errors import ForksyncError
from forksync.kernels import cmake, diagnostics
from forksync.kernels.bundle import Bundle, Program, runtime_folder
from forksync.kernels.manifest import matching
from forksync.kernels.process import Outcome, Queue, execute
from forksync.kernels.results import KernelReport, KernelResult, KernelStatus, Shard
from forksync.kernels.runtime import environment
from forksync.kernels.targets import Target, parse_targets
from forksync.kernels.verdict import excused, judge
from forksync.progress import Progress, silent

_STARTED = "forksync-started"
_PROBE_SECONDS = 120
# Exit status 127 is the shell's and the loader's; a scheduler adds its own words when it takes a job away.
_NOT_THE_KERNEL = ("error while loading shared libraries", "GLIBC_", "GLIBCXX_", "not found", "No such file")
_EVICTED = ("DUE TO PREEMPTION", "DUE TO NODE FAILURE", "DUE TO TIME LIMIT", "Node failure")


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    launcher: Sequence[str] = ()
    require_device: bool = False
    timeout: float | None = None
    queue_timeout: float = 3600
    runs: int = 1
    """Processes for each timed kernel. Times differ more between processes than within one."""


def select(bundle: Bundle, targets: Sequence[str], kernels: Sequence[str], shard: Shard | None) -> Bundle:
    """The part of a bundle that this runner is to run."""
    results, shards = bundle.built.results, bundle.built.shards
    held = parse_targets([target for shard in shards for target in shard.targets] + [r.target for r in results])
    chosen = parse_targets(targets) or held
    if absent := [target for target in chosen if target not in held]:
        raise ForksyncError(f"The bundle holds {', '.join(held)}, not {absent[0]}. Build it with --target {absent[0]}.")
    names = matching(kernels, [result.kernel for result in results if result.target in chosen])
    wanted = [result for result in results if result.target in chosen and result.kernel in names]
    if shard and shards and (shard.index, shard.count) != (shards[0].index, shards[0].count):
        raise ForksyncError(f"The bundle holds only shard {shards[0].index}/{shards[0].count}. Leave --shard out.")
    if shard and not shards:
        wanted, shards = shard.take(wanted), (shard,)
    shards = tuple(replace(shard, targets=chosen) for shard in shards)
    return replace(bundle, built=replace(bundle.built, results=tuple(wanted), shards=shards))


def run_bundle(bundle: Bundle, folder: Path, options: RunOptions, progress: Progress = silent) -> KernelReport:
    programs = {(program.target, program.kernel): program for program in bundle.programs}
    runners = {target: Runner(target, folder, probe, options) for target, probe in bundle.probes.items()}
    results, absent = [], []
    for built in bundle.built.results:
        runner = runners.get(built.target)
        if program := programs.get((built.target, built.kernel)):
            assert runner
            if runner.ready:
                progress(f"Running {built.kernel} on {runner.device.device}")
            built = runner.run(built, program)
        if options.require_device and runner and not runner.ready and not runner.device.fault:
            absent.append(f"{built.target}: a device is required, and {runner.device.reason}")
        elif options.require_device and runner is None and not built.fault:
            absent.append(f"{built.target}: a device is required, and nothing was built: {built.reason}")
        results.append(built)
    report = replace(bundle.built, results=tuple(results))
    return replace(report, problems=tuple(dict.fromkeys((*runner_faults(report), *absent))))


def runner_faults(report: KernelReport) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"{r.target}: {r.reason}" for r in report.results if r.fault == "runner"))


class Runner:
    """One target's device, as seen through the launcher."""

    def __init__(self, target: Target, folder: Path, probe: str, options: RunOptions) -> None:
        self._target, self._folder, self._options = target, folder, options
        self._probe = Program(kernel="probe", target=target, path=probe, timeout=_PROBE_SECONDS, reports=True)
        self._device: KernelResult | None = None

    @property
    def device(self) -> KernelResult:
        """The probe's result."""
        if self._device is None:
            blank = KernelResult(kernel="probe", target=self._target, status=KernelStatus.BUILT_ONLY)
            found = self._once(blank, self._probe)
            if found.status is KernelStatus.FAILED:
                reason = f"this machine cannot run a kernel that includes nothing from the fork: {found.reason}"
                found = replace(found, reason=reason, fault="runner")
            self._device = found
        return self._device

    @property
    def ready(self) -> bool:
        return self.device.status is KernelStatus.PASSED

    def run(self, built: KernelResult, program: Program) -> KernelResult:
        if not self.ready:
            return replace(built, reason=self.device.reason, fault=self.device.fault, output=self.device.output)
        built = replace(built, device=self.device.device)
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
        if program.base_path and result.status in (KernelStatus.PASSED, KernelStatus.FAILED):
            result = self._against_base(result, built, program)
        return excused(result, program.expected_failure)

    def _against_base(self, result: KernelResult, built: KernelResult, program: Program) -> KernelResult:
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

    def _once(self, built: KernelResult, program: Program) -> KernelResult:
        outcome = self._execute(program)
        unloadable = outcome.status in (126, 127) and any(text in outcome.output for text in _NOT_THE_KERNEL)
        evicted = self._options.launcher and outcome.status != 0 and any(text in outcome.output for text in _EVICTED)
        if outcome.started and not (unloadable or evicted):
            return judge(built, program, outcome)
        who = "the launcher" if self._options.launcher and not unloadable else "the program"
        how = "could not be loaded" if unloadable else outcome.ending
        when = " before it began the kernel" if who == "the launcher" and not outcome.started else ""
        reason = f"{who} {how}{when}: {diagnostics.gist(outcome.output)}".removesuffix(": ")
        return replace(built, reason=reason, fault="runner", output=diagnostics.excerpt(outcome.output))

    def _execute(self, program: Program) -> Outcome:
        path, runtime = self._folder / program.path, runtime_folder(self._folder, self._target)
        command = cmake.ctest_command(path, program.args) if program.ctest else [str(path), *program.args]
        libraries = cmake.library_folders(path) if program.ctest else []
        settings = environment(self._target, [*libraries, *([runtime] if runtime.is_dir() else [])])
        if not self._options.launcher:
            return execute(command, limit=program.timeout, cwd=self._folder, env=settings)
        # A launcher need not pass its environment on. The script says when the wait in the queue is over.
        script = f'cd "$0" || exit; until [ "$1" = -- ]; do export "$1"; shift; done; shift; echo {_STARTED}; exec "$@"'
        inner = ["/bin/sh", "-c", script, str(self._folder), *(f"{k}={v}" for k, v in settings.items()), "--", *command]
        queue = Queue(_STARTED, self._options.queue_timeout)
        return execute([*self._options.launcher, *inner], limit=program.timeout, queue=queue)
