"""Hands a unit to a worker: writes its files, builds its command line, and gets past headers that crash libclang."""

import itertools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Snapshot
from forksync.errors import ForksyncError
from forksync.parse.clang.job import TREE, Job
from forksync.parse.compiler import Compilers
from forksync.parse.header_set import HeaderSet
from forksync.parse.nvcc_syntax import rewritten
from forksync.parse.precompiled import precompile
from forksync.parse.skeleton import Preprocessed, read_markers, skeleton
from forksync.parse.unit import Depth, Unit
from forksync.parse.workers import Workers
from forksync.threads import once

CRASH = "libclang crashed on this header"
_MAX_CRASHES = 8
# Most probes are refused, so their errors are kept short.
_FOR_PROBES = ("-fpch-instantiate-templates", "-fshow-overloads=best", "-ftemplate-backtrace-limit=4")


class Runner:
    """Runs units in workers, and caches no result. It is safe to call from several threads."""

    def __init__(self, compilers: Compilers, workers: Workers, scratch: Path) -> None:
        self._compilers, self._workers = compilers, workers
        self._scratch, self._numbers = scratch, itertools.count()
        self.code_folder = once(self._write_code)
        self._skeleton_folder = once(self._write_skeletons)
        self._precompiled = once(self._precompile)
        self._saved = once(self._save)

    def parse(self, unit: Unit) -> Snapshot:
        reach, replaced = unit.reach(), {path: header.code for path, header in unit.replaced}
        if self._compilers.config.profile[unit.profile].compiler in ("nvcc", "nvrtc"):
            replaced |= rewritten(unit.headers, reach)
        if len(unit.roots) > 2:
            self._compilers.progress(f"Parsing {unit.source.tree.label} under {unit.profile}")

        def attempt(emptied: Collection[str]) -> Snapshot | None:
            return self._run(unit, self.code_folder, replaced | dict.fromkeys(emptied, ""), len(reach))

        return _around_crashes(attempt, sorted(reach))

    def preprocess(self, unit: Unit) -> Preprocessed:
        replaced = {path: skeleton(header) for path, header in unit.replaced}
        # Parses wait for this result, so it goes before them.
        result = self._run(replace(unit, depth=Depth.DIRECTIVES, walk=None), self._skeleton_folder, replaced, math.inf)
        if result is None:
            raise ForksyncError(f"libclang crashed while preprocessing {unit.source.tree.label} under {unit.profile}.")
        if fault := next((error for error in result.errors if not error.path and error.is_missing_file), None):
            raise ForksyncError(f"Profile {unit.profile!r} cannot start: {fault.message}. Check its SDK's folders.")
        return read_markers(result)

    def probe(self, unit: Unit, path: str, program: str) -> Snapshot | None:
        """Compiles a program, as the file `path`, after the unit. None if libclang crashes on the program.

        The unit is parsed once for all its programs.
        """
        file, saved = self._saved(unit)
        job = self._job_after(unit, file, f'#include "{TREE}{path}"\n')
        result = self._workers.run(structs.replace(job, replaced={**job.replaced, path: program}, is_probe=True))
        return result and structs.replace(result, line_users=saved.line_users)

    def _save(self, unit: Unit) -> tuple[Path, Snapshot]:
        prelude = self._compilers.compiler(unit.profile).prelude
        sdk = self._precompiled(unit.profile, unit.precompiled) if unit.precompiled or prelude else None
        # It refers to the SDK's precompiled header, and only one folder of those is mounted.
        target = (sdk.parent if sdk else self._write({"empty": ""})) / f"{next(self._numbers)}.pch"
        lines = [] if sdk else [f"#include <{name}>\n" for name in (*prelude, *unit.precompiled)]
        job = self._job_after(unit, sdk, "".join([*lines, *(f'#include "{TREE}{path}"\n' for path in unit.roots)]))
        result = self._workers.run(structs.replace(job, save_as=str(target)))
        if result is None or not target.exists():
            raise ForksyncError(
                f"The probes cannot run: libclang could not save its parse of {unit.source.tree.label} in "
                f"{self._scratch}. Check that there is room for it, or set FORKSYNC_CACHE_DIR to another folder."
            )
        return target, result

    def _job_after(self, unit: Unit, precompiled: Path | None, main: str) -> Job:
        folder, compiler = self.code_folder(unit.source), self._compilers.compiler(unit.profile)
        arguments = compiler.arguments(folder, unit.source.include_dirs, self._new_path(), precompiled)
        return Job((*arguments, *_FOR_PROBES), main, str(folder), {path: h.code for path, h in unit.replaced}, None)

    def _run(
        self, unit: Unit, folder_of: Callable[[HeaderSet], Path], replaced: dict[str, str], weight: float
    ) -> Snapshot | None:
        compiler = self._compilers.compiler(unit.profile)
        # Most variants are only preprocessed, which would not repay the precompiling.
        is_a_trial = unit.depth is Depth.DIRECTIVES and unit.profile not in self._compilers.config.profile
        wants_precompiled = unit.precompiled or (compiler.prelude and not is_a_trial)
        precompiled = self._precompiled(unit.profile, unit.precompiled) if wants_precompiled else None
        lines = [] if precompiled else [f"#include <{name}>\n" for name in (*compiler.prelude, *unit.precompiled)]
        lines += [unit.preamble, *(f'#include "{TREE}{path}"\n' for path in unit.roots)]
        # Inside a body that is skipped, text is preprocessed and never parsed.
        main = "".join(["void skipped() {\n", *lines, "}\n"] if unit.depth is Depth.DIRECTIVES else lines)
        folder = folder_of(unit.source)
        arguments = compiler.arguments(folder, unit.source.include_dirs, self._new_path(), precompiled)
        job = Job(arguments, main, str(folder), replaced, unit.walk, unit.depth < Depth.BODIES, names=unit.names)
        return self._workers.run(job, weight)

    def _precompile(self, profile: str, headers: tuple[str, ...]) -> Path | None:
        # A backend's errors inside its SDK do not count, so neither do the bodies there.
        skip_bodies = bool(self._compilers.config.profile[profile].against)
        key = cache.digest("precompiled", self._compilers.identity(profile), headers, skip_bodies)
        return precompile(self._workers, self._compilers.compiler(profile), headers, skip_bodies, key, self._new_path())

    def _new_path(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def _write_code(self, source: HeaderSet) -> Path:
        return self._write({path: header.code for path, header in source.headers.items()})

    def _write_skeletons(self, source: HeaderSet) -> Path:
        return self._write(source.skeletons)

    def _write(self, files: Mapping[str, str]) -> Path:
        folder = self._new_path()
        for parent in {(folder / path).parent for path in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            (folder / path).write_bytes(text.encode(errors="replace"))
        return folder


def _around_crashes(attempt: Callable[[Collection[str]], Snapshot | None], paths: list[str]) -> Snapshot:
    """Finds each header that crashes libclang by halving, and parses the rest without it."""
    guilty: list[str] = []
    while (snapshot := attempt(guilty)) is None:
        suspects = [path for path in paths if path not in guilty]
        if len(guilty) == _MAX_CRASHES or not suspects:
            raise ForksyncError(f"libclang keeps crashing, on {', '.join(guilty)}. List them in `headers.exclude`.")
        while len(suspects) > 1:
            half = suspects[: len(suspects) // 2]
            suspects = suspects[len(half) :] if attempt([*guilty, *half]) is None else half
        guilty += suspects
    return structs.replace(snapshot, errors=(*(Diagnostic(path, 1, CRASH) for path in guilty), *snapshot.errors))
