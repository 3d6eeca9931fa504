"""Walks two sides name by name, and hands each matched pair to the module that judges it."""

from collections.abc import Collection, Iterator, Sequence

from forksync.api.diff import lookup
from forksync.api.diff.declarations.attributes import compare_access, compare_attributes
from forksync.api.diff.declarations.bodies import check_wrapper
from forksync.api.diff.declarations.classes import compare_classes, is_trap
from forksync.api.diff.declarations.overload_sets import compare_overload_sets
from forksync.api.diff.declarations.specialisations import compare_specialisations
from forksync.api.diff.declarations.templates import paired
from forksync.api.diff.declarations.usings import LINKS, compare_links
from forksync.api.diff.declarations.values import compare_aliases, compare_enums, compare_variables
from forksync.api.diff.settings import Settings
from forksync.api.diff.untouched import untouched
from forksync.api.model.change import Change, change_of
from forksync.api.model.meaning import Pair, ParameterMap
from forksync.api.model.printed import BUILTIN_TYPES
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Flag, Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable, main_of

Entries = Sequence[Symbol]
_TYPES = (Kind.CLASS, Kind.ENUM, Kind.ALIAS, Kind.CONCEPT)
_VALUES = (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR)
_CALLABLES = (Kind.FUNCTION, Kind.GUIDE)
_OTHER_ARGUMENTS = ("template_changed", "template_parameter_added", "template_parameter_removed")
# A class has these whether it declares them or not, so the first of them is no new name.
_IMPLICIT = (CONSTRUCTOR, DESTRUCTOR, "operator=", Kind.FRIEND, Kind.USING_NAMESPACE)


