"""Cuts a header's text into statements, without a compiler and across all branches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forksync.api.header import BRANCHES, Header
from forksync.api.tokens import blank, blank_comments_and_literals
from forksync.api.view import macro_name

_TEMPLATE_HEAD = re.compile(r"template\s*<[^<>]*(?:<[^<>]*(?:<[^<>]*>[^<>]*)*>[^<>]*)*>")
_SCOPE = re.compile(r'\b(?:namespace\b[\w\s:]*|extern\s*(?:"C")?\s*)$')
_TYPE = re.compile(r"\s*(?:\w+\s*:\s*)?(?:typedef\s+)?(?:struct|class|union|enum)\b(?:\s+class\b)?\s*(\w*)")
_FUNCTION = re.compile(r"[^=(]*?\b(\w+)\s*\([^;]*", re.DOTALL)
_NAMED = re.compile(r"[^=(\[]*?\b(\w+)\s*(?:=.*)?;?", re.DOTALL)
_NO_NAMES = ("operator", "decltype", "static_assert", "alignas", "__attribute__", "using", "namespace")


@dataclass(frozen=True)
class Statement:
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
    scopes: tuple[str, ...] = ()
    in_template: bool = False
    """Whether it lies in a class template."""

    @property
    def head(self) -> tuple[object, ...]:
        """All of it but a function's body."""
        return self.scopes, self.text, self.guards


def statements(header: Header) -> Iterator[Statement]:
    """Of all branches. Where branches do not pair their braces alike, statements run together and name nothing."""
    code = header.code
    for one in header.directives:
        code = code[: one.start] + blank(code[one.start : one.end]) + code[one.end :]
        if one.name not in (*BRANCHES, "endif") and not one.rest.startswith("unroll"):
            guards = tuple(f"{test.name} {test.rest}" for test in header.tests(one))
            yield Statement(macro_name(one), f"#{one.name} {one.rest}", guards)
    bare, start, skipped = blank_comments_and_literals(code), 0, 0
    owners: list[str] = []
    generic = [False]
    depth, body, closed = 0, 0, ""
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
            function = _function_name(head)
            yield Statement(name, closed + text, guards, inside, function, is_generic, owner, (*owners,), generic[-1])
        # In `struct S {...} s;` the variable has the class's type.
        closed = f"{owners[-1]} " if character == "}" and not body and classes else ""
        if character == "{":
            owners.append(opened[1] if opened else " ".join(head.split()))
            generic.append(is_generic)
        elif character == "}" and not body:
            owners, generic = owners[:-1], generic[:-1] or [False]
        start, body = at, 0
    yield Statement("", " ".join(code[start:].split()), ())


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
