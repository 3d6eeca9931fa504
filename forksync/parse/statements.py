"""Cuts a header's text into statements, without a compiler and across all branches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from forksync.cxx.directives import BRANCHES, Header
from forksync.cxx.tokens import blank, blank_comments_and_literals
from forksync.cxx.view import macro_name
from forksync.parse.declarators import Declarator, declarator

_SCOPE = re.compile(r'\b(?:namespace\b[\w\s:]*|extern\s*(?:"C")?\s*)$')
# After these a statement goes on past its braces: `a{1}, b{2} {...}`, `Int<N{}> f()`.
_GOES_ON = re.compile(r"\s*(?:[-+*/%&|^.,?=<>({]|:(?!:))")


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
    specialises: bool = False

    @property
    def head(self) -> tuple[object, ...]:
        """All of it but a function's body."""
        return self.scopes, self.text, self.guards


def statements(header: Header) -> list[Statement]:
    """Of all branches, in order. Where branches pair their braces unalike, statements run together and name nothing."""
    return [one for _, one in sorted((*_directives(header), *_declarations(header)), key=lambda placed: placed[0])]


def _directives(header: Header) -> Iterator[tuple[int, Statement]]:
    for one in header.directives:
        if one.name not in (*BRANCHES, "endif") and not one.rest.startswith("unroll"):
            guards = tuple(f"{test.name} {test.rest}" for test in header.tests(one))
            yield one.start, Statement(macro_name(one), f"#{one.name} {one.rest}", guards)


def _declarations(header: Header) -> Iterator[tuple[int, Statement]]:
    code = header.code
    for one in header.directives:
        code = code[: one.start] + blank(code[one.start : one.end]) + code[one.end :]
    bare, start, skipped = blank_comments_and_literals(code), 0, 0
    owners: list[str] = []
    generic = [False]
    depth, body, closed = 0, 0, ""
    for mark in re.finditer(r"[;{}()]", bare):
        at, character = mark.end(), mark[0]
        depth += (character == "(") - (character == ")")
        ends_a_body = skipped == 1 and character == "}"
        skipped += (character == "{") - (character == "}") if skipped or (body and character == "{") else 0
        if skipped or depth > 0 or character in "()" or (ends_a_body and _GOES_ON.match(bare, at)):
            continue
        head = bare[start : body or at - 1].strip()
        found, is_namespace = declarator(head), character == "{" and _SCOPE.search(head)
        if character == "{" and not (is_namespace or found.keyword):
            skipped, body = 1, at - 1
            continue
        begin = at - len(code[start:at].lstrip())
        guards = tuple(f"{one.name} {one.rest}" for one in header.tests_at(header.line_of(begin)))
        classes = [owner for owner in owners if not _SCOPE.search(owner)]
        # The directives inside a statement are part of it.
        split = body if body and found.is_function else at
        text, inside = (" ".join(part.split()) for part in (header.code[begin:split], header.code[split:at]))
        templates = re.findall(r"\btemplate\s*<\s*(>?)", head)
        is_generic = templates[-1] != ">" if templates else generic[-1]
        if (head or body) and not is_namespace:  # a namespace shows in the statements within it
            name, owner = _name(found, head, classes), classes[0] if classes else ""
            function = found.name if found.is_function else ""
            place = owner, (*owners,), generic[-1], found.specialises
            yield at, Statement(name, closed + text, guards, inside, function, is_generic, *place)
        # In `struct S {...} s;` the variable has the class's type.
        closed = f"{owners[-1]} " if character == "}" and not ends_a_body and classes else ""
        if character == "{":
            owners.append(" ".join(head.split()) if is_namespace else _name(found, head, []))
            generic.append(is_generic)
        elif character == "}" and not ends_a_body:
            owners, generic = owners[:-1], generic[:-1] or [False]
        start, body = at, 0
    yield len(code), Statement("", " ".join(code[start:].split()), ())


def _name(found: Declarator, head: str, classes: list[str]) -> str:
    if found.is_function and found.name != "operator" and "virtual" not in head and not found.has_label:
        return found.name
    if classes:
        return classes[0]
    # A plain enum's users need not name it, nor need an operator's.
    return "" if found.keyword == "enum" or found.name == "operator" else found.name
