"""The kernels on offer: those of the shipped manifest, and the `[kernels]` table of forksync.toml."""

import posixpath
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, field

from forksync.config import Config, convert
from forksync.config.model import Table, suggestion
from forksync.errors import ForksyncError
from forksync.run.targets import Target, parse_targets
from forksync.shipped import shipped
from forksync.trees import Tree

CUDA_ARCH = r"^sm_\d{2,3}[af]?$"
_Arch = Annotated[str, Meta(pattern=CUDA_ARCH)]
_Seconds = Annotated[float, Meta(gt=0)]
_WHERE = "[kernels] in forksync.toml"


class ExpectedFailure(Table, frozen=True):
    reason: Annotated[str, Meta(min_length=1)]
    match: Annotated[str, Meta(min_length=1)]
    """A regular expression for the failure's reason, so that another fault of the same kernel still counts."""
    targets: tuple[Target, ...] = tuple(Target)


class CMake(Table, frozen=True):
    directory: str = "."
    options: tuple[str, ...] = ()
    build: tuple[str, ...] = ()
    tests: str | None = None
    labels: str | None = None


class Kernel(Table, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}\Z")]
    summary: str = ""
    source: str | None = None
    cmake: CMake | None = None
    targets: Annotated[tuple[Target, ...], Meta(min_length=1)] = tuple(Target)
    include_dirs: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    expect_output: str | None = None
    timeout: _Seconds | None = None
    cuda_arch: _Arch | None = None
    min_cuda_arch: _Arch | None = None
    needs: str | None = None
    """A folder of headers that the fork must have, or the kernel is skipped."""
    instantiate: bool = False
    expected_failure: tuple[ExpectedFailure, ...] = ()

    def applies_to(self, library: Tree) -> bool:
        return self.needs is None or any(path.startswith(f"{self.needs.rstrip('/')}/") for path in library.blobs)

    def expected_on(self, target: Target) -> ExpectedFailure | None:
        return next((failure for failure in self.expected_failure if target in failure.targets), None)


class TargetSettings(Table, frozen=True):
    flags: tuple[str, ...] = ()
    native_flags: tuple[str, ...] = ()
    cmake: tuple[str, ...] = ()


class _Manifest(Table, frozen=True):
    version: int
    target: dict[Target, TargetSettings]
    kernel: tuple[Kernel, ...]


class KernelSettings(Table, frozen=True):
    targets: Annotated[tuple[Target, ...], Meta(min_length=1)] = (Target.SYCL_CPU,)
    builtin: bool | None = None
    """By default the shipped kernels are used unless the tree is not CUTLASS and has kernels of its own."""
    skip: tuple[str, ...] = ()
    timeout: _Seconds = 300
    build_timeout: _Seconds = 1800
    cuda_arch: _Arch | None = None
    target: dict[Target, TargetSettings] = field(default_factory=dict)
    kernel: tuple[Kernel, ...] = ()


@dataclass(frozen=True)
class KernelSuite:
    settings: KernelSettings
    builtin: tuple[Kernel, ...]
    builtin_targets: dict[Target, TargetSettings]

    @property
    def kernels(self) -> tuple[Kernel, ...]:
        every = (*self.builtin, *self.settings.kernel)
        return tuple(kernel for kernel in every if not any(fnmatchcase(kernel.name, p) for p in self.settings.skip))

    def targets(self, names: Sequence[str]) -> tuple[Target, ...]:
        return parse_targets(names or self.settings.targets)

    def target_settings(self, target: Target) -> TargetSettings:
        preset, user = (table.get(target, TargetSettings()) for table in (self.builtin_targets, self.settings.target))
        return TargetSettings(
            preset.flags + user.flags, preset.native_flags + user.native_flags, preset.cmake + user.cmake
        )


def shipped_suite() -> KernelSuite:
    file = shipped("kernels_sycl") / "manifest.toml"
    manifest = convert(tomllib.loads(file.read_text(encoding="utf-8")), _Manifest, str(file))
    return KernelSuite(KernelSettings(), manifest.kernel, manifest.target)


def load_suite(config: Config) -> KernelSuite:
    settings, stock = convert(config.kernels, KernelSettings, _WHERE), shipped_suite()
    names = [kernel.name for kernel in settings.kernel]
    for kernel in settings.kernel:
        _validate(kernel, f"{_WHERE}: kernel {kernel.name!r}")
        if names.count(kernel.name) > 1 or any(kernel.name == other.name for other in stock.builtin):
            raise ForksyncError(f"{_WHERE}: two kernels are named {kernel.name!r}. Rename yours.")
    is_cutlass = config.preset != "none"
    builtin = is_cutlass or not settings.kernel if settings.builtin is None else settings.builtin
    return KernelSuite(
        settings, stock.builtin if builtin else (), stock.builtin_targets if builtin or is_cutlass else {}
    )


def matching(patterns: Sequence[str], names: Sequence[str]) -> set[str]:
    """The names that `--kernel` selects: all of them, if it is not given."""
    known = list(dict.fromkeys(names))
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in known):
            raise ForksyncError(
                f"No kernel for the chosen targets matches {pattern!r}.{suggestion(pattern, known)} "
                "`forksync kernels list` shows the kernels and their targets."
            )
    return {name for name in known if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])}


def _validate(kernel: Kernel, where: str) -> None:
    if (kernel.source is None) == (kernel.cmake is None):
        raise ForksyncError(f"{where} needs either `source` or `cmake`. Give one of them.")
    if kernel.cmake and (kernel.flags or kernel.include_dirs or kernel.instantiate):
        raise ForksyncError(f"{where} is built by CMake, which takes no compiler settings. Use `cmake.options`.")
    for path in (kernel.cmake.directory if kernel.cmake else kernel.source or "", *kernel.include_dirs):
        if not path or not path.isprintable() or re.match(r"[/~@-]|\.\.(/|$)", posixpath.normpath(path)):
            raise ForksyncError(f"{where}: {path!r} is not inside the tree. Give a path relative to its root.")
    for pattern in (kernel.expect_output or "", *(failure.match for failure in kernel.expected_failure)):
        try:
            re.compile(pattern)
        except re.error as error:
            raise ForksyncError(f"{where}: {pattern!r} is not a regular expression ({error}). Fix it.") from error
