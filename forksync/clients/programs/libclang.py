"""Reads a whole program with libclang, in a process of its own. Results are cached by the files that were read."""

import posixpath
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, msgpack
from msgspec.structs import replace as replace_fields

from forksync import cache
from forksync.clients.programs.catalogue import Client
from forksync.compare.passes import relevant_errors
from forksync.cxx.directives import Header
from forksync.parse.clang.job import TREE
from forksync.parse.clang.program_job import PROGRAM_WORKER, ProgramJob, Usage
from forksync.parse.compiler import Compilers
from forksync.parse.nvcc_syntax import rewritten
from forksync.run.compile import diagnostics
from forksync.run.compile.workspace import Inputs, Workspace
from forksync.run.process import execute
from forksync.trees import Tree

_DEVICE, _HOST = "--cuda-device-only", "--cuda-host-only"
_DEVICE_MACRO = re.compile(r"-D__CUDA_ARCH_(?!LIST)")
_VARIANTS = 8


class Reading(Struct, frozen=True):
    usage: Usage = Usage()
    failure: str | None = None
    """Why libclang gave no answer."""
    key: str = ""
    cached: bool = False


@dataclass(frozen=True)
class Request:
    client: Client
    workspace: Workspace
    follow: bool
    """Find what it uses. Otherwise only its errors are wanted."""
    system_folders: Sequence[Path] = ()
    first: tuple[str, ...] = ()
    """Headers of the tree to read before it."""
    names: frozenset[str] = frozenset()
    """Find what these stand for, in the files of its top folder."""


@dataclass(frozen=True)
class ProgramReader:
    compilers: Compilers
    profile: str
    limit: float

    def readable(self, library: Tree) -> Tree:
        """The library without the syntax that only nvcc accepts."""
        if self.compilers.config.profile[self.profile].compiler != "nvcc":
            return library

        def rewrite() -> dict[str, bytes]:
            texts = library.read(library.blobs).items()
            headers = {path: Header(text) for path, text in texts if "asm" in text or "define" in text}
            return {path: code.encode() for path, code in rewritten(headers, headers).items()}

        key = cache.digest("for libclang", cache.code_digest(__name__), library.digest)
        return library.plus(Tree.of(library.label, cache.remember(key, dict[str, bytes], rewrite)))

    def known(self, request: Request) -> Reading | None:
        key = self._key(request)
        for inputs in cache.load(key, tuple[Inputs, ...]) or ():
            if reading := cache.load(cache.digest(key, request.workspace.fingerprint(inputs)), Reading):
                return replace_fields(reading, cached=True)
        return None

    def read(self, request: Request, step: str) -> Reading:
        if reading := self.known(request):
            return reading
        self.compilers.progress(step)
        with cache.scratch() as scratch:
            (scratch / "job").write_bytes(msgpack.encode(self._job(request, scratch)))
            command = [sys.executable, "-P", "-m", PROGRAM_WORKER, str(scratch / "job"), str(scratch / "usage")]
            outcome = execute(command, limit=self.limit, env={"CPATH": "", "CPLUS_INCLUDE_PATH": ""})
            if outcome.status != 0:
                return Reading(failure=f"libclang {outcome.ending}: {diagnostics.gist(outcome.output)}".rstrip(": "))
            usage = msgpack.decode((scratch / "usage").read_bytes(), type=Usage)
        key, missing = (
            self._key(request),
            [name for error in usage.errors if error.is_missing_file for name in error.quoted],
        )
        inputs = request.workspace.inputs([*usage.files, *missing], (), ())
        errors = relevant_errors(self.compilers.config.profile[self.profile], usage.errors)
        entry = cache.digest(key, request.workspace.fingerprint(inputs))
        reading = Reading(replace_fields(usage, errors=tuple(errors)), key=entry)
        cache.store(entry, reading)
        others = (known for known in cache.load(key, tuple[Inputs, ...]) or () if known != inputs)
        cache.store(key, (inputs, *others)[:_VARIANTS])
        return reading

    def _key(self, request: Request) -> str:
        client, code = request.client, cache.code_digest(__name__, PROGRAM_WORKER)
        settings = (request.follow, list(map(str, request.system_folders)), request.first, sorted(request.names))
        ignored = self.compilers.config.profile[self.profile].ignore_errors
        return cache.digest(
            code, self.compilers.identity(self.profile), ignored, settings, client.path, client.flags, client.arch
        )

    def _job(self, request: Request, scratch: Path) -> ProgramJob:
        client = request.client
        compiler = self.compilers.compiler(self.compilers.variant(self.profile, client.arch or None))
        passes = [[*compiler.flags, *(flag for flag in client.flags if flag.startswith(("-D", "-U")))]]
        if _DEVICE in compiler.flags:
            passes.append([_HOST if flag == _DEVICE else flag for flag in passes[0] if not _DEVICE_MACRO.match(flag)])
        folders = (*compiler.folders, *request.system_folders)
        includes = [posixpath.normpath(flag[2:]) for flag in client.flags if flag.startswith("-I")]
        commands = tuple(
            replace(compiler, flags=tuple(flags), folders=folders).arguments(
                request.workspace.root(), includes, scratch / "overlay"
            )
            for flags in passes
        )
        lines = [f"#include <{name}>\n" for name in compiler.prelude]
        lines += [f'#include "{TREE}{path}"\n' for path in (*request.first, client.path)]
        source, folder = client.path if request.follow else None, client.path.partition("/")[0] + "/"
        return ProgramJob("".join(lines), commands, source, request.names, folder)
