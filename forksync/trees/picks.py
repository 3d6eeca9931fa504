"""The upstream commits that `forksync pick` took ahead of the fork's base."""

import re
from collections.abc import Sequence

from forksync import cache
from forksync.files import decode
from forksync.trees.repository import Repository
from forksync.trees.tree import Tree, is_source_file

TRAILER = "Taken-early"
# A squashed pull request has it anywhere in its message, perhaps indented.
_RECORDED = re.compile(rf"^[ \t]*{TRAILER}: ([0-9a-f]{{40,64}})\b", re.MULTILINE)
_BY_GIT = re.compile(r"^[ \t]*\(cherry picked from commit ([0-9a-f]{40,64})\)", re.MULTILINE)


def recorded_picks(fork: Repository, *revisions: str) -> list[str]:
    """The commits that the messages of these revisions name, oldest first."""
    log = fork.attempt("log", "--reverse", "--format=%B", "-F", f"--grep={TRAILER}: ", *revisions, "--").text
    return list(dict.fromkeys(_RECORDED.findall(log)))


def pending_picks(
    fork: Repository, commit: str, upstream: Repository, merged: Sequence[str], by_git_too: bool = False
) -> list[str]:
    """Lists the recorded picks that upstream has and `merged` lacks. `by_git_too` adds those of `cherry-pick -x`."""

    def is_pending(pick: str) -> bool:
        return upstream.find(f"{pick}^") is not None and all(upstream.merge_base(pick, tip) != pick for tip in merged)

    picks = recorded_picks(fork, commit)
    if by_git_too:
        own = (commit, *(f"^{tip}" for tip in merged))
        log = fork.attempt("log", "--reverse", "--format=%B", "--grep=(cherry picked from commit ", *own, "--").text
        picks = list(dict.fromkeys((*_BY_GIT.findall(log), *picks)))
    return list(filter(is_pending, picks))


def with_picks(tree: Tree, upstream: Repository, picks: Sequence[str], roots: Sequence[str]) -> Tree:
    """The headers with these commits' changes, in the hunks where they apply."""
    for pick in picks:
        tree = _patched(tree, upstream, f"{pick}^", pick, roots)
    return tree


def without_picks(tree: Tree, upstream: Repository, picks: Sequence[str], roots: Sequence[str]) -> Tree:
    """The fork's headers with these commits undone, in the hunks that the fork has not changed again."""
    for pick in reversed(picks):
        tree = _patched(tree, upstream, pick, f"{pick}^", roots)
    return tree


def is_reverted(tree: Tree, upstream: Repository, pick: str, roots: Sequence[str]) -> bool:
    """Whether the fork has nothing of the commit to undo, and could take it again."""
    undone, redone = (change(tree, upstream, [pick], roots) for change in (without_picks, with_picks))
    return undone.blobs == tree.blobs != redone.blobs


def _patched(tree: Tree, upstream: Repository, old: str, new: str, roots: Sequence[str]) -> Tree:
    before, after = (upstream.entries(commit, roots) for commit in (old, new))
    paths = {path for path, _ in before.items() ^ after.items() if path in tree.blobs or is_source_file(path)}
    contents = upstream.objects(side[path].blob for side in (before, after) for path in paths if path in side)
    older, newer = (
        {path: decode(contents.get(side[path].blob, b"")) for path in paths & side.keys()} for side in (before, after)
    )
    ours = tree.read(paths & tree.blobs.keys())
    texts = {path: newer[path] for path in newer.keys() - older.keys() - ours.keys()}
    for path in older.keys() & newer.keys() & ours.keys():
        if (text := _merged(upstream, ours[path], older[path], newer[path])) != ours[path]:
            texts[path] = text
    files = Tree.of(tree.label, {path: text.encode() for path, text in texts.items()})
    return tree.only(tree.blobs.keys() - (older.keys() - newer.keys())).plus(files)


def _merged(git: Repository, ours: str, older: str, newer: str) -> str:
    with cache.scratch() as folder:
        files = [folder / name for name in ("ours", "older", "newer")]
        for file, text in zip(files, (ours, older, newer), strict=True):
            file.write_bytes(text.encode())
        merged = git.attempt("merge-file", "-p", "--ours", *map(str, files))
    return ours if merged.status else decode(merged.stdout)
