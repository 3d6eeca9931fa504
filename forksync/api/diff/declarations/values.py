"""Compares aliases, concepts, variables, fields and enums."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.declarations.attributes import compare_attributes
from forksync.api.diff.declarations.functions.bodies import compare_bodies
from forksync.api.diff.declarations.functions.parameters import same_initialiser
from forksync.api.diff.declarations.templates import compare_constraints
from forksync.api.diff.declarations.undecided import is_undecided
from forksync.api.diff.settings import Settings
from forksync.api.model import frozen
from forksync.api.model.change import Change, change_of, changed, with_question, with_types
from forksync.api.model.frozen import Fact
from forksync.api.model.pair import Pair
from forksync.api.model.printed import BUILTIN_TYPES, conditions_in, show
from forksync.api.model.signature import without_top_const
from forksync.api.model.snapshot import CONSTRUCTOR, Flag, Kind
from forksync.api.model.symbols import Symbol, enumerators
from forksync.cxx.tokens import Tokens, is_name, tokenize, tokenize_printed

_DEPENDENT = ("-parameter-", "typename", "decltype", "dependent")
_MAX_NAMED = 6


def compare_aliases(pair: Pair, settings: Settings) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was, now = old.signature.type, new.signature.type
    yield from compare_attributes(pair, old.signature, new.signature, settings)
    if old.kind is Kind.CONCEPT:
        yield from compare_constraints(pair, [was], [now])
        return
    before, after = canonical = old.decl.canonical, new.decl.canonical
    if not pair.same_type(was, now, canonical):
        (old_type, old_tests), (new_type, new_tests) = conditions_in(was), conditions_in(now)
        if (old_tests or new_tests) and pair.same(old_type, new_type):
            yield from compare_constraints(pair, old_tests, new_tests)
        else:
            change = _redefined(pair, "alias_target_changed", "it names", was, now)
            yield replace(change, open_question=None) if _is_concrete(canonical) and not old.is_templated else change
    elif before != after and _is_concrete(canonical) and pair.spelt_alike(was, now):
        message = f"it names `{after}` now, not `{before}`"
        if _without_names(before) != _without_names(after) and not settings.across_backends:
            yield replace(changed(pair, "alias_target_changed", message, after), indirect=True)


def _redefined(pair: Pair, rule: str, verb: str, was: Tokens, now: Tokens) -> Change:
    before, after = (was, now) if was != now else pair.resolved(was, now)  # a word in it means something else
    message = f"{verb} `{show(after)}` now, not `{show(before)}`"
    if is_undecided(pair, was, now):
        rule = "definition_rewritten"
    return with_types(changed(pair, rule, message, now), pair, was, now)


def _is_concrete(types: Sequence[str]) -> bool:
    return all(canonical and not any(word in canonical for word in _DEPENDENT) for canonical in types)


def _without_names(canonical: str) -> list[str]:
    """Gives a type's tokens without its names, since a name may differ only because its declaration moved."""
    tokens = tokenize_printed(canonical)
    return [token for token in tokens if token in BUILTIN_TYPES or not (is_name(token) or token == "::")]


def is_constant(variable: Symbol) -> bool:
    signature = variable.signature
    is_const = without_top_const(signature.type) != signature.type
    return is_const or variable.kind is Kind.ENUMERATOR or "constexpr" in signature.specifiers


def compare_variables(pair: Pair, settings: Settings) -> Iterator[Change]:
    is_field = pair.old.kind is Kind.FIELD

    def for_its_kind(change: Change) -> Change:
        return replace(change, rule="field_changed") if is_field else change

    was, now = pair.old.signature, pair.new.signature
    retyped = False
    if Kind.ENUMERATOR not in (pair.old.kind, pair.new.kind):
        if retyped := _has_another_type(pair):
            message = f"its type is `{show(now.type)}` now, not `{show(was.type)}`"
            change = changed(pair, "variable_type_changed", message, now.type)
            yield for_its_kind(with_types(change, pair, was.type, now.type))
        yield from compare_attributes(pair, was, now, settings)
    constness = [change for change in _compare_constness(pair, settings) if not (retyped and is_constant(pair.new))]
    yield from map(for_its_kind, (*constness, *_compare_storage(pair)))
    yield from _compare_values(pair, settings, "field_changed" if is_field else "constant_changed")


def _has_another_type(pair: Pair) -> bool:
    old, new = pair.old, pair.new
    types = without_top_const(old.signature.type), without_top_const(new.signature.type)
    canonical = old.decl.canonical.removeprefix("const "), new.decl.canonical.removeprefix("const ")
    if pair.same_type(*types, canonical) or _array_declarator(old) == _array_declarator(new) != ():
        return False
    return ("auto",) not in types or (_is_concrete(canonical) and "auto" not in canonical)


def _array_declarator(variable: Symbol) -> Tokens:
    """clang prints an array's extent as a number, so only the source shows that `v[kSize]` is as it was."""
    written = tokenize(variable.source.partition("=")[0])
    return written if "[" in written and "]" in variable.signature.type else ()


def _compare_constness(pair: Pair, settings: Settings) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was_constexpr = "constexpr" in old.signature.specifiers or (old.decl.value and not is_constant(new))
    if is_constant(new) and not is_constant(old):
        yield changed(pair, "variable_type_changed", "it is const now", Fact.BECAME_CONST)
    elif is_constant(old) and was_constexpr and not _is_constant_expression(new):
        if not settings.across_backends:
            message = "it can no longer be used in constant expressions"
            yield changed(pair, "constexpr_lost", message, Fact.VARIABLE_LOST_CONSTEXPR)
    elif "inline" in tokenize(old.source) and not _may_be_defined_twice(new):
        rule = "inline_lost" if new.decl.has(Flag.DEFINITION) and not is_constant(new) else "linkage_changed"
        yield changed(pair, rule, "it is no longer inline", Fact.VARIABLE_LOST_INLINE)


