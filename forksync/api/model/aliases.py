"""Writes out the aliases and constants in a type or an expression. It evaluates nothing."""

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from forksync.api.model.limits import check_nesting
from forksync.api.model.printed import BUILTIN_TYPES, names_in, plain, substitute
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind, ParameterKind
from forksync.api.model.symbols import Symbol, main_of
from forksync.cxx.brackets import find, inside, split, unwrap
from forksync.cxx.tokens import Tokens, tokenize_printed

_MAX_DEPTH, _STEPS_IN_A_DEFAULT, _MAX_TOKENS = 5, 2, 400
_BODIES: WeakKeyDictionary[Symbol, dict[object, Tokens]] = WeakKeyDictionary()


def resolve(tokens: Tokens, user: Symbol, names: Mapping[str, str], depth: int = 0) -> Tokens:
    """Replaces aliases, constants and concepts by what they stand for, and qualifies the other names in full."""
    check_nesting(tokens)
    tokens, resolved, position = plain(tokens, names), [], 0
    shadowed = {parameter.name for parameter in (*(user.signature.head or ()), *user.signature.parameters)}
    for start, end in names_in(tokens):
        if start < position or tokens[start] in BUILTIN_TYPES or (tokens[start] in shadowed and not depth):
            continue
        name, arguments = tokens[start:end], None
        if tokens[end : end + 1] == ("<",):
            held, end = inside(tokens, end)
            arguments = [unwrap(resolve(argument, user, names, depth)) for argument in split(held)]
        resolved += [*tokens[position:start], *_resolve_name(name, arguments, user, names, depth)]
        position = end
    resolved += tokens[position:]
    # An alias may bring a second `const`.
    return tuple(token for at, token in enumerate(resolved) if token != "const" or resolved[at - 1 : at] != ["const"])


def forwards_its_parameters(alias: Symbol) -> bool:
    """Tells whether an alias passes its parameters on unchanged, as `template <class A> using Old = New<A>` does."""
    type_ = alias.signature.type
    at = find(type_, "<")
    return (inside(type_, at)[0] if at else ()) == alias.signature.own_arguments


def forwarded_to(alias: Symbol) -> Symbol | None:
    """The class or enum for which an alias is only another name."""
    if alias.kind is not Kind.ALIAS or not forwards_its_parameters(alias):
        return None
    type_ = plain(alias.signature.type, {})
    at = find(type_, "<")
    name = type_[:at]
    if next(names_in(name), None) != (0, len(name)) or (at and inside(type_, at)[1] != len(type_)):
        return None
    targets = [target for target in alias.lookup(name) if target.kind in (Kind.CLASS, Kind.ENUM)]
    return main_of(targets) if targets else None


def after_moves(tokens: Tokens, old: Symbol, new: Symbol) -> Tokens | None:
    """Resolves the tokens of `old` again where `new` is, if a class or an enum in them has moved. Else gives None."""
    renamed: list[str] = []
    position, has_moved = 0, False
    for start, end in names_in(tokens):
        before, after = old.lookup(tokens[start:end]), new.lookup(tokens[start:end])
        if not before or not after or before[0].kind not in (Kind.CLASS, Kind.ENUM):
            continue
        was, now = main_of(before[:4]), main_of(after[:4])
        has_moved = has_moved or now.kind is Kind.ALIAS or now.symbol != was.symbol
        # `resolve` leaves an alias with a pack as it is.
        if any(parameter.pack for parameter in now.signature.head or ()) and (target := forwarded_to(now)):
            renamed += [*tokens[position:start], *tokenize_printed(target.symbol)]
            position = end
    return resolve((*renamed, *tokens[position:]), new, {}) if has_moved else None


def _resolve_name(
    name: Tokens, arguments: list[Tokens] | None, user: Symbol, names: Mapping[str, str], depth: int
) -> Tokens:
    targets = user.lookup(name) if depth < _MAX_DEPTH else []
    if not targets and depth < _MAX_DEPTH and _starts_with_an_alias(name, user):
        return (*_resolve_name(name[:1], None, user, names, depth), *name[1:], *_listed(arguments))
    target = main_of(targets[:4]) if targets else None
    if target is None or target.kind is Kind.USING or target.decl is user.decl:
        return _outside_name(target.signature.type if target and target.kind is Kind.USING else name, arguments)
    is_inside = target.parent is not None and _encloses(target.parent, user)
    is_open = is_inside or target.parent is None or target.parent.signature.head is None
    if definition := _definition(target, arguments, names, depth, is_open and len(targets) == 1):
        return definition
    if target.kind is Kind.CLASS and arguments is not None:
        arguments = _without_defaults(arguments, targets)
    scope = "" if is_inside or not target.scope else f"{target.scope}::"
    return (*tokenize_printed(scope + target.decl.bare_name), *_listed(arguments))


