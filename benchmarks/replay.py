"""Replays a fork's commits through the gate, each against its first parent.

python benchmarks/replay.py FORK_CLONE UPSTREAM [--cases FILE] [--last N] [--after HASH] [--commit HASH]...

FILE is JSON: {"harmful": [{"commit": "...", "paths": ["..."]}], "harmless": [{"commit": "..."}]}. A harmful commit must
give a new error or warning in one of its paths, and a harmless one no error but the ratchet's.
The exit status is 1 if one does not.
With --fix only the harmful ones are replayed, and `fix --since` must edit the fork and leave nothing.
"""

import argparse
import json
import sys
import time
from collections import Counter
from pathlib import Path

import forksync
from forksync.config import load_config
from forksync.files import write_atomically
from forksync.gate.inputs import open_inputs
from forksync.policy.finding import Finding, Severity, Status
from forksync.policy.ratchet import EDITED
from forksync.render.fix import summary
from forksync.render.json import render
from forksync.trees import Source, open_source


def open_clone(fork: str) -> Source:
    source = open_source(fork)
    if source.repository is None or source.commit is None:
        raise forksync.ForksyncError(f"{fork} has no history. Name a clone.")
    return source


def history(fork: str, last: int) -> tuple[list[str], list[str]]:
    """All the fork's commits, and the last first-parent ones that touch headers. Both are oldest first."""
    source = open_clone(fork)
    listing, roots = ("rev-list", "--reverse", source.commit), load_config(source).headers.roots
    latest = source.repository.lines(*listing, "--first-parent", f"--max-count={last}", "--", *roots)
    return source.repository.lines(*listing), latest


def outcome(label: str, paths: list[str], new: list[Finding]) -> str:
    if label == "harmful":
        placed = any({found.path, *found.include_chain} & set(paths) for found in new)
        return "found" if placed else "MISSED"
    errors = {found.rule for found in new if found.severity is Severity.ERROR}
    if label == "harmless":
        return "FALSE ALARM" if errors - {EDITED} else "quiet"
    return "red" if errors else "green"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("fork")
    parser.add_argument("upstream")
    parser.add_argument("--cases", type=Path)
    parser.add_argument("--last", type=int, default=0)
    parser.add_argument("--after", help="replay every first-parent commit after this one")
    parser.add_argument("--commit", action="append", default=[])
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--no-lag", action="store_true", help="take each commit's base as upstream, which is quicker")
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--keep", type=Path, help="a folder for each commit's JSON")
    options = parser.parse_args()

    labelled = json.loads(options.cases.read_text(encoding="utf-8")) if options.cases else {}
    cases = [(label, case) for label in ("harmful", "harmless")[: 2 - options.fix] for case in labelled.get(label, ())]
    commits, latest = history(options.fork, options.last)
    if options.after:
        source = open_clone(options.fork)
        latest = source.repository.lines("rev-list", "--first-parent", f"{options.after}..{source.commit}")
    cases += [("unlabelled", {"commit": commit}) for commit in (*options.commit, *latest)]
    # In order of age, each case finds most of its base's and its parent's parse in the cache.
    cases.sort(key=lambda case: next((at for at, one in enumerate(commits) if one.startswith(case[1]["commit"])), 0))

    tally: Counter[str] = Counter()
    for label, case in cases:
        commit, started = case["commit"], time.perf_counter()
        fork = f"{options.fork}#{commit}"
        try:
            upstream = options.upstream
            if options.no_lag:
                upstream = f"{upstream.partition('#')[0]}#{open_inputs(fork, upstream).base.source.commit}"
            result = forksync.check(fork, upstream, since=f"{commit}^", profiles=options.profile, jobs=options.jobs)
        except forksync.ForksyncError as error:
            tally[f"{label} NOT CHECKED"] += 1
            print(f"{commit[:9]} {label} NOT CHECKED: {error}", flush=True)
            continue
        new = [found for found in result.findings if found.status is Status.NEW and found.severity is not Severity.NOTE]
        verdict = f"{label} {outcome(label, case.get('paths', []), new)}"
        tally[verdict] += 1
        errors = sum(found.severity is Severity.ERROR for found in new)
        counts = f"{errors} errors, {len(new) - errors} warnings, {len(result.mended)} mended"
        print(f"{commit[:9]} {verdict}: {counts}, {time.perf_counter() - started:.0f} s")
        for found in new[: errors + 5]:
            print(f"    {found.severity} {found.rule} {found.path}:{found.line} {found.message[:200]}")
        if options.fix:
            fixed = forksync.fix((), fork, upstream, since=f"{commit}^", profiles=options.profile, jobs=options.jobs)
            tally[f"{label} {'fixed' if fixed.changes and fixed.passed else 'LEFT'}"] += 1
            print(summary(fixed))
            if options.keep:
                write_atomically(options.keep / f"{commit[:9]}.patch", fixed.patch)
        sys.stdout.flush()
        if options.keep:
            options.keep.mkdir(parents=True, exist_ok=True)
            (options.keep / f"{commit[:9]}.json").write_text(render(result), encoding="utf-8")
    print("; ".join(f"{number} {verdict}" for verdict, number in sorted(tally.items())))
    return int(any(verdict.split()[1].isupper() for verdict in tally))


if __name__ == "__main__":
    sys.exit(main())
