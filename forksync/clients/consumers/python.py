"""Compares the Python packages of base and the fork: their public API, and what they declare and import."""

import contextlib
import logging
import posixpath
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from forksync.clients.consumers.outcome import concluded, fault
from forksync.clients.consumers.python_package import Imports, declared_dependencies, package_files, provides
from forksync.clients.programs.suite import Session
from forksync.clients.request import VerifyRequest
from forksync.clients.results import Cause, ClientKind, ClientResult, ClientStatus
from forksync.threads import once
from forksync.trees import Source, Tree

if TYPE_CHECKING:
    import griffe

_METADATA = "pyproject.toml"


class PythonPackages:
    def __init__(self, session: Session, request: VerifyRequest) -> None:
        self._session, self._request, self._base = session, request, request.base.source
        self._packages, self._imports = once(self._read), once(lambda source: Imports(self._packages(source)))
        self._api = once(self._load)

    def choose(self) -> list[str]:
        request, fork = self._request, self._request.fork.source
        folders = [folder for folder, tree in self._packages(self._base).items() if tree.blobs]
        names = [*folders, _METADATA] if folders and declared_dependencies(self._base) else folders
        if not request.is_by_coverage:
            return list(filter(request.names, names))
        other = (request.earlier or request.base).source
        if declared_dependencies(other) != declared_dependencies(fork):
            return names
        edited = any(self._packages(other)[name].digest != self._packages(fork)[name].digest for name in folders)
        return folders if edited else []

    def judge(self, names: Sequence[str]) -> list[ClientResult]:
        return list(map(self._result, names))

    def _result(self, name: str) -> ClientResult:
        self._session.progress(f"Comparing {name}")
        result, earlier = (
            ClientResult(client=name, kind=ClientKind.PYTHON, status=ClientStatus.NOT_RUN),
            self._request.earlier,
        )
        faults = self._faults(name, self._request.fork.source)
        same = "no dependency is gone" if name == _METADATA else "no public name is gone or changed"
        return concluded(result, faults, self._faults(name, earlier.source) if faults and earlier else (), same)

    def _faults(self, name: str, fork: Source) -> list[Cause]:
        if name == _METADATA:
            return list(self._dropped_dependencies(fork))
        if not self._packages(fork)[name].blobs:
            return [fault(_METADATA, 1, name, f"the package `{posixpath.basename(name)}` is gone", breaks=True)]
        known = self._imports(self._base).unparsed
        unparsed = {path: error for path, error in self._imports(fork).unparsed.items() if path not in known}
        if damaged := [(path, *error) for path, error in unparsed.items() if path.startswith(f"{name}/")]:
            return [
                fault(path, line, "", f"{path} is not valid Python: {text}", breaks=True)
                for path, line, text in damaged
            ]
        return [*self._undeclared_imports(name, fork), *self._api_breaks(name, fork)]

    def _dropped_dependencies(self, fork: Source) -> Iterator[Cause]:
        old, new = declared_dependencies(self._base), declared_dependencies(fork)
        if old:
            for name in sorted(old.names - (new.names if new else set())):
                place = (new.path, new.line) if new else (_METADATA, 1)
                yield fault(*place, name, f"`{name}` is no longer among the dependencies", breaks=False)

    def _undeclared_imports(self, folder: str, fork: Source) -> Iterator[Cause]:
        """Yield a fault for each import that one of base's modules now needs and that the fork does not declare."""
        old, new, reported = self._imports(self._base), self._imports(fork), set()
        before, after = (
            declared.names if (declared := declared_dependencies(side)) else () for side in (self._base, fork)
        )
        for module in old.modules(posixpath.basename(folder)):
            needed = old.needed_by(module)
            for name, place in new.needed_by(module).items():
                was_met = name not in needed or any(provides(distribution, name) for distribution in before)
                if was_met and name not in reported and not any(provides(distribution, name) for distribution in after):
                    reported.add(name)
                    yield fault(*place, name, f"`import {module}` needs `{name}`, which is not declared", breaks=True)

    def _api_breaks(self, folder: str, fork: Source) -> Iterator[Cause]:
        import griffe

        (old, _), (new, root) = self._api(self._base), self._api(fork)
        name, files = posixpath.basename(folder), self._packages(fork)[folder].blobs
        soft = (griffe.BreakageKind.PARAMETER_CHANGED_DEFAULT, griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE)
        for breakage in griffe.find_breaking_changes(old[name], new[name]):
            if breakage.kind is griffe.BreakageKind.ATTRIBUTE_CHANGED_VALUE and not _is_a_constant(breakage):
                continue
            if breakage.kind is griffe.BreakageKind.RETURN_CHANGED_TYPE:  # griffe says so of a dropped annotation
                continue
            subject, what = breakage.obj.path, breakage.kind.value.lower()
            parameter = next(
                (v.name for v in (breakage.old_value, breakage.new_value) if isinstance(v, griffe.Parameter)), ""
            )
            message = f"`{subject}{f'({parameter})' if parameter else ''}`: {what}"
            if breakage.kind is soft[1]:
                message += f", from {breakage.old_value} to {breakage.new_value}"
            yield fault(
                *_place(breakage.obj, folder, files, root), subject, message[:300], breaks=breakage.kind not in soft
            )

    def _read(self, source: Source) -> dict[str, Tree]:
        return {folder: package_files(source, folder) for folder in self._session.settings.python}

    def _load(self, source: Source) -> tuple["griffe.ModulesCollection", Path]:
        import griffe

        logging.getLogger("griffe").setLevel(logging.CRITICAL)
        root, packages = (
            self._session.new_folder(),
            {name: tree for name, tree in self._packages(source).items() if tree.blobs},
        )
        for tree in packages.values():
            Tree.of("", {path: text.encode() for path, text in tree.read(tree.blobs).items()}).write_to(root)
        loader = griffe.GriffeLoader(search_paths=[(root / name).parent for name in packages], allow_inspection=False)
        for name in packages:
            with contextlib.suppress(griffe.LoadingError):  # `Imports` reports the syntax error
                loader.load(posixpath.basename(name), try_relative_path=False)
        loader.resolve_aliases(implicit=True, external=False)
        return loader.modules_collection, root


def _is_a_constant(breakage: "griffe.Breakage") -> bool:
    """Whether a shared attribute changed from one literal to another. Dunders like `__version__` do not count."""
    values = (breakage.old_value, breakage.new_value)
    is_shared = "instance-attribute" not in breakage.obj.labels or "class-attribute" in breakage.obj.labels
    return is_shared and all(isinstance(value, str) for value in values) and not breakage.obj.name.startswith("__")


def _place(subject: "griffe.Object | griffe.Alias", folder: str, files: Collection[str], root: Path) -> tuple[str, int]:
    """Return the subject's file and line in the fork. A removed name is placed at the top of its module."""
    parts = subject.path.split(".")[1:]
    modules = ("/".join([folder, *parts[:length]]) for length in range(len(parts), -1, -1))
    candidates = (path for module in modules for path in (f"{module}.py", f"{module}/__init__.py"))
    path = next(filter(files.__contains__, candidates), min(files))
    is_there = not subject.is_alias and subject.filepath == root / path
    return path, (subject.lineno or 1) if is_there else 1
