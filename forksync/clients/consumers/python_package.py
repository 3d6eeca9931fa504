"""Reads a tree's Python packages and the dependencies that it declares. Nothing is imported."""

import ast
import configparser
import contextlib
import email
import posixpath
import sys
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from forksync.cxx.includes import breadth_first
from forksync.python_text import parse
from forksync.trees import Source, Tree
from forksync.trees.sources import WheelSource
from forksync.trees.tree import Reading

Place = tuple[str, int]


@dataclass(frozen=True)
class DeclaredDependencies:
    path: str
    """The file that declares the dependencies."""
    line: int
    names: frozenset[str]
    """The distributions that are always installed with the package, so without extras."""


def package_files(source: Source, folder: str) -> Tree:
    """Read a package's Python files, with paths as in a clone even if they come from a wheel."""
    parent, name = posixpath.split(folder)
    if not isinstance(source, WheelSource):
        return source.files([folder], lambda path: path.endswith(".py"), Reading.LENIENT)
    tree = source.whole().files([name], lambda path: path.endswith(".py") and not path.startswith(source.prefix or "/"))
    return tree.under(parent) if parent else tree


def declared_dependencies(source: Source) -> DeclaredDependencies | None:
    if isinstance(source, WheelSource):
        metadata = source.whole().files(["."], lambda path: path.endswith(".dist-info/METADATA"))
        for text in metadata.read(metadata.blobs).values():
            return DeclaredDependencies(
                "pyproject.toml", 1, _names(email.message_from_string(text).get_all("Requires-Dist", []))
            )
    with contextlib.suppress(tomllib.TOMLDecodeError, KeyError):
        text = source.file("pyproject.toml") or ""
        names = _names(tomllib.loads(text)["project"]["dependencies"])
        return DeclaredDependencies("pyproject.toml", _line_of("dependencies", text), names)
    with contextlib.suppress(configparser.Error, KeyError):
        text, parser = source.file("setup.cfg") or "", configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        names = _names(parser["options"]["install_requires"].splitlines())
        return DeclaredDependencies("setup.cfg", _line_of("install_requires", text), names)
    return None


def _names(requirements: Sequence[str]) -> frozenset[str]:
    names = set()
    for text in requirements:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(text)
            if "extra" not in str(requirement.marker):
                names |= {canonicalize_name(requirement.name)}
    return frozenset(names)


def _line_of(key: str, text: str) -> int:
    return next((number for number, line in enumerate(text.split("\n"), 1) if line.startswith(key)), 1)


def provides(distribution: str, module: str) -> bool:
    """Guess by name whether a distribution has the module: `cuda-python` gives `cuda`, and `PyYAML` gives `yaml`."""
    name = canonicalize_name(module)
    return name in (distribution, distribution.removeprefix("py"), *distribution.split("-"))


class Imports:
    """What each module imports from outside these packages as soon as it is imported itself."""

    def __init__(self, packages: dict[str, Tree]) -> None:
        self.unparsed: dict[str, tuple[int, str]] = {}
        self._found: dict[str, list[tuple[str, Place]]] = {}
        self._own = {posixpath.basename(folder) for folder in packages}
        for folder, tree in packages.items():
            for path, text in tree.read(tree.blobs).items():
                parts = posixpath.relpath(path, posixpath.dirname(folder) or ".").removesuffix(".py").split("/")
                try:
                    imported = _at_import(parse(text).body, parts[:-1])
                except SyntaxError as error:
                    self.unparsed[path] = error.lineno or 1, error.msg
                    continue
                self._found[".".join(parts).removesuffix(".__init__")] = [(name, (path, at)) for name, at in imported]

    def modules(self, package: str) -> list[str]:
        return sorted(
            (name for name in self._found if name.partition(".")[0] == package), key=lambda name: (len(name), name)
        )

    def needed_by(self, module: str) -> dict[str, Place]:
        """Return the third-party modules that importing `module` needs, each with the nearest line that imports it."""

        def imported(name: str) -> list[str]:
            return [*(found for found, _ in self._found.get(name, ())), name.rpartition(".")[0]]

        needed: dict[str, Place] = {}
        for inner in breadth_first([module], imported):
            for name, place in self._found.get(inner, ()):
                if (top := name.partition(".")[0]) not in self._own and top not in sys.stdlib_module_names:
                    needed.setdefault(top, place)
        return needed


def _at_import(body: Sequence[ast.stmt], package: Sequence[str]) -> Iterator[tuple[str, int]]:
    """The imports that always run. One under `if` or `try`, or in a function, may be optional."""
    for statement in body:
        if isinstance(statement, ast.Import):
            yield from ((alias.name, statement.lineno) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            start = package[: len(package) - statement.level + 1] if statement.level else ()
            module = ".".join([*start, *filter(None, [statement.module])])
            yield from ((f"{module}.{alias.name}", statement.lineno) for alias in statement.names)
        elif isinstance(statement, ast.ClassDef | ast.With):
            yield from _at_import(statement.body, package)
