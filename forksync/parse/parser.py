"""Tree and profile in, view and snapshot out; everything cached by content."""

import itertools
import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from forksync import cache
from forksync.api.header import Header
from forksync.api.snapshot import Diagnostic, Snapshot
from forksync.api.view import Outline, TreeView
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.parse.compiler import compiler_for, compiler_identity
from forksync.parse.job import TREE, Job
from forksync.parse.texts import MARK, Texts, read_texts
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
        self._known: dict[str, Header] = {}
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = {}

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._results:
                self._results[key] = compute()
        result: T = self._results[key]
        return result

    def texts(self, tree: Tree, fallback: Texts | None = None) -> Texts:
        return self.once((tree.digest, fallback), lambda: read_texts(tree, self.config.headers, self._known, fallback))

    def view(self, texts: Texts, profile: str, roots: Sequence[str]) -> TreeView:
        """Which text is compiled, from a quick pass over the directives alone."""
        skeletons = self.once((texts, "skeletons"), lambda: cache.digest(texts.skeletons))
        key = cache.digest("outline", self._identity(profile), skeletons, texts.include_dirs, roots)

        def outline() -> dict[str, frozenset[int]]:
            folder = self.once((skeletons, "folder"), lambda: self._write(texts.skeletons))
            # Inside a body that is skipped, the SDK is preprocessed and never parsed.
            found = self._run(texts, profile, folder, roots, frame="void skipped() {{\n{}}}\n", skip_bodies=True)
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
            found: Outline = cache.remember(key, dict[str, frozenset[int]], outline)
            return TreeView(texts.headers, found, roots, texts.resolve)

        return self.once((key, texts), build)

    def snapshot(
        self,
        texts: Texts,
        profile: str,
        roots: Sequence[str],
        reached: Collection[str],
        walk: Collection[str] | None = None,
        replaced: Mapping[str, Header] | None = None,
    ) -> Snapshot:
        """Parse `roots` together, bodies too. `reached` is all that they can include."""
        others = {path: header.code for path, header in (replaced or {}).items() if path in reached}
        contents = {path: texts.ids[path] for path in reached}
        wanted = None if walk is None else frozenset(walk)
        key = cache.digest("unit", self._identity(profile), contents, others, texts.include_dirs, roots, wanted)

        def parse() -> Snapshot:
            if len(roots) > 1:
                self.progress(f"Parsing {len(reached)} headers of {texts.tree.label} under {profile}")
            code = {path: header.code for path, header in texts.headers.items()}
            folder = self.once((texts, "folder"), lambda: self._write(code))

            def attempt(emptied: Collection[str]) -> Snapshot | None:
                return self._run(texts, profile, folder, roots, others | dict.fromkeys(emptied, ""), wanted)

            return _around_crashes(attempt, sorted(reached))

        return self.once(key, lambda: cache.remember(key, Snapshot, parse))

    def _identity(self, profile: str) -> str:
        return self.once((profile, "identity"), lambda: compiler_identity(self.config, profile))

    def _run(
        self,
        texts: Texts,
        profile: str,
        folder: Path,
        roots: Sequence[str],
        replaced: dict[str, str] | None = None,
        walk: frozenset[str] | None = None,
        frame: str = "{}",
        skip_bodies: bool = False,
    ) -> Snapshot | None:
        compiler = self.once((profile, "compiler"), lambda: compiler_for(self.config, profile, self.progress))
        arguments = compiler.arguments(folder, texts.include_dirs, self._scratch / f"{next(self._numbers)}.json")
        lines = [f"#include <{name}>\n" for name in compiler.prelude] + [f'#include "{TREE}{path}"\n' for path in roots]
        main = frame.format("".join(lines))
        return self.workers.run(Job(arguments, main, str(folder), replaced or {}, walk, skip_bodies))

    def _write(self, files: Mapping[str, str]) -> Path:
        folder = self._scratch / str(next(self._numbers))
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
    return Snapshot(snapshot.decls, (*(Diagnostic(path, 1, CRASH) for path in guilty), *snapshot.errors))
