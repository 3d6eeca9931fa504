"""One round of edits: those that can be verified from the text alone, before a compiler checks the result."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forksync.cxx.directives import TOP
from forksync.fixes.choice.causes import causes
from forksync.fixes.choice.harmless import Harmless
from forksync.fixes.choice.kept import Kept
from forksync.fixes.choice.links import Links
from forksync.fixes.choice.places import DifferingPlaces, FixPlace
from forksync.fixes.editing import FixStep, edit, repair
from forksync.fixes.text.draft import Draft
from forksync.policy.finding import Finding

_NO_CAUSE = "no difference from base's text that could be put right was found to cause it"
_NOBODY_COMPILES = "the code at {} is new, and the backend does not compile it either"
_NO_GUARD = "no macro is defined by every backend profile and by no other, so no guard can keep {} for the backends"
_NO_STRATEGY = "no edit of {} gives upstream's users base's text and leaves the backend's as it is"


@dataclass(frozen=True)
class FixEdit:
    path: str
    step: FixStep
    owners: frozenset[str]
    """The ids of the findings that the edit is meant to fix."""
    names: frozenset[str] = frozenset()
    """The names that the edited place declares or lies in."""


@dataclass
class Round:
    files: dict[str, bytes] = field(default_factory=dict)
    edits: list[FixEdit] = field(default_factory=list)
    left: dict[str, str] = field(default_factory=dict)
    """Maps the id of each finding that could not be fixed to the reason."""


def for_findings(
    divergence: DifferingPlaces, findings: Sequence[Finding], kept: Kept, for_everybody: Collection[str] = ()
) -> Round:
    """Make one round of edits. Deleted headers and plain mistakes come first; the rest of such a header waits."""
    result, links, wanted = Round(), Links(divergence, kept), dict[str, list[FixPlace]]()
    others = [finding for finding in findings if not _repaired(divergence, finding, result)]
    for finding in others:
        found = causes(divergence, finding)
        places = links.closure([place for place in found if place not in links.staying] or found)
        if reason := links.why_it_stays(places):
            result.left[finding.id] = f"{reason}, and the two cannot be parted"
        elif result.files.keys().isdisjoint((finding.path, *(place.path for place in places))):
            wanted[finding.id] = places
    broken = (place for finding in others if finding.id in for_everybody for place in causes(divergence, finding))
    # The backend's parse may only lack an SDK's header that its compiler has.
    shared = [place for place in broken if place.region.old or not place.has_includes]
    return _with_edits(divergence, wanted, shared, result)


def for_the_rest(
    divergence: DifferingPlaces, kept: Kept, skipped: Collection[str], hopeless: Iterable[FixPlace], everything: bool
) -> Round:
    """Fix each difference that may change what a program does, and with `everything` the harmless additions too.

    What is `kept` stays, as do the wrappers and the `hopeless` places, which nobody can compile.
    """
    links, harmless, result = Links(divergence, kept), Harmless(divergence), Round()
    wanted: dict[str, list[FixPlace]] = {}
    in_use = kept.in_use(divergence)
    broken = {now for place in hopeless for now in divergence.successors(place)}
    for place in (place for place in divergence.all if place not in broken):
        name = f"{place.path}:{place.line}"
        # Without a backend there is no guard, so an addition could only be deleted.
        is_spared = place in harmless or not (place.region.old or place.new.around or divergence.config.has_backend)
        if name in skipped or (is_spared and not everything):
            continue
        if _provides_wrappers(divergence, place):
            if everything and _is_included_anyway(divergence, place):
                wanted[name] = [place]
            continue
        moved = divergence.moved_to(place)
        linked = [other for other in links.closure([place]) if not _provides_wrappers(divergence, other)]
        if moved or place in links.staying:
            if moved and everything:
                result.left[name] = f"its text has moved to {moved}, which upstream's users need for the wrappers"
            elif place in in_use and (everything or place.region.old):
                result.left[name] = links.staying[place]
        elif reason := links.why_it_stays(linked):
            result.left[name] = f"{reason}, and the two cannot be parted"
        else:
            wanted.setdefault(name, []).extend(linked)
    for path, includers in divergence.trees.shadowing.items():
        result.left[f"{path}:1"] = f"an `#include` in {includers[0]} now finds this header; rename or move it"
    return _with_edits(divergence, wanted, (), result)


def _provides_wrappers(divergence: DifferingPlaces, place: FixPlace) -> bool:
    if not place.region.old and not place.declared.isdisjoint(divergence.trees.projector.wrappers.by_name):
        return True
    targets = {divergence.graph.resolve(place.path, directive) for directive in place.new.directives}
    return not place.region.old and not divergence.homes.isdisjoint(targets)


def _is_included_anyway(divergence: DifferingPlaces, place: FixPlace) -> bool:
    """Whether the place only includes headers that an unconditional include above it has brought in already."""
    graph, header = divergence.graph, place.new.header
    outermost = header.guard[0] if header.guard else TOP
    above = (item for item in header.directives if item.line < place.line and item.within == outermost)
    roots = (path for item in above if (path := graph.resolve(place.path, item)))
    closures = (closure for root in roots if place.path not in (closure := graph.closure(root)))
    targets = {graph.resolve(place.path, item) for item in place.new.directives}
    return not place.declared and any(targets <= set(closure) for closure in closures)


def _repaired(divergence: DifferingPlaces, finding: Finding, result: Round) -> bool:
    path, owners = finding.path, frozenset([finding.id])
    if path in divergence.base.headers and path not in divergence.fork.headers:
        result.files[path] = divergence.site(path).base.data or b"\n"  # a unified diff cannot make an empty file
        result.edits.append(FixEdit(path, FixStep("restore"), owners))
        return True
    if not divergence.is_editable(path):
        return False
    site = divergence.site(path)
    if path in result.files:
        earlier = Draft.of(path, result.files[path])
        if len(earlier.lines) != len(site.fork.lines):  # the finding's line has moved
            return True
        site = replace(site, fork=earlier)
    if repaired := repair(site, finding):
        result.files[path] = repaired[0].data
        result.edits.append(FixEdit(path, repaired[1], owners))
    return bool(repaired)


def _with_edits(
    divergence: DifferingPlaces,
    wanted: Mapping[str, list[FixPlace]],
    for_everybody: Collection[FixPlace],
    result: Round,
) -> Round:
    """Add the edits for `wanted` to `result`. A finding is fixed in all of its places or in none."""
    result.left |= {name: _NO_CAUSE for name, places in wanted.items() if not places}
    owners: dict[FixPlace, set[str]] = {}
    for name, places in wanted.items():
        if name not in result.left:
            for place in places:
                owners.setdefault(place, set()).add(name)
    files, edits, failed = {}, [], dict[str, str]()
    for path in sorted({place.path for place in owners}):
        places = [place for place in owners if place.path == path]
        shared = [place.region for place in for_everybody if place.path == path]
        draft, steps = edit(divergence.site(path), [place.region for place in places], shared)
        files[path] = draft.data
        for place in places:
            if step := steps.get(place.region):
                edits.append(FixEdit(path, step, frozenset(owners[place]), place.subjects))
            else:
                lacks_a_guard = divergence.config.has_backend and not divergence.audiences.switch
                reason = _NOBODY_COMPILES if place in for_everybody else _NO_GUARD if lacks_a_guard else _NO_STRATEGY
                failed |= dict.fromkeys(owners[place], reason.format(f"{path}:{place.line}"))
    result.left |= failed
    if failed:
        return _with_edits(divergence, wanted, for_everybody, result)
    result.files |= files
    result.edits += edits
    return result
