"""Turns a unit into a view and a snapshot. A result is reused only if all that the compiler would read is the same."""

import functools
import posixpath
from collections.abc import Callable, Mapping

from forksync import cache
from forksync.api.model.snapshot import Snapshot
from forksync.cxx.view import TreeView, View
from forksync.parse.compiler import Compilers
from forksync.parse.header_set import HeaderSet
from forksync.parse.moved import moved
from forksync.parse.reading import Reader
from forksync.parse.runner import Runner
from forksync.parse.skeleton import (
    Preprocessed,
    compiled_digest,
    defeats_skeletons,
    is_system_header,
    line_macros,
    skeleton,
)
from forksync.parse.unit import Unit
from forksync.threads import once

_Layout = tuple[bytes, tuple[int, ...]]
"""The digest of a header, and the branches that are taken in it."""


class _NoAnswer(Exception):
    """A probe got no answer. That may be the machine's fault, so it is never cached."""


class Parser:
    """Parses units and caches the results. It is thread-safe, and does work that two threads ask for only once."""

    def __init__(self, compilers: Compilers, reader: Reader, runner: Runner) -> None:
        self._compilers, self._reader, self._runner = compilers, reader, runner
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
        return self.view_of(Unit(source, profile, roots))

    def view_of(self, unit: Unit) -> TreeView:
        source, roots, taken = unit.source, unit.roots, self._preprocessed(unit.as_preprocessed()).taken
        views = {path: self._header_view(source.headers[path], branches) for path, branches in taken.items()}
        return TreeView(source.headers, views, roots, source.graph.resolve)

    def lacks_a_file(self, unit: Unit) -> bool:
        return any(error.is_missing_file for error in self._preprocessed(unit).errors)

    def _snapshot(self, unit: Unit) -> Snapshot:
        """Parses a unit, cached by the whole tree's digest. That key is cheap, and suits a fixed tree such as base."""
        replaced = [(path, header.digest) for path, header in unit.replaced]
        key = cache.digest("snapshot", self._settings(unit), unit.depth, unit.walk, unit.source.digest, replaced)
        return cache.remember(key, Snapshot, lambda: self._runner.parse(unit))

    def _snapshot_across_edits(self, unit: Unit) -> Snapshot:
        """Parses a unit, cached by the lines it compiles, so that edits of other headers or comments cost no parse."""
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
        """Loads the snapshot for `key`, moving its places if lines have shifted, or else parses and stores it."""
        headers, taken = unit.headers, self._preprocessed(unit.as_preprocessed()).taken

        def layout(path: str) -> _Layout:
            return headers[path].digest, tuple(sorted(taken.get(path, ())))

        keys = cache.ByInputs(key, list[dict[str, _Layout]], lambda layouts: None)
        others = []
        for layouts, entry in keys.known():
            if changed := {path: was for path, was in layouts.items() if was != layout(path)}:
                others.append((changed, entry))
            elif snapshot := cache.load(entry, Snapshot):
                return snapshot
        carried_over = (self._carried_over(entry, changed, unit) for changed, entry in others)
        snapshot = next(filter(None, carried_over), None) or parse()
        mentioned = snapshot.paths.union(path for (path, _), _ in unit.names)
        cache.store(keys.add({path: layout(path) for path in sorted(mentioned & headers.keys())}), snapshot)
        return snapshot

    def _carried_over(self, entry: str, changed: Mapping[str, _Layout], unit: Unit) -> Snapshot | None:
        """Moves a cached snapshot to the current lines. It gives None unless this run has read the earlier texts."""
        views, taken = {}, self._preprocessed(unit.as_preprocessed()).taken
        for path, (digest, branches) in changed.items():
            if (earlier := self._reader.header_with(digest)) is None:
                return None
            now = self._header_view(unit.headers[path], taken.get(path, frozenset()))
            views[path] = self._header_view(earlier, frozenset(branches)), now
        snapshot = cache.load(entry, Snapshot)
        return snapshot and moved(snapshot, views)

    def _key_of_compiled_lines(self, unit: Unit) -> str | None:
        """Gives a cache key for the lines that the unit compiles, or None if only a whole parse can find them."""
        preprocessed, headers = self._preprocessed(unit.as_preprocessed()), unit.headers
        views = {path: self._header_view(headers[path], branches) for path, branches in preprocessed.taken.items()}
        macros = line_macros(directive for view in views.values() for directive in view.directives)
        if preprocessed.asks_for_lines or any(self._defeats_skeletons(headers[path], macros) for path in views):
            return None
        silent = [path for path, view in views.items() if path in unit.source.headers and is_system_header(view)]
        # Which visit of a repeated header takes which branch is not known.
        whole = preprocessed.repeated.union(unit.source.graph.routes(silent))
        compiled = {
            path: view.header.digest if path in whole else self._compiled_digest(view, macros)
            for path, view in views.items()
        }
        faults = [(error.path, error.message) for error in preprocessed.errors]
        # Only a namesake can make an include find another file while the same headers are reached.
        names = set(map(posixpath.basename, preprocessed.taken))
        namesakes = sorted(path for path in headers if posixpath.basename(path) in names)
        return cache.digest("compiled", self._settings(unit), unit.depth, unit.walk, compiled, faults, namesakes)

    def _preprocess(self, unit: Unit) -> Preprocessed:
        skeletons = unit.source.skeletons | {path: skeleton(header) for path, header in unit.replaced}

        # A file that comes or goes may change what an include finds.
        key = cache.digest("preprocessed", self._settings(unit), sorted(skeletons))
        keys = cache.ByInputs(key, list[list[str]], lambda paths: [skeletons[path] for path in paths])
        if (result := keys.find(Preprocessed)) is None:
            result = self._runner.preprocess(unit)
            cache.store(keys.add(list(result.taken)), result)
        return result

    def _settings(self, unit: Unit) -> tuple[object, ...]:
        identity = self._compilers.identity(unit.profile)
        return identity, unit.source.include_dirs, unit.roots, unit.preamble, unit.precompiled, unit.names
