"""Template heads and constraints."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair, ParameterMap, conditions_in
from forksync.api.model.printed import names_in, plain, show
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, main_of
from forksync.cxx.brackets import inside, split
from forksync.cxx.tokens import Tokens, tokenize

Head = Sequence[Parameter]
_WIDTHS = (("bool",), ("char",), ("short",), ("int",), ("long",), ("long", "long"))
_STANDARD_CONCEPTS = ("integral", "floating_point", "same_as", "convertible_to", "derived_from", "invocable", "regular")


def align(old: Head, new: Head, renamed_only: bool = False) -> list[tuple[Parameter, Parameter]]:
    """Which parameter became which: by position if the edit looks like a rename, else by name."""
    before, after = [one.name for one in old], [one.name for one in new]
    permuted = sorted(before) == sorted(after) and before != after
    if len(old) == len(new) and (renamed_only or not permuted):
        return list(zip(old, new, strict=True))
    named = {one.name: one for one in new if one.name}
    spare = [one for one in new if not one.name or one.name not in before]
    pairs = []
    for index, one in enumerate(old):
        partner = named.get(one.name)
        # An unmatched name between the same neighbours was renamed.
        if partner is None and index < len(new) and any(new[index] is other for other in spare):
            partner = new[index]
        if partner is not None:
            pairs.append((one, partner))
    return pairs


def position(head: Head, parameter: Parameter) -> int:
    return next(index for index, one in enumerate(head) if one is parameter)


def name_heads(
    old: Symbol, new: Symbol, before: Head, after: Head, naming: ParameterMap
) -> tuple[Pair, list[tuple[Parameter, Parameter]]]:
    """The pair with its template parameters under common names."""
    pairs = align(before, after)
    if any(position(before, was) != position(after, now) for was, now in pairs):
        swapped = naming.pairing(align(before, after, renamed_only=True))
        if len(before) == len(after) and plain(tokenize(old.source), swapped.old) == plain(
            tokenize(new.source), swapped.new
        ):
            return Pair(old, new, swapped), list(zip(before, after, strict=True))
        naming = replace(naming, moved=True)
    naming = naming.pairing(pairs)
    fresh = [one for one in after if one.name and not any(one is now for _, now in pairs)]
    defaults = {one.name: plain(one.default, naming.new) for one in fresh if one.default}
    defaults |= {one.name: () for one in fresh if one.pack and one is after[-1] and old.kind is Kind.FUNCTION}
    return Pair(old, new, replace(naming, bound={**naming.bound, **defaults})), pairs


def head_of(entries: Sequence[Symbol], main: Symbol) -> tuple[list[Parameter], list[Tokens]]:
    """The parameters, with defaults from any declaration, and the constraints that the head holds."""
    head, conditions = list(main.signature.head or ()), list(main.signature.requires)
    for other in entries:
        names = {one.name: own.name for one, own in zip(other.signature.head or (), head, strict=False)}
        for index, one in enumerate((other.signature.head or ())[: len(head)]):
            if head[index].default is None and one.default is not None and other.parent is main.parent:
                head[index] = replace(head[index], default=plain(one.default, names))
    for index, one in enumerate(head):
        if one.kind == "value" and _is_concept(one.type, main):
            inner = (*one.type[:-1], ",") if one.type[-1] == ">" else (*one.type, "<")
            at = inner.index("<") + 1
            conditions.append((*inner[:at], one.name, *((",", *inner[at:-1]) if inner[at:] else ()), ">"))
            head[index] = replace(one, kind="type", type=())
    if main.kind is Kind.FUNCTION:
        for one in list(head):
            held = conditions_in(one.type)[1]
            if not held and one.default:
                tests = conditions_in(one.default)[1] or [("valid", *one.default[1:])] * (one.default[0] == "decltype")
                held = tests if tests and _unused(one, main) else []
            if held:
                conditions += held
                head = [other for other in head if other is not one]
    return head, conditions


def packs_of_one(function: Symbol) -> set[str]:
    """Its packs that end the arguments of a class template, every definition of which leaves them just one."""
    packs, found = {one.name for one in function.signature.head or () if one.pack}, set()
    for type_ in (plain(one.type, {}) for one in function.signature.parameters if packs):
        for start, end in names_in(type_):
            *before, last = (split(inside(type_, end)[0]) if type_[end : end + 1] == ("<",) else []) or [()]
            if last[1:] == ("...",) and last[0] in packs and not any(one[-1] == "..." for one in before):
                named = function.side.lookup(type_[start:end], function.parent or function.scope)
                patterns = [one for one in named if one.decl.has(Flag.DEFINITION)]
                lists = (split(one.signature.arguments) for one in patterns)
                fixed = (len(own) == len(before) + 1 and all(one[-1] != "..." for one in own) for own in lists)
                found |= {last[0]} if patterns and all(fixed) else set()
    return found


def _unused(parameter: Parameter, entry: Symbol) -> bool:
    return not parameter.name or tokenize(entry.source).count(parameter.name) < 2


def _is_concept(type_: Tokens, entry: Symbol) -> bool:
    name = type_[: type_.index("<")] if "<" in type_ else type_
    if not name or not name[-1].isidentifier() or (name[-1] != type_[-1] and type_[-1] != ">"):
        return False
    standard = "std" in name and name[-1].endswith((*_STANDARD_CONCEPTS, "able", "range", "iterator"))
    return standard or any(one.kind is Kind.CONCEPT for one in entry.side.lookup(name, entry.scope))


def paired(old: Sequence[Symbol], new: Sequence[Symbol], naming: ParameterMap) -> tuple[Pair, list[Change]]:
    """All declarations of something that may be a template, as one pair, and the changes of its head."""
    before, after = main_of(old), main_of(new)
    (was, old_tests), (now, new_tests) = head_of(old, before), head_of(new, after)
    pair, heads = name_heads(before, after, was, now, naming)
    if (before.signature.head is None) != (after.signature.head is None):
        message = "it became a template" if before.signature.head is None else "it is no longer a template"
        return pair, [change_of("template_changed", before, after, message)]
    return pair, [*compare_heads(pair, was, now, heads), *compare_constraints(pair, old_tests, new_tests)]


def compare_heads(
    pair: Pair, before: Head, after: Head, pairs: Sequence[tuple[Parameter, Parameter]]
) -> Iterator[Change]:
    def found(rule: str, message: str, mark: object) -> Change:
        return change_of(rule, pair.old, pair.new, message, str(mark))

    places = [position(after, now) for _, now in pairs]
    gone = [one for one in before if not any(one is was for was, _ in pairs)]
    added = [(index, one) for index, one in enumerate(after) if index not in places]
    shape = [(one.kind, one.default is None, one.pack) for one in after]
    if len(gone) == 1 and gone[0].pack and pair.old.kind is Kind.FUNCTION and _unused(gone[0], pair.old):
        yield found("signature_widened", f"the unused pack {gone[0]} was removed", shape)
    elif gone and not (after and after[-1].pack and position(before, gone[0]) >= len(after) - 1):
        yield found("template_parameter_removed", f"template parameter {gone[0]} was removed", shape)
    elif places != sorted(places):
        order = ", ".join(one.name for one in after)
        yield found("template_parameters_reordered", f"the template parameters are now in the order {order}", places)
    elif added:
        one = next((one for _, one in added if one.default is None and not one.pack), added[0][1])
        # A pack in front of what calls deduce takes only arguments that no call wrote.
        later = [other for other in after[added[0][0] :] if not other.pack]
        takes_none = added[0][1].pack and all(is_deducible(other, pair.new) for other in later)
        if added[0][0] < max(places, default=-1) and not takes_none:
            shifted = after[min(place for place in places if place > added[0][0])]
            message = f"template parameter {added[0][1]} was inserted before {shifted}"
            yield found("template_parameter_added", message + ", which shifts explicit arguments", shape)
        elif one.default is None and not one.pack and not is_deducible(one, pair.new):
            yield found("template_parameter_added", f"template parameter {one} was added with no default", shape)
        else:
            yield found("template_parameter_optional", f"optional template parameter {one} was added", shape)
    for was, now in pairs:
        yield from _compare_parameter(pair, was, now, position(before, was))


def _compare_parameter(pair: Pair, was: Parameter, now: Parameter, index: int) -> Iterator[Change]:
    def found(rule: str, message: str, mark: Tokens = ()) -> Change:
        mark = plain(mark, pair.naming.new)
        return change_of(rule, pair.old, pair.new, f"template parameter {was} {message}", f"{index} {' '.join(mark)}")

    (old_type, old_tests), (new_type, new_tests) = conditions_in(was.type), conditions_in(now.type)
    if was.kind != now.kind:
        yield found("template_parameter_changed", f"takes a {now.kind} now, not a {was.kind}", (now.kind,))
        return
    if not pair.same(old_type, new_type):
        wider = old_type in _WIDTHS[1:] and new_type in _WIDTHS and _WIDTHS.index(old_type) < _WIDTHS.index(new_type)
        wider = wider or new_type == ("auto",) or new_type == ("template", "<", "class", "...", ">")
        rule = "signature_widened" if wider else "template_parameter_changed"
        yield found(rule, f"is `{show(now.type)}` now, not `{show(was.type)}`", now.type)
    if was.pack != now.pack:
        rule = "template_parameter_optional" if now.pack else "template_parameter_changed"
        yield found(rule, "became a pack" if now.pack else "is no longer a pack", ("...",))
    if was.default is not None and now.default is None:
        if not is_deducible(now, pair.new) or any(
            was.name in one.type and one.default for one in pair.old.signature.parameters
        ):
            yield found("template_default_removed", f"lost its default `{show(was.default)}`")
    elif was.default is None and now.default is not None:
        yield found("compatible_change", f"gained the default `{show(now.default)}`", now.default)
    elif was.default is not None and now.default is not None:
        (old_default, more_old), (new_default, more_new) = conditions_in(was.default), conditions_in(now.default)
        if not pair.same(old_default, new_default):
            message = f"defaults to `{show(now.default)}` now, not `{show(was.default)}`"
            yield found("template_default_changed", message, now.default)
        else:
            yield from compare_constraints(pair, old_tests + more_old, new_tests + more_new)


def is_deducible(parameter: Parameter, function: Symbol) -> bool:
    """Whether it stands in a function parameter's type, outside any `X<...>::member` and `decltype`."""
    for one in function.signature.parameters if parameter.name else ():
        type_ = plain(one.type, {})
        for index in (index for index, token in enumerate(type_) if token == parameter.name):
            hidden = type_[index + 1 : index + 2] == ("::",) and type_[index + 2 : index + 3] != ("*",)
            depth = lowest = 0
            for at in range(index + 1, len(type_)):
                depth += (type_[at] == "<") - (type_[at] == ">")
                hidden = hidden or (depth < lowest and type_[at + 1 : at + 2] == ("::",))
                lowest = min(lowest, depth)
            aliased = any(token.endswith("_t") and type_[at + 1] == "<" for at, token in enumerate(type_[:index]))
            if not (hidden or aliased or "decltype" in type_[:index]):
                return True
    return False


def compare_constraints(pair: Pair, before: Sequence[Tokens], after: Sequence[Tokens]) -> Iterator[Change]:
    strictness = pair.strictness(before, after) if before or after else 0
    was, now = (" && ".join(show(one).replace("valid(", "decltype(") for one in side) for side in (before, after))
    mark = " && ".join(" ".join(plain(one, pair.naming.new)) for one in after)
    if strictness > 0:
        message = f"it now requires `{now}`" + (f", where `{was}` was enough" if was else "")
        yield change_of("constraint_tightened", pair.old, pair.new, message, mark)
    elif strictness < 0:
        message = f"it required `{was}`, and now " + (f"only `{now}`" if now else "nothing")
        yield change_of("constraint_loosened", pair.old, pair.new, message, mark)
