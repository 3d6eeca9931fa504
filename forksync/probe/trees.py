"""The two trees that programs are compiled against."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.symbols import SymbolTable
from forksync.config import Config
from forksync.cxx.directives import Header
from forksync.cxx.wrappers import Wrappers
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.repair import Damage
from forksync.parse.unit import Unit
from forksync.probe.program import CLIENT
from forksync.threads import Pool


@dataclass(frozen=True, eq=False)
class ProfiledTree:
    """One tree under one profile."""

    parser: Parser
    source: HeaderSet
    profile: str
    precompile: tuple[str, ...]
    repaired: Mapping[str, Header]
    relevant: Callable[[Iterable[Diagnostic]], list[Diagnostic]]
    """Leaves out the errors that the profile ignores."""

    def errors_of(self, program: str, repaired: Mapping[str, Header] | None = None) -> list[Diagnostic]:
        """Compiles a whole program against the tree as it is written, except for the `repaired` headers."""
        written = self.source.tree.read(damage.path for damage in self.source.damage)
        headers = {path: Header(text) for path, text in (written | {CLIENT: program}).items()} | dict(repaired or {})
        unit = Unit(self.source, self.profile, (CLIENT,), None, tuple(headers.items()))
        return self.relevant(self.parser.snapshot(unit).errors)


@dataclass(frozen=True, eq=False)
class TreePair:
    base: ProfiledTree
    fork: ProfiledTree
    old: SymbolTable
    new: SymbolTable
    damage: tuple[Damage, ...]
    config: Config
    wrappers: Wrappers
    pool: Pool
