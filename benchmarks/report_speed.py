"""Times `forksync report` over every pending release, in the unit P, with no stored results.

python benchmarks/report_speed.py FORK UPSTREAM [OPTION OF REPORT]...
"""

import json
import sys
import tempfile
from pathlib import Path

from timing import start_afresh, timed
from unit import measure_p

from forksync.gate.inputs import open_inputs


def main(fork: str, upstream: str, *options: str) -> None:
    inputs = open_inputs(fork, upstream)
    with tempfile.TemporaryDirectory() as scratch:
        start_afresh(Path(scratch), inputs.config)
        output = Path(scratch, "report.json")
        for run in ("first", "again"):
            p = measure_p(inputs.base_tree, inputs.config)
            seconds, _ = timed("report", "--fork", fork, "--upstream", upstream, *options, output=output)
            print(f"{run}: {seconds:.0f} s = {seconds / p:.1f} P, with P = {p:.1f} s")
        for merge in json.loads(output.read_text(encoding="utf-8"))["merges"]:
            print(*(f"{merge['target']}, not checked: {reason}\n" for reason in merge["not_checked"]), sep="", end="")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
