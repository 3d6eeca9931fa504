"""Finds function definitions in every branch of a header's conditionals."""

from dataclasses import dataclass

from forksync.cxx.directives import CONTINUES, OPENS, Header
from forksync.cxx.tokens import Tokens, blank_comments_and_literals, is_name, scan, tokenize
from forksync.merge.outline import is_function, name_end, without_template_head

_SCOPES = ("namespace", "struct", "class", "union")


@dataclass(frozen=True)
class Function:
    symbol: str
    first: int
    last: int
    tokens: Tokens


@dataclass(frozen=True)
class _Open:
    """A brace that is not closed yet."""

    scope: str | None
    function: str | None
    start: int


def functions_of(header: Header) -> list[Function]:
    code = blank_comments_and_literals(header.code)
    found: dict[int, Function] = {}
    opened: list[_Open] = []
    head: list[str] = []
    start = position = 0
    saved: list[tuple[list[_Open], list[str], int]] = []
    for directive in (*header.directives, None):
        for match in scan(code, position, directive.start if directive else None):
            token = match[0]
            start = start if head else match.start()
            if token == "{":
                opened.append(_opening(head, opened, start))
            elif token == "}" and opened and (name := (brace := opened.pop()).function):
                lines = header.line_of(brace.start), header.line_of(match.start())
                found[brace.start] = Function(name, *lines, tokenize(header.code[brace.start : match.end()]))
            if token in "{};" or (token == ":" and head in (["public"], ["private"], ["protected"])):
                head = []
            else:
                head.append(token)
        if directive:
            position = directive.end
            if directive.name in OPENS:
                saved.append((list(opened), list(head), start))
            elif directive.name in CONTINUES and saved:
                opened, head, start = list(saved[-1][0]), list(saved[-1][1]), saved[-1][2]
            elif directive.name == "endif" and saved:
                saved.pop()
    return list(found.values())


def _opening(head: list[str], opened: list[_Open], start: int) -> _Open:
    if not head or (opened and opened[-1].scope is None):
        return _Open(None, None, start)
    words = without_template_head(head)
    outer = opened[-1].scope if opened else ""
    end = name_end(words)
    if is_function(words):
        name = "".join(words[end - 1 : end + 1]) if words[end - 1 : end] == ["operator"] else _last_name(words[:end])
        return _Open(None, f"{outer}::{name}".removeprefix("::"), start)
    if "namespace" in words[:2] or words == ["extern"]:
        names = [word for word in words if is_name(word) and word not in ("inline", "namespace", "extern")]
        return _Open("::".join(filter(None, [outer, *names])), None, start)
    if words[:1] and words[0] in _SCOPES:
        arguments = "".join(words[words.index("<") : end]) if "<" in words[:end] else ""
        return _Open(f"{outer}::{_last_name(words[:end])}{arguments}".removeprefix("::"), None, start)
    return _Open(None, None, start)


def _last_name(words: list[str]) -> str:
    depth, name = 0, ""
    for word in words:
        depth += (word == "<") - (word == ">")
        name = word if not depth and is_name(word) and word != "final" else name
    return name
