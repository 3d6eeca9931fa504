"""Makes random edits of one header, and compares the findings that reuse earlier parses with those of a cold run.

python benchmarks/warm_and_cold.py [--fork SRC] [--base SRC] [--profile NAME]... [--count N] [--seed N]

The exit status is 1 if any edit's findings differ.
"""

import argparse
import os
import random
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import start_afresh

from forksync.config import load_config
from forksync.cxx.directives import Header
from forksync.gate.context import Context
from forksync.trees import Tree, open_source

DECLARED = r"\b(?:struct|class|using|enum|define) +(\w+)|\b(\w+)\([^()]*\w \w[^()]*\)"
# What each sort of edit looks for, and what it puts there. `@` is a name that some other header declares.
EDITS = {
    "a line dropped": (r"(?m)^ *[\w:].*; *$", ""),
    "a number": (r"(?<![\w.%])\d+(?=[;,>)])", r"1\g<0>"),
    "a parameter more": (r"\w \w+(?=\)(?: const)?\s*\{)", r"\g<0>, int more"),
    "a body that cannot be instantiated": (r"\)(?: const)?\s*\{", r"\g<0> static_assert(false);"),
    "members made private": (r"(?m)^struct \w[^;{]*\{", r"\g<0> private:"),
    "a member that cannot be instantiated": (r"(?m)^struct \w[^;{]*\{", r"\g<0> static_assert(false);"),
    "another header's name declared": (r"namespace \w+ *\{", r"\g<0> struct @ {};"),
    "another header's name used": (r"(?m)^\} *\n(?=\s*\Z)", r"template <int = sizeof(@)> struct Uses; \g<0>"),
    "another header's name for a variable": (r"\)(?: const)?\s*\{", r"\g<0> int @ = 0;"),
}


def declared_in(code):
    return [one or other for one, other in re.findall(DECLARED, code)]


def edits(codes, chance):
    """Without end: a description, a header and its new text. A header is picked the more often the more include it."""
    included = Counter(name for code in codes.values() for name in re.findall(r"#include .(\S+)[>\"]", code))
    paths = sorted(codes)
    weights = [included[path.rpartition("include/")[2]] ** 0.5 for path in paths]
    while True:
        path, other = chance.choices(paths, weights, k=2)
        code, sort = codes[path], chance.choice(["a name changed", *EDITS])
        if sort not in EDITS:
            for name in chance.sample(names := declared_in(code), min(1, len(names))):
                yield f"{sort}, {name}", path, re.sub(rf"\b{name}\b", f"{name}_other", code)
        elif (places := list(re.finditer(EDITS[sort][0], code))) and (names := declared_in(codes[other])):
            place = chance.choice(places)
            text = place.expand(EDITS[sort][1].replace("@", chance.choice(names)))
            line = code.count("\n", 0, place.end()) + 1
            yield f"{sort}, line {line}", path, code[: place.start()] + text + code[place.end() :]


def facts(found):
    findings = (one for one in found.findings if one.rule != "fork_api_broken")
    return {repr(one) for one in (*findings, *found.coverage.items(), *found.parity.items())}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fork", default="pypi:sycl-tla==0.9.1")
    parser.add_argument("--base", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--profile", action="append", default=[])
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    source = open_source(options.fork)
    config = load_config(source)
    fork, base = (one.tree(config.headers.roots) for one in (source, open_source(options.base)))
    files = dict(fork.loader(fork.blobs))
    codes = {path: Header(text).code for path, text in fork.read(fork.blobs).items()}
    comparer, differing, breaking = Context().comparer(config, options.profile), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("gate", "cold"):
            start_afresh(Path(scratch, name), config)
        made = edits(codes, random.Random(options.seed))
        for number, (what, path, text) in zip(range(options.count), made, strict=False):
            edited = Tree.of("the edit", files | {path: text.encode()})
            os.environ["FORKSYNC_CACHE_DIR"] = str(Path(scratch, "gate", "cache"))
            before, warm = comparer.change(base, fork, base, edited, base)
            os.environ["FORKSYNC_CACHE_DIR"] = str(Path(scratch, "cold", "cache"))
            cold = comparer.divergence(base, edited)
            differences = sorted(facts(warm) ^ facts(cold))
            differing += bool(differences)
            breaking += cold.coverage != before.coverage
            print(f"{number} {path}: {what}", *(one[:400] for one in differences), sep="\n  ", flush=True)
    print(f"{options.count} edits, {breaking} of which change the coverage; {differing} differ from a cold run")
    return int(bool(differing))


if __name__ == "__main__":
    sys.exit(main())
