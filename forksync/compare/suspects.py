"""Picks the headers that may no longer be self-contained. One parse for every header would take many minutes."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from forksync.api.model.symbols import SymbolTable
from forksync.compare.passes import Pass
from forksync.cxx.directives import INCLUDES
from forksync.cxx.tokens import mentions, words
from forksync.cxx.uses import NameIndex
from forksync.cxx.view import TreeView, macro_name

_FEW = 12
_STANDARD_NAME = re.compile(r"\bstd\s*::\s*(\w+)|\b(u?int\d+_t|size_t|assert|printf|memcpy|memset)\b")


def suspects(whole: Pass, mode: str) -> list[str]:
    """Choose the headers to parse alone. `mode` is the config's `headers.alone`."""
    plan = whole.plan
    touched = plan.edited & plan.new.views.keys()
    reaching = plan.new.includers(*touched)
    candidates = [path for path in plan.old_source.entries if path in reaching and path not in whole.old.errors]
    if mode != "suspects" or len(candidates) <= _FEW:
        return candidates if mode != "none" else []
    return list(filter(_Signs(whole, touched).is_suspect, candidates))


def uses_a_macro_early(tree: TreeView, path: str) -> bool:
    """Whether, starting from this header, some `#include MACRO` comes before that macro's definition."""
    defined = set()
    for _, directive in tree.in_order([path]):
        defined.add(macro_name(directive))
        used = re.match(r"\w+", directive.rest) if directive.name in INCLUDES else None
        if used and used[0] not in defined:
            return True
    return False


class _NewNames(NamedTuple):
    """The names that a header uses now and did not use in base."""

    all: set[str]
    standard: set[str]


class _Signs:
    def __init__(self, whole: Pass, touched: frozenset[str]) -> None:
        self._old, self._new, self._touched = whole.plan.old, whole.plan.new, touched
        self._homes = _homes(whole.new)
        self._rewired = {path for path in touched if _targets(self._old, path) != _targets(self._new, path)}
        losing = (path for path in self._rewired if set(_targets(self._old, path)) - set(_targets(self._new, path)))
        self._above_a_lost_include = self._old.includers(*losing)
        self._compiled_in_base = NameIndex({path: view.text for path, view in self._old.views.items()})
        self._new_names = functools.cache(self._find_new_names)

    def is_suspect(self, path: str) -> bool:
        return (
            (path in self._rewired and (uses_a_macro_early(self._new, path) or self._closes_a_cycle(path)))
            or any(self._needs_more(path, self._new_names(part)) for part in self._edited_parts(path))
            or (path in self._above_a_lost_include and self._needs_what_it_lost(path))
        )

    def _edited_parts(self, path: str) -> Iterator[str]:
        """The header itself, and the new headers that it includes."""
        targets = (include.target or "" for include in self._new.includes(path))
        return filter(self._touched.__contains__, (path, *(part for part in targets if part not in self._old.views)))

    def _closes_a_cycle(self, path: str) -> bool:
        """Whether the header has a new include that leads back to it, or has such includes in a new order."""
        before, after = (
            [item.target for item in tree.includes(path) if item.target and path in tree.closure(item.target)]
            for tree in (self._old, self._new)
        )
        return bool(after) and before != after

    def _needs_more(self, entry: str, names: _NewNames) -> bool:
        """Whether `entry` includes no declaration of one of these names."""
        old, reached = self._old, self._new.closure(entry)
        if any(name in self._homes and not self._homes[name] & reached for name in names.all):
            return True
        return any(old.closure(entry).isdisjoint(self._compiled_in_base.holders(name)) for name in names.standard)

    def _find_new_names(self, path: str) -> _NewNames:
        before = self._old.views[path].text if path in self._old.views else ""
        added = "\n".join(set(self._new.views[path].text.split("\n")).difference(before.split("\n")))
        names = {name for name in set(words(added)) if not mentions(before, name)}
        return _NewNames(names, names & {"".join(groups) for groups in _STANDARD_NAME.findall(added)})

    def _needs_what_it_lost(self, path: str) -> bool:
        old, new = self._old, self._new
        reached = new.closure(path)
        lost = old.closure(path) - reached
        homes = (self._homes[name] for name in new.views[path].names if name in self._homes)
        if any(paths & lost and not paths & reached for paths in homes):
            return True
        outside = {item.directive.rest for header in reached for item in new.includes(header) if item.target is None}
        return any(item.target is None and item.directive.rest not in outside for item in old.includes(path))


def _targets(tree: TreeView, path: str) -> list[str]:
    return [include.target or include.directive.rest for include in tree.includes(path)]


def _homes(table: SymbolTable) -> dict[str, set[str]]:
    """For each macro and each name outside classes, the headers that declare it."""
    homes: dict[str, set[str]] = {}
    for names in table.scopes.values():
        for name, declarations in names.items():
            homes.setdefault(name, set()).update(path for path, _ in declarations)
    for path, view in table.tree.views.items():
        for directive in view.directives:
            homes.setdefault(macro_name(directive), set()).add(path)
    return homes
