"""Compiles one source, unless the cache has the outcome for this compiler, these flags and the headers it includes."""

import contextlib
import hashlib
import os
import posixpath
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync import cache
from forksync.kernels import diagnostics
from forksync.kernels.diagnostics import Diagnostic
from forksync.kernels.manifest import Kernel, Suite
from forksync.kernels.process import Outcome, execute
from forksync.kernels.targets import Target
from forksync.kernels.toolchains import Toolchain
from forksync.kernels.workspace import SUITE, Inputs, Workspace

_FORMAT = 1
_VARIANTS = 8  # sets of headers remembered for one command: base's and the fork's differ, as do branches'
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH")
_SETTINGS = (*_SEARCH_PATHS, "LIBRARY_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CCC_OVERRIDE_OPTIONS")
_HIDDEN_INPUT = re.compile(r"@|--?(include|imacros|pre-include|options-file)\b|-include|.*\.(c|cc|cpp|cxx|cu)$")
_LIBRARY = re.compile(r"/.*\.(a|o|so[.\d]*)")


@dataclass(frozen=True)
class Command:
    toolchain: Toolchain
    target: Target
    source: str
    arguments: tuple[str, ...]
    limit: float
    links: bool = True


class Compiled(Struct, frozen=True, kw_only=True):
    failure: str | None = None
    """Why there is no program."""
    runner_fault: bool = False
    errors: tuple[Diagnostic, ...] = ()
    output: str = ""
    ptx: bytes = b""
    """Compressed."""
    checksum: str = ""
    cached: bool = False


def command_for(
    suite: Suite,
    kernel: Kernel,
    target: Target,
    toolchain: Toolchain,
    include_dirs: Sequence[str],
    cuda_arch: str,
    *,
    links: bool = True,
) -> Command:
    source = posixpath.normpath(kernel.source or "")
    source = source if kernel in suite.settings.kernel else f"{SUITE}/{source}"
    settings, arch = suite.target_settings(target), kernel.cuda_arch or cuda_arch
    words = ["-std=c++17", "-O2", "-w"]
    if target.is_sycl:
        # Intel's driver takes liberties with floating point by default, and NaN is among the values checked.
        words += ["-fsycl", "-ffp-model=precise", "-fno-color-diagnostics", "-H"]
        words += [] if links else ["-fsycl-device-only", "-fsyntax-only", "-ferror-limit=200"]
        # A RUNPATH, unlike an RPATH, gives way to LD_LIBRARY_PATH on the machine that runs a bundle.
        words += [f"-Wl,--enable-new-dtags,-rpath,{toolchain.libraries}"] if links else []
    else:
        virtual = arch.replace("sm_", "compute_")
        words += ["-x", "cu", "-Xcompiler=-H", f"-gencode=arch={virtual},code=[{arch},{virtual}]"]
        words += [f"-ccbin={toolchain.host_compiler}"] if toolchain.host_compiler else []
    if target is Target.SYCL_NVIDIA:
        words += ["-fsycl-targets=nvptx64-nvidia-cuda", "-Xsycl-target-backend", f"--cuda-gpu-arch={arch}"]
        words += [f"--cuda-path={toolchain.cuda_path}"]
    words += [f"-I{folder}" for folder in (*include_dirs, *kernel.include_dirs, SUITE)]
    words += [source, *settings.flags]  # libraries must follow the source
    words += settings.native_flags if Target.SYCL_CPU not in kernel.targets else ()
    return Command(toolchain, target, source, (*words, *kernel.flags), suite.settings.build_timeout, links)


