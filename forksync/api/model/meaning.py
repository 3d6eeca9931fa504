"""Tells another spelling from another meaning."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from forksync.api.model.expression import all_of, implies, same_value, trials
from forksync.api.model.limits import check_nesting
from forksync.api.model.novelty import for_old_programs
from forksync.api.model.printed import BUILTIN_TYPES, QUALIFIERS, names_in, plain, substitute
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind, ParameterKind
from forksync.api.model.symbols import Symbol, main_of
from forksync.cxx.brackets import find, inside, split, unwrap
from forksync.cxx.tokens import Tokens, is_name, tokenize_printed

_MAX_DEPTH, _STEPS_IN_A_DEFAULT, _MAX_TOKENS = 5, 2, 400
_FIXED_WIDTH = {
    "size_t": "unsigned long",
    "ptrdiff_t": "long",
    "intptr_t": "long",
    "uintptr_t": "unsigned long",
    **{f"int{bits}_t": name for bits, name in ((8, "signed char"), (16, "short"), (32, "int"), (64, "long"))},
    **{f"uint{bits}_t": f"unsigned {name}" for bits, name in ((8, "char"), (16, "short"), (32, "int"), (64, "long"))},
}
# Libraries write these with a fold, which cannot be followed.
_ONE_OF = ("is_any_of_v", "is_one_of_v")
_STANDARD_ALIASES = {
    "true_type": "std::integral_constant<bool, true>",
    "false_type": "std::integral_constant<bool, false>",
}


@dataclass(frozen=True)
class ParameterMap:
    """Gives the two sides' parameters common names, so that a rename is no difference."""

    old: Mapping[str, str] = field(default_factory=dict)
    new: Mapping[str, str] = field(default_factory=dict)
    equivalents: Mapping[Tokens, Tokens] = field(default_factory=dict)
    moved: bool = False
    """Some template parameter has changed its position."""
    bound: Mapping[str, Tokens] = field(default_factory=dict)
    """What each template parameter that only the new side has is, for every use that the old side allows."""

    @property
    def is_plain(self) -> bool:
        """Equal text has equal meaning."""
        return self.old == self.new

    def pairing(self, pairs: Sequence[tuple[Parameter, Parameter]]) -> "ParameterMap":
        common = [f"${was.name or now.name}" for was, now in pairs]
        old = {was.name: name for (was, _), name in zip(pairs, common, strict=True) if was.name}
        new = {now.name: name for (_, now), name in zip(pairs, common, strict=True) if now.name}
        packs = {name: (name,) for (was, now), name in zip(pairs, common, strict=True) if now.pack and not was.pack}
        return replace(self.renaming(old, new), bound={**self.bound, **packs})

    def renaming(self, old: Mapping[str, str], new: Mapping[str, str]) -> "ParameterMap":
        return replace(self, old={**self.old, **old}, new={**self.new, **new})


