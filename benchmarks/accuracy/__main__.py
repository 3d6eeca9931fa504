"""Mutates a real library's headers, and scores what `forksync diff` makes of it.

python -m benchmarks.accuracy --seed N [--seed N]... [--each 10] [--keep FOLDER] [--fix]

The exit status is 1 if fewer than 98% of the breaks are found, or if a harmless rewrite gives an error. With --fix
only breaks are drawn, and it is 1 if `fix` puts fewer than 95% of them right, or writes a wrong patch.
"""

import argparse
import difflib
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import forksync
from forksync.config import load_config
from forksync.policy.finding import Finding, Severity
from forksync.trees import open_source

from . import fixing
from .draw import compiling, draw, kinds
from .mutation import Mutation
from .score import GOOD, Outcome, score
from .sites import Library

TARGET = 0.98


def open_library(source: str, profile: str, folder: Path) -> Library:
    opened = open_source(source)
    config = load_config(opened)
    tree = opened.tree(config.headers.roots)
    tree.write_to(folder)
    return Library(folder, sorted(tree.blobs), config, profile)


def write_mutant(library: Library, mutations: Sequence[Mutation], folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(library.folder, folder)
    for mutation in mutations:
        for path, text in mutation.files().items():
            if text is None:
                (folder / path).unlink()
            else:
                (folder / path).write_bytes(text.encode("latin-1"))
    return folder


def show(outcome: Outcome) -> None:
    node = outcome.mutation.node
    print(f"\n{outcome.verdict.upper()}: {outcome.mutation.kind.name} {node.symbol} in {node.path}")
    old, new = node.library.texts[node.path], outcome.mutation.files()[node.path] or ""
    for line in list(difflib.unified_diff(old.splitlines(), new.splitlines(), n=1, lineterm=""))[2:18]:
        print(f"    {line[:160]}")
    for finding in outcome.findings[:4]:
        print(f"  {_line(finding)}")


def _line(finding: Finding) -> str:
    place = f"{finding.path}:{finding.line}"
    return f"{finding.severity} {finding.rule} {finding.symbol[:120]} {place} {finding.message[:300]}"


def summarise(outcomes: Sequence[Outcome], elsewhere: Sequence[Finding]) -> bool:
    """`elsewhere`: what the harmless rewrites gave in headers that they did not touch."""
    print()
    for name in dict.fromkeys(one.mutation.kind.name for one in outcomes):
        tally = Counter(one.verdict for one in outcomes if one.mutation.kind.name == name)
        print(f"{name:40} {', '.join(f'{count} {verdict}' for verdict, count in tally.most_common())}")
    for title, harmless in (("breaks", False), ("harmless rewrites", True)):
        own = [one for one in outcomes if (one.mutation.kind.label == "harmless") == harmless]
        counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(one.verdict for one in own).most_common())
        print(f"{len(own)} {title} of {len({one.mutation.kind.name for one in own})} kinds: {counts}")
    errors = sum(one.severity is Severity.ERROR for one in elsewhere)
    print(f"in headers that no rewrite touched: {errors} errors, {len(elsewhere) - errors} warnings")
    verdicts = Counter(one.verdict for one in outcomes)
    breaks = sum(one.mutation.kind.label != "harmless" for one in outcomes)
    return verdicts["found"] >= TARGET * breaks and not verdicts["error"] and not errors


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, action="append", required=True)
    parser.add_argument("--each", type=int, default=10, help="mutations drawn of each kind")
    parser.add_argument("--source", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--profile", default="cuda-host")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the mutated trees")
    parser.add_argument("--fix", action="store_true")
    options = parser.parse_args(arguments)

    outcomes: list[Outcome] = []
    false_alarms: list[Finding] = []
    fixes: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        library = open_library(options.source, options.profile, folder / "base")
        for seed in options.seed:
            most = None  # as many rewrites as there are breaks that compile
            for name, harmless in (("breaks", False), ("rewrites", True))[: 2 - options.fix]:
                drawn = draw(library, kinds(harmless), options.each, seed)[:most]
                mutations = compiling(library, drawn)
                most = len(mutations)
                print(f"\nSeed {seed}: {len(mutations)} of {len(drawn)} {name} compile", flush=True)
                mutant = write_mutant(library, mutations, folder / f"{name}-{seed}")
                result = forksync.diff(library.folder, mutant, profiles=[options.profile], jobs=options.jobs)
                scored, elsewhere = score(mutations, result.findings)
                outcomes += scored
                false_alarms += elsewhere if harmless else ()
                for outcome in scored:
                    if outcome.verdict not in GOOD:
                        show(outcome)
                for finding in elsewhere:
                    print(f"ELSEWHERE: {_line(finding)}")
                sys.stdout.flush()
                if options.fix:
                    fixes += fixing.fix_breaks(library.folder, mutant, scored, options.profile, options.jobs)
    if options.fix:
        return int(fixes["WRONG"] > 0 or fixes["fixed"] < fixing.TARGET * fixes.total())
    return int(not summarise(outcomes, false_alarms))


if __name__ == "__main__":
    sys.exit(main())
