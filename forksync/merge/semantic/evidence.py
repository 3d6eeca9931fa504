"""What compilers say of a merged tree."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from forksync import cache
from forksync.api.snapshot import Diagnostic
from forksync.api.view import TreeView
from forksync.compare import Comparer
from forksync.compare.plan import backend_roots
from forksync.config import Config
from forksync.kernels.instantiate import Instantiations, check_instantiations
from forksync.merge.semantic.scene import Scene
from forksync.parse.parser import Parser
from forksync.policy.finding import Finding
from forksync.progress import Progress
from forksync.trees import Tree

INSTANTIATED = "dpc++"
"""Stands where a profile's name would, for the errors of instantiated kernels."""


@dataclass(frozen=True)
class Evidence:
    errors: Mapping[str, Sequence[Diagnostic]]
    """By profile: those that neither the fork nor the target has."""
    changes: Sequence[Finding]
    """Upstream's API changes from base to the target."""
    backends: Mapping[str, TreeView]
    """What each backend profile compiles of the merged tree."""
    broken_before: frozenset[str]
    """The fork's headers that a backend cannot compile today."""
    kernels: Instantiations


class Compilers:
    """Runs each parse once, `pool`'s number at a time."""

    def __init__(
        self,
        config: Config,
        profiles: Sequence[str],
        base: Tree,
        fork: Tree,
        pool: Executor,
        instantiate: bool,
        progress: Progress,
    ) -> None:
        chosen = config.select_profiles(profiles)
        # Profiles of one kind see nearly the same text, so unless they are named, one of each kind is enough.
        kinds = {config.profile[name].against: name for name in reversed(chosen)}
        self.profiles = tuple(name for name in chosen if profiles or name in kinds.values())
        self._config, self._base, self._fork, self._pool, self._progress = config, base, fork, pool, progress
        self._instantiate, self._comparer = instantiate, Comparer(config, chosen, 1, progress)
        self._backends = [name for name in self.profiles if config.profile[name].against]
        self._errors: dict[tuple[str, str], Future[tuple[Diagnostic, ...]]] = {}
        self._changes: dict[str, Future[tuple[Finding, ...]]] = {}
        self._kernels: dict[str, Future[Instantiations]] = {}

    def start(self, target: Tree, merged: Tree) -> None:
        for profile in self.profiles:
            self._parse(self._base, self._fork, profile)
            self._parse(target, merged, profile)
        if target.digest not in self._changes:
            self._changes[target.digest] = self._pool.submit(self._comparer.lag, self._base, target)
        self._instantiated(merged)

    def evidence(self, scene: Scene, target: Tree, merged: Tree) -> Evidence:
        self.start(target, merged)
        errors, broken = {}, set()
        for profile in self.profiles:
            before = self._parse(self._base, self._fork, profile).result()
            new = _not_among(self._parse(target, merged, profile).result(), before, scene, scene.fork)
            if any(not scene.is_own(error.path, error.line) for error in new):
                own = self._config.profile[profile].against or profile
                new = _not_among(new, self._parse(target, target, own).result(), scene, scene.target)
            errors[profile] = new
            broken |= {error.path for error in before if profile in self._backends}
        kernels = self._instantiated(merged).result()
        if kernels.errors:
            after, earlier = (_diagnostics(found) for found in (kernels, self._instantiated(self._fork).result()))
            errors[INSTANTIATED] = _not_among(after, earlier, scene, scene.fork)
        changes = self._changes[target.digest].result()
        return Evidence(errors, changes, self._views(merged), frozenset(broken), kernels)

    def _parse(self, reference: Tree, tree: Tree, profile: str) -> Future[tuple[Diagnostic, ...]]:
        if (key := (tree.digest, profile)) not in self._errors:
            self._errors[key] = self._pool.submit(self._comparer.build_errors, reference, tree, profile)
        return self._errors[key]

    def _instantiated(self, tree: Tree) -> Future[Instantiations]:
        if tree.digest not in self._kernels:
            check = functools.partial(check_instantiations, tree, self._config, jobs=1, progress=self._progress)
            self._kernels[tree.digest] = self._pool.submit(
                check if self._instantiate else lambda: Instantiations("--no-instantiate was given")
            )
        return self._kernels[tree.digest]

    def _views(self, tree: Tree) -> dict[str, TreeView]:
        with cache.scratch() as scratch:
            parser = Parser(self._config, 1, scratch, self._progress)
            return {
                name: parser.view(
                    texts := parser.texts(tree), name, backend_roots(texts, self._config.profile[name].exclude)
                )
                for name in self._backends
            }


def _diagnostics(found: Instantiations) -> list[Diagnostic]:
    return [Diagnostic(error.path, error.line, error.message) for error in found.errors]


def _not_among(
    errors: Iterable[Diagnostic], known: Sequence[Diagnostic], scene: Scene, version: Mapping[str, str]
) -> list[Diagnostic]:
    """An error is known if that version has one on the same line, or else the same one in the same file."""
    lines = {(error.path, error.line): error for error in known}
    spare = Counter((error.path, error.message) for error in known)
    moved = []
    for error in errors:
        if old := lines.get((error.path, scene.line_in(version, error.path, error.line) or 0)):
            spare[old.path, old.message] -= 1
        else:
            moved.append(error)
    new = []
    for error in moved:
        spare[error.path, error.message] -= 1
        new += [error] if spare[error.path, error.message] < 0 else []
    return new
