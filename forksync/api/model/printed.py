"""Helpers for the tokens of types and expressions that clang printed."""

from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.tokens import Tokens, is_name

BUILTIN_TYPES = frozenset(
    "void bool char short int long signed unsigned float double wchar_t char8_t char16_t char32_t auto __int128".split()  # noqa: SIM905
)
QUALIFIERS = frozenset(("const", "volatile", "__restrict", "__restrict__", "restrict"))
NOISE = frozenset(("typename", "template", "struct", "class", "enum", "union"))


def plain(tokens: Sequence[str], names: Mapping[str, str]) -> Tokens:
    """Without the keywords that carry no meaning, and with `names` renamed wherever they are not members."""
    kept = [token for token in tokens if token not in NOISE]
    if not names or names.keys().isdisjoint(kept):
        return tuple(kept)
    return tuple(
        names[token] if token in names and (not index or kept[index - 1] not in ("::", ".", "->")) else token
        for index, token in enumerate(kept)
    )


def substitute(tokens: Tokens, values: Mapping[str, Tokens]) -> Tokens:
    return tuple(
        part
        for index, token in enumerate(tokens)
        for part in (values[token] if token in values and tokens[index - 1 : index] != ("::",) else (token,))
    )


def names_in(tokens: Tokens) -> Iterator[tuple[int, int]]:
    """The spans of names such as `a::b::c`, each up to its first template argument list. Members are none."""
    index = 0
    while index < len(tokens):
        start, previous = index, tokens[index - 1] if index else ""
        follows_a_scope = previous in (">", ")") or (is_name(previous.lstrip("$")) and previous not in QUALIFIERS)
        index += tokens[index] == "::" and not follows_a_scope
        if index >= len(tokens) or not is_name(tokens[index]) or previous in ("::", ".", "->"):
            index = start + 1
            continue
        index += 1
        if tokens[start] in QUALIFIERS or tokens[start] in NOISE:
            continue
        while tokens[index : index + 1] == ("::",) and is_name("".join(tokens[index + 1 : index + 2])):
            index += 2
        yield start, index


def show(tokens: Sequence[str]) -> str:
    text = ""
    for index, token in enumerate(tokens):
        previous = tokens[index - 1] if index else "("
        tight = previous in ("(", "[", "{", "<", "::", ".", "->", "!", "~") or token in (*")]}>,.<([{;", "::", "->")
        text += token.strip() if tight and not (token == "::" and previous in QUALIFIERS) else " " + token.strip()
    return text.replace("$", "")
