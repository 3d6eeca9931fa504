"""The two trees that programs are compiled against."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.symbols import SymbolTable
from forksync.config import Config
from forksync.cxx.directives import Header
from forksync.cxx.wrappers import Wrappers
from forksync.parse.header_set import HeaderSet
from forksync.parse.parser import Parser
from forksync.parse.repair import Damage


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


@dataclass(frozen=True, eq=False)
class TreePair:
    base: ProfiledTree
    fork: ProfiledTree
    old: SymbolTable
    new: SymbolTable
    damage: tuple[Damage, ...]
    config: Config
    wrappers: Wrappers
    pool: Executor
