"""Runs DPC++ or nvcc on one source."""

import hashlib
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from forksync import cache, collector
from forksync.api.model.diagnostics import Diagnostic
from forksync.policy.machine_code import BuildCost
from forksync.run.compile import diagnostics, spirv
from forksync.run.compile.workspace import FilesRead, Workspace
from forksync.run.process import Outcome, execute
from forksync.run.targets import Target
from forksync.run.toolchains.find import Toolchain

SEARCH_PATH_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_LIBRARY = re.compile(r"/.*\.(a|o|so[.\d]*)")
_KILLED = -9


@dataclass(frozen=True)
class Command:
    toolchain: Toolchain
    source: str
    arguments: tuple[str, ...]
    """Every argument, including the source, except the output's name."""
    limit: float
    links: bool = True
    keeps_modules: bool = False
    """Whether the result is the device's SPIR-V, and no program."""


class Compiled(Struct, frozen=True, kw_only=True):
    failure: str | None = None
    """Why there is no program."""
    runner_fault: bool = False
    """The failure is this machine's, and says nothing about the code."""
    errors: tuple[Diagnostic, ...] = ()
    output: str = ""
    ptx: bytes = b""
    """The PTX, compressed with zlib."""
    assembly: bytes = b""
    """The host's assembly, compressed with zlib, if the command keeps it."""
    modules: tuple[spirv.DeviceModule, ...] = ()
    cost: BuildCost | None = None
    timed_out: bool = False
    checksum: str = ""
    cached: bool = False

    @property
    def unjudged(self) -> str | None:
        """The failure if it says nothing about the code, as with a timeout or a fault of this machine."""
        return self.failure if self.runner_fault or self.timed_out else None


def nvcc_flags(toolchain: Toolchain, arch: str, gpu: str | None) -> list[str]:
    """Return the flags that make PTX for `arch`, and with `gpu` also machine code for that."""
    virtual = arch.replace("sm_", "compute_")
    code = f"[{gpu},{virtual}]" if gpu else virtual
    return ["-x", "cu", "-Xcompiler=-H", f"-gencode=arch={virtual},code={code}", *host_flags(toolchain)]


def host_flags(toolchain: Toolchain) -> list[str]:
    return [f"-ccbin={toolchain.host_compiler}"] if toolchain.host_compiler else []


def target_flags(toolchain: Toolchain, cuda_arch: str, *, links: bool = True) -> list[str]:
    """What every compilation for the toolchain's target needs. `-H` lists the headers read, for the build cache."""
    if not toolchain.target.is_sycl:
        return nvcc_flags(toolchain, cuda_arch, cuda_arch)
    # Intel's driver takes liberties with floating point by default, and NaN is among the values checked.
    flags = ["-fsycl", "-ffp-model=precise", "-fno-color-diagnostics", "-H"]
    if links:
        # A RUNPATH, unlike an RPATH, gives way to LD_LIBRARY_PATH on the machine that runs a bundle.
        flags += [f"-Wl,--enable-new-dtags,-rpath,{toolchain.libraries}"]
    else:
        flags += ["-fsycl-device-only", "-fsyntax-only", "-ferror-limit=200"]
    if toolchain.target is Target.SYCL_NVIDIA:
        flags += ["-fsycl-targets=nvptx64-nvidia-cuda", "-Xsycl-target-backend", f"--cuda-gpu-arch={cuda_arch}"]
        flags += [f"--cuda-path={toolchain.cuda_path}"]
    return flags


