"""The worker processes, the threads that wait for them, and what the passes of one run share."""

import contextlib
import gc
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

from forksync import cache
from forksync.api.model.snapshot import Snapshot
from forksync.api.model.symbols import SymbolTable
from forksync.compare.plan import Planner
from forksync.cxx.view import TreeView, View
from forksync.lazy import once
from forksync.parse.compiler import Compilers
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.reading import Reader
from forksync.parse.runner import Runner
from forksync.parse.unit import Unit
from forksync.parse.workers import Workers
from forksync.trees import Tree

# Threads mostly wait for worker processes or for each other, so there must be more than can be waiting at once.
_THREADS = 512


class Engine:
    def __init__(self, compilers: Compilers, workers: Workers, pool: Executor, scratch: Path) -> None:
        self.compilers, self.config, self.progress, self.pool = compilers, compilers.config, compilers.progress, pool
        self.reader, self.runner = Reader(self.config.headers), Runner(compilers, workers, scratch)
        self.parser = Parser(compilers, self.runner)
        self.planner = Planner(self.config, self.parser)
        self.base_symbols = once(self._base_symbols)

    @staticmethod
    @contextlib.contextmanager
    def start(compilers: Compilers, jobs: int | None) -> Iterator["Engine"]:
        was_collecting = gc.isenabled()
        gc.disable()  # it would walk millions of long-lived objects again and again
        with cache.scratch() as scratch:
            workers, pool = Workers(jobs), ThreadPoolExecutor(_THREADS)
            try:
                yield Engine(compilers, workers, pool, scratch)
            finally:
                workers.stop()
                pool.shutdown(cancel_futures=True)
                if was_collecting:
                    gc.enable()

    def read_pair(self, old: Tree, new: Tree) -> tuple[HeaderSet, HeaderSet]:
        before = self.reader.read(old)
        return before, before if new.digest == old.digest else self.reader.read(new, before)

    def symbols(
        self,
        tree: TreeView,
        snapshot: Snapshot,
        under: SymbolTable | None = None,
        repaired: Mapping[str, View] | None = None,
        keep_unreached: bool = False,
    ) -> SymbolTable:
        """The snapshot's declarations, laid over those of `under`. `repaired` has the text that was really parsed."""
        decls, views = {}, {}
        for path in under.decls if under else ():
            if under and path in (tree.headers if keep_unreached else tree.views):
                decls[path], views[path] = under.decls[path], under.view(path)
        for path in filter(tree.views.__contains__, snapshot.decls):
            decls[path], views[path] = snapshot.decls[path], (repaired or {}).get(path) or tree.views[path]
        return SymbolTable(tree, decls, views, snapshot.errors, self.config.api.internal_namespaces)

    def _base_symbols(self, tree: TreeView, unit: Unit) -> SymbolTable:
        return self.symbols(tree, self.parser.snapshot(unit))