class Differ:
    def __init__(self, old: SymbolTable, new: SymbolTable, settings: Settings) -> None:
        self.old, self.new, self.settings = old, new, settings
        self.moves: list[tuple[Symbol, Symbol]] = []
        """Declarations that are in another header now."""
        self._busy: set[tuple[int, int]] = set()

    def changes(self, paths: Collection[str]) -> Iterator[Change]:
        """Of every declaration that has a part in these headers."""
        names = sorted({name for side in (self.old, self.new) for path in paths for name in side.names_of(path)})
        inline = [
            one for scope, name in names if name == Kind.INLINE_NAMESPACE for one in self._inline_namespaces(scope)
        ]
        yield from inline
        closed = {one.symbol for one in inline}
        for scope, name in names:
            before, after = self.old.declared(scope, name), self.new.declared(scope, name)
            moved_in = any(inner.rpartition("::")[0] == scope and self.new.declared(inner, name) for inner in closed)
            left_behind = (moved_in and not after) or (scope in closed and not before)
            if name not in (Kind.INLINE_NAMESPACE, Kind.ASSERTION) and not left_behind:
                self.moves += _moves(before, after)
                yield from self._outermost(name, before, after)

    def _outermost(self, name: str, before: Entries, after: Entries) -> list[Change]:
        """C++ has corners that printed text cannot be taken apart in. One of them must not end the run, or pass."""
        try:
            return list(self._name(name, before, after, None))
        except (LookupError, ValueError, StopIteration, RuntimeError):
            self._busy.clear()
            was, now = (next(iter(side), None) for side in (before, after))
            message = "it differs from base in a way that forksync cannot take apart"
            return [change_of("declaration_not_compared", was, now, message, "".join(one.decl.text for one in after))]

    def _inline_namespaces(self, scope: str) -> Iterator[Change]:
        kept = {one.decl.name for one in self.new.declared(scope, Kind.INLINE_NAMESPACE)}
        for name, entry in {one.decl.name: one for one in self.old.declared(scope, Kind.INLINE_NAMESPACE)}.items():
            if name not in kept and qualify(scope, name) in self.new.namespaces:
                message = f"it is no longer inline, so its names have left `{scope or '::'}`"
                yield change_of("namespace_inline_lost", entry, None, message)
            elif name not in kept:
                yield change_of("inline_namespace_renamed", entry, None, "this inline namespace is gone or renamed")

    def _name(self, name: str, before: Entries, after: Entries, owner: Pair | None) -> Iterator[Change]:
        naming = owner.naming if owner else self.settings.naming
        if naming.is_plain and untouched(before, after, self.settings):
            return
        if not before and name not in _IMPLICIT:
            yield from lookup.added(after, owner.old if owner else None, self.old)
            yield from (found for one in after for found in check_wrapper(one, self.settings))
            return
        was, now = ([one for one in side if one.kind not in LINKS] for side in (before, after))
        old_links, new_links = ([one for one in side if one.kind in LINKS] for side in (before, after))
        if was and name != CONSTRUCTOR and (not now or len(new_links) > len(old_links)):
            # It may live on in a base, or behind a using-declaration or a using-directive.
            found = owner.new.inherited(name) if owner else self.new.within(was[0].scope, [name])
            found = [one for one in found if one.kind not in LINKS and one not in after]
            in_a_template = found and found[0].parent and found[0].parent.signature.head is not None
            if in_a_template or (new_links and not found):
                return  # there, and in the SDK, it cannot be compared
            self.moves += [(was[0], found[0])] if found and not owner and not new_links else []
            now += found
        if old_links and not was and now and name != CONSTRUCTOR:
            was = [one for one in self.old.through(old_links[0]) if one.kind not in LINKS]
            if not was:
                yield change_of("kind_replaced", old_links[0], now[0], f"it is the library's own {now[0].kind} now")
                return
        elif old_links or not (was or now):
            yield from compare_links(old_links, new_links, self.old, naming)
        yield from self._declarations(was, now, naming)

    def _declarations(self, before: Entries, after: Entries, naming: ParameterMap) -> Iterator[Change]:
        old, new = ([_of_kinds(side, kinds) for kinds in (_TYPES, _VALUES, _CALLABLES)] for side in (before, after))
        if before and after and not any(was and now for was, now in zip(old, new, strict=True)):
            was, now = main_of(before), main_of(after)
            still_callable = (
                old[2] and now.kind is Kind.VARIABLE and not BUILTIN_TYPES - {"auto"} & set(now.signature.type)
            )
            yield _other_kind("kind_replaced" if still_callable else "kind_changed", was, now)
            return
        for were, are in zip(old[:2], new[:2], strict=True):
            if were and are:
                yield from self._template_and_specialisations(were, are, naming)
            elif were:
                yield lookup.removed(main_of(were), self.new)
        yield from compare_overload_sets(old[2], new[2], (self.old, self.new), naming, self.settings)

    def _template_and_specialisations(self, before: Entries, after: Entries, naming: ParameterMap) -> Iterator[Change]:
        old, new = ([one for one in side if not one.decl.has(Flag.SPECIALISATION)] for side in (before, after))
        head_changes: list[Change] = []
        if old and new:
            was, now = main_of(old), main_of(new)
            if was.kind is not now.kind and not {was.kind, now.kind} <= {Kind.ENUMERATOR, Kind.VARIABLE}:
                yield from self._replaced(was, now, naming)
                return
            pair, head_changes = paired(old, new, naming)
            yield from head_changes
            if not any(one.rule == "template_changed" for one in head_changes):
                yield from self._pair(pair)
        elif old:
            yield lookup.removed(main_of(old), self.new)
            return
        reshaped = any(one.rule.startswith(("template_parameter", "template_changed")) for one in head_changes)
        yield from compare_specialisations(before, after, naming, reshaped, self._pair)

    def _replaced(self, was: Symbol, now: Symbol, naming: ParameterMap) -> Iterator[Change]:
        """A type that is another kind of type now."""
        targets = now.classes_named(now.signature.type) if now.kind is Kind.ALIAS else []
        if was.kind is Kind.ENUM and now.kind is Kind.ALIAS:
            targets = [
                one for one in self.new.lookup(now.signature.type, now.parent or now.scope) if one.kind is Kind.ENUM
            ]
        if targets:
            # Whatever it is now, programs write the same arguments after its name.
            broken = [one for one in paired([was], [now], naming)[1] if one.rule in _OTHER_ARGUMENTS]
            yield from broken or [_other_kind("kind_replaced", was, now)]
            target = main_of(targets)
            if target.kind is was.kind and len(target.signature.head or ()) == len(was.signature.head or ()):
                yield from self._pair(paired([was], [target], naming)[0])
        else:
            pair = paired([was], [now], naming)[0]
            derives = any(pair.same(was.signature.type, base.type) for base in now.signature.bases)
            # Only instantiation can tell what a dependent alias names.
            unknown = was.kind is Kind.CLASS and now.kind is Kind.ALIAS and "-parameter-" in now.decl.canonical
            yield _other_kind("kind_replaced" if derives or unknown else "kind_changed", was, now)

    def _pair(self, pair: Pair) -> Iterator[Change]:
        old, new = pair.old, pair.new
        yield from compare_access(old, new)
        if old.kind in (Kind.ALIAS, Kind.CONCEPT):
            yield from compare_aliases(pair, self.settings)
        elif old.kind in _VALUES:
            yield from compare_variables(pair, self.settings)
        elif old.decl.has(Flag.DEFINITION) and not new.decl.has(Flag.DEFINITION):
            yield from () if is_trap(old) else [change_of("definition_removed", old, new, "it is only declared now")]
        elif old.kind is Kind.ENUM:
            yield from compare_enums(pair, self.settings)
        elif old.decl.has(Flag.DEFINITION) and not (
            pair.naming.old == pair.naming.new and untouched([old], [new], self.settings)
        ):
            yield from self._class(pair)

    def _class(self, pair: Pair) -> list[Change]:
        old, new, key = pair.old, pair.new, (id(pair.old.decl), id(pair.new.decl))
        if key in self._busy:  # a member that has become an alias of its own class
            return []
        self._busy.add(key)
        whole = [*compare_classes(pair), *compare_attributes(pair, old.signature, new.signature, self.settings)]
        unusable = is_trap(old) or (whole and is_trap(new))
        names = (
            [] if unusable else [name for name in dict.fromkeys((*old.members, *new.members)) if name != Kind.ASSERTION]
        )
        parts = [
            one
            for name in names
            for one in self._name(name, old.members.get(name, ()), new.members.get(name, ()), pair)
        ]
        self._busy.discard(key)
        public = {one.rule for one in (*parts, *whole) if one.entry and not one.entry.is_private}
        explained = public & {"field_changed", "field_removed", "base_changed"}
        return [one for one in whole if not (explained and one.rule == "layout_changed")] + parts


def _moves(before: Entries, after: Entries) -> list[tuple[Symbol, Symbol]]:
    """A specialisation or an overload can move by itself."""
    if [one.path for one in before] == [one.path for one in after]:
        return []
    found = []
    for was in {one.path: one for one in before}.values():
        same = [one for one in after if (one.decl.name, one.decl.canonical) == (was.decl.name, was.decl.canonical)]
        same = [one for one in same if one.decl.has(Flag.DEFINITION) or not was.decl.has(Flag.DEFINITION)]
        reached = was.path in after[0].side.tree.views and after[0].side.tree.closure(was.path) if same else ()
        if same and reached and not any(one.path in reached for one in same):
            found.append((was, same[0]))
    return found


def _of_kinds(entries: Entries, kinds: tuple[Kind, ...]) -> list[Symbol]:
    found = [one for one in entries if one.decl.kind in kinds]
    return [one for one in found if one.decl.kind is not Kind.ALIAS] or found  # `typedef struct X X` is X


def _other_kind(rule: str, was: Symbol, now: Symbol) -> Change:
    article = "an" if now.kind[0] in "ae" else "a"
    return change_of(rule, was, now, f"this {was.kind} is {article} {now.kind} now", now.kind)
