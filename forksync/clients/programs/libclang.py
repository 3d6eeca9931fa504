"""Reads a whole program with libclang, in a process of its own. Results are cached by the files that were read."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace as replace_fields

from forksync import cache
from forksync.clients.programs.catalogue import Client
from forksync.compare.passes import relevant_errors
from forksync.cxx.directives import Header
from forksync.parse.clang.job import TREE
from forksync.parse.clang.program_job import ProgramJob, Usage
from forksync.parse.compiler import Compilers
from forksync.parse.nvcc_syntax import rewritten
from forksync.parse.workers import UnfinishedParse, Workers
from forksync.run.compile.workspace import FilesRead, Workspace
from forksync.threads import Cores
from forksync.trees import Tree

_DEVICE, _HOST = "--cuda-device-only", "--cuda-host-only"
_PASSED_ON = ("-D", "-U", "-std=c++", "-std=gnu++")
_DEVICE_MACRO = re.compile(r"-D__CUDA_ARCH_(?!LIST)")


class ProgramReading(Struct, frozen=True):
    usage: Usage = Usage()
    failure: str | None = None
    """Why libclang gave no answer."""
    cached: bool = False


@dataclass(frozen=True)
class ReadRequest:
    client: Client
    workspace: Workspace
    follow: bool
    """Whether to find out what the client uses. Otherwise only its errors are wanted."""
    system_folders: Sequence[Path] = ()
    first: tuple[str, ...] = ()
    """The headers of the tree to include before the client."""
    names: frozenset[str] = frozenset()
    """The names whose references are to be resolved, in the files under the client's top folder."""


@dataclass(frozen=True)
class ProgramReader:
    compilers: Compilers
    cores: Cores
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

    def known(self, request: ReadRequest) -> ProgramReading | None:
        usage = self._keys(request).find(Usage)
        return None if usage is None else ProgramReading(usage, cached=True)

    def read(self, request: ReadRequest, step: str) -> ProgramReading:
        if reading := self.known(request):
            return reading
        self.compilers.progress(step)
        with cache.scratch() as scratch:
            try:
                usage = Workers(self.cores).read_program(self._job(request, scratch), self.limit)
            except UnfinishedParse as error:
                return ProgramReading(failure=str(error))
        if usage is None:
            return ProgramReading(failure="libclang crashed")
        missing = [name for error in usage.errors if error.is_missing_file for name in error.quoted]
        errors = relevant_errors(self.compilers.config.profile[self.profile], usage.errors)
        usage = replace_fields(usage, errors=tuple(errors))
        cache.store(self._keys(request).add(request.workspace.inputs([*usage.files, *missing], (), ())), usage)
        return ProgramReading(usage)

    def _keys(self, request: ReadRequest) -> cache.ByInputs[FilesRead]:
        client, profile = request.client, self.compilers.config.profile[self.profile]
        compiler = cache.code_digest(__name__), self.compilers.identity(self.profile), profile.ignore_errors
        # Installing another version of a library makes its folder anew.
        folders = {str(one): 0 if request.follow else one.stat().st_mtime_ns for one in request.system_folders}
        settings = (request.follow, list(folders.items()), request.first, sorted(request.names))
        key = cache.digest(compiler, settings, client.path, client.flags, client.arch)
        return cache.ByInputs(key, list[FilesRead], request.workspace.fingerprint)

    def _job(self, request: ReadRequest, scratch: Path) -> ProgramJob:
        client = request.client
        compiler = self.compilers.compiler(self.compilers.variant(self.profile, client.arch or None))
        passes = [[*compiler.flags, *(flag for flag in client.flags if flag.startswith(_PASSED_ON))]]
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
