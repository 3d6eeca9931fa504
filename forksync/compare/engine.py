"""What the passes of one comparison share. It holds whole parses, so it lasts no longer than they are needed."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from forksync import cache, collector
from forksync.api.model.snapshot import Snapshot
from forksync.api.model.symbols import SymbolTable
from forksync.compare.plan import Planner
from forksync.compare.tools import Tools
from forksync.cxx.view import TreeView, View
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.runner import Runner
from forksync.parse.unit import Unit
from forksync.parse.workers import Workers
from forksync.threads import Pool, once
from forksync.trees import Tree


class Engine:
    def __init__(self, tools: Tools, pool: Pool, scratch: Path) -> None:
        self.tools, self.compilers, self.reader, self.pool = tools, tools.compilers, tools.reader, pool
        self.config, self.progress = self.compilers.config, self.compilers.progress
        self.runner = Runner(self.compilers, Workers(tools.cores), scratch)
        self.parser = Parser(self.compilers, self.reader, self.runner)
        self.planner = Planner(self.config, self.parser)
        self.base_symbols = once(self._base_symbols)

    @staticmethod
    @contextlib.contextmanager
    def start(tools: Tools) -> Iterator["Engine"]:
        with collector.paused(), cache.scratch() as scratch, Pool() as pool:
            yield Engine(tools, pool, scratch)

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
        """Build a symbol table from the snapshot, on top of `under`. `repaired` has the text that was really parsed."""
        decls, views = {}, {}
        if under:
            for path in under.decls:
                if under and path in (tree.headers if keep_unreached else tree.views):
                    decls[path], views[path] = under.decls[path], under.view(path)
        for path in filter(tree.views.__contains__, snapshot.decls):
            decls[path], views[path] = snapshot.decls[path], (repaired or {}).get(path) or tree.views[path]
        return SymbolTable(tree, decls, views, snapshot.errors, self.config.api.internal_namespaces)

    def _base_symbols(self, tree: TreeView, unit: Unit) -> SymbolTable:
        return self.symbols(tree, self.parser.snapshot(unit))
