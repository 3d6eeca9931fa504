"""The unit P: one bare libclang parse of all upstream's headers as one translation unit, bodies skipped."""

import statistics
import time

from forksync import cache
from forksync.config import Config
from forksync.parse.clang.job import TREE, Job
from forksync.parse.compiler import Compilers
from forksync.parse.workers import Workers
from forksync.threads import Cores
from forksync.trees import Tree
from forksync.trees.tree import HEADER_SUFFIXES


def measure_p(tree: Tree, config: Config, runs: int = 3) -> float:
    """Wall seconds, the median of `runs`, under the config's first profile."""
    compiler = Compilers(config).compiler(config.profiles[0])
    headers = dict.fromkeys([*config.headers.first, *(path for path in tree.blobs if path.endswith(HEADER_SUFFIXES))])
    lines = [f"#include <{name}>" for name in compiler.prelude] + [f'#include "{TREE}{path}"' for path in headers]
    times = []
    with cache.scratch() as scratch:
        tree.write_to(scratch / "tree")
        arguments = compiler.arguments(scratch / "tree", config.headers.roots, scratch / "overlay.json")
        for _ in range(runs):
            start = time.perf_counter()
            Workers(Cores(1)).run(Job(arguments, "\n".join(lines), str(scratch / "tree"), {}, None, skip_bodies=True))
            times.append(time.perf_counter() - start)
    return statistics.median(times)
