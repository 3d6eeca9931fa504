"""Merges an upstream revision into the fork from the true base, in the scratch store."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

from forksync.config import Config
from forksync.merge.hunks import Piece, Sides, as_upstream, is_cxx, with_markers
from forksync.merge.outcome import Adjustment, Conflict, shown
from forksync.merge.resolvers.text import TextMerger
from forksync.merge.settings import merge_settings
from forksync.merge.trial.dropped import Dropped, Moves, find_moves
from forksync.merge.trial.explain import explain_left, explain_resolved, explain_structure
from forksync.merge.trial.paths import Paths
from forksync.merge.trial.rewrite import Rewriter
from forksync.merge.trial.store import GitMerge, Store
from forksync.trees.repository import Entry
from forksync.trees.tree import is_source_file


@dataclass(frozen=True, kw_only=True)
class Trial:
    tree: str
    """The merged tree, with markers where a person is needed."""
    conflicts: tuple[Conflict, ...]
    adjustments: tuple[Adjustment, ...]
    left_raw: tuple[Adjustment, ...]
    """New builtins that could not be given a wrapper."""
    stages: Mapping[str, Mapping[int, Entry]]
    """The index entries of the files that need a person."""
    unsettled: Mapping[str, tuple[Piece, ...]]
    """Of those, the text files with hunks left."""


@dataclass
class _Work:
    """One merge in the making."""

    label: str
    files: dict[str, Entry] = field(default_factory=dict)
    texts: dict[str, str | None] = field(default_factory=dict)
    """What replaces git's result; None removes the file."""
    conflicts: dict[str, Conflict] = field(default_factory=dict)
    adjustments: list[Adjustment] = field(default_factory=list)
    left_raw: list[Adjustment] = field(default_factory=list)
    stages: dict[str, Mapping[int, Entry]] = field(default_factory=dict)
    unsettled: dict[str, tuple[Piece, ...]] = field(default_factory=dict)


