"""The build cache: a result is reused for the same compiler, the same flags and the same content of every file read."""

import contextlib
import dataclasses
import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from forksync import cache
from forksync.run.compile.compiler import (
    SEARCH_PATH_VARIABLES,
    Command,
    Compiled,
    compile_source,
    the_same_in_any_folder,
    write_program,
)
from forksync.run.compile.workspace import FilesRead, Workspace

_FORMAT = 4
_VARIABLES = (*SEARCH_PATH_VARIABLES, "LIBRARY_PATH", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CCC_OVERRIDE_OPTIONS")
# -H does not list forced includes, response files or further sources.
_UNLISTED_INPUT = re.compile(r"@|--?(include|imacros|pre-include|options-file)\b|-include|.*\.(c|cc|cpp|cxx|cu)$")


def compile_cached(command: Command, workspace: Workspace, program: Path, announce: Callable[[], None]) -> Compiled:
    """Compile to `program`, or restore it from the cache. `announce` is called if the compiler has to run."""
    if not command.toolchain.target.is_sycl:
        command = dataclasses.replace(command, arguments=(*the_same_in_any_folder(command.source), *command.arguments))
    keys = cache.ByInputs(_command_key(command, workspace), list[FilesRead], workspace.fingerprint)
    for _, key in keys.known():
        if compiled := _load(key, program):
            return replace(compiled, cached=True)
    announce()
    compiled, inputs = compile_source(command, workspace, program)
    if inputs:
        _store(keys.add(inputs), compiled, program)
    return compiled


def _command_key(command: Command, workspace: Workspace) -> str:
    reads_unlisted = any(_UNLISTED_INPUT.match(word) for word in command.arguments if word != command.source)
    variables = [os.environ.get(name) for name in _VARIABLES]
    whole_tree = workspace.digest if reads_unlisted else None
    return cache.digest("kernel", _FORMAT, command.toolchain.identity, command.arguments, variables, whole_tree)


def _load(key: str, program: Path) -> Compiled | None:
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
    write_program(program, data)
    return compiled


def _store(key: str, compiled: Compiled, program: Path) -> None:
    with contextlib.suppress(OSError):  # a torn copy fails its checksum
        if compiled.checksum:
            (cache.area("kernels") / key).write_bytes(program.read_bytes())
        cache.store(key, compiled)
