"""Tells from the text which of the fork's headers upstream's users reach, and which guards are at fault."""

import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.preprocessor.guards import KnownMacros, lint_guards
from forksync.api.model.change import Change, Evidence, Verdict
from forksync.api.model.coverage import DropIn
from forksync.compare.configurations.branches import Branches
from forksync.compare.configurations.edits import shared_edits
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.compare.engine import Engine
from forksync.compare.plan import Plan
from forksync.lazy import cached_property
from forksync.parse.header_set import HeaderSet

# What GCC's standard headers include by name. The profiles use libc++, so no parse shows that a file hides one.
_IN_LIBSTDCXX = re.compile(
    r"(bits|pstl)/.*|backward/(auto_ptr|binders)\.h|debug/(assertions|debug)\.h"
    r"|ext/(aligned_buffer|atomicity|concurrence|new_allocator|string_conversions|(alloc|numeric|type)_traits)\.h"
)


class Survey:
    """Examines two trees by text alone. `is_fork` is false for upstream, which gets no lints and no extra parses."""

    def __init__(self, engine: Engine, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str], is_fork: bool):
        self._engine, self._config, self._profiles, self.is_fork = engine, engine.config, profiles, is_fork
        self._old, self._new = trees
        self.reports_new_headers = is_fork and set(profiles).issuperset(self._config.profiles)
        self.lints = list(self._lint_guards()) if is_fork else []
        self._unknown = frozenset(
            lint.symbol for lint in self.lints if lint.rule in ("guard_unknown", "guard_misspelt")
        )
        self.trees = ProjectedTrees(self._config, *trees, engine.compilers.upstream_macros(profiles))
        self.lints = list(map(self._as_an_option, self.lints))

    def _as_an_option(self, lint: Change) -> Change:
        """An unknown macro that cannot change what upstream's users get is an option of the backend's own code."""
        if lint.rule != "guard_unknown" or lint.symbol in self._steering:
            return lint
        return replace(lint, evidence=Evidence(Verdict.HARMLESS, "it is an option of the backend's own code"))

    @cached_property
    def _steering(self) -> set[str]:
        """The macros on which some difference between the projections depends."""
        edits = shared_edits(self.trees, self.is_fork)
        return {name for edit in edits for values in edit.case.settings for name in values}

    @cached_property
    def hidden_entries(self) -> tuple[str, ...]:
        """The fork's own headers that upstream's users get through a macro's include, or in place of an SDK's."""
        if not self._config.has_backend:
            return ()
        own, engine = self._upstreams_profiles, self._engine
        views = list(engine.pool.map(functools.partial(engine.planner.view_of_fork, self._old, self._new), own))
        folders = {folder for name in own for folder in engine.compilers.compiler(name).folders}
        return tuple(
            path
            for path in sorted(self._new.headers.keys() - self.trees.reached)
            if any(path in tree.views for tree in views)
            or _IN_LIBSTDCXX.fullmatch(self._new.graph.resolve.name_of(path))
            or any((folder / self._new.graph.resolve.name_of(path)).is_file() for folder in folders)
        )

    @property
    def _upstreams_profiles(self) -> list[str]:
        return [name for name in self._profiles if not self._config.profile[name].against]

    def branches(self, backends: Sequence[Plan]) -> Branches:
        """Return the differing branches of base and of the part of the fork that upstream's users can reach."""
        part = self._engine.reader.read(self._new.tree.only(sorted(self._shared_paths())), self._old)
        tested = self._old.tested_macros | part.tested_macros
        trees = ProjectedTrees(self._config, self._old, part, undefined=self.trees.projector.undefined & tested)
        unknown, profiles = self._unknown & tested, self._upstreams_profiles
        return Branches(self._engine, trees, profiles, backends, unknown, self.is_fork, self.reports_new_headers)

    def _shared_paths(self) -> Collection[str]:
        """Return the headers that upstream's users reach, and damaged ones, which break every build."""
        new = self._new
        if not (self.is_fork and self._config.has_backend) or self.trees.tests_computed_names:
            return new.headers.keys()
        entries, paths = list(self.hidden_entries), set(self.trees.reached)
        for path in paths:
            entries += new.graph.resolve.named_otherwise(path, new.headers[path])
        paths.update(new.graph.routes(entry for entry in entries if entry not in self.trees.reached))
        return paths.union(damage.path for damage in new.damage).union(path for path, _ in new.oversized)

    def drop_in(self, unmapped: Iterable[str]) -> DropIn:
        """Count the drop-ins. `unmapped` are the headers where a wrapper is not the builtin that it replaced."""
        differing, total = sorted({*self.trees.differing, *unmapped}), len(self._old.headers)
        return DropIn(total, total - len(differing), tuple(differing), self._config.api.upstream_users)

    def _lint_guards(self) -> Iterator[Change]:
        old, new, config, compilers = self._old, self._new, self._config, self._engine.compilers
        edited = {path: header for path, header in sorted(new.headers.items()) if header is not old.headers.get(path)}
        # Without the backend's SDK at hand, its macros are known by their names alone.
        has_its_sdk = any(config.profile[name].against for name in self._profiles)
        guards = (
            *config.api.guards,
            *(name for own in config.profile.values() for name in own.macros),
            *(() if has_its_sdk else config.api.backend_macros),
        )
        if edited:
            in_the_trees = old.tested_macros | old.defined_macros.keys() | new.defined_macros.keys()
            in_the_sdks = functools.cache(lambda: frozenset().union(*map(compilers.sdk_macros, self._profiles)))
            yield from lint_guards(old.headers, edited, KnownMacros(guards, in_the_trees, in_the_sdks))
