"""Splits the lines that a side added into whole declarations."""

from collections.abc import Sequence
from dataclasses import dataclass

from forksync.cxx.brackets import find, is_balanced, outermost
from forksync.cxx.declarators import Declares, after_template_heads, read_declarator
from forksync.cxx.directives import BRANCHES, INCLUDES, Header
from forksync.cxx.outline import Node, Outline
from forksync.cxx.tokens import Tokens, blank_comments_and_literals, is_name, tokenize, words
from forksync.merge.hunks import Lines

_TAKES_NO_ROOM = frozenset(("using", "typedef", "friend", "static_assert", "constexpr", "extern"))
_ACCESS = frozenset(("public", "protected", "private"))


@dataclass(frozen=True)
class Declarations:
    """Lines that hold complete declarations, an include, a macro or a complete `#if` of these, with their comments."""

    lines: Lines
    tokens: Tokens
    names: frozenset[str]
    """The names that the block declares."""
    is_ordered: bool
    """Whether the block's order matters, as for a data member, a virtual function or a dynamic initialiser."""


def blocks(lines: Lines, scope: Node | None) -> list[Declarations] | None:
    """Split the lines into declarations, or return None if they hold anything else. The last block has no code."""
    result, start = [], 0
    for end in range(1, len(lines) + 1):
        if lines[end - 1].strip() and _is_complete(header := Header("".join(lines[start:end]))):
            if (block := _block(lines[start:end], header, scope)) is None:
                return None
            result.append(block)
            start = end
    rest = lines[start:]
    return None if Header("".join(rest)).code.strip() else [*result, Declarations(rest, (), frozenset(), False)]


def _is_complete(header: Header) -> bool:
    code = blank_comments_and_literals(header.code)
    ends_well = code.rstrip().endswith((";", "}")) or bool(header.directives)
    return ends_well and "/*" not in code and "*/" not in code and Outline(header).is_complete


def _block(lines: Lines, header: Header, scope: Node | None) -> Declarations | None:
    tokens, in_class = tokenize(header.code), scope is not None and scope.kind is Declares.CLASS
    kinds = {directive.name for directive in header.directives}
    if kinds - {*BRANCHES, *INCLUDES, "endif", "define"} or not is_balanced(tokens) or _changes_access(tokens):
        return None
    names = {
        name for directive in header.directives if directive.name == "define" for name in words(directive.rest)[:1]
    }
    # An include inside a class may bring in data members.
    is_ordered = in_class and not kinds.isdisjoint(INCLUDES)
    for node in Outline(header).nodes:
        if all(outer.kind is Declares.NAMESPACE for outer in list(node.ancestry())[1:]):
            if (declared := _declared_by(node, header, scope)) is None:
                return None
            names |= declared
            is_ordered |= _is_ordered(node, header, scope)
    return Declarations(lines, tokens, frozenset(names), is_ordered)


def _changes_access(tokens: Tokens) -> bool:
    return any(tokens[at] in _ACCESS and tokens[at + 1 : at + 2] == (":",) for at in outermost(tokens, angles=False))


def _declared_by(node: Node, header: Header, scope: Node | None) -> set[str] | None:
    """Return the names that `node` declares, or None for a statement, a macro call or names that cannot be read."""
    head = node.head[after_template_heads(node.head) :]
    if node.kind is Declares.NAMESPACE or head[:1] == ("static_assert",):
        return set()
    if node.kind is Declares.ENUM and not {"class", "struct"} & set(head):
        return set(words(header.code[node.start : node.end])) - {"enum"}
    name = _plain_name(node)
    if not name or head[:2] == ("using", "namespace") or _has_no_type(head, node, scope):
        return None
    has_second_name = node.body is None and find(head, ",") is not None
    return None if has_second_name else {name}


def _plain_name(node: Node) -> str:
    return next(iter(words(node.name.partition("<")[0].rpartition("::")[2])), "")


def _has_no_type(head: Tokens, node: Node, scope: Node | None) -> bool:
    """Whether `head` is a statement such as `step();` or `count = 0;`, and not a constructor or other declaration."""
    if node.kind not in (Declares.FUNCTION, Declares.OTHER) or "operator" in head:
        return False
    if scope and scope.kind is Declares.CLASS and _plain_name(scope) == _plain_name(node):
        return False
    before: Sequence[str] = [head[at] for at in outermost(head[: read_declarator(head).end])]
    is_declarator = all(is_name(token) or token in ("::", "<", "*", "&", "&&", "(", "[", "...") for token in before)
    types = sum(map(is_name, before)) - before[1:].count("::") - 1
    return not is_declarator or (types < 1 and node.body is None) or head[0] in ("return", "throw", "delete", "goto")


def _is_ordered(node: Node, header: Header, scope: Node | None) -> bool:
    head = set(node.head)
    in_class = scope is not None and scope.kind is Declares.CLASS
    if node.kind in (Declares.CLASS, Declares.ENUM):  # `struct Row {...} row;` declares data too
        return node.body is not None and not header.code[: node.end - 1].rstrip().endswith("}")
    if node.kind is Declares.FUNCTION:
        return "virtual" in head
    if node.kind is Declares.NAMESPACE or head & _TAKES_NO_ROOM:
        return False
    # Outside a namespace, the file may be a fragment that is included in a class or a function.
    return scope is None or (in_class and "static" not in head) or "(" in head
