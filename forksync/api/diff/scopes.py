"""Walks two sides name by name, and hands each matched pair to the module that judges it."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from forksync.api.change import Change, change_of
from forksync.api.diff import lookup, traits
from forksync.api.diff.attributes import compare_attributes
from forksync.api.diff.bodies import check_wrapper
from forksync.api.diff.classes import compare_classes, is_trap
from forksync.api.diff.functions import compare_functions
from forksync.api.diff.overloads import Function, accepts, functions_of, match
from forksync.api.diff.settings import Settings
from forksync.api.diff.templates import compare_constraints
from forksync.api.diff.values import compare_aliases, compare_enums, compare_variables, paired, specialisation_pattern
from forksync.api.meaning import Naming, Pair, resolve
from forksync.api.printed import plain, show, split
from forksync.api.side import Entry, Side
from forksync.api.snapshot import CONSTRUCTOR, Access, Flag, Kind, qualify
from forksync.api.tokens import tokenize

Entries = Sequence[Entry]
_TYPES = (Kind.CLASS, Kind.ENUM, Kind.ALIAS, Kind.CONCEPT)
_VALUES = (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR)
_CALLABLES = (Kind.FUNCTION, Kind.GUIDE)
_LINKS = (Kind.USING, Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS, Kind.FRIEND)


class Differ:
    def __init__(self, old: Side, new: Side, settings: Settings) -> None:
        self.old, self.new, self.settings = old, new, settings
        self.moves: list[tuple[Entry, Entry]] = []
        """Declarations that are in another header now."""
        self._busy: set[tuple[int, int]] = set()

    def changes(self, paths: Collection[str]) -> Iterator[Change]:
        """Of every declaration that has a part in these headers."""
        names = sorted({name for side in (self.old, self.new) for path in paths for name in side.names_of(path)})
        closed = set()
        for scope, name in names:
            if name == Kind.INLINE_NAMESPACE:
                for found in self._inline_namespaces(scope):
                    closed.add(found.symbol)
                    yield found
        for scope, name in names:
            before, after = self.old.declared(scope, name), self.new.declared(scope, name)
            homes = {scope, *self.new.homes.get(name, ())} if not (before and after) else set()
            if name not in (Kind.INLINE_NAMESPACE, Kind.ASSERTION) and not homes & closed:
                yield from self._name(name, before, after, None, scope)

    def _inline_namespaces(self, scope: str) -> Iterator[Change]:
        before, after = (
            {one.decl.name: one for one in side.declared(scope, Kind.INLINE_NAMESPACE)} for side in (self.old, self.new)
        )
        for name in sorted(before.keys() - after.keys()):
            if qualify(scope, name) in self.new.namespaces:
                yield change_of(
                    "namespace_inline_lost",
                    before[name],
                    None,
                    f"it is no longer inline, so its names have left `{scope or '::'}`",
                )
            else:
                yield replace(
                    change_of(
                        "inline_namespace_renamed", before[name], None, "this inline namespace is gone or renamed"
                    ),
                    symbol=qualify(scope, name) + "",
                )

    def _name(self, name: str, before: Entries, after: Entries, owner: Pair | None, scope: str) -> Iterator[Change]:
        naming = owner.naming if owner else self.settings.naming
        if naming.old == naming.new and _untouched(before, after):
            return
        if not owner:
            self.moves += (
                [(before[0], after[0])]
                if before and after and before[0].path not in {one.path for one in after}
                else []
            )
        if not before and name not in (CONSTRUCTOR, "~", "operator=", Kind.FRIEND, Kind.USING_NAMESPACE):
            if not self._was_elsewhere(name, after, owner):
                yield lookup.added(after, owner.old if owner else None, self.old)
            for one in after if not owner else ():
                yield from check_wrapper(one, self.settings) if one.kind is Kind.FUNCTION else ()
            return
        own_before, own_after = ([one for one in side if one.kind not in _LINKS] for side in (before, after))
        links = [[one for one in side if one.kind in _LINKS] for side in (before, after)]
        if own_before and (not own_after or len(links[1]) > len(links[0])):
            found = owner.new.inherited(name) if owner and name != CONSTRUCTOR else []
            found = found or ([] if owner else [one for one in self.new.within(scope, [name]) if one not in after])
            found = [one for one in found if one.kind not in _LINKS]
            if (owner and found and _is_generic(found[0])) or (links[1] and not found and name != CONSTRUCTOR):
                return  # it is found in a base template or in the SDK, where it cannot be compared
            self.moves += [(own_before[0], found[0])] if found and not owner and not links[1] else []
            own_after += found
        if not own_after or own_before:
            yield from (
                lookup.compare_usings(links[0], links[1], lambda was, now: self._same_link(was, now, naming))
                if links[0] or not own_before
                else ()
            )
        if links[0] and not own_before and own_after and name != CONSTRUCTOR:
            targets = (
                self.old.lookup(links[0][0].signature.type, owner.old if owner else scope)
                if "<" not in links[0][0].signature.type
                else []
            )
            own_before = [one for one in targets if one.kind not in _LINKS]
            if not own_before:
                yield change_of(
                    "kind_replaced", links[0][0], own_after[0], f"it is the library's own {own_after[0].kind} now"
                )
                return
        yield from self._declarations(own_before, own_after, owner, naming)

    def _was_elsewhere(self, name: str, after: Entries, owner: Pair | None) -> bool:
        """An operator that became a hidden friend."""
        return bool(owner and after[0].decl.has(Flag.FRIEND) and self.old.declared(_namespace(after[0]), name))

    def _same_link(self, was: Entry, now: Entry, naming: Naming) -> bool:
        if was.kind is not now.kind:
            return False
        if was.kind in (Kind.USING_NAMESPACE, Kind.NAMESPACE_ALIAS):
            return self.old.namespace_named(was) == self.new.namespace_named(now)
        if was.kind is Kind.FRIEND:
            return was.symbol.rpartition("::")[2] == now.symbol.rpartition("::")[2]
        before, after = (
            tuple(one.signature.type[: len(one.signature.type) - one.signature.type[::-1].index("::") - 1])
            if one.decl.name == CONSTRUCTOR
            else one.signature.type
            for one in (was, now)
        )
        return Pair(was, now, naming).same(before, after) and (was.is_private or not now.is_private)

    def _declarations(self, before: Entries, after: Entries, owner: Pair | None, naming: Naming) -> Iterator[Change]:
        for kinds in (_TYPES, _VALUES, _CALLABLES):
            was, now = (_without_c_typedef([one for one in side if one.kind in kinds]) for side in (before, after))
            if kinds is _CALLABLES and (now or not after or not was):
                yield from self._functions(was, now, owner, naming)
            elif was and now:
                yield from self._with_specialisations(was, now, naming)
            elif was and after and not any(one.kind in {other.kind for other in before} for one in after):
                callable_still = kinds is _CALLABLES and after[0].kind is Kind.VARIABLE and not _is_number(after[0])
                rule = "kind_replaced" if callable_still else "kind_changed"
                yield change_of(rule, was[0], after[0], f"this {was[0].kind} is a {after[0].kind} now")
                return
            elif was:
                yield lookup.removed(_main(was), self.new, self.old)
            if was and not now and not after:
                return

    def _functions(self, before: Entries, after: Entries, owner: Pair | None, naming: Naming) -> Iterator[Change]:
        old, new = functions_of(before), functions_of(after)
        names = dict(naming.old), dict(naming.new)
        for was, now in match(old, new, names):
            special = traits.role(was or now) if owner and (was or now) else None  # type: ignore[arg-type]
            if was and now:
                if not (special and (now.is_deleted or now.main.is_private)):
                    yield from _narrowed(was.main, now.main)
                    yield from compare_functions(was, now, naming, self.settings)
                if special and was.definition and now.signature.value == ("default",):
                    yield from self._implicit_now(was, now.main)
            elif special:  # what it does to the class is judged with the class
                yield from self._implicit_now(was, None) if was and was.definition else ()
            elif was:
                yield from self._removed_overload(was, new, owner, names)
            elif now and not any(
                accepts(now, one, names) and one.spelling(names[0]) not in [n.spelling(names[1]) for n in new]
                for one in old
            ):
                yield (
                    lookup.added_overload(now, old, names)
                    if old
                    else change_of("declaration_added", None, now.main, "a new function")
                )

    def _implicit_now(self, was: Function, now: Entry | None) -> Iterator[Change]:
        assert was.definition is not None
        if tokenize(was.definition.source)[-3:] != (")", "{", "}") and was.signature.value is None:
            yield change_of("body_changed", was.main, now, "the compiler's own version takes the place of its body")

    def _removed_overload(
        self,
        was: Function,
        others: Sequence[Function],
        owner: Pair | None,
        names: tuple[dict[str, str], dict[str, str]],
    ) -> Iterator[Change]:
        entry, count = was.main, len(was.signature.parameters)
        if entry.decl.has(Flag.FRIEND):
            outside = self.new.declared(_namespace(entry), entry.decl.name)
            if (
                len(outside) > len(self.old.declared(_namespace(entry), entry.decl.name))
                or (not was.definition
                and outside)
            ):
                return
        elif not owner and self._became_friend(was):
            return
        taker = next((one for one in others if accepts(one, was, names)), None)
        if was.is_deleted:
            yield change_of("compatible_change", entry, None, "this deleted overload was removed")
        elif entry.decl.has(Flag.SPECIALISATION) and others:
            yield change_of("specialisation_removed", entry, None, "this specialisation was removed")
        elif (
            taker
            and not entry.decl.has(Flag.VIRTUAL)
            and (taker.signature.qualifiers == was.signature.qualifiers or taker.signature.type == was.signature.type)
        ):
            yield change_of(
                "signature_widened",
                entry,
                taker.main,
                "this overload was removed, and another takes its calls",
                str(count),
            )
        else:
            found = lookup.removed(entry, self.new, self.old)
            yield replace(found, message="this overload was removed") if others else found

    def _became_friend(self, function: Function) -> bool:
        name, entry = function.main.decl.name, function.main
        types = [one for parameter in function.signature.parameters for one in parameter.type if one in self.new.homes]
        owners = [one for type_ in types for one in self.new.lookup((type_,), entry.scope) if one.kind is Kind.CLASS]
        friends = [
            one
            for owner in owners
            for one in owner.members.get(name, ())
            if one.decl.has(Flag.FRIEND) and one.decl.has(Flag.DEFINITION)
        ]
        return not name.isidentifier() and any(
            len(one.signature.parameters) == len(function.signature.parameters) for one in friends
        )

    def _with_specialisations(self, before: Entries, after: Entries, naming: Naming) -> Iterator[Change]:
        primaries = [[one for one in side if not one.decl.has(Flag.SPECIALISATION)] for side in (before, after)]
        head_changes: list[Change] = []
        if primaries[0] and primaries[1]:
            was, now = _main(primaries[0]), _main(primaries[1])
            if (was.kind is Kind.ALIAS) != (now.kind is Kind.ALIAS) or (
                was.kind is not now.kind and Kind.ENUMERATOR not in (was.kind, now.kind)
            ):
                yield from self._other_kind(before, was, now, naming)
                return
            pair, head_changes = paired(*primaries, was, now, naming)  # type: ignore[call-arg]
            yield from head_changes
            if not any(one.rule == "template_changed" for one in head_changes):
                yield from self._pair(pair)
        elif primaries[0] and primaries[0][0].path in self.new.tree.views:
            yield lookup.removed(_main(primaries[0]), self.new, self.old)
            return
        reshaped = any(one.rule.startswith(("template_parameter", "template_changed")) for one in head_changes)
        old, new = (_distinct([one for one in side if one.decl.has(Flag.SPECIALISATION)]) for side in (before, after))
        yield from self._specialisations(old, new, primaries[0], naming, reshaped)

    def _other_kind(self, before: Entries, was: Entry, now: Entry, naming: Naming) -> Iterator[Change]:
        message = f"this {was.kind} is {'an' if now.kind[0] in 'ae' else 'a'} {now.kind} now"
        targets = now.classes_named(now.signature.type) if now.kind is Kind.ALIAS else []
        enums = (
            self.new.lookup(now.signature.type, now.parent or now.scope)
            if was.kind is Kind.ENUM and now.kind is Kind.ALIAS
            else []
        )
        if was.kind in (Kind.CLASS, Kind.ENUM) and (targets or enums):
            yield change_of("kind_replaced", was, now, f"{message}, so programs cannot declare or specialise it")
            target = _main(targets or enums)
            if target.kind is was.kind and len(target.signature.head or ()) == len(was.signature.head or ()):
                yield from self._pair(paired([was], [target], was, target, naming)[0])
        elif was.kind is Kind.ALIAS and now.kind is Kind.CLASS and was.decl.canonical.endswith(now.symbol):
            return  # `typedef struct {} Name` became `struct Name {}`
        else:
            derives = now.kind is Kind.CLASS and any(
                Pair(was, now, naming).same(was.signature.type, base.type) for base in now.signature.bases
            )
            yield change_of("kind_replaced" if derives else "kind_changed", was, now, message)

    def _specialisations(
        self, old: list[Entry], new: list[Entry], primary: Entries, naming: Naming, reshaped: bool
    ) -> Iterator[Change]:
        everyone = list(old)
        patterns = {one: specialisation_pattern(one, dict(naming.old)) for one in old}
        patterns |= {one: specialisation_pattern(one, dict(naming.new)) for one in new}

        def pair_of(was: Entry, now: Entry, by_name: bool = False) -> Pair:
            heads = patterns[was][2], patterns[now][2]
            named = [(one, other) for one in heads[0] for other in heads[1] if one.name == other.name]
            common = naming.pairing(named if by_name and named else list(zip(*heads, strict=False)))
            return Pair(was, now, replace(common, moved=common.moved or was.signature.head != now.signature.head))

        def resolved(one: Entry) -> object:
            return resolve(patterns[one][0], one, {})

        for key in (
            lambda one: one.decl.text,
            lambda one: (patterns[one][0], tuple(patterns[one][1])),
            lambda one: patterns[one][0],
            resolved,
        ):
            waiting: dict[object, list[Entry]] = {}
            for one in new if old else ():
                waiting.setdefault(key(one), []).append(one)  # type: ignore[no-untyped-call]
            for was in list(old):
                if partners := waiting.get(key(was)):  # type: ignore[no-untyped-call]
                    now = max(partners, key=lambda one: _likeness(was, one)) if len(partners) > 1 else partners[0]
                    for side, one in ((old, was), (new, now), (partners, now)):
                        side.remove(one)
                    pair = pair_of(was, now)
                    yield from compare_constraints(pair, patterns[was][1], patterns[now][1])
                    yield from self._pair(pair)
        for was in old:
            now = max(new, key=lambda one: _likeness(was, one), default=None)  # type: ignore[assignment]
            if now is None or _likeness(was, now) < (0.5 if reshaped else 0.7):
                yield change_of("specialisation_removed", was, None, "this specialisation was removed")
                continue
            new.remove(now)
            if not reshaped:
                wider = _covers(patterns[now][0], patterns[was][0])
                message = (
                    f"it applies to `<{show(now.signature.arguments)}>` now, not `<{show(was.signature.arguments)}>`"
                )
                usable = primary and _main(primary).decl.has(Flag.DEFINITION) and not is_trap(_main(primary))
                rule = "specialisation_overlaps" if wider and not usable else "specialisation_pattern_changed"
                yield change_of(rule, was, now, message, " ".join(patterns[now][0]))
            yield from self._pair(pair_of(was, now, by_name=True))
        for now in new:
            yield self._added_specialisation(
                now, primary, [one for one in everyone if _may_overlap(patterns[one][0], patterns[now][0])], naming
            )

    def _added_specialisation(self, entry: Entry, primary: Entries, rivals: list[Entry], naming: Naming) -> Change:
        general = [one for one in primary if one.decl.has(Flag.DEFINITION) and not is_trap(one)]
        source = (rivals or general or [None])[0]
        differs = False
        if (
            (source
            and (not rivals or len(rivals) == 1)
            and not specialisation_pattern(entry, {})[1])
            or (source and not rivals)
        ):
            assert source is not None
            inner = self._pair(Pair(source, entry, replace(naming, moved=True)))
            differs = any(
                one.rule.endswith("_removed") or _is_concrete_change(one)
                for one in inner
                if not (one.entry and one.entry.is_internal)
            )
        return lookup.added_specialisation(entry, rivals or general, self.old, differs, bool(source))

    def _pair(self, pair: Pair) -> Iterator[Change]:
        old, new = pair.old, pair.new
        yield from _narrowed(old, new)
        if old.kind in (Kind.ALIAS, Kind.CONCEPT):
            yield from compare_aliases(pair, self.settings)
        elif old.kind in _VALUES:
            yield from compare_variables(pair, self.settings)
        elif old.decl.has(Flag.DEFINITION) and not new.decl.has(Flag.DEFINITION):
            if not is_trap(old):
                yield change_of("definition_removed", old, new, "it is only declared now")
        elif old.kind is Kind.ENUM:
            yield from compare_enums(pair, self.settings)
        elif (
            old.decl.has(Flag.DEFINITION)
            and (id(old.decl), id(new.decl)) not in self._busy
            and not _untouched([old], [new])
        ):
            self._busy.add((id(old.decl), id(new.decl)))
            whole = list(compare_classes(pair))
            yield from compare_attributes(pair, old.signature, new.signature, self.settings.across_backends)
            parts = [] if is_trap(old) or (is_trap(new) and whole) else list(self._members(pair))
            explained = any(
                one.rule in ("field_changed", "field_removed", "base_changed")
                for one in (*parts, *whole)
                if not (one.entry and one.entry.is_private)
            )
            yield from (one for one in whole if not (explained and one.rule == "layout_changed"))
            yield from parts
            self._busy.discard((id(old.decl), id(new.decl)))

    def _members(self, pair: Pair) -> Iterator[Change]:
        before, after = pair.old.members, pair.new.members
        for name in dict.fromkeys((*before, *after)):
            if name != Kind.ASSERTION:
                yield from self._name(name, before.get(name, ()), after.get(name, ()), pair, pair.old.symbol)


def _untouched(before: Entries, after: Entries) -> bool:
    return len(before) == len(after) and all(map(_identical, before, after))


def _identical(was: Entry, now: Entry) -> bool:
    old, new = was.decl, now.decl
    if (old.text, old.canonical, old.value, old.access, was.path) != (
        new.text,
        new.canonical,
        new.value,
        new.access,
        now.path,
    ):
        return False
    if not (old is new or (not old.members and was.source == now.source)):
        return False
    return not old.members or (was.symbol not in was.side.scopes and was.symbol not in now.side.scopes)


def _main(entries: Entries) -> Entry:
    """The definition among redeclarations."""
    primary = [one for one in entries if not one.decl.has(Flag.SPECIALISATION)] or entries
    valued = (one for one in primary if one.kind in _VALUES and one.signature.value)
    return next(valued, None) or next((one for one in primary if one.decl.has(Flag.DEFINITION)), primary[0])


def _distinct(entries: Entries) -> list[Entry]:
    defined = {one.decl.name for one in entries if one.decl.has(Flag.DEFINITION)}
    return [one for one in entries if one.decl.has(Flag.DEFINITION) or one.decl.name not in defined]


def _without_c_typedef(entries: list[Entry]) -> list[Entry]:
    return [one for one in entries if one.kind is not Kind.ALIAS] or entries


def _narrowed(old: Entry, new: Entry) -> Iterator[Change]:
    if old.parent and new.decl.access > old.decl.access != Access.NONE:
        yield change_of(
            "access_narrowed", old, new, f"it is {Access(new.decl.access).name.lower()} now", str(new.decl.access)
        )


def _namespace(entry: Entry) -> str:
    return _namespace(entry.parent) if entry.parent else entry.scope


def _is_generic(entry: Entry) -> bool:
    return entry.parent is not None and entry.parent.signature.head is not None


def _is_number(entry: Entry) -> bool:
    return set(plain(entry.signature.type, {})) <= {
        "const",
        "int",
        "unsigned",
        "long",
        "bool",
        "float",
        "double",
        "char",
    }


def _is_concrete_change(change: Change) -> bool:
    """A constant, an alias or a base that differs whatever the template's arguments are."""
    if change.rule not in ("constant_changed", "alias_target_changed", "base_changed") or not change.old:
        return False
    owner = change.old.parent or change.old
    return (
        not {one.name for one in owner.signature.head or ()}
        & set(tokenize(change.old.decl.text.partition("> ")[2] if change.old.signature.head else change.old.decl.text))
        or change.rule != "base_changed"
    )


