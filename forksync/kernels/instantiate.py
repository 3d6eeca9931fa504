"""Finds the errors that show only once a kernel's templates are instantiated. Needs DPC++, and no device."""

from dataclasses import dataclass

from forksync import cache
from forksync.config import Config
from forksync.kernels.manifest import Kernel, load_suite, shipped_suite
from forksync.kernels.sources import KernelFlags, kernel_workspace
from forksync.progress import Progress, silent
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Compiled
from forksync.run.compile.diagnostics import Diagnostic
from forksync.run.process import default_jobs, in_parallel
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, find_dpcpp
from forksync.trees import Tree


@dataclass(frozen=True)
class LocatedError:
    path: str
    line: int
    message: str
    kernels: tuple[str, ...]
    in_tree: bool
    """False for a line of a shipped kernel or of a system header."""


@dataclass(frozen=True)
class Instantiations:
    skipped: str | None = None
    """Why the check was not made, or not in full."""
    kernels: tuple[str, ...] = ()
    errors: tuple[LocatedError, ...] = ()


def check_instantiations(
    tree: Tree, config: Config, *, jobs: int | None = None, progress: Progress = silent
) -> Instantiations:
    """Syntax-check the shipped Intel GEMMs against `tree`. No flag or source comes from the config."""
    suite, allowed = shipped_suite(), load_suite(config).kernels
    kernels = [kernel for kernel in suite.kernels if kernel.instantiate and kernel in allowed]
    if not kernels or config.preset == "none":
        return Instantiations("no shipped kernel applies to this library")
    try:
        toolchain = find_dpcpp(Target.SYCL_INTEL_GPU)
    except MissingToolchain as missing:
        return Instantiations(str(missing))
    flags = KernelFlags(suite, config.headers.include_dirs or config.headers.roots)
    with cache.scratch() as folder:
        workspace = kernel_workspace(folder, tree)

        def check(kernel: Kernel) -> Compiled:
            command = flags.command(kernel, toolchain, links=False)
            step = f"Instantiating {kernel.name} in {tree.label}"
            return compile_cached(command, workspace, folder / kernel.name, lambda: progress(step))

        outcomes = dict(zip(kernels, in_parallel(check, kernels, jobs or default_jobs()), strict=True))
    return _by_error(outcomes)


def _by_error(outcomes: dict[Kernel, Compiled]) -> Instantiations:
    users: dict[Diagnostic, list[str]] = {}
    for kernel, compiled in outcomes.items():
        for error in compiled.errors:
            users.setdefault(error, []).append(kernel.name)
    unchecked = {kernel: build.failure for kernel, build in outcomes.items() if build.failure and not build.errors}
    return Instantiations(
        "; ".join(f"{kernel.name}: {failure}" for kernel, failure in unchecked.items()) or None,
        tuple(kernel.name for kernel in outcomes if kernel not in unchecked),
        tuple(
            LocatedError(error.shown_path, error.line, error.message, tuple(names), error.in_tree)
            for error, names in users.items()
        ),
    )
