"""Times `forksync report` over every pending release, in the unit P, with no stored results.

python benchmarks/report_speed.py FORK UPSTREAM [OPTION OF REPORT]...
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from unit import measure_p

from forksync import cache
from forksync.commands.inputs import open_inputs


def main(fork: str, upstream: str, *options: str) -> None:
    inputs = open_inputs(fork, upstream)
    unit = measure_p(inputs.base_tree, inputs.config)
    print(f"P = {unit:.1f} s")
    command = [sys.executable, "-P", "-m", "forksync", "report", "--fork", fork, "--upstream", upstream, *options]
    with tempfile.TemporaryDirectory() as folder:
        for downloads in ("wheels", "sdk", "toolchains", "repos"):
            Path(folder, downloads).symlink_to(cache.area(downloads))
        for run in ("first", "again"):
            start, before = time.perf_counter(), cpu_seconds()
            environment = os.environ | {"FORKSYNC_CACHE_DIR": folder}
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
            wall = time.perf_counter() - start
            print(f"{run}: {wall:.0f} s = {wall / unit:.1f} P, {cpu_seconds() - before:.0f} s of CPU")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
