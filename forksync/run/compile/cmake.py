"""Builds part of a CMake project, and lets its CTest tests run from another folder."""

import contextlib
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from forksync import cache
from forksync.run.compile.compiler import Compiled, failure_of
from forksync.run.process import execute
from forksync.run.toolchains.find import Toolchain
from forksync.trees import Source

_BUILD_FOLDER = b"@FORKSYNC_BUILD@"
_NOT_FOR_TESTS = shutil.ignore_patterns("CMakeFiles", "Testing", ".git", "*.o", "*.a", "*.ninja", ".ninja_*")
_VERDICT = re.compile(r"Test +#\d+: (.+?) \.\.+(.*?) +[\d.]+ sec$", re.MULTILINE)


@dataclass(frozen=True)
class CMakeProject:
    source: Source
    directory: str
    options: Sequence[str]
    targets: Sequence[str]
    """CMake's targets. Without any, all are built."""


def build_project(
    project: CMakeProject, toolchain: Toolchain, destination: Path, *, jobs: int, limit: float
) -> Compiled:
    """Build in a folder that is kept, so that CMake rebuilds only what changed, and copy out what the tests need."""
    if not shutil.which("cmake"):
        return Compiled(failure="cmake is not on PATH; install it", runner_fault=True)
    source, language = project.source, "CXX" if toolchain.target.is_sycl else "CUDA"
    settings = [f"-DCMAKE_{language}_COMPILER={toolchain.compiler}", "-DCMAKE_BUILD_TYPE=Release"]
    if toolchain.host_compiler:
        settings.append(f"-DCMAKE_CUDA_HOST_COMPILER={toolchain.host_compiler}")
    settings += project.options
    key = cache.digest(toolchain.identity, settings, project.directory, str(source.directory or source.label))
    home = cache.area("kernels").resolve() / f"cmake-{key}"
    build = home / "build"
    with cache.locked(home):
        build.mkdir(parents=True, exist_ok=True)
        os.utime(home)
        root = source.directory or _export(source, home / "source")
        targets = ["--target", *project.targets] if project.targets else []
        for step in (
            ["cmake", "-S", str(root / project.directory), "-B", str(build), *settings],
            ["cmake", "--build", str(build), "--parallel", str(jobs), *targets],
        ):
            outcome = execute(step, limit=limit, env=toolchain.environment)
            if outcome.status != 0:
                return failure_of(outcome, outcome.output.replace(f"{root}/", ""), "cmake")
        shutil.copytree(build, destination, ignore=_NOT_FOR_TESTS, ignore_dangling_symlinks=True)
    _rewrite(destination, os.fsencode(build), _BUILD_FOLDER)
    return Compiled(cached=not re.search(r"\b(Building|Linking) \w+ ", outcome.output))


def ctest_selection(tests: str | None, labels: str | None) -> tuple[str, ...]:
    return (*(("-R", tests) if tests else ()), *(("-L", labels) if labels else ()))


def ctest_command(folder: Path, arguments: Sequence[str]) -> list[str]:
    _rewrite(folder, _BUILD_FOLDER, os.fsencode(folder))
    return ["ctest", "--test-dir", str(folder), "--output-on-failure", "--no-tests=error", *arguments]


def library_folders(folder: Path) -> list[str]:
    """Return the folders of the project's shared libraries, since its programs look only where they were built."""
    return sorted({str(library.parent) for library in folder.rglob("*.so*")})


def tally(output: str) -> tuple[list[str], list[str]]:
    """The tests that passed and those that failed. CTest exits with 0 when it skipped them all."""
    verdicts = [(name, verdict.strip(" *")) for name, verdict in _VERDICT.findall(output)]
    failed = [name for name, verdict in verdicts if verdict not in ("Passed", "Skipped", "Not Run (Disabled)")]
    return [name for name, verdict in verdicts if verdict == "Passed"], failed


def _rewrite(folder: Path, old: bytes, new: bytes) -> None:
    # Where there is a DartConfiguration.tcl, CTest goes to the build folder that it names.
    for script in (*folder.rglob("*.cmake"), *folder.rglob("DartConfiguration.tcl")):
        if script.is_file():
            script.write_bytes(script.read_bytes().replace(old, new))


def _export(source: Source, folder: Path) -> Path:
    """Bring `folder` up to date, leaving unchanged files alone: CMake goes by their times."""
    tree = source.files(["."], lambda path: True)
    for file in list(folder.rglob("*")):
        if file.is_file() and file.relative_to(folder).as_posix() not in tree.blobs:
            file.unlink()
    for path, data in tree.loader(tree.blobs).items():
        file = folder / path
        with contextlib.suppress(OSError):
            if file.read_bytes() == data:
                continue
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
        file.chmod(0o755 if data.startswith(b"#!") else 0o644)
    return folder
