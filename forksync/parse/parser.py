"""Tree and profile in, view and snapshot out; everything cached by content."""

import functools
import itertools
import math
import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from forksync import cache
from forksync.api.model.snapshot import Diagnostic, Snapshot
from forksync.config import Config
from forksync.cxx.view import TreeView, View
from forksync.errors import ForksyncError
from forksync.parse.clang.job import TREE, Job
from forksync.parse.compiler import Compiler, compiler_for, compiler_identity
from forksync.parse.edits import Edit, edit_of
from forksync.parse.header_set import MARK, HeaderSet
from forksync.parse.precompiled import precompile
from forksync.parse.reading import Reader
from forksync.parse.reuse import from_before_the_edit
from forksync.parse.unit import Depth, Unit
from forksync.parse.workers import Workers
from forksync.progress import Progress
from forksync.trees import Tree

T = TypeVar("T")
CRASH = "libclang crashed on this header"
_MAX_CRASHES = 8


class Parser:
    """Safe to call from several threads; work that two of them ask for is done once."""

    def __init__(self, config: Config, jobs: int | None, scratch: Path, progress: Progress) -> None:
        self.config, self.progress, self.workers = config, progress, Workers(jobs)
        self._scratch, self._numbers = scratch, itertools.count()
        self._reader = Reader(config.headers)
        self._view_of = functools.cache(View)  # most headers look the same in every tree and profile
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
        result: T = self._results[key]
        return result

    def texts(self, tree: Tree, fallback: HeaderSet | None = None, near: HeaderSet | None = None) -> HeaderSet:
        """`near`: the tree before a small edit, whose cached parses may spare some work."""
        return self.once((tree.digest, fallback), lambda: self._reader.texts(tree, fallback, near))

    def view(self, texts: HeaderSet, profile: str, roots: Sequence[str]) -> TreeView:
        """Which text is compiled, from a quick pass over the directives alone."""
        skeletons = self.once((texts, "skeletons"), lambda: cache.digest(texts.skeletons))
        key = cache.digest("outline", self._identity(profile), skeletons, texts.include_dirs, roots)

        def folder() -> Path:
            return self.once((skeletons, "folder"), lambda: self._write(texts.skeletons))

        def outline() -> dict[str, frozenset[int]]:
            """For each header that the profile reaches, the branches that it takes."""
            found = self._run(Unit(texts, profile, roots, (), depth=Depth.DIRECTIVES), folder, {})
            if found is None:
                raise ForksyncError(f"libclang crashed while preprocessing {texts.tree.label} under {profile}.")
            if fault := next((one for one in found.errors if not one.path and "file not found" in one.message), None):
                raise ForksyncError(f"Profile {profile!r} cannot start: {fault.message}. Check its SDK's folders.")
            taken: dict[str, set[int]] = {}
            for marker in found.errors:
                if marker.message.startswith(MARK):
                    taken.setdefault(marker.path, set()).add(int(marker.message.removeprefix(MARK)))
            return {path: frozenset(branches) for path, branches in sorted(taken.items())}

        def build() -> TreeView:
            found = cache.remember(key, dict[str, frozenset[int]], outline)
            views = {path: self._view_of(texts.headers[path], taken) for path, taken in found.items()}
            return TreeView(texts.headers, views, roots, texts.resolve)

        return self.once((key, texts), build)

    def snapshot(self, unit: Unit) -> Snapshot:
        compiler, texts = self._identity(unit.profile), unit.texts
        key = unit.key(compiler)

        def edit(path: str) -> Edit:
            assert texts.near is not None
            before = texts.near.headers[path]
            return self.once((texts, "edit", path), lambda: edit_of(path, before, texts.headers))

        def compute() -> Snapshot:
            return from_before_the_edit(unit, compiler, edit, self._parse) or self._parse(unit)

        return self.once(key, lambda: cache.remember(key, Snapshot, compute))

    def folder(self, texts: HeaderSet) -> Path:
        """Where the workers read the headers."""
        return self.once((texts, "folder"), lambda: self._write({at: one.code for at, one in texts.headers.items()}))

    def _parse(self, unit: Unit) -> Snapshot:
        texts = unit.texts
        if len(unit.roots) > 2:
            self.progress(f"Parsing {len(unit.reached)} headers of {texts.tree.label} under {unit.profile}")

        def attempt(emptied: Collection[str]) -> Snapshot | None:
            return self._run(unit, lambda: self.folder(texts), unit.replacements | dict.fromkeys(emptied, ""))

        return _around_crashes(attempt, sorted(unit.reached))

    def _identity(self, profile: str) -> str:
        return self.once((profile, "identity"), lambda: compiler_identity(self.config, profile))

    def _compiler(self, profile: str) -> Compiler:
        return self.once((profile, "compiler"), lambda: compiler_for(self.config, profile, self.progress))

    def _run(self, unit: Unit, write: Callable[[], Path], replaced: dict[str, str]) -> Snapshot | None:
        compiler = self._compiler(unit.profile)
        worth_keeping = unit.precompiled or (compiler.prelude and unit.depth is Depth.BODIES)
        kept = self._precompiled(unit.profile, unit.precompiled) if worth_keeping else None
        lines = [f"#include <{one}>\n" for one in (() if kept else (*compiler.prelude, *unit.precompiled))]
        lines += [unit.preamble, *(f'#include "{TREE}{path}"\n' for path in unit.roots)]
        # Inside a body that is skipped, text is preprocessed and never parsed.
        main = "".join(["void skipped() {\n", *lines, "}\n"] if unit.depth is Depth.DIRECTIVES else lines)
        # Other work waits for a pass over the directives.
        with self.workers.slot(math.inf if unit.depth is Depth.DIRECTIVES else len(unit.reached)):
            folder = write()
            arguments = compiler.arguments(folder, unit.texts.include_dirs, self._new_path(), kept)
            return self.workers.run(Job(arguments, main, str(folder), replaced, unit.walk, unit.depth < Depth.BODIES))

    def _precompiled(self, profile: str, headers: tuple[str, ...]) -> Path | None:
        # A backend's errors inside its SDK do not count, so neither do the bodies there.
        skip_bodies = bool(self.config.profile[profile].against)
        key = cache.digest("precompiled", self._identity(profile), headers, skip_bodies)
        compiler = self._compiler(profile)
        return self.once(key, lambda: precompile(self.workers, compiler, headers, skip_bodies, key, self._new_path()))

    def _new_path(self) -> Path:
        return self._scratch / str(next(self._numbers))

    def _write(self, files: Mapping[str, str]) -> Path:
        folder = self._new_path()
        for parent in {(folder / path).parent for path in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            (folder / path).write_bytes(text.encode(errors="replace"))
        return folder


def _around_crashes(attempt: Callable[[Collection[str]], Snapshot | None], paths: list[str]) -> Snapshot:
    """Find each header that crashes libclang by halving, and parse the rest without it."""
    guilty: list[str] = []
    while (snapshot := attempt(guilty)) is None:
        suspects = [path for path in paths if path not in guilty]
        if len(guilty) == _MAX_CRASHES or not suspects:
            raise ForksyncError(f"libclang keeps crashing, on {', '.join(guilty)}. List them in `headers.exclude`.")
        while len(suspects) > 1:
            half = suspects[: len(suspects) // 2]
            suspects = suspects[len(half) :] if attempt([*guilty, *half]) is None else half
        guilty += suspects
    crashes = (Diagnostic(path, 1, CRASH) for path in guilty)
    return Snapshot(snapshot.decls, (*crashes, *snapshot.errors), snapshot.instantiated)
