"""Builds the planned kernels into a bundle's folder."""

import posixpath
import re
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.kernels.bundle import KernelBundle, KernelProgram
from forksync.kernels.machine_code import KernelXe, build_for_xe
from forksync.kernels.manifest import CMake, Kernel
from forksync.kernels.plan import BuildPlan
from forksync.kernels.results import AgainstBase, KernelReport, KernelResult, KernelStatus, TreeStamp
from forksync.kernels.sources import build_probe, kernel_workspace, probe_path
from forksync.kernels.verdict import apply_expected_failure, with_spills_judged
from forksync.progress import Progress, silent
from forksync.run.bundle import runtime_folder
from forksync.run.compile import cmake, code
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Compiled
from forksync.run.compile.line_numbers import with_bases_lines
from forksync.run.compile.workspace import Workspace
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, Toolchain, find_toolchain
from forksync.run.toolchains.runtime import copy_runtime
from forksync.run.xe.builder import XeBuilder
from forksync.threads import default_jobs, in_parallel, once
from forksync.trees import Tree

_NO_BASE = "No upstream was named, so the PTX was not compared. Pass --upstream or --base."


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    jobs: int | None = None
    progress: Progress = silent
    with_runtime: bool = False
    """Copy the SYCL runtime into the bundle."""
    only_machine_code: bool = False
    """Build no program to run."""


@dataclass(frozen=True)
class _KernelBuilds:
    fork: Compiled
    base: Compiled | None = None
    xe: KernelXe = field(default_factory=KernelXe)
    difference: code.Difference = field(default_factory=code.Difference)


def build_bundle(plan: BuildPlan, folder: Path, options: BuildOptions) -> KernelBundle:
    with cache.scratch() as scratch:
        builder = _KernelBuilder(plan, folder, scratch, options)
        results = [result for target in plan.kernels for result in builder.build_target(target)]
    report = KernelReport(
        results=tuple(results),
        fork=_stamp(plan.fork_tree),
        base=_stamp(plan.base_tree) if plan.base_tree else None,
        toolchains=builder.toolchains,
        shards=(plan.shard,) if plan.shard else (),
        notes=(_NO_BASE,) if Target.CUDA in builder.toolchains and plan.base_tree is None else (),
    )
    return KernelBundle(built=report, programs=tuple(builder.programs), probes=builder.probes)


