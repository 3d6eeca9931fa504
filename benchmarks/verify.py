"""Plants a wrong result in a real header, and times `verify --since` on it. It needs nvcc.

python benchmarks/verify.py [--base SRC] [--fork SRC]
"""

import argparse
import json
import resource
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from timing import start_afresh, timed

from forksync import cache
from forksync.config import load_config
from forksync.run.compile.configure import whole_tree
from forksync.trees import open_source

HEADER = "include/cutlass/epilogue/thread/linear_combination.h"
RIGHT, WRONG = "mul_add_source(beta_, converted_source)", "mul_add_source(alpha_, converted_source)"


def plant(source, folder):
    whole_tree(source).write_to(folder)
    git = ["git", "-C", folder, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for step in (["init", "-q"], ["add", "--all", "--force"], ["commit", "-qm", "Start"]):
        subprocess.run([*git, *step], check=True)
    text = (folder / HEADER).read_text()
    assert RIGHT in text
    (folder / HEADER).write_text(text.replace(RIGHT, WRONG, 1))


def processor_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--fork", help="One against which base's examples compile. Default: a copy of base.")
    parser.add_argument("--jobs", default="2")
    options = parser.parse_args()
    source = open_source(options.fork or options.base)
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        plant(source, work / "fork")
        start_afresh(work, load_config(source))
        arguments = ["--upstream", options.base, "--base", options.base, "--since", "HEAD", "--jobs", options.jobs]
        for name in ("first run", "index cached, no build cached", "repeat"):
            if name.startswith("index"):
                shutil.rmtree(cache.area("kernels"))
            before = processor_seconds()
            seconds, _ = timed("verify", *arguments, cwd=work / "fork", output=work / "report.json")
            results = json.loads((work / "report.json").read_text())["results"]
            statuses = Counter(result["status"] + " before" * result["existing"] for result in results)
            compiled, processor = sum(not result["cached"] for result in results), processor_seconds() - before
            print(f"{name}: {seconds:.0f} s, {processor:.0f} CPU s, {compiled} compiled, {dict(statuses)}", flush=True)
        for result in results:
            print(f"{result['status']:15}{result['client']}: {result['reason']}")


if __name__ == "__main__":
    main()
