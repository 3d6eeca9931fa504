"""Compares function bodies, with wrappers mapped back, macros expanded and local names set aside."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, zip_longest

from forksync.api.diff.preprocessor.macros import expand
from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, Effect, body_start, change_of
from forksync.api.model.pair import Pair, bind
from forksync.api.model.printed import BUILTIN_TYPES, NOISE, plain
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import split
from forksync.cxx.diff import diff, part
from forksync.cxx.tokens import Tokens, is_name, tokenize, tokenize_printed

# Statements and attributes that only keep a compiler quiet.
_INERT = re.compile(
    r"(?<=[;{}])\s*(?:\(\s*void\s*\)\s*(?:\w+|\(\s*\w+\s*\))|static_cast\s*<\s*void\s*>\s*\(\s*\w+\s*\))\s*;"
    r"|(?<=[;{}])\s*\(\s*void\s*\)|\[\[\s*maybe_unused\s*\]\]|#\s*pragma\s+(?:GCC|clang)\s+diagnostic.*|#\s*pragma\s+(?:nv_diag|warning).*|this\s*->"
)
_LITERAL = re.compile(r"true|false|nullptr|\d\S*")
_MAX_RESOLVED = 300
_NOT_A_TYPE = frozenset(("return", "else", "case", "throw", "goto", "new", "delete", "sizeof", "do", "co_return"))
_DOES_NOTHING = re.compile(
    r"assert \( (0|false)\b.*|return( (- )?\d\S*| true| false| nullptr| (\$\w+ |[A-Z] )?[({] (0 )?[)}]"
    r"| (static_cast < [^()]+ >|bool|int|unsigned|float|double|\w+_t) [({] (- )?\d\S* [)}])?"
)


@dataclass(frozen=True)
class _Body:
    text: str
    path: str
    first_line: int


def body_of(definition: Symbol) -> str:
    source = definition.source
    if definition.kind is not Kind.FUNCTION:
        return source[source.find("=") + 1 :]
    start = body_start(source, is_function=True)
    # A definition that a macro writes has no body of its own: the macro's arguments stand for it.
    return source[start:] if start < len(source) or definition.decl.bare_name in source else source


def _body(definition: Symbol) -> _Body:
    text = body_of(definition)
    return _Body(text, definition.path, definition.lines[1] - text.count("\n"))


def compare_bodies(pair: Pair, settings: Settings) -> Iterator[Change]:
    # Under a backend, the same text can differ only by upstream's own guards.
    if not (settings.across_backends and pair.old.written == pair.new.written):
        yield from _BodyComparison(pair, _body(pair.old), _body(pair.new), settings).changes()
    for old_path, new_path in zip_longest(pair.old.fragments, pair.new.fragments, fillvalue=""):
        old, new = _fragment(pair.old, old_path), _fragment(pair.new, new_path)
        headers = pair.old.table.tree.headers.get(old_path), pair.new.table.tree.headers.get(new_path)
        if not (settings.across_backends and headers[0] and headers[1] and headers[0].code == headers[1].code):
            yield from _BodyComparison(pair, old, new, settings).changes()


def compare_with_a_lambda(pair: Pair, settings: Settings) -> Iterator[Change]:
    """Compares a function's body with that of the lambda in the variable that has taken its name."""
    text = pair.new.source[body_start(pair.new.source, is_function=False) :]
    new = _Body(text, pair.new.path, pair.new.lines[1] - text.count("\n"))
    return _BodyComparison(pair, _body(pair.old), new, settings).changes()


def _fragment(definition: Symbol, path: str) -> _Body:
    """Gives the text of a file that is included inside a body, or an empty body if `path` is empty."""
    if not path:
        return _Body("", definition.path, definition.decl.line)
    return _Body(definition.table.tree.views[path].text, path, 1)