@dataclass(frozen=True)
class Pair:
    """A declaration before and after."""

    old: Symbol
    new: Symbol
    naming: ParameterMap

    def spelt_alike(self, before: Tokens, after: Tokens) -> bool:
        old, new = plain(before, self.naming.old), plain(after, self.naming.new)
        return old == new or _injected(old, self.old, self.naming.old) == bind(
            _injected(new, self.new, self.naming.new), self.naming.bound
        )

    def resolved(self, before: Tokens, after: Tokens) -> tuple[Tokens, Tokens]:
        naming = self.naming
        old = resolve(_injected(self.equivalent(plain(before, naming.old)), self.old, naming.old), self.old, naming.old)
        new = resolve(_injected(self.equivalent(plain(after, naming.new)), self.new, naming.new), self.new, naming.new)
        bound = {name: resolve(value, self.new, naming.new) for name, value in naming.bound.items() if name in new}
        new = for_old_programs(bind(new, bound), self.old.table, self.new.table)
        return self.equivalent(old), self.equivalent(new)

    def equivalent(self, tokens: Tokens) -> Tokens:
        for theirs, ours in self.naming.equivalents.items():
            for index in reversed(range(len(tokens))) if theirs[0] in tokens else ():
                if tokens[index : index + len(theirs)] == theirs:
                    tokens = tokens[:index] + ours + tokens[index + len(theirs) :]
        return tokens

    def same(self, before: Tokens | None, after: Tokens | None) -> bool:
        """Whether two types or expressions mean the same."""
        if before is None or after is None:
            return before is after
        return (
            self.spelt_alike(before, after) or alike(*self.resolved(before, after)) or self._same_today(before, after)
        )

    def _same_today(self, before: Tokens, after: Tokens) -> bool:
        """Whether the old spelling, read in the new tree, means what the new one does: what it names has moved."""
        if any(one.startswith("$") for one in plain(before, self.naming.old)):
            return False
        old, new = (resolve(plain(one, {}), self.new, {}) for one in (before, after))
        return old == new and not any(token[0].isdigit() or token in BUILTIN_TYPES for token in new)

    def same_type(self, before: Tokens, after: Tokens, canonical: tuple[str, str]) -> bool:
        """As `same`, where the compiler's own view of the two types settles it if it can."""
        if self.spelt_alike(before, after):
            return True
        # Canonical types number template parameters by position.
        if all(canonical) and "dependent" not in canonical[0] and not self.naming.moved:
            if self.equivalent(tokenize_printed(canonical[0])) == self.equivalent(tokenize_printed(canonical[1])):
                return True
            if not self.naming.equivalents and not any(map(_is_dependent, canonical)):
                return self._same_today(before, after)
        return self.same(before, after)

    def strictness(self, before: Sequence[Tokens], after: Sequence[Tokens]) -> int:
        """1 if the new conditions refuse something that the old accepted, else -1 if they accept more, else 0."""
        if self.spelt_alike(all_of(before), all_of(after)):
            return 0
        was, now = self.resolved(all_of(before), all_of(after))
        return 1 if not implies(was, now) else 0 if implies(now, was) else -1


def bind(tokens: Tokens, values: Mapping[str, Tokens]) -> Tokens:
    """A parameter that is bound to nothing is a last argument that the old side leaves out; a pack, one argument."""
    if not values:
        return tokens
    found = substitute(
        tuple(token for at, token in enumerate(tokens) if token != "..." or tokens[at - 1] not in values), values
    )
    return tuple(token for index, token in enumerate(found) if found[index : index + 2] != (",", ">"))


def _injected(tokens: Tokens, entry: Symbol, names: Mapping[str, str]) -> Tokens:
    """Inside a class template its bare name stands for itself with its own arguments, which clang prints in full."""
    owner = entry.parent
    if owner is None or owner.decl.bare_name not in tokens:
        return tokens
    own = plain((owner.decl.bare_name, "<", *owner.signature.own_arguments, ">"), names)
    for index in reversed(range(len(tokens))):
        if tokens[index : index + len(own)] == own:
            tokens = (*tokens[: index + 1], *tokens[index + len(own) :])
    return tokens


def _is_dependent(canonical: str) -> bool:
    return "type-parameter" in canonical or "<" in canonical or "decltype" in canonical or "auto" in canonical


@functools.lru_cache(maxsize=1 << 10)
def alike(before: Tokens, after: Tokens) -> bool:
    return (
        before == after
        or (_is_expression(before) and _is_expression(after) and same_value(before, after))
        or _alike_inside(before, after)
    )


def _is_expression(tokens: Tokens) -> bool:
    return bool(tokens) and tokens[-1] not in ("*", "&", "&&") and tokens[0] not in QUALIFIERS


def _alike_inside(before: Tokens, after: Tokens) -> bool:
    """`Tile<2 * N>` and `Tile<N * 2>`."""
    at = find(before, "<", "[", "(")
    if at is None or before[: at + 1] != after[: at + 1]:
        return False
    (was, was_end), (now, now_end) = inside(before, at), inside(after, at)
    old, new = split(was), split(now)
    return len(old) == len(new) and all(map(alike, old, new)) and alike(before[was_end:], after[now_end:])


