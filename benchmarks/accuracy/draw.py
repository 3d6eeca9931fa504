"""Draws mutations that leave each other alone, and keeps those with which the library still compiles."""

import random
import re
from collections.abc import Iterator, Sequence

from . import breaks, rewrites
from .mutation import KINDS, Kind, Mutation
from .sites import Error, Library

__all__ = ["breaks", "compiling", "draw", "kinds", "rewrites"]  # importing the mutators registers them


def kinds(harmless: bool) -> list[Kind]:
    return [kind for kind in KINDS if (kind.label == "harmless") == harmless]


def draw(library: Library, wanted: Sequence[Kind], each: int, seed: int) -> list[Mutation]:
    """Up to `each` of every kind: one to a header, and one to a class or function with all its namesakes."""
    taken: set[str] = set()
    streams = [_candidates(library, kind, random.Random(f"{seed} {kind.name}"), taken) for kind in wanted]
    return [mutation for _ in range(each) for stream in streams if (mutation := next(stream, None))]


def _candidates(library: Library, kind: Kind, chance: random.Random, taken: set[str]) -> Iterator[Mutation]:
    """Headers are equally likely, or the generated lists of instructions would supply most sites."""
    for path in chance.sample(sorted(library.nodes), len(library.nodes)):
        sites = [] if path in taken else [node for node in library.nodes[path] if node.kind == kind.site]
        for node in chance.sample(sites, min(len(sites), 200)):
            family = path if kind.site in ("header", "namespace") else node.outermost.symbol
            public = (node.parent if node.parent and kind.site == "assertion" else node).is_public
            if public and family not in taken and (edits := kind.edits(node)):
                taken.update((path, family))
                yield Mutation(kind, node, tuple(edits))
                break


def compiling(library: Library, mutations: Sequence[Mutation]) -> list[Mutation]:
    """A mutation that broke the library itself would be found by any compiler, and would hide others."""
    kept = list(mutations)
    while errors := library.new_errors(_texts(kept)):
        blamed = {id(one) for error in errors for one in _suspects(library, error, kept)}
        if not blamed:
            blamed = {id(_culprit(library, kept))}
        kept = [one for one in kept if id(one) not in blamed]
    return kept


def _texts(mutations: Sequence[Mutation]) -> dict[str, str]:
    return {path: text or "" for one in mutations for path, text in one.files().items()}


def _suspects(library: Library, error: Error, mutations: Sequence[Mutation]) -> list[Mutation]:
    words = set(re.findall(r"\w+", error.message))
    named = [one for one in mutations if {one.node.name, one.node.outermost.name} <= words]
    paths = [path for path, _ in error.places]
    placed = sorted((one for one in mutations if one.node.path in paths), key=lambda one: paths.index(one.node.path))
    if named or placed:
        return named or placed[:1]
    lines = (library.code(path).split("\n")[line - 1] for path, line in error.places if path in library.texts)
    words.update(word for line in lines for word in re.findall(r"\w+", line))
    return [one for one in mutations if one.node.outermost.name in words]


def _culprit(library: Library, mutations: Sequence[Mutation]) -> Mutation:
    """The one that ends the longest run that compiles."""
    low, high = 0, len(mutations)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if library.new_errors(_texts(mutations[:middle])) else (middle, high)
    return mutations[low]
