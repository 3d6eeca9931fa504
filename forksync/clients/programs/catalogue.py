"""Each client's flags, architecture and arguments, as its own tree's CMake build gives them."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync import cache
from forksync.clients.programs.sources import ClientSources
from forksync.cxx.directives import Header
from forksync.files import decode
from forksync.lazy import cached_property
from forksync.progress import Progress
from forksync.run.compile.configure import BuildTarget, CompiledSource, Configured, Configurer, export, whole_tree
from forksync.threads import once
from forksync.trees import Tree
from forksync.trees.tree import has_header_suffix

GENERATED = ".build"
"""The folder, in a workspace, for the headers that CMake writes."""
# The runner chooses the target, and wants no warnings.
_NOT_PASSED_ON = re.compile(r"--generate-code|-gencode|-arch=|(-Xcompiler=)?-W(?![lap],)|-fsycl$|-fsycl-targets=")


class Client(Struct, frozen=True):
    path: str
    flags: tuple[str, ...]
    arch: str = ""
    from_build: bool = False
    """Whether the flags come from the tree's build, and not from the config's defaults."""
    arguments: tuple[str, ...] = ()
    companions: tuple["Client", ...] = ()
    """The other sources that it must be linked with."""


class _TreeBuild(Struct, frozen=True):
    clients: dict[str, Client] = {}
    generated: dict[str, str] = {}
    failure: str | None = None


class Catalogue:
    """Looks up each client's flags. It configures the build for an architecture only when a client needs that one."""

    def __init__(self, sources: ClientSources, configurer: Configurer | None, progress: Progress) -> None:
        self.sources, self._programs, self._progress = sources, sources.programs, progress
        has_build = configurer and sources.source.file("CMakeLists.txt") is not None
        self._configurer = configurer if shutil.which("cmake") and has_build else None
        self.client, self._build = once(self._client), once(self._cached_build)
        self.notes: set[str] = set()
        if has_build and not self._configurer:
            self.notes.add("cmake is not on PATH, so the clients got the config's flags and not their build's.")

    def generated(self, arch: str) -> Tree:
        files = self._build(arch).generated
        return Tree.of("generated headers", {f"{GENERATED}/{path}": text.encode() for path, text in files.items()})

    def is_left_out(self, client: Client) -> bool:
        """Whether the tree has a build that works, and that does not compile this source."""
        return not client.from_build and bool(self._build(client.arch).clients)

    def _client(self, path: str) -> Client:
        architectures = self._architectures(path)
        for arch in architectures:
            if client := self._build(arch).clients.get(path):
                return client
            if not self._build(arch).clients:
                break
        folders = (*self.sources.include_dirs, posixpath.dirname(path) or ".")
        return Client(path, (*self._programs.flags, *(f"-I{folder}" for folder in folders)), architectures[0])

    def _architectures(self, path: str) -> list[str]:
        """List the architectures to try: first one that the path names, then the one that the code names most often."""
        patterns, code = self._programs.architectures, Header(self.sources.files.text(path)).code

        def evidence(arch: str) -> tuple[bool, int]:
            pattern = patterns[arch]
            return (bool(re.search(pattern, path)), len(re.findall(pattern, code))) if pattern else (False, 0)

        named = sorted((arch for arch in patterns if any(evidence(arch))), key=evidence, reverse=True)
        return list(dict.fromkeys([*named, *reversed(patterns)])) or [""]

    @cached_property
    def _tree(self) -> Tree:
        return whole_tree(self.sources.source)

    def _cached_build(self, arch: str) -> _TreeBuild:
        configurer = self._configurer
        if configurer is None:
            return _TreeBuild()
        options = [option.replace("{arch}", arch.removeprefix("sm_")) for option in self._programs.cmake]
        settings = (configurer.toolchain.identity, dict(configurer.dummies), options, arch, self.sources.paths)
        key = cache.digest("client flags", cache.code_digest(__name__), settings, self._tree.digest)
        if (build := cache.load(key, _TreeBuild)) is None:
            self._progress(f"Reading the build of {self.sources.source.label}" + (f" for {arch}" if arch else ""))
            with cache.scratch() as scratch:
                root = export(self._tree, scratch.resolve() / "tree")
                build = self._read(configurer.configure(root, root.with_name("build"), options), root, arch)
            if not build.failure:
                cache.store(key, build)
        if build.failure:
            label = self.sources.source.label
            self.notes.add(f"CMake cannot configure {label}, so its clients got the config's flags: {build.failure}")
        return build

    def _read(self, configured: Configured, root: Path, arch: str) -> _TreeBuild:
        if not configured.succeeded:
            return _TreeBuild(failure=configured.error()[2].replace(f"{root}/", ""))
        targets, wanted = configured.targets(), set(self.sources.paths)
        arguments = configured.test_arguments(list(targets.values()))
        folders = {str(root): ".", str(configured.build): GENERATED}
        clients: dict[str, Client] = {}
        for target in targets.values():
            others = [_client_of(unit, folders, arch) for unit in _units(target, targets) if unit.source not in wanted]
            given = tuple(_relative(word, folders) for word in arguments.get(target.name, ()))
            for unit in (unit for unit in target.units if unit.source in wanted):
                client = replace(_client_of(unit, folders, arch), arguments=given, companions=tuple(others))
                clients.setdefault(unit.source, client)
        return _TreeBuild(clients, dict(_generated_headers(configured.build)))


def _units(target: BuildTarget, targets: Mapping[str, BuildTarget]) -> Iterator[CompiledSource]:
    """Yield the target's sources, and those of the object libraries that it links."""
    yield from target.units
    for name in target.dependencies:
        if targets[name].kind == "OBJECT_LIBRARY":
            yield from targets[name].units


def _client_of(unit: CompiledSource, folders: Mapping[str, str], arch: str) -> Client:
    """Make a client from a source of the build. Include folders outside the tree are dropped: forksync finds those."""
    includes = (_relative(folder, folders) for folder in unit.includes)
    flags = [_relative(word, folders) for word in unit.options if not _NOT_PASSED_ON.match(word)]
    flags += [f"-D{_relative(define, folders)}" for define in unit.defines]
    flags += [f"-I{posixpath.normpath(folder)}" for folder in includes if not folder.startswith("/")]
    return Client(unit.source, tuple(flags), arch, from_build=True)


def _relative(word: str, folders: Mapping[str, str]) -> str:
    for real, shown in folders.items():
        word = word.replace(real, shown)
    return word


def _generated_headers(build: Path) -> Iterator[tuple[str, str]]:
    for file in sorted(build.rglob("*")):
        if has_header_suffix(file.name) and file.is_file() and "CMakeFiles" not in file.parts:
            yield file.relative_to(build).as_posix(), decode(file.read_bytes())
