"""A class as a whole: its bases, its fields' order, its assertions, and what it can do implicitly."""

from collections.abc import Iterator
from dataclasses import replace

from forksync.api.diff.declarations import traits
from forksync.api.diff.declarations.overloads import functions_of
from forksync.api.diff.declarations.undecided import is_undecided
from forksync.api.model.change import Change, change_of
from forksync.api.model.expression import all_of, is_never_true
from forksync.api.model.meaning import Pair, resolve
from forksync.api.model.printed import plain, show
from forksync.api.model.signature import Base
from forksync.api.model.snapshot import CONSTRUCTOR, Access, Decl, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.brackets import find
from forksync.cxx.tokens import tokenize_printed


def compare_classes(pair: Pair) -> Iterator[Change]:
    def found(rule: str, message: str) -> Change:
        return change_of(rule, old, new, message, message)

    old, new = pair.old, pair.new
    was, now = old.signature, new.signature
    if ("union" in was.specifiers) != ("union" in now.specifiers):
        yield found("kind_changed", "it is a union now" if "union" in now.specifiers else "it is no longer a union")
        return
    if "final" in now.specifiers - was.specifiers:
        yield found("final_added", "it is final now")
    if was.bases != now.bases or not pair.naming.is_plain:
        yield from _compare_bases(pair)
        yield from _added_bases(pair)
    yield from _compare_assertions(pair)
    outlines = [[one.decl.text, *((member.text, member.access) for member in one.decl.members)] for one in (old, new)]
    if outlines[0] == outlines[1] and old.decl.value == new.decl.value:
        return
    changes = list(_compare_fields(pair))
    had, has = traits.abilities(old), traits.abilities(new)
    if lost := [one for one in traits.ABILITIES if one in had - has]:
        changes.append(found("special_member_lost", f"it no longer allows {', '.join(lost)}"))
    elif (why := traits.why_not_trivially_copyable(new)) and not traits.why_not_trivially_copyable(old):
        changes.append(found("type_property_lost", f"it is no longer trivially copyable, because {why}"))
    alignments = [sorted(one.attribute("alignas", "packed")) for one in (was, now)]
    sizes = old.decl.value.split(), new.decl.value.split()
    laid_out_alike = all(sizes) and sizes[0][:2] == sizes[1][:2]
    if not laid_out_alike and not pair.same(
        tokenize_printed(" ".join(alignments[0])), tokenize_printed(" ".join(alignments[1]))
    ):
        before, after = (", ".join(one) or "natural" for one in alignments)
        changes.append(found("type_property_lost", f"its alignment was {before}, and is {after} now"))
    yield from changes
    if all(sizes) and not laid_out_alike and not changes:
        message = (
            f"its size and alignment were {sizes[0][0]} and {sizes[0][1]}, and are {sizes[1][0]} and {sizes[1][1]} now"
        )
        yield found("layout_changed", message)


def _compare_bases(pair: Pair) -> Iterator[Change]:
    old, new = pair.old, pair.new
    before = [one for one in old.signature.bases if one.access != "private"]
    after = list(new.signature.bases)
    mark = " ".join(token for one in after for token in (one.access, *plain(one.type, pair.naming.new)))
    for was in before:
        now = next((one for one in after if pair.same(was.type, one.type)), None)
        if now is None and not _is_ancestor(was, pair):
            others = [one for one in after if not any(pair.same(other.type, one.type) for other in before)]
            replaced = f"`{show(others[0].type)}` instead" if others else "it no longer"
            message = f"it derived from `{show(was.type)}`, and derives from {replaced}"
            rule = "internal_changed" if others and _is_replaced_helper(was, pair) else "base_changed"
            yield change_of(rule, old, new, message.replace("derives from it no longer", "no longer does"), mark)
            return
        if now and (now.virtual != was.virtual or (now.access != was.access and now.access != "public")):
            message = f"its base `{show(was.type)}` is {now.access}{' and virtual' * now.virtual} now"
            yield change_of("base_changed", old, new, message, mark)
            return
        # The same class twice among the ancestors makes conversions to it ambiguous.
        unchanged = Pair(old, old, replace(pair.naming, new=pair.naming.old))
        twice = now and not now.virtual and any(_is_ancestor(was, pair, only=one) for one in after if one is not now)
        if twice and not any(_is_ancestor(was, unchanged, only=one) for one in before if one is not was):
            yield change_of("base_changed", old, new, f"its base `{show(was.type)}` is ambiguous now", mark)


