"""Compiles one source with DPC++ and then with `ocloc`, for each device of the config."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.config.model import MachineCodeSettings
from forksync.policy.machine_code import BuildCosts, CodeStatus, KernelRow, build_costs
from forksync.progress import Progress
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Command, Compiled
from forksync.run.compile.demangling import demangled
from forksync.run.compile.spirv import DeviceModule
from forksync.run.compile.workspace import Workspace
from forksync.run.toolchains.find import BrokenToolchain, MissingToolchain, Toolchain, find_ocloc
from forksync.run.xe.assembly_lines import source_of
from forksync.run.xe.binary import XeKernel
from forksync.run.xe.names import KernelName, short_names
from forksync.run.xe.ocloc import Assembled, Assembler, Refusal
from forksync.run.xe.pairing import Pairing
from forksync.threads import Memory, once
from forksync.trees import Tree

_MODE = ("-w", "-H", "-fno-color-diagnostics", "-fsycl", "-fsycl-link", "-fsycl-targets=spir64_gen")
_FOR_ONE_GPU = re.compile(r"^(-Xsycl-target-\w+|-Xspirv-translator)=intel_gpu_\w+$")
_PROBE = "forksync-probe.cpp"
_PROBE_TEXT = b"#include <sycl/sycl.hpp>\nvoid run(sycl::queue queue, int* p) { queue.single_task([=] { *p = 1; }); }\n"
_HEADROOM = 1.5


@dataclass(frozen=True)
class XeBuild:
    compiled: Compiled
    """DPC++'s result. What `ocloc` refuses is among its errors."""
    kernels: Mapping[str, Sequence[XeKernel]] = field(default_factory=dict)
    """The kernels, for each device that accepted them all."""


@dataclass(frozen=True)
class XeComparison:
    rows: tuple[KernelRow, ...] = ()
    build: BuildCosts | None = None


