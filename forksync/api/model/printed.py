"""Helpers for the tokens of types and expressions that clang printed."""

from collections.abc import Iterator, Mapping, Sequence

from forksync.cxx.brackets import find, inside, outermost, pairs, split, unwrap
from forksync.cxx.tokens import Tokens, is_name

BUILTIN_TYPES = frozenset(
    "void bool char short int long signed unsigned float double wchar_t char8_t char16_t char32_t auto __int128".split()  # noqa: SIM905
)
QUALIFIERS = frozenset(("const", "volatile", "__restrict", "__restrict__", "restrict"))
NOISE = frozenset(("typename", "template", "struct", "class", "enum", "union"))


def plain(tokens: Sequence[str], names: Mapping[str, str]) -> Tokens:
    """Drops keywords such as `typename` that carry no meaning, and applies `names` to every name that is no member."""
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
    """Yields the spans of names such as `a::b::c`, each up to its first `<`. Member accesses are skipped."""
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


def without_idle_brackets(tokens: Tokens) -> Tokens:
    """Removes the parentheses around the whole expression, around a whole argument, and around one name or number."""
    tokens, idle = unwrap(tokens), set[int]()
    if "(" in tokens:
        for start, end in pairs(tokens):
            before, after = "".join(tokens[start - 1 : start]), "".join(tokens[end + 1 : end + 2])
            if tokens[start] != "(" or before in (")", "]", ">") or is_name(before.lstrip("$")):
                continue
            held = [tokens[start + 1 + at] for at in outermost(tokens[start + 1 : end]) if start + 1 + at not in idle]
            is_operand = all(token in ("::", "<", "(") or token[0] == "$" or token[-1].isalnum() for token in held)
            is_cast = after == "(" or after[:1].isalnum() or after[:1] in ("$", "_")
            if not is_cast and (is_operand or (before in ("<", ",") and after in (">", ",") and "," not in held)):
                idle |= {start, end}
    return tuple(token for at, token in enumerate(tokens) if at not in idle)


def all_of(conditions: Sequence[Tokens]) -> Tokens:
    return ("true", *(token for condition in conditions for token in ("&&", "(", *condition, ")")))


def conjuncts(condition: Tokens) -> list[Tokens]:
    """Splits a condition into the operands of its `&&`s."""
    condition = unwrap(condition)
    parts = split(condition, "&&") if find(condition, "||", "?", "or") is None else []
    return [inner for part in parts for inner in conjuncts(part)] if len(parts) > 1 and all(parts) else [condition]


def conditions_in(tokens: Tokens) -> tuple[Tokens, list[Tokens]]:
    """Splits a type into the type without its `enable_if`s and `void_t`s, and the conditions that those hold."""
    conditions: list[Tokens] = []
    while found := _first_condition(tokens):
        tokens, own = found
        conditions += own
    if tokens[:2] == ("decltype", "(") and inside(tokens, 1)[1] == len(tokens):
        *tested, last = split(inside(tokens, 1)[0])
        return ("decltype", "(", *last, ")"), conditions + [("valid", "(", *test, ")") for test in tested]
    return tokens, conditions


def _first_condition(tokens: Tokens) -> tuple[Tokens, list[Tokens]] | None:
    for start, end in names_in(tokens):
        word = tokens[end - 1].strip("_")
        if word in ("enable_if", "enable_if_t", "void_t") and tokens[end : end + 1] == ("<",):
            held, after = inside(tokens, end)
            arguments = split(held)
            after += 2 * (word == "enable_if" and tokens[after : after + 1] == ("::",))
            result = arguments[1] if word != "void_t" and len(arguments) > 1 else ("void",)
            own = [("valid", "(", *test, ")") for test in arguments] if word == "void_t" else arguments[:1]
            return (*tokens[:start], *result, *tokens[after:]), own
    return None
