"""How many of the errors between two trees are proved or structurally certain, and whether the witnesses hold alone.

python benchmarks/witnesses.py OLD_SRC NEW_SRC [--profile NAME] [--prove] [--repeat N] [--list]
"""

import argparse
import random
from collections import Counter

from forksync.compare.prover import Prover, is_provable
from forksync.config import load_config
from forksync.gate.context import Context
from forksync.policy.finding import Finding
from forksync.trees import open_source

CERTAIN = {
    "a name is gone": (
        *("alias_removed", "class_removed", "declaration_unreachable", "enumerator_removed", "field_removed"),
        *("function_removed", "header_removed", "macro_removed", "variable_removed"),
    ),
    "a header does not compile": ("conflict_marker", "header_broken", "header_not_standalone"),
    "it takes other arguments": (
        *("parameter_added", "parameter_removed", "template_parameter_added", "template_parameter_removed"),
    ),
}


def standing(finding: Finding) -> str:
    if finding.witness:
        return "proved"
    return next((f"certain: {reason}" for reason, rules in CERTAIN.items() if finding.rule in rules), "neither")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("old")
    options.add_argument("new")
    options.add_argument("--profile", default="cuda-host")
    options.add_argument("--prove", action="store_true", help="look for witnesses of the certain errors too")
    options.add_argument("--repeat", type=int, default=10, help="how many witnesses, drawn at random, to compile again")
    options.add_argument("--list", action="store_true", help="list the errors without a witness, and the warnings")
    given = options.parse_args()

    sources = open_source(given.old), open_source(given.new)
    config = load_config(sources[1])
    base, fork = (source.headers(config.headers) for source in sources)
    findings = Context().comparer(config, [given.profile]).divergence(base, fork).findings
    prover = Prover(Context().comparer(config), base, fork)
    errors = list(filter(is_provable, findings))
    errors = list(prover.prove(errors)) if given.prove else errors

    print(", ".join(f"{count} {level}s" for level, count in Counter(f.severity for f in findings).items()))
    for name, count in Counter(map(standing, errors)).most_common():
        print(f"  {name:36} {count:4} of {len(errors)} ({count / len(errors):.0%})")
    listed = [*(error for error in errors if not error.witness), *(f for f in findings if f.severity == "warning")]
    for finding in listed if given.list else ():
        print(finding.severity, finding.id, finding.rule, finding.symbol[:80], finding.message[-160:], sep="  ")

    witnesses = [error.witness for error in errors if error.witness]
    drawn = random.Random(0).sample(witnesses, min(given.repeat, len(witnesses)))
    failed = [w for w in drawn if not prover.replay(w.program, w.profile, w.error).shows_break]
    print(f"{len(drawn) - len(failed)} of {len(drawn)} witnesses show the same error when compiled by themselves")
    for witness in failed:
        print(witness.program, witness.error)
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
