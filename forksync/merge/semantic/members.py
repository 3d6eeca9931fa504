"""Finds what the backend loses when the fork's definition of a class gives way to one that upstream has added."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from forksync.clients.coverage.edits import plain_name
from forksync.cxx.calls import arguments, arity_of
from forksync.cxx.declarators import Declares, read_declarator
from forksync.cxx.outline import Node
from forksync.cxx.tokens import Tokens
from forksync.merge.semantic.versions import MergeVersions

_QUALIFIER_IN_ARGUMENTS = re.compile(r"(?<=[<,])(?:\w*::)+")


@dataclass(frozen=True)
class LostMembers:
    path: str
    line: int
    symbol: str
    names: tuple[str, ...]


def lost_members(versions: MergeVersions) -> Iterator[LostMembers]:
    for path, blob in sorted(versions.fork.items()):
        if blob in (versions.merged.get(path), versions.base.get(path)):
            continue
        in_base = {_key(node) for node in _classes(versions, versions.base, path)}
        for node in (node for node in _classes(versions, versions.fork, path) if _key(node) not in in_base):
            holders = versions.holding(versions.merged, plain_name(node.name)[-1])
            now = [(where, other) for where in holders for other in _classes(versions, versions.merged, where)]
            same = [(where, other) for where, other in now if _key(other) == _key(node)]
            theirs = [
                (where, other) for where, other in same if not versions.is_own(where, _line(versions, where, other))
            ]
            if theirs and not any(_key(one) == _key(node) for one in _classes(versions, versions.base, theirs[0][0])):
                kept = [one for where, other in same for one in _with_inherited(versions, where, other, set())]
                if names := sorted(set(_lost(_members(versions, versions.fork, path, node), kept))):
                    yield LostMembers(theirs[0][0], _line(versions, *theirs[0]), theirs[0][1].symbol, tuple(names))


def _classes(versions: MergeVersions, version: Mapping[str, str], path: str) -> list[Node]:
    nodes = versions.outline(version, path).nodes
    return [node for node in nodes if node.kind is Declares.CLASS and node.body is not None and plain_name(node.name)]


def _key(node: Node) -> str:
    return _QUALIFIER_IN_ARGUMENTS.sub("", "".join(node.symbol.split()))


def _line(versions: MergeVersions, path: str, node: Node) -> int:
    return versions.outline(versions.merged, path).lines(node)[0]


def _members(versions: MergeVersions, version: Mapping[str, str], path: str, node: Node) -> list[Node]:
    return [member for member in versions.outline(version, path).nodes if member.parent is node and member.name]


def _with_inherited(versions: MergeVersions, path: str, node: Node, seen: set[Node]) -> list[Node]:
    """Return the class's members, and those of every class that is named like one of its bases."""
    seen.add(node)
    members = _members(versions, versions.merged, path, node)
    for word in node.head[node.head.index(":") :] if ":" in node.head else ():
        for where in versions.holding(versions.merged, word) if word.isidentifier() else ():
            for base in _classes(versions, versions.merged, where):
                if base.name == word and base not in seen:
                    members += _with_inherited(versions, where, base, seen)
    return members


def _lost(members: Sequence[Node], kept: Sequence[Node]) -> Iterator[str]:
    """Name the members that are gone. An overload is gone if none takes its number of arguments."""
    for member in members:
        namesakes = [other for other in kept if other.name == member.name]
        if not namesakes:
            yield member.name
        elif member.kind is Declares.FUNCTION and all(other.kind is Declares.FUNCTION for other in namesakes):
            parameters = _parameters(member)
            if not any(arity_of(_parameters(other)).accepts(arity_of(parameters).most or 0) for other in namesakes):
                yield f"{member.name}({', '.join(map(' '.join, parameters))})"


def _parameters(function: Node) -> list[Tokens]:
    call = arguments(" ".join(function.head[read_declarator(function.head).end :]), 0)
    return call[0] if call else []
