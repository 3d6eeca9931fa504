"""Compiles a client against one version of the library: with its real compiler, or else with libclang."""

import re
from dataclasses import dataclass
from pathlib import Path

from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.suite import ClientSuite
from forksync.run.compile.cached import compile_cached
from forksync.run.compile.compiler import Command, Compiled, failure_of, host_flags, nvcc_flags, target_flags
from forksync.run.compile.workspace import Workspace
from forksync.run.process import execute
from forksync.run.toolchains.find import DEFAULT_CUDA_ARCH, Toolchain
from forksync.run.xe.builder import XeBuild, XeBuilder
from forksync.threads import once
from forksync.trees import Tree

_EMPTY_PROGRAM = "forksync-probe.cpp"
# GCC inlines and clones within one budget for a whole file, so one edit would give unrelated functions other code.
# Below -O1 it keeps constants that nothing uses.
_EACH_FUNCTION_BY_ITSELF = "-Xcompiler=-O1,-fno-inline,-fno-section-anchors,-g0"
_OPTIMISATION = re.compile(r"(-Xcompiler=)?-O\d")


@dataclass(frozen=True)
class ClientBuild:
    compiled: Compiled
    file: Path | None = None


class ClientBuilder:
    def __init__(self, suite: ClientSuite) -> None:
        self.suite, self.toolchain, self._session = suite, suite.compiler.toolchain, suite.session
        self.fault = once(self._probe)

    def compile(
        self, client: Client, library: Tree, *, gpu: str | None = None, device_only: bool = False
    ) -> ClientBuild:
        """Compile the client. With `gpu`, the object has machine code for that GPU and is kept for linking."""
        step = f"Compiling {client.name} against {library.label}"
        if lacking := self._lacking(client):
            return ClientBuild(lacking)
        if self.toolchain is None:
            return ClientBuild(self._with_libclang(client, library, step))
        words = [*_mode(self.toolchain, client.arch, gpu, device_only), *self._flags(client)]
        if not self.toolchain.target.is_sycl:
            words = [*(word for word in words if not _OPTIMISATION.fullmatch(word)), _EACH_FUNCTION_BY_ITSELF]
        built = self._run(client.path, words, self.suite.workspace(client, library), step)
        if built.file and not gpu:
            built.file.unlink()
        return built

    def for_xe(self, client: Client, xe: XeBuilder) -> XeBuild:
        """Build the client's kernels, against its own tree's library, down to machine code."""
        if lacking := self._lacking(client):
            return XeBuild(lacking)
        library, flags = self.suite.sources.library, [*self._flags(client), *client.device_link_flags, client.path]
        return xe.build(client.path, flags, self.suite.workspace(client, library), f"{client.name} of {library.label}")

    def host_code_with(self, gcc: Toolchain, client: Client) -> Compiled:
        """Check the client's host code as `-fsycl-host-compiler` would, which passes on none of DPC++'s own options."""
        assert gcc.libraries
        library, include = self.suite.sources.library, gcc.libraries.parent / "include"
        words = ["-fsyntax-only", "-w", "-H", "-Wno-changes-meaning", "-DSYCL_LANGUAGE_VERSION=202012L"]
        words += [f"-isystem{include / folder}" for folder in ("sycl", "sycl/stl_wrappers", ".")]
        words += [flag for flag in self._flags(client) if flag.startswith(("-D", "-U", "-I", "-idirafter", "-std="))]
        command = Command(gcc, client.path, (*words, client.path), self._session.settings.build_timeout, links=False)
        step, unused = f"Compiling {client.name} against {library.label} with g++", self._session.new_folder()
        return compile_cached(
            command, self.suite.workspace(client, library), unused, lambda: self._session.progress(step)
        )

    def _lacking(self, client: Client) -> Compiled | None:
        failures = (found.failure for found in self.suite.needs(client, self.toolchain) if found.failure)
        return next((Compiled(failure=failure, runner_fault=True) for failure in failures), None)

    def _flags(self, client: Client) -> list[str]:
        assert self.toolchain
        option = "-idirafter" if self.toolchain.target.is_sycl else "-Xcompiler=-idirafter"
        folders = (found.include for found in self.suite.needs(client, self.toolchain) if found.include)
        return [*client.flags, *(f"{option}{folder}" for folder in folders)]

    def link(self, client: Client, library: Tree, built: ClientBuild, program: Path) -> str | None:
        """Write the program, or return why there is none."""
        assert self.toolchain and built.file
        objects = [built.file]
        for companion in client.companions:
            if companion.path not in self.suite.sources.files.blobs:
                return f"it needs {companion.path}, which its build generates"
            other = self.compile(companion, library, gpu=companion.arch or DEFAULT_CUDA_ARCH)
            if other.compiled.failure or not other.file:
                return other.compiled.failure
            objects.append(other.file)
        program.parent.mkdir(parents=True, exist_ok=True)
        needs = (found for part in (client, *client.companions) for found in self.suite.needs(part, self.toolchain))
        words = [
            *host_flags(self.toolchain),
            *map(str, objects),
            *(flag for found in needs for flag in found.link_flags),
        ]
        if any("-fopenmp" in flag for flag in client.flags):
            words.append("-lgomp")
        command, limit = (
            [str(self.toolchain.compiler), *words, "-o", str(program)],
            self._session.settings.build_timeout,
        )
        outcome = execute(command, limit=limit, env=self.toolchain.environment)
        # Most programs ask the runtime for the driver, and a machine without a GPU may lack its library.
        if (
            outcome.status == 0
            or execute([*command, "-lcuda"], limit=limit, env=self.toolchain.environment).status == 0
        ):
            return None
        return failure_of(outcome, outcome.output, "the linker").failure

    def device_code(self, workspace: Workspace, path: str, step: str) -> Compiled:
        """Compile a small program that forksync generated, for the device only."""
        assert self.toolchain
        includes = [f"-I{folder}" for folder in self._session.include_dirs]
        words = [*_mode(self.toolchain, "", None, True), *self.suite.sources.programs.flags, *includes]
        return self._run(path, words, workspace, step).compiled

    def _run(self, path: str, words: list[str], workspace: Workspace, step: str) -> ClientBuild:
        assert self.toolchain
        writes = not self.toolchain.target.is_sycl
        command = Command(self.toolchain, path, (*words, path), self._session.settings.build_timeout, writes)
        file = self._session.new_folder() / "program.o"
        compiled = compile_cached(command, workspace, file, lambda: self._session.progress(step))
        return ClientBuild(compiled, file if file.exists() else None)

    def _probe(self, arch: str) -> str | None:
        """Compile an empty program for the architecture, and return the reason if even that fails."""
        if self.toolchain is None:
            return None
        workspace = Workspace(self._session.new_folder(), Tree.of("", {_EMPTY_PROGRAM: b"#include <vector>\n"}))
        words = _mode(self.toolchain, arch, None, False)
        failure = self._run(_EMPTY_PROGRAM, words, workspace, "Trying the compiler").compiled.failure
        return failure and f"{self.toolchain.version} cannot compile even an empty program: {failure}"

    def _with_libclang(self, client: Client, library: Tree, step: str) -> Compiled:
        reading = self.suite.reader.read(self.suite.request(client, library, follow=False), step)
        if reading.failure:
            return Compiled(failure=reading.failure, runner_fault=True)
        errors = reading.usage.errors
        lines = [f"{error.path}:{error.line}: {error.brief}" for error in errors[:20]]
        return Compiled(failure=next(iter(lines), None), errors=errors, output="\n".join(lines), cached=reading.cached)


def _mode(toolchain: Toolchain, arch: str, gpu: str | None, device_only: bool) -> list[str]:
    if toolchain.target.is_sycl:
        flags = target_flags(toolchain, arch, links=False)
        return ["-w", *(flag for flag in flags if device_only or flag != "-fsycl-device-only")]
    words = [*nvcc_flags(toolchain, arch or DEFAULT_CUDA_ARCH, gpu), "-w", "-forward-unknown-to-host-compiler"]
    return [*words, "-ptx"] if device_only else [*words, "-c", "-Xcompiler=-save-temps=obj"]
