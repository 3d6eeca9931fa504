"""What a run reports."""

from dataclasses import dataclass
from enum import StrEnum

GAPS = ("backend_api_missing", "backend_not_ported")
"""The rules for what the backend lacks of upstream's."""


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"

    @property
    def rank(self) -> int:
        """The severity as a number for sorting, with 0 for the worst."""
        return ("error", "warning", "note").index(self.value)


class Origin(StrEnum):
    FORK = "fork"
    UPSTREAM = "upstream"
    BOTH = "both"


class Status(StrEnum):
    NEW = "new"
    EXISTING = "existing"
    BASELINED = "baselined"
    WAIVED = "waived"


class Category(StrEnum):
    LEAKED = "leaked"
    BACKEND = "backend-specific"
    LAG = "lag"
    TAKEN_EARLY = "taken-early"
    COLLISION = "collision"
    POLICY = "policy"


@dataclass(frozen=True)
class Witness:
    """A client program that compiles against base and not against the fork."""

    program: str
    profile: str
    error: str


@dataclass(frozen=True)
class DownstreamUse:
    """A line of another project that uses what a change breaks."""

    name: str
    path: str
    line: int
    doubtful: bool = False
    """True if the line may name something else, or may still fit the changed declaration."""
    error: str = ""
    """What the compiler says of the line after the change, if anything."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    id: str
    """An id that survives moved lines and reformatting, and changes when the difference itself does."""
    rule: str
    severity: Severity
    origin: Origin = Origin.FORK
    status: Status = Status.NEW
    category: Category = Category.LEAKED
    symbol: str
    path: str
    line: int
    profiles: tuple[str, ...] = ()
    message: str
    before: str = ""
    after: str = ""
    commit: str | None = None
    mend: str = ""
    impact: Severity | None = None
    """For lag and changes taken early, which are notes: the severity that the change would have as divergence."""
    include_chain: tuple[str, ...] = ()
    affected: tuple[str, ...] = ()
    """The headers that a build fault takes down, or the symbols that one finding stands for."""
    waiver: str | None = None
    """The reason given by the waiver that covers it."""
    proof: str | None = None
    """`proved` or `unproved`, for errors."""
    witness: Witness | None = None
    evidence: str = ""
    """With `--verify`, what became of the clients that reach this finding."""
    downstream: tuple[DownstreamUse, ...] = ()
    fixable: bool = False
    """For a new error or warning: whether `forksync fix` has an edit for it."""
    suggestion: str = ""
    """The name that was probably meant."""
    subject: str = ""
    """Identifies what the finding is about, whatever happened to it."""
    marks: tuple[str, ...] = ()
    """One digest for each separate thing that is wrong with the subject. A finding is new if any of them is."""
    blame: tuple[tuple[str, int, int], ...] = ()
    """The fork's lines that cause it, as (path, first line, last line)."""


def is_leaked(finding: Finding) -> bool:
    """Tells whether the fork caused the finding and upstream's users see it."""
    return finding.category in (Category.LEAKED, Category.COLLISION) and finding.origin is not Origin.UPSTREAM


def order(finding: Finding) -> tuple[object, ...]:
    """The sort key of reports: worst first, what NVIDIA users meet before the rest, then by place."""
    return (
        finding.severity.rank,
        finding.impact.rank if finding.impact else -1,
        finding.category is Category.BACKEND,
        not finding.include_chain,
        finding.path,
        finding.line,
        finding.rule,
        finding.id,
    )
