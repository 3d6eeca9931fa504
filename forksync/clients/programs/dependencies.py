"""Libraries that some clients need besides the fork, such as a test framework."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from forksync.clients.programs.sources import ClientSources
from forksync.clients.settings import Dependency, VerifySettings
from forksync.config import Sdk
from forksync.errors import ForksyncError
from forksync.parse.sdk import sdk_folders
from forksync.progress import Progress
from forksync.run.process import execute
from forksync.run.toolchains.find import Toolchain
from forksync.run.toolchains.install import install_library
from forksync.threads import once


@dataclass(frozen=True)
class Found:
    include: Path | None = None
    """The folder to add, or None if the compiler already finds the header or it cannot be fetched."""
    link_flags: tuple[str, ...] = ()
    failure: str | None = None


class Dependencies:
    def __init__(self, settings: VerifySettings, scratch: Path, progress: Progress) -> None:
        self._listed, self._scratch, self._progress = settings.dependency, scratch, progress
        self._find = once(self._locate)

    def of(self, sources: ClientSources, client: str, toolchain: Toolchain | None) -> Iterator[Found]:
        """Locate each dependency that the client may include. `toolchain` is None for libclang."""
        return (self._find(needed, toolchain) for needed in self._listed if sources.may_include(client, needed.header))

    def _locate(self, needed: Dependency, toolchain: Toolchain | None) -> Found:
        libraries = tuple(f"-l{name}" for name in needed.libraries)
        if self._is_installed(needed.header, toolchain):
            return Found(link_flags=libraries)
        try:
            if needed.wheel:
                return Found(sdk_folders(needed.header, Sdk(wheels=(needed.wheel,)), self._progress)[0], libraries)
            if needed.conda:
                prefix = install_library(needed.conda, self._progress)
                search = (f"-L{prefix}/lib", f"-Xlinker=-rpath={prefix}/lib", "-Xlinker=--allow-shlib-undefined")
                return Found(prefix / "include", (*search, *libraries))
        except ForksyncError as error:
            return Found(failure=f"it needs {needed.header}, which is not installed and could not be had: {error}")
        return Found()

    def _is_installed(self, header: str, toolchain: Toolchain | None) -> bool:
        if toolchain is None:
            return Path("/usr/include", header).is_file()
        source = self._scratch / f"has-{toolchain.target}-{header.replace('/', '-')}.cpp"
        source.write_text(f"#if !__has_include(<{header}>)\n#error\n#endif\n")
        host = [f"-ccbin={toolchain.host_compiler}"] if toolchain.host_compiler else []
        return execute([toolchain.compiler, *host, "-E", source], limit=120, env=toolchain.environment).status == 0
