"""`forksync doctor`: what this machine has, and how to get what it lacks."""

import os
import platform
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from typing import Literal

from forksync import cache
from forksync.errors import ForksyncError
from forksync.kernels.running import KernelRunner, RunOptions
from forksync.kernels.sources import build_probe, probe_path
from forksync.progress import Progress, silent
from forksync.run.process import execute
from forksync.run.targets import Target, parse_targets
from forksync.run.toolchains.find import (
    BrokenToolchain,
    MissingToolchain,
    Toolchain,
    default_cuda_arch,
    find_ocloc,
    find_toolchain,
)
from forksync.run.toolchains.runtime import environment
from forksync.version import __version__

_OLDEST_GIT = (2, 38)  # `merge-tree --write-tree`


@dataclass(frozen=True)
class Diagnosis:
    name: str
    state: Literal["ok", "absent", "broken"]
    """`absent` is something that only some jobs need. `broken` must be fixed."""
    detail: str


def doctor(*, targets: Sequence[str] = (), probe: bool = False, progress: Progress = silent) -> tuple[Diagnosis, ...]:
    """Look at this machine. With `probe`, also build and run a tiny kernel for each target that has a compiler."""
    chosen = parse_targets(targets) or tuple(Target)
    checks = [
        Diagnosis("forksync", "ok", f"{__version__}, Python {platform.python_version()}, {platform.platform()}"),
        _git(),
        _libclang(),
        _cache(),
        _program("cmake", "only kernels built by CMake need it"),
    ]
    if Target.SYCL_INTEL_GPU in chosen:
        checks.append(_ocloc())
    for target in chosen:
        checks += _target(target, probe, progress)
    return tuple(checks)


def _git() -> Diagnosis:
    outcome = execute(["git", "--version"], limit=30)
    version = re.search(r"(\d+)\.(\d+)\S*", outcome.output) if outcome.status == 0 else None
    if not version:
        return Diagnosis("git", "broken", "git is not on PATH; install it")
    if (int(version[1]), int(version[2])) < _OLDEST_GIT:
        return Diagnosis("git", "broken", f"{version[0]}; `report` and `sync` need 2.38 or later, so upgrade it")
    return Diagnosis("git", "ok", version[0])


def _libclang() -> Diagnosis:
    try:
        version = metadata.version("libclang-ng")
    except metadata.PackageNotFoundError:
        return Diagnosis("libclang", "broken", "the package libclang-ng is missing; install forksync again")
    for package in ("libclang", "clang"):
        if any(metadata.distributions(name=package)):
            advice = "give forksync a virtual environment of its own"
            return Diagnosis("libclang", "broken", f"the package {package} overwrites libclang-ng's files; {advice}")
    return Diagnosis("libclang", "ok", version)


def _cache() -> Diagnosis:
    try:
        with cache.scratch() as folder:
            free = shutil.disk_usage(folder).free
        used = ", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in cache.usage().items() if size >= 500_000)
    except (ForksyncError, OSError) as error:
        return Diagnosis("cache", "broken", str(error))
    return Diagnosis("cache", "ok", f"{cache.cache_dir()}: {used or 'empty'}; {free / 1e9:,.0f} GB free")


def _program(name: str, use: str) -> Diagnosis:
    path = shutil.which(name)
    return Diagnosis(name, "ok", path) if path else Diagnosis(name, "absent", f"not on PATH; {use}")


def _ocloc() -> Diagnosis:
    try:
        ocloc = find_ocloc()
    except BrokenToolchain as broken:
        return Diagnosis("ocloc", "broken", str(broken))
    except MissingToolchain as missing:
        return Diagnosis("ocloc", "absent", f"{missing}. Without it no machine code is made for Intel GPUs")
    return Diagnosis("ocloc", "ok", f"{ocloc.version} at {ocloc.program}")


def _target(target: Target, probe: bool, progress: Progress) -> Iterator[Diagnosis]:
    try:
        toolchain = find_toolchain(target)
        yield Diagnosis(f"{target} compiler", "ok", f"{toolchain.version} at {toolchain.compiler}")
    except MissingToolchain as missing:
        toolchain = None
        yield Diagnosis(f"{target} compiler", "absent", str(missing))
    name = f"{target} device"
    if probe and toolchain:
        yield _probed(name, toolchain, progress)
    elif devices := _devices(target):
        yield Diagnosis(name, "ok", "; ".join(devices))
    else:
        yield Diagnosis(name, "absent", _why_no_device(target))


def _probed(name: str, toolchain: Toolchain, progress: Progress) -> Diagnosis:
    with cache.scratch() as folder:
        built = build_probe(toolchain, default_cuda_arch(), folder, progress)
        if built.failure:
            return Diagnosis(name, "broken", f"the compiler cannot build a kernel: {built.failure}")
        runner = KernelRunner(toolchain.target, folder, probe_path(toolchain.target), RunOptions())
        if runner.ready:
            return Diagnosis(name, "ok", f"{runner.device.device} ran a kernel")
        return Diagnosis(name, "broken" if runner.device.fault else "absent", runner.device.reason)


def _devices(target: Target) -> list[str]:
    if target is Target.CUDA:
        outcome = execute(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], limit=30)
        return [line.replace(", ", ", driver ") for line in outcome.output.splitlines() if outcome.status == 0]
    lister = _sycl_ls()
    output = execute([lister], limit=60, env=environment(target)).output if lister else ""
    kind = "cpu" if target is Target.SYCL_CPU else "gpu"
    return re.findall(rf"^\[\w+:{kind}\]\S* (.*)", output, re.MULTILINE)


def _sycl_ls() -> str | None:
    try:
        beside = str(find_toolchain(Target.SYCL_CPU).compiler.resolve().parent)
    except MissingToolchain:
        beside = ""
    return shutil.which("sycl-ls", path=os.pathsep.join(filter(None, (beside, os.environ.get("PATH")))))


def _why_no_device(target: Target) -> str:
    if target is Target.CUDA:
        return "nvidia-smi shows no GPU, so kernels are only built"
    if not _sycl_ls():
        return "unknown without DPC++'s sycl-ls; `kernels run --bundle` looks for one itself"
    if target is Target.SYCL_NVIDIA and _devices(Target.CUDA):
        return "SYCL does not see the NVIDIA GPU; put a runtime with DPC++'s CUDA adapter on LD_LIBRARY_PATH"
    return "sycl-ls shows none, so kernels are only built"
