"""What a mutation is, and the text operations that the mutators share."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .sites import Node

Edit = tuple[int, int, str]
Edits = Sequence[Edit] | None
"""None, or no edit, where a mutator does not apply."""


@dataclass(frozen=True)
class Kind:
    name: str
    label: str
    """`error` or `warning`: the least that a break must give. Else `harmless`."""
    site: str
    edits: Callable[[Node], Edits]
    blames: str
    """The right symbol: the `site`; the site or its `members`; or its `owner` or any of the owner's members."""


@dataclass(frozen=True)
class Mutation:
    kind: Kind
    node: Node
    edits: tuple[Edit, ...]

    def files(self) -> dict[str, str | None]:
        """The new texts. None for a file that is gone."""
        path = self.node.path
        text = self.node.library.texts[path]
        if self.kind.name == "header_removed":
            return {path: None}
        if self.kind.name == "header_moved_and_forwarded":
            folder, _, name = path.rpartition("/")
            return {f"{folder}/moved_{name}": text, path: f'#pragma once\n#include "moved_{name}"\n'}
        for start, end, new in sorted(self.edits, reverse=True):
            text = text[:start] + new + text[end:]
        return {path: text}


KINDS: list[Kind] = []
Mutator = Callable[[Node], Edits]


def mutator(label: str, site: str, blames: str = "site") -> Callable[[Mutator], Mutator]:
    def register(edits: Mutator) -> Mutator:
        KINDS.append(Kind(edits.__name__, label, site, edits, blames))
        return edits

    return register


def insert(at: int, text: str) -> Edit:
    return at, at, text


def first(matches: Sequence[re.Match[str]], new: str | Callable[[str], str], group: int = 0) -> Edits:
    """Replaces the first match."""
    return [(*one.span(group), new if isinstance(new, str) else new(one[group])) for one in matches[:1]]


def source(node: Node, start: int | None = None, end: int | None = None) -> str:
    return node.library.texts[node.path][start or node.start : end or node.end]


def stop(node: Node) -> int:
    """Its end, with its semicolon."""
    semicolon = re.match(r"\s*;", node.between(node.end, node.end + 200))
    return node.end + (semicolon.end() if semicolon else 0)


def is_whole(node: Node) -> bool:
    """Its text is one declaration, with no directive in it, and can be cut out or moved."""
    before = node.between(max(node.start - 2000, 0), node.start).rstrip()
    closed = stop(node) > node.end or (node.kind == "function" and node.code.endswith("}"))
    alone = sum(one.start == node.start for one in siblings(node)) == 1
    return closed and alone and before.endswith((";", "{", "}", ":")) and not re.search(r"#(?!\s*pragma)", node.code)


def siblings(node: Node) -> list[Node]:
    return node.parent.children if node.parent else []


def following(node: Node) -> Node | None:
    """The next declaration, if it is of the same kind and nothing stands between."""
    later = (one for one in siblings(node) if one.start >= node.end and one.kind == node.kind)
    return next((one for one in later if node.between(node.end, one.start).strip() in ("", ";", ",")), None)


def cut(node: Node) -> Edits:
    return [(node.start, stop(node), "")] if is_whole(node) else None


def swap(one: Node, other: Node) -> Edits:
    return [(one.start, one.end, source(other)), (other.start, other.end, source(one))]


def rename(within: Node, name: str, new: str) -> Edits:
    """Every use of the name, unless one of them may be something else's member."""
    if not name.isidentifier() or within.find(rf"(\.|->|::)\s*(template\s+)?{name}\b") or within.uses(new):
        return None
    return [(*use.span(), new) for use in within.uses(name)]


def is_unused(node: Node) -> bool:
    """Nothing else in the library names it."""
    return node.name.isidentifier() and node.library.words[node.name] == len(node.uses(node.name))


def is_only(node: Node) -> bool:
    """No overload, other declaration or inherited member of this name can stand in for it."""
    return not node.namesakes and not (node.owner and node.owner.parts("base")) and node.name.isidentifier()


def is_idle(node: Node) -> bool:
    """It can go, or change at will, and the library's own text still parses."""
    return is_only(node) and (len(node.outermost.uses(node.name)) == 1 if node.owner else is_unused(node))


def is_constructor(node: Node) -> bool:
    return node.owner is not None and node.kind == "function" and node.name == node.owner.name


def is_specialisation(node: Node) -> bool:
    return bool(node.find(rf"\b{node.name}\s*<", node.at, node.at + len(node.name) + 20))


def brace(node: Node) -> int | None:
    """Where a class's or enum's members start."""
    opening = node.find(r"\{", node.at)
    if not opening or not node.code.endswith("}") or any(one.end > opening[0].start() for one in node.parts("base")):
        return None
    head = node.between(node.at, opening[0].start())
    return opening[0].end() if head.count("<") == head.count(">") and "#" not in head else None


def body(node: Node) -> Node | None:
    return next(iter(node.parts("body")), None)


def closing(node: Node) -> int | None:
    """Where a named function's parameter list closes."""
    depth = 0
    for bracket in node.find(r"[()]", node.at) if node.name.isidentifier() else ():
        depth += 1 if bracket[0] == "(" else -1
        if not depth:
            return bracket.start()
    return None


def value(node: Node) -> re.Match[str] | None:
    """Group 1 is what follows the `=` of an alias, a variable or a parameter."""
    return next(iter(node.find(r"=\s*(.*\S)", max(node.at, node.start))), None)


def is_aggregate(node: Node) -> bool:
    hidden = any(one.access != "PUBLIC" for one in node.parts("field"))
    return not (
        hidden or node.parts("base", "other") or node.uses("virtual") or any(map(is_constructor, node.children))
    )
