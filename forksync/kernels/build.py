"""Builds the chosen kernels into a bundle's folder."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.kernels import cmake
from forksync.kernels.bundle import Bundle, Program, runtime_folder
from forksync.kernels.compiler import Compiled, command_for, compile_cached
from forksync.kernels.diagnostics import Diagnostic
from forksync.kernels.manifest import CUDA_ARCH, Kernel, Suite, load_suite, matching, shipped_suite
from forksync.kernels.process import default_jobs, in_parallel
from forksync.kernels.ptx import ptx_difference
from forksync.kernels.results import DropIn, KernelReport, KernelResult, KernelStatus, Shard, TreeStamp
from forksync.kernels.runtime import copy_runtime
from forksync.kernels.targets import Target
from forksync.kernels.toolchains import MissingToolchain, Toolchain, find_toolchain, local_cuda_arch
from forksync.kernels.verdict import excused
from forksync.kernels.workspace import Workspace
from forksync.progress import Progress, silent
from forksync.trees import Source, Tree
from forksync.trees.tree import is_source_file

PROBE = Kernel("probe", source="probe.cpp")
DEFAULT_CUDA_ARCH = "sm_90"
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu")


@dataclass(frozen=True, kw_only=True)
class Selection:
    targets: Sequence[str] = ()
    kernels: Sequence[str] = ()
    shard: Shard | None = None
    cuda_arch: str | None = None
    sources_must_exist: bool = True
    """If not, a kernel whose source is missing fails to build, as at the merge base of the change that adds it."""


def build_bundle(
    fork: Source,
    base: Source | None,
    config: Config,
    selection: Selection,
    folder: Path,
    *,
    with_runtime: bool = False,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Bundle:
    suite = load_suite(config)
    targets = suite.targets(selection.targets)
    plan = [(target, kernel) for target in targets for kernel in suite.kernels if target in kernel.targets]
    names = matching(selection.kernels, [kernel.name for _, kernel in plan])
    plan = [(target, kernel) for target, kernel in plan if kernel.name in names]
    if not plan:
        raise ForksyncError(f"No kernel is meant for {', '.join(targets)}. `forksync kernels list` shows the kernels.")
    if config.preset == "none" and suite.builtin and suite.settings.builtin is None:
        raise ForksyncError(
            f"{fork.label} is not a CUTLASS tree, so the shipped kernels do not apply. "
            "Name the fork with --fork, or add [[kernels.kernel]] entries to forksync.toml."
        )
    if selection.cuda_arch and not re.match(CUDA_ARCH, selection.cuda_arch):
        raise ForksyncError(f"{selection.cuda_arch!r} is not a CUDA architecture. Write it as sm_90.")
    arch = selection.cuda_arch or suite.settings.cuda_arch
    arch = arch or (local_cuda_arch() if any(target.is_nvidia for target in targets) else None) or DEFAULT_CUDA_ARCH
    fork_tree = fork.tree(config.headers.roots)
    base_tree = base.tree(config.headers.roots) if base and Target.CUDA in targets else None
    theirs = [kernel for _, kernel in plan if kernel in suite.settings.kernel]
    own = _own_sources(fork, theirs, fork_tree)
    for kernel in theirs if selection.sources_must_exist else ():
        if kernel.source and posixpath.normpath(kernel.source) not in own.blobs:
            raise ForksyncError(
                f"Kernel {kernel.name!r} names the source {kernel.source}, which {fork.label} lacks or git ignores. "
                "Correct it in forksync.toml."
            )
    plan = selection.shard.take(plan) if selection.shard else plan
    with cache.scratch() as scratch:
        builder = _Builder(suite, fork, config, arch, folder, jobs or default_jobs(), progress)
        builder.workspaces["fork"] = Workspace(scratch / "fork", fork_tree, own)
        if base_tree:
            builder.workspaces["base"] = Workspace(scratch / "base", base_tree, own)
        for target in dict.fromkeys(target for target, _ in plan):
            builder.build(target, [kernel for wanted, kernel in plan if wanted is target], with_runtime)
    notes = ["No upstream was named, so the PTX was not compared. Pass --upstream or --base."]
    report = KernelReport(
        results=tuple(builder.results),
        fork=_stamp(fork_tree),
        base=_stamp(base_tree) if base_tree else None,
        toolchains=builder.toolchains,
        shards=(replace(selection.shard, targets=targets),) if selection.shard else (),
        notes=tuple(notes) if Target.CUDA in builder.toolchains and base is None else (),
    )
    return Bundle(built=report, programs=tuple(builder.programs), probes=builder.probes)


def build_probe(target: Target, toolchain: Toolchain, arch: str, folder: Path, progress: Progress) -> Compiled:
    """Build `folder/TARGET/probe`, with no flag or header of the fork's."""
    command = command_for(shipped_suite(), PROBE, target, toolchain, (), arch)
    with cache.scratch() as scratch:
        step = f"Compiling the probe for {target}"
        return compile_cached(command, Workspace(scratch), folder / target / "probe", lambda: progress(step))


