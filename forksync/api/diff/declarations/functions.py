"""One function before and after."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.api.diff.declarations.attributes import compare_attributes
from forksync.api.diff.declarations.bodies import body_of, compare_bodies
from forksync.api.diff.declarations.overloads import Function, widens
from forksync.api.diff.declarations.templates import (
    align,
    compare_constraints,
    compare_heads,
    is_deducible,
    name_heads,
    position,
)
from forksync.api.diff.settings import Settings
from forksync.api.model.change import Change, change_of
from forksync.api.model.expression import same_value
from forksync.api.model.meaning import Pair, ParameterMap
from forksync.api.model.printed import plain, show
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import Tokens, tokenize

Pairs = list[tuple[Parameter, Parameter]]
_RESHAPED = {
    *("parameter_added", "parameter_removed", "parameters_reordered", "parameter_type_changed"),
    *("template_parameter_added", "template_parameter_removed", "template_parameters_reordered"),
}
_DEDUCED = (("auto",), ("decltype", "(", "auto", ")"), ("auto", "&"), ("const", "auto", "&"), ("auto", "&&"))


def compare_functions(old: Function, new: Function, naming: ParameterMap, settings: Settings) -> Iterator[Change]:
    was, now = old.signature, new.signature
    pair, heads = name_heads(old.main, new.main, was.head or (), now.head or (), naming)
    parameters = _align_parameters(pair, old, new)
    pair = replace(pair, naming=pair.naming.pairing(parameters))
    if new.is_deleted or old.is_deleted:
        if not old.is_deleted:
            yield change_of("function_deleted", pair.old, pair.new, "it is deleted now")
        return
    changes = list(_compare_signatures(pair, old, new, heads, parameters))
    if old.main.decl.has(Flag.VIRTUAL):
        strict = ("signature_widened", "noexcept_changed") if now.noexcept == ("true",) else ("signature_widened",)
        changes = [
            replace(one, rule="virtual_changed", message=f"{one.message}, so its overrides no longer match")
            if one.rule in strict
            else one
            for one in changes
        ]
    rules = {one.rule for one in changes}
    minor: tuple[str, ...] = ("signature_widened", "template_parameter_optional") if rules & _RESHAPED else ()
    minor += ("template_parameter_added",) * ("parameter_added" in rules)
    minor += ("signature_widened",) * ("template_parameter_optional" in rules)
    widened = [one for one in changes if one.rule == "signature_widened"]
    yield from (one for one in changes if one.rule not in minor and one not in widened[1:])
    yield from _compare_specifiers(pair, old, new)
    yield from compare_attributes(pair, was, now, settings)
    before, after = old.definition, new.definition
    if before and after and not rules & _RESHAPED and pair.old.kind is not Kind.GUIDE:
        # A definition outside its class has names of its own for every parameter.
        names = [
            {
                own.name: common.get(main.name, f"$p{index}")
                for index, (own, main) in enumerate(_own_names(one, function))
            }
            for one, function, common in ((before, old, pair.naming.old), (after, new, pair.naming.new))
        ]
        yield from compare_bodies(Pair(before, after, pair.naming.renaming(*names)), settings)


def _own_names(definition: Symbol, function: Function) -> list[tuple[Parameter, Parameter]]:
    if definition is function.main:
        return []
    own, main = definition.signature, function.main.signature
    outer = (function.main.parent.signature.head or ()) if function.main.parent else ()
    listed = (*own.outer_heads, *(own.head or ()), *own.parameters)
    return list(zip(reversed(listed), reversed((*outer, *(main.head or ()), *main.parameters)), strict=False))


def _align_parameters(pair: Pair, old: Function, new: Function) -> Pairs:
    before, after = old.signature.parameters, new.signature.parameters
    in_order = list(zip(before, after, strict=False))
    same_types = all(pair.spelt_alike(was.type, now.type) for was, now in in_order)
    pairs = align(before, after)
    if len(before) != len(after):
        kept = any(was.name and was.name == now.name for was, now in pairs)
        return in_order if same_types and not kept else pairs
    if pairs != in_order and same_types and old.definition and new.definition:
        renamed = pair.naming.pairing(in_order)
        bodies = (
            plain(tokenize(body_of(old.definition)), renamed.old),
            plain(tokenize(body_of(new.definition)), renamed.new),
        )
        return in_order if bodies[0] == bodies[1] else pairs
    return pairs


def _compare_signatures(pair: Pair, old: Function, new: Function, heads: Pairs, parameters: Pairs) -> Iterator[Change]:
    def found(rule: str, message: str, mark: Tokens = ()) -> Change:
        return change_of(rule, pair.old, pair.new, message, " ".join(plain(mark, pair.naming.new)))

    was, now = old.signature, new.signature
    if (was.head is None) != (now.head is None):
        callable_as_before = was.head is None and all(
            one.default or one.pack or is_deducible(one, new.main) for one in now.head or ()
        )
        message = "it became a template" if was.head is None else "it is no longer a template"
        yield found("signature_widened" if callable_as_before else "template_changed", message)
    else:
        yield from compare_heads(pair, was.head or (), now.head or (), heads)
    for before, after in heads:
        if is_deducible(before, old.main) and not is_deducible(after, new.main) and after.default is None:
            yield found(
                "template_deduction_lost", f"template parameter {before} can no longer be deduced", (before.name,)
            )
            return
    changes = list(_compare_parameters(pair, old, new, parameters))
    yield from changes
    # A constraint on a parameter that has become generic takes the place of its old type.
    if not (any(one.rule == "signature_widened" for one in changes) and _bare_parameters(new) > _bare_parameters(old)):
        yield from compare_constraints(pair, was.requires, now.requires)
    if not pair.same_type(was.type, now.type, (old.canonical[0], new.canonical[0])):
        message = f"it returns `{show(now.type)}` now, not `{show(was.type)}`"
        unknown = was.type in _DEDUCED or now.type in _DEDUCED or "decltype" in (*was.type[:1], *now.type[:1])
        gained = was.type == ("void",) or now.type == ("const", *was.type, "&")
        rule = "return_type_deduced" if unknown else "signature_widened" if gained else "return_type_changed"
        yield found("deduction_guide_changed" if pair.old.kind is Kind.GUIDE else rule, message, now.type)
    if was.qualifiers != now.qualifiers and "static" not in now.specifiers:
        had, has = (" ".join(side.qualifiers) or "none" for side in (was, now))
        lost, gained_words = set(was.qualifiers) - set(now.qualifiers), set(now.qualifiers) - set(was.qualifiers)
        wider = lost <= {"&", "&&"} and gained_words <= {"const"}
        rule = "signature_widened" if wider else "method_qualifier_changed"
        yield found(rule, f"its qualifiers were `{had}`, and are `{has}` now", now.qualifiers)
    if not pair.same(was.noexcept, now.noexcept):
        gained = same_value(was.noexcept, ("false",)) and not old.main.decl.has(Flag.VIRTUAL)
        message = (
            "it is no longer noexcept" if now.noexcept == ("false",) else f"it is `noexcept({show(now.noexcept)})` now"
        )
        yield found("compatible_change" if gained else "noexcept_changed", message, now.noexcept)


def _compare_parameters(pair: Pair, old: Function, new: Function, pairs: Pairs) -> Iterator[Change]:
    before, after = old.signature.parameters, new.signature.parameters
    shape = tuple(token for one in after for token in (*one.type, ","))

    def found(rule: str, message: str, mark: Tokens = shape) -> Change:
        return change_of(rule, pair.old, pair.new, message, " ".join(plain(mark, pair.naming.new)))

    places = [position(after, now) for _, now in pairs]
    gone = [one for one in before if not any(one is was for was, _ in pairs)]
    added = [index for index in range(len(after)) if index not in places]
    if gone and not (after and after[-1].pack):
        yield found("parameter_removed", f"parameter {gone[0]} was removed")
    elif places != sorted(places):
        yield found(
            "parameters_reordered", f"the parameters are now in the order {', '.join(one.name for one in after)}"
        )
    elif added and added[0] < max(places, default=-1):
        yield found("parameter_added", f"parameter {after[added[0]]} was inserted, which shifts the later ones")
    elif required := [after[index] for index in added if after[index].default is None and not after[index].pack]:
        yield found("parameter_added", f"parameter {required[0]} was added with no default")
    elif added:
        yield found("signature_widened", f"optional parameter {after[added[0]]} was added")
    generic = (
        {one.name for one in new.signature.head or ()}
        - {one.name for one in old.signature.head or ()}
        - set(pair.naming.new)
    )
    for was, now in pairs:
        index = position(before, was)
        canonical = old.canonical[1][index], new.canonical[1][position(after, now)]
        if not pair.same_type(was.type, now.type, canonical) or (was.pack and not now.pack):
            wider = widens(*pair.resolved(was.type, now.type)) or _is_generalised(was.type, now.type, generic, pair)
            wider = wider or (
                _is_bare(now, new)
                and (not _is_bare(was, old) or now.type[-1] == "&&")
                and was.pack <= now.pack
                and _is_alone(now, new)
            )
            wider = wider or (pair.same(was.type, (*now.type, "&")) and _is_only_read(was, old))
            message = f"parameter {was} is `{show(now.type)}` now, not `{show(was.type)}{'...' * was.pack}`"
            yield found("signature_widened" if wider else "parameter_type_changed", message, (str(index), *now.type))
        elif was.default is not None and now.default is None:
            yield found(
                "default_argument_removed", f"parameter {was} lost its default `{show(was.default)}`", (str(index),)
            )
        elif was.default is None and now.default is not None:
            yield found("compatible_change", f"parameter {was} gained a default", (str(index), *now.default))
        elif (
            was.default and now.default and not same_initialiser(pair, (was.default, was.type), (now.default, now.type))
        ):
            message = f"parameter {was} defaults to `{show(now.default)}` now, not `{show(was.default)}`"
            yield found("default_argument_changed", message, (str(index), *now.default))


def _is_bare(parameter: Parameter, function: Function) -> bool:
    """Whether its type is just one of the function's template parameters, so that it takes anything."""
    words = [token for token in parameter.type if token not in ("const", "&", "&&")]
    binds_all = parameter.type[-1:] != ("&",) or "const" in parameter.type
    return binds_all and len(words) == 1 and any(one.name == words[0] for one in function.signature.head or ())


