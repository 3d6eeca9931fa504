"""Compares one function before and after."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from forksync.api.diff.declarations.attributes import compare_attributes
from forksync.api.diff.declarations.functions.bodies import compare_bodies
from forksync.api.diff.declarations.functions.overloads import Function
from forksync.api.diff.declarations.functions.parameters import (
    FunctionPair,
    compare_parameters,
    generic_parameter_count,
    new_template_names,
    pair_functions,
)
from forksync.api.diff.declarations.templates import compare_constraints, compare_heads, is_deducible
from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, changed, with_question, with_types
from forksync.api.model.frozen import Fact
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import show
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol

_RESHAPED = {
    *("parameter_added", "parameter_removed", "parameters_reordered", "parameter_type_changed"),
    *("template_parameter_added", "template_parameter_removed", "template_parameters_reordered"),
}
_DEDUCED = (("auto",), ("decltype", "(", "auto", ")"), ("auto", "&"), ("const", "auto", "&"), ("auto", "&&"))


def compare_functions(old: Function, new: Function, naming: ParameterMap, settings: Settings) -> Iterator[Change]:
    functions = pair_functions(old, new, naming)
    pair = functions.pair
    if new.is_deleted or old.is_deleted:
        if not old.is_deleted:
            yield changed(pair, "function_deleted", "it is deleted now")
        return
    yield from _compare_signatures(functions)
    yield from _compare_specifiers(functions)
    yield from _compare_virtuality_and_linkage(functions)
    yield from compare_attributes(pair, old.signature, new.signature, settings)
    yield from compare_definitions(functions, settings)


def compare_definitions(functions: FunctionPair, settings: Settings) -> Iterator[Change]:
    old, new, naming = functions.old, functions.new, functions.pair.naming
    if old.definition and new.definition and old.main.kind is not Kind.GUIDE:
        names = _names_in(old.definition, old, naming.old), _names_in(new.definition, new, naming.new)
        yield from compare_bodies(Pair(old.definition, new.definition, naming.renaming(*names)), settings)


def _names_in(definition: Symbol, function: Function, common: Mapping[str, str]) -> dict[str, str]:
    """Maps the parameter names of an out-of-class definition, which may differ, to the names common to both trees."""
    if definition is function.main:
        return {}
    defined, declared = definition.signature, function.main.signature
    of_class = (function.main.parent.signature.head or ()) if function.main.parent else ()
    in_definition = (*defined.outer_heads, *(defined.head or ()), *defined.parameters)
    in_class = (*of_class, *(declared.head or ()), *declared.parameters)
    pairs = enumerate(zip(reversed(in_definition), reversed(in_class), strict=False))
    return {local.name: common.get(original.name, f"$p{index}") for index, (local, original) in pairs}


def _for_overriders(change: Change, functions: FunctionPair) -> Change:
    """Makes the change `virtual_changed` if callers do not notice it but overrides of the function break."""
    stricter = change.rule == "noexcept_changed" and functions.new.signature.noexcept == ("true",)
    if functions.old.main.decl.has(Flag.VIRTUAL) and (stricter or change.rule == "signature_widened"):
        return replace(change, rule="virtual_changed", message=f"{change.message}, so its overrides no longer match")
    return change


def _compare_signatures(functions: FunctionPair) -> Iterator[Change]:
    pair, old, new = functions.pair, functions.old, functions.new
    of_the_head = list(_compare_template_heads(functions))
    of_parameters = list(_compare_deduction_and_parameters(functions))
    changes = [*of_the_head, *of_parameters]
    # A constraint on a parameter that has become generic takes the place of its old type.
    widened = any(change.rule == "signature_widened" for change in of_parameters)
    if not (widened and generic_parameter_count(new) > generic_parameter_count(old)):
        changes += compare_constraints(pair, old.signature.requires, new.signature.requires)
    changes += (*_compare_results(functions), *_compare_qualifiers(functions))
    for change in _without_side_effects(changes, of_the_head, functions):
        yield _for_overriders(change, functions)


def _without_side_effects(
    changes: list[Change], of_the_head: list[Change], functions: FunctionPair
) -> Iterator[Change]:
    """Keeps only the worst change when new template parameters and the parameters that use them are one edit."""
    rules, added = {change.rule for change in changes}, new_template_names(functions)
    in_use = {token for parameter in functions.new.signature.parameters for token in parameter.type}
    minor = {"template_parameter_optional"} if rules & _RESHAPED else set()
    if "parameter_added" in rules:
        minor |= {"template_parameter_added"}
    is_told = bool(rules & {*_RESHAPED, "template_parameter_optional"})
    for change in changes:
        if change.rule == "signature_widened":
            generalises = change in of_the_head or (change.types and not added.isdisjoint(change.types[1]))
            if not (generalises and is_told):
                yield change
            is_told = True
        elif change.rule not in minor or not added <= in_use:
            yield change


def _compare_deduction_and_parameters(functions: FunctionPair) -> Iterator[Change]:
    pair = functions.pair
    hidden: set[str] = set()
    for was, now in functions.template_parameters:
        if is_deducible(was, pair.old) and not is_deducible(now, pair.new) and now.default is None:
            if not hidden:
                message = f"template parameter {was} can no longer be deduced"
                yield changed(pair, "template_deduction_lost", message, (was.name,))
            hidden.add(pair.naming.old[was.name])
    for change in compare_parameters(functions):
        if not (change.types and hidden.intersection(change.types[0])):
            yield change


def _compare_template_heads(functions: FunctionPair) -> Iterator[Change]:
    before, after = functions.old.signature.head, functions.new.signature.head
    if (before is None) == (after is None):
        yield from compare_heads(functions.pair, before or (), after or (), functions.template_parameters)
    elif after is None:
        yield changed(functions.pair, "template_changed", "it is no longer a template")
    else:
        needed = any(parameter.is_required and not is_deducible(parameter, functions.new.main) for parameter in after)
        yield changed(functions.pair, "template_changed" if needed else "signature_widened", "it became a template")


def _compare_results(functions: FunctionPair) -> Iterator[Change]:
    pair, was, now = functions.pair, functions.old.signature, functions.new.signature
    if pair.same_type(was.type, now.type, (was.canonical_result, now.canonical_result)):
        return
    if pair.old.kind is Kind.GUIDE:
        rule = "deduction_guide_changed"
    elif was.type in _DEDUCED or now.type in _DEDUCED or "decltype" in (*was.type[:1], *now.type[:1]):
        rule = "return_type_deduced"
    elif was.type == ("void",) or now.type == ("const", *was.type, "&"):
        rule = "signature_widened"
    else:
        rule = "return_type_changed"
    message = f"it returns `{show(now.type)}` now, not `{show(was.type)}`"
    yield with_types(changed(pair, rule, message, now.type), pair, was.type, now.type)


def _compare_qualifiers(functions: FunctionPair) -> Iterator[Change]:
    pair, was, now = functions.pair, functions.old.signature, functions.new.signature
    if was.qualifiers != now.qualifiers and "static" not in now.specifiers:
        had, has = set(was.qualifiers), set(now.qualifiers)
        rule = (
            "signature_widened" if had - has <= {"&", "&&"} and has - had <= {"const"} else "method_qualifier_changed"
        )
        before, after = (" ".join(signature.qualifiers) or "none" for signature in (was, now))
        yield changed(pair, rule, f"its qualifiers were `{before}`, and are `{after}` now", now.qualifiers)
    if not pair.same(was.noexcept, now.noexcept):
        gained = was.noexcept == ("false",) and not pair.old.decl.has(Flag.VIRTUAL)
        lost = now.noexcept == ("false",)
        message = "it is no longer noexcept" if lost else f"it is `noexcept({show(now.noexcept)})` now"
        change = changed(pair, "compatible_change" if gained else "noexcept_changed", message, now.noexcept)
        yield with_question(change, pair, was.noexcept, now.noexcept)


def _compare_specifiers(functions: FunctionPair) -> Iterator[Change]:
    pair, was, now = functions.pair, functions.old.signature, functions.new.signature
    lost, gained = was.specifiers - now.specifiers, now.specifiers - was.specifiers
    if "consteval" in gained:
        yield changed(pair, "constexpr_lost", "it is consteval now", Fact.BECAME_CONSTEVAL)
    elif "constexpr" in lost and now.value != ("default",):
        yield changed(pair, "constexpr_lost", "it is no longer constexpr", Fact.LOST_CONSTEXPR)
    elif "constexpr" in gained:
        yield changed(pair, "compatible_change", "it is constexpr now", Fact.BECAME_CONSTEXPR)
    was_static, is_static = pair.old.decl.has(Flag.STATIC), pair.new.decl.has(Flag.STATIC)
    if is_static and not was_static:
        yield changed(pair, "signature_widened", "it is static now", Fact.BECAME_STATIC)
    elif was_static and not is_static:
        yield changed(pair, "static_lost", "it is no longer static", Fact.LOST_STATIC)
    if pair.same(was.explicit, now.explicit):
        return
    if now.explicit == ("false",):
        yield changed(pair, "signature_widened", "it is no longer explicit", Fact.LOST_EXPLICIT)
    else:
        rule = "deduction_guide_changed" if pair.old.kind is Kind.GUIDE else "explicit_added"
        yield changed(pair, rule, "it is explicit now", Fact.BECAME_EXPLICIT)


def _compare_virtuality_and_linkage(functions: FunctionPair) -> Iterator[Change]:
    pair, old, new = functions.pair, functions.old, functions.new
    was, now = old.signature, new.signature
    if pair.old.decl.has(Flag.VIRTUAL) and not pair.new.decl.has(Flag.VIRTUAL):
        yield changed(pair, "virtual_changed", "it is no longer virtual", Fact.LOST_VIRTUAL)
    if now.value == ("0",) and was.value != ("0",):
        message = "it is pure virtual now, which makes its class abstract"
        yield changed(pair, "virtual_changed", message, Fact.BECAME_PURE)
    elif (old.definition or was.value == ("default",)) and not (new.definition or now.value):
        message = "it is only declared now, so programs that call it do not link"
        yield changed(pair, "definition_removed", message, Fact.LOST_DEFINITION)
    if "final" in now.specifiers - was.specifiers:
        yield changed(pair, "final_added", "it is final now", Fact.BECAME_FINAL)
    if old.definition and new.definition and _is_shareable(old, old.definition) > _is_shareable(new, new.definition):
        message = "it is no longer inline, so two source files that include it do not link"
        yield changed(pair, "inline_lost", message, Fact.FUNCTION_LOST_INLINE)


def _is_shareable(function: Function, definition: Symbol) -> bool:
    """Tells whether several source files may contain this definition and still link."""
    signature = definition.signature
    internal = "static" in function.signature.specifiers and function.main.parent is None
    return bool(
        definition.decl.has(Flag.INLINE) or signature.head or signature.outer_heads or internal or signature.value
    )
