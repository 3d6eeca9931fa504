"""Decides which kernels to build for which targets, and from which files. It compiles nothing."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.kernels.manifest import CUDA_ARCH, Kernel, KernelSuite, load_suite, matching
from forksync.kernels.sources import KernelFlags, user_sources
from forksync.run.shards import Shard
from forksync.run.targets import Target
from forksync.run.toolchains.find import DEFAULT_CUDA_ARCH, default_cuda_arch
from forksync.trees import Source, Tree


@dataclass(frozen=True, kw_only=True)
class KernelSelection:
    targets: Sequence[str] = ()
    kernels: Sequence[str] = ()
    shard: Shard | None = None
    earlier: Source | None = None
    """The fork where the change began, to compare the machine code with."""
    cuda_arch: str | None = None
    sources_must_exist: bool = True
    """If False, a missing source only fails that kernel's build, as at the merge base of the change that adds it."""


@dataclass(frozen=True, kw_only=True)
class BuildPlan:
    kernels: dict[Target, list[Kernel]]
    flags: KernelFlags
    shard: Shard | None
    fork: Source
    fork_tree: Tree
    base_tree: Tree | None
    """Set only for the `cuda` target, whose kernels are built against both the fork and base."""
    user_sources: Tree
    config: Config
    earlier: tuple[Tree, Tree] | None
    """With `--since`: the library and the user's sources where the change began."""


def plan_build(fork: Source, base: Source | None, config: Config, selection: KernelSelection) -> BuildPlan:
    suite, roots = load_suite(config), config.headers.roots
    targets = suite.targets(selection.targets)
    jobs = _jobs(suite, targets, selection.kernels)
    if config.preset == "none" and suite.builtin and suite.settings.builtin is None:
        raise ForksyncError(
            f"{fork.label} is not a CUTLASS tree, so the shipped kernels do not apply. "
            "Name the fork with --fork, or add [[kernels.kernel]] entries to forksync.toml."
        )
    cuda_arch = _cuda_arch(selection.cuda_arch or suite.settings.cuda_arch, targets)
    fork_tree = fork.headers(config.headers)
    user_kernels = [kernel for _, kernel in jobs if kernel in suite.settings.kernel]
    sources = user_sources(fork, user_kernels, fork_tree)
    if selection.sources_must_exist:
        _require_sources(user_kernels, sources, fork)
    kernels: dict[Target, list[Kernel]] = {}
    for target, kernel in selection.shard.take(jobs) if selection.shard else jobs:
        kernels.setdefault(target, []).append(kernel)
    return BuildPlan(
        kernels=kernels,
        flags=KernelFlags(suite, config.headers.include_dirs or roots, cuda_arch),
        shard=replace(selection.shard, targets=targets) if selection.shard else None,
        fork=fork,
        fork_tree=fork_tree,
        base_tree=base.headers(config.headers) if base and Target.CUDA in targets else None,
        user_sources=sources,
        config=config,
        earlier=_earlier(selection.earlier, config, user_kernels) if selection.earlier else None,
    )


def _earlier(fork: Source, config: Config, user_kernels: Sequence[Kernel]) -> tuple[Tree, Tree]:
    library = fork.headers(config.headers)
    return library, user_sources(fork, user_kernels, library)


def _jobs(suite: KernelSuite, targets: Sequence[Target], patterns: Sequence[str]) -> list[tuple[Target, Kernel]]:
    offered = [(target, kernel) for target in targets for kernel in suite.kernels if target in kernel.targets]
    names = matching(patterns, [kernel.name for _, kernel in offered])
    if not names:
        raise ForksyncError(f"No kernel is meant for {', '.join(targets)}. `forksync kernels list` shows the kernels.")
    return [(target, kernel) for target, kernel in offered if kernel.name in names]


def _cuda_arch(chosen: str | None, targets: Sequence[Target]) -> str:
    if chosen and not re.match(CUDA_ARCH, chosen):
        raise ForksyncError(f"{chosen!r} is not a CUDA architecture. Write it as sm_90.")
    return chosen or (default_cuda_arch() if any(target.is_nvidia for target in targets) else DEFAULT_CUDA_ARCH)


def _require_sources(kernels: Sequence[Kernel], sources: Tree, fork: Source) -> None:
    for kernel in kernels:
        if kernel.source and posixpath.normpath(kernel.source) not in sources.blobs:
            raise ForksyncError(
                f"Kernel {kernel.name!r} names the source {kernel.source}, which {fork.label} lacks or git ignores. "
                "Correct it in forksync.toml."
            )
