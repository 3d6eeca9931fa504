"""Replays a fork's past upstream merges, and compares each automatic resolution with what was committed.

python benchmarks/replay_merges.py FORK UPSTREAM MERGE_COMMIT:UPSTREAM_COMMIT... [--diff]
"""

import argparse
import difflib
from collections import Counter

from forksync.config import load_config
from forksync.cxx.tokens import blank_comments, tokenize
from forksync.cxx.wrappers import Wrappers
from forksync.merge.hunks import is_cxx
from forksync.merge.trial.base import Ancestry
from forksync.merge.trial.merger import Merger
from forksync.merge.trial.store import open_store
from forksync.trees import find_base, open_source

VERDICTS = ("identical", "same but for blanks or comments", "same but for wrappers", "different")


def verdict(path: str, ours: str | None, theirs: str | None, wrappers: Wrappers) -> str:
    if ours == theirs:
        return VERDICTS[0]
    if ours is None or theirs is None:
        return VERDICTS[3]
    if not is_cxx(path):
        return VERDICTS[1] if ours.split() == theirs.split() else VERDICTS[3]
    texts = [blank_comments(text) for text in (ours, theirs)]
    if len({tokenize(text) for text in texts}) == 1:
        return VERDICTS[1]
    return VERDICTS[2] if len({tokenize(wrappers.map_back(text)) for text in texts}) == 1 else VERDICTS[3]


def replay(fork_path: str, upstream_path: str, merge: str, target: str, show_diff: bool) -> None:
    fork, upstream = open_source(f"{fork_path}#{merge}^1"), open_source(f"{upstream_path}#{target}")
    config = load_config(fork)
    base = find_base(fork, upstream, config.headers.roots)
    with open_store(fork.repository, upstream.repository) as store:
        trial = Merger(store, config, Ancestry(fork.commit, base.source.commit)).merge(upstream.commit, target[:9])
        resolved = {item.path: item.resolver for item in (*trial.adjustments, *trial.conflicts) if item.resolver}
        resolved = {path: resolver for path, resolver in resolved.items() if path not in trial.stages}
        trees = [store.files(tree) for tree in (trial.tree, fork.repository.resolve(merge))]
        blobs = store.repository.objects(tree[path].blob for tree in trees for path in resolved if path in tree)
    print(
        f"{merge[:9]}: {base.source.label} to {target[:9]}, {len(trial.conflicts)} conflicts, {len(trial.stages)} left"
    )
    tally = Counter()
    for path, resolver in sorted(resolved.items()):
        ours, theirs = (blobs[tree[path].blob].decode(errors="replace") if path in tree else None for tree in trees)
        outcome = verdict(path, ours, theirs, Wrappers(config.wrappers))
        tally[outcome] += 1
        if outcome in VERDICTS[2:]:
            print(f"  {outcome}: {path} ({resolver})")
            lines = ((text or "").splitlines() for text in (ours, theirs))
            for line in difflib.unified_diff(*lines, "forksync", "committed", n=1, lineterm="") if show_diff else ():
                print(f"      {line}")
    print(f"  {len(resolved)} files resolved or rewritten: " + ", ".join(f"{tally[name]} {name}" for name in VERDICTS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fork")
    parser.add_argument("upstream")
    parser.add_argument("merges", nargs="+", metavar="MERGE_COMMIT:UPSTREAM_COMMIT")
    parser.add_argument("--diff", action="store_true", help="show each difference")
    arguments = parser.parse_args()
    for pair in arguments.merges:
        replay(arguments.fork, arguments.upstream, *pair.split(":"), arguments.diff)
