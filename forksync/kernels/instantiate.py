"""Finds the errors that show only once a kernel's templates are instantiated. Needs DPC++, and no device."""

from collections.abc import Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.config import Config
from forksync.kernels.manifest import Kernel, load_suite, shipped_suite
from forksync.kernels.sources import KernelFlags, kernel_workspace, user_sources
from forksync.progress import Progress, silent
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Compiled
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, find_dpcpp
from forksync.threads import default_jobs, in_parallel
from forksync.trees import Source, Tree


@dataclass(frozen=True)
class Instantiations:
    skipped: str | None = None
    """Why the check was not made, or not in full."""
    kernels: tuple[str, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    failing: tuple[str, ...] = ()
    """The kernels that have those errors."""


def check_instantiations(
    tree: Tree, config: Config, *, jobs: int | None = None, progress: Progress = silent
) -> Instantiations:
    """Syntax-check the shipped Intel kernels against `tree`. No flag or source comes from the config."""
    suite, allowed = shipped_suite(), load_suite(config).kernels
    kernels = [
        kernel for kernel in suite.kernels if kernel.instantiate and kernel in allowed and kernel.applies_to(tree)
    ]
    if not kernels or config.preset == "none":
        return Instantiations("no shipped kernel applies to this library")
    return _check(kernels, KernelFlags(suite, _include_dirs(config)), [tree], jobs, progress)


def sycl_kernels(config: Config) -> list[Kernel]:
    """The shipped kernels and the config's that DPC++ compiles from one source file."""
    suite = load_suite(config)
    kernels = (kernel for kernel in suite.kernels if config.preset != "none" or kernel in suite.settings.kernel)
    return [kernel for kernel in kernels if kernel.source and _target_of(kernel)]


def xe_kernels(config: Config) -> list[Kernel]:
    """The shipped kernels that use Xe's own instructions, and the config's for Intel's GPUs."""
    own = load_suite(config).settings.kernel
    kernels = (kernel for kernel in sycl_kernels(config) if kernel.instantiate or kernel in own)
    return [kernel for kernel in kernels if Target.SYCL_INTEL_GPU in kernel.targets]


def check_kernels(
    kernels: Sequence[Kernel], fork: Source, config: Config, *, jobs: int | None = None, progress: Progress = silent
) -> Instantiations:
    """Syntax-check `kernels`, which come from `sycl_kernels`, with the config's flags."""
    suite, library = load_suite(config), fork.headers(config.headers)
    sources = user_sources(fork, [kernel for kernel in kernels if kernel in suite.settings.kernel], library)
    return _check(kernels, KernelFlags(suite, _include_dirs(config)), [library, sources], jobs, progress)


def _include_dirs(config: Config) -> Sequence[str]:
    return config.headers.include_dirs or config.headers.roots


def _target_of(kernel: Kernel) -> Target | None:
    return next((target for target in (Target.SYCL_INTEL_GPU, Target.SYCL_CPU) if target in kernel.targets), None)


def _check(
    kernels: Sequence[Kernel], flags: KernelFlags, trees: Sequence[Tree], jobs: int | None, progress: Progress
) -> Instantiations:
    try:
        toolchains = {kernel: find_dpcpp(_target_of(kernel) or Target.SYCL_INTEL_GPU) for kernel in kernels}
    except MissingToolchain as missing:
        return Instantiations(str(missing))
    with cache.scratch() as folder:
        workspace = kernel_workspace(folder, *trees)

        def check(kernel: Kernel) -> Compiled:
            command = flags.command(kernel, toolchains[kernel], links=False)
            step = f"Instantiating {kernel.name} in {trees[0].label}"
            return compile_cached(command, workspace, folder / kernel.name, lambda: progress(step))

        outcomes = dict(zip(kernels, in_parallel(check, kernels, jobs or default_jobs()), strict=True))
    return _by_error(outcomes)


def _by_error(outcomes: dict[Kernel, Compiled]) -> Instantiations:
    unchecked = {kernel: build.failure for kernel, build in outcomes.items() if build.failure and not build.errors}
    errors = (Diagnostic(error.shown_path, error.line, error.message) for b in outcomes.values() for error in b.errors)
    return Instantiations(
        skipped="; ".join(f"{kernel.name}: {failure}" for kernel, failure in unchecked.items()) or None,
        kernels=tuple(kernel.name for kernel in outcomes if kernel not in unchecked),
        errors=tuple(dict.fromkeys(errors)),
        failing=tuple(kernel.name for kernel, build in outcomes.items() if build.errors),
    )