class _KernelBuilder:
    def __init__(self, plan: BuildPlan, folder: Path, scratch: Path, options: BuildOptions) -> None:
        self._plan, self._suite, self._folder, self._options = plan, plan.flags.suite, folder, options
        self._scratch = scratch
        self._jobs = options.jobs or default_jobs()
        self._fork = kernel_workspace(scratch / "fork", plan.fork_tree, plan.user_sources)
        self._base = kernel_workspace(scratch / "base", plan.base_tree, plan.user_sources) if plan.base_tree else None
        self._renumbered = once(self._with_bases_lines)
        self.programs: list[KernelProgram] = []
        self.probes: dict[Target, str] = {}
        self.toolchains: dict[Target, str] = {}

    def build_target(self, target: Target) -> list[KernelResult]:
        kernels, cuda_arch = self._plan.kernels[target], self._plan.flags.cuda_arch
        skipped = [self._skipped(kernel, target) for kernel in kernels]
        try:
            toolchain = find_toolchain(target)
        except MissingToolchain as missing:
            return [replace(result, reason=str(missing)) for result in skipped]
        self.toolchains[target] = toolchain.version
        probe = build_probe(toolchain, cuda_arch, self._folder, self._options.progress)
        if probe.failure:
            reason = f"the compiler cannot build a kernel that includes nothing from the fork: {probe.failure}"
            return [replace(result, reason=reason, fault="runner", output=probe.output) for result in skipped]
        self.probes[target] = probe_path(target)
        unfit = {kernel: self._why_unfit(kernel, target) for kernel in kernels}
        builds = self._build_all([kernel for kernel in kernels if not unfit[kernel]], toolchain)
        if self._options.with_runtime:
            copy_runtime(toolchain, self._folder / target, runtime_folder(self._folder, target))
        return [
            self._record(kernel, result, builds[kernel]) if kernel in builds else replace(result, reason=unfit[kernel])
            for kernel, result in zip(kernels, skipped, strict=True)
        ]

    def _why_unfit(self, kernel: Kernel, target: Target) -> str | None:
        if not _supports(kernel, target, cuda_arch := self._plan.flags.cuda_arch):
            return f"it needs {kernel.min_cuda_arch} or later, and the build is for {cuda_arch}"
        return None if kernel.applies_to(self._plan.fork_tree) else f"the fork has no headers in {kernel.needs}"

    def _skipped(self, kernel: Kernel, target: Target) -> KernelResult:
        if kernel.cmake:
            path = f"{kernel.cmake.directory}/CMakeLists.txt"
        else:
            path = f"{'kernels_sycl' if kernel in self._suite.builtin else '.'}/{kernel.source}"
        status = KernelStatus.SKIPPED
        return KernelResult(kernel=kernel.name, target=target, status=status, path=posixpath.normpath(path))

    def _build_all(self, kernels: list[Kernel], toolchain: Toolchain) -> dict[Kernel, _KernelBuilds]:
        single_files = [kernel for kernel in kernels if kernel.source]
        compiled = in_parallel(lambda kernel: self._compile(kernel, toolchain), single_files, self._jobs)
        builds = dict(zip(single_files, compiled, strict=True))
        if toolchain.target is Target.SYCL_INTEL_GPU:
            xe = XeBuilder(
                toolchain, self._plan.config.machine_code, self._suite.settings.build_timeout, self._options.progress
            )
            self.toolchains[toolchain.target] = ", ".join(filter(None, (toolchain.version, xe.version)))
            sound = [kernel for kernel, build in builds.items() if not build.fork.failure]
            for kernel, built in build_for_xe(sound, self._plan, xe, self._scratch, self._jobs).items():
                builds[kernel] = _KernelBuilds(builds[kernel].fork, xe=built)
        return builds | {kernel: self._cmake(kernel, kernel.cmake, toolchain) for kernel in kernels if kernel.cmake}

    def _compile(self, kernel: Kernel, toolchain: Toolchain) -> _KernelBuilds:
        """Build against the fork and then base in one worker, so that equal headers give base a cache hit."""
        if self._options.only_machine_code:
            return _KernelBuilds(Compiled(cached=True))
        target, progress = toolchain.target, self._options.progress
        command, step = self._plan.flags.command(kernel, toolchain), f"Compiling {kernel.name} for {target}"
        fork = compile_cached(command, self._fork, self._folder / _fork_path(kernel, target), lambda: progress(step))
        if self._base is None or target is not Target.CUDA:
            return _KernelBuilds(fork)
        program = self._folder / _base_path(kernel, target)
        base = compile_cached(command, self._base, program, lambda: progress(f"{step} against base"))
        difference = code.device_difference(base.ptx, fork.ptx)
        if difference.names and base.ptx and fork.ptx:
            unused, step = self._scratch / "renumbered" / kernel.name, f"{step} with base's line numbers"
            if ptx := compile_cached(command, self._renumbered(), unused, lambda: progress(step)).ptx:
                difference = code.device_difference(base.ptx, ptx)
        return _KernelBuilds(fork, base, difference=difference)

    def _with_bases_lines(self) -> Workspace:
        plan = self._plan
        tree = with_bases_lines(plan.base_tree or plan.fork_tree, plan.fork_tree, plan.config)
        return kernel_workspace(self._scratch / "renumbered", tree, plan.user_sources)

    def _cmake(self, kernel: Kernel, settings: CMake, toolchain: Toolchain) -> _KernelBuilds:
        target, cuda_arch = toolchain.target, kernel.cuda_arch or self._plan.flags.cuda_arch
        self._options.progress(f"Running CMake for {kernel.name} on {target}")
        options = [
            option.replace("{cuda_arch}", cuda_arch).replace("{cuda_path}", str(toolchain.cuda_path))
            for option in (*self._suite.target_settings(target).cmake, *settings.options)
        ]
        project = cmake.CMakeProject(self._plan.fork, settings.directory, options, settings.build)
        destination, limit = self._folder / _fork_path(kernel, target), self._suite.settings.build_timeout
        return _KernelBuilds(cmake.build_project(project, toolchain, destination, jobs=self._jobs, limit=limit))

    def _record(self, kernel: Kernel, skipped: KernelResult, builds: _KernelBuilds) -> KernelResult:
        """Return the kernel's result, and add its program, if there is one, to the bundle."""
        compiled = [builds.fork, *([builds.base] if builds.base else []), *builds.xe.builds]
        result = replace(skipped, cached=all(build.cached for build in compiled))
        faults = (build for build in compiled if build.runner_fault or (build.timed_out and build in builds.xe.builds))
        if faulty := next(faults, None):
            return replace(result, reason=faulty.failure, fault="runner", output=faulty.output)
        result = replace(result, drop_in=_drop_in(builds.fork, builds.base, builds.difference) if builds.base else None)
        xe = builds.xe.comparison
        result = replace(result, machine_code=xe.rows, build=xe.build, no_machine_code=builds.xe.not_made)
        if failed := next((build for build in (builds.fork, *builds.xe.builds[:1]) if build.failure), None):
            return apply_expected_failure(_build_failed(result, failed, builds.base), kernel.expected_on(result.target))
        self.programs.append(self._program(kernel, result.target, builds))
        return with_spills_judged(replace(result, status=KernelStatus.BUILT_ONLY, reason="it was built, and not run"))

    def _program(self, kernel: Kernel, target: Target, builds: _KernelBuilds) -> KernelProgram:
        selection = cmake.ctest_selection(kernel.cmake.tests, kernel.cmake.labels) if kernel.cmake else ()
        return KernelProgram(
            kernel=kernel.name,
            target=target,
            path=_fork_path(kernel, target),
            base_path=_base_path(kernel, target) if builds.base and not builds.base.failure else None,
            ctest=kernel.cmake is not None,
            args=(*selection, *kernel.args),
            timeout=kernel.timeout or self._suite.settings.timeout,
            reports=kernel in self._suite.builtin,
            expect_output=kernel.expect_output,
            expected_failure=kernel.expected_on(target),
        )


