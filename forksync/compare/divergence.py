"""What a comparison gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from forksync.api.model.coverage import Coverage, DropIn, Parity
from forksync.policy.finding import Finding
from forksync.policy.threeway import TextEdit


@dataclass(frozen=True)
class Divergence:
    findings: tuple[Finding, ...]
    coverage: Mapping[str, Coverage] = field(default_factory=dict)
    parity: Mapping[str, tuple[Parity, ...]] = field(default_factory=dict)
    drop_in: DropIn | None = None
    edits: tuple[TextEdit, ...] = ()
