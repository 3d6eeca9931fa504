"""A downstream project's C++ files, laid beside the fork's headers."""

import posixpath
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from forksync.clients.downstream.commands import CompileCommand, read_commands
from forksync.cxx.directives import INCLUDES, Header
from forksync.cxx.includes import IncludeGraph
from forksync.cxx.tokens import mentions
from forksync.cxx.uses import NameIndex
from forksync.errors import ForksyncError
from forksync.lazy import cached_property
from forksync.trees import Tree, open_source
from forksync.trees.tree import Reading, has_header_suffix

FOLDER = ".downstream"
_SOURCE_SUFFIXES = (".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".cu", ".sycl", ".hip")
_TEMPLATE_SUFFIX = ".in"


@dataclass(frozen=True)
class ProjectFiles:
    name: str
    files: Tree
    commands: Sequence[CompileCommand]
    directory: Path | None
    """Where the files lie that git ignores. Set only if what its build names may be read."""


@dataclass(frozen=True)
class ProjectUnit:
    """A file to compile."""

    path: str
    flags: tuple[str, ...]
    system_folders: tuple[Path, ...] = ()


def read_project(name: str, where: str, *, is_the_users: bool, advice: str = "") -> ProjectFiles:
    """`is_the_users` is false if a config names it. A pull request can edit that, so no other folder is read."""
    try:
        source = open_source(where)
        files = source.files(["."], lambda path: _is_cxx(path.removesuffix(_TEMPLATE_SUFFIX)), Reading.LENIENT)
        if not files.blobs:
            raise ForksyncError("It has no C++ files.")
        commands = read_commands(source, files.blobs)
        if others := {command.source for command in commands if not _is_cxx(command.source)}:
            files = files.plus(source.files(["."], others.__contains__, Reading.LENIENT))
    except ForksyncError as error:
        raise ForksyncError(f"The downstream project {name!r} cannot be read. {error} {advice}".strip()) from error
    return ProjectFiles(name, files, commands, source.directory if is_the_users else None)


def _is_cxx(path: str) -> bool:
    return has_header_suffix(path) or path.lower().endswith(_SOURCE_SUFFIXES)


def is_own(path: str) -> bool:
    return path.startswith(f"{FOLDER}/")


def shown(path: str) -> str:
    return path.removeprefix(f"{FOLDER}/")


class Project:
    """A downstream project, whose paths start with `FOLDER`. `library` is the fork before the change."""

    def __init__(self, given: ProjectFiles, library: Tree, include_dirs: Sequence[str]) -> None:
        self.name, self._directory, self._library, self._library_dirs = (
            given.name,
            given.directory,
            library,
            include_dirs,
        )
        copies = (*_copies_of(library, given.files), *self._copies_in_the_build(given.commands))
        self._commands = [command for command in given.commands if not command.source.startswith(copies)]
        self._copies = copies
        files = given.files.only([path for path in given.files.blobs if not path.startswith(copies)])
        self.files = files.plus(self._generated(files)).under(FOLDER)
        self._texts = self.files.read(self.files.blobs)
        self.names = NameIndex(
            {path: text for path, text in sorted(self._texts.items()) if not self.is_a_template(path)}
        )

    @cached_property
    def headers(self) -> dict[str, Header]:
        return {path: Header(text) for path, text in (self._library.read(self._library.blobs) | self._texts).items()}

    @cached_property
    def include_dirs(self) -> list[str]:
        """The fork's include folders, and those guessed from the project's includes, since its build is never run."""
        by_name: dict[str, list[str]] = {}
        for path in self._texts:
            by_name.setdefault(posixpath.basename(path), []).append(path)
        folders = Counter(
            path.removesuffix(f"/{name}")
            for name in self._unresolved()
            for path in by_name.get(posixpath.basename(name), ())
            if path.endswith(f"/{name}")
        )
        return [*self._library_dirs, *sorted(folders, key=lambda folder: (-folders[folder], folder))]

    @cached_property
    def graph(self) -> IncludeGraph:
        return IncludeGraph.of_all_branches(self.headers, self.include_dirs)

    @staticmethod
    def is_a_template(path: str) -> bool:
        """Whether the project's build fills the file in before it is compiled."""
        return path.endswith(_TEMPLATE_SUFFIX)

    @property
    def has_commands(self) -> bool:
        return bool(self._commands)

    @property
    def with_unread_options(self) -> set[str]:
        return {f"{FOLDER}/{command.source}" for command in self._commands if not command.is_whole}

    def includers(self, paths: Collection[str]) -> list[str]:
        """The project's files that are among these, or may include one of them."""
        return sorted(filter(is_own, self.graph.includers(*paths)))

    def units(self, path: str) -> list[ProjectUnit]:
        """Return each way in which the build compiles the file. One that it does not name gets its commonest flags."""
        own = [command for command in self._commands if command.source == shown(path)]
        ways = Counter((command.flags, command.folders) for command in own or self._commands)
        chosen = [way for way, _ in ways.most_common(None if own else 1)] or [((), ())]
        return [self._unit(path, *way) for way in chosen]

    def is_near(self, path: str, name: str) -> bool:
        """Whether `name` occurs in the file, or in a file of the project that is compiled together with it."""
        together = self.graph.routes(self.graph.includers(path))
        return any(other in together and mentions(self.headers[other].code, name) for other in self.names.holders(name))

    def _unit(self, path: str, flags: Sequence[str], folders: Sequence[str]) -> ProjectUnit:
        folders = [folder for folder in folders if not f"{folder}/".startswith(self._copies)]
        inside = [posixpath.normpath(f"{FOLDER}/{folder}") for folder in folders if not folder.startswith("/")]
        includes = dict.fromkeys((*self._library_dirs, *inside, *self.include_dirs))
        on_disk = (self._directory / folder for folder in folders) if self._directory else ()
        # The profile brings its own C library and SDK.
        system = [folder for folder in on_disk if folder.is_dir() and not _is_a_toolchains(folder)]
        return ProjectUnit(path, (*flags, *(f"-I{folder}" for folder in includes)), tuple(system))

    def _generated(self, files: Tree) -> Tree:
        """The sources that the build wrote, which git ignores."""
        paths = {command.source for command in self._commands if not command.source.startswith(("/", "../"))}
        found = {path: self._directory / path for path in paths - files.blobs.keys()} if self._directory else {}
        return Tree.of(self.name, {path: file.read_bytes() for path, file in found.items() if file.is_file()})

    def _copies_in_the_build(self, commands: Sequence[CompileCommand]) -> Iterator[str]:
        """Yield the roots of the fork's copies that the build includes from, such as the one that CMake fetched."""
        for folder in {folder for command in commands for folder in command.folders} if self._directory else ():
            for library_dir in self._library_dirs:
                names = [
                    path.removeprefix(f"{library_dir}/") for path in self._library.blobs if path.startswith(library_dir)
                ]
                present = sum((self._directory / folder / name).is_file() for name in names if self._directory)
                root = folder.removesuffix(library_dir).rstrip("/")
                if names and present > len(names) / 2 and root not in ("", "."):
                    yield f"{root}/"

    def _unresolved(self) -> Iterator[str]:
        graph = IncludeGraph.of_all_branches(self.headers, self._library_dirs)
        for path in self._texts:
            lines = (line.directive for line in graph.includes(path) if not line.target)
            yield from (line.rest[1:-1] for line in lines if line.name in INCLUDES)


def _is_a_toolchains(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("stdio.h", "sycl.hpp", "sycl/sycl.hpp", "cuda_runtime.h"))


def _copies_of(library: Tree, files: Tree) -> tuple[str, ...]:
    """Return the folders in which the project keeps a copy of the fork, whose code does not count as a use."""
    counts = Counter(
        path[: at + 1]
        for path in files.blobs
        for at, character in enumerate(path)
        if character == "/" and path[at + 1 :] in library.blobs
    )
    return tuple(folder for folder, count in counts.items() if count > len(library.blobs) / 2)
