"""A kernel's source files, and the command that compiles it."""

import functools
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forksync import cache
from forksync.kernels.manifest import Kernel, KernelSuite, shipped_suite
from forksync.progress import Progress
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Command, Compiled, target_flags
from forksync.run.compile.workspace import Workspace
from forksync.run.targets import Target
from forksync.run.toolchains.find import Toolchain
from forksync.shipped import shipped
from forksync.trees import Source, Tree
from forksync.trees.tree import is_source_file

# The shipped kernels lie beside the tree. Compilers run at its root, so no output names a scratch folder.
_SHIPPED = "../kernels_sycl"
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")


@dataclass(frozen=True)
class KernelFlags:
    """The settings that all kernels of one build share."""

    suite: KernelSuite
    include_dirs: Sequence[str]
    cuda_arch: str = ""

    def command(self, kernel: Kernel, toolchain: Toolchain, *, links: bool = True) -> Command:
        words = ["-std=c++17", "-O2", "-w", *target_flags(toolchain, kernel.cuda_arch or self.cuda_arch, links=links)]
        words += self._own(kernel, toolchain.target)
        return Command(toolchain, self.source(kernel), tuple(words), self.suite.settings.build_timeout, links)

    def for_machine_code(self, kernel: Kernel) -> list[str]:
        """Return the flags of a release build, since that is what users run, and assertions take registers."""
        return ["-std=c++17", "-O3", "-DNDEBUG", *self._own(kernel, Target.SYCL_INTEL_GPU)]

    def source(self, kernel: Kernel) -> str:
        source = posixpath.normpath(kernel.source or "")
        return source if kernel in self.suite.settings.kernel else f"{_SHIPPED}/{source}"

    def _own(self, kernel: Kernel, target: Target) -> list[str]:
        settings = self.suite.target_settings(target)
        words = [f"-I{folder}" for folder in (*self.include_dirs, *kernel.include_dirs, _SHIPPED)]
        words += [self.source(kernel), *settings.flags]  # libraries must follow the source
        if Target.SYCL_CPU not in kernel.targets:
            words += settings.native_flags
        return [*words, *kernel.flags]


def kernel_workspace(folder: Path, *trees: Tree) -> Workspace:
    """Make a workspace of these trees, with the shipped kernels beside them."""
    return Workspace(folder, *trees, _shipped_sources())


def probe_path(target: Target) -> str:
    return f"{target}/probe"


def build_probe(toolchain: Toolchain, cuda_arch: str, folder: Path, progress: Progress) -> Compiled:
    """Build, at its `probe_path` in `folder`, a kernel that uses no flag or header of the fork's."""
    command = KernelFlags(shipped_suite(), (), cuda_arch).command(Kernel("probe", source="probe.cpp"), toolchain)
    program, step = folder / probe_path(toolchain.target), f"Compiling the probe for {toolchain.target}"
    with cache.scratch() as scratch:
        return compile_cached(command, kernel_workspace(scratch), program, lambda: progress(step))


def user_sources(fork: Source, kernels: Sequence[Kernel], library: Tree) -> Tree:
    """The C++ files in the top folders of these kernels' sources and in their include folders, less the library."""
    sources = {posixpath.normpath(kernel.source) for kernel in kernels if kernel.source}
    folders = {source.partition("/")[0] if "/" in source else "." for source in sources}
    folders |= {posixpath.normpath(folder) for kernel in kernels for folder in kernel.include_dirs}

    def is_wanted(path: str) -> bool:
        is_cxx = is_source_file(path) or path.endswith(_SOURCE_SUFFIXES)
        return path in sources or (is_cxx and path not in library.blobs)

    return fork.files(sorted(folders), is_wanted) if folders else Tree.of(fork.label, {})


@functools.cache
def _shipped_sources() -> Tree:
    folder = shipped("kernels_sycl")
    files = {
        f"{_SHIPPED}/{file.relative_to(folder).as_posix()}": file.read_bytes() for file in folder.rglob("*.[ch]pp")
    }
    return Tree.of("the shipped kernels", files)
