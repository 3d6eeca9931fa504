"""Builds the planned kernels down to Xe machine code, after the change and before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from forksync.kernels.manifest import Kernel
from forksync.kernels.plan import BuildPlan
from forksync.kernels.sources import kernel_workspace
from forksync.run.compile.compiler import Compiled
from forksync.run.xe.builder import XeBuild, XeBuilder, XeComparison
from forksync.threads import in_parallel


@dataclass(frozen=True)
class KernelXe:
    builds: Sequence[Compiled] = ()
    """The build after the change, and then that before it, if there is one."""
    comparison: XeComparison = field(default_factory=XeComparison)
    not_made: str = ""


def build_for_xe(
    kernels: Sequence[Kernel], plan: BuildPlan, xe: XeBuilder, scratch: Path, jobs: int
) -> dict[Kernel, KernelXe]:
    if xe.not_made:
        return dict.fromkeys(kernels, KernelXe(not_made=xe.not_made))
    versions = [(plan.fork_tree, plan.user_sources), *([plan.earlier] if plan.earlier else [])]
    workspaces = [kernel_workspace(scratch / f"xe-{number}", *trees) for number, trees in enumerate(versions)]

    def build(job: tuple[Kernel, int]) -> XeBuild:
        kernel, side = job
        name = f"{kernel.name} of {versions[side][0].label}"
        return xe.build(plan.flags.source(kernel), plan.flags.for_machine_code(kernel), workspaces[side], name)

    wanted = [(kernel, side) for side in range(len(versions)) for kernel in kernels]
    built, results = dict(zip(wanted, in_parallel(build, wanted, jobs), strict=True)), {}
    for kernel in kernels:
        after, before = built[kernel, 0], built.get((kernel, 1))
        results[kernel] = KernelXe([side.compiled for side in (after, before) if side], xe.compare(before, after))
    return results
