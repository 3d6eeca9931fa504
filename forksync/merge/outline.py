"""Splits C++ text into declarations, as far as tokens alone can show them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.cxx.brackets import closing
from forksync.cxx.tokens import Tokens, blank_comments, blank_comments_and_literals, is_name, tokenize
from forksync.merge.hunks import Lines, split_lines

_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)((?:\\\r?\n|.)*)", re.MULTILINE)
_CLASS_KEYS = ("struct", "class", "union")
_NOT_A_NAME = ("decltype", "alignas", "__attribute__", "__declspec", "__align__", "__launch_bounds__", "explicit")


@dataclass(frozen=True)
class Unit:
    """Whole lines that hold whole declarations, an include, a macro, or a whole `#if` block of such."""

    lines: Lines
    tokens: Tokens
    names: frozenset[str]
    """What it declares."""
    is_data: bool
    """In a class, it would add a data member or a virtual function, whose place counts."""


def scope_after(code: str) -> str | None:
    """`namespace` or `class` if a declaration may start at the end of this text, else None."""
    heads: list[list[str]] = [["namespace"]]
    head: list[str] = []
    saved: list[tuple[list[list[str]], list[str]]] = []
    for directive, text in _runs(code):
        if directive.startswith("if"):
            saved.append((list(heads), list(head)))
        elif directive.startswith("el") and saved:  # each branch starts from the same braces
            heads, head = list(saved[-1][0]), list(saved[-1][1])
        elif directive == "endif" and saved:
            saved.pop()
        for token in tokenize(text):
            if token == "{":
                heads.append(head)
            elif token == "}" and len(heads) > 1:
                heads.pop()
            ends = token in ("{", "}", ";") or (token == ":" and head in (["public"], ["private"], ["protected"]))
            head = [] if ends else [*head, token]
    if head or code.rstrip().endswith("\\"):
        return None
    opener = without_template_head(heads[-1])
    if "namespace" in opener[:2] or opener == ["extern"]:
        return "namespace"
    return "class" if opener and opener[0] in _CLASS_KEYS and "=" not in opener else None


def units(lines: Lines) -> list[Unit] | None:
    """The lines as units, or None if they hold anything else."""
    text = "".join(lines)
    code = blank_comments_and_literals(text)
    if "/*" in code or "*/" in code:
        return None
    bare, spelt = split_lines(code), split_lines(blank_comments(text))
    found: list[Unit] = []
    start = depth = 0
    for end, line in enumerate(bare, 1):
        depth += bool(re.match(r"\s*#\s*if", line)) - bool(re.match(r"\s*#\s*endif", line))
        if depth < 0 or (depth == 0 and re.match(r"\s*#\s*el", line)):
            return None
        if depth or not line.strip() or line.rstrip().endswith("\\"):
            continue
        if "/*" in blank_comments_and_literals("".join(lines[start:end])):
            continue
        if (declared := _declared("".join(bare[start:end]))) is not None:
            found.append(Unit(lines[start:end], tokenize("".join(spelt[start:end])), *declared))
            start = end
    if "".join(bare[start:]).strip():
        return None
    return [*found, Unit(lines[start:], (), frozenset(), False)]


def _runs(code: str) -> Iterator[tuple[str, str]]:
    """Each directive's word, with the code that follows it."""
    word, position = "", 0
    for directive in _DIRECTIVE.finditer(code):
        yield word, code[position : directive.start()]
        word, position = directive[1], directive.end()
    yield word, code[position:]


def _declared(code: str) -> tuple[frozenset[str], bool] | None:
    names = set()
    for word, rest in _DIRECTIVE.findall(code):
        if word == "define":
            names |= set(tokenize(rest)[:1])
        elif word != "include" and not word.startswith(("if", "el", "endif")):
            return None
    inside = _names(tokenize(_DIRECTIVE.sub("", code)))
    return None if inside is None else (frozenset(names | inside[0]), inside[1])


