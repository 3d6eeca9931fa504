"""What the fork's earlier merges of upstream really took. A hollow one, as by `git merge -s ours`, took little."""

from collections.abc import Collection, Iterator

from forksync.trees.repository import Repository

_RECENT = 5
_MERGED_BY_SYNC = r"^Merged [0-9a-f]\{40,64\} from the base "


def before_hollow_merges(git: Repository, fork: str, upstream: str) -> str:
    """Return the newest commit of the fork whose history can be believed. What came later is judged by content.

    A sync has judged all that lies behind its own merge, so the search ends there.
    """
    judged = git.lines("rev-list", "--merges", f"--grep={_MERGED_BY_SYNC}", fork, f"^{upstream}")
    for merge, own in _candidates(git, fork, upstream, set(git.lines("rev-list", *judged)) if judged else set()):
        old, new = git.merge_base(own, upstream), git.merge_base(merge, upstream)
        if old and new and (offered := _changed(git, old, new)):
            taken = offered & _changed(git, own, merge)
            # Files that the fork has in its own form, or not at all, say nothing of what a merge was meant to take.
            skipped = (offered - taken - _changed(git, old, own)) & git.entries(own, ["."]).keys()
            if not taken or len(skipped) > len(taken):
                return own
    return fork


def kept_before(git: Repository, fork: str, upstream: str, paths: Collection[str]) -> list[str]:
    """Return the files that stayed as the fork had them when a recent merge last brought changes to them."""
    kept, undecided = list[str](), set(paths)
    for merge, own in list(_candidates(git, fork, upstream, set()))[::-1][:_RECENT] if paths else ():
        old, new = git.merge_base(own, upstream), git.merge_base(merge, upstream)
        if old and new and (offered := undecided & _changed(git, old, new)):
            kept += offered - _changed(git, own, merge)
            undecided -= offered
    return sorted(kept)


def _candidates(git: Repository, fork: str, upstream: str, judged: set[str]) -> Iterator[tuple[str, str]]:
    """Yield the merges that have a parent in upstream or change nothing, oldest first, each with its own parent."""
    log = git.lines("log", "--topo-order", "--reverse", "--format=%H %T %P", fork, f"^{upstream}", "--")
    rows = [row.split() for row in log]
    trees = {commit: tree for commit, tree, *_ in rows}
    for commit, tree, *parents in rows:
        if len(parents) > 1 and commit not in judged:
            own = next(filter(trees.__contains__, parents), parents[0])
            if trees.get(own) == tree or not all(map(trees.__contains__, parents)):
                yield commit, own


def _changed(git: Repository, old: str, new: str) -> set[str]:
    return set(git.run("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new).text.split("\0")) - {""}
