"""Aliases, concepts, variables, fields and enums."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.declarations.attributes import compare_attributes
from forksync.api.diff.declarations.bodies import compare_bodies
from forksync.api.diff.declarations.functions import same_initialiser
from forksync.api.diff.declarations.templates import compare_constraints
from forksync.api.diff.declarations.undecided import is_undecided
from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair, conditions_in
from forksync.api.model.printed import BUILTIN_TYPES, plain, show
from forksync.api.model.signature import without_top_const
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, enumerators
from forksync.cxx.tokens import Tokens, tokenize, tokenize_printed


def compare_aliases(pair: Pair, settings: Settings) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was, now = old.signature.type, new.signature.type
    yield from compare_attributes(pair, old.signature, new.signature, settings)
    if old.kind is Kind.CONCEPT:
        yield from compare_constraints(pair, [was], [now])
        return
    canonical = old.decl.canonical, new.decl.canonical
    (old_type, old_tests), (new_type, new_tests) = conditions_in(was), conditions_in(now)
    if not pair.same_type(was, now, canonical):
        if (old_tests or new_tests) and pair.same(old_type, new_type):
            yield from compare_constraints(pair, old_tests, new_tests)
        else:
            yield _redefined(pair, "alias_target_changed", "it names", was, now)
    elif (
        canonical[0] != canonical[1]
        and pair.spelt_alike(was, now)
        and _is_concrete(canonical)
        and _builtins(canonical[0]) != _builtins(canonical[1])
        and not settings.across_backends
    ):
        message = f"it names `{canonical[1]}` now, not `{canonical[0]}`"
        yield replace(change_of("alias_target_changed", old, new, message, canonical[1]), indirect=True)


def _redefined(pair: Pair, rule: str, verb: str, was: Tokens, now: Tokens) -> Change:
    before, after = (was, now) if was != now else pair.resolved(was, now)  # a word in it means something else
    message = f"{verb} `{show(after)}` now, not `{show(before)}`"
    if is_undecided(pair, was, now):
        rule, message = "definition_rewritten", f"{message}; only an instantiation can tell whether that is the same"
    return change_of(rule, pair.old, pair.new, message, _mark(pair, now))


def _is_concrete(canonical: Sequence[str]) -> bool:
    return all(
        one and not any(word in one for word in ("-parameter-", "typename", "decltype", "dependent"))
        for one in canonical
    )


def _builtins(canonical: str) -> list[str]:
    """A type less the names in it, which may only have moved."""
    return [
        token
        for token in tokenize_printed(canonical)
        if token in BUILTIN_TYPES or not (token.isidentifier() or token == "::")
    ]


def _mark(pair: Pair, tokens: Tokens) -> str:
    return " ".join(plain(tokens, pair.naming.new))


def is_constant(entry: Symbol) -> bool:
    own = entry.signature
    return entry.kind is Kind.ENUMERATOR or "constexpr" in own.specifiers or without_top_const(own.type) != own.type


def compare_variables(pair: Pair, settings: Settings) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was, now = old.signature, new.signature
    is_field = old.kind is Kind.FIELD

    def found(rule: str, message: str, mark: str = "") -> Change:
        return change_of(
            "field_changed" if is_field and rule != "compatible_change" else rule, old, new, message, mark or message
        )

    if Kind.ENUMERATOR not in (old.kind, new.kind):
        types = without_top_const(was.type), without_top_const(now.type)
        canonical = old.decl.canonical.removeprefix("const "), new.decl.canonical.removeprefix("const ")
        if (
            not pair.same_type(*types, canonical)
            and _declarator(old) != _declarator(new)
            and (("auto",) not in types or (_is_concrete(canonical) and "auto" not in canonical))
        ):
            yield found(
                "variable_type_changed",
                f"its type is `{show(now.type)}` now, not `{show(was.type)}`",
                _mark(pair, now.type),
            )
            return
        yield from compare_attributes(pair, was, now, settings)
    usable = (
        new.kind is Kind.ENUMERATOR
        or "constexpr" in now.specifiers
        or (
            new.decl.value.lstrip("-").isdigit()
            or (now.type[:1] == ("const",) and "int" in now.type and now.value is not None)
        )
    )
    if is_constant(new) and not is_constant(old):
        yield found("variable_type_changed", "it is const now")
    elif (
        is_constant(old) and not usable and ("constexpr" in was.specifiers or (old.decl.value and not is_constant(new)))
    ):
        if not settings.across_backends:
            yield found("constexpr_lost", "it can no longer be used in constant expressions")
    elif (
        "inline" in tokenize(old.source)
        and not ({"inline", "static", "extern"} & set(tokenize(new.source)))
        and now.head is None
    ):
        shared = not is_constant(new) and new.decl.has(Flag.DEFINITION)
        yield found("inline_lost" if shared else "linkage_changed", "it is no longer inline")
    if "mutable" in was.specifiers - now.specifiers:
        yield found("field_changed", "it is no longer mutable")
    if ("thread_local" in was.specifiers) != ("thread_local" in now.specifiers):
        yield found(
            "memory_space_changed",
            "it is " + ("" if "thread_local" in now.specifiers else "no longer ") + "thread_local",
        )
    if not pair.same(was.width, now.width):
        yield found(
            "field_changed", f"it is {show(now.width) or 'all its'} bits wide now, not {show(was.width) or 'all its'}"
        )
    yield from _compare_values(pair, settings, "field_changed" if is_field else "constant_changed")


def _declarator(entry: Symbol) -> object:
    """clang prints an array's extent as a number, so only the source shows that `v[kSize]` is as it was."""
    written = tokenize(entry.source.partition("=")[0])
    return written if "[" in written and "]" in entry.signature.type else entry


