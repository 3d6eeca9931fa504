"""What a comparison gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from forksync.api.model.coverage import Coverage, DropIn, Parity
from forksync.policy.finding import Finding
from forksync.policy.threeway import TextEdit
from forksync.trees import Tree


@dataclass(frozen=True)
class Divergence:
    findings: tuple[Finding, ...]
    coverage: Mapping[str, Coverage] = field(default_factory=dict)
    parity: Mapping[str, tuple[Parity, ...]] = field(default_factory=dict)
    drop_in: DropIn | None = None
    edits: tuple[TextEdit, ...] = ()
    unsound: tuple[str, ...] = ()
    """The wrappers whose definitions are not equivalent to their builtins."""
    unmapped: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Maps a header to the wrappers whose names mean, or may mean, something else in it."""
    hidden_entries: tuple[str, ...] = ()
    """The fork's own headers that upstream's users reach through a macro's include, or in place of an SDK's."""


class Counted(Enum):
    """Which breaks of the API count, in a comparison of two versions of the fork."""

    OWN = auto()
    """Those of what the fork added itself. The comparison with base reports the others."""
    OWN_AND_UNJUDGED = auto()
    """Between two releases, also those in headers that the comparison with base cannot compile."""
    ALL = auto()


@dataclass(frozen=True)
class ForkState:
    """The fork at one commit."""

    base: Tree
    fork: Tree
    divergence: Divergence
