"""The pending upstream commits that look like bug fixes."""

import re
from collections.abc import Collection, Iterator, Mapping

from forksync.merge.hunks import Sides, is_cxx
from forksync.merge.lacking.code import Codes, aligned, code_edits
from forksync.merge.lacking.commits import Commit, read_commits
from forksync.merge.lacking.usage import BackendReach
from forksync.merge.outcome import shown
from forksync.merge.report.result import UpstreamFix
from forksync.merge.trial.dropped import folders_of, known_folder, matches
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.store import PathChange
from forksync.merge.uptake import uptakes

_FIX = re.compile(
    r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bugs?|(?:in)?correct(?:s|ed|ly)?|wrong|missing|broken|repair\w*|regressions?"
    r"|crash\w*|hangs?|deadlocks?|races?|leaks?|(?:over|under)flows?|out.of.(?:bounds|range)|off.by.one|uninitiali[sz]ed"
    r"|by zero|undefined behaviou?r|work.?around|avoids?|prevents?|guards? against|CVE-\d+)\b(?![- ](?:point|size))",
    re.IGNORECASE,
)
_CLOSES_A_BUG = re.compile(r"^fix(?:es|ed)?:? +(?:#\d|https?://|[0-9a-f]{7})", re.IGNORECASE | re.MULTILINE)
_PROSE = (".md", ".rst", ".html", ".png", ".jpg", ".svg")


class Fixes:
    def __init__(self, merger: Merger, codes: Codes, usage: BackendReach) -> None:
        self._merger, self._store, self._codes, self._usage = merger, merger.store, codes, usage
        self._base, self._fork = merger.store.files(merger.ancestry.base), merger.fork_files
        self._base_folders, self._fork_folders = folders_of(self._base), folders_of(self._fork)

    def pending(self, head: str, patch_releases: Mapping[str, str], picked: Collection[str]) -> list[UpstreamFix]:
        """List the fixes that the fork lacks. `patch_releases` maps base's patch releases, oldest first, to commits."""
        ancestry, found = self._merger.ancestry, dict[object, UpstreamFix]()
        for release, tip in (*patch_releases.items(), (None, head)):
            commits = read_commits(self._store, [tip, f"^{ancestry.base}", f"^{ancestry.fork}"], renames=False)
            for commit in commits:
                if commit.id not in picked and _is_fix(commit) and (fix := self._lacking(commit, release)):
                    # A patch release has a fix as a commit of its own, with the same subject.
                    same = found.get(key := (fix.subject, fix.paths))
                    if same is None or (same.release is None and same.commit != fix.commit):
                        found[fix.commit if same else key] = fix
        return sorted(found.values(), key=lambda fix: (not fix.reaches_backend, not self._is_in_headers(fix), fix.date))

    def _is_in_headers(self, fix: UpstreamFix) -> bool:
        return any(path.startswith(self._merger.roots) and is_cxx(path) for path in fix.paths)

    def _lacking(self, commit: Commit, release: str | None) -> UpstreamFix | None:
        """Describe the commit as a fix, or return None if the fork already has it or has no code that it affects."""
        changes = [change for change in commit.changes if self._concerns_the_fork(change)]
        self._store.load(
            entry for change in changes for entry in (change.old_entry, change.new_entry, self._fork.get(change.path))
        )
        code = [change for change in changes if not change.path.endswith(_PROSE) and not self._is_there(change)]
        if not any(change.path in self._fork or change.path.startswith(self._merger.roots) for change in code):
            return None
        return UpstreamFix(
            commit=commit.id,
            subject=shown(commit.subject),
            date=commit.date,
            paths=tuple(shown(change.path) for change in commit.changes),
            reaches_backend=any(self._usage.reaches(c.path, line) for c in code for line in self._forks_lines(c)),
            applies=all(map(self._applies, changes)),
            release=release,
        )

    def _concerns_the_fork(self, change: PathChange) -> bool:
        settings, path = self._merger.settings, change.path
        if any(matches(path, pattern) for pattern in settings.keep_fork):
            return False
        if path in self._fork or path in self._base:
            return path in self._fork
        folder = known_folder(path, self._base_folders)
        is_dropped = any(matches(path, pattern) for pattern in settings.dropped)
        return not is_dropped and (not folder or folder in self._fork_folders)

    def _is_there(self, change: PathChange) -> bool:
        """Whether the fork already has the change. An edit of comments or blanks alone counts as present."""
        entries = change.old_entry, change.new_entry, self._fork.get(change.path)
        if entries[1] == entries[2] or None in entries:
            return entries[1] == entries[2]
        if is_cxx(change.path):
            before, after, ours = map(self._codes.of, entries)
            rows = before.rows, after.rows, ours.rows
            return not code_edits(before, after) or all(uptake.is_whole for uptake in uptakes(*rows))
        texts = [self._store.text(entry) for entry in entries if entry]
        return None not in texts and all(uptake.is_whole for uptake in uptakes(*(str(t).split("\n") for t in texts)))

    def _forks_lines(self, change: PathChange) -> Iterator[int]:
        """Yield the fork's numbers of the lines that the change edits, or of the line above each insertion."""
        if is_cxx(change.path) and change.path in self._fork:
            before, after, ours = map(self._codes.of, (change.old_entry, change.new_entry, self._fork[change.path]))
            places = aligned(before, range(len(before.rows)), ours, range(len(ours.rows)))
            for edit in code_edits(before, after):
                rows = [row for row in edit.old if row in places] or [edit.old.start - 1]
                yield from (ours.numbers[places[row]] for row in rows if row in places)

    def _applies(self, change: PathChange) -> bool:
        ours = self._fork.get(change.path)
        if ours in (change.old_entry, change.new_entry):
            return True
        texts = [entry and self._store.text(entry) for entry in (change.old_entry, ours, change.new_entry)]
        return None not in texts and not self._merger.text_merger.merge(change.path, Sides(*map(str, texts))).left


def _is_fix(commit: Commit) -> bool:
    return bool(_FIX.search(commit.subject) or _CLOSES_A_BUG.search(commit.body))
