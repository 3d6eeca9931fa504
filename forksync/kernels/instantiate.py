"""Finds the errors that show only once a kernel's templates are instantiated. Needs DPC++, and no device."""

from dataclasses import dataclass

from forksync import cache
from forksync.config import Config
from forksync.kernels.compiler import Compiled, command_for, compile_cached
from forksync.kernels.diagnostics import Diagnostic
from forksync.kernels.manifest import Kernel, load_suite, shipped_suite
from forksync.kernels.process import default_jobs, in_parallel
from forksync.kernels.targets import Target
from forksync.kernels.toolchains import MissingToolchain, find_dpcpp
from forksync.kernels.workspace import Workspace
from forksync.progress import Progress, silent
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
        toolchain = find_dpcpp()
    except MissingToolchain as missing:
        return Instantiations(str(missing))
    folders = config.headers.include_dirs or config.headers.roots
    with cache.scratch() as folder:
        workspace = Workspace(folder, tree)

        def check(kernel: Kernel) -> Compiled:
            command = command_for(suite, kernel, Target.SYCL_INTEL_GPU, toolchain, folders, "", links=False)
            step = f"Instantiating {kernel.name} in {tree.label}"
            return compile_cached(command, workspace, folder / kernel.name, lambda: progress(step))

        outcomes = dict(zip(kernels, in_parallel(check, kernels, jobs or default_jobs()), strict=True))
    users: dict[Diagnostic, list[str]] = {}
    for kernel, compiled in outcomes.items():
        for error in compiled.errors:
            users.setdefault(error, []).append(kernel.name)
    unchecked = {kernel: found.failure for kernel, found in outcomes.items() if found.failure and not found.errors}
    return Instantiations(
        "; ".join(f"{kernel.name}: {failure}" for kernel, failure in unchecked.items()) or None,
        tuple(kernel.name for kernel in kernels if kernel not in unchecked),
        tuple(
            LocatedError(error.path.removeprefix("../"), error.line, error.message, tuple(names), error.in_tree)
            for error, names in users.items()
        ),
    )