@dataclass(frozen=True)
class _BodyComparison:
    pair: Pair
    old: _Body
    new: _Body
    settings: Settings

    def changes(self) -> Iterator[Change]:
        naming, settings = self.pair.naming, self.settings
        if self.old.text == self.new.text and naming.is_plain:
            return
        before = normalised(self.old.text, naming.old, settings)
        after = bind(normalised(self.new.text, naming.new, settings), naming.bound)
        if before == after or _same_but_for_locals(before, after) or self._same_when_expanded():
            if moved := self._other_lookups():
                yield self._change("body_changed", f"`{moved[0]}` is looked up in another way", moved)
            return
        if settings.across_backends and is_stub(after, settings) and not is_stub(before, settings):
            yield self._change("backend_stub", "its body does nothing under this backend", [""])
        else:
            yield from self._edits(before, after)
        if settings.across_backends and not settings.device and (callee := self._undefined_callee(after)):
            message = f"it calls `{callee}`, which nothing defines for the host, so host programs do not link"
            yield replace(self._change("definition_removed", message, [callee], focus=callee), effect=Effect.REMOVED)

    def _undefined_callee(self, body: Tokens) -> str:
        """Names a function that this host function calls and the fork never defines, such as a device builtin."""
        was, now = self.pair.old, self.pair.new
        if "device" in was.signature.attributes and "host" not in was.signature.attributes:
            return ""
        for name in (name for name, following in pairwise(body) if following == "(" and name in now.table.homes):
            found = now.lookup((name,)) if name not in was.table.homes else []
            if found and all(f.kind is Kind.FUNCTION and not f.decl.has(Flag.DEFINITION) for f in found):
                return name
        return ""

    def _edits(self, before: Tokens, after: Tokens) -> Iterator[Change]:
        table = self.settings.wrappers.table
        fingerprints, builtins = [], {"".join(tokenize(builtin)) for builtin in table.values()}
        for old, new in diff(before, after):
            was, now = "".join(part(before, old)), "".join(part(after, new))
            wrappers = (wrapper for wrapper, builtin in table.items() if builtin == now and wrapper in self.new.text)
            if was in builtins and (wrapper := next(wrappers, None)):
                message = f"`{was}` became `{wrapper}`, which stands for `{now}`"
                yield self._change("wrapper_mismatch", message, [f"{was} {now} {old.start}"], focus=wrapper)
            else:
                fingerprints.append(
                    f"{' '.join(before[max(old.start - 2, 0) : old.stop])} -> {' '.join(part(after, new))}"
                )
        if fingerprints:
            yield self._change("body_changed", self._lost_result(before, after) or "its body changed", fingerprints)

    def _lost_result(self, before: Tokens, after: Tokens) -> str:
        """Gives the message for a function that used to compute its result and now returns one literal, if so."""
        was, now = _results(before), _results(after)
        if len(now) != 1 or was <= now or not _LITERAL.fullmatch(result := min(now)):
            return ""
        is_guarded = "__CUDA_ARCH__" in self.pair.new.written and "__CUDA_ARCH__" not in self.pair.old.written
        return f"{'in host code ' if is_guarded and not self.settings.device else ''}it always returns `{result}` now"

    def _other_lookups(self) -> list[str]:
        """Lists the names in a template that gained or lost `this->` or a qualifier, which changes their lookup."""
        was, now = self.pair.old, self.pair.new
        if not was.is_templated:
            return []
        before, after = (_lookups(body.text, symbol) for body, symbol in ((self.old, was), (self.new, now)))
        return sorted(name for name in dict(before ^ after) if name in dict(before) and name in dict(after))

    def _same_when_expanded(self) -> bool:
        pair = self.pair
        before, after = self._expanded(self.old, pair.naming.old), self._expanded(self.new, pair.naming.new)
        if _same_but_for_locals(before, after):
            return True
        # Aliases and constants. Source text does not tell `<` from a bracket, so only a plain match counts.
        before, after = _differing_statements(before, after)
        if self.settings.across_backends or len(before) + len(after) > _MAX_RESOLVED:
            return False
        before, after = pair.resolved(before, after)
        return _bare(before) == _bare(after) or _same_result(pair, (self.old.text, self.new.text))

    def _expanded(self, body: _Body, names: Mapping[str, str]) -> Tokens:
        # A macro that both trees have is judged on its own, so here it means the same in both.
        macros = ChainMap(self.pair.old.table.tree.macros, self.pair.new.table.tree.macros)
        expanded = " ".join(expand(tokenize(_INERT.sub(" ", body.text)), macros))
        return normalised(re.sub(r'_Pragma \( "([^"]*)" \)', r"# pragma \1", expanded), names, self.settings)

    def _change(self, rule: str, message: str, fingerprints: Sequence[str], focus: str = "") -> Change:
        """Makes a change that shows the differing lines: only the runs that contain `focus`, if any do."""
        old_lines, new_lines = self.old.text.split("\n"), self.new.text.split("\n")
        old_keys, new_keys = self._line_keys(old_lines), self._line_keys(new_lines)
        was, now = list(old_keys), list(new_keys)
        edits = diff(list(old_keys.values()), list(new_keys.values()))
        edits = [edit for edit in edits if any(focus and focus in new_lines[n] for n in part(now, edit.new))] or edits
        # Lines that are gone are placed between their neighbours.
        spans = [part(now, new) or now[max(new.start - 1, 0) : new.start + 1] or [0] for _, new in edits]
        path, first = self.new.path, self.new.first_line
        return replace(
            change_of(rule, self.pair.old, self.pair.new, message, effect=Effect.BODY),
            path=path,
            line=first + spans[0][0] if spans else self.pair.new.decl.line,
            before=_excerpt(old_lines, [part(was, old) for old, _ in edits]),
            after=_excerpt(new_lines, [part(now, new) for _, new in edits]),
            fingerprints=tuple(fingerprints),
            blame=tuple((path, first + span[0], first + span[-1]) for span in spans),
        )

    def _line_keys(self, lines: Sequence[str]) -> dict[int, str]:
        """Maps the index of each non-empty line to its text without spaces and with wrappers mapped back."""
        keys = ("".join(plain(tokenize(self.settings.wrappers.map_back(line)), {})) for line in lines)
        return {index: key for index, key in enumerate(keys) if key}


