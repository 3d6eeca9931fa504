"""Unit in, view and snapshot out. A result is reused only if all that the compiler would read for it is identical."""

import functools
import posixpath
from collections.abc import Callable, Collection

from forksync import cache
from forksync.api.model.snapshot import Snapshot
from forksync.cxx.view import TreeView, View
from forksync.lazy import once
from forksync.parse.compiler import Compilers
from forksync.parse.header_set import HeaderSet
from forksync.parse.runner import Runner
from forksync.parse.skeleton import Preprocessed, compiled_digest, defeats_skeletons, skeleton
from forksync.parse.unit import Unit


class _NoAnswer(Exception):
    """It may be the machine's fault, so it is never cached."""


class Parser:
    """Safe to call from several threads; work that two of them ask for is done once."""

    def __init__(self, compilers: Compilers, runner: Runner) -> None:
        self._compilers, self._runner = compilers, runner
        self._header_view = functools.cache(View)  # most headers look the same in every tree and profile
        self._compiled_digest = functools.cache(compiled_digest)
        self._defeats_skeletons = functools.cache(defeats_skeletons)
        self._preprocessed = once(self._preprocess)
        self._compiled_key = once(self._key_of_compiled_lines)
        self.view = once(self._view)
        self.snapshot = once(self._snapshot)
        self.snapshot_across_edits = once(self._snapshot_across_edits)

    def _view(self, source: HeaderSet, profile: str, roots: tuple[str, ...]) -> TreeView:
        """Which text a profile compiles."""
        taken = self._preprocessed(Unit(source, profile, roots)).taken
        views = {path: self._header_view(source.headers[path], branches) for path, branches in taken.items()}
        return TreeView(source.headers, views, roots, source.graph.resolve)

    def _snapshot(self, unit: Unit) -> Snapshot:
        """Cached for this very tree. That costs nothing more, and suits a tree that does not change, such as base."""
        replaced = [(path, header.digest) for path, header in unit.replaced]
        key = cache.digest("snapshot", self._settings(unit), unit.depth, unit.walk, unit.source.digest, replaced)
        return cache.remember(key, Snapshot, lambda: self._runner.parse(unit))

    def _snapshot_across_edits(self, unit: Unit) -> Snapshot:
        """Cached by the lines that the unit compiles, so it outlives edits of other headers, branches and comments."""
        key = self._compiled_key(unit)
        return self._remembered(key, unit, lambda: self._runner.parse(unit)) if key else self.snapshot(unit)

    def probe(self, unit: Unit, path: str, program: str) -> Snapshot:
        """The errors and answers of a program that is compiled after the unit. Empty if libclang cannot finish it."""
        replaced = [(name, header.digest) for name, header in unit.replaced]
        read = self._compiled_key(unit) or (self._settings(unit), unit.source.digest, replaced)
        key = cache.digest("probe", read, path, program)

        def compile_it() -> Snapshot:
            snapshot = self._runner.probe(unit, path, program)
            if snapshot is None or not snapshot.answers:
                raise _NoAnswer
            return snapshot

        try:
            return self._remembered(key, unit, compile_it)
        except _NoAnswer:
            return Snapshot({}, ())

    def _remembered(self, key: str, unit: Unit, parse: Callable[[], Snapshot]) -> Snapshot:
        """A snapshot has line numbers, so the headers that it mentions must be unchanged in full."""
        headers = unit.headers

        def with_inputs() -> tuple[Snapshot, Collection[str]]:
            snapshot = parse()
            asked = {path for (path, _), _ in unit.names}
            return snapshot, (snapshot.paths | asked) & headers.keys()

        return cache.remember_by_inputs(key, Snapshot, lambda path: headers[path].digest, with_inputs)

    def _key_of_compiled_lines(self, unit: Unit) -> str | None:
        """None if only a whole parse can tell which lines the unit compiles."""
        preprocessed, headers = self._preprocessed(unit.as_preprocessed()), unit.headers
        macros = unit.source.line_macros
        if any(self._defeats_skeletons(headers[path], macros) for path in preprocessed.taken):
            return None
        compiled = {
            # Which visit of a header takes which branch is not known.
            path: headers[path].digest
            if path in preprocessed.repeated
            else self._compiled_digest(self._header_view(headers[path], branches), macros)
            for path, branches in preprocessed.taken.items()
        }
        faults = [(error.path, error.message) for error in preprocessed.errors]
        # Only a namesake can make an include find another file while the same headers are reached.
        names = set(map(posixpath.basename, preprocessed.taken))
        namesakes = sorted(path for path in headers if posixpath.basename(path) in names)
        return cache.digest("compiled", self._settings(unit), unit.depth, unit.walk, compiled, faults, namesakes)

    def _preprocess(self, unit: Unit) -> Preprocessed:
        skeletons = unit.source.skeletons | {path: skeleton(header) for path, header in unit.replaced}

        def preprocess() -> tuple[Preprocessed, Collection[str]]:
            result = self._runner.preprocess(unit)
            return result, result.taken

        # A file that comes or goes may change what an include finds.
        key = cache.digest("preprocessed", self._settings(unit), sorted(skeletons))
        return cache.remember_by_inputs(key, Preprocessed, skeletons.__getitem__, preprocess)

    def _settings(self, unit: Unit) -> tuple[object, ...]:
        identity = self._compilers.identity(unit.profile)
        return identity, unit.source.include_dirs, unit.roots, unit.preamble, unit.precompiled, unit.names
