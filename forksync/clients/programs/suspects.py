"""Finds the edits that cause a difference, by putting base's text back in their place and compiling again."""

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.clients.coverage.edits import CodeEdit
from forksync.clients.results import Cause
from forksync.fixes.choice.places import DifferingPlaces, FixPlace
from forksync.fixes.text.regions import with_bases
from forksync.threads import Lock
from forksync.trees import Tree

_GROWTH = 4


@dataclass(frozen=True, eq=False)
class Suspect:
    """The edits of one declaration, which are put back together."""

    path: str
    edits: tuple[CodeEdit, ...]
    places: tuple[FixPlace, ...]
    """Empty if only the whole header can be put back."""

    @property
    def causes(self) -> list[Cause]:
        return [
            Cause(path=edit.path, line=edit.lines[0], symbol=edit.symbol, key=edit.fingerprint, breaks=False)
            for edit in self.edits
        ]


class Suspects:
    def __init__(self, differing: DifferingPlaces, edits: Sequence[CodeEdit]) -> None:
        self._differing, self._base, self._fork = differing, differing.base.tree, differing.fork.tree
        paths = (*differing.trees.shadowing, *differing.trees.differing)
        self.all = [suspect for path in paths for suspect in self._in(path, edits)]
        self._solved: list[tuple[frozenset[str], list[Suspect]]] = []
        self._searches: dict[frozenset[str], Lock] = {}

    def behind(
        self, marks: frozenset[str], candidates: Sequence[Suspect], is_gone: Callable[[Tree], bool]
    ) -> list[Suspect]:
        """Return candidates that end a difference when put back, none of them needlessly. Empty if not even all do.

        `marks` identify the difference. One that another client has too is not searched for again.
        """
        with self._searches.setdefault(marks, Lock()):
            for solved, causes in self._solved:
                if marks == solved or (marks < solved and len(causes) == 1):
                    return causes
            causes = _needed(candidates, lambda chosen: is_gone(self._put_back(chosen)))
            self._solved.append((marks, causes))
            return causes

    def was_a_cause(self, suspect: Suspect) -> bool:
        return any(suspect in causes for _, causes in self._solved)

    def _in(self, path: str, all_edits: Sequence[CodeEdit]) -> Iterator[Suspect]:
        edits, places = [edit for edit in all_edits if edit.path == path], self._differing.places(path)
        if not edits or not places:
            yield Suspect(path, tuple(edits or [CodeEdit.of_header(path, self._fork.blobs.get(path, ""))]), ())
            return
        groups: dict[str, list[FixPlace]] = {}
        found: dict[FixPlace, list[CodeEdit]] = {}
        for place in places:
            inside = [edit for edit in edits if place.lies_in(range(edit.lines[0], edit.lines[1] + 1))]
            found[place] = inside or [min(edits, key=lambda edit: abs(edit.lines[0] - place.line))]
            groups.setdefault(found[place][0].symbol or found[place][0].fingerprint, []).append(place)
        for group in groups.values():
            own = dict.fromkeys(self._with_what_it_includes(edit, place) for place in group for edit in found[place])
            yield Suspect(path, tuple(own), tuple(group))

    def _with_what_it_includes(self, edit: CodeEdit, place: FixPlace) -> CodeEdit:
        """An include stands for the fork's own headers behind it, so it is another cause once those change."""
        graph, trees = self._differing.graph, self._differing.trees
        targets = filter(None, (graph.resolve(place.path, directive) for directive in place.new.directives))
        own = sorted(graph.routes(targets).keys() - self._base.blobs.keys())
        code = [case.fingerprint for path in own for hunk in trees.hunks(path) or () for case in hunk.cases]
        return replace(edit, fingerprint=cache.digest(edit.fingerprint, code)) if code else edit

    def _put_back(self, suspects: Collection[Suspect]) -> Tree:
        files, paths = {}, {suspect.path for suspect in suspects}
        for path in paths & self._base.blobs.keys():
            site = self._differing.site(path)
            regions = [place.region for suspect in suspects if suspect.path == path for place in suspect.places]
            files[path] = with_bases(site.base, site.fork, regions).data if regions else site.base.data
        label = f"{self._fork.label} with {len(suspects)} of its edits put back"
        kept = self._fork.only([path for path in self._fork.blobs if path in self._base.blobs or path not in paths])
        return replace(kept.plus(Tree.of(label, files)), label=label)


def _needed(candidates: Sequence[Suspect], suffice: Callable[[Collection[Suspect]], bool]) -> list[Suspect]:
    """Find the shortest start of the list that suffices, keep its last, and go on with those before that.

    The likeliest come first, so a right guess costs one question, and a wrong one a few more.
    """
    ask = functools.cache(suffice)
    needed, rest = list[Suspect](), list(candidates)
    while rest:
        too_few, enough = 0, 1
        while not ask(frozenset((*needed, *rest[:enough]))):
            if enough >= len(rest):
                return []
            too_few, enough = enough, min(enough * _GROWTH, len(rest))
        while enough - too_few > 1:
            middle = (too_few + enough) // 2
            if ask(frozenset((*needed, *rest[:middle]))):
                enough = middle
            else:
                too_few = middle
        needed.insert(0, rest[enough - 1])
        rest = [] if ask(frozenset(needed)) else rest[: enough - 1]
    return needed
