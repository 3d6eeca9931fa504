"""Tells, from text alone, whether an edit of one header can matter to the compiling of others."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from forksync.api.header import BRANCHES, Header
from forksync.api.tokens import blank, blank_comments_and_literals, mentions
from forksync.api.view import macro_name

_TEMPLATE_HEAD = re.compile(r"template\s*<[^<>]*(?:<[^<>]*(?:<[^<>]*>[^<>]*)*>[^<>]*)*>")
_SCOPE = re.compile(r'\b(?:namespace\b[\w\s:]*|extern\s*(?:"C")?\s*)$')
_TYPE = re.compile(r"\s*(?:\w+\s*:\s*)?(?:typedef\s+)?(?:struct|class|union|enum)\b(?:\s+class\b)?\s*(\w*)")
_FUNCTION = re.compile(r"[^=(]*?\b(\w+)\s*\([^;]*", re.DOTALL)
_NAMED = re.compile(r"[^=(\[]*?\b(\w+)\s*(?:=.*)?;?", re.DOTALL)
_NO_NAMES = ("operator", "decltype", "static_assert", "alignas", "__attribute__", "using", "namespace")


@dataclass(frozen=True)
class _Statement:
    name: str
    """Another header that depends on it has this word. Empty if that cannot be told."""
    text: str
    guards: tuple[str, ...]
    body: str = ""
    function: str = ""
    """The first word of a function's name. Empty if that cannot be told."""
    is_generic: bool = False
    """Whether it is a template or lies in one."""
    owner: str = ""
    """The outermost class that it lies in."""


@dataclass(frozen=True)
class Edit:
    bodies: frozenset[str] | None
    """Only a unit that instantiates one of these templates can notice it from outside. None: any unit may."""
    names: frozenset[str] | None
    """The classes, and the other names outside classes, whose declarations it touches. None: that cannot be told."""


def edit_of(path: str, before: Header, tree: Mapping[str, Header]) -> Edit:
    old, new = Counter(_statements(before)), Counter(_statements(tree[path]))
    # The order of fields and enumerators is meaning too.
    kept = [[one for one in side.elements() if one in old and one in new] for side in (old, new)]
    if kept[0] != kept[1]:
        return Edit(None, None)
    names = frozenset(one.owner or one.name for one in (old - new) + (new - old))
    return Edit(_exposed_bodies(path, old, new, tree), None if "" in names else names)


def _exposed_bodies(
    path: str, old: Counter[_Statement], new: Counter[_Statement], tree: Mapping[str, Header]
) -> frozenset[str] | None:
    exposed: set[str] = set()
    for changed, others in ((old - new, new), (new - old, old)):
        heads = {(one.text, one.guards) for one in others if one.body}
        for one in changed:
            if one.name and not _is_named_elsewhere(one, path, tree):
                continue
            if not (one.body and (one.text, one.guards) in heads and one.function):
                return None
            if not one.is_generic and re.search(r"\b(constexpr|consteval|auto)\b", one.text):
                return None  # its callers see its result
            exposed.add(one.function)
    return frozenset(exposed)


def _is_named_elsewhere(statement: _Statement, path: str, tree: Mapping[str, Header]) -> bool:
    """Its own header counts too, beyond the statement itself: others may reach it through what is declared there."""
    word = re.compile(rf"\b{statement.name}\b")
    if len(word.findall(tree[path].code)) > len(word.findall(statement.text + " " + statement.body)):
        return True
    return any(other != path and mentions(header.code, statement.name) for other, header in tree.items())


def _statements(header: Header) -> Iterator[_Statement]:
    """Of all branches. Where branches do not pair their braces alike, statements run together and name nothing."""
    code = header.code
    for one in header.directives:
        code = code[: one.start] + blank(code[one.start : one.end]) + code[one.end :]
        if one.name not in (*BRANCHES, "endif") and not one.rest.startswith("unroll"):
            guards = tuple(f"{test.name} {test.rest}" for test in header.tests(one))
            yield _Statement(macro_name(one), f"#{one.name} {one.rest}", guards)
    bare, start, skipped = blank_comments_and_literals(code), 0, 0
    owners: list[str] = []
    generic = [False]
    depth = body = 0
    for mark in re.finditer(r"[;{}()]", bare):
        at, character = mark.end(), mark[0]
        depth += (character == "(") - (character == ")")
        skipped += (character == "{") - (character == "}") if skipped else 0
        if skipped or depth > 0 or character in "()":
            continue
        head = _TEMPLATE_HEAD.sub("", bare[start : body or at - 1]).strip()
        opened = _TYPE.match(head)
        if character == "{" and not (opened or _SCOPE.search(head)):
            skipped, body = 1, at - 1
            continue
        first = header.line_of(start + len(code[start:at]) - len(code[start:at].lstrip()))
        guards = tuple(f"{one.name} {one.rest}" for one in header.tests_at(first))
        # The directives inside a body are part of it.
        written = (
            header.code[start : body or at].split()
            if "#" in header.code[at - len(code[start:at].lstrip()) : body or at]
            else code[start : body or at].split()
        )
        classes = [owner for owner in owners if not _SCOPE.search(owner)]
        is_function = body and (_FUNCTION.fullmatch(head) or re.search(r"\boperator\b[^;]*\)[^=]*$", head))
        text = " ".join(written if is_function or not body else header.code[start:at].split())
        templates = re.findall(r"\btemplate\s*<\s*(>?)", bare[start : body or at])
        is_generic = templates[-1] != ">" if templates else generic[-1]
        if head and not (character == "{" and not opened):  # a namespace shows in the statements within it
            inside = " ".join(header.code[body:at].split()) if is_function else ""
            name, owner = _name(head, classes), classes[0] if classes else ""
            yield _Statement(name, f"{owners} {text}", guards, inside, _function_name(head), is_generic, owner)
        if character == "{":
            owners.append(opened[1] if opened else " ".join(head.split()))
            generic.append(is_generic)
        elif character == "}" and not body:
            owners, generic = owners[:-1], generic[:-1] or [False]
        start, body = at, 0
    yield _Statement("", " ".join(code[start:].split()), ())


def _function_name(head: str) -> str:
    function = _FUNCTION.fullmatch(head)
    if re.search(r"\boperator\b", head):
        return "operator"
    return function[1] if function and function[1] not in _NO_NAMES and not function[1].isupper() else ""


def _name(head: str, classes: list[str]) -> str:
    function, opened = _FUNCTION.fullmatch(head), _TYPE.match(head)
    if function and not opened and "operator" not in head and "virtual" not in head:
        name = function[1]
    elif classes:
        name = classes[0]
    else:
        named = opened or _NAMED.fullmatch(head)
        name = named[1] if named and not head.startswith(("enum", "using namespace", "namespace")) else ""
    return "" if name in _NO_NAMES or (name.isupper() and function) else name
