"""The settings of a run. Each field is a key of forksync.toml; docs/configuration.md describes them."""

import datetime
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from forksync.cxx.diff import nearest
from forksync.errors import ForksyncError

FORMAT_VERSION = 1


class Table(Struct, frozen=True, forbid_unknown_fields=True):
    """A TOML table in which an unknown key is an error."""


class Headers(Table, frozen=True):
    roots: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    first: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    apart: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    alone: Literal["suspects", "all", "none"] = "suspects"


class Api(Table, frozen=True):
    internal_namespaces: tuple[str, ...] = ("detail", "details", "impl", "internal")
    macro_prefixes: tuple[str, ...] = ()
    version_macros: tuple[str, ...] = ()
    annotations: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    stub_markers: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    """Macros and functions whose calls have no effect on a result, besides the `annotations`."""
    cooperative: tuple[str, ...] = ("atomic*", "__shfl*", "__sync*", "__threadfence*", "threadIdx*", "blockIdx*")
    """Globs of the builtins through which a device's threads tell themselves apart or work together."""
    host_only: tuple[str, ...] = ("throw", "fe[gs]etround", "malloc", "free", "rand", "exit", "abort", "cout", "cerr")
    """Globs of the names that no backend's device can use."""
    clang_macros: tuple[str, ...] = ()
    backend_macros: tuple[str, ...] = ()
    """Globs of macros that only the backend's builds define, besides the `defines` of its profiles."""
    backend_namespaces: tuple[str, ...] = ()
    """The namespaces of the backend's SDK, in which a newer release may have more names."""
    positive_macros: tuple[str, ...] = ()
    """Macros that are above zero wherever they are defined."""
    upstream_users: str = "upstream's users"


class Sdk(Table, frozen=True):
    wheels: tuple[str, ...] = ()
    include: tuple[str, ...] = ()


class Profile(Table, frozen=True):
    flags: tuple[str, ...] = ("-xc++", "-std=c++17")
    defines: tuple[str, ...] = ()
    sdk: str | None = None
    against: str | None = None
    """Makes this a backend profile: the fork under it is compared with base under the profile named here."""
    device: bool = False
    ignore_errors: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    precompile: tuple[str, ...] = ()
    compiler: Literal["clang", "gcc", "nvcc", "nvrtc"] = "clang"
    """The compiler whose macros and built-in headers the tree sees. libclang parses in every case."""
    builds_only: bool = False
    """Only asks whether the headers that compile so in base still do."""
    gpus: tuple[str, ...] = ()
    """Other values of `--cuda-gpu-arch`, each tried where a change lies in a branch that no profile takes."""

    @property
    def macros(self) -> dict[str, str]:
        """The macros that its flags and `defines` set, with their values."""
        settings = (*(flag[2:] for flag in self.flags if flag.startswith("-D")), *self.defines)
        return {name: value if sign else "1" for name, sign, value in (one.partition("=") for one in settings)}


class SeverityOverride(Table, frozen=True):
    level: Literal["error", "warning", "note", "off"]
    rule: str = "*"
    path: str = "*"
    profile: str = "*"
    origin: Literal["fork", "upstream"] = "fork"


class Waiver(Table, frozen=True):
    reason: str
    rule: str | None = None
    symbol: str | None = None
    path: str | None = None
    id: str | None = None
    owner: str | None = None
    expires: datetime.date | None = None


class MachineCodeSettings(Table, frozen=True):
    devices: tuple[Annotated[str, Meta(pattern=r"^\w[\w.-]*$")], ...] = ("bmg-g21",)
    options: str = ""
    environment: dict[Annotated[str, Meta(pattern=r"^IGC_\w+$")], str] = {}
    spill_ratio: Annotated[float, Meta(ge=1)] = 1.25
    spill_bytes: Annotated[int, Meta(ge=0)] = 256
    time_ratio: Annotated[float, Meta(ge=1)] = 1.75
    memory_ratio: Annotated[float, Meta(ge=1)] = 1.3
    build_gb: Annotated[float, Meta(gt=0)] = 2
    """The memory to set aside for a program that was never built here."""


class Downstream(Table, frozen=True):
    """A project that builds on the fork."""

    name: str
    source: str


class Config(Table, frozen=True):
    version: int = FORMAT_VERSION
    preset: str = "none"
    upstream: str | None = None
    upstream_url: str | None = None
    """Where upstream is published: what `init` writes when it is given no `--upstream`."""
    base: str | None = None
    baseline: str = "forksync-baseline.json"
    fail_on: Literal["error", "warning", "note", "never"] = "error"
    profiles: tuple[str, ...] = ("cxx",)
    backend_builds: tuple[str, ...] = ()
    """Backend profiles under which only the headers that a change edits are compiled."""
    headers: Headers = Headers()
    api: Api = Api()
    wrappers: dict[str, str] = {}
    equivalents: dict[str, str] = {}
    sdk: dict[str, Sdk] = {}
    profile: dict[str, Profile] = {}
    severity: tuple[SeverityOverride, ...] = ()
    waiver: tuple[Waiver, ...] = ()
    kernels: dict[str, Any] = {}
    merge: dict[str, Any] = {}
    verify: dict[str, Any] = {}
    machine_code: MachineCodeSettings = MachineCodeSettings()
    downstream: tuple[Downstream, ...] = ()
    witness_arguments: dict[str, tuple[str, ...]] = {}
    witness_types: tuple[str, ...] = ()

    @property
    def has_backend(self) -> bool:
        return any(profile.against for profile in self.profile.values())

    @property
    def backend_switches(self) -> list[str]:
        """The macros that every backend profile defines and no other profile does."""
        names = {name: {item.partition("=")[0] for item in self.profile[name].defines} for name in self.profiles}
        backends = [names.pop(name) for name in self.profiles if self.profile[name].against]
        return sorted(set.intersection(*backends).difference(*names.values())) if backends else []

    def has_every_backend(self, names: Sequence[str]) -> bool:
        """Whether a run of these profiles has the backend's. Without one, it cannot tell what they all skip."""
        backends = [name for name in self.profiles if self.profile[name].against]
        return bool(backends) and set(backends) <= set(names)

    def is_backend_macro(self, name: str) -> bool:
        """Whether only the backend's builds define it."""
        definers = [own for own in self.profile.values() if name in (item.partition("=")[0] for item in own.defines)]
        is_listed = any(fnmatchcase(name, glob) for glob in self.api.backend_macros)
        return is_listed or (bool(definers) and all(own.against for own in definers))

    def select_profiles(self, names: Sequence[str] = ()) -> tuple[str, ...]:
        """The named profiles, or the default ones, in the order of their definition."""
        for name in names or self.profiles:
            if name not in self.profile:
                raise ForksyncError(
                    f"There is no profile {name!r}.{suggestion(name, list(self.profile))} "
                    f"The profiles are: {', '.join(self.profile)}."
                )
        return tuple(name for name in self.profile if name in (names or self.profiles))


def suggestion(word: str, known: Sequence[str]) -> str:
    close = nearest(word, known)
    return f" Did you mean {close[0]!r}?" if close else ""
