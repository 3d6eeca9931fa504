"""Times the gate on a fork's latest one-header commits, and compares its findings with those of a cold run.

python benchmarks/one_header.py FORK_CLONE UPSTREAM [--last N] [--each-header-once]

Run it on an idle machine. The exit status is 1 if any commit's findings differ.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from replay import open_clone
from timing import start_afresh, timed
from unit import measure_p

from forksync import ForksyncError
from forksync.config import load_config
from forksync.trees import open_source

# Only a change has these.
OF_A_CHANGE = ("fork_api_broken", "policy_edited")


def one_header_commits(fork, roots):
    """Each with its header, newest first."""
    for commit in fork.repository.lines("rev-list", "--first-parent", fork.commit, "--", *roots):
        changed = fork.repository.lines("diff", "--name-status", f"{commit}^", commit, "--", *roots)
        if len(changed) == 1 and changed[0].startswith("M"):
            yield commit, changed[0].partition("\t")[2]


def found_in(output):
    result = json.loads(output.read_text(encoding="utf-8"))
    findings = (one for one in result["findings"] if one["rule"] not in OF_A_CHANGE)
    fields = ("id", "severity", "path", "line", "profiles", "message")
    return {json.dumps(one) for one in (result["coverage"], *([one[name] for name in fields] for one in findings))}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fork")
    parser.add_argument("upstream")
    parser.add_argument("--last", type=int, default=12)
    parser.add_argument("--each-header-once", action="store_true", help="take only the latest commit of each header")
    options = parser.parse_args()
    try:
        fork = open_clone(options.fork)
    except ForksyncError as error:
        parser.error(str(error))
    config, chosen = load_config(fork), {}
    for commit, header in one_header_commits(fork, config.headers.roots):
        chosen.setdefault(header if options.each_header_once else commit, (commit, header))
        if len(chosen) == options.last:
            break
    headers, times, differing = open_source(options.upstream).tree(config.headers.roots), [], 0
    with tempfile.TemporaryDirectory() as scratch:
        gate, cold = Path(scratch, "gate"), Path(scratch, "cold")
        for folder in (gate, cold):
            start_afresh(folder, config)

        def check(folder, commit, *more):
            os.environ["FORKSYNC_CACHE_DIR"] = str(folder / "cache")
            sources = "--fork", f"{options.fork}#{commit}", "--upstream", options.upstream
            return timed("check", *sources, *more, output=folder / "found.json")[0]

        for commit, header in reversed(chosen.values()):
            check(gate, f"{commit}^")
            p, seconds = measure_p(headers, config), check(gate, commit, "--since", f"{commit}^")
            check(cold, commit)
            differences = sorted(found_in(gate / "found.json") ^ found_in(cold / "found.json"))
            times.append(seconds / p)
            differing += bool(differences)
            print(f"{commit[:9]} {header}: {seconds:.1f} s, {seconds / p:.2f} P", *differences, sep="\n  ", flush=True)
    print(f"median {statistics.median(times):.2f} P, slowest {max(times):.2f} P; {differing} differ from a cold run")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
