"""The order in which headers are parsed together.

A header may specialise a template without including it. If it comes first, the compiler takes the specialisation for
the template itself, and every header that uses the real one fails.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.directives import Header
from forksync.cxx.includes import IncludeGraph, breadth_first
from forksync.cxx.templates import Classes, classes_in

_classes = functools.lru_cache(maxsize=4096)(classes_in)


def after_what_they_need(roots: Sequence[str], headers: Mapping[str, Header], graph: IncludeGraph) -> list[str]:
    """Reorders `roots` so that a header which specialises a template comes after one that declares it."""
    needs = _needs({path: _classes(header.code) for path, header in headers.items()})
    ordered: list[str] = []
    reached: set[str] = set()
    certain: set[str] = set()  # reached whatever a profile defines
    waiting = list(roots)

    def always_included(path: str) -> Iterator[str | None]:
        header, includes = headers[path], graph.includes(path) if path not in certain else ()
        return (item.target for item in includes if not any(header.conditions(item.directive)))

    while waiting:
        pending, waiting = waiting, []
        for root in pending:
            closure = graph.closure(root) if root not in reached else frozenset()
            if all(homes & closure or homes & certain for path in closure - reached for homes in needs.get(path, ())):
                ordered.append(root)
                reached |= closure
                certain |= breadth_first([root], always_included).keys()
            else:
                waiting.append(root)
        if len(waiting) == len(pending):
            break
    return ordered + waiting


def _needs(classes: Mapping[str, Classes]) -> dict[str, list[frozenset[str]]]:
    """For each template that a header specialises, the headers that declare it, of which one must come first."""
    homes: dict[str, list[str]] = {}
    for path, found in classes.items():
        for name in found.declared:
            homes.setdefault(name, []).append(path)

    def likeliest(name: str, namespaces: frozenset[str]) -> frozenset[str]:
        shared = {home: len(classes[home].namespaces & namespaces) for home in homes[name]}
        most = max(shared.values())
        return frozenset(home for home, count in shared.items() if count == most)

    return {
        path: [likeliest(name, found.namespaces) for name in found.specialised if name in homes]
        for path, found in classes.items()
        if found.specialised
    }