def _may_be_defined_twice(variable: Symbol) -> bool:
    return variable.signature.head is not None or bool({"inline", "static", "extern"} & set(tokenize(variable.source)))


def _is_constant_expression(variable: Symbol) -> bool:
    signature = variable.signature
    if variable.kind is Kind.ENUMERATOR or "constexpr" in signature.specifiers:
        return True
    is_const_int = signature.type[:1] == ("const",) and "int" in signature.type and signature.value is not None
    return is_const_int or variable.decl.value.lstrip("-").isdigit()


def _compare_storage(pair: Pair) -> Iterator[Change]:
    was, now = pair.old.signature, pair.new.signature
    lost, gained = was.specifiers - now.specifiers, now.specifiers - was.specifiers
    if "mutable" in lost:
        yield changed(pair, "field_changed", "it is no longer mutable", Fact.LOST_MUTABLE)
    if "thread_local" in gained:
        yield changed(pair, "memory_space_changed", "it is thread_local", Fact.BECAME_THREAD_LOCAL)
    if "thread_local" in lost:
        yield changed(pair, "memory_space_changed", "it is no longer thread_local", Fact.LOST_THREAD_LOCAL)
    if not pair.same(was.width, now.width):
        message = f"it is {show(now.width) or 'all its'} bits wide now, not {show(was.width) or 'all its'}"
        change = changed(pair, "field_changed", message, frozen.bit_width(was.width, now.width))
        yield with_question(change, pair, was.width, now.width) if was.width and now.width else change


def _compare_values(pair: Pair, settings: Settings, rule: str) -> Iterator[Change]:
    old, new = pair.old, pair.new
    was, now = old.signature.value, new.signature.value
    if was is None:
        if now is not None:
            yield changed(pair, "compatible_change", f"it gained the initial value `{show(now)}`", now)
    elif now is None:
        rule = "definition_removed" if old.kind is Kind.VARIABLE and not new.decl.has(Flag.DEFINITION) else rule
        has_constructors = new.kind is Kind.FIELD and new.parent is not None and CONSTRUCTOR in new.parent.members
        yield replace(changed(pair, rule, f"it lost its initial value `{show(was)}`"), may_live_on=has_constructors)
    elif old.decl.value and new.decl.value:
        if not _same_number(old.decl.value, new.decl.value):
            message = f"its value is {new.decl.value} now, not {old.decl.value}"
            yield replace(changed(pair, rule, message, new.decl.value), indirect=pair.spelt_alike(was, now))
    elif not same_initialiser(pair, (was, old.signature.type), (now, new.signature.type)):
        yield _redefined(pair, rule, "its value is", was, now)
    elif "[" in was and was[-2:] == ("{", "}"):  # a lambda, whose body clang does not print
        yield from compare_bodies(pair, settings)


def _same_number(before: str, after: str) -> bool:
    are_integers = before.lstrip("-").isdigit() and after.lstrip("-").isdigit()
    return before == after if are_integers else float(before) == float(after)


def compare_enums(pair: Pair, settings: Settings) -> Iterator[Change]:
    yield from _compare_enum_heads(pair)
    yield from compare_attributes(pair, pair.old.signature, pair.new.signature, settings)
    before, after = ({decl.name: enum.member(decl) for decl in enumerators(enum.decl)} for enum in (pair.old, pair.new))
    renumbered: list[Change] = []
    for name, was in before.items():
        if name not in after:
            yield change_of("enumerator_removed", was, None, "it was removed")
            continue
        inner = Pair(was, after[name], pair.naming)
        yield from compare_attributes(inner, was.signature, after[name].signature, settings)
        changes = _compare_values(inner, settings, "enumerator_value_changed")
        renumbered += (replace(change, indirect=False) for change in changes)
    yield from _with_shifts_joined(renumbered)
    for name in after.keys() - before.keys():
        yield change_of("enumerator_added", None, after[name], "a switch over its enum no longer covers every case")


def _compare_enum_heads(pair: Pair) -> Iterator[Change]:
    was, now = pair.old.signature, pair.new.signature
    was_scoped, is_scoped = (bool(signature.specifiers - {"enum"}) for signature in (was, now))
    before, after = canonical = pair.old.decl.canonical, pair.new.decl.canonical
    if is_scoped and not was_scoped:
        yield changed(pair, "enum_changed", "it is scoped now")
    elif was_scoped and not is_scoped:
        yield changed(pair, "signature_widened", "it is no longer scoped")
    if (was.type or now.type) and not pair.same_type(was.type or ("int",), now.type or ("int",), canonical):
        yield changed(pair, "enum_changed", f"its underlying type is `{after}` now, not `{before}`", after)


def _with_shifts_joined(renumbered: list[Change]) -> Iterator[Change]:
    """Joins the changes of enumerators without explicit values, since one insertion shifts all that follow it."""
    shifted = []
    for change in renumbered:
        if change.new and "=" not in change.new.source:
            shifted.append(change)
        else:
            yield change
    if len(shifted) < 2:
        yield from shifted
        return
    others = tuple(change.symbol for change in shifted[1:])
    names = ", ".join(symbol.rpartition("::")[2] for symbol in others[:_MAX_NAMED])
    fingerprints = tuple(f"{change.symbol} {change.fingerprints[0]}" for change in shifted)
    message = f"{shifted[0].message}; {names} moved too"
    yield replace(shifted[0], message=message, affected=others, fingerprints=fingerprints)
