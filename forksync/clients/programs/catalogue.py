"""Each client's flags, architecture and arguments, as its own tree's CMake build gives them."""

import posixpath
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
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
from forksync.trees.tree import Reading, has_header_suffix

GENERATED = ".build"
"""The folder, in a workspace, for the headers that CMake writes."""
# The runner chooses the target, and wants no warnings.
_NOT_PASSED_ON = re.compile(r"--generate-code|-gencode|-arch=|(-Xcompiler=)?-W(?![lap],)|-fsycl$|-fsycl-targets=")

_FOR_THE_DEVICE = re.compile(r"-f(no-)?(sycl|target|offload)-")
_PASSES_THE_NEXT_ON = re.compile(r"-X(s$|sycl-target-|spirv-translator)")


class Client(Struct, frozen=True):
    path: str
    flags: tuple[str, ...]
    arch: str = ""
    from_build: bool = False
    """Whether the flags come from the tree's build, and not from the config's defaults."""
    arguments: tuple[str, ...] = ()
    companions: tuple["Client", ...] = ()
    """The other sources that it must be linked with."""
    device_link_flags: tuple[str, ...] = ()
    """Those of its link's flags that shape a SYCL device's code."""
    targets: tuple[str, ...] = ()
    """CMake's targets that compile the source in this way."""
    is_one_of_several: bool = False
    """Whether the build compiles the source in other ways too."""

    @property
    def name(self) -> str:
        return self.targets[0] if self.is_one_of_several else self.path

    def is_built_like(self, other: "Client") -> bool:
        return (self.flags, self.device_link_flags) == (other.flags, other.device_link_flags)


class _TreeBuild(Struct, frozen=True):
    clients: dict[str, list[Client]] = {}
    """Each source, in all the ways in which the build compiles it."""
    generated: dict[str, str] = {}
    failure: str | None = None