def compile_cached(command: Command, workspace: Workspace, program: Path, announce: Callable[[], None]) -> Compiled:
    """Write the program, if there is one, to `program`. `announce` is called if the compiler has to run."""
    # -H does not list forced includes, response files or further sources.
    opaque = any(_HIDDEN_INPUT.match(word) for word in command.arguments if word != command.source)
    key = cache.digest(
        "kernel",
        _FORMAT,
        command.toolchain.identity,
        command.arguments,
        [os.environ.get(name) for name in _SETTINGS],
        workspace.digest if opaque else None,
    )
    variants = cache.load(key, tuple[Inputs, ...]) or ()
    for inputs in variants:
        if found := _recall(cache.digest(key, workspace.fingerprint(inputs)), program):
            return replace(found, cached=True)
    announce()
    compiled, new_inputs = _compile(command, workspace, program)
    if new_inputs:
        _keep(cache.digest(key, workspace.fingerprint(new_inputs)), compiled, program)
        others = [known for known in cache.load(key, tuple[Inputs, ...]) or () if known != new_inputs]
        cache.store(key, (new_inputs, *others)[:_VARIANTS])
    return compiled


def failure_of(outcome: Outcome, output: str, tool: str) -> Compiled:
    """What a failed build says about the fork, or about this machine."""
    errors, text = tuple(diagnostics.errors(output)), diagnostics.excerpt(output)
    exhausted = diagnostics.exhaustion(output)
    if exhausted or not outcome.started or outcome.status == -9:
        cause = exhausted or diagnostics.gist(output) or "it may have run out of memory, so try fewer --jobs"
        return Compiled(failure=f"{tool} {outcome.ending}: {cause}", runner_fault=True, output=text)
    if errors and not outcome.timed_out:
        first = errors[0]
        place = first.path.removeprefix("../")
        return Compiled(failure=f"{place}:{first.line}: {first.message[:400]}", errors=errors, output=text)
    return Compiled(failure=f"{tool} {outcome.ending}: {diagnostics.gist(output)}".removesuffix(": "), output=text)


def _compile(command: Command, workspace: Workspace, program: Path) -> tuple[Compiled, Inputs | None]:
    """The outcome, and its inputs if they alone decide it."""
    with cache.scratch() as temporary:
        words = [str(command.toolchain.compiler), *command.arguments]
        words += ["-o", str(temporary / "program")] if command.links else []
        words += [] if command.target.is_sycl else ["--keep", f"--keep-dir={temporary}"]
        environment = {**command.toolchain.environment, "TMPDIR": str(temporary)}
        outcome = execute(words, limit=command.limit, cwd=workspace.root(), env=environment, keep=64 << 20)
        read, output = diagnostics.split_headers(outcome.output)
        if outcome.status != 0:
            compiled = failure_of(outcome, output, command.toolchain.compiler.name)
        elif command.links:
            data = (temporary / "program").read_bytes()
            _write_program(program, data)
            ptx = b"".join(file.read_bytes() for file in sorted(temporary.glob("*.ptx")))
            compiled = Compiled(checksum=hashlib.sha256(data).hexdigest(), ptx=zlib.compress(ptx) if ptx else b"")
        else:
            compiled = Compiled()
    if compiled.failure and not compiled.errors:
        return compiled, None
    search = [folder for name in _SEARCH_PATHS for folder in os.environ.get(name, "").split(":")]
    search += [word.removeprefix("-I").removeprefix("-isystem") for word in command.arguments]
    read += [command.source, *filter(_LIBRARY.fullmatch, command.arguments)]
    folders = [folder for folder in search if folder.startswith("/")]
    return compiled, workspace.inputs(read, diagnostics.missing_headers(output), folders)


def _recall(key: str, program: Path) -> Compiled | None:
    compiled = cache.load(key, Compiled)
    if compiled is None or not compiled.checksum:
        return compiled
    stored = cache.area("kernels") / key
    try:
        data = stored.read_bytes()
        os.utime(stored)
    except OSError:
        return None
    if hashlib.sha256(data).hexdigest() != compiled.checksum:
        return None
    _write_program(program, data)
    return compiled


def _keep(key: str, compiled: Compiled, program: Path) -> None:
    with contextlib.suppress(OSError):  # a torn copy fails its checksum
        if compiled.checksum:
            (cache.area("kernels") / key).write_bytes(program.read_bytes())
        cache.store(key, compiled)


def _write_program(program: Path, data: bytes) -> None:
    program.parent.mkdir(parents=True, exist_ok=True)
    program.write_bytes(data)
    program.chmod(0o755)
