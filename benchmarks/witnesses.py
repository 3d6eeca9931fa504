"""How many of the errors between two trees get a witness, and whether the witnesses hold when compiled by themselves.

python benchmarks/witnesses.py OLD_SRC NEW_SRC [--profile NAME] [--repeat N] [--list]
"""

import argparse
import random
import time
from collections import Counter

from forksync.compare import Comparer
from forksync.compare.prover import Prover, is_provable
from forksync.config import load_config
from forksync.trees import open_source


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("old")
    options.add_argument("new")
    options.add_argument("--profile", default="cuda-host")
    options.add_argument("--repeat", type=int, default=10, help="how many witnesses, drawn at random, to compile again")
    options.add_argument("--list", action="store_true", help="list the unproved errors")
    given = options.parse_args()

    sources = open_source(given.old), open_source(given.new)
    config = load_config(sources[1])
    base, fork = (source.tree(config.headers.roots) for source in sources)
    errors = list(filter(is_provable, Comparer(config, [given.profile]).divergence(base, fork).findings))
    prover, start = Prover(config, base, fork), time.monotonic()
    results = prover.results(errors)
    seconds = time.monotonic() - start

    proved = [one for one in errors if one.id in results and results[one.id].error]
    leads = {one.id for one in errors if one.id in results and one not in proved}
    print(f"{len(proved)} of {len(errors)} errors proved ({len(proved) / max(len(errors), 1):.0%}) in {seconds:.0f} s")
    print(f"{len(leads)} unproved ones have a candidate that compiles against both trees")
    print("by form:", dict(Counter(results[one.id].form for one in proved).most_common()))
    by_rule = Counter(one.rule for one in proved)
    for rule, count in Counter(one.rule for one in errors).most_common():
        print(f"  {rule:32} {by_rule[rule]:4} of {count}")
    for one in errors if given.list else ():
        if one not in proved:
            print("both compile" if one.id in leads else "no program", one.id, one.rule, one.symbol, sep="  ")

    drawn = [results[one.id] for one in random.Random(0).sample(proved, min(given.repeat, len(proved)))]
    failed = [one for one in drawn if not prover.replay(one.program, given.profile, one.error).shows_break]
    print(f"{len(drawn) - len(failed)} of {len(drawn)} witnesses show the same error when compiled by themselves")
    for one in failed:
        print(one.program, one.error)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
