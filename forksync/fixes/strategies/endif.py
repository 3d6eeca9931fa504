"""Pairs the conditionals again, in the way that brings the header closest to base's."""

import itertools
import re
from collections.abc import Iterator

from forksync.cxx.diff import trimmed_diff
from forksync.cxx.directives import INCLUDES
from forksync.fixes.strategies.strategy import FindingStrategy, FixSite
from forksync.fixes.text.draft import Draft
from forksync.fixes.text.tidying import empty_branches
from forksync.parse.repair import repair_directives
from forksync.policy.finding import Finding

_MAX_CANDIDATES, _MAX_STATEMENTS = 60, 8


def _repair(site: FixSite, finding: Finding) -> Draft | None:
    if finding.rule != "header_broken" or _is_paired(site.fork):
        return None
    paired = itertools.islice(
        (draft for draft in _candidates(site) if _is_paired(draft) and _is_sound(site, draft)), _MAX_CANDIDATES
    )
    scored = sorted(
        ((_distance(site, draft), number, draft) for number, draft in enumerate(paired)), key=lambda item: item[:2]
    )
    return scored[0][2] if scored else None


def _is_paired(draft: Draft) -> bool:
    return repair_directives(draft.path, draft.header, None) is None


def _is_sound(site: FixSite, draft: Draft) -> bool:
    """Whether the added line neither ends an empty branch nor splits a run of external includes, such as an SDK's."""
    resolve, added = (
        site.audiences.upstream.resolve,
        [n for n, line in enumerate(draft.lines, 1) if line.origin is None],
    )
    foreign = {item.line for item in draft.header.directives if item.name in INCLUDES and not resolve(draft.path, item)}
    if any({number - 1, number + 1} <= foreign and not _follows_in(site.base, draft, number) for number in added):
        return False
    ends = {spans[at + 1].start for spans, at, _ in empty_branches(draft)}
    return ends.isdisjoint(added)


def _follows_in(base: Draft, draft: Draft, number: int) -> bool:
    """Whether base also has line `number` of the draft directly after the same preceding line."""
    wanted = [line.text for line in draft.at(range(number - 1, number + 1))]
    return any([first.text, second.text] == wanted for first, second in itertools.pairwise(base.lines))


def _candidates(site: FixSite) -> Iterator[Draft]:
    """Yield drafts with one conditional directive added or removed near an edit of the fork's, where the fault is."""
    draft = site.fork
    before, after = ([line.strip() for line in side.header.lines] for side in (site.base, draft))
    for old, new in trimmed_diff(before, after):
        lost = [site.base.lines[number].text for number in old if re.match(r"#\s*(if|endif)", before[number])]
        conditionals = [number for number in new if re.match(r"#\s*(if|el|endif)", after[number])]
        if lost or conditionals:
            for gap in sorted({new.start, new.stop, *conditionals}, reverse=True):
                for line in dict.fromkeys((*lost, "#endif")):
                    yield draft.replaced(range(gap + 1, gap + 1), [line])
        yield from (
            draft.replaced(range(number + 1, number + 2), ()) for number in conditionals if "endif" in after[number]
        )
        # The code that a new `#else` was written for may be base's own, a little further down.
        gaps = site.audiences.backend.gaps(draft) if conditionals else []
        ends = (
            gap
            for gap in range(new.stop + 2, len(gaps) - 1)
            if gaps[gap].is_boundary and gaps[gap].scope == gaps[conditionals[0] + 1].scope
        )
        yield from (draft.replaced(range(gap, gap), ["#endif"]) for gap in itertools.islice(ends, _MAX_STATEMENTS))


def _distance(site: FixSite, draft: Draft) -> tuple[bool, int, int]:
    """Rank a draft, lowest first: by paired braces, then by how much each audience's view differs from base."""
    audiences = site.audiences.upstream, site.audiences.backend
    upstream, backend = (
        sum(len(piece.tokens) for hunk in audience.differences(site.base, draft) for piece in hunk.pieces)
        for audience in audiences
    )
    return not all(audience.is_balanced(draft) for audience in audiences), upstream, backend


STRATEGY = FindingStrategy("endif", _repair, "its conditionals did not pair up, so nothing compiled it")
