"""Compares the bases of a class."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from forksync.api.model.aliases import resolve
from forksync.api.model.change import Change, changed, with_question
from forksync.api.model.pair import Pair
from forksync.api.model.printed import plain, show
from forksync.api.model.signature import BaseClass
from forksync.api.model.snapshot import Access, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import Tokens

_MAX_ANCESTORS = 20


def compare_bases(pair: Pair) -> Iterator[Change]:
    yield from _compare_old_bases(pair)
    old, new = pair.old, pair.new
    if len(new.signature.bases) > len(old.signature.bases) == len(old.bases):
        known = {ancestor.symbol for ancestor in old.ancestors}
        yield from (change for base in new.bases if base.symbol not in known for change in _judge_new_base(pair, base))


def _compare_old_bases(pair: Pair) -> Iterator[Change]:
    before = [base for base in pair.old.signature.bases if base.access is not Access.PRIVATE]
    after = pair.new.signature.bases
    fingerprint = tuple(token for base in after for token in (base.access.name.lower(), *base.type))
    kept = [(was, next((base for base in after if pair.same(was.type, base.type)), None)) for was in before]
    lost = [was for was, now in kept if now is None and not _derives_from(was, pair, after)]
    for was, now in kept:
        if lost and was is lost[0]:
            yield _lost_bases(pair, lost, fingerprint)
            return
        if now and (now.virtual != was.virtual or now.access not in (was.access, Access.PUBLIC)):
            message = f"its base `{show(was.type)}` is {now.access.name.lower()}{' and virtual' * now.virtual} now"
            yield changed(pair, "base_changed", message, fingerprint)
            return
        if now and _became_ambiguous(pair, was, now):
            yield changed(pair, "base_changed", f"its base `{show(was.type)}` is ambiguous now", fingerprint)


def _lost_bases(pair: Pair, lost: Sequence[BaseClass], fingerprint: Tokens) -> Change:
    before = [base.type for base in pair.old.signature.bases if base.access is not Access.PRIVATE]
    added = [now for now in pair.new.signature.bases if not any(pair.same(was, now.type) for was in before)]
    rule = "internal_changed" if added and all(_is_replaced_helper(base, pair) for base in lost) else "base_changed"
    instead = f"derives from `{show(added[0].type)}` instead" if added else "no longer does"
    change = changed(pair, rule, f"it derived from `{show(lost[0].type)}`, and {instead}", fingerprint)
    # As two lists of one length, so that each lost base needs a cause of its own.
    old_list = [token for base in lost for token in (",", *base.type)][1:]
    change = replace(
        change, types=(plain(("<", *old_list, ">"), pair.naming.old), ("<", *((",", "void") * len(lost))[1:], ">"))
    )
    return with_question(change, pair, lost[0].type, added[0].type) if added else change


def _is_replaced_helper(base: BaseClass, pair: Pair) -> bool:
    """Tells whether an internal base class is gone from the tree, while the class still offers all its members."""
    helpers, new = pair.old.classes_named(base.type), pair.new
    if not helpers or any(not h.is_internal or new.table.declared(h.scope, h.decl.bare_name) for h in helpers):
        return False
    offered = (name for helper in helpers for name, members in helper.members.items() if not members[0].is_private)
    return all(name in new.members or new.inherited(name) for name in offered if name.isidentifier())


def _became_ambiguous(pair: Pair, was: BaseClass, now: BaseClass) -> bool:
    """Tells whether a base class now occurs twice among the ancestors, which makes conversions to it ambiguous."""
    if now.virtual or not _derives_from(was, pair, [base for base in pair.new.signature.bases if base is not now]):
        return False
    unchanged = Pair(pair.old, pair.old, replace(pair.naming, new=pair.naming.old))
    return not _derives_from(was, unchanged, [base for base in pair.old.signature.bases if base is not was])


def _derives_from(old_base: BaseClass, pair: Pair, new_bases: Sequence[BaseClass]) -> bool:
    """Whether one of these bases of the new class derives from an old base."""
    public = (base for base in new_bases if base.access is Access.PUBLIC)
    ancestors = [class_ for base in public for class_ in pair.new.classes_named(base.type)]
    wanted = resolve(old_base.type, pair.old, pair.naming.old) if ancestors else ()
    for ancestor in ancestors:
        public = (base for base in ancestor.signature.bases if base.access is Access.PUBLIC)
        if any(resolve(base.type, ancestor, pair.naming.new) == wanted for base in public):
            return True
        if len(ancestors) < _MAX_ANCESTORS:
            ancestors += ancestor.bases
    return False


def _judge_new_base(pair: Pair, base: Symbol) -> Iterator[Change]:
    names = [name for name in base.members if name not in pair.new.members and name.isidentifier()]
    elsewhere = {name for other in pair.new.bases if other is not base for name in other.members}
    elsewhere -= {Kind.ASSERTION, Kind.FRIEND}
    if pure := next((name for name in names if any(member.is_pure_virtual for member in base.members[name])), None):
        yield changed(pair, "virtual_changed", f"it is abstract now: its new base has a pure `{pure}`", pure)
    elif (twice := next((name for name in names if name in elsewhere), None)) and pair.old.inherited(twice):
        yield changed(pair, "name_ambiguous", f"two of its bases have a member `{twice}` now", twice)
