"""The `[verify]` table of a config. docs/verifying.md describes every key."""

import re
from typing import Annotated

from msgspec import Meta, field

from forksync.config import CONFIG_NAME, Config, convert
from forksync.config.model import Table
from forksync.errors import ForksyncError

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(gt=0)]


class Programs(Table, frozen=True):
    """One tree's examples and tests."""

    sources: tuple[str, ...] = ()
    """Globs for the programs' sources. Where several clients would do, one that an earlier glob matches is taken."""
    preferred: tuple[str, ...] = ()
    """Globs of CMake targets. Of the ways in which a source is compiled, these are tried and chosen first."""
    gcc_host: bool = False
    """Whether GCC compiles the host code of one of a change's clients too."""
    profile: str | None = None
    """The profile under which libclang reads them."""
    cmake: tuple[str, ...] = ()
    """Options for the tree's own build, which gives each client its flags. `{arch}` stands for 90a and the like."""
    flags: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    """These and `flags` are used for a client that the build does not name, or if the build cannot be configured."""
    architectures: dict[Annotated[str, Meta(pattern=r"^sm_\d+[af]?$")], str] = field(default_factory=dict)
    """Maps each architecture to a pattern for the names that need it. The last is for clients that match none."""


class Dependency(Table, frozen=True):
    """A library that some clients need, and that is fetched if the compiler lacks it."""

    header: str
    wheel: str | None = None
    conda: str | None = None
    libraries: tuple[str, ...] = ()


class Consumer(Table, frozen=True):
    """A CMake project that uses the library."""

    options: tuple[str, ...] = ()
    package: str | None = None
    """If set, the library is installed and found by this name with `find_package`. Otherwise it is a subdirectory."""


class VerifySettings(Table, frozen=True):
    upstream: Programs = Programs()
    fork: Programs = Programs()
    max_clients: Count = 10
    index_limit: Count = 32
    build_timeout: Seconds = 1800
    timeout: Seconds = 300
    timing_lines: str = ""
    dependency: tuple[Dependency, ...] = ()
    fetched: dict[str, tuple[str, ...]] = field(default_factory=dict)
    consumer: dict[str, Consumer] = field(default_factory=dict)
    python: tuple[str, ...] = ()


def load_settings(config: Config) -> VerifySettings:
    where = f"[verify] in {CONFIG_NAME}"
    settings = convert(config.verify, VerifySettings, where)
    for programs in (settings.upstream, settings.fork):
        config.select_profiles([programs.profile] if programs.profile else ())
    for pattern in (settings.timing_lines, *settings.upstream.architectures.values()):
        try:
            re.compile(pattern)
        except re.error as error:
            raise ForksyncError(f"{where}: {pattern!r} is not a regular expression ({error}).") from error
    return settings
