"""Compares what nvcc makes of a program against two trees. Symbols are paired one to one, and every byte counts."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from forksync import cache
from forksync.cxx.diff import common_ends, unified
from forksync.run.compile.demangling import demangled
from forksync.run.compile.listings import STRING, Symbols, device_symbols, host_symbols

_NAME = re.compile(rf"{STRING}|(?<![\w.%])[A-Za-z_][\w$.]*")
_SHOWN_LINES = 24


@dataclass(frozen=True)
class Difference:
    names: tuple[str, ...] = ()
    """The mangled names of the functions and variables that differ, or that only one side has."""
    marks: frozenset[str] = frozenset()
    """A digest of each of them on both sides, which tells the same difference in another program."""
    excerpt: str = ""


def device_difference(old: bytes, new: bytes) -> Difference:
    return _difference(old, new, device_symbols)


def host_difference(old: bytes, new: bytes) -> Difference:
    return _difference(old, new, host_symbols)


def _difference(old: bytes, new: bytes, read: Callable[[bytes], Symbols]) -> Difference:
    if old == new:
        return Difference()
    before = read(old)
    after = _under_old_names(before, read(new))
    edited = [name for name in before if name in after and before[name] != after[name]]
    names = (*edited, *sorted(before.keys() ^ after.keys()))
    marks = frozenset(cache.digest(name, before.get(name), after.get(name)) for name in names)
    excerpt = _excerpt(before[edited[0]].split("\n"), after[edited[0]].split("\n")) if edited else ()
    return Difference(names, marks, "\n".join(excerpt))


def _under_old_names(old: Symbols, new: Symbols) -> Symbols:
    """Pair a symbol that only one side has with the one that the other side uses in its place, and rename it."""
    gone, added, renamed = old.keys() - new.keys(), new.keys() - old.keys(), dict[str, str]()
    pending = [(name, name) for name in old if name in new and old[name] != new[name]]
    for first, second in pending:
        if gone and added and _NAME.split(old[first]) == _NAME.split(new[second]):
            for was, now in zip(_NAME.findall(old[first]), _NAME.findall(new[second]), strict=True):
                if was in gone and now in added:
                    gone.remove(was)
                    added.remove(now)
                    renamed[now] = was
                    pending.append((was, now))
    if not renamed:
        return new
    return {
        renamed.get(name, name): _NAME.sub(lambda match: renamed.get(match[0], match[0]), text)
        for name, text in new.items()
    }


def _excerpt(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    same = common_ends(old, new)[0]
    window = slice(max(same - 2, 0), same + 200)  # a diff is quadratic, and a kernel is long
    yield f"{len(old):,} lines against base, {len(new):,} against the fork; they first differ at line {same + 1:,}"
    lines = list(unified(old[window], new[window], 2))[1:]
    yield from (" ".join(line[:160].split("\t")) for line in lines[:_SHOWN_LINES])


def readable(names: Sequence[str]) -> list[str]:
    """Demangle the names, drop their parameters, shorten their template arguments and remove duplicates."""
    plain = demangled(names[:40], "--no-params").values()
    return list(dict.fromkeys(_outer_arguments(name)[:200] for name in plain))


def _outer_arguments(name: str) -> str:
    """`a<b<c, d>, e>::f` becomes `a<b…>::f`: a generic kernel is known by its first argument."""
    kept, depth, is_first = [], 0, True
    for part in re.split(r"(operator[<>=-]+|[<>,])", name):
        if part == "<" and not depth:
            is_first = True
        elif depth and part in "<,":
            if is_first and part:
                kept.append("…")
            is_first = is_first and not part
        depth -= part == ">"
        if not depth or (depth == 1 and is_first):
            kept.append(part)
        depth += part == "<"
    return "".join(kept)