def _results(body: Tokens) -> set[str]:
    return {" ".join(split(body[at + 1 :], ";")[0]) for at, token in enumerate(body[:-1]) if token == "return"}


def _lookups(body: str, function: Symbol) -> set[tuple[str, bool]]:
    """Gives the names whose lookup may depend on a qualifier or on `this->`, each with whether it has one."""
    tokens, owner = tokenize(body), function.parent
    uses = set()
    for at, name in enumerate(tokens[:-1]):
        previous = tokens[at - 1]
        is_through_this = previous == "->" and tokens[at - 2] == "this"
        if not is_name(name) or (previous in (".", "->") and not is_through_this) or (owner and name in owner.members):
            continue
        is_call = tokens[at + 1] in ("(", "<") and any(
            found.kind is Kind.FUNCTION for found in function.lookup((name,))
        )
        if is_call or (owner and owner.signature.bases and previous != "::" and not _inherits_plainly(owner, name)):
            uses.add((name, is_through_this or previous == "::"))
    return uses


def _inherits_plainly(class_: Symbol, name: str) -> bool:
    """Tells whether the class inherits the name from a base class that is not a template."""
    return any(member.parent and not member.parent.is_templated for member in class_.inherited(name))


def is_stub(body: Tokens, settings: Settings) -> bool:
    """Whether a body is empty, returns a constant, or only says that it is not implemented."""
    statements = split(body[1:-1], ";") if body[:1] == ("{",) else [body]
    kept = (statement for statement in statements if statement and statement[0] not in settings.api.stub_markers)
    return all(_DOES_NOTHING.fullmatch(" ".join(statement)) for statement in kept)


def normalised(text: str, names: Mapping[str, str], settings: Settings) -> Tokens:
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
    """Rewrites a hex or binary literal in decimal, unless it exceeds `int`: there the notation decides the type."""
    match = re.fullmatch(r"(0x[0-9a-f]+|0b[01]+)([ul]*)", literal.lower())
    return f"{int(match[1], 0)}{match[2]}" if match and int(match[1], 0) < 1 << 31 else literal.lower()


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


def _differing_statements(before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
    old, new = (" ".join(side).replace("{", ";").split(" ; ") for side in (before, after))
    if len(old) != len(new):
        return before, after
    pairs = [(was, now) for was, now in zip(old, new, strict=True) if was != now]
    same_blocks = [token for token in before if token in "{;"] == [token for token in after if token in "{;"]
    was, now = (tuple(" ; ".join(pair[side] for pair in pairs).split(" ")) for side in (0, 1))
    return (was, now) if same_blocks else (before, after)


def _bare(tokens: Tokens) -> Tokens:
    """Removes the parentheses around single tokens."""
    single = {index for index in range(1, len(tokens) - 1) if (tokens[index - 1], tokens[index + 1]) == ("(", ")")}
    return tuple(token for index, token in enumerate(tokens) if index + 1 not in single and index - 1 not in single)


def _same_result(pair: Pair, texts: Sequence[str]) -> bool:
    """Tells whether two bodies return the same but for parentheses, as `return a + b;` and `return (a + b);` do."""
    results = [re.fullmatch(r"\{\s*return\b\s*([^;]*);\s*\}", text.strip()) for text in texts]
    inner = [tokenize_printed(match[1].strip().removeprefix("(").removesuffix(")")) for match in results if match]
    return len(inner) == 2 and pair.spelt_alike(*inner) and "decltype" not in pair.new.signature.type


def _excerpt(lines: list[str], runs: Sequence[Sequence[int]]) -> str:
    return "\n...\n".join("\n".join(lines[index].strip() for index in run) for run in runs if run)


def check_wrapper(function: Symbol, settings: Settings) -> Iterator[Change]:
    """Checks that a wrapper's body uses its builtin with the arguments in order. Mapping it back relies on that."""
    builtin = settings.wrappers.by_name.get(function.decl.name)
    if not builtin or function.parent or not (body := normalised(body_of(function), {}, settings)):
        return
    if settings.across_backends:
        if settings.device and is_stub(body, settings):
            message = f"it stands for `{builtin}`, and does nothing under this backend"
            yield change_of("backend_stub", None, function, message, effect=Effect.BODY)
    elif fault := _wrapper_fault(function, body, builtin, settings):
        change = change_of("wrapper_mismatch", None, function, fault, " ".join(body), Effect.BODY)
        yield replace(change, before=builtin, after=" ".join(body_of(function).split()))


def _wrapper_fault(function: Symbol, body: Tokens, builtin: str, settings: Settings) -> str | None:
    if builtin in body:
        names = [parameter.name for parameter in function.signature.parameters]
        passed = [token for token in body[body.index(builtin) :] if token in names][: len(names)]
        return None if passed == names else f"it does not hand `{', '.join(names)}` to `{builtin}` in that order"
    if others := set(body) & set(settings.wrappers.table.values()):
        return f"it stands for `{builtin}`, but uses `{min(others)}`"
    return f"it no longer uses `{builtin}`" if settings.device else None
