"""The differences from base that a fix must leave as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from forksync.fixes.choice.causes import exact_causes
from forksync.fixes.choice.places import DifferingPlaces, FixPlace
from forksync.policy.finding import Finding, Status


@dataclass(frozen=True)
class Kept:
    intended: Mapping[FixPlace, str] = field(default_factory=dict)
    """The places of the unedited fork that are meant, each with the reason."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The names that the fork's own programs use without the backend, each with one such program."""
    earlier: DifferingPlaces | None = None
    """The places where the fork differed before the change. Set only with `--since`."""

    def places(self, divergence: DifferingPlaces) -> dict[FixPlace, str]:
        """Map each place that must stay, in this state of the fork, to the reason."""
        reasons = {now: reason for place, reason in self.intended.items() for now in divergence.successors(place)}
        return reasons | self.in_use(divergence)

    def in_use(self, divergence: DifferingPlaces) -> dict[FixPlace, str]:
        """Map each place that declares a new name which the fork's own programs use to the reason."""
        reasons = {}
        for place in divergence.all if self.names else ():
            for name in sorted(place.new.declared.keys() & self.names.keys()):
                if name not in divergence.base.names:
                    reasons[place] = f"{self.names[name]} uses `{name}` without the backend"
        return reasons


def intended_places(divergence: DifferingPlaces, findings: Sequence[Finding]) -> dict[FixPlace, str]:
    reasons = {}
    for finding in findings:
        why = "is waived" if finding.status is Status.WAIVED else "was taken early from upstream"
        for place in exact_causes(divergence, finding):
            reasons[place] = f"the edit at {place.path}:{place.line} {why} ({finding.id})"
    return reasons
