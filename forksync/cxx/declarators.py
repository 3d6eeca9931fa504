"""What a declaration declares, read from the tokens before its body or semicolon."""

from enum import Enum
from typing import NamedTuple

from forksync.cxx.brackets import closing, outermost, partner
from forksync.cxx.tokens import Tokens, is_name

_CLASS_KEYS = ("struct", "class", "union")
_TAKES_PARENTHESES = frozenset(("alignas", "decltype", "explicit", "requires", "typeof", "_Pragma", "__declspec"))
_AFTER_PARAMETERS = frozenset(("const", "volatile", "noexcept", "throw", "override", "final", "try", "requires"))
_ENDS_A_NAME = frozenset(("(", "[", "{", "=", ":", ",", ";"))


class Declares(Enum):
    NAMESPACE = "namespace"
    """A namespace, or an `extern "C"` block, which has no name."""
    CLASS = "class"
    ENUM = "enum"
    FUNCTION = "function"
    OTHER = "other"
    """A variable, a field, an alias, a using-declaration or an assertion."""


class Declarator(NamedTuple):
    kind: Declares
    name: str
    """The name, qualified as written, or empty if there is none. A class's specialisation includes its arguments."""
    end: int
    """The index of the token after the name: for a function, the bracket that opens its parameters."""


def read_declarator(head: Tokens) -> Declarator:
    outer = _significant(head, after_template_heads(head))
    texts = [head[index] for index in outer]
    stop = next((at for at, text in enumerate(texts) if text in _ENDS_A_NAME or text == "operator"), len(outer))
    end, before = outer[stop] if stop < len(outer) else len(head), texts[:stop]
    if head[end : end + 1] == ("operator",):
        return _operator(head, end)
    if texts[:1] == ["static_assert"]:
        return Declarator(Declares.OTHER, "", end)
    if head[end : end + 1] == ("(",):
        return _before_parentheses(head, outer[:stop], end)
    name = _last_name(head, outer[:stop])
    kind = Declares.OTHER if head[end : end + 1] in (("=",), ("[",)) else _kind_by_keyword(before)
    if kind is Declares.CLASS and "<" in before[-2:]:
        opening = max(index for index in outer[:stop] if head[index] == "<")
        name += "".join(head[opening : closing(head, opening) + 1])
    return Declarator(kind, name, end)


def after_template_heads(tokens: Tokens) -> int:
    """The index of the first token after any `template <...>`."""
    at = 0
    while tokens[at : at + 2] == ("template", "<"):
        # A comparison among the parameters, as in `N < 3`, has taken the head's own `>`.
        ends = (index for index in range(at, len(tokens) - 1) if tokens[index] == ">" and is_name(tokens[index + 1]))
        at = (partner(tokens, at + 1) or next(ends, len(tokens))) + 1
    return at


def _significant(head: Tokens, start: int) -> list[int]:
    """Lists the indexes of the outermost tokens from `start` on, without attributes and macros that stand for one."""
    tokens = head[start:]
    outer = list(outermost(tokens))
    dropped = {index for index in outer if tokens[index : index + 2] == ("[", "[")}
    for word, bracket, following in zip(outer, outer[1:], [*outer[2:], None], strict=False):
        if tokens[bracket] == "(" and _is_attribute(tokens[word], "" if following is None else tokens[following]):
            dropped |= {word, bracket}
    kept = [start + index for index in outer if index not in dropped]
    # After a macro call with no semicolon, the declaration may only now begin.
    if len(kept) > 1 and kept[0] > start and (head[kept[0]], head[kept[1]]) == ("template", "<"):
        return kept[2:]
    return kept


def _is_attribute(word: str, following: str) -> bool:
    if word in _TAKES_PARENTHESES or (word.startswith("__") and word.endswith("__")):
        return True
    return word.isupper() and is_name(following) and following not in _AFTER_PARAMETERS


def _kind_by_keyword(tokens: list[str]) -> Declares:
    if "using" in tokens or "friend" in tokens:
        return Declares.OTHER
    if "namespace" in tokens or (tokens[:1] == ["extern"] and not any(map(is_name, tokens[1:]))):
        return Declares.NAMESPACE
    if "enum" in tokens:
        return Declares.ENUM
    is_class = any(key in tokens for key in _CLASS_KEYS) and "*" not in tokens and "&" not in tokens
    return Declares.CLASS if is_class else Declares.OTHER


def _operator(head: Tokens, at: int) -> Declarator:
    search_from = at + 3 if head[at + 1 : at + 3] == ("(", ")") else at + 1
    end = head.index("(", search_from) if "(" in head[search_from:] else len(head)
    spelling = "".join(f" {token}" if is_name(token) else token for token in head[at + 1 : end])
    return Declarator(Declares.OTHER if end == len(head) else Declares.FUNCTION, f"operator{spelling}", end)


def _before_parentheses(head: Tokens, outer: list[int], bracket: int) -> Declarator:
    if head[bracket + 1 : bracket + 2] in (("*",), ("&",)):  # `void (*callback)(int)`
        return Declarator(Declares.OTHER, next(filter(is_name, head[bracket:]), ""), bracket)
    is_alias = any(head[index] == "typedef" for index in outer)
    return Declarator(Declares.OTHER if is_alias else Declares.FUNCTION, _last_name(head, outer), bracket)


def _last_name(head: Tokens, outer: list[int]) -> str:
    """Gives the last name in a declaration's head with its qualifiers, but without their template arguments."""
    tokens = [head[index] for index in outer if head[index] not in ("<", "final")]
    if not tokens or not is_name(tokens[-1]) or tokens[-1] in (*_CLASS_KEYS, "enum", "namespace", "extern"):
        return ""
    start = len(tokens) - 1 - (tokens[-2:-1] == ["~"])
    while start >= 2 and tokens[start - 1] == "::":
        start -= 2
    return "".join(tokens[start:])
