"""Compares a class as a whole: its assertions, its fields' order and layout, and what it can do implicitly."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.api.diff.declarations import members
from forksync.api.diff.declarations.bases import compare_bases
from forksync.api.diff.declarations.functions.overloads import Function, functions_of
from forksync.api.diff.declarations.undecided import is_undecided
from forksync.api.model import frozen
from forksync.api.model.change import Change, changed, with_question
from forksync.api.model.frozen import Ability, Fact
from forksync.api.model.limits import Budget
from forksync.api.model.pair import Pair
from forksync.api.model.printed import all_of, conjuncts, plain, show
from forksync.api.model.snapshot import CONSTRUCTOR, Access, Decl, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find, unwrap
from forksync.cxx.tokens import LESS, Tokens, tokenize_printed

_NO_SIZE = (("==", "0"), (LESS, "0"))
_NEVER = (("false",), ("0",))
ABILITY_NAMES = {
    Ability.DEFAULT: "default construction",
    Ability.COPY: "copying",
    Ability.MOVE: "moving",
    Ability.COPY_ASSIGN: "copy assignment",
    Ability.MOVE_ASSIGN: "move assignment",
    Ability.DESTROY: "destruction",
}


def compare_classes(pair: Pair) -> Iterator[Change]:
    old, new = pair.old, pair.new
    lost = old.signature.specifiers - new.signature.specifiers
    gained = new.signature.specifiers - old.signature.specifiers
    if "union" in gained:
        yield changed(pair, "kind_changed", "it is a union now", Fact.BECAME_UNION)
    if "union" in lost:
        yield changed(pair, "kind_changed", "it is no longer a union", Fact.LOST_UNION)
    if "final" in gained:
        yield changed(pair, "final_added", "it is final now", Fact.BECAME_FINAL)
    if old.signature.bases != new.signature.bases or not pair.naming.is_plain:
        yield from compare_bases(pair)
    yield from _compare_assertions(pair)
    if _outline(old.decl) != _outline(new.decl):
        changes = [*_compare_fields(pair), *_compare_special_members(pair), *_compare_alignment(pair)]
        yield from changes if changes or "union" in lost | gained else _compare_layout(pair)


def _outline(decl: Decl) -> object:
    return decl.text, decl.value, [(member.text, member.access) for member in decl.members]


def _compare_special_members(pair: Pair) -> Iterator[Change]:
    """Reports the special members that declarations take away explicitly. Probes find those lost implicitly."""
    old, new = members.special_members(pair.old), members.special_members(pair.new)
    had, has = (
        {ability for ability in Ability if _may_allow(class_, declared, ability)}
        for class_, declared in ((pair.old, old), (pair.new, new))
    )
    if lost := [ability for ability in Ability if ability in had - has]:
        yield lost_abilities(pair, lost)


def _may_allow(class_: Symbol, declared: Mapping[Ability, Function], ability: Ability) -> bool:
    if ability is Ability.DEFAULT:
        constructors = class_.members.get(CONSTRUCTOR, ())
        own = [function for function in functions_of(constructors) if not function.signature.required]
        return any(map(_is_usable, own)) if own else all(symbol.kind is Kind.USING for symbol in constructors)
    fallback = {Ability.MOVE: Ability.COPY, Ability.MOVE_ASSIGN: Ability.COPY_ASSIGN}.get(ability, ability)
    function = declared.get(ability) or declared.get(fallback)
    return function is None or _is_usable(function)


def _is_usable(function: Function) -> bool:
    return not function.is_deleted and function.main.decl.access == Access.PUBLIC


def lost_abilities(pair: Pair, lost: Sequence[Ability]) -> Change:
    message = f"it no longer allows {', '.join(ABILITY_NAMES[ability] for ability in lost)}"
    return changed(pair, "special_member_lost", message, frozen.lost_abilities(lost))


def _layout(class_: Symbol) -> list[str]:
    """Gives the class's size and alignment, or nothing for a template."""
    return class_.decl.value.split()[:2]


