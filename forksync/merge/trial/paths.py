"""Accounts for each place where leaving dropped files and false renames out changed git's merge."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from forksync.merge.outcome import KEEP_FORK, Adjustment, Conflict, shown
from forksync.merge.trial.dropped import folders_of, known_folder
from forksync.merge.trial.moves import Moves
from forksync.merge.trial.store import GitMerge
from forksync.trees.repository import TreeEntry

_LOOK_ALIKE = "git pairs it with an upstream file that shares little but a licence; it stays as the fork has it"


@dataclass(frozen=True, kw_only=True)
class Paths:
    base: Mapping[str, TreeEntry]
    fork: Mapping[str, TreeEntry]
    merged: Mapping[str, TreeEntry]
    ours: Moves
    theirs: Moves
    out: Mapping[str, str]
    """Upstream's files that stay out, each with the reason."""
    kept: Collection[str]
    """The files that `keep_fork` names."""

    def conflicts(self, plain: GitMerge, known: Collection[str]) -> Iterator[tuple[str, Conflict]]:
        """Yield the conflicts of git's plain merge that are not in `known`, each with how it was settled."""
        suggested = {paths[0]: paths[1] for kind, paths in plain.messages if kind == "directory rename suggested"}
        folders = folders_of(self.base)
        for path in sorted(plain.stages.keys() - set(known)):
            resolver: str | None = "imagined-rename"
            cause = "rename"
            if path in self.kept:
                resolver, cause, explanation = KEEP_FORK, "content", "it stays as the fork has it"
            elif path in suggested:
                moved_to, path = path, suggested[path]
                resolver, explanation = self._in_moved_folder(path, known_folder(path, folders), moved_to)
            elif path in self.out:
                resolver, cause, explanation = "dropped", "deleted-by-fork", self.out[path]
            elif self._is_as_in_fork(path):
                explanation = _LOOK_ALIKE
            else:
                explanation = "git pairs it with a file that the fork deleted; it is taken under upstream's path"
            yield path, Conflict(path=shown(path), resolver=resolver, cause=cause, explanation=shown(explanation))

    def adjustments(self, plain: Mapping[str, TreeEntry], conflicts: Collection[str]) -> Iterator[Adjustment]:
        """Yield the departures from git's plain merge in files where git reports no conflict."""
        for path in sorted(self.out.keys() - self.base.keys() - set(conflicts)):
            yield Adjustment(path=shown(path), resolver="dropped", explanation=shown(self.out[path]))
        for path in sorted(self.fork.keys() - self.base.keys() - {*conflicts, *self.kept}):
            if self._is_as_in_fork(path) and plain.get(path, self.fork[path]) != self.fork[path]:
                yield Adjustment(path=shown(path), resolver="imagined-rename", explanation=_LOOK_ALIKE)

    def _in_moved_folder(self, path: str, folder: str, moved_to: str) -> tuple[str | None, str]:
        by_upstream = path in self.fork
        if path in self.merged and (self.theirs if by_upstream else self.ours).moved_folder(folder, self.base):
            mover, adder = ("upstream", "the fork") if by_upstream else ("the fork", "upstream")
            return None, f"{mover} moved {folder}/ and {adder} added this file there; it may belong at {moved_to}"
        fate = "stays out" if path in self.out else "stays where it is"
        return "imagined-rename", f"git takes its folder for renamed, though most of it was deleted; it {fate}"

    def _is_as_in_fork(self, path: str) -> bool:
        return path in self.fork and self.merged.get(path) == self.fork[path]
