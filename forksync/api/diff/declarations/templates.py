"""Compares template heads and constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model import frozen
from forksync.api.model.aliases import resolve
from forksync.api.model.change import Change, changed, with_question, with_types
from forksync.api.model.limits import MAX_PARAMETERS, Budget, TooComplex
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import all_of, conditions_in, conjuncts, names_in, plain, show
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind, ParameterKind
from forksync.api.model.symbols import Symbol, main_of
from forksync.cxx import brackets
from forksync.cxx.brackets import inside, split
from forksync.cxx.tokens import Tokens, tokenize

Head = Sequence[Parameter]
ParameterPairs = Sequence[tuple[Parameter, Parameter]]
_WIDTHS = (("bool",), ("char",), ("short",), ("int",), ("long",), ("long", "long"))


def align(old: Head, new: Head) -> ParameterPairs:
    """Pairs old parameters with new ones: by position if the edit looks like a rename, else by name."""
    if max(len(old), len(new)) > MAX_PARAMETERS:
        raise TooComplex(f"it has more than {MAX_PARAMETERS:,} parameters")
    before, after = [parameter.name for parameter in old], [parameter.name for parameter in new]
    permuted = sorted(before) == sorted(after) and before != after
    if len(old) == len(new) and not permuted:
        return list(zip(old, new, strict=True))
    by_name, old_names = {parameter.name: parameter for parameter in new if parameter.name}, set(before) - {""}
    pairs = []
    for index, parameter in enumerate(old):
        if parameter.name in by_name:
            pairs.append((parameter, by_name[parameter.name]))
        elif index < len(new) and after[index] not in old_names:  # it was renamed
            pairs.append((parameter, new[index]))
    return pairs


def position(head: Head, parameter: Parameter) -> int:
    return next(index for index, other in enumerate(head) if other is parameter)


def name_heads(
    old: Symbol, new: Symbol, before: Head, after: Head, naming: ParameterMap
) -> tuple[Pair, ParameterPairs]:
    """Pairs two templates with common names for their parameters, and tells which parameter became which."""
    pairs = align(before, after)
    if any(position(before, was) != position(after, now) for was, now in pairs):
        in_order = list(zip(before, after, strict=False))
        renamed = naming.pairing(in_order)
        same_text = plain(tokenize(old.source), renamed.old) == plain(tokenize(new.source), renamed.new)
        if len(before) == len(after) and same_text:
            return Pair(old, new, renamed), in_order
        naming = replace(naming, moved=True)
    naming = naming.pairing(pairs)
    kept, bound = {id(now) for _, now in pairs}, dict(naming.bound)
    for parameter in after:
        if id(parameter) in kept or not parameter.name:
            continue
        if parameter.pack and parameter is after[-1] and old.kind is Kind.FUNCTION:
            bound[parameter.name] = ()
        elif parameter.default:
            bound[parameter.name] = plain(parameter.default, naming.new)
    return Pair(old, new, replace(naming, bound=bound)), pairs


def head_of(declarations: Sequence[Symbol], main: Symbol) -> tuple[list[Parameter], list[Tokens]]:
    """Gives the template parameters, with defaults from any declaration, and separately their constraints."""
    head: list[Parameter] = []
    concepts: list[Tokens] = []
    tests: list[Tokens] = []
    for parameter in _with_all_defaults(declarations, main):
        if parameter.kind is ParameterKind.TYPE and parameter.type:
            concepts.append(_applied_concept(parameter))
            parameter = replace(parameter, type=())
        if main.kind is Kind.FUNCTION and (conditions := _sfinae_conditions(parameter, main)):
            tests += conditions
        else:
            head.append(parameter)
    return head, [*main.signature.requires, *concepts, *tests]


def _with_all_defaults(declarations: Sequence[Symbol], main: Symbol) -> list[Parameter]:
    head = list(main.signature.head or ())
    for other in declarations:
        pairs = list(zip(other.signature.head or (), head, strict=False)) if other.parent is main.parent else []
        names = {theirs.name: ours.name for theirs, ours in pairs}
        for index, (theirs, ours) in enumerate(pairs):
            if ours.default is None and theirs.default is not None:
                head[index] = replace(ours, default=plain(theirs.default, names))
    return head


def _applied_concept(parameter: Parameter) -> Tokens:
    """Turns a constrained parameter into a condition: `Same<int> T` becomes `Same<T, int>`."""
    concept = parameter.type
    if concept[-1] != ">":
        return (*concept, "<", parameter.name, ">")
    at = concept.index("<") + 1
    return (*concept[:at], parameter.name, ",", *concept[at:])


def _sfinae_conditions(parameter: Parameter, function: Symbol) -> list[Tokens]:
    """Gives the conditions that a template parameter tests, if it exists only to enable the function."""
    if (conditions := conditions_in(parameter.type)[1]) or not parameter.default:
        return conditions
    conditions = conditions_in(parameter.default)[1]
    if not conditions and not parameter.name:  # an alias may stand for the `enable_if`
        conditions = conditions_in(resolve((*parameter.type, *parameter.default), function, {}))[1]
    if not conditions and parameter.default[0] == "decltype":
        conditions = [("valid", *parameter.default[1:])]
    return conditions if conditions and _is_unused(parameter, function) else []


def packs_of_one(function: Symbol) -> set[str]:
    """Names the function's packs that always hold one argument, as the class template they go to takes no more."""
    packs = {parameter.name for parameter in function.signature.head or () if parameter.pack}
    single = set()
    if packs:
        for parameter in function.signature.parameters:
            type_ = plain(parameter.type, {})
            for start, end in names_in(type_):
                *leading, last = (split(inside(type_, end)[0]) if type_[end : end + 1] == ("<",) else []) or [()]
                ends_in_a_pack = last[1:] == ("...",) and last[0] in packs and not _has_a_pack(leading)
                if ends_in_a_pack and _always_takes(function.lookup(type_[start:end]), len(leading) + 1):
                    single.add(last[0])
    return single