def _compare_alignment(pair: Pair) -> Iterator[Change]:
    before, after = (sorted(class_.signature.attribute("alignas", "packed")) for class_ in (pair.old, pair.new))
    if _layout(pair.old) and _layout(pair.old) == _layout(pair.new):
        return
    if not pair.same(tokenize_printed(" ".join(before)), tokenize_printed(" ".join(after))):
        message = f"its alignment was {', '.join(before) or 'natural'}, and is {', '.join(after) or 'natural'} now"
        change = changed(pair, "type_property_lost", message, frozen.alignment(before, after))
        yield with_question(change, pair, *map(_alignment_in, (before, after)))


def _alignment_in(attributes: Sequence[str]) -> Tokens:
    return tokenize_printed(" ".join(attributes).removeprefix("alignas") or "0")


def _compare_layout(pair: Pair) -> Iterator[Change]:
    before, after = _layout(pair.old), _layout(pair.new)
    if before and after and before != after:
        message = f"its size and alignment were {' and '.join(before)}, and are {' and '.join(after)} now"
        yield changed(pair, "layout_changed", message, frozen.layout(before, after))


def _assertions(class_: Symbol) -> list[Symbol]:
    return list(class_.members.get(Kind.ASSERTION, ()))


def _condition(assertion: Symbol) -> Tokens:
    return assertion.signature.value or ()


def always_asserts(class_: Symbol) -> bool:
    """Tells whether the class has a `static_assert` that fails for every instantiation."""
    for condition in map(_condition, _assertions(class_)):
        name = condition[: find(condition, "<")] if find(condition, "||") is None else ()  # dependent_false<T>
        if (name and "false" in name[-1].lower() and "!" not in name) or unwrap(condition) in _NEVER:
            return True
        if condition[:2] == ("!", "sizeof") or (condition[0] == "sizeof" and condition[-2:] in _NO_SIZE):
            return True
    return False


def _compare_assertions(pair: Pair) -> Iterator[Change]:
    """Reports a template's new `static_assert`s. Outside a template the compiler has checked them already."""
    before, after = _assertions(pair.old), _assertions(pair.new)
    old_tests, new_tests = list(map(_condition, before)), list(map(_condition, after))
    if not pair.new.is_templated or pair.spelt_alike(all_of(old_tests), all_of(new_tests)) or always_asserts(pair.old):
        return
    always_fails, budget = always_asserts(pair.new), Budget()
    known = {plain(test, pair.naming.old) for test in old_tests}
    for assertion, test in zip(after, new_tests, strict=True):
        if plain(test, pair.naming.new) in known:
            continue
        budget.spend(len(before) * (1 + len(after)))
        counterpart = before[0] if before else replace(assertion, table=pair.old.table, parent=pair.old)
        inner = Pair(counterpart, assertion, pair.naming)
        asserted = [part for old_test in old_tests for part in conjuncts(old_test)]
        if all(any(inner.same(old_part, part) for old_part in asserted) for part in conjuncts(test)):
            continue
        if always_fails or any(token.startswith("$") for token in inner.resolved((), test)[1]):
            message = "every use of it fails a static_assert now" if always_fails else f"it now asserts `{show(test)}`"
            gone = [was for was in before if not any(inner.spelt_alike(_condition(was), now) for now in new_tests)]
            change = _stricter_assertion(changed(pair, "static_assert_added", message, test), inner, gone)
            yield change if always_fails else with_question(change, inner, all_of(old_tests), all_of([test]))


def _stricter_assertion(change: Change, assertions: Pair, gone: list[Symbol]) -> Change:
    """Places the change at the new assertion. One that may only restate an old one gets `definition_rewritten`."""
    now = assertions.new
    # An assertion with the same text for its users is the same check, made in another way.
    forerunners = [was for was in gone if _literals(was) and _literals(was) == _literals(now)]
    if any(is_undecided(assertions, _condition(was), _condition(now)) for was in forerunners):
        change, gone = replace(change, rule="definition_rewritten"), forerunners
    return replace(
        change,
        path=now.path,
        line=now.decl.line,
        before=gone[0].decl.text if gone else "",
        after=now.decl.text,
        blame=((now.path, *now.lines),),
    )


