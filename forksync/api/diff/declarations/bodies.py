"""The view's last word: what is left of a body once wrappers, macros and local names are set aside."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.api.diff.preprocessor.macros import expand
from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, Effect, body_start, change_of, shorten
from forksync.api.model.meaning import Pair, bind
from forksync.api.model.printed import BUILTIN_TYPES, NOISE, plain
from forksync.api.model.snapshot import Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import split
from forksync.cxx.tokens import Tokens, is_name, scan, tokenize, tokenize_printed

# Statements and attributes that only keep a compiler quiet.
_INERT = re.compile(
    r"(?<=[;{}])\s*(?:\(\s*void\s*\)\s*(?:\w+|\(\s*\w+\s*\))|static_cast\s*<\s*void\s*>\s*\(\s*\w+\s*\))\s*;"
    r"|(?<=[;{}])\s*\(\s*void\s*\)|\[\[\s*maybe_unused\s*\]\]|#\s*pragma\s+(?:GCC|clang)\s+diagnostic.*|#\s*pragma\s+(?:nv_diag|warning).*|this\s*->"
)
_MAX_RESOLVED = 300
_NOT_A_TYPE = frozenset(("return", "else", "case", "throw", "goto", "new", "delete", "sizeof", "do", "co_return"))
_DOES_NOTHING = re.compile(
    r"assert \( (0|false)\b.*|return( (- )?\d\S*| true| false| nullptr| (\$\w+ |[A-Z] )?[({] (0 )?[)}])?"
)


def body_of(entry: Symbol) -> str:
    source = entry.source
    if entry.kind is not Kind.FUNCTION:
        return source[source.find("=") + 1 :]
    start = body_start(source, is_function=True)
    # A definition that a macro writes has no body of its own: the macro's arguments stand for it.
    return source[start:] if start < len(source) or entry.decl.bare_name in source else source


def compare_bodies(pair: Pair, settings: Settings) -> Iterator[Change]:
    texts = body_of(pair.old), body_of(pair.new)
    if texts[0] == texts[1] and pair.naming.is_plain:
        return
    if settings.across_backends and pair.old.written == pair.new.written:
        return  # upstream's own guards
    before, after = _tokens(texts[0], pair.naming.old, settings), _tokens(texts[1], pair.naming.new, settings)
    after = bind(after, pair.naming.bound)
    if before == after or _same_but_for_locals(before, after) or _same_when_expanded(pair, texts, settings):
        return
    hunks = [one for one in difflib.SequenceMatcher(None, before, after, False).get_opcodes() if one[0] != "equal"]
    if settings.across_backends and is_stub(after, settings) and not is_stub(before, settings):
        yield replace(
            _found("backend_stub", pair, "its body does nothing under this backend", texts, settings),
            fingerprints=("",),
        )
        return
    fingerprints, builtins = [], {"".join(tokenize(builtin)) for builtin in settings.wrappers.table.values()}
    for _, old_start, old_end, new_start, new_end in hunks:
        was, now = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        wrapper = next((w for w, builtin in settings.wrappers.table.items() if builtin == now and w in texts[1]), None)
        if wrapper and was in builtins:
            message = f"`{was}` became `{wrapper}`, which stands for `{now}`"
            yield replace(
                _found("wrapper_mismatch", pair, message, texts, settings, wrapper),
                fingerprints=(f"{was} {now} {old_start}",),
            )
        else:
            fingerprints.append(
                f"{' '.join(before[max(old_start - 2, 0) : old_end])} -> {' '.join(after[new_start:new_end])}"
            )
    if fingerprints:
        yield replace(
            _found("body_changed", pair, "its body changed", texts, settings), fingerprints=tuple(fingerprints)
        )


def is_stub(body: Tokens, settings: Settings) -> bool:
    """Whether a body is empty, returns a constant, or only says that it is not implemented."""
    statements = split(body[1:-1], ";") if body[:1] == ("{",) else [body]
    kept = (" ".join(one) for one in statements if one and one[0] not in settings.api.stub_markers)
    return all(_DOES_NOTHING.fullmatch(one) for one in kept)


def _tokens(text: str, names: Mapping[str, str], settings: Settings) -> Tokens:
    tokens = plain(tokenize(_INERT.sub(" ", settings.wrappers.map_back(text))), names)
    objects = settings.wrappers.objects
    kept: list[str] = []
    last = ""
    for token in tokens:
        if last == "." and len(kept) > 1 and kept[-2] in objects:
            kept[-2:] = [last := f"{kept[-2]}.{token}"]
        elif token != ";" or last not in (";", "{", "}") or kept[-2:-1] == ["("]:
            kept.append(last := _decimal(token) if token[0] == "0" and token[1:2] in ("x", "X", "b") else token)
    return tuple(kept)


def _decimal(literal: str) -> str:
    """Above the range of `int` the base decides the type, so those stay as they are."""
    found = re.fullmatch(r"(0x[0-9a-f]+|0b[01]+)([ul]*)", literal.lower())
    return f"{int(found[1], 0)}{found[2]}" if found and int(found[1], 0) < 1 << 31 else literal.lower()


def _same_but_for_locals(before: Tokens, after: Tokens) -> bool:
    if len(before) != len(after):
        return False
    forward: dict[str, str] = {}
    backward: dict[str, str] = {}
    for index, (was, now) in enumerate(zip(before, after, strict=True)):
        if not (is_name(was) and is_name(now)) or before[index - 1] in (".", "->", "::"):
            if was != now:
                return False
        elif was != now and forward.get(was) != now and _declares(before, index) and was not in forward:
            forward[was] = now
            if backward.setdefault(now, was) != was:
                return False
        elif forward.setdefault(was, was) != now or backward.setdefault(now, was) != was:
            return False
    return True


def _declares(tokens: Tokens, index: int) -> bool:
    start = index - 1
    while tokens[start] in ("*", "&", "&&"):
        start -= 1
    typed = tokens[start] == ">" or (is_name(tokens[start].lstrip("$")) and tokens[start] not in _NOT_A_TYPE)
    # `a * b` is a declaration only where a statement or a parameter starts.
    starts = start == index - 1 or tokens[start] in BUILTIN_TYPES or tokens[index + 1 : index + 2] == ("=",)
    follows = tokens[index + 1 : index + 2] in (("=",), (";",), ("(",), ("{",), ("[",), (",",), (")",), (":",))
    return typed and starts and follows and tokens[index] not in BUILTIN_TYPES | NOISE


def _same_when_expanded(pair: Pair, texts: tuple[str, str], settings: Settings) -> bool:
    old_macros, new_macros = pair.old.side.tree.macros, pair.new.side.tree.macros
    # A macro that both sides have is judged on its own, so here it means the same in both.
    macros = {**new_macros, **old_macros}
    sides = []
    for text, names in zip(texts, (pair.naming.old, pair.naming.new), strict=True):
        expanded = " ".join(expand(tokenize(_INERT.sub(" ", text)), macros))
        sides.append(_tokens(re.sub(r'_Pragma \( "([^"]*)" \)', r"# pragma \1", expanded), names, settings))
    if _same_but_for_locals(*sides):
        return True
    # Aliases and constants. Source text does not tell `<` from a bracket, so only a plain match counts.
    before, after = _differing_statements(*sides)
    if settings.across_backends or len(before) + len(after) > _MAX_RESOLVED:
        return False
    before, after = pair.resolved(before, after)
    return _bare(before) == _bare(after) or _same_result(pair, texts)


def _differing_statements(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    old, new = (" ".join(side).replace("{", ";").split(" ; ") for side in (before, after))
    if len(old) != len(new):
        return before, after
    pairs = [(was, now) for was, now in zip(old, new, strict=True) if was != now]
    same_blocks = [token for token in before if token in "{;"] == [token for token in after if token in "{;"]
    was, now = (tuple(" ; ".join(pair[side] for pair in pairs).split(" ")) for side in (0, 1))
    return (was, now) if same_blocks else (before, after)


def _bare(tokens: Tokens) -> Tokens:
    """Without parentheses around a single token."""
    single = {index for index in range(1, len(tokens) - 1) if (tokens[index - 1], tokens[index + 1]) == ("(", ")")}
    return tuple(token for index, token in enumerate(tokens) if index + 1 not in single and index - 1 not in single)


def _same_result(pair: Pair, texts: Sequence[str]) -> bool:
    """`return a + b;` and `return (a + b);`."""
    results = [re.fullmatch(r"\{\s*return\b\s*([^;]*);\s*\}", text.strip()) for text in texts]
    inner = [tokenize_printed(found[1].strip().removeprefix("(").removesuffix(")")) for found in results if found]
    return len(inner) == 2 and pair.spelt_alike(*inner) and "decltype" not in pair.new.signature.type


def _found(rule: str, pair: Pair, message: str, texts: tuple[str, str], settings: Settings, focus: str = "") -> Change:
    """A change that shows the lines that differ; of those, only the ones that hold `focus`."""
    old, new = (text.split("\n") for text in texts)
    old_keys, new_keys = (
        {n: key for n, line in enumerate(side) if (key := _line_key(line, settings))} for side in (old, new)
    )
    was, now = list(old_keys), list(new_keys)
    matcher = difflib.SequenceMatcher(None, list(old_keys.values()), list(new_keys.values()), False)
    hunks = [(was[a:b], now[c:d], c) for tag, a, b, c, d in matcher.get_opcodes() if tag != "equal"]
    hunks = [one for one in hunks if not focus or any(focus in new[number] for number in one[1])] or hunks
    first = pair.new.lines[1] - len(new) + 1
    spans = [added or now[max(at - 1, 0) : at + 1] or [0] for _, added, at in hunks]
    return replace(
        change_of(rule, pair.old, pair.new, message, effect=Effect.BODY),
        line=first + spans[0][0] if spans else pair.new.decl.line,
        before=_excerpt(old, [one[0] for one in hunks]),
        after=_excerpt(new, [one[1] for one in hunks]),
        blame=tuple((pair.new.path, first + span[0], first + span[-1]) for span in spans),
    )


def _excerpt(lines: list[str], hunks: list[list[int]]) -> str:
    return shorten("\n...\n".join("\n".join(lines[number].strip() for number in hunk) for hunk in hunks if hunk))


def _line_key(line: str, settings: Settings) -> str:
    return "".join(found[0] for found in scan(settings.wrappers.map_back(line)) if found[0] not in NOISE)


def check_wrapper(function: Symbol, settings: Settings) -> Iterator[Change]:
    """Mapping a wrapper back is sound only while its definition uses its builtin, with the arguments in order."""
    builtin = settings.wrappers.by_name.get(function.decl.name)
    body = _tokens(body_of(function), {}, settings) if builtin else ()
    if not builtin or not body or function.parent:
        return
    if settings.across_backends:
        if settings.device and is_stub(body, settings):
            message = f"it stands for `{builtin}`, and does nothing under this backend"
            yield change_of("backend_stub", None, function, message, effect=Effect.BODY)
        return
    others = sorted(set(body) & set(settings.wrappers.table.values()) - {builtin})
    names = [one.name for one in function.signature.parameters]
    passed = [token for token in body[body.index(builtin) :] if token in names][: len(names)] if builtin in body else []
    if builtin not in body and (others or settings.device):
        message = f"it stands for `{builtin}`, but uses `{others[0]}`" if others else f"it no longer uses `{builtin}`"
    elif builtin in body and passed != names:
        message = f"it does not hand `{', '.join(names)}` to `{builtin}` in that order"
    else:
        return
    found = change_of("wrapper_mismatch", None, function, message, " ".join(body), Effect.BODY)
    yield replace(found, before=builtin, after=" ".join(body_of(function).split()))