def _has_a_pack(arguments: Sequence[Tokens]) -> bool:
    return any(argument[-1] == "..." for argument in arguments)


def _always_takes(template: Sequence[Symbol], count: int) -> bool:
    patterns = [split(symbol.signature.arguments) for symbol in template if symbol.decl.has(Flag.DEFINITION)]
    return bool(patterns) and all(len(pattern) == count and not _has_a_pack(pattern) for pattern in patterns)


def _is_unused(parameter: Parameter, template: Symbol) -> bool:
    return not parameter.name or tokenize(template.source).count(parameter.name) < 2


def paired(old: Sequence[Symbol], new: Sequence[Symbol], naming: ParameterMap) -> tuple[Pair, list[Change]]:
    """Pairs the main old and new declarations of a name, and lists the changes to their template heads."""
    before, after = main_of(old), main_of(new)
    (old_head, old_tests), (new_head, new_tests) = head_of(old, before), head_of(new, after)
    pair, parameters = name_heads(before, after, old_head, new_head, naming)
    if (before.signature.head is None) != (after.signature.head is None):
        message = "it became a template" if before.signature.head is None else "it is no longer a template"
        return pair, [changed(pair, "template_changed", message)]
    changes = compare_heads(pair, old_head, new_head, parameters)
    return pair, [*changes, *compare_constraints(pair, old_tests, new_tests)]


def compare_heads(pair: Pair, before: Head, after: Head, parameters: ParameterPairs) -> Iterator[Change]:
    places = [position(after, now) for _, now in parameters]
    kept = {id(was) for was, _ in parameters}
    gone = [parameter for parameter in before if id(parameter) not in kept]
    shape = frozen.template_head(after)
    if len(gone) == 1 and gone[0].pack and pair.old.kind is Kind.FUNCTION and _is_unused(gone[0], pair.old):
        yield changed(pair, "signature_widened", f"the unused pack {gone[0]} was removed", shape)
    elif gone and not (after and after[-1].pack and position(before, gone[0]) >= len(after) - 1):
        yield changed(pair, "template_parameter_removed", f"template parameter {gone[0]} was removed", shape)
    elif places != sorted(places):
        message = f"the template parameters are now in the order {', '.join(parameter.name for parameter in after)}"
        yield changed(pair, "template_parameters_reordered", message, str(places))
    elif len(set(places)) < len(after):
        yield changed(pair, *_judge_additions(after, places, pair.new), shape)
    for was, now in parameters:
        yield from _compare_parameter(pair, was, now, str(position(before, was)))


def _judge_additions(head: Head, old_places: list[int], template: Symbol) -> tuple[str, str]:
    """Gives the rule and the message for the added template parameters, which are those not at `old_places`."""
    added = sorted(set(range(len(head))) - set(old_places))
    first = head[added[0]]
    # A pack in front of what calls deduce takes only arguments that no call wrote.
    takes_none = first.pack and all(later.pack or is_deducible(later, template) for later in head[added[0] :])
    if added[0] < max(old_places, default=-1) and not takes_none:
        shifted = head[min(place for place in old_places if place > added[0])]
        message = f"template parameter {first} was inserted before {shifted}, which shifts explicit arguments"
        return "template_parameter_added", message
    parameter = next((head[index] for index in added if head[index].is_required), first)
    if parameter.is_required and not is_deducible(parameter, template):
        return "template_parameter_added", f"template parameter {parameter} was added with no default"
    return "template_parameter_optional", f"optional template parameter {parameter} was added"