def _is_replaced_helper(base: Base, pair: Pair) -> bool:
    """Whether an internal base is gone from the tree, and the class still offers all that it brought."""
    helpers, new = pair.old.classes_named(base.type), pair.new
    if not helpers or any(not one.is_internal or new.side.declared(one.scope, one.decl.bare_name) for one in helpers):
        return False
    offered = (name for one in helpers for name, own in one.members.items() if not own[0].is_private)
    return all(name in new.members or new.inherited(name) for name in offered if name.isidentifier())


def _added_bases(pair: Pair) -> Iterator[Change]:
    old, new = pair.old, pair.new
    known = {one.symbol for one in old.ancestors}
    for base in new.bases if len(new.signature.bases) > len(old.signature.bases) == len(old.bases) else ():
        names = (
            []
            if base.symbol in known
            else [name for name in base.members if name not in new.members and name.isidentifier()]
        )
        pure = (
            name
            for name in names
            if any(one.kind is Kind.FUNCTION and one.signature.value == ("0",) for one in base.members[name])
        )
        twice = (
            name
            for name in names
            if name not in (Kind.ASSERTION, Kind.FRIEND)
            and any(other is not base and name in other.members for other in new.bases)
        )
        if name := next(pure, None):
            yield change_of("virtual_changed", old, new, f"it is abstract now: its new base has a pure `{name}`", name)
        elif (name := next(twice, None)) and old.inherited(name):
            yield change_of("name_ambiguous", old, new, f"two of its bases have a member `{name}` now", name)


def _is_ancestor(base: Base, pair: Pair, only: Base | None = None) -> bool:
    """Whether the new class still derives from an old base, through others."""
    wanted = resolve(base.type, pair.old, pair.naming.old)
    direct = [one for one in ([only] if only else pair.new.signature.bases) if one.access == "public"]
    pending = [found for one in direct for found in pair.new.classes_named(one.type)]
    for ancestor in pending:
        if any(
            one.access == "public" and resolve(one.type, ancestor, pair.naming.new) == wanted
            for one in ancestor.signature.bases
        ):
            return True
        pending += ancestor.bases if len(pending) < 20 else []
    return False


def assertions(owner: Symbol) -> list[Symbol]:
    return list(owner.members.get(Kind.ASSERTION, ()))


def is_trap(owner: Symbol) -> bool:
    """Whether instantiating it always fails."""
    for one in assertions(owner):
        condition = one.signature.value or ()
        named = condition[: find(condition, "<")] if find(condition, "||") is None else ()  # dependent_false<T>
        if (named and "false" in named[-1].lower() and "!" not in named) or is_never_true(condition):
            return True
        if condition[:1] == ("sizeof",) and condition[-2:] in (("==", "0"), (" < ", "0")):
            return True
    return False


