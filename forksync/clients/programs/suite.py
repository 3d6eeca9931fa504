"""One tree's clients, with all that is needed to compile them against any version of the library."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from forksync.clients.programs.catalogue import Catalogue, Client
from forksync.clients.programs.dependencies import Dependencies, Found
from forksync.clients.programs.libclang import ProgramReader, ReadRequest
from forksync.clients.programs.sources import ClientSources
from forksync.clients.results import ClientResult
from forksync.clients.settings import Programs, VerifySettings, load_settings
from forksync.compare.tools import Tools
from forksync.run.compile.configure import Configurer
from forksync.run.compile.workspace import Workspace
from forksync.run.targets import Target
from forksync.run.toolchains.find import MissingToolchain, Toolchain, find_toolchain
from forksync.threads import once
from forksync.trees import Source, Tree


class Session:
    """What the clients of one run share."""

    def __init__(self, tools: Tools, scratch: Path, tell: Callable[[ClientResult], None] = lambda result: None) -> None:
        """`tell` is given each result as soon as it is known."""
        self.tell = tell
        config, progress = tools.compilers.config, tools.compilers.progress
        self.tools, self.config, self.jobs, self.progress = tools, config, tools.cores.count, progress
        self.settings: VerifySettings = load_settings(config)
        self.include_dirs = config.headers.include_dirs or config.headers.roots
        self._scratch, self._numbers = scratch.resolve(), itertools.count()
        self.dependencies = Dependencies(self.settings, self.new_folder(), progress)
        self.compiler = once(self._compiler)

    def new_folder(self) -> Path:
        folder = self._scratch / str(next(self._numbers))
        folder.mkdir()
        return folder

    def _compiler(self, target: Target) -> "FoundCompiler":
        try:
            toolchain = find_toolchain(target)
        except MissingToolchain as missing:
            return FoundCompiler(None, None, str(missing))
        return FoundCompiler(toolchain, Configurer(toolchain, self.settings.fetched, self.settings.build_timeout))


@dataclass(frozen=True)
class FoundCompiler:
    toolchain: Toolchain | None
    configurer: Configurer | None
    missing: str = ""
    """Advice for the user if no compiler was found."""


class ClientSuite:
    def __init__(self, session: Session, source: Source, library: Tree, programs: Programs, target: Target) -> None:
        self.session, self.compiler = session, session.compiler(target)
        self.sources = ClientSources(source, library, session.include_dirs, programs)
        self.catalogue = Catalogue(self.sources, self.compiler.configurer, session.progress)
        profile, limit = programs.profile or session.config.profiles[0], session.settings.build_timeout
        self.reader = ProgramReader(session.tools.compilers, session.tools.cores, profile, limit)
        self._for_libclang = once(self.reader.readable)
        self._workspace, self._shared = once(self._lay_out), dict[tuple[str, str], Workspace]()

    def workspace(self, client: Client, library: Tree) -> Workspace:
        return self._workspace(client.arch, library)

    def needs(self, client: Client, toolchain: Toolchain | None) -> list[Found]:
        return list(self.session.dependencies.of(self.sources, client.path, toolchain))

    def request(self, client: Client, library: Tree, *, follow: bool) -> ReadRequest:
        folders = [found.include for found in self.needs(client, None) if found.include]
        return ReadRequest(client, self.workspace(client, self._for_libclang(library)), follow, folders)

    def _lay_out(self, arch: str, library: Tree) -> Workspace:
        generated = self.catalogue.generated(arch)
        workspace = Workspace(self.session.new_folder(), self.sources.files, generated, library)
        return self._shared.setdefault((generated.digest, library.digest), workspace)


def upstream_suite(session: Session, base: Source, library: Tree) -> ClientSuite:
    return ClientSuite(session, base, library, session.settings.upstream, Target.CUDA)


def fork_suite(session: Session, fork: Source, library: Tree) -> ClientSuite:
    return ClientSuite(session, fork, library, session.settings.fork, Target.SYCL_INTEL_GPU)