def _compare_parameter(pair: Pair, was: Parameter, now: Parameter, index: str) -> Iterator[Change]:
    subject = f"template parameter {was}"
    if was.kind is not now.kind:
        message = f"{subject} takes a {now.kind} now, not a {was.kind}"
        yield changed(pair, "template_parameter_changed", message, f"{index} {now.kind}")
        return
    old_type, new_type = conditions_in(was.type)[0], conditions_in(now.type)[0]
    if not pair.same(old_type, new_type):
        rule = "signature_widened" if _takes_more(old_type, new_type) else "template_parameter_changed"
        message = f"{subject} is `{show(now.type)}` now, not `{show(was.type)}`"
        change = changed(pair, rule, message, (index, *(frozen.parameter_type(now) or ("",))))
        yield with_question(change, pair, old_type, new_type) if was.kind is ParameterKind.VALUE else change
    if now.pack and not was.pack:
        yield changed(pair, "template_parameter_optional", f"{subject} became a pack", (index, "..."))
    elif was.pack and not now.pack:
        yield changed(pair, "template_parameter_changed", f"{subject} is no longer a pack", (index, "..."))
    yield from _compare_defaults(pair, was, now, index)


def _takes_more(before: Tokens, after: Tokens) -> bool:
    wider = before in _WIDTHS[1:] and after in _WIDTHS and _WIDTHS.index(before) < _WIDTHS.index(after)
    return wider or after in (("auto",), ("template", "<", "class", "...", ">"))


def _compare_defaults(pair: Pair, was: Parameter, now: Parameter, index: str) -> Iterator[Change]:
    subject = f"template parameter {was}"
    if was.default is not None and now.default is None:
        optional = any(was.name in parameter.type and parameter.default for parameter in pair.old.signature.parameters)
        if optional or not is_deducible(now, pair.new):
            message = f"{subject} lost its default `{show(was.default)}`"
            yield changed(pair, "template_default_removed", message, f"{index} ")
    elif was.default is None and now.default is not None:
        message = f"{subject} gained the default `{show(now.default)}`"
        yield changed(pair, "compatible_change", message, (index, *now.default))
    elif was.default is not None and now.default is not None:
        (old_default, old_tests), (new_default, new_tests) = conditions_in(was.default), conditions_in(now.default)
        if pair.same(old_default, new_default):
            before, after = conditions_in(was.type)[1] + old_tests, conditions_in(now.type)[1] + new_tests
            yield from compare_constraints(pair, before, after)
        else:
            message = f"{subject} defaults to `{show(now.default)}` now, not `{show(was.default)}`"
            change = changed(pair, "template_default_changed", message, (index, *now.default))
            yield with_types(change, pair, was.default, now.default)


def is_deducible(parameter: Parameter, function: Symbol) -> bool:
    types = (plain(other.type, {}) for other in function.signature.parameters if parameter.name in other.type)
    return any(
        token == parameter.name and _is_deduced_context(type_, at) for type_ in types for at, token in enumerate(type_)
    )


def _is_deduced_context(type_: Tokens, at: int) -> bool:
    """Whether a token stands outside any `X<...>::member`, `decltype` and alias such as `decay_t<...>`."""
    if type_[at + 1 : at + 2] == ("::",) and type_[at + 2 : at + 3] != ("*",):
        return False
    if any(start < at < end and type_[end : end + 2] == (">", "::") for start, end in brackets.pairs(type_)):
        return False
    aliased = any(token.endswith("_t") and type_[index + 1] == "<" for index, token in enumerate(type_[:at]))
    return not aliased and "decltype" not in type_[:at]


def compare_constraints(pair: Pair, before: Sequence[Tokens], after: Sequence[Tokens]) -> Iterator[Change]:
    """Compares two lists of constraints. A new condition counts as tighter until probes show otherwise."""
    old, new = ([part for test in side for part in conjuncts(test)] for side in (before, after))
    Budget().spend(2 * len(old) * len(new))
    has_more = not all(any(pair.same(was, now) for was in old) for now in new)
    if not has_more and all(any(pair.same(was, now) for now in new) for was in old):
        return
    was, now = (" && ".join(show(test).replace("valid(", "decltype(") for test in side) for side in (before, after))
    fingerprint = " && ".join(" ".join(plain(test, pair.naming.new)) for test in after)
    if has_more:
        change = changed(
            pair, "constraint_tightened", f"it now requires `{now}`" + (f", not `{was}`" if was else ""), fingerprint
        )
    else:
        message = f"it required `{was}`, and now " + (f"only `{now}`" if now else "nothing")
        change = changed(pair, "constraint_loosened", message, fingerprint)
    yield with_question(change, pair, all_of(before), all_of(after))
