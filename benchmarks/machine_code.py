"""Compares the Xe machine code across each of a fork's last commits that touch Xe headers, and prints a table.

python benchmarks/machine_code.py FORK_CLONE UPSTREAM_CLONE [--last N] [--max-clients N] [--keep DIR]

Only the fork's own clients are built, as `verify --since` chooses them. The cache makes an interrupted run resumable.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import forksync
from forksync.policy.machine_code import CodeStatus, code_summary
from forksync.render.verify import json

XE_HEADERS = [f"{root}/{name}" for root in ("include", "applications") for name in ("*xe_*", "*_xe.*")]
ONLY_THE_FORK = "verify.upstream.sources = []\nverify.python = []\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("fork")
    parser.add_argument("upstream")
    parser.add_argument("--last", type=int, default=10)
    parser.add_argument("--max-clients", type=int, default=10, help="as the key of [verify]")
    parser.add_argument("--keep", type=Path, help="write each commit's JSON into this folder")
    options = parser.parse_args()
    log = ["git", "log", "--first-parent", f"-{options.last}", "--format=%h", "--", *XE_HEADERS]
    commits = subprocess.run(log, cwd=options.fork, check=True, capture_output=True, text=True).stdout.split()
    print("| commit | clients | machine code | more spills in |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "forksync.toml")
        config.write_text(f"{ONLY_THE_FORK}verify.max_clients = {options.max_clients}\n")
        for commit in commits:
            report = forksync.verify(f"{options.fork}#{commit}", options.upstream, since=f"{commit}^", config=config)
            if options.keep:
                (options.keep / f"{commit}.json").write_text(json.render(report))
            own = [result for result in report.results if result.kind == "fork"]
            rows = [row for result in own for row in result.machine_code if row.status is CodeStatus.REGRESSED]
            cells = (
                f"`{commit}`",
                ", ".join(result.status for result in own),
                code_summary(result.machine_code for result in own),
                ", ".join(dict.fromkeys(row.family for row in rows)),
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
