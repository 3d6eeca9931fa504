"""What compilers say of a merged tree."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.compare import Comparer
from forksync.compare.engine import Engine
from forksync.compare.plan import backend_roots
from forksync.cxx.view import TreeView
from forksync.kernels.instantiate import Instantiations, check_instantiations
from forksync.merge.semantic.versions import MergeVersions
from forksync.parse.header_set import HeaderSet
from forksync.policy.finding import Finding
from forksync.threads import Future, Lock
from forksync.trees import Tree

INSTANTIATED = "dpc++"
"""The name used in place of a profile's for the errors of instantiated kernels."""
_PLAIN_PATH = re.compile(r"[\w-]+(?:/[\w-]+)*(?:\.\w+)?")
_ATTEMPTS = 4


@dataclass(frozen=True)
class MergeEvidence:
    errors: Mapping[str, Sequence[Diagnostic]]
    """The merged tree's errors that neither the fork nor the target has, by profile."""
    changes: Sequence[Finding]
    """Upstream's API changes from base to the target."""
    backends: Mapping[str, TreeView]
    """What each backend profile compiles of the merged tree."""
    broken_before: frozenset[str]
    """The fork's headers that a backend cannot compile today."""
    kernels: Instantiations
    in_kernels: frozenset[str]
    """The headers in which DPC++ has found new errors, or that include a header which it cannot find."""


@dataclass(frozen=True)
class MergeTrees:
    """What the compilers are to look at for one target."""

    target: Tree
    merged: Tree
    changes_to: Tree
    """The target, or a later revision whose API diff is known already."""
    no_kernels: str | None
    """The reason why no kernels are instantiated with DPC++, or None if they are."""


