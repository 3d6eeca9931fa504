"""`forksync kernels`: rebuild kernels against the fork's headers, and run them."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.commands.inputs import Src, inputs_of
from forksync.config import load_config
from forksync.errors import ForksyncError
from forksync.kernels import timings as stored_timings
from forksync.kernels.build import Selection, build_bundle
from forksync.kernels.bundle import Bundle, pack, unpack
from forksync.kernels.install import install_toolchains as install_toolchains
from forksync.kernels.manifest import load_suite
from forksync.kernels.merge import merge_reports
from forksync.kernels.results import KernelInfo, KernelReport, Shard, read_report
from forksync.kernels.run import RunOptions, run_bundle, runner_faults, select
from forksync.kernels.targets import Target, parse_targets
from forksync.progress import Progress, silent
from forksync.trees import open_source
from forksync.trees.upstream import remote_url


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
            {target: known.reason for target in kernel.targets if (known := kernel.expected_on(target))},
        )
        for kernel in suite.kernels
        if chosen & set(kernel.targets)
    )


def build_kernels(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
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
    selection = Selection(targets=targets, kernels=kernels, shard=_shard(shard), cuda_arch=cuda_arch)
    if bundle is not None and Path(bundle).is_dir():
        raise ForksyncError(f"{bundle} is a folder. A bundle is one file: name it, as in --bundle kernels.zip.")
    with _scratch() as folder:
        with_runtime = runtime and bundle is not None
        built = _build(fork, upstream, base, config, selection, folder, with_runtime, jobs, progress)
        report = built.built
        unbuilt = (f"{r.target}: {r.reason}" for r in report.results if r.target not in report.toolchains)
        problems = tuple(dict.fromkeys((*unbuilt, *runner_faults(report))))
        if bundle is not None and not problems:
            progress(f"Writing {bundle}")
            pack(built, folder, Path(bundle))
    return replace(report, problems=problems)


def run_kernels(
    fork: Src | None = None,
    upstream: Src | None = None,
    base: Src | None = None,
    *,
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
    if bundle is not None and any(given is not None for given in (fork, upstream, base, config, cuda_arch)):
        raise ForksyncError(
            "A bundle is already built. Give --fork, --upstream, --base, --config and --cuda-arch to `kernels build`."
        )
    if not queue_timeout > 0 or (timeout is not None and not timeout > 0):
        raise ForksyncError("A time limit must be above 0. Give it in seconds.")
    selection = Selection(targets=targets, kernels=kernels, shard=_shard(shard), cuda_arch=cuda_arch)
    stored = _read_timings(timings, save_timings)
    options = RunOptions(
        launcher=_words(launcher),
        require_device=require_device,
        timeout=timeout,
        queue_timeout=queue_timeout,
        runs=stored_timings.RUNS if stored else 1,
    )
    with _scratch() as folder:
        if bundle is None:
            built = _build(fork, upstream, base, config, selection, folder, False, jobs, progress)
        else:
            progress(f"Unpacking {bundle}")
            built = select(unpack(Path(bundle), folder), targets, kernels, selection.shard)
        report = run_bundle(built, folder, options, progress)
    return _with_timings(report, stored, timings if save_timings else None)


def merge_kernel_results(
    files: Sequence[Src], *, timings: Src | None = None, save_timings: bool = False
) -> KernelReport:
    """One report from the JSON of several runners or shards."""
    stored = _read_timings(timings, save_timings)
    report = merge_reports([read_report(Path(file)) for file in files])
    return _with_timings(report, stored, timings if save_timings else None)


def _build(
    fork: Src | None,
    upstream: Src | None,
    base: Src | None,
    config: Src | None,
    selection: Selection,
    folder: Path,
    with_runtime: bool,
    jobs: int | None,
    progress: Progress,
) -> Bundle:
    parse_targets(selection.targets)  # a slip here should not cost a download
    progress("Reading the fork")
    source = open_source(fork)
    settings, found = load_config(source, Path(config) if config else None), None
    if Target.CUDA in load_suite(settings).targets(selection.targets) and (
        upstream or base or settings.upstream or settings.base or remote_url(source)
    ):
        found = inputs_of(source, settings, upstream, base, progress).base.source
    return build_bundle(
        source, found, settings, selection, folder, with_runtime=with_runtime, jobs=jobs, progress=progress
    )


@contextlib.contextmanager
def _scratch() -> Iterator[Path]:
    with cache.scratch() as folder:
        yield folder
    cache.prune()


def _shard(text: str | None) -> Shard | None:
    return None if text is None else Shard.parse(text)


def _words(launcher: str | Sequence[str]) -> Sequence[str]:
    try:
        return shlex.split(launcher) if isinstance(launcher, str) else launcher
    except ValueError as error:
        raise ForksyncError(f"Cannot split the launcher {launcher!r} into words: {error}. Mend its quotes.") from error


def _read_timings(path: Src | None, save: bool) -> stored_timings.Timings | None:
    if save and path is None:
        raise ForksyncError("--save-timings needs a file. Add --timings FILE.")
    return None if path is None else stored_timings.read_timings(Path(path), may_be_new=save)


def _with_timings(report: KernelReport, stored: stored_timings.Timings | None, save_to: Src | None) -> KernelReport:
    report = stored_timings.flag_slowdowns(report, stored) if stored else report
    if save_to is not None:
        stored_timings.save_timings(report, Path(save_to))
    return report
