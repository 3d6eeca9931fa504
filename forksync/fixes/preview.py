"""Which findings can be fixed, as far as the text can tell."""

from collections.abc import Sequence

from forksync.compare import Comparer
from forksync.fixes.choice.causes import near_causes
from forksync.fixes.choice.places import DifferingPlaces
from forksync.fixes.editing import repair
from forksync.policy.finding import Finding
from forksync.trees import Tree


def fixable(
    comparer: Comparer, trees: tuple[Tree, Tree], wanted: Sequence[Finding], others: Sequence[Finding]
) -> list[str]:
    """Return the ids of the findings that a strategy or base's text can fix. `trees` are base and the fork."""
    divergence = DifferingPlaces.of(comparer.config, comparer.tools.reader, trees)
    broken = {(finding.path, finding.line) for finding in others if finding.rule == "backend_header_broken"}

    def is_fixable(finding: Finding) -> bool:
        if not divergence.is_editable(finding.path):
            return finding.path in divergence.base.headers.keys() - divergence.fork.headers.keys()
        if repair(divergence.site(finding.path), finding):
            return True
        places = near_causes(divergence, finding)
        is_new_code = all(not (place.region.old or place.has_includes) for place in places)
        return bool(places) and not (is_new_code and (finding.path, finding.line) in broken)

    return [finding.id for finding in wanted if is_fixable(finding)]