class _Builder:
    def __init__(
        self, suite: Suite, fork: Source, config: Config, arch: str, folder: Path, jobs: int, progress: Progress
    ) -> None:
        self.suite, self.fork, self.arch, self.folder, self.jobs = suite, fork, arch, folder, jobs
        self.include_dirs, self.progress = config.headers.include_dirs or config.headers.roots, progress
        self.workspaces: dict[str, Workspace] = {}
        self.results: list[KernelResult] = []
        self.programs: list[Program] = []
        self.probes: dict[Target, str] = {}
        self.toolchains: dict[Target, str] = {}

    def build(self, target: Target, kernels: list[Kernel], with_runtime: bool) -> None:
        blank = [
            KernelResult(kernel=kernel.name, target=target, status=KernelStatus.SKIPPED, path=self._path(kernel))
            for kernel in kernels
        ]
        try:
            toolchain = find_toolchain(target)
        except MissingToolchain as missing:
            self.results += [replace(result, reason=str(missing)) for result in blank]
            return
        self.toolchains[target] = toolchain.version
        probe = build_probe(target, toolchain, self.arch, self.folder, self.progress)
        if probe.failure:
            reason = f"the compiler cannot build a kernel that includes nothing from the fork: {probe.failure}"
            self.results += [replace(result, reason=reason, fault="runner", output=probe.output) for result in blank]
            return
        self.probes[target] = f"{target}/probe"
        sides = list(self.workspaces) if target is Target.CUDA else ["fork"]
        fit = [kernel for kernel in kernels if self._fits(kernel, target)]
        # A fork with base's headers must find base's programs in the cache, so one worker builds both.
        sources = [kernel for kernel in fit if kernel.source]
        built = in_parallel(lambda k: [self._compile(k, target, toolchain, side) for side in sides], sources, self.jobs)
        outcomes = dict(zip(sources, built, strict=True))
        outcomes |= {kernel: [self._cmake(kernel, target, toolchain)] for kernel in fit if kernel.cmake}
        for kernel, result in zip(kernels, blank, strict=True):
            too_old = replace(
                result, reason=f"it needs {kernel.min_cuda_arch} or later, and the build is for {self.arch}"
            )
            self.results.append(self._record(kernel, result, *outcomes[kernel]) if kernel in fit else too_old)
        if with_runtime and toolchain.libraries:
            programs = [file for file in (self.folder / target).rglob("*") if file.is_file() and _is_program(file)]
            copy_runtime(target, toolchain.libraries, programs, runtime_folder(self.folder, target))

    def _fits(self, kernel: Kernel, target: Target) -> bool:
        wanted, have = (int(re.sub(r"\D", "", arch)) for arch in (kernel.min_cuda_arch or "0", self.arch))
        return not target.is_nvidia or have >= wanted

    def _path(self, kernel: Kernel) -> str:
        if kernel.cmake:
            return posixpath.normpath(f"{kernel.cmake.directory}/CMakeLists.txt")
        return posixpath.normpath(f"{'kernels_sycl' if kernel in self.suite.builtin else '.'}/{kernel.source}")

    def _compile(self, kernel: Kernel, target: Target, toolchain: Toolchain, side: str) -> Compiled:
        command = command_for(self.suite, kernel, target, toolchain, self.include_dirs, self.arch)
        step = f"Compiling {kernel.name} for {target}" + (" against base" if side == "base" else "")
        program = self.folder / target / side / kernel.name
        return compile_cached(command, self.workspaces[side], program, lambda: self.progress(step))

    def _cmake(self, kernel: Kernel, target: Target, toolchain: Toolchain) -> Compiled:
        assert kernel.cmake
        self.progress(f"Running CMake for {kernel.name} on {target}")
        arch = kernel.cuda_arch or self.arch
        options = (*self.suite.target_settings(target).cmake, *kernel.cmake.options)
        return cmake.build_project(
            kernel.cmake,
            [
                option.replace("{cuda_arch}", arch).replace("{cuda_path}", str(toolchain.cuda_path))
                for option in options
            ],
            self.fork,
            target,
            toolchain,
            destination=self.folder / target / "fork" / kernel.name,
            jobs=self.jobs,
            limit=self.suite.settings.build_timeout,
        )

    def _record(
        self, kernel: Kernel, blank: KernelResult, fork: Compiled, base: Compiled | None = None
    ) -> KernelResult:
        target, expected = blank.target, kernel.expected_on(blank.target)
        result = replace(blank, cached=fork.cached and (base is None or base.cached))
        for compiled in (fork, base):
            if compiled and compiled.runner_fault:
                return replace(result, reason=compiled.failure, fault="runner", output=compiled.output)
        result = replace(result, drop_in=_drop_in(fork, base) if base else None)
        if fork.failure:
            if fork.errors and not fork.errors[0].path.startswith(("/", "<")):
                result = replace(result, path=fork.errors[0].path.removeprefix("../"), line=fork.errors[0].line)
            inherited = base and base.errors and fork.errors and _same_error(base.errors[0], fork.errors[0])
            failed = replace(result, status=KernelStatus.BUILD_FAILED, fault="base" if inherited else "fork")
            return excused(replace(failed, reason=fork.failure, output=fork.output), expected)
        self.programs.append(
            Program(
                kernel=kernel.name,
                target=target,
                path=f"{target}/fork/{kernel.name}",
                base_path=f"{target}/base/{kernel.name}" if base and not base.failure else None,
                ctest=kernel.cmake is not None,
                args=(*(cmake.ctest_arguments(kernel.cmake) if kernel.cmake else ()), *kernel.args),
                timeout=kernel.timeout or self.suite.settings.timeout,
                reports=kernel in self.suite.builtin,
                expect_output=kernel.expect_output,
                expected_failure=expected,
            )
        )
        return replace(result, status=KernelStatus.BUILT_ONLY, reason="it was built, and not run")