def _literals(assertion: Symbol) -> list[str]:
    return [token for token in tokenize_printed(assertion.decl.text) if token[0] == '"']


class _Fields:
    """The fields of a class before and after, as a braced initialiser sees them."""

    def __init__(self, pair: Pair) -> None:
        self.pair, self.before, self.after = pair, members.fields_of(pair.old), members.fields_of(pair.new)
        self.old_names, self.new_names = ([field.name for field in side] for side in (self.before, self.after))
        had, has = set(self.old_names), set(self.new_names)
        kept = [name for name in self.old_names if name in has]
        self.all_kept = kept == self.old_names
        self.added = [field for field in self.after if field.name not in had]
        self.first_moved = next(
            (field for field, name in zip(self.after, kept, strict=False) if field.name != name), None
        )
        in_place = all(a == b or a not in has for a, b in zip(self.old_names, self.new_names, strict=False))
        self.only_renamed = in_place and len(self.before) == len(self.after)

    def change(self, rule: str, message: str, field: Decl | None = None) -> Change:
        change = changed(self.pair, rule, message, ",".join(self.new_names))
        path, line = (field.path or change.path, field.line) if field else (change.path, change.line)
        before, after = ("{ " + "".join(f"{f.text}; " for f in side) + "}" for side in (self.before, self.after))
        return replace(change, path=path, line=line, before=before, after=after, blame=((path, line, line),))


def _compare_fields(pair: Pair) -> Iterator[Change]:
    fields = _Fields(pair)
    if members.why_not_aggregate(pair.old):
        if fields.first_moved and not fields.added and all(field.access == Access.PUBLIC for field in fields.after):
            message = "its fields are in another order, which structured bindings notice"
            yield fields.change("layout_changed", message, fields.first_moved)
    elif reason := members.why_not_aggregate(pair.new):
        if fields.before or pair.old.signature.bases:
            rule = "signature_widened" if _constructs_from(pair.new, fields.before) else "aggregate_lost"
            yield fields.change(rule, f"it is no longer an aggregate, because {reason}")
    elif not fields.only_renamed and not (
        "union" in pair.new.signature.specifiers and fields.old_names[:1] == fields.new_names[:1]
    ):
        yield from _compare_aggregates(fields)


def _compare_aggregates(fields: _Fields) -> Iterator[Change]:
    old, new = fields.pair.old, fields.pair.new
    if moved := fields.first_moved:
        what = f"field `{moved.name}` was inserted" if moved in fields.added else "its fields are in another order"
        yield fields.change("field_order_changed", f"{what}, so braced initialisers fill other fields", moved)
    elif fields.before and fields.all_kept and _has_an_unrelated_new_base(old, new):
        message = "it has a new base, which takes the first value of a braced initialiser"
        yield fields.change("field_order_changed", message)
    elif fields.added and fields.all_kept:
        field = fields.added[0]
        if fields.before or old.signature.bases or any(member.kind is Kind.FUNCTION for member in old.decl.members):
            yield fields.change("field_appended", f"field `{field.name}` was appended, which changes its size", field)
        else:
            message = f"it is no longer empty, because of its field `{field.name}`"
            yield fields.change("type_property_lost", message, field)


def _has_an_unrelated_new_base(old: Symbol, new: Symbol) -> bool:
    """Tells whether the class gained a base class without moving any of its members to a base class."""
    has_more = len(new.signature.bases) > len(old.signature.bases)
    return has_more and not any(new.inherited(name) for name in old.members.keys() - new.members.keys())


def _constructs_from(class_: Symbol, fields: list[Decl]) -> bool:
    """Tells whether a constructor takes the fields' types in order, all optional, as a braced initialiser did."""
    wanted = [field.canonical for field in fields]
    signatures = (constructor.signature for constructor in functions_of(class_.members.get(CONSTRUCTOR, ())))
    return any(
        not signature.required and [parameter.canonical for parameter in signature.parameters] == wanted
        for signature in signatures
    )
