"""Pairs the parameters of a function before and after, and compares them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from forksync.api.diff.declarations.functions.bodies import body_of
from forksync.api.diff.declarations.functions.overloads import Function, widens
from forksync.api.diff.declarations.templates import ParameterPairs, align, name_heads, position
from forksync.api.model.change import Change, changed, with_question, with_types
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import plain, show
from forksync.api.model.signature import Parameter
from forksync.cxx.tokens import Tokens, tokenize


@dataclass(frozen=True)
class FunctionPair:
    """A function before and after, with which of its parameters became which."""

    old: Function
    new: Function
    pair: Pair
    template_parameters: ParameterPairs
    parameters: ParameterPairs


def pair_functions(old: Function, new: Function, naming: ParameterMap) -> FunctionPair:
    pair, heads = name_heads(old.main, new.main, old.signature.head or (), new.signature.head or (), naming)
    parameters = _align_parameters(pair, old, new)
    return FunctionPair(old, new, replace(pair, naming=pair.naming.pairing(parameters)), heads, parameters)


def _align_parameters(pair: Pair, old: Function, new: Function) -> ParameterPairs:
    before, after = old.signature.parameters, new.signature.parameters
    in_order = list(zip(before, after, strict=False))
    same_types = all(pair.spelt_alike(was.type, now.type) for was, now in in_order)
    pairs = align(before, after)
    if len(before) != len(after):
        keeps_a_name = any(was.name and was.name == now.name for was, now in pairs)
        return in_order if same_types and not keeps_a_name else pairs
    if pairs != in_order and same_types and old.definition and new.definition:
        # Names that are swapped in the body too were only renamed.
        renamed = pair.naming.pairing(in_order)
        old_body, new_body = tokenize(body_of(old.definition)), tokenize(body_of(new.definition))
        return in_order if plain(old_body, renamed.old) == plain(new_body, renamed.new) else pairs
    return pairs


def compare_parameters(functions: FunctionPair) -> Iterator[Change]:
    pair, after = functions.pair, functions.new.signature.parameters
    if verdict := _judge_the_list(functions):
        yield changed(pair, *verdict, tuple(token for parameter in after for token in (*parameter.type, ",")))
    for was, now in functions.parameters:
        index = str(position(functions.old.signature.parameters, was))
        retyped = was.pack > now.pack or not pair.same_type(was.type, now.type, (was.canonical, now.canonical))
        if retyped:
            rule = "signature_widened" if _takes_the_old_arguments(functions, was, now) else "parameter_type_changed"
            message = f"parameter {was} is `{show(now.type)}` now, not `{show(was.type)}{'...' * was.pack}`"
            change = with_types(changed(pair, rule, message, (index, *now.type)), pair, was.type, now.type)
            yield replace(change, open_question=None) if was.pack > now.pack else change
        if was.default is not None or not retyped:
            yield from _compare_defaults(pair, was, now, index)


def _judge_the_list(functions: FunctionPair) -> tuple[str, str] | None:
    """Gives the rule and the message if parameters were added, removed or reordered."""
    before, after = functions.old.signature.parameters, functions.new.signature.parameters
    places = [position(after, now) for _, now in functions.parameters]
    kept = {id(was) for was, _ in functions.parameters}
    gone = [parameter for parameter in before if id(parameter) not in kept]
    added = sorted(set(range(len(after))) - set(places))
    if gone and not (after and after[-1].pack):
        return "parameter_removed", f"parameter {gone[0]} was removed"
    if places != sorted(places):
        order = ", ".join(parameter.name for parameter in after)
        return "parameters_reordered", f"the parameters are now in the order {order}"
    if not added:
        return None
    if added[0] < max(places, default=-1):
        return "parameter_added", f"parameter {after[added[0]]} was inserted, which shifts the later ones"
    if required := [after[index] for index in added if after[index].is_required]:
        return "parameter_added", f"parameter {required[0]} was added with no default"
    return "signature_widened", f"optional parameter {after[added[0]]} was added"


def _compare_defaults(pair: Pair, was: Parameter, now: Parameter, index: str) -> Iterator[Change]:
    if was.default is not None and now.default is None:
        message = f"parameter {was} lost its default `{show(was.default)}`"
        yield changed(pair, "default_argument_removed", message, (index,))
    elif was.default is None and now.default is not None:
        yield changed(pair, "compatible_change", f"parameter {was} gained a default", (index, *now.default))
    elif was.default and now.default and not same_initialiser(pair, (was.default, was.type), (now.default, now.type)):
        message = f"parameter {was} defaults to `{show(now.default)}` now, not `{show(was.default)}`"
        change = changed(pair, "default_argument_changed", message, (index, *now.default))
        yield with_question(change, pair, was.default, now.default)


def _takes_the_old_arguments(functions: FunctionPair, was: Parameter, now: Parameter) -> bool:
    pair, old, new = functions.pair, functions.old, functions.new
    if widens(*pair.resolved(was.type, now.type)) or _is_generalised(functions, was.type, now.type):
        return True
    became_generic = _is_generic(now, new) and (not _is_generic(was, old) or now.type[-1] == "&&")
    if became_generic and was.pack <= now.pack and _is_deduced_alone(now, new):
        return now.type[-1] in ("&", "&&") or not _is_an_output(was, old)
    return pair.same(was.type, (*now.type, "&")) and _is_only_handed_on(was, old)


def _is_generic(parameter: Parameter, function: Function) -> bool:
    """Tells whether the parameter's type is just one of the function's template parameters, and so takes anything."""
    words = [token for token in parameter.type if token not in ("const", "&", "&&")]
    binds_all = parameter.type[-1:] != ("&",) or "const" in parameter.type
    return binds_all and len(words) == 1 and words[0] in function.signature.template_names


def generic_parameter_count(function: Function) -> int:
    return sum(_is_generic(parameter, function) for parameter in function.signature.parameters)


def _is_deduced_alone(parameter: Parameter, function: Function) -> bool:
    """Tells whether no other parameter takes part in deducing this parameter's type."""
    deduced = set(parameter.type) & function.signature.template_names
    return not any(deduced & set(other.type) for other in function.signature.parameters if other is not parameter)