class Catalogue:
    """Looks up each client's flags. It configures the build for an architecture only when a client needs that one."""

    def __init__(self, sources: ClientSources, configurer: Configurer | None, progress: Progress) -> None:
        self.sources, self._programs, self._progress = sources, sources.programs, progress
        has_build = configurer and sources.source.file("CMakeLists.txt") is not None
        self._configurer = configurer if shutil.which("cmake") and has_build else None
        self.of_source, self._build = once(self._of_source), once(self._cached_build)
        self.notes: set[str] = set()
        if has_build and not self._configurer:
            self.notes.add("cmake is not on PATH, so the clients got the config's flags and not their build's.")

    def generated(self, arch: str) -> Tree:
        files = self._build(arch).generated
        return Tree.of("generated headers", {f"{GENERATED}/{path}": text.encode() for path, text in files.items()})

    def is_left_out(self, client: Client) -> bool:
        """Whether the tree has a build that works, and that does not compile this source."""
        return not client.from_build and bool(self._build(client.arch).clients)

    def client(self, name: str) -> Client:
        """Look a client up by its `name`. The path of a source with several clients gives the first of them."""
        return self.of_source(name)[0] if name in self.sources.files.blobs else self.by_name[name]

    @cached_property
    def by_name(self) -> dict[str, Client]:
        """Every client. This configures the build for each architecture."""
        return {client.name: client for path in self.sources.paths for client in self.of_source(path)}

    def earlier_version(self, client: Client) -> Client | None:
        """Find what a client of a later version of the tree was in this one."""
        candidates = self.of_source(client.path) if client.path in self.sources.paths else []
        alike = (old for old in candidates if old.is_built_like(client) or set(old.targets) & set(client.targets))
        if found := max(alike, key=client.is_built_like, default=None):
            return found
        if len(candidates) == 1 and not client.is_one_of_several:
            return candidates[0]
        if candidates:
            return None
        moved = [old for old in self.by_name.values() if set(old.targets) & set(client.targets)]
        return moved[0] if len(moved) == 1 else None

    def _of_source(self, path: str) -> list[Client]:
        architectures = self._architectures(path)
        for arch in architectures:
            if clients := self._build(arch).clients.get(path):
                return self._in_order(clients)
            if not self._build(arch).clients:
                break
        folders = (*self.sources.include_dirs, posixpath.dirname(path) or ".")
        return [Client(path, (*self._programs.flags, *(f"-I{folder}" for folder in folders)), architectures[0])]

    def is_preferred(self, client: Client) -> bool:
        return any(fnmatchcase(target, glob) for target in client.targets for glob in self._programs.preferred)

    def _in_order(self, ways: Sequence[Client]) -> list[Client]:
        """Put a source's preferred clients first, and then always the one whose flags are least like those so far."""
        ordered = list(filter(self.is_preferred, ways)) or [ways[0]]
        while rest := [client for client in ways if client not in ordered]:
            ordered.append(max(rest, key=lambda one: min(len({*one.flags} ^ {*other.flags}) for other in ordered)))
        return ordered

    def _architectures(self, path: str) -> list[str]:
        """List the architectures to try: first one that the path names, then the one that the code names most often."""
        if not (patterns := self._programs.architectures):
            return [""]
        code = Header(self.sources.files.text(path)).code

        def evidence(arch: str) -> tuple[bool, int]:
            pattern = patterns[arch]
            return (bool(re.search(pattern, path)), len(re.findall(pattern, code))) if pattern else (False, 0)

        named = sorted((arch for arch in patterns if any(evidence(arch))), key=evidence, reverse=True)
        return list(dict.fromkeys([*named, *reversed(patterns)]))

    @cached_property
    def build_files(self) -> Tree:
        return self.sources.source.files(
            ["."], lambda path: path.endswith(("CMakeLists.txt", ".cmake")), Reading.LENIENT
        )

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
        clients: dict[str, list[Client]] = {}
        for target in sorted(targets.values(), key=lambda target: target.name):
            linked = tuple(_relative(word, folders) for word in _device_link_flags(target, targets))
            others = [_client_of(unit, folders, arch) for unit in _units(target, targets) if unit.source not in wanted]
            given = tuple(_relative(word, folders) for word in arguments.get(target.name, ()))
            for unit in (unit for unit in target.units if unit.source in wanted):
                client = replace(_client_of(unit, folders, arch), arguments=given, companions=tuple(others))
                client = replace(client, device_link_flags=linked, targets=(target.name,))
                clients.setdefault(unit.source, []).append(client)
        return _TreeBuild(_distinct(clients), dict(_generated_headers(configured.build)))


def _distinct(clients: Mapping[str, Sequence[Client]]) -> dict[str, list[Client]]:
    """Join the targets that compile a source alike. One that has several such sources adds each one's path."""
    ways: dict[str, list[Client]] = {}
    for path, of_targets in clients.items():
        firsts = [one for at, one in enumerate(of_targets) if not any(map(one.is_built_like, of_targets[:at]))]
        ways[path] = [
            replace(
                first,
                targets=tuple(other.targets[0] for other in of_targets if other.is_built_like(first)),
                is_one_of_several=len(firsts) > 1,
            )
            for first in firsts
        ]
    uses = Counter(client.name for clients in ways.values() for client in clients)
    for path, of_source in ways.items():
        for at, client in enumerate(of_source):
            if uses[client.name] > 1:
                of_source[at] = replace(client, targets=(f"{client.name}/{path}", *client.targets))
    return ways


def _device_link_flags(target: BuildTarget, targets: Mapping[str, BuildTarget]) -> Iterator[str]:
    """A library of objects has no link of its own, so it takes that of a target which uses it."""
    users = (other for other in targets.values() if target.name in other.dependencies and other.link_options)
    words = iter(target.link_options or next(users, target).link_options)
    for word in words:
        if _PASSES_THE_NEXT_ON.match(word):
            yield from (word, next(words, ""))
        elif _FOR_THE_DEVICE.match(word):
            yield word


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