class MergeCompiler:
    """Compiles the trees of merges, each only once. `are_named` says whether the user chose the profiles."""

    def __init__(self, comparer: Comparer, engine: Engine, are_named: bool, base: Tree, fork: Tree) -> None:
        config = self._config = engine.config
        # Profiles of one kind see nearly the same text, so unless they are named, one of each kind is enough.
        kinds = {config.profile[name].against: name for name in reversed(comparer.profiles)}
        self.profiles = tuple(name for name in comparer.profiles if are_named or name in kinds.values())
        self._comparer, self._engine, self._base, self._fork, self._pool = comparer, engine, base, fork, engine.pool
        self._backends = [name for name in self.profiles if config.profile[name].against]
        self._errors: dict[tuple[str, str], Future[tuple[Diagnostic, ...]]] = {}
        self._upstreams_own: set[tuple[str, str]] = set()
        self._changes: dict[str, Future[tuple[Finding, ...]]] = {}
        self._kernels: dict[str, Future[Instantiations]] = {}
        self._lock = Lock()

    def start(self, request: MergeTrees) -> None:
        for profile in self.profiles:
            self._parse(self._base, self._fork, profile)
            self._parse(request.target, request.merged, profile)
        if request.changes_to.digest not in self._changes:
            self._changes[request.changes_to.digest] = self._pool.submit(
                self._comparer.lag, self._base, request.changes_to
            )
        if not request.no_kernels:
            self._instantiated(request.merged)

    def evidence(self, versions: MergeVersions, request: MergeTrees) -> MergeEvidence:
        self.start(request)
        views = self.views(request.merged, self._backends)
        errors = self._new_errors(versions, request)
        broken = {error.path for name in self._backends for error in self._parse(self._base, self._fork, name).result()}
        kernels = (
            Instantiations(request.no_kernels) if request.no_kernels else self._instantiated(request.merged).result()
        )
        in_kernels = self._new_kernel_errors(kernels, versions)
        # In a header that the parse faults already, these would be the same errors or follow from them.
        parsed = (error for found in errors.values() for error in found)
        faulted = {error.path for error in parsed if not versions.is_own(error.path, error.line)}
        errors[INSTANTIATED] = [error for error in in_kernels if error.path not in faulted]
        changes = self._changes[request.changes_to.digest].result()
        changes = tuple(
            change for change in changes if versions.base.get(change.path) != versions.target.get(change.path)
        )
        return MergeEvidence(
            errors, changes, views, frozenset(broken), kernels, frozenset(error.path for error in in_kernels)
        )

    def views(self, tree: Tree, profiles: Sequence[str]) -> dict[str, TreeView]:
        """What each of these backend profiles compiles of a tree."""
        texts = self._engine.reader.read(tree) if profiles else None
        return {name: self._engine.parser.view(texts, name, self._roots(texts, name)) for name in profiles if texts}

    def _new_errors(self, versions: MergeVersions, request: MergeTrees) -> dict[str, list[Diagnostic]]:
        """By profile, the merged tree's errors that neither the fork nor the target has."""
        errors: dict[str, list[Diagnostic]] = {}
        families: dict[str, list[str]] = {}
        unfound: dict[str, list[Diagnostic]] = {}
        for profile in self.profiles:
            before = self._parse(self._base, self._fork, profile).result()
            after = self._parse(request.target, request.merged, profile).result()
            new = not_among(after, before, versions, versions.fork)
            errors[profile] = [error for error in new if (error.path, error.message) not in self._upstreams_own]
            unfound[profile] = [error for error in new if error.is_missing_file and profile in self._backends]
            families.setdefault(self._config.profile[profile].against or profile, []).append(profile)
        for upstream_profile, family in families.items():
            # The target is parsed only if an error may be its own, and not again for one that an earlier target had.
            if any(_is_in_upstreams_code(error, versions) for error in errors.get(upstream_profile, errors[family[0]])):
                theirs = self._parse(request.target, request.target, upstream_profile).result()
                self._upstreams_own |= {(error.path, error.message) for error in theirs}
                errors |= {name: not_among(errors[name], theirs, versions, versions.target) for name in family}
        # That upstream's SDK here lacks a header too does not give it to the backend.
        return {name: list(dict.fromkeys((*unfound[name], *found))) for name, found in errors.items()}

    def _new_kernel_errors(self, kernels: Instantiations, versions: MergeVersions) -> list[Diagnostic]:
        earlier = self._instantiated(self._fork).result().errors if kernels.errors else ()
        return not_among(kernels.errors, earlier, versions, versions.fork)

    def _roots(self, texts: HeaderSet, profile: str) -> tuple[str, ...]:
        return backend_roots(texts, self._config.profile[profile].exclude)

    def _parse(self, reference: Tree, tree: Tree, profile: str) -> Future[tuple[Diagnostic, ...]]:
        if (key := (tree.digest, profile)) not in self._errors:
            self._errors[key] = self._pool.submit(self._comparer.build_errors, reference, tree, profile, self._engine)
        return self._errors[key]

    def _instantiated(self, tree: Tree) -> Future[Instantiations]:
        def check() -> Instantiations:
            # A compiler stops at a header that it cannot find, so the next attempt gets an empty file in its place.
            folder = (self._config.headers.include_dirs or self._config.headers.roots)[0]
            stops: list[Diagnostic] = []
            for _ in range(_ATTEMPTS):
                empty = {f"{folder}/{name}": b"" for name in _missing(stops)}
                whole = tree.plus(Tree.of(tree.label, empty))
                with self._engine.tools.cores.one(0):
                    kernels = check_instantiations(whole, self._config, jobs=1, progress=self._engine.progress)
                if not (more := [error for error in kernels.errors if _missing([error])]):
                    break
                stops += more
            if kernels.errors or stops:
                self._instantiated(self._fork)  # they will be set against the fork's own
            return replace(kernels, errors=tuple(dict.fromkeys((*stops, *kernels.errors))))

        with self._lock:
            if tree.digest not in self._kernels:
                self._kernels[tree.digest] = self._pool.submit(check)
        return self._kernels[tree.digest]


def _missing(errors: Iterable[Diagnostic]) -> set[str]:
    """Return the names of the headers that were not found, except names that would lead out of the tree."""
    return {
        name for error in errors if error.is_missing_file for name in error.quoted[:1] if _PLAIN_PATH.fullmatch(name)
    }


def _is_in_upstreams_code(error: Diagnostic, versions: MergeVersions) -> bool:
    return not any(versions.is_own(*place) for place in ((error.path, error.line), *error.trail))


def not_among(
    errors: Iterable[Diagnostic], known: Sequence[Diagnostic], versions: MergeVersions, version: Mapping[str, str]
) -> list[Diagnostic]:
    """Return the errors that are not in `known`, matched by their line in `version` or else by file and message."""
    lines = {(error.path, error.line): error for error in known}
    spare = Counter((error.path, error.message) for error in known)
    moved = []
    for error in errors:
        if old := lines.get((error.path, versions.line_in(version, error.path, error.line) or 0)):
            spare[old.path, old.message] -= 1
        else:
            moved.append(error)
    new = []
    for error in moved:
        spare[error.path, error.message] -= 1
        if spare[error.path, error.message] < 0:
            new.append(error)
    return new
