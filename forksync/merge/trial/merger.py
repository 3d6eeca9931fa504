"""Merges an upstream revision into the fork from the true base, in the scratch store."""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from forksync.config import Config
from forksync.cxx.wrappers import Wrappers
from forksync.cxx.wrapping import Site
from forksync.merge.hunks import Piece, Sides, as_upstream, is_cxx, with_markers
from forksync.merge.outcome import CAUGHT_UP, Adjustment, Conflict, Incoming, Licence, shown
from forksync.merge.resolvers.text import MergedText, TextMerger
from forksync.merge.semantic.inputs import Merged
from forksync.merge.settings import merge_settings
from forksync.merge.trial.base import AncestorTree, Ancestry, merge_base
from forksync.merge.trial.dropped import Dropped, matches
from forksync.merge.trial.explain import explain_kept, explain_left, explain_resolved, explain_structure
from forksync.merge.trial.incoming import Arrivals
from forksync.merge.trial.licences import names_in
from forksync.merge.trial.moves import find_moves, lives_on
from forksync.merge.trial.paths import Paths
from forksync.merge.trial.rewrite import Rewriter
from forksync.merge.trial.store import BASE, FORK, UPSTREAM, Store
from forksync.trees.repository import TreeEntry
from forksync.trees.tree import is_source_file

_CAUGHT_UP_EXPLANATION = "the fork lacked a change that upstream made before its base; it is taken now"
_AHEAD_EXPLANATION = "the fork lacks this file, which an earlier upstream commit added; `git add` or `git rm` it"


@dataclass(frozen=True, kw_only=True)
class Trial:
    tree: str
    """The merged tree, with markers where a person is needed."""
    conflicts: tuple[Conflict, ...]
    adjustments: tuple[Adjustment, ...]
    incoming: Incoming
    left_raw: tuple[Adjustment, ...]
    """New builtins that could not be given a wrapper."""
    raw_builtins: tuple[tuple[str, Site], ...]
    """The sites of the builtins in `left_raw`, each with its path."""
    stages: Mapping[str, Mapping[int, TreeEntry]]
    """The index entries of the files that need a person."""
    unsettled: Mapping[str, tuple[Piece, ...]]
    """The merged pieces of each text file that still has conflicting hunks."""

    @property
    def merged(self) -> Merged:
        return Merged(self.tree, self.raw_builtins, self.stages.keys(), self.unsettled)


class Merger:
    """Merges targets into one fork, and reads the fork only once for them all."""

    def __init__(self, store: Store, config: Config, ancestry: Ancestry, *, show_base: bool = False) -> None:
        self.store, self.ancestry, self.show_base = store, ancestry, show_base
        self.settings, self._config = merge_settings(config), config
        self.roots = tuple("" if root == "." else root + "/" for root in config.headers.roots)
        self.fork_files = store.files(ancestry.fork)
        self.arrivals = Arrivals(store, ancestry.fork, self.settings)

    @functools.cached_property
    def rewriter(self) -> Rewriter:
        table = self._config.wrappers if "wrappers" in self.settings.resolvers else {}
        headers = self._config.headers
        return Rewriter(table, self.headers(self.fork_files) if table else {}, (*headers.roots, *headers.include_dirs))

    def merge(self, target: str, label: str) -> Trial:
        """Make the trial merge of `target`, which `label` names in conflict markers."""
        base = merge_base(self.store, self.ancestry, target, Wrappers(self._config.wrappers))
        return _Merge(self, base, target, label).finish()

    def pick(self, commit: str, label: str) -> Trial:
        """Make a trial merge of one commit's own changes, like a cherry-pick."""
        store, offered = self.store, self.store.files(self.ancestry.base)
        before, after = store.files(f"{commit}^"), store.files(commit)
        paths = {path for path, _ in before.items() ^ after.items()}
        old, new = (
            store.edit(self.ancestry.base, {path: side.get(path) for path in paths}) for side in (before, after)
        )
        ahead = frozenset(paths & before.keys() - offered.keys() - self.fork_files.keys())
        return _Merge(self, AncestorTree(old, (), ahead), new, label).finish()

    def raw_builtins(self, commit: str) -> list[tuple[str, Site]]:
        """Return the unwrapped builtins that a finished merge has in its headers and the fork did not have."""
        files, rewriter = self.store.files(commit), self.rewriter
        headers = self.headers(files) if rewriter.wrapping.wrappers.table else {}
        changed = {path: files[path] for path in headers if files[path] != self.fork_files.get(path)}
        ours = self.headers({path: self.fork_files[path] for path in changed if path in self.fork_files})
        return [
            (path, site)
            for path in changed
            if rewriter.wrapping.has_builtins(headers[path])
            for site in rewriter.rewrite(path, headers[path], ours.get(path, ""), headers).sites
        ]

    @functools.cached_property
    def text_merger(self) -> TextMerger:
        macros = self.store.macros(self.ancestry.fork)
        return TextMerger(self.store.merge_lines, self.rewriter.wrapping, self.settings.resolvers, macros)

    def headers(self, files: Mapping[str, TreeEntry]) -> dict[str, str]:
        chosen = {path: entry for path, entry in files.items() if path.startswith(self.roots) and is_source_file(path)}
        self.store.load(chosen.values())
        return {path: text for path, entry in chosen.items() if (text := self.store.text(entry)) is not None}