def _is_alone(parameter: Parameter, function: Function) -> bool:
    """No other parameter has a say in deducing its type."""
    own = set(parameter.type) & {one.name for one in function.signature.head or ()}
    return not any(own & set(one.type) for one in function.signature.parameters if one is not parameter)


def _bare_parameters(function: Function) -> int:
    return sum(_is_bare(one, function) for one in function.signature.parameters)


def _is_only_read(parameter: Parameter, function: Function) -> bool:
    """Whether the body hands a reference on by name, and does nothing else with it."""
    body = tokenize(body_of(function.definition)) if function.definition else ()
    uses = [(body[at - 1], body[at + 1]) for at, token in enumerate(body[:-1]) if token == parameter.name]
    return bool(uses) and all(before in ("(", ",") and after in (")", ",", ">") for before, after in uses)


def _is_generalised(before: Tokens, after: Tokens, generic: set[str], pair: Pair) -> bool:
    """`Ref<C, L>` became `Ref<C, M>` for a new template parameter M."""
    if not generic & set(after):
        return False
    before, after = plain(before, pair.naming.old), plain(after, pair.naming.new)
    return len(before) == len(after) and all(a == b or b in generic for a, b in zip(before, after, strict=True))


def same_initialiser(pair: Pair, before: tuple[Tokens, Tokens], after: tuple[Tokens, Tokens]) -> bool:
    """Each side is a value and the type that it initialises. `T()`, `T{}` and `{}` are one initialiser."""
    return pair.same(before[0], after[0]) or pair.same(_braced(*before), _braced(*after))


