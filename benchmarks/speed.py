"""Times `check` as a user runs it, in seconds and in P, with the peak memory of all its processes together.

python benchmarks/speed.py [--fork SRC] [--upstream SRC] [--base SRC] [--runs 3] [--scale]

Run it on an idle machine. It starts from a cache that holds only the downloads, and measures P before each run.
"""

import argparse
import functools
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import start_afresh, timed
from unit import measure_p

from forksync.config import load_config
from forksync.trees import open_source

FIRST = "include/cutlass/cutlass.h"
CORE, LEAF = "include/cute/layout.hpp", "include/cutlass/gemm/kernel/sm70_gemm.hpp"
ADDITION = "\n#if defined(CUTLASS_ENABLE_SYCL)\nnamespace cute { inline int lanes_@() { return 16; } }\n#endif\n"
# Each run puts its number for `@`, so that it finds nothing of the run before in the cache.
CHANGES = {
    "no header": ("README.md", r"\Z", "Line @.\n"),
    "a guarded addition to cute/layout.hpp": (CORE, r"\Z", ADDITION),
    "a body in cute/layout.hpp": (CORE, r"auto result = logical_product\(append<R>\(block\)", r"int a@; \g<0>"),
    "a signature in a kernel header": (LEAF, r"get_workspace_size\(Arguments const& args", r"\g<0>, int count@"),
    "the body of cute::size": (CORE, r"return size\(shape<Is\.\.\.>\(layout\)\);", r"(void)@; \g<0>"),
    "an enumerator in cutlass.h, the first header": (FIRST, r"\n  kInvalid\b", r"\n  kOther@,\g<0>"),
}


def show(label, *runs):
    seconds, in_p = (statistics.median(column) for column in zip(*((s, s / p) for p, s, _ in runs), strict=True))
    print(f"| {label} | {seconds:.1f} s | {in_p:.2f} P | {max(peak for *_, peak in runs) >> 20} MB |", flush=True)


def git(folder, *arguments):
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def changes(p, tree, folder, others, count):
    tree.write_to(folder)
    (folder / "README.md").write_text("")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(folder, *arguments)
    subprocess.run([sys.executable, "-m", "forksync", "check", *others], cwd=folder, capture_output=True, check=False)
    for label, (path, pattern, replacement) in CHANGES.items():
        runs = []
        for number in range(count):
            text, found = re.subn(pattern, replacement.replace("@", str(number)), (folder / path).read_text(), count=1)
            if not found:
                sys.exit(f"{path} no longer has the text that the change '{label}' edits.")
            (folder / path).write_text(text)
            runs.append((p(), *timed("check", "--since", "HEAD", *others, cwd=folder)))
            git(folder, "checkout", ".")
        show(f"`--since`: {label}", *runs)


def tenfold(tree, folder):
    """The headers and nine copies, each with its own folders, namespaces and macros."""
    tree.write_to(folder)
    names = re.compile(r"\b(cute|cutlass)\b|\b(CUTE|CUTLASS)(?=_)")
    texts = tree.read(path for path in tree.blobs if path.startswith("include/"))
    for copy in "abcdefghi":
        for path, text in texts.items():
            target = folder / names.sub(rf"\g<0>{copy}", path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(names.sub(rf"\g<0>{copy}", text))
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fork", default="pypi:sycl-tla==0.9.1")
    parser.add_argument("--upstream", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--base")
    parser.add_argument("--runs", type=int, default=3, help="how often to time each change")
    parser.add_argument("--scale", action="store_true", help="measure a tree with ten times the headers instead")
    options = parser.parse_args()
    fork, upstream = open_source(options.fork), open_source(options.upstream)
    config = load_config(fork)
    others = ["--upstream", options.upstream, *(["--base", options.base] if options.base else [])]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        start_afresh(work, config)
        headers = upstream.tree(config.headers.roots)
        p = functools.partial(measure_p, headers, config, runs=1)
        print(f"On {len(os.sched_getaffinity(0))} cores\n")
        print("| job | wall time | | peak memory |\n|---|---|---|---|")
        if options.scale:
            old, new = tenfold(headers, work / "old"), shutil.copytree(work / "old", work / "new")
            (new / CORE).write_text((new / CORE).read_text() + "\nnamespace cute { struct Added {}; }\n")
            count = sum(path.is_file() for path in old.rglob("*"))
            run = p(runs=3), *timed("diff", old, new, "--profile", "cuda-host")
            show(f"first `diff` of {count} headers, `cuda-host`", run)
            return
        for label in ("first `check`", "the same again"):
            show(label, (p(runs=3), *timed("check", "--fork", options.fork, *others)))
        changes(p, fork.tree(config.headers.roots), work / "fork", others, options.runs)


if __name__ == "__main__":
    main()