def compile_source(command: Command, workspace: Workspace, program: Path) -> tuple[Compiled, FilesRead | None]:
    """Compile to `program`. Also return the files read, or None if they alone do not decide the outcome."""
    toolchain = command.toolchain
    collector.collect()
    with cache.scratch() as temporary:
        words = [str(toolchain.compiler), *command.arguments]
        if command.links:
            words += ["-o", str(temporary / "program")]
        if command.keeps_modules:
            words += spirv.recording_flags(temporary)
        if not toolchain.target.is_sycl:
            words += ["--keep", f"--keep-dir={temporary}"]
        environment = {**toolchain.environment, "TMPDIR": str(temporary), "SOURCE_DATE_EPOCH": "0"}
        outcome = execute(words, limit=command.limit, cwd=workspace.root(), env=environment, keep=64 << 20)
        headers, output = diagnostics.split_headers(outcome.output)
        if outcome.status != 0:
            compiled = failure_of(outcome, output, toolchain.compiler.name)
        elif command.keeps_modules:
            modules = tuple(sorted(spirv.recorded_modules(temporary)))
            compiled = Compiled(modules=modules, cost=spirv.recorded_cost(temporary))
        else:
            compiled = _collect(temporary, program) if command.links else Compiled()
    if compiled.failure and not compiled.errors:
        return compiled, None
    files = [*headers, command.source, *filter(_LIBRARY.fullmatch, command.arguments)]
    return compiled, workspace.inputs(files, diagnostics.missing_headers(output), _system_folders(command))


def the_same_in_any_folder(source: str) -> list[str]:
    """nvcc names a file's private symbols with a hash of its full path, and with a random number."""
    seed, name = zlib.crc32(os.fsencode(source)), re.sub(r"[^\w./-]", "_", source)
    return [f"-frandom-seed={seed}", *(f"-X{tool}=--orig_src_path_name={name}" for tool in ("cudafe", "cicc"))]


def failure_of(outcome: Outcome, output: str, tool: str) -> Compiled:
    """Turn a failed build into a result that says whether the code or this machine is at fault."""
    errors, excerpt = tuple(diagnostics.errors(output)), diagnostics.excerpt(output)
    exhausted = diagnostics.exhaustion(output)
    if exhausted or not outcome.started or outcome.status == _KILLED:
        cause = exhausted or diagnostics.gist(output) or "it may have run out of memory, so try fewer --jobs"
        return Compiled(failure=f"{tool} {outcome.ending}: {cause}", runner_fault=True, output=excerpt)
    if errors and not outcome.timed_out:
        first = errors[0]
        return Compiled(failure=f"{first.shown_path}:{first.line}: {first.brief}", errors=errors, output=excerpt)
    if missing := diagnostics.missing_aot_tool(output):
        failure = f"the build compiles ahead of time, and {missing} is not on PATH; install it"
        return Compiled(failure=failure, runner_fault=True, output=excerpt)
    # The ids of kernel findings hash this text, so its wording is fixed.
    failure = f"{tool} {outcome.ending}: {diagnostics.gist(output)}".removesuffix(": ")
    return Compiled(failure=failure, output=excerpt, timed_out=outcome.timed_out)


def write_program(program: Path, data: bytes) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_bytes(data)
    program.chmod(0o755)


def _collect(temporary: Path, program: Path) -> Compiled:
    data = (temporary / "program").read_bytes()
    write_program(program, data)
    kept = (b"".join(file.read_bytes() for file in sorted(temporary.glob(pattern))) for pattern in ("*.ptx", "*.s"))
    ptx, assembly = kept
    ptx = ptx or (data if b"\0" not in data else b"")  # with -ptx, that is the output
    ptx, assembly = (zlib.compress(text, 3) if text else b"" for text in (ptx, assembly))
    return Compiled(checksum=hashlib.sha256(data).hexdigest(), ptx=ptx, assembly=assembly)


def _system_folders(command: Command) -> list[str]:
    """Folders outside the tree in which the compiler may have looked for a header."""
    folders = [folder for name in SEARCH_PATH_VARIABLES for folder in os.environ.get(name, "").split(":")]
    folders += [word.removeprefix("-I").removeprefix("-isystem") for word in command.arguments]
    return [folder for folder in folders if folder.startswith("/")]
