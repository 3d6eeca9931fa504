"""The outcome of `verify`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from forksync.files import read_text
from forksync.policy.machine_code import BuildCosts, KernelRow, ProgramCode
from forksync.policy.result import TreeInfo
from forksync.run.stored import StoredFormat


class ClientStatus(StrEnum):
    BROKEN = "broken"
    REGRESSED = "regressed"
    """One of the fork's own, with a kernel that spills more than before the change."""
    DIFFERS = "differs"
    NOT_RUN = "not-run"
    BROKEN_IN_BASE = "broken-in-base"
    CHANGED = "changed"
    """One of the fork's own, with other machine code than before the change."""
    COMPILES = "compiles"
    """The client compiles, but its code was not compared."""
    IDENTICAL = "identical"


class ClientKind(StrEnum):
    UPSTREAM = "upstream"
    FORK = "fork"
    CMAKE = "cmake"
    PYTHON = "python"


class Cause(Struct, frozen=True, kw_only=True):
    """A line of the fork that breaks a client, or that makes its code differ."""

    path: str
    line: int
    symbol: str = ""
    message: str = ""
    key: str = ""
    """Tells this cause from others in the same file and symbol, whatever its line and whichever client meets it."""
    breaks: bool = True
    """False if the client still builds and only behaves differently."""


class ClientResult(Struct, frozen=True, kw_only=True):
    client: str
    source: str = ""
    """Set only if `client` names a CMake target."""
    kind: ClientKind = ClientKind.UPSTREAM
    variant: str = ""
    """The architecture, the SYCL target, or the way in which a consumer uses the library."""
    status: ClientStatus
    reason: str = ""
    existing: bool = False
    """Whether the client had this result before the change. Set only with `--since`."""
    accepted: bool = False
    """Whether the baseline or a waiver accepts each cause of its failure."""
    incomplete: bool = False
    """Whether a fault or a missing tool of this machine kept the client from being judged in full."""
    causes: tuple[Cause, ...] = ()
    kernels: int = 0
    differing_kernels: tuple[str, ...] = ()
    differing_host: tuple[str, ...] = ()
    """The host functions whose code differs."""
    through_wrappers: tuple[str, ...] = ()
    """The kernels whose code differs only until the wrappers are mapped back."""
    machine_code: tuple[KernelRow, ...] = ()
    build: BuildCosts | None = None
    no_machine_code: str = ""
    """Why the fork's own client was only compiled."""
    ran: bool = False
    output: str = ""
    cached: bool = False
    """Whether the result came from the cache, with nothing compiled."""

    @property
    def fails(self) -> bool:
        is_a_failure = self.status in (ClientStatus.BROKEN, ClientStatus.REGRESSED, ClientStatus.DIFFERS)
        return is_a_failure and not (self.existing or self.accepted)

    @property
    def code(self) -> ProgramCode:
        return ProgramCode(self.client, self.machine_code, self.build, self.no_machine_code)


class ChangedCode(Struct, frozen=True, kw_only=True):
    """A declaration that the fork changes, and the judged clients that reach it."""

    path: str
    line: int
    symbol: str
    clients: tuple[str, ...] = ()
    reason: str = ""
    """Why `clients` is empty."""


class VerifyReport(Struct, frozen=True, kw_only=True):
    results: tuple[ClientResult, ...] = ()
    reached: tuple[ChangedCode, ...] = ()
    unreached: tuple[ChangedCode, ...] = ()
    trees: dict[str, TreeInfo] = {}
    tools: tuple[str, ...] = ()
    lacks_a_compiler: bool = False
    """Whether libclang was used because a real compiler is missing."""
    shard: str | None = None
    notes: tuple[str, ...] = ()
    unfinished: str = ""
    """Why some clients have no result."""

    @property
    def exit_status(self) -> int:
        if any(result.fails for result in self.results):
            return 1
        return 2 if self.unfinished or any(result.incomplete for result in self.results) else 0

    @property
    def passed(self) -> bool:
        return self.exit_status == 0


def with_failures_of(strict: VerifyReport, report: VerifyReport) -> VerifyReport:
    """Add what fails, or cannot be judged, only in `strict`, the same change under the merge base's settings."""
    results = {(result.client, result.variant): result for result in report.results}
    failing = {key for key, result in results.items() if result.fails}
    more = {(result.client, result.variant): result for result in strict.results if result.fails or result.incomplete}
    more = {key: result for key, result in more.items() if key not in failing}
    if not more:
        return report
    note = "The merge base's settings count too: this change's edit of them takes effect once it is merged."
    return replace(report, results=tuple((results | more).values()), notes=(*report.notes, note))


def by_cause(results: Iterable[ClientResult]) -> list[tuple[Cause, list[ClientResult]]]:
    groups: dict[tuple[str, str, str, bool], tuple[Cause, list[ClientResult]]] = {}
    for result in results:
        for cause in result.causes:
            groups.setdefault((cause.path, cause.symbol, cause.key, cause.breaks), (cause, []))[1].append(result)
    return list(groups.values())


class _StoredTree(Struct, frozen=True):
    digest: str
    commit: str | None = None
    headers: int = 0
    dirty: bool = False


class StoredReport(Struct, frozen=True, kw_only=True):
    """What is read back of `verify`'s JSON."""

    results: tuple[ClientResult, ...]
    trees: dict[str, _StoredTree] = {}
    reached: tuple[ChangedCode, ...] = ()
    unreached: tuple[ChangedCode, ...] = ()
    tools: tuple[str, ...] = ()
    lacks_a_compiler: bool = False
    shard: str | None = None
    notes: tuple[str, ...] = ()
    unfinished: str = ""


def read_report(path: Path) -> StoredReport:
    advice = "Give a file that `forksync verify --format json` wrote."
    return StoredFormat(StoredReport, "schema", 1, advice).parse(read_text(path), str(path))
