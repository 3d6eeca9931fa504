"""Times every row of the budgets in docs/speed.md, in seconds and in P, with the peak memory of all processes together.

python benchmarks/speed.py [--fork SRC] [--upstream SRC] [--only GROUP]... [--api]

Run it on an idle machine. It starts from a cache that holds only the downloads, and measures P before each group.
The groups `merge` and `xe` need clones of both, and are left out without them. `xe` needs ocloc.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import start_afresh, timed, timed_call
from unit import measure_p

from forksync.gate.inputs import open_inputs
from forksync.run.compile.configure import whole_tree

CORE, LEAF = "include/cute/layout.hpp", "include/cutlass/gemm/kernel/sm70_gemm.hpp"
XE, EPILOGUE = "include/cutlass/gemm/collective/xe_mma.hpp", "include/cutlass/epilogue/thread/linear_combination.h"
GUARDED = "\n#if defined(CUTLASS_ENABLE_SYCL)\nnamespace cute { inline int lanes() { return 16; } }\n#endif\n"
# Each is a header, a pattern, and what to put in its place.
CHANGES = {
    "no header": ("README.md", r"\Z", "One more line.\n"),
    "a body in an Xe header": (XE, r"\(void\) ?workspace;", r"\g<0> (void)1;"),
    "a guarded addition to `cute/layout.hpp`": (CORE, r"\Z", GUARDED),
    "a signature in a header that few include": (LEAF, r"get_workspace_size\(Arguments const& args", r"\g<0>, int n"),
    "a body in `cute/layout.hpp`": (CORE, r"auto result = logical_product\(append<R>\(block\)", r"int a; \g<0>"),
}
WRONG_FACTOR = (EPILOGUE, r"mul_add_source\(beta_, converted_source\)", "mul_add_source(alpha_, converted_source)")
XE_ATOM = "include/cute/arch/mma_xe.hpp"
SECOND_ACCUMULATOR = (
    r"(?s)(for \(int k_tile = .*?)(cute::gemm\(tiled_mma, tCrA, tCrB, accum\);.*?barrier_wait\(barrier_scope\);\s*\})",
    r"""auto odd = make_fragment_like(accum); clear(odd);
    \1 if (k_tile % 2) cute::gemm(tiled_mma, tCrA, tCrB, odd); else \2
    CUTLASS_PRAGMA_UNROLL
    for (int i = 0; i < size(accum); ++i) accum(i) += odd(i);""",
)
# The first finds nothing in the cache, and leaves the merge base there.
XE_CHANGES = {
    "a renamed local, first run": (XE, r"(?s)\bprefetch_k\b.*", lambda rest: rest[0].replace("prefetch_k", "ahead")),
    "a second accumulator": (XE, *SECOND_ACCUMULATOR),
    "a misspelt operand": (XE_ATOM, r"DST\.0 DST\.0 SRC1_UD\.0", "DST.0 DST.0 SRC1_DU.0"),
}
IDENTITY = {"NAME": "benchmark", "EMAIL": "benchmark@example.invalid"}


def git(folder, *arguments, check=True):
    return subprocess.run(["git", *arguments], cwd=folder, check=check, capture_output=True, text=True).stdout


def edit(folder, path, pattern, replacement):
    text, found = re.subn(pattern, replacement, (folder / path).read_text(), count=1)
    if not found:
        sys.exit(f"{path} no longer has the text that the benchmark edits.")
    (folder / path).write_text(text)


def copies(tree, folder, names):
    """Write the headers, and one copy of them for each name, with its own folders, namespaces and macros."""
    tree.write_to(folder)
    words = re.compile(r"\b(cute|cutlass)\b|\b(CUTE|CUTLASS)(?=_)")
    texts = tree.read(path for path in tree.blobs if path.startswith("include/"))
    for name in names:
        for path, text in texts.items():
            target = folder / words.sub(rf"\g<0>{name}", path)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(words.sub(rf"\g<0>{name}", text))
    return folder


class Benchmark:
    def __init__(self, options, work):
        self.options, self.work, self.fork, self.p = options, work, work / "fork", 0.0
        self.inputs = open_inputs(options.fork, options.upstream)
        self.has_history = bool(self.inputs.fork.commit and self.inputs.upstream.commit)
        if self.has_history:
            git(work, "clone", "--shared", "--no-checkout", options.fork.partition("#")[0], self.fork)
            git(self.fork, "reset", self.inputs.fork.commit)
            git(self.fork, "checkout-index", "--all", "--force", "--index", check=False)  # it may lack large files
        else:
            whole_tree(self.inputs.fork).write_to(self.fork)
            (self.fork / "README.md").touch()
            for arguments in (["init"], ["add", "--all", "--force"], ["commit", "-m", "Start"]):
                git(self.fork, *arguments)
        start_afresh(work, self.inputs.config)

    def show(self, label, seconds, peak):
        print(f"| {label} | {seconds:.1f} s | {seconds / self.p:.2f} P | {peak >> 20} MB |", flush=True)

    def run(self, label, command, since=None):
        """Time a command that the CLI and the Python API both take with these options alone."""
        upstream = self.options.upstream
        if self.options.api:
            keywords = {"since": since} if since else {}
            self.show(label, *timed_call(command, self.fork, upstream=upstream, **keywords))
        else:
            options = ("--since", since) if since else ()
            self.show(label, *timed(command, "--upstream", upstream, *options, cwd=self.fork))

    def gate(self):
        self.run("first `check`", "check")
        self.run("the same again", "check")
        for label, change in CHANGES.items():
            edit(self.fork, *change)
            self.run(f"`check --since`: {label}", "check", since="HEAD")
            git(self.fork, "checkout", change[0])

    def fix(self):
        self.run("`fix`", "fix")

    def verify(self):
        edit(self.fork, *WRONG_FACTOR)
        self.run("`verify --since`: a wrong factor in `LinearCombination`", "verify", since="HEAD")
        git(self.fork, "checkout", EPILOGUE)

    def xe(self):
        if not self.has_history:
            return
        result = self.work / "result.json"

        def verify(label):
            options = "--since", "HEAD", "--upstream", self.options.upstream
            measured = timed("verify", *options, cwd=self.fork, output=result)
            results = json.loads(result.read_text())["results"]
            said = ", ".join(f"{one['status']} from the cache" if one["cached"] else one["status"] for one in results)
            self.show(f"`verify --since`: {label}: {said}", *measured)
            print(*(f"{one['client']}: {one['reason']}" for one in results), sep="\n", file=sys.stderr)

        for label, change in XE_CHANGES.items():
            edit(self.fork, *change)
            verify(label)
            if change[1:] == SECOND_ACCUMULATOR:
                verify("the same again")
            git(self.fork, "checkout", change[0])

    def merge(self):
        if not self.has_history:
            return
        result, trees = self.work / "result.json", ("--upstream", self.options.upstream)
        self.show("`report`", *timed("report", *trees, cwd=self.fork, output=result))
        report = json.loads(result.read_text())
        fix = next(fix["commit"] for fix in report["upstream_fixes"] if fix["applies"])
        self.show("`pick` of one fix", *timed("pick", fix, *trees, "--worktree", self.work / "pick", cwd=self.fork))
        target, worktree = report["merges"][0]["target"], self.work / "sync"
        sync = "sync", "--to", target, "--worktree", worktree
        self.show(f"`sync --to {target}`", *timed(*sync, *trees, cwd=self.fork, output=result))
        # The fork's side settles each conflict, which is enough for the audit and the check to run.
        for path in git(worktree, "diff", "--name-only", "--diff-filter=U").splitlines():
            git(worktree, "checkout", "--ours", "--", path, check=False)
        git(worktree, "add", "--all")
        licences = [f"--accept-licence={licence}" for licence in json.loads(result.read_text())["undecided_licences"]]
        self.show("`sync --continue`", *timed("sync", "--continue", *licences, cwd=worktree))

    def growth(self):
        for names in ("", "abcdefghi"):
            old = copies(self.inputs.base_tree, self.work / f"old{names}", names)
            new = shutil.copytree(old, self.work / f"new{names}")
            edit(new, CORE, r"\Z", "\nnamespace cute { struct Added {}; }\n")
            count = sum(path.is_file() for path in old.rglob("*"))
            self.show(
                f"first `diff` of {count:,} headers, one profile", *timed("diff", old, new, "--profile=cuda-host")
            )


def main():
    groups = ("gate", "fix", "verify", "merge", "growth", "xe")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--fork", default="pypi:sycl-tla==0.9.1")
    parser.add_argument("--upstream", default="pypi:nvidia-cutlass==4.2.0.0")
    parser.add_argument("--only", action="append", choices=groups, help="time this group alone; repeats")
    parser.add_argument("--api", action="store_true", help="run check, fix and verify through the Python API")
    options = parser.parse_args()
    for role in ("AUTHOR", "COMMITTER"):
        os.environ.update({f"GIT_{role}_{key}": value for key, value in IDENTITY.items()})
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(options, Path(scratch))
        print(f"On {len(os.sched_getaffinity(0))} cores\n\n| job | wall time | | peak memory |\n|---|--:|--:|--:|")
        for group in options.only or groups:
            benchmark.p = measure_p(benchmark.inputs.base_tree, benchmark.inputs.config)
            getattr(benchmark, group)()


if __name__ == "__main__":
    main()
