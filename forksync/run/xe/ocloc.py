"""Runs `ocloc` on one module of SPIR-V, and tells what it refuses from its own faults."""

import itertools
import os
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync import cache
from forksync.config.model import MachineCodeSettings
from forksync.run.compile import diagnostics
from forksync.run.compile.spirv import DeviceModule
from forksync.run.process import Outcome, execute
from forksync.run.toolchains.find import Ocloc
from forksync.run.xe.binary import UnreadableBinary, XeKernel, read_kernels

# This is OpenCL's CL_BUILD_PROGRAM_FAILURE. The compiler catches its own crashes and then gives the same code.
_REFUSED, _CRASHED = "Build failed with error code: -11", re.compile(r"Internal Compiler Error|Segmentation", re.I)
_ERROR = re.compile(r"^error: (?!backend compiler failed)(.+)", re.MULTILINE)
_ASSEMBLY_ERROR = re.compile(r"^near line (\d+): (.+)", re.MULTILINE)
_CHATTER = re.compile(r"^(Command was:|Compilation from IR|warning: in kernel).*\n?", re.MULTILINE)
_CONTEXT = 8
# Otherwise each kernel ends in a hash of its whole module, and so changes with any other kernel.
_NO_HASH = {"IGC_ForceDisableShaderDebugHashCodeInKernel": "1"}


class Refusal(Struct, frozen=True):
    message: str
    output: str
    line: str = ""
    """The line of inline assembly that was refused, with its operands filled in."""
    around: tuple[str, ...] = ()


class Assembled(Struct, frozen=True):
    kernels: tuple[XeKernel, ...] = ()
    refusal: Refusal | None = None
    fault: str | None = None
    """Why `ocloc` gave no answer. It says nothing about the code."""


@dataclass(frozen=True)
class Assembler:
    ocloc: Ocloc
    settings: MachineCodeSettings
    limit: float

    def assemble(self, module: DeviceModule, device: str, announce: Callable[[], None]) -> Assembled:
        """Build the module for the device. `announce` is called if `ocloc` has to run."""
        inherited = {name: value for name, value in os.environ.items() if name.startswith("IGC_")}
        options = self.settings.options, inherited | self.settings.environment
        key = cache.digest(cache.code_digest(__name__), self.ocloc.identity, options, device, module)
        if known := cache.load(key, Assembled):
            return known
        announce()
        with cache.scratch() as folder:
            (folder / "module.spv").write_bytes(zlib.decompress(module.spirv))
            assembled = self._assemble(module, device, folder)
        if assembled.fault is None:
            cache.store(key, assembled)
        return assembled

    def _assemble(self, module: DeviceModule, device: str, folder: Path) -> Assembled:
        outcome = self._run(module, device, folder, {})
        output = _CHATTER.sub("", outcome.output).strip()
        if outcome.status == 0:
            return _read(next(folder.glob("binary*"), None))
        error = _ERROR.search(output)
        if not error or _REFUSED not in output or _CRASHED.search(output) or diagnostics.exhaustion(output):
            return Assembled(fault=f"ocloc {outcome.ending}: {diagnostics.gist(output)}".removesuffix(": "))
        refusal = Refusal(error[1].strip(), diagnostics.excerpt(output))
        if near := _ASSEMBLY_ERROR.search(output):
            lines, at = self._assembly(module, device, folder), int(near[1]) - 1
            line, around = "".join(lines[at : at + 1]), tuple(lines[max(at - _CONTEXT, 0) : at + _CONTEXT])
            refusal = replace(refusal, message=f"in the inline assembly, {near[2].strip()}", line=line, around=around)
        return Assembled(refusal=refusal)

    def _assembly(self, module: DeviceModule, device: str, folder: Path) -> list[str]:
        """Build again with dumps, since an error's line is that of the last text which the compiler dumps."""
        self._run(module, device, folder, {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCustomDir": str(folder / "dumps")})
        last = max(folder.glob("dumps/*.inline.visaasm"), key=lambda file: file.stat().st_mtime_ns, default=None)
        return last.read_text(errors="replace").split("\n") if last else []

    def _run(self, module: DeviceModule, device: str, folder: Path, variables: dict[str, str]) -> Outcome:
        words = ["-file", "module.spv", "-output", "binary", "-device", device, *self._options(module)]
        environment = self.settings.environment | _NO_HASH | variables
        return execute([self.ocloc.program, *words], limit=self.limit, cwd=folder, env=environment)

    def _options(self, module: DeviceModule) -> list[str]:
        """Add the config's options to the build's. `ocloc` heeds only the last `-options`."""
        words = list(module.options)
        if not self.settings.options:
            return words
        own = [value for name, value in itertools.pairwise(words) if name == "-options"]
        return [*words, "-options", " ".join([*own[-1:], self.settings.options])]


def _read(file: Path | None) -> Assembled:
    if file is None:
        return Assembled(fault="ocloc wrote no binary")
    try:
        return Assembled(tuple(read_kernels(file.read_bytes())))
    except UnreadableBinary as error:
        return Assembled(fault=f"what ocloc wrote is not the binary of one device ({error})")