def _drop_in(fork: Compiled, base: Compiled) -> DropIn:
    if base.failure:
        return DropIn(base_status=KernelStatus.BUILD_FAILED, detail=f"against base: {base.failure}")
    if not (fork.ptx and base.ptx):
        return DropIn(base_status=KernelStatus.BUILT_ONLY)
    difference = ptx_difference(base.ptx, fork.ptx)
    if difference:
        return DropIn(base_status=KernelStatus.BUILT_ONLY, ptx="different", detail=difference)
    return DropIn(base_status=KernelStatus.BUILT_ONLY, ptx="identical")


def _same_error(one: Diagnostic, other: Diagnostic) -> bool:
    return (one.path, one.message) == (other.path, other.message)


def _own_sources(fork: Source, kernels: Sequence[Kernel], headers: Tree) -> Tree:
    """The C++ files in the top folders of the user's sources and in their include folders, less the library."""
    sources = {posixpath.normpath(kernel.source) for kernel in kernels if kernel.source}
    folders = {source.partition("/")[0] if "/" in source else "." for source in sources}
    folders |= {posixpath.normpath(folder) for kernel in kernels for folder in kernel.include_dirs}
    if not folders:
        return Tree.of(fork.label, {})
    return fork.files(
        sorted(folders),
        lambda path: (
            path in sources or (path not in headers.blobs and (is_source_file(path) or path.endswith(_SOURCES)))
        ),
    )


def _is_program(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def _stamp(tree: Tree) -> TreeStamp:
    return TreeStamp(tree.label, tree.digest, tree.commit)