class _Merge:
    """One merge in the making."""

    def __init__(self, merger: Merger, base: AncestorTree, target: str, label: str) -> None:
        self._merger, self._store, self._base, self._target, self._label = merger, merger.store, base, target, label
        store, settings, fork = merger.store, merger.settings, merger.ancestry.fork
        self._ours, self._theirs = (find_moves(store, base.tree, side) for side in (fork, target))
        self._out = self._left_out()
        # With the dropped files gone from base too, git has nothing left to conflict on or to pair up wrongly.
        old, new = (store.edit(tree, dict.fromkeys(self._out)) for tree in (base.tree, target))
        self._kept = self._kept_as_in_fork(old, new)
        new = store.edit(new, {path: store.files(old).get(path) for path in self._kept}) if self._kept else new
        self._merged = store.merge(old, fork, new, directory_renames="imagined-rename" not in settings.resolvers)
        self._files = store.files(self._merged.tree)
        # What replaces git's result. None removes the file.
        self._texts: dict[str, str | None] = {}
        self._conflicts: dict[str, Conflict] = {}
        self._adjustments: list[Adjustment] = []
        self._left_raw: list[Adjustment] = []
        self._raw_builtins: list[tuple[str, Site]] = []
        self._stages: dict[str, Mapping[int, TreeEntry]] = {}
        self._unsettled: dict[str, tuple[Piece, ...]] = {}

    def finish(self) -> Trial:
        store = self._store
        store.load(entry for stages in self._merged.stages.values() for entry in stages.values())
        for path, stages in self._merged.stages.items():
            self._settle(path, stages)
        self._account_for_paths()
        if self._merger.rewriter.wrapping.wrappers.table:
            self._wrap_new_code()
        edits: dict[str, TreeEntry | None] = {
            path: None if text is None else TreeEntry(self._files[path].mode, store.write(text))
            for path, text in self._texts.items()
        }
        unwanted = self._unwanted_licences(_edited(self._files, edits))
        for name, paths in unwanted.items():
            edits |= {path: self._drop(path, name) for path in (*paths, *self._moved_into(paths))}
        dropped = tuple(Licence(name, tuple(map(shown, paths))) for name, paths in unwanted.items())
        conflicts = sorted(self._conflicts.values(), key=lambda item: (item.resolver or "", item.cause, item.path))
        return Trial(
            tree=store.edit(self._merged.tree, edits),
            conflicts=tuple(conflicts),
            adjustments=tuple(self._adjustments),
            incoming=replace(self._merger.arrivals.incoming(_edited(self._files, edits)), dropped=dropped),
            left_raw=tuple(self._left_raw),
            raw_builtins=tuple(self._raw_builtins),
            stages=self._stages,
            unsettled=self._unsettled,
        )

    def _left_out(self) -> dict[str, str]:
        merger, enabled = self._merger, self._merger.settings.resolvers
        if "dropped" not in enabled:
            return {}
        base, offered = map(self._store.files, (self._base.tree, merger.ancestry.base))
        ahead = self._base.ahead
        ours = replace(self._ours, deleted=self._ours.deleted - ahead)
        dropped = Dropped(base.keys() - ahead, offered, merger.fork_files, ours, merger.settings, merger.roots)
        out = dropped.among(replace(self._theirs, added=self._theirs.added | ahead))
        kept = () if "imagined-rename" in enabled else self._ours.false_renames
        return {path: reason for path, reason in out.items() if path not in kept}

    def _kept_as_in_fork(self, base: str, target: str) -> dict[str, tuple[TreeEntry | None, TreeEntry | None]]:
        """The files that upstream changed and that `keep_fork` names, as base and the target have them."""
        if not (patterns := self._merger.settings.keep_fork):
            return {}
        old, new = self._store.files(base), self._store.files(target)
        changed = sorted({path for path, _ in old.items() ^ new.items()})
        return {
            path: (old.get(path), new.get(path))
            for path in changed
            if new.get(path) != self._merger.fork_files.get(path)
            if any(matches(known, name) for known in (path, self._ours.renamed.get(path, path)) for name in patterns)
        }

    def _kept_hunks(self) -> Iterator[Adjustment]:
        for path, entries in self._kept.items():
            before, after = (self._store.text(entry) if entry else None for entry in entries)
            yield from explain_kept(path, before, after)

    def _unwanted_licences(self, files: Mapping[str, TreeEntry]) -> dict[str, list[str]]:
        unwanted = {name.lower() for name in self._merger.settings.dropped_licences}
        new = self._merger.arrivals.new_licences(files) if unwanted else {}
        return {name: paths for name, paths in new.items() if unwanted & {name.lower(), *names_in(name.lower())}}

    def _moved_into(self, paths: Collection[str]) -> Iterator[str]:
        """Yield the fork's files that upstream has moved to one of these paths, or has dissolved in one."""
        store, base, theirs = self._store, self._store.files(self._base.tree), self._theirs
        deleted = [path for path in theirs.deleted if self._ours.renamed.get(path, path) in self._merger.fork_files]
        hosts = [self._files[path] for path in paths if path in theirs.added]
        store.load([*hosts, *(base[path] for path in deleted)])
        moved = [old for old, new in theirs.renamed.items() if new in paths]
        moved += (old for old in deleted if any(lives_on(store, base[old], host) for host in hosts))
        yield from filter(self._merger.fork_files.__contains__, (self._ours.renamed.get(old, old) for old in moved))

    def _drop(self, path: str, licence: str) -> TreeEntry | None:
        """Leave a file out for its licence. Return the fork's version, which stays, if it has one."""
        self._conflicts.pop(path, None)
        self._stages.pop(path, None)
        self._unsettled.pop(path, None)
        why = f"its licence {licence} is in `dropped_licences`"
        self._adjustments.append(Adjustment(path=shown(path), resolver="dropped", explanation=why))
        return self._merger.fork_files.get(path)

    def _settle(self, path: str, stages: Mapping[int, TreeEntry]) -> None:
        """Give one of git's conflicts to the resolvers, and keep what they leave for a person."""
        kinds = {kind for kind, paths in self._merged.messages if path in paths}
        conflict, in_target = explain_structure(path, stages, kinds), UPSTREAM in stages
        if path in self._base.ahead:
            conflict = replace(conflict, cause="other", explanation=_AHEAD_EXPLANATION)
        if result := self._merge_text(path, stages, kinds):
            if result.steps and not result.left and (in_target or not "".join(as_upstream(result.pieces)).strip()):
                self._texts[path] = with_markers(result.pieces, self._label) if in_target else None
                self._conflicts[path] = explain_resolved(conflict, result)
                return
            if result.left and in_target:
                self._texts[path] = with_markers(result.pieces, self._label, show_base=self._merger.show_base)
                self._unsettled[path] = result.pieces
                conflict = explain_left(conflict, result)
        self._conflicts[path], self._stages[path] = conflict, stages

    def _merge_text(self, path: str, stages: Mapping[int, TreeEntry], kinds: set[str]) -> MergedText | None:
        """Merge the file with the resolvers, or return None if its conflict is not purely one of text."""
        modes = {entry.mode for entry in stages.values()}
        modes_agree = len(modes) == 1 or len(stages) == len((BASE, FORK, UPSTREAM))
        if not modes_agree or FORK not in stages or kinds not in ({"contents"}, {"modify/delete"}):
            return None
        base, fork, upstream = (self._store.text(stages[at]) if at in stages else "" for at in (BASE, FORK, UPSTREAM))
        if base is None or fork is None or upstream is None:
            return None
        return self._merger.text_merger.merge(path, Sides(base, fork, upstream))

    def _account_for_paths(self) -> None:
        store, fork_files = self._store, self._merger.fork_files
        plain = store.merge(self._base.tree, self._merger.ancestry.fork, self._target, directory_renames=True)
        target_files = store.files(self._target)
        paths = Paths(
            base=store.files(self._base.tree),
            fork=fork_files,
            merged=self._files,
            ours=self._ours,
            theirs=self._theirs,
            out={path: reason for path, reason in self._out.items() if path in target_files},
            kept={*self._kept, *(self._ours.renamed.get(path, path) for path in self._kept)},
        )
        for path, conflict in paths.conflicts(plain, list(self._conflicts)):
            self._conflicts[path] = conflict
            if conflict.resolver is None:
                self._stages[path] = {FORK if path in fork_files else UPSTREAM: self._files[path]}
        self._adjustments += paths.adjustments(store.files(plain.tree), self._conflicts)
        self._adjustments += self._kept_hunks()
        self._adjustments += (
            Adjustment(path=shown(path), resolver=CAUGHT_UP, explanation=_CAUGHT_UP_EXPLANATION)
            for path in self._base.caught_up
            if path not in self._conflicts and self._files.get(path) != fork_files.get(path)
        )

    def _wrap_new_code(self) -> None:
        """Wrap new builtins in the headers, and in other C++ files where the fork uses wrappers."""
        rewriter, headers = self._merger.rewriter, self._merger.headers(self._files)
        for path, ours in self._merged_cxx_files().items():
            text = self._texts.get(path, self._store.text(self._files[path]))
            fork = (self._store.text(ours) if ours else None) or ""
            if (
                text
                and rewriter.wrapping.has_builtins(text)
                and (path in headers or rewriter.wrapping.wrappers.uses(fork))
            ):
                wrapped = rewriter.rewrite(path, text, fork, headers)
                if wrapped.text != text:
                    self._texts[path] = wrapped.text
                for site in wrapped.sites:
                    self._list_site(path, site)

    def _merged_cxx_files(self) -> dict[str, TreeEntry | None]:
        """Map each C++ file that the merge changes to the fork's version of it, or to None for a new header."""
        fork_files, old_paths = self._merger.fork_files, {new: old for old, new in self._theirs.renamed.items()}
        changed = (path for path, entry in self._files.items() if entry != fork_files.get(path) and is_cxx(path))
        pairs = {path: fork_files.get(path) or fork_files.get(old_paths.get(path, "")) for path in changed}
        pairs = {path: ours for path, ours in pairs.items() if ours or path.startswith(self._merger.roots)}
        self._store.load([*pairs.values(), *(self._files[path] for path in pairs)])
        return pairs

    def _list_site(self, path: str, site: Site) -> None:
        what = f"{site.builtin} stays: {site.obstacle}" if site.obstacle else f"{site.builtin} → {site.wrapper}"
        adjustment = Adjustment(path=shown(path), resolver="wrappers", explanation=what, line=site.line)
        (self._left_raw if site.obstacle else self._adjustments).append(adjustment)
        if site.obstacle:
            self._raw_builtins.append((path, site))


def _edited(files: Mapping[str, TreeEntry], edits: Mapping[str, TreeEntry | None]) -> dict[str, TreeEntry]:
    return {path: entry for path, entry in {**files, **edits}.items() if entry}
