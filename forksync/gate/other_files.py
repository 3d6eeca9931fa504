"""What can be said of a change's files without a compiler: which are no headers, and which hold conflict markers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.change import Change, Effect, shorten
from forksync.api.model.subject import Subject
from forksync.config import CONFIG_NAME
from forksync.gate.inputs import Inputs
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Finding
from forksync.policy.severity import apply_overrides
from forksync.trees import GitSource
from forksync.trees.changes import touched_files

# A row of `=` alone also underlines a heading.
_MARKER = re.compile(r"^(?:<{7}|>{7}|\|{7})(?: .*)?$", re.MULTILINE)


@dataclass(frozen=True)
class OtherFiles:
    not_checked: tuple[str, ...] = ()
    findings: Sequence[Finding] = ()


def other_files(now: Inputs, then: Inputs, findings: Sequence[Finding]) -> OtherFiles:
    """Find new conflict markers and unchecked files in a change. Markers already in `findings` are not repeated."""
    if not isinstance(then.fork, GitSource):
        return OtherFiles()
    touched = touched_files(then.fork, now.fork)
    reported = {finding.path for finding in findings if finding.rule == "conflict_marker"}
    sightings = [
        Sighting("", change, False)
        for path in touched.paths
        if path in touched.after and path not in reported
        for change in _new_marker(path, touched.before.get(path, ""), touched.after[path])
    ]
    markers = apply_overrides(now.config, (replace(finding, profiles=()) for finding in findings_of(sightings)))
    checked = {*now.fork_tree.blobs, *then.fork_tree.blobs, CONFIG_NAME, now.config.baseline}
    return OtherFiles(tuple(path for path in touched.paths if path not in checked), list(markers))


def _new_marker(path: str, before: str, after: str) -> Iterator[Change]:
    """The first marker that the file did not have: a manual or a test may show some on purpose."""
    known = Counter(_MARKER.findall(before))
    for marker in _MARKER.finditer(after):
        known[marker[0]] -= 1
        if known[marker[0]] < 0:
            line = after.count("\n", 0, marker.start()) + 1
            yield Change(
                rule="conflict_marker",
                effect=Effect.LINT,
                subject=Subject.HEADER,
                symbol=path,
                path=path,
                line=line,
                message="a merge conflict marker was left in the file",
                after=shorten(marker[0]),
                fingerprints=(marker[0],),
                blame=((path, line, line),),
            )
            return