def resolve(tokens: Tokens, entry: Symbol, names: Mapping[str, str], depth: int = 0) -> Tokens:
    """With aliases, constants and concepts replaced by what they stand for, and other names in full."""
    check_nesting(tokens)
    tokens, found, position = plain(tokens, names), [], 0
    shadowed = {one.name for one in (*(entry.signature.head or ()), *entry.signature.parameters)}
    for start, end in names_in(tokens):
        if start < position or tokens[start] in BUILTIN_TYPES or (tokens[start] in shadowed and not depth):
            continue
        arguments = None
        name = tokens[start:end]
        if tokens[end : end + 1] == ("<",):
            held, end = inside(tokens, end)
            arguments = [_folded(resolve(one, entry, names, depth)) for one in split(held)]
        found += [*tokens[position:start], *_meaning(name, arguments, entry, names, depth)]
        position = end
    return _tidy((*found, *tokens[position:]))


def _meaning(
    name: Tokens, arguments: list[Tokens] | None, entry: Symbol, names: Mapping[str, str], depth: int
) -> Tokens:
    if name[-1] in _ONE_OF and arguments and len(arguments) > 1 and not any("..." in one for one in arguments):
        tests = (
            _standard(tokenize_printed("std::is_same_v"), ("<", *arguments[0], ",", *one, ">")) for one in arguments[1:]
        )
        return ("(", *[token for test in tests for token in ("||", *test)][1:], ")")
    targets = entry.table.lookup(name, entry.parent or entry.scope) if depth < _MAX_DEPTH else []
    target = main_of(targets[:4]) if targets else None
    listed = () if arguments is None else ("<", *[token for one in arguments for token in (",", *one)][1:], ">")
    if target is None and depth < _MAX_DEPTH and _starts_with_an_alias(name, entry):
        return (*_meaning(name[:1], None, entry, names, depth), *name[1:], *listed)
    if target is None or target.kind is Kind.USING or target.decl is entry.decl:
        return _standard(target.signature.type if target and target.kind is Kind.USING else name, listed)
    signature = target.signature
    is_constant = target.kind is Kind.ENUMERATOR or (
        target.kind is Kind.VARIABLE and {"constexpr", "const"} & {*signature.specifiers, *signature.type[:1]}
    )
    if is_constant and target.decl.value and arguments is None:
        return (
            tokenize_printed(target.decl.value)
            if target.decl.value[0] != "-"
            else ("(", *tokenize_printed(target.decl.value), ")")
        )
    body = signature.type if target.kind in (Kind.ALIAS, Kind.CONCEPT) else signature.value if is_constant else None
    values = _bound(signature.head or (), arguments or [])
    enclosing = target.parent is None or _encloses(target.parent, entry) or target.parent.signature.head is None
    if body and values is not None and enclosing and len(targets) == 1 and len(body) < _MAX_TOKENS:
        own = {one.name: f"${depth}{one.name}" for one in signature.head or ()}
        inner = _resolved_body(body, target, {**(names if target.parent else {}), **own}, depth + 1)
        inner = substitute(inner, {own[name]: value for name, value in values.items()})
        if len(inner) < _MAX_TOKENS:
            return inner if target.kind is Kind.ALIAS else ("(", *inner, ")")
    if target.kind is Kind.CLASS and arguments is not None:
        listed = _without_defaults(listed, arguments, targets)
    in_class = target.parent is not None and _encloses(target.parent, entry)
    return (
        *tokenize_printed(
            target.decl.bare_name if in_class else f"{target.scope}::{target.decl.bare_name}".removeprefix("::")
        ),
        *listed,
    )


_BODIES: WeakKeyDictionary[Symbol, dict[object, Tokens]] = WeakKeyDictionary()


def _resolved_body(body: Tokens, target: Symbol, names: Mapping[str, str], depth: int) -> Tokens:
    """Remembered, or aliases that each name the last one many times would take exponential time."""
    known, key = _BODIES.setdefault(target, {}), (depth, *names.items())
    if key not in known:
        known[key] = resolve(body, target, names, depth)
    return known[key]


def _starts_with_an_alias(name: Tokens, entry: Symbol) -> bool:
    """As in `Mainloop::Shape`, where only an instantiation has the members of what `Mainloop` names."""
    found = entry.table.lookup(name[:1], entry.parent or entry.scope) if len(name) > 2 and name[0] != "::" else []
    return len(found) == 1 and found[0].kind is Kind.ALIAS and found[0].decl is not entry.decl


