"""From a finding to the places that cause it."""

import re
from collections.abc import Iterator

from forksync.cxx.declarators import Declares
from forksync.cxx.directives import BRANCHES, Header
from forksync.cxx.outline import outline_of
from forksync.cxx.tokens import words
from forksync.fixes.choice.places import DifferingPlaces, FixPlace, bare_name
from forksync.fixes.text.regions import Region
from forksync.policy.finding import Finding

# These would stay as they are if upstream's users no longer reached their header.
_ABOUT_THE_HEADER = ("guard_unknown", "header_not_compared")


def causes(divergence: DifferingPlaces, finding: Finding) -> list[FixPlace]:
    """Return the places that most likely cause the finding. Once they are fixed, a new call gives the next best."""
    return near_causes(divergence, finding) or next(filter(None, _far(divergence, finding)), [])


def near_causes(divergence: DifferingPlaces, finding: Finding) -> list[FixPlace]:
    """Return the likeliest causes that can be found without reading headers that the finding does not name."""
    return next(filter(None, _near(divergence, finding)), [])


def exact_causes(divergence: DifferingPlaces, finding: Finding) -> list[FixPlace]:
    """Return the places on the finding's own lines, or else those that declare its symbol."""
    name, paths = bare_name(finding.symbol), dict.fromkeys((finding.path, *(path for path, _, _ in finding.blame)))
    places = [place for path in paths for place in divergence.places(path)]
    spans = finding.blame or (() if is_a_removal(finding) else ((finding.path, finding.line, finding.line),))
    on_its_lines = [
        place
        for place in places
        if any(
            place.path == path and place.lies_in(_governed(place.new.header, first, last))
            for path, first, last in spans
        )
    ]
    named = [place for place in places if name in place.declared]
    return on_its_lines or [place for place in named if finding.line in place.region.old] or named


def _governed(header: Header, first: int, last: int) -> range:
    """Return the lines from `first` to `last`, extended to the `#endif` if a branch starts on `first`."""
    opens = (index for index, item in enumerate(header.directives) if item.line == first and item.name in BRANCHES)
    ends = (header.directives[later].line for index in opens for later in header.rest_of_chain(index))
    return range(first, max(last, *ends, first) + 1)


def is_a_removal(finding: Finding) -> bool:
    return bool(finding.before) and not finding.after


def quoted_names(finding: Finding) -> frozenset[str]:
    """Return the names quoted in the message. They are only a hint, but an undeclared name appears nowhere else."""
    return frozenset(words(" ".join(re.findall(r"[`']([^`']+)[`']", finding.message))))


def _near(divergence: DifferingPlaces, finding: Finding) -> Iterator[list[FixPlace]]:
    own_headers = [path for path in paths_of(finding) if path not in divergence.base.headers]
    yield from (_includes_of(divergence, path) for path in own_headers[-1:] if finding.rule not in _ABOUT_THE_HEADER)
    yield from (_in_a_home(divergence, path, finding) for path in own_headers if path in divergence.homes)
    yield _unpaired(divergence.places(finding.path)) if finding.rule == "header_broken" else []
    yield exact_causes(divergence, finding)
    places, names = divergence.places(finding.path), quoted_names(finding) | {bare_name(finding.symbol)}
    yield [place for place in places if not names.isdisjoint(place.declared)]
    yield from ([place for place in places if place.lies_in(lines)] for lines in _around(divergence, finding)[:1])
    if finding.include_chain or finding.symbol.endswith(finding.path.rpartition("/")[2]):
        yield [place for place in places if place.has_includes]


def _far(divergence: DifferingPlaces, finding: Finding) -> Iterator[list[FixPlace]]:
    if finding.rule in _ABOUT_THE_HEADER:
        return
    places, header = divergence.places(finding.path), divergence.fork.headers.get(finding.path)
    own_text = f"{finding.before} {finding.after} {header.line(finding.line) if header else ''}"
    for names in (quoted_names(finding) | {bare_name(finding.symbol)}, frozenset(words(own_text))):
        yield [place for place in divergence.everywhere(names) if not names.isdisjoint(place.declared)]
    yield from ([place for place in places if place.lies_in(lines)] for lines in _around(divergence, finding)[1:])
    yield [place for path in finding.include_chain for place in divergence.places(path) if place.has_includes]
    yield places
    yield [place for path in (*finding.include_chain, *finding.affected[:1]) for place in divergence.places(path)]


def _unpaired(places: list[FixPlace]) -> list[FixPlace]:
    """Return the places that unbalance the braces, since a lost brace causes an error far from where it was."""
    return [place for place in places if place.extra_braces] if sum(place.extra_braces for place in places) else []


def _around(divergence: DifferingPlaces, finding: Finding) -> list[range]:
    """Return the line ranges of the declarations around the finding, innermost first."""
    header = divergence.fork.headers.get(finding.path)
    if header is None or is_a_removal(finding):
        return []
    node = outline_of(header).at(header.span_of(finding.line)[1] - 1)
    return [
        outline_of(header).lines(outer)
        for outer in (node.ancestry() if node else ())
        if outer.kind is not Declares.NAMESPACE
    ]


def paths_of(finding: Finding) -> list[str]:
    return list(dict.fromkeys((*finding.include_chain, *(path for path, _, _ in finding.blame), finding.path)))


def _includes_of(divergence: DifferingPlaces, own_header: str) -> list[FixPlace]:
    """The includes by which base's headers lead upstream's users to one of the fork's own."""
    graph, base = divergence.graph, divergence.base.headers
    entries, pending = {own_header}, [own_header]
    while pending:
        includers = {*divergence.fork.graph.included_by.get(pending.pop(), ())} - entries - base.keys()
        found = [path for path in includers if any(include.target in entries for include in graph.includes(path))]
        entries.update(found)
        pending += found
    entries -= divergence.homes
    includers = {path for entry in entries for path in divergence.fork.graph.included_by.get(entry, ()) if path in base}
    return [
        place
        for path in sorted(includers)
        for place in divergence.places(path)
        if any(
            include.target in entries and include.directive.line in place.region.new for include in graph.includes(path)
        )
    ]


def _in_a_home(divergence: DifferingPlaces, home: str, finding: Finding) -> list[FixPlace]:
    """Return what causes the finding in the wrappers' header, of which base has no version to restore."""
    chain = finding.include_chain
    following = chain[chain.index(home) + 1 :][:1] if home in chain else ()
    spans = [
        range(include.directive.line, include.directive.line + 1)
        for include in divergence.graph.includes(home)
        if include.target in following or (finding.path, finding.line) == (home, include.directive.line)
    ]
    name = bare_name(finding.symbol)
    if not spans and finding.path == home and name not in divergence.trees.projector.wrappers.by_name:
        outline = outline_of(divergence.site(home).fork.header)
        declarations = (node for node in outline.nodes if node.is_top_level and bare_name(node.name) == name)
        spans = [] if name in divergence.base.names and finding.before else list(map(outline.lines, declarations))
    return [divergence.place(home, Region(range(1, 1), span)) for span in spans]
