"""What a declaration declares, from its text alone. Where that is in doubt, it has no name."""

import re
from typing import NamedTuple

from forksync.api.model.printed import BUILTIN_TYPES

_LABEL = re.compile(r"\b(?:public|protected|private)\s*:(?!:)")
_OPERATOR = re.compile(r"\boperator\s*(?:\(\s*\)|\[\s*\]|[^\w\s(:]+)")
_NO_BRACKETS = re.compile(r"<<=?|<=|\s>=\s|[=!]=")
_ATTRIBUTE = re.compile(r"\b(?:alignas|decltype|noexcept|explicit|sizeof|_Pragma|__attribute__|__declspec|__\w+__) ?@")
_TYPE = re.compile(r"\b(struct|class|union|enum(?: class| struct)?)\b(?: [A-Z_]+ ?@)*([\w :$]*?)(?: final)?")
_FUNCTION = re.compile(r"[^@,]*?\b(\w+) ?\$? ?@[\w &]*")
_VARIABLE = re.compile(r"[^@,]*\b(\w+) ?\$?")


class Declarator(NamedTuple):
    name: str = ""
    keyword: str = ""
    """`struct`, `enum class` and so on, if it declares a type."""
    is_function: bool = False
    specialises: bool = False
    has_label: bool = False
    """Whether an access label stands before it."""


def declarator(head: str) -> Declarator:
    """`head` ends before the brace or semicolon, and has no comments, literals or directives."""
    head, labels = _LABEL.subn("", head)
    outline = _outline(head)
    if "<" in outline or ">" in outline:
        return Declarator(has_label=bool(labels))
    return _read(outline)._replace(has_label=bool(labels))


def _read(outline: str) -> Declarator:
    if re.search(r"\boperator\b", outline):
        return Declarator("operator", is_function=True)
    if (found := _TYPE.search(outline)) and (found := _TYPE.fullmatch(outline, found.start())):
        last = re.search(r"(\w+) ?(\$?)$", found[2])
        return Declarator(last[1] if last else "", found[1], specialises=bool(last and last[2]))
    if function := _FUNCTION.fullmatch(outline):
        name = function[1]
        is_name = not (name.isupper() or name in BUILTIN_TYPES or name == "static_assert")
        return Declarator(name, is_function=True) if is_name else Declarator()
    variable = _VARIABLE.fullmatch(outline)
    return Declarator(variable[1] if variable and "namespace" not in outline.split() else "")


def _outline(head: str) -> str:
    """Up to its initialiser, bases or trailing result, less attributes. `@` stands for `(...)` and `$` for `<...>`."""
    text = _NO_BRACKETS.sub(" ", _OPERATOR.sub("operator", head)).replace("->", "=")
    text = re.sub(r"\((?=\s*[*&])", "@(", text)  # in `Row (*next)` no function is named `Row`
    for group, mark in ((r"\([^()]*\)", "@"), (r"\[[^\[\]]*\]", " "), (r"<[^<>]*>", "$")):
        count = 1
        while count:
            text, count = re.subn(group, mark, text)
    text = re.split(r"=|(?<!:):(?!:)", text, maxsplit=1)[0]
    return " ".join(_ATTRIBUTE.sub(" ", " ".join(re.sub(r"\btemplate\s*\$", " ", text).split())).split())