class XeBuilder:
    def __init__(self, toolchain: Toolchain, settings: MachineCodeSettings, limit: float, progress: Progress) -> None:
        self._toolchain, self._settings, self._limit, self._progress = toolchain, settings, limit, progress
        self._memory, self._assembler, self._broken = Memory(), None, None
        self._assemble, self._fault = once(self._assemble_module), once(self._probe)
        self.not_made = "" if settings.devices else "`machine_code.devices` is empty"
        """Why no machine code can be made here. A tool that is there and fails is a fault of each build instead."""
        try:
            self._assembler = Assembler(find_ocloc(), settings, limit) if settings.devices else None
        except BrokenToolchain as broken:
            self._broken = str(broken)
        except MissingToolchain as missing:
            self.not_made = str(missing)

    @property
    def version(self) -> str:
        return self._assembler.ocloc.version if self._assembler else ""

    def build(self, source: str, flags: Sequence[str], workspace: Workspace, name: str) -> XeBuild:
        """Build `source`, which must be among the `flags`. `name` is for the progress display."""
        if fault := self._fault():
            return XeBuild(Compiled(failure=fault, runner_fault=True))
        return self._build(source, flags, workspace, name)

    def room_for(self, source: str, flags: Sequence[str]) -> contextlib.AbstractContextManager[None]:
        """Wait until there is memory for compiling the source, going by its last build with these macros."""
        peak = cache.load(_peak_key(source, flags), int)
        return self._memory.reserve(int(peak * _HEADROOM if peak else self._settings.build_gb * 1e9))

    def compare(self, before: XeBuild | None, after: XeBuild) -> XeComparison:
        old = before.kernels if before else {}
        symbols = sorted({kernel.symbol for side in (old, after.kernels) for one in side.values() for kernel in one})
        tool = next(self._toolchain.compiler.parent.glob("*-conda-linux-gnu-c++filt"), "c++filt")
        names = {symbol: KernelName.of(plain) for symbol, plain in demangled(symbols, tool=str(tool)).items()}
        rows: list[KernelRow] = []
        for device, kernels in after.kernels.items():
            if device in old:
                rows += Pairing(old[device], kernels, names).rows(device, self._settings)
            else:
                rows += _uncompared(device, kernels, names)
        cost = after.compiled.cost
        costs = build_costs(before.compiled.cost if before else None, cost, self._settings) if cost else None
        return XeComparison(tuple(sorted(rows, key=lambda row: (row.kernel, row.device))), costs)

    def _build(self, source: str, flags: Sequence[str], workspace: Workspace, name: str) -> XeBuild:
        compiled, kernels = self._device_code(source, flags, workspace, name), {}
        if compiled.failure:
            return XeBuild(compiled)
        for device in self._settings.devices:
            modules = [self._assemble(module, device) for module in compiled.modules]
            if fault := next((module.fault for module in modules if module.fault), None):
                return XeBuild(Compiled(failure=f"for {device}, {fault}", runner_fault=True))
            if refusal := next((module.refusal for module in modules if module.refusal), None):
                compiled = _refused(compiled, _located(refusal, device, source, workspace), refusal)
            else:
                kernels[device] = sorted((one for module in modules for one in module.kernels), key=lambda k: k.symbol)
        return XeBuild(compiled, kernels)

    def _device_code(self, source: str, flags: Sequence[str], workspace: Workspace, name: str) -> Compiled:
        own = (_FOR_ONE_GPU.sub(r"\1", flag) for flag in flags if not flag.startswith("-fsycl-targets="))
        command = Command(self._toolchain, source, (*_MODE, *own), self._limit, links=False, keeps_modules=True)
        with self.room_for(source, flags), cache.scratch() as unused:
            compiled = compile_cached(command, workspace, unused, lambda: self._progress(f"Compiling {name} for Xe"))
        if compiled.cost:
            cache.store(_peak_key(source, flags), compiled.cost.peak_bytes)
        return compiled

    def _assemble_module(self, module: DeviceModule, device: str) -> Assembled:
        assert self._assembler
        return self._assembler.assemble(module, device, lambda: self._progress(f"Running ocloc for {device}"))

    def _probe(self) -> str | None:
        """Build a kernel that uses nothing of the fork's, so that no fault of the tools is held against the fork."""
        if self._broken:
            return self._broken
        with cache.scratch() as folder:
            built = self._build(_PROBE, [_PROBE], Workspace(folder, Tree.of("", {_PROBE: _PROBE_TEXT})), "the probe")
        failure = built.compiled.failure or (None if all(built.kernels.values()) else "its binary has no kernel")
        return failure and (
            f"{self.version} cannot build even an empty kernel: {failure.rstrip('.')}. "
            "Check `machine_code.devices`, and that ocloc is recent enough for them"
        )


def _peak_key(source: str, flags: Sequence[str]) -> str:
    return cache.digest("peak memory", source, [flag for flag in flags if flag.startswith("-D")])


def _uncompared(device: str, kernels: Sequence[XeKernel], names: Mapping[str, KernelName]) -> Iterator[KernelRow]:
    short = short_names({kernel.symbol: names[kernel.symbol] for kernel in kernels})
    for kernel in kernels:
        yield KernelRow(device=device, kernel=short[kernel.symbol], status=CodeStatus.BUILT, after=kernel.code)


def _located(refusal: Refusal, device: str, source: str, workspace: Workspace) -> Diagnostic:
    place = source_of(refusal.line, refusal.around, workspace.texts()) if refusal.line else None
    return Diagnostic(*place or (source, 1), f"ocloc refuses it for {device}: {refusal.message}")


def _refused(compiled: Compiled, error: Diagnostic, refusal: Refusal) -> Compiled:
    failure = compiled.failure or f"{error.shown_path}:{error.line}: {error.brief}"
    output = compiled.output or f"{refusal.output}\n{refusal.line}".strip()
    return replace(compiled, failure=failure, errors=(*compiled.errors, error), output=output)