def _compare_values(pair: Pair, settings: Settings, rule: str) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was, now = old.signature.value, new.signature.value
    if was is None or now is None:
        if was is not None:
            lost = "definition_removed" if old.kind is Kind.VARIABLE and not new.decl.has(Flag.DEFINITION) else rule
            yield change_of(lost, old, new, f"it lost its initial value `{show(was)}`")
        elif now is not None:
            yield change_of(
                "compatible_change", old, new, f"it gained the initial value `{show(now)}`", _mark(pair, now)
            )
    elif old.decl.value and new.decl.value:
        if float(old.decl.value) != float(new.decl.value) or (
            old.decl.value.isdigit() and new.decl.value.isdigit() and old.decl.value != new.decl.value
        ):
            message = f"its value is {new.decl.value} now, not {old.decl.value}"
            yield replace(change_of(rule, old, new, message, new.decl.value), indirect=pair.spelt_alike(was, now))
    elif not same_initialiser(pair, (was, old.signature.type), (now, new.signature.type)):
        yield _redefined(pair, rule, "its value is", was, now)
    elif "[" in was and was[-2:] == ("{", "}"):  # a lambda, whose body clang does not print
        yield from compare_bodies(pair, settings)


def compare_enums(pair: Pair, settings: Settings) -> Iterator[Change]:
    old, new = pair.old, pair.new
    scoped = [bool(one.signature.specifiers - {"enum"}) for one in (old, new)]
    if scoped[0] != scoped[1]:
        yield change_of(
            "enum_changed" if scoped[1] else "signature_widened",
            old,
            new,
            "it is scoped now" if scoped[1] else "it is no longer scoped",
        )
    elif old.signature.type or new.signature.type:
        canonical = old.decl.canonical, new.decl.canonical
        if not pair.same_type(old.signature.type or ("int",), new.signature.type or ("int",), canonical):
            message = f"its underlying type is `{canonical[1]}` now, not `{canonical[0]}`"
            yield change_of("enum_changed", old, new, message, canonical[1])
    yield from compare_attributes(pair, old.signature, new.signature, settings)
    before, after = (
        {d.name: Symbol(one.side, one.path, d, one.symbol, one) for d in enumerators(one.decl)} for one in (old, new)
    )
    shifted: list[Change] = []
    for name, was in before.items():
        if name not in after:
            yield change_of("enumerator_removed", was, None, "it was removed")
            continue
        inner = Pair(was, after[name], pair.naming)
        yield from compare_attributes(inner, was.signature, after[name].signature, settings)
        shifted += (
            replace(one, indirect=False) for one in _compare_values(inner, settings, "enumerator_value_changed")
        )
    # One insertion shifts all that follow it.
    implicit = [one for one in shifted if one.new and "=" not in one.new.source]
    for one in shifted:
        if implicit and one is implicit[0] and len(implicit) > 1:
            others = tuple(other.symbol for other in implicit[1:])
            fingerprints = tuple(f"{other.symbol} {other.fingerprints[0]}" for other in implicit)
            message = f"{one.message}; {', '.join(name.rpartition('::')[2] for name in others[:6])} moved too"
            yield replace(one, message=message, affected=others, fingerprints=fingerprints)
        elif not any(one is other for other in implicit[1:]):
            yield one
    for name in after.keys() - before.keys():
        yield change_of("enumerator_added", None, after[name], "a switch over its enum no longer covers every case")
