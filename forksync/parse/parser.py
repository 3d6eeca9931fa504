"""Tree and profile in, view and snapshot out; everything cached by content."""

import itertools
import threading
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path
from typing import Any, TypeVar

from forksync import cache
from forksync.api.header import Header
from forksync.api.snapshot import Diagnostic, Snapshot
from forksync.api.view import Outline, TreeView
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.parse.compiler import compiler_for, compiler_identity
from forksync.parse.edits import Reach, reach_of_edit
from forksync.parse.job import TREE, Job
from forksync.parse.texts import MARK, Texts, read_texts
from forksync.parse.workers import Workers
from forksync.progress import Progress
from forksync.trees import Tree

T = TypeVar("T")
CRASH = "libclang crashed on this header"
_MAX_CRASHES, _MAX_EDITED = 8, 4


class Depth(IntEnum):
    DIRECTIVES = 0
    DECLARATIONS = 1
    BODIES = 2


@dataclass(frozen=True)
class Unit:
    """Headers that are parsed together."""

    texts: Texts
    profile: str
    roots: Sequence[str]
    reached: Collection[str]
    """All that the roots can include."""
    walk: frozenset[str] | None = None
    """The headers whose declarations are wanted. None: only errors are."""
    repaired: Mapping[str, Header] = field(default_factory=dict)
    is_whole: bool = False
    """Every header's errors count, not only those of the roots and of `walk`."""
    depth: Depth = Depth.BODIES
    preamble: str = ""
    """Text that comes before the roots."""

    @property
    def replacements(self) -> dict[str, str]:
        return {path: header.code for path, header in self.repaired.items() if path in self.reached}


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

    def texts(self, tree: Tree, fallback: Texts | None = None, near: Texts | None = None) -> Texts:
        """`near`: the tree before a small edit, whose cached parses may spare some work."""

        def read() -> Texts:
            return replace(read_texts(tree, self.config.headers, self._known, fallback), near=near)

        return self.once((tree.digest, fallback), read)

    def view(self, texts: Texts, profile: str, roots: Sequence[str]) -> TreeView:
        """Which text is compiled, from a quick pass over the directives alone."""
        skeletons = self.once((texts, "skeletons"), lambda: cache.digest(texts.skeletons))
        key = cache.digest("outline", self._identity(profile), skeletons, texts.include_dirs, roots)

        def outline() -> dict[str, frozenset[int]]:
            folder = self.once((skeletons, "folder"), lambda: self._write(texts.skeletons))
            found = self._run(texts, profile, folder, roots, Depth.DIRECTIVES)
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

    def snapshot(self, unit: Unit) -> Snapshot:
        key = self._key(unit, {})

        def compute() -> Snapshot:
            return self._from_before_the_edit(unit) or self._parse(unit)

        return self.once(key, lambda: cache.remember(key, Snapshot, compute))

    def _key(self, unit: Unit, other_ids: Mapping[str, str]) -> str:
        contents = {path: other_ids.get(path) or unit.texts.ids[path] for path in unit.reached}
        settings = self._identity(unit.profile), unit.texts.include_dirs
        return cache.digest(
            "unit", settings, contents, unit.replacements, unit.roots, unit.walk, unit.depth, unit.preamble
        )

    def _parse(self, unit: Unit) -> Snapshot:
        texts = unit.texts
        if len(unit.roots) > 2:
            self.progress(f"Parsing {len(unit.reached)} headers of {texts.tree.label} under {unit.profile}")
        code = {path: header.code for path, header in texts.headers.items()}
        folder = self.once((texts, "folder"), lambda: self._write(code))

        def attempt(emptied: Collection[str]) -> Snapshot | None:
            replaced = unit.replacements | dict.fromkeys(emptied, "")
            return self._run(texts, unit.profile, folder, unit.roots, unit.depth, replaced, unit.walk, unit.preamble)

        return _around_crashes(attempt, sorted(unit.reached))

    def _from_before_the_edit(self, unit: Unit) -> Snapshot | None:
        """The same unit's cached snapshot from before a small edit, with the edited headers parsed again."""
        texts, near = unit.texts, unit.texts.near
        edited = sorted(path for path in unit.reached if near and texts.ids[path] != near.ids.get(path))
        if near is None or not 0 < len(edited) <= _MAX_EDITED or any(path not in near.ids for path in edited):
            return None
        reach = self.once(
            (texts, "reach", *edited),
            lambda: max(reach_of_edit(path, near.headers[path], texts.headers[path], texts.headers) for path in edited),
        )
        if (
            unit.preamble
            or reach > (Reach.NONE if unit.is_whole else Reach.BODIES)
            or unit.replacements.keys() & edited
        ):
            return None
        ids, walk = {path: near.ids[path] for path in edited}, unit.walk or frozenset()
        # Before the edit a header may have been as in base, and so not walked.
        walks = (unit.walk, walk - set(edited)) if unit.is_whole else (unit.walk,)
        found = (cache.load(self._key(replace(unit, walk=one), ids), Snapshot) for one in dict.fromkeys(walks))
        earlier = next((one for one in found if one), None)
        if earlier is None:
            return None
        concerned = [
            one for one in earlier.errors if one.path in edited or any(path in edited for path, _ in one.trail)
        ]
        if not unit.is_whole and not concerned and not (walk | set(unit.roots)) & set(edited):
            return earlier
        if unit.walk is None:
            return None
        roots = tuple(dict.fromkeys((*texts.settings.first[:1], *edited)))
        small = Unit(texts, unit.profile, roots, texts.reach(roots), walk & set(edited), unit.repaired)
        return (
            _patched(earlier, concerned, self._parse(small), edited) if len(small.reached) < len(unit.reached) else None
        )

    def _identity(self, profile: str) -> str:
        return self.once((profile, "identity"), lambda: compiler_identity(self.config, profile))

    def _run(
        self,
        texts: Texts,
        profile: str,
        folder: Path,
        roots: Sequence[str],
        depth: Depth,
        replaced: dict[str, str] | None = None,
        walk: frozenset[str] | None = None,
        preamble: str = "",
    ) -> Snapshot | None:
        compiler = self.once((profile, "compiler"), lambda: compiler_for(self.config, profile, self.progress))
        arguments = compiler.arguments(folder, texts.include_dirs, self._scratch / f"{next(self._numbers)}.json")
        lines = (
            [f"#include <{name}>\n" for name in compiler.prelude]
            + [preamble]
            + [f'#include "{TREE}{path}"\n' for path in roots]
        )
        # Inside a body that is skipped, text is preprocessed and never parsed.
        main = "".join(["void skipped() {\n", *lines, "}\n"] if depth is Depth.DIRECTIVES else lines)
        return self.workers.run(Job(arguments, main, str(folder), replaced or {}, walk, depth < Depth.BODIES))

    def _write(self, files: Mapping[str, str]) -> Path:
        folder = self._scratch / str(next(self._numbers))
        for parent in {(folder / path).parent for path in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            (folder / path).write_bytes(text.encode(errors="replace"))
        return folder


def _patched(
    earlier: Snapshot, concerned: list[Diagnostic], fresh: Snapshot, edited: Collection[str]
) -> Snapshot | None:
    """None unless the edited headers have just the errors that they had: any other needs the whole parse to judge."""
    now = [one for one in fresh.errors if one.path in edited or any(path in edited for path, _ in one.trail)]
    if [(one.path, one.message) for one in now] != [(one.path, one.message) for one in concerned]:
        return None
    moved = dict(zip(concerned, now, strict=True))
    decls = {path: found for path, found in earlier.decls.items() if path not in edited}
    decls |= {path: found for path, found in fresh.decls.items() if path in edited}
    return Snapshot(dict(sorted(decls.items())), tuple(moved.get(one, one) for one in earlier.errors))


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