def _definition(
    target: Symbol, arguments: list[Tokens] | None, names: Mapping[str, str], depth: int, may_expand: bool
) -> Tokens:
    """Gives what an alias, a concept or a constant stands for, and nothing for any other declaration."""
    signature, value = target.signature, target.decl.value
    is_const = bool({"constexpr", "const"} & {*signature.specifiers, *signature.type[:1]})
    is_constant = target.kind is Kind.ENUMERATOR or (target.kind is Kind.VARIABLE and is_const)
    if is_constant and value and arguments is None:
        return tokenize_printed(value if value[0] != "-" else f"({value})")
    body = signature.type if target.kind in (Kind.ALIAS, Kind.CONCEPT) else signature.value if is_constant else None
    values = _bound(signature.head or (), arguments or [])
    if not (may_expand and body and len(body) < _MAX_TOKENS) or values is None:
        return ()
    own = {parameter.name: f"${depth}{parameter.name}" for parameter in signature.head or ()}
    inner = _resolved_body(body, target, {**(names if target.parent else {}), **own}, depth + 1)
    inner = substitute(inner, {own[name]: argument for name, argument in values.items()})
    return () if len(inner) >= _MAX_TOKENS else inner if target.kind is Kind.ALIAS else ("(", *inner, ")")


def _resolved_body(body: Tokens, target: Symbol, names: Mapping[str, str], depth: int) -> Tokens:
    """Resolves a definition and caches the result, since aliases that reuse each other would take exponential time."""
    known, key = _BODIES.setdefault(target, {}), (depth, *names.items())
    if key not in known:
        known[key] = resolve(body, target, names, depth)
    return known[key]


def _starts_with_an_alias(name: Tokens, user: Symbol) -> bool:
    """Tells whether a qualified name starts with an alias, as `Mainloop::Shape` may."""
    first = user.lookup(name[:1]) if len(name) > 2 and name[0] != "::" else []
    return len(first) == 1 and first[0].kind is Kind.ALIAS and first[0].decl is not user.decl


def _without_defaults(arguments: list[Tokens], targets: list[Symbol]) -> list[Tokens]:
    """Drops trailing default arguments: `Tile<float, 4>` becomes `Tile<float>` when 4 is the default."""
    primary = next((target for target in targets if not target.decl.has(Flag.SPECIALISATION)), None)
    head, kept = primary.signature.head or () if primary else (), list(arguments)
    while primary and kept and len(kept) <= len(head) and (default := head[len(kept) - 1].default):
        if unwrap(resolve(default, primary, {}, _MAX_DEPTH - _STEPS_IN_A_DEFAULT)) != kept[-1]:
            break
        kept.pop()
    return kept


def _encloses(outer: Symbol, inner: Symbol | None) -> bool:
    return inner is not None and (inner.decl is outer.decl or _encloses(outer, inner.parent))


def _bound(head: Sequence[Parameter], arguments: list[Tokens]) -> dict[str, Tokens] | None:
    values: dict[str, Tokens] = {}
    for index, parameter in enumerate(head):
        default = parameter.default and substitute(plain(parameter.default, {}), values)
        value = arguments[index] if index < len(arguments) else default
        if value is None or parameter.pack or "..." in value:
            return None
        is_compound = parameter.kind is ParameterKind.VALUE and len(value) > 1
        values[parameter.name] = ("(", *value, ")") if is_compound else value
    return values if len(arguments) <= len(head) else None


def _listed(arguments: Sequence[Tokens] | None) -> Tokens:
    return () if arguments is None else ("<", *[token for item in arguments for token in (",", *item)][1:], ">")


def _outside_name(name: Tokens, arguments: list[Tokens] | None) -> Tokens:
    """Spells a name from outside the tree, with `trait_t<T>` and `trait_v<T>` written as `::type` and `::value`."""
    last = name[-1]
    if arguments and last.endswith(("_t", "_v")) and last != "void_t":
        return (*name[:-1], last[:-2], *_listed(arguments), "::", "type" if last.endswith("_t") else "value")
    return (*name[name[0] == "::" :], *_listed(arguments))
