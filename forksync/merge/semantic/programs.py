"""Compiles the kernels and the fork's own programs against a finished merge."""

from collections.abc import Collection
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.config import Config
from forksync.kernels.instantiate import Instantiations, check_kernels, sycl_kernels
from forksync.progress import Progress
from forksync.trees import Source


@dataclass(frozen=True)
class Builds:
    compiled: tuple[str, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    errors_before: tuple[Diagnostic, ...] = ()
    """Those of the failing programs in the fork before the merge."""
    not_checked: tuple[str, ...] = ()


def compile_programs(
    merged: Source, before: Source, config: Config, done: Collection[str], jobs: int | None, progress: Progress
) -> Builds:
    """`done` names the kernels that the search has compiled already."""
    if not (kernels := [kernel for kernel in sycl_kernels(config) if kernel.name not in done]):
        return Builds()
    now = check_kernels(kernels, merged, config, jobs=jobs, progress=progress)
    failing = [kernel for kernel in kernels if any(kernel.name in error.kernels for error in now.errors)]
    then = check_kernels(failing, before, config, jobs=jobs, progress=progress)
    skipped = (f"Kernels were not compiled: {now.skipped.rstrip('.')}.",) if now.skipped else ()
    return Builds(now.kernels, _errors(now), _errors(then), skipped)


def _errors(kernels: Instantiations) -> tuple[Diagnostic, ...]:
    return tuple(Diagnostic(error.path, error.line, error.message) for error in kernels.errors)