def _fork_path(kernel: Kernel, target: Target) -> str:
    return f"{target}/fork/{kernel.name}"


def _base_path(kernel: Kernel, target: Target) -> str:
    return f"{target}/base/{kernel.name}"


def _supports(kernel: Kernel, target: Target, cuda_arch: str) -> bool:
    needed, chosen = (int(re.sub(r"\D", "", arch)) for arch in (kernel.min_cuda_arch or "0", cuda_arch))
    return not target.is_nvidia or chosen >= needed


def _build_failed(result: KernelResult, fork: Compiled, base: Compiled | None) -> KernelResult:
    result = replace(result, status=KernelStatus.BUILD_FAILED, fault="fork", reason=fork.failure, output=fork.output)
    if not fork.errors:
        return result
    error = fork.errors[0]
    if not error.path.startswith(("/", "<")):
        result = replace(result, path=error.shown_path, line=error.line, compiler_error=error.brief)
    inherited = base and base.errors and (base.errors[0].path, base.errors[0].message) == (error.path, error.message)
    return replace(result, fault="base") if inherited else result


def _drop_in(fork: Compiled, base: Compiled, difference: code.Difference) -> AgainstBase:
    if base.failure:
        return AgainstBase(base_status=KernelStatus.BUILD_FAILED, detail=f"against base: {base.failure}")
    if not (fork.ptx and base.ptx):
        return AgainstBase(base_status=KernelStatus.BUILT_ONLY)
    if difference.names:
        detail = difference.excerpt or f"only one side has: {', '.join(code.readable(difference.names))}"
        return AgainstBase(base_status=KernelStatus.BUILT_ONLY, ptx="different", detail=detail)
    return AgainstBase(base_status=KernelStatus.BUILT_ONLY, ptx="identical")


def _stamp(tree: Tree) -> TreeStamp:
    return TreeStamp(tree.label, tree.digest, tree.commit)
