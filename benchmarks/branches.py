"""Plants an edit in randomly chosen conditional branches of the fork, and sees whether `diff` reports each rightly.

python benchmarks/branches.py [--fork SRC] [--base SRC] [--count 300] [--seed 1]

Each run has at most one edit in a header. An edit raises a number in the branch; where there is none, it adds an
`#error`. The exit status is 1 if an edit is missed or wrongly called a leak.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import forksync
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.config import load_config
from forksync.cxx.directives import TOP
from forksync.cxx.projection.conditions import FALSE
from forksync.cxx.projection.lines import branch_conditions
from forksync.cxx.tokens import blank_comments_and_literals
from forksync.parse.header_set import matches
from forksync.parse.reading import Reader
from forksync.trees import open_source

NUMBER = re.compile(r"(?<![\w.])\d+(?![\w.'])")


def choose(trees, count, rng):
    """(path, branch, whether upstream's users can take it). Headers take turns, or a few huge ones would have all."""
    pools = {}
    for path, header in sorted(trees.new.headers.items()):
        if path in trees.old.headers and not matches(path, trees.new.settings.exclude):
            conditions = branch_conditions(header, trees.projector)
            branches = [index for index in conditions if index != TOP and index != (header.guard or (None,))[0]]
            pools[path] = [
                (path, index, conditions[index] is not FALSE) for index in rng.sample(branches, len(branches))
            ]
    turns = [(turn, rng.random(), item) for pool in pools.values() for turn, item in enumerate(pool)]
    runs = {}
    for turn, _, item in sorted(turns)[:count]:
        runs.setdefault(turn, []).append(item)
    return list(runs.values())


def plant(text, header, branch):
    lines, code = text.split("\n"), blank_comments_and_literals(header.code).split("\n")
    opening = header.directives[branch]
    first = header.line_of(opening.end) + 1
    directives = {line for item in header.directives for line in range(item.line, header.line_of(item.end) + 1)}
    last = next(item.line for item in header.directives[branch + 1 :] if item.within == opening.within)
    for line in range(first, last):
        if line not in directives and header.branch_at(line) == branch and "static_assert" not in code[line - 1]:
            number = NUMBER.search(code[line - 1])
            if number and lines[line - 1].startswith(code[line - 1][: number.end()]):
                old = lines[line - 1]
                lines[line - 1] = f"{old[: number.start()]}{int(number[0]) + 1}{old[number.end() :]}"
                return "\n".join(lines), line, "number"
    lines.insert(first - 1, "#error planted")
    return "\n".join(lines), first, "#error"


def leaks(base, fork):
    findings = forksync.diff(base, fork).findings
    return {
        (finding.subject, mark): finding
        for finding in findings
        if finding.category == "leaked"
        for mark in finding.marks
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fork", default="pypi:sycl-tla==0.9.1")
    parser.add_argument("--base", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    source = open_source(options.fork)
    config = load_config(source)
    reader, fork = Reader(config.headers), source.headers(config.headers)
    trees = ProjectedTrees(config, reader.read(open_source(options.base).headers(config.headers)), reader.read(fork))
    known, totals = leaks(options.base, options.fork), Counter()
    for run in choose(trees, options.count, random.Random(options.seed)):
        with tempfile.TemporaryDirectory() as folder:
            fork.write_to(Path(folder))
            planted = {}
            for path, branch, is_live in run:
                text, line, kind = plant(fork.text(path), trees.new.headers[path], branch)
                Path(folder, path).write_text(text, encoding="utf-8")
                planted[path] = line, kind, is_live
            fresh = [finding for key, finding in leaks(options.base, folder).items() if key not in known]
        for path, (line, kind, is_live) in planted.items():
            here = [finding for finding in fresh if path in (finding.path, *(span[0] for span in finding.blame))]
            serious = [finding.rule for finding in here if finding.severity != "note"]
            outcome = ("found" if serious else "MISSED") if is_live else ("LEAK" if serious else "backend only")
            totals[outcome] += 1
            totals["by text alone"] += is_live and set(serious) == {"branch_changed"}
            if outcome.isupper():
                print(f"{outcome} {path}:{line} {kind} {sorted({finding.rule for finding in here})}", flush=True)
    print(dict(totals))
    return int(bool(totals["MISSED"] or totals["LEAK"]))


if __name__ == "__main__":
    sys.exit(main())