class Merger:
    """What is known of the fork and its base serves every target."""

    def __init__(self, store: Store, config: Config, base: str, fork: str, *, show_base: bool = False) -> None:
        settings = merge_settings(config)
        self._store, self._config, self._base, self._fork, self._show_base = store, config, base, fork, show_base
        self._enabled = settings.resolvers
        self._base_files, self._fork_files = store.files(base), store.files(fork)
        self._moves = find_moves(store, base, fork)
        roots = config.headers.roots
        self._roots = tuple("" if root == "." else root + "/" for root in roots)
        self._dropped = Dropped(
            self._base_files, self._fork_files, self._moves, settings.dropped, settings.dropped_if_gone, roots
        )
        self._blobs: dict[str, str] = {}

    @functools.cached_property
    def rewriter(self) -> Rewriter:
        table = self._config.wrappers if "wrappers" in self._enabled else {}
        headers = self._config.headers
        return Rewriter(
            table, self._headers(self._fork_files) if table else {}, (*headers.roots, *headers.include_dirs)
        )

    def merge(self, target: str, label: str) -> Trial:
        store, work = self._store, _Work(label)
        theirs, target_files = find_moves(store, self._base, target), store.files(target)
        plain = store.merge(self._base, self._fork, target, directory_renames=True)
        out = self._dropped.among(theirs) if "dropped" in self._enabled else {}
        if "imagined-rename" not in self._enabled:
            out = {path: reason for path, reason in out.items() if path not in self._moves.imagined}
        # With the dropped files gone from base too, git has nothing left to conflict on or to pair up wrongly.
        base, upstream = (store.edit(tree, dict.fromkeys(out)) for tree in (self._base, target))
        merged = store.merge(base, self._fork, upstream, directory_renames="imagined-rename" not in self._enabled)
        work.files = store.files(merged.tree)
        self._settle_files(work, merged)
        self._account_for_paths(work, plain, theirs, {path: out[path] for path in out if path in target_files})
        self._rewrite(work, theirs)
        edits = {
            path: None if text is None else Entry(work.files[path].mode, store.write(text))
            for path, text in work.texts.items()
        }
        return Trial(
            tree=store.edit(merged.tree, edits),
            conflicts=tuple(sorted(work.conflicts.values(), key=lambda c: (c.resolver or "", c.cause, c.path))),
            adjustments=tuple(work.adjustments),
            left_raw=tuple(work.left_raw),
            stages=work.stages,
            unsettled=work.unsettled,
        )

    def _settle_files(self, work: _Work, merged: GitMerge) -> None:
        merger = TextMerger(self._store.merge_lines, self.rewriter.wrapping, self._enabled)
        texts = self._store.texts(entry.blob for stages in merged.stages.values() for entry in stages.values())
        for path, stages in merged.stages.items():
            kinds = {kind for kind, paths in merged.messages if path in paths}
            is_text = all(entry.mode.startswith("100") and entry.blob in texts for entry in stages.values())
            same_mode = 1 in stages or len({entry.mode for entry in stages.values()}) == 1
            conflict = explain_structure(path, stages, kinds)
            if is_text and same_mode and 2 in stages and kinds in ({"contents"}, {"modify/delete"}):
                result = merger.merge(path, Sides(*(texts[stages[n].blob] if n in stages else "" for n in (1, 2, 3))))
                if (
                    result.steps
                    and not result.left
                    and (3 in stages or not "".join(as_upstream(result.pieces)).strip())
                ):
                    work.texts[path] = with_markers(result.pieces, work.label) if 3 in stages else None
                    work.conflicts[path] = explain_resolved(conflict, result)
                    continue
                if result.left and 3 in stages:
                    work.texts[path] = with_markers(result.pieces, work.label, show_base=self._show_base)
                    work.unsettled[path] = result.pieces
                    conflict = explain_left(conflict, result)
            work.conflicts[path], work.stages[path] = conflict, stages

    def _account_for_paths(self, work: _Work, plain: GitMerge, theirs: Moves, out: Mapping[str, str]) -> None:
        paths = Paths(
            base=self._base_files, fork=self._fork_files, merged=work.files, ours=self._moves, theirs=theirs, out=out
        )
        for path, conflict in paths.conflicts(plain, list(work.conflicts)):
            work.conflicts[path] = conflict
            if conflict.resolver is None:
                work.stages[path] = {2 if path in self._fork_files else 3: work.files[path]}
        work.adjustments += paths.adjustments(self._store.files(plain.tree), work.conflicts)

    def _rewrite(self, work: _Work, theirs: Moves) -> None:
        """Wrap new builtins in the headers, and in other C++ files where the fork uses wrappers."""
        wrapping = self.rewriter.wrapping
        if not wrapping.wrappers.table:
            return
        old_paths = {new: old for old, new in theirs.renamed.items()}
        pairs = {
            path: self._fork_files.get(path) or self._fork_files.get(old_paths.get(path, ""))
            for path, entry in work.files.items()
            if entry != self._fork_files.get(path) and entry.mode.startswith("100") and is_cxx(path)
        }
        pairs = {path: ours for path, ours in pairs.items() if ours or path.startswith(self._roots)}
        headers = self._headers(work.files)
        self._read({path: work.files[path] for path in pairs})
        self._read({path: ours for path, ours in pairs.items() if ours})
        for path, ours in pairs.items():
            text = work.texts.get(path, self._blobs.get(work.files[path].blob))
            fork = self._blobs.get(ours.blob, "") if ours else ""
            if not (text and wrapping.has_builtins(text) and (path in headers or wrapping.wrappers.uses(fork))):
                continue
            wrapped = self.rewriter.rewrite(path, text, fork, headers)
            if wrapped.text != text:
                work.texts[path] = wrapped.text
            for site in wrapped.sites:
                what = f"{site.builtin} stays: {site.obstacle}" if site.obstacle else f"{site.builtin} → {site.wrapper}"
                record = Adjustment(path=shown(path), resolver="wrappers", explanation=what, line=site.line)
                (work.left_raw if site.obstacle else work.adjustments).append(record)

    def _headers(self, files: Mapping[str, Entry]) -> dict[str, str]:
        return self._read(
            {path: e for path, e in files.items() if path.startswith(self._roots) and is_source_file(path)}
        )

    def _read(self, files: Mapping[str, Entry]) -> dict[str, str]:
        self._blobs |= self._store.texts({entry.blob for entry in files.values()} - self._blobs.keys())
        return {path: self._blobs[entry.blob] for path, entry in files.items() if entry.blob in self._blobs}