def _names(tokens: Sequence[str]) -> tuple[set[str], bool] | None:
    names: set[str] = set()
    is_data, start, at = False, 0, 0
    while at < len(tokens):
        token = tokens[at]
        if token in (")", "]", "}"):
            return None
        end = closing(tokens, at) if token in ("(", "[", "{") else at
        if token in ("(", "[", "{") and tokens[end] != {"(": ")", "[": "]", "{": "}"}[token]:
            return None
        head = without_template_head(tokens[start:at]) if token in ("{", ";") else []
        if token == "{" and "namespace" in head[:2]:
            if (inside := _names(tokens[at + 1 : end])) is None:
                return None
            names |= inside[0]
            start = end + 1
        elif token == ";" or (token == "{" and is_function(head) and tokens[end + 1 : end + 2] not in ((",",), ("{",))):
            whole = without_template_head(tokens[start : end + 1])
            if whole != [";"]:
                if (name := _name(whole)) is None:
                    return None
                names |= name
                is_data |= "virtual" in whole or not (is_function(whole) or _takes_no_room(whole))
            start = end + 1
        at = end + 1
    return (names, is_data) if start == len(tokens) else None


def without_template_head(tokens: Sequence[str]) -> list[str]:
    rest = list(tokens)
    while rest[:2] == ["template", "<"]:
        depth, at = 1, 2
        while at < len(rest) and depth:
            at = closing(rest, at) if rest[at] == "(" else at
            depth += (rest[at] == "<") - (rest[at] == ">")
            at += 1
        rest = rest[at:]
    return rest


def name_end(tokens: Sequence[str]) -> int:
    """Where the declared name ends: at the first bracket, `=`, `,` or `;` outside template arguments."""
    depth = at = 0
    while at < len(tokens):
        token = tokens[at]
        if token == "operator":
            return at + 1
        if (token == "(" and (depth or tokens[at - 1] in _NOT_A_NAME)) or list(tokens[at : at + 2]) == ["[", "["]:
            at = closing(tokens, at)
        elif not depth and token in ("(", "[", "{", "=", ";", ":", ","):
            return at
        depth += (token == "<") - (token == ">")
        at += 1
    return at


def is_function(tokens: Sequence[str]) -> bool:
    stop = name_end(tokens)
    is_call = list(tokens[stop : stop + 1]) == ["("] and list(tokens[stop + 1 : stop + 2]) != ["*"]
    return is_call or "operator" in tokens[:stop]


def _takes_no_room(tokens: Sequence[str]) -> bool:
    is_type = tokens[0] in (*_CLASS_KEYS, "enum") and tokens[-2] == "}" and tokens[1] != "{"
    return is_type or bool({"static", "using", "typedef", "friend"} & set(tokens[: name_end(tokens)]))


def _name(tokens: list[str]) -> set[str] | None:
    if tokens[0] in ("public", "private", "protected") or tokens[:2] == ["using", "namespace"]:
        return None
    if tokens[0] == "static_assert":
        return set()
    stop = name_end(tokens)
    if tokens[0] == "enum" and tokens[1] not in _CLASS_KEYS:
        return {token for token in tokens[1:] if is_name(token)}
    outer, depth = [], 0
    for token in tokens[:stop]:
        depth += token == "<"
        outer += [token] if not depth and is_name(token) and token != "final" else []
        depth -= token == ">"
    # `int a, b;` and `void (*f)();` declare names that this does not see.
    plain = is_function(tokens) or tokens[0] in (*_CLASS_KEYS, "enum", "using") or not _has_second_name(tokens, stop)
    return {outer[-1]} if outer and plain else None


def _has_second_name(tokens: Sequence[str], at: int) -> bool:
    if list(tokens[at : at + 1]) == ["("]:
        return True
    depth = 0
    for token in tokens[at:]:
        depth += (token in ("(", "[", "{", "<")) - (token in (")", "]", "}", ">"))
        if token == "," and depth <= 0:
            return True
    return False