def _is_only_handed_on(parameter: Parameter, function: Function) -> bool:
    """Tells whether the body only passes the parameter on to other functions, and does nothing else with it."""
    body = tokenize(body_of(function.definition)) if function.definition else ()
    uses = [(body[at - 1], body[at + 1]) for at, token in enumerate(body[:-1]) if token == parameter.name]
    return bool(uses) and all(before in ("(", ",") and after in (")", ",", ">") for before, after in uses)


def _is_an_output(parameter: Parameter, function: Function) -> bool:
    """Tells whether the parameter is a reference and the body assigns to it or to a part of it."""
    if parameter.type[-1] != "&" or function.definition is None:
        return False
    assignment = rf"(?<![\w.>]){parameter.name}\b(\s*(\.\s*\w+|\[[^]]*\]))*\s*([-+*/%&|^]?=(?!=)|\+\+|--)"
    return bool(parameter.name and re.search(assignment, body_of(function.definition)))


def new_template_names(functions: FunctionPair) -> set[str]:
    known = functions.old.signature.template_names | functions.pair.naming.new.keys()
    return functions.new.signature.template_names - known


def _is_generalised(functions: FunctionPair, before: Tokens, after: Tokens) -> bool:
    """Tells whether a type changed only by using new template parameters, as `Ref<C, L>` to `Ref<C, M>` for a new M."""
    added, naming = new_template_names(functions), functions.pair.naming
    if added.isdisjoint(after):
        return False
    before, after = plain(before, naming.old), plain(after, naming.new)
    return len(before) == len(after) and all(a == b or b in added for a, b in zip(before, after, strict=True))


def same_initialiser(pair: Pair, before: tuple[Tokens, Tokens], after: tuple[Tokens, Tokens]) -> bool:
    """Compares two initialisers, each given as a value and its type. `T()`, `T{}` and `{}` count as the same."""
    return pair.same(before[0], after[0]) or pair.same(_braced(*before), _braced(*after))


def _braced(value: Tokens, type_: Tokens) -> Tokens:
    bare = plain([token for token in type_ if token not in ("const", "&", "&&")], {})
    value = plain(value, {})
    if value[: len(bare)] == bare and value[len(bare) : len(bare) + 1] in (("(",), ("{",)):
        value = value[len(bare) :]
    return ("{", *value[1:-1], "}") if value[:1] == ("(",) and value[-1] == ")" and value.count("(") == 1 else value
