"""`forksync kernels`: rebuild kernels against the fork's headers, and run them."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.config import load_config
from forksync.errors import ForksyncError
from forksync.gate.inputs import Src, inputs_of
from forksync.gate.since import merge_base
from forksync.kernels.build import BuildOptions, build_bundle
from forksync.kernels.bundle import open_bundle
from forksync.kernels.manifest import load_suite
from forksync.kernels.merge import merge_reports
from forksync.kernels.plan import BuildPlan, KernelSelection, plan_build
from forksync.kernels.results import KernelInfo, KernelReport, read_report
from forksync.kernels.running import RunOptions, run_bundle, runner_faults, select
from forksync.kernels.timings import TimingFile
from forksync.progress import Progress, silent
from forksync.run.bundle import pack
from forksync.run.launcher import Launcher
from forksync.run.shards import Shard
from forksync.run.targets import Target, parse_targets
from forksync.run.toolchains.install import install_toolchains as install_toolchains
from forksync.trees import open_source
from forksync.trees.upstream import remote_url


@dataclass(frozen=True)
class _NamedTrees:
    fork: Src | None
    upstream: Src | None
    base: Src | None
    config: Src | None
    since: str | None


def list_kernels(
    fork: Src | None = None, *, targets: Sequence[str] = (), config: Src | None = None
) -> tuple[KernelInfo, ...]:
    """The shipped kernels and the config's own: all of them, or those for any of `targets`."""
    suite = load_suite(load_config(open_source(fork), Path(config) if config else None))
    chosen = set(parse_targets(targets) or Target)
    return tuple(
        KernelInfo(
            kernel.name,
            kernel.summary,
            kernel.targets,
            kernel in suite.builtin,
            kernel.source,
            {target: expected.reason for target in kernel.targets if (expected := kernel.expected_on(target))},
        )
        for kernel in suite.kernels
        if chosen & set(kernel.targets)
    )


def build_kernels(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    targets: Sequence[str] = (),
    kernels: Sequence[str] = (),
    shard: str | None = None,
    cuda_arch: str | None = None,
    bundle: Src | None = None,
    runtime: bool = True,
    config: Src | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> KernelReport:
    """Compile the kernels. `bundle` is a file to write for `run_kernels`, with the SYCL `runtime` or without."""
    selection = KernelSelection(targets=targets, kernels=kernels, shard=_shard(shard), cuda_arch=cuda_arch)
    if bundle is not None and Path(bundle).is_dir():
        raise ForksyncError(f"{bundle} is a folder. A bundle is one file: name it, as in --bundle kernels.zip.")
    plan = _plan(_NamedTrees(fork, upstream, base, config, since), selection, progress)
    options = BuildOptions(jobs=jobs, progress=progress, with_runtime=runtime and bundle is not None)
    with _scratch() as folder:
        index = build_bundle(plan, folder, options)
        report = index.built
        unbuilt = [result for result in report.results if result.target not in report.toolchains]
        problems = (*(f"{result.target}: {result.reason}" for result in unbuilt), *runner_faults(report))
        if bundle is not None and not problems:
            progress(f"Writing {bundle}")
            pack(index, folder, Path(bundle))
    return replace(report, problems=tuple(dict.fromkeys(problems)))


def run_kernels(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
    since: str | None = None,
    targets: Sequence[str] = (),
    kernels: Sequence[str] = (),
    shard: str | None = None,
    cuda_arch: str | None = None,
    bundle: Src | None = None,
    launcher: str | Sequence[str] = (),
    require_device: bool = False,
    timeout: float | None = None,
    queue_timeout: float = 3600,
    timings: Src | None = None,
    save_timings: bool = False,
    config: Src | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> KernelReport:
    """Build the kernels, or take them from `bundle`, and run them. The report's `exit_status` is the verdict."""
    if bundle is not None and any(given is not None for given in (fork, upstream, base, config, cuda_arch, since)):
        raise ForksyncError(
            "A bundle is already built. "
            "Give --fork, --upstream, --base, --since, --config and --cuda-arch to `kernels build`."
        )
    if not queue_timeout > 0 or (timeout is not None and not timeout > 0):
        raise ForksyncError("A time limit must be above 0. Give it in seconds.")
    selection = KernelSelection(targets=targets, kernels=kernels, shard=_shard(shard), cuda_arch=cuda_arch)
    timing_file = TimingFile.open(timings, save=save_timings)
    options = RunOptions(
        launcher=Launcher.parse(launcher, queue_timeout),
        require_device=require_device,
        timeout=timeout,
        runs=timing_file.RUNS if timing_file else 1,
    )
    with _scratch() as folder:
        if bundle is None:
            plan = _plan(_NamedTrees(fork, upstream, base, config, since), selection, progress)
            index = build_bundle(plan, folder, BuildOptions(jobs=jobs, progress=progress))
        else:
            progress(f"Unpacking {bundle}")
            index = select(open_bundle(Path(bundle), folder), selection)
        report = run_bundle(index, folder, options, progress)
    return timing_file.apply(report) if timing_file else report


def merge_kernel_results(
    files: Sequence[Src], *, timings: Src | None = None, save_timings: bool = False
) -> KernelReport:
    """One report from the JSON of several runners or shards."""
    timing_file = TimingFile.open(timings, save=save_timings)
    report = merge_reports([read_report(Path(file)) for file in files])
    return timing_file.apply(report) if timing_file else report


def _plan(sources: _NamedTrees, selection: KernelSelection, progress: Progress) -> BuildPlan:
    parse_targets(selection.targets)  # a misspelt target should not cost a download
    progress("Reading the fork")
    fork = open_source(sources.fork)
    config = load_config(fork, Path(sources.config) if sources.config else None)
    base, targets = None, load_suite(config).targets(selection.targets)
    if Target.CUDA in targets and (
        sources.upstream or sources.base or config.upstream or config.base or remote_url(fork)
    ):
        base = inputs_of(fork, config, sources.upstream, sources.base, progress).base.source
    if sources.since is not None:
        if Target.SYCL_INTEL_GPU not in targets:
            raise ForksyncError("--since compares the machine code for Intel's GPUs. Add --target sycl-intel-gpu.")
        selection = dataclasses.replace(selection, earlier=merge_base(fork, sources.since))
    return plan_build(fork, base, config, selection)


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with cache.scratch() as folder:
        yield folder
    cache.prune()


def _shard(text: str | None) -> Shard | None:
    return None if text is None else Shard.parse(text)