def _compare_assertions(pair: Pair) -> Iterator[Change]:
    before, after = assertions(pair.old), assertions(pair.new)
    old_tests, new_tests = ([one.signature.value or () for one in side] for side in (before, after))
    owner: Symbol | None = pair.new
    while owner and not owner.signature.head:
        owner = owner.parent
    if owner is None or pair.spelt_alike(all_of(old_tests), all_of(new_tests)) or is_trap(pair.old):
        return  # outside a template the compiler has checked it already
    for entry, test in zip(after, new_tests, strict=True):
        inner = Pair(before[0] if before else replace(entry, side=pair.old.side, parent=pair.old), entry, pair.naming)
        if any(inner.spelt_alike(other, test) for other in old_tests):
            continue
        # A test that names no template parameter has passed already.
        dependent = any(token.startswith("$") for token in inner.resolved((), test)[1])
        if (dependent or is_trap(pair.new)) and inner.strictness(old_tests, [test]) > 0:
            message = (
                "every use of it fails a static_assert now" if is_trap(pair.new) else f"it now asserts `{show(test)}`"
            )
            was = [one for one in before if not any(inner.spelt_alike(one.signature.value or (), t) for t in new_tests)]
            # The same message marks the same check, made in another way.
            heirs = [one for one in was if _reason(one) and _reason(one) == _reason(entry)]
            rewritten = any(is_undecided(inner, one.signature.value or (), test) for one in heirs)
            rule, was = ("definition_rewritten", heirs) if rewritten else ("static_assert_added", was)
            found = change_of(rule, pair.old, pair.new, message, " ".join(plain(test, pair.naming.new)))
            lines = (entry.path, *entry.lines)
            yield replace(
                found,
                line=entry.decl.line,
                before=was[0].decl.text if was else "",
                after=entry.decl.text,
                blame=(lines,),
            )


def _reason(assertion: Symbol) -> list[str]:
    return [token for token in tokenize_printed(assertion.decl.text) if token[0] == '"']


def _compare_fields(pair: Pair) -> Iterator[Change]:
    old, new = pair.old, pair.new
    before, after = traits.fields_of(old), traits.fields_of(new)
    old_names, new_names = [one.name for one in before], [one.name for one in after]

    def found(rule: str, message: str, field: Decl | None = None) -> Change:
        change = change_of(rule, old, new, message, ",".join(new_names))
        line = field.line if field else change.line
        return replace(change, line=line, before=_listed(before), after=_listed(after), blame=((new.path, line, line),))

    kept = [name for name in old_names if name in new_names]
    moved = next((one for one, name in zip(after, kept, strict=False) if one.name != name), None)
    added = [one for one in after if one.name not in old_names]
    renamed = len(before) == len(after) and all(
        a == b or a not in new_names for a, b in zip(old_names, new_names, strict=True)
    )
    if traits.why_not_aggregate(old):
        if moved and not added and all(one.access == Access.PUBLIC for one in after):
            yield found("layout_changed", "its fields are in another order, which structured bindings notice", moved)
    elif (why := traits.why_not_aggregate(new)) and (before or old.signature.bases):
        yield found(
            "signature_widened" if _constructs_from(new, before) else "aggregate_lost",
            f"it is no longer an aggregate, because {why}",
        )
    elif why or renamed or ("union" in new.signature.specifiers and old_names[:1] == new_names[:1]):
        return
    elif moved:
        message = f"field `{moved.name}` was inserted" if moved in added else "its fields are in another order"
        yield found("field_order_changed", f"{message}, so braced initialisers fill other fields", moved)
    elif (
        len(new.signature.bases) > len(old.signature.bases)
        and before
        and kept == old_names
        and not any(new.inherited(name) for name in old.members.keys() - new.members.keys())
    ):
        yield found("field_order_changed", "it has a new base, which takes the first value of a braced initialiser")
    elif added and not before and not old.signature.bases and not traits.fields_of(old) and _is_tag(old):
        yield found("type_property_lost", f"it is no longer empty, because of its field `{added[0].name}`", added[0])
    elif added and kept == old_names:
        yield found("field_appended", f"field `{added[0].name}` was appended, which changes its size", added[0])


def _is_tag(owner: Symbol) -> bool:
    return not any(one.kind is Kind.FUNCTION for one in owner.decl.members)


def _constructs_from(owner: Symbol, fields: list[Decl]) -> bool:
    constructors = functions_of([one for one in owner.members.get(CONSTRUCTOR, ()) if one.kind is Kind.FUNCTION])
    wanted = [one.canonical for one in fields]
    return any(one.canonical[1] == wanted and not one.signature.required for one in constructors)


def _listed(fields: list[Decl]) -> str:
    return "{ " + "".join(f"{one.text}; " for one in fields) + "}"