def _likeness(old: Entry, new: Entry) -> float:
    def ratio(first: str, second: str) -> float:
        return difflib.SequenceMatcher(None, tokenize(first)[:300], tokenize(second)[:300], False).ratio()

    return (ratio(old.decl.text, new.decl.text) + ratio(old.source, new.source)) / 2


def _covers(general: Sequence[str], special: Sequence[str]) -> bool:
    """Whether every argument of the first pattern is the second's, or a bare parameter."""
    wide, narrow = split(tuple(general)), split(tuple(special))

    def shape(argument: Sequence[str]) -> list[str]:
        return ["$" if token.startswith("$") else token for token in argument]

    return len(wide) == len(narrow) and all(shape(a) in (["$"], shape(b)) for a, b in zip(wide, narrow, strict=True))


def _may_overlap(first: Sequence[str], second: Sequence[str]) -> bool:
    def fits(one: Sequence[str], other: Sequence[str]) -> bool:
        for a, b in zip(one, other, strict=False):
            if a.startswith("$") or b.startswith("$"):
                return len(one) == 1 or len(other) == 1 or one[-1] == other[-1]
            if a != b:
                return False
        return len(one) == len(other)

    return all(fits(one, other) for one, other in zip(split(tuple(first)), split(tuple(second)), strict=False))