def _without_defaults(listed: Tokens, arguments: list[Tokens], targets: list[Symbol]) -> Tokens:
    """`Tile<float, 4>` is `Tile<float>` when 4 is the default."""
    primary = next((one for one in targets if not one.decl.has(Flag.SPECIALISATION)), None)
    head, kept = primary.signature.head or () if primary else (), list(arguments)
    while primary and kept and len(kept) <= len(head) and (default := head[len(kept) - 1].default):
        if _folded(resolve(default, primary, {}, _MAX_DEPTH - _STEPS_IN_A_DEFAULT)) != kept[-1]:
            break
        kept.pop()
    return listed if len(kept) == len(arguments) else ("<", *[token for one in kept for token in (",", *one)][1:], ">")


def _encloses(outer: Symbol, entry: Symbol | None) -> bool:
    return entry is not None and (entry.decl is outer.decl or _encloses(outer, entry.parent))


def _bound(head: Sequence[Parameter], arguments: list[Tokens]) -> dict[str, Tokens] | None:
    values: dict[str, Tokens] = {}
    for index, parameter in enumerate(head):
        default = parameter.default and substitute(plain(parameter.default, {}), values)
        value = arguments[index] if index < len(arguments) else default
        if value is None or parameter.pack or "..." in value:
            return None
        values[parameter.name] = (
            ("(", *value, ")") if parameter.kind is ParameterKind.VALUE and len(value) > 1 else value
        )
    return values if len(arguments) <= len(head) else None


def _folded(tokens: Tokens) -> Tokens:
    """A template argument, worked out if it is plain arithmetic."""
    tokens = unwrap(tokens)
    if (
        len(tokens) > 1
        and not any(is_name(token.lstrip("$0123456789")) for token in tokens)
        and tokens[0][0] not in "\"'"
    ):
        for (value,) in trials([tokens]):
            return (
                tokenize_printed(str(int(value)))
                if re.search(r"\d", "".join(tokens)) and isinstance(value, int)
                else tokens
            )
    return tokens


def _standard(name: Tokens, listed: Tokens) -> Tokens:
    """One spelling for the standard library's shorthands."""
    last = name[-1]
    if last in _FIXED_WIDTH:
        return tokenize_printed(_FIXED_WIDTH[last])
    if "std" in name and last in _STANDARD_ALIASES:
        return tokenize_printed(_STANDARD_ALIASES[last])
    if "std" in name and last == "bool_constant" and listed:
        return (*tokenize_printed("std::integral_constant<bool,"), *listed[1:])
    if last in ("is_same", "is_same_v", "same_as") and len(arguments := sorted(split(listed[1:-1]))) == 2:
        listed = ("<", *arguments[0], ",", *arguments[1], ">")
    if listed and last.endswith(("_t", "_v")) and last != "void_t":
        return (*name[:-1], last[:-2], *listed, "::", "type" if last.endswith("_t") else "value")
    return (*name[name[0] == "::" :], *listed)


def _tidy(tokens: Tokens) -> Tokens:
    """An alias may bring a second `const`."""
    return tuple(
        token for index, token in enumerate(tokens) if token != "const" or tokens[index - 1 : index] != ("const",)
    )


def conditions_in(tokens: Tokens) -> tuple[Tokens, list[Tokens]]:
    """A type less its `enable_if`s and `void_t`s, and the conditions that they hold."""
    for start, end in names_in(tokens):
        word = tokens[end - 1].strip("_")
        if word in ("enable_if", "enable_if_t", "void_t") and tokens[end : end + 1] == ("<",):
            held, after = inside(tokens, end)
            arguments = split(held)
            after += 2 * (word == "enable_if" and tokens[after : after + 1] == ("::",))
            result = arguments[1] if word != "void_t" and len(arguments) > 1 else ("void",)
            own = [("valid", "(", *one, ")") for one in arguments] if word == "void_t" else arguments[:1]
            rest, others = conditions_in((*tokens[:start], *result, *tokens[after:]))
            return rest, own + others
    if tokens[:2] == ("decltype", "(") and inside(tokens, 1)[1] == len(tokens):
        *tested, last = split(inside(tokens, 1)[0])
        return ("decltype", "(", *last, ")"), [("valid", "(", *one, ")") for one in tested]
    return tokens, []