def _braced(value: Tokens, type_: Tokens) -> Tokens:
    bare = plain([token for token in type_ if token not in ("const", "&", "&&")], {})
    value = plain(value, {})
    if value[: len(bare)] == bare and value[len(bare) : len(bare) + 1] in (("(",), ("{",)):
        value = value[len(bare) :]
    return ("{", *value[1:-1], "}") if value[:1] == ("(",) and value[-1] == ")" and value.count("(") == 1 else value


def _compare_specifiers(pair: Pair, old: Function, new: Function) -> Iterator[Change]:
    def found(rule: str, message: str) -> Change:
        return change_of(rule, pair.old, pair.new, message, message)

    was, now = old.signature, new.signature
    lost, gained = was.specifiers - now.specifiers, now.specifiers - was.specifiers
    if "consteval" in gained or ("constexpr" in lost and now.value != ("default",)):
        yield found("constexpr_lost", "it is consteval now" if "consteval" in gained else "it is no longer constexpr")
    elif "constexpr" in gained:
        yield found("compatible_change", "it is constexpr now")
    if old.main.decl.has(Flag.STATIC) != new.main.decl.has(Flag.STATIC):
        became = new.main.decl.has(Flag.STATIC)
        yield found(
            "signature_widened" if became else "static_lost", "it is static now" if became else "it is no longer static"
        )
    if not pair.same(was.explicit, now.explicit):
        if now.explicit == ("false",):
            yield found("signature_widened", "it is no longer explicit")
        else:
            yield found(
                "deduction_guide_changed" if pair.old.kind is Kind.GUIDE else "explicit_added", "it is explicit now"
            )
    if old.main.decl.has(Flag.VIRTUAL) and not new.main.decl.has(Flag.VIRTUAL):
        yield found("virtual_changed", "it is no longer virtual")
    if now.value == ("0",) and was.value != ("0",):
        yield found("virtual_changed", "it is pure virtual now, which makes its class abstract")
    elif (old.definition or was.value == ("default",)) and not (new.definition or now.value):
        yield found("definition_removed", "it is only declared now, so programs that call it do not link")
    if "final" in gained:
        yield found("final_added", "it is final now")
    if old.definition and new.definition and _is_shareable(old) and not _is_shareable(new):
        yield found("inline_lost", "it is no longer inline, so two source files that include it do not link")


def _is_shareable(function: Function) -> bool:
    """Whether several source files may hold its definition."""
    definition = function.definition
    assert definition is not None
    own = definition.signature
    internal = "static" in function.signature.specifiers and function.main.parent is None
    return bool(definition.decl.has(Flag.INLINE) or own.head or own.outer_heads or internal or own.value)
