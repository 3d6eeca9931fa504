"""Walks two symbol tables name by name, and hands each matched pair to the module that judges it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff import lookup, successors
from forksync.api.diff.declarations.attributes import compare_access, compare_attributes
from forksync.api.diff.declarations.classes import always_asserts, compare_classes
from forksync.api.diff.declarations.functions.bodies import check_wrapper, compare_with_a_lambda
from forksync.api.diff.declarations.functions.overload_sets import OverloadSets
from forksync.api.diff.declarations.specialisations import Specialisations
from forksync.api.diff.declarations.templates import paired
from forksync.api.diff.declarations.usings import LINKS, compare_links
from forksync.api.diff.declarations.values import compare_aliases, compare_enums, compare_variables
from forksync.api.diff.folding.consequences import COMPATIBLE
from forksync.api.diff.settings import Settings
from forksync.api.diff.untouched import untouched
from forksync.api.model.aliases import forwards_its_parameters
from forksync.api.model.change import Change, Effect, change_of, changed, head_text
from forksync.api.model.limits import MAX_NESTED_CLASSES, TooComplex
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.printed import BUILTIN_TYPES
from forksync.api.model.signature import without_top_const
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Flag, Kind, qualify
from forksync.api.model.symbols import Symbol, SymbolTable, main_of
from forksync.cxx.tokens import tokenize

Symbols = Sequence[Symbol]
_TYPES = (Kind.CLASS, Kind.ENUM, Kind.ALIAS, Kind.CONCEPT)
_VALUES = (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR)
_CALLABLES = (Kind.FUNCTION, Kind.GUIDE)
_OTHER_ARGUMENTS = ("template_changed", "template_parameter_added", "template_parameter_removed")
_RESHAPED = (
    *_OTHER_ARGUMENTS,
    *("template_parameter_changed", "template_parameter_optional", "template_parameters_reordered"),
)
_OTHER_DEFAULTS = ("template_default_changed", "template_default_removed")
# A class has these whether it declares them or not, so the first of them is no new name.
_IMPLICIT = (CONSTRUCTOR, DESTRUCTOR, "operator=", Kind.FRIEND, Kind.USING_NAMESPACE)


class Differ:
    def __init__(self, old: SymbolTable, new: SymbolTable, settings: Settings) -> None:
        self.old, self.new, self.settings = old, new, settings
        self.moves: list[tuple[Symbol, Symbol]] = []
        """Declarations that are in another header now."""
        self._open_classes: set[tuple[int, int]] = set()

    def changes(self, paths: Collection[str]) -> Iterator[Change]:
        """Yields the changes of every declaration that has a part in these headers."""
        names = sorted({name for table in (self.old, self.new) for path in paths for name in table.names_of(path)})
        scopes = (scope for scope, name in names if name == Kind.INLINE_NAMESPACE)
        of_namespaces = [change for scope in scopes for change in self._inline_namespaces(scope)]
        yield from of_namespaces
        closed = sorted({change.symbol for change in of_namespaces})
        for scope, name in names:
            before, after = self.old.declared(scope, name), self.new.declared(scope, name)
            if name in (Kind.INLINE_NAMESPACE, Kind.ASSERTION) or (scope in closed and not before):
                continue
            inner = (
                self.new.declared(namespace, name) for namespace in closed if namespace.rpartition("::")[0] == scope
            )
            after = after or next(filter(None, inner), [])  # it stayed in a namespace that is no longer inline
            self.moves += _moves(before, after)
            yield from self._or_warning(name, before, after, None)

    def _or_warning(self, name: str, before: Symbols, after: Symbols, owner: Pair | None) -> Iterator[Change]:
        """Compares one name, and warns if it exceeds a limit: that must neither end the run nor pass unnoticed."""
        try:
            yield from self._name(name, before, after, owner)
        except TooComplex as limit:
            yield replace(_not_compared(before, after, str(limit)), rule="declaration_too_complex")

    def _inline_namespaces(self, scope: str) -> Iterator[Change]:
        kept = {namespace.decl.name for namespace in self.new.declared(scope, Kind.INLINE_NAMESPACE)}
        before = {namespace.decl.name: namespace for namespace in self.old.declared(scope, Kind.INLINE_NAMESPACE)}
        for name, namespace in before.items():
            if name not in kept and qualify(scope, name) in self.new.namespaces:
                message = f"it is no longer inline, so its names have left `{scope or '::'}`"
                yield change_of("namespace_inline_lost", namespace, None, message)
            elif name not in kept:
                yield change_of("inline_namespace_renamed", namespace, None, "this inline namespace is gone or renamed")

    def _name(self, name: str, before: Symbols, after: Symbols, owner: Pair | None) -> Iterator[Change]:
        """Compares all declarations of one name in a namespace, or in the class `owner`."""
        naming = owner.naming if owner else self.settings.naming
        if naming.is_plain and untouched(before, after, self.settings):
            return
        if not before and name not in _IMPLICIT:
            yield from lookup.added(after, owner.old if owner else None, self.old)
            yield from (change for symbol in after for change in check_wrapper(symbol, self.settings))
        elif name == CONSTRUCTOR:
            yield from compare_links(_links(before), _links(after), self.old, naming)
            yield from self._declarations(_direct(before), _direct(after), naming)
        elif _links(before) and not _direct(before) and _direct(after):
            yield from self._in_place_of_a_using(before[0], _direct(after), naming)
        else:
            if _links(before) or not (before or _direct(after)):
                yield from compare_links(_links(before), _links(after), self.old, naming)
            if _direct(before) and (not _direct(after) or len(_links(after)) > len(_links(before))):
                yield from self._declared_elsewhere(name, _direct(before), after, owner)
            else:
                yield from self._declarations(_direct(before), _direct(after), naming)
            if _direct(before) and after and after[0].kind in (Kind.ALIAS, Kind.USING):
                scope = owner.new if owner else after[0].scope
                for lost in successors.lost_enumerators(main_of(before), after[0], scope):
                    message = f"its enum has moved, so `{qualify(before[0].scope, lost.decl.name)}` no longer names it"
                    yield change_of("enumerator_removed", lost, None, message)

    def _in_place_of_a_using(self, using: Symbol, after: Symbols, naming: ParameterMap) -> Iterator[Change]:
        if before := _direct(self.old.through(using)):
            yield from self._declarations(before, after, naming)
        else:
            yield change_of("kind_replaced", using, after[0], f"it is the library's own {after[0].kind} now")

    def _declared_elsewhere(self, name: str, before: Symbols, after: Symbols, owner: Pair | None) -> Iterator[Change]:
        """Compares a name that may live on in a base class, behind a using-declaration or in another namespace."""
        naming, here, links = owner.naming if owner else self.settings.naming, _direct(after), _links(after)
        reached = successors.in_bases(owner.new, name) if owner else self.new.within(before[0].scope, [name])
        declared = set(after)
        if elsewhere := [symbol for symbol in _direct(reached) if symbol not in declared]:
            if owner:
                yield from self._inherited(before, here, elsewhere, owner)
                return
            if not links:
                self.moves.append((before[0], elsewhere[0]))
        may_live_on = not elsewhere and any(map(successors.may_bring_in_anything, links))
        changes = self._declarations(before, here + elsewhere, naming)
        changes = (change for change in changes if change.new or not may_live_on)
        has_other_bases = owner is not None and not elsewhere and _has_an_unknown_base(owner)
        yield from (replace(change, may_live_on=True) if has_other_bases else change for change in changes)
        if not (after or elsewhere or before[0].is_internal or self.settings.across_backends):
            moved = successors.in_another_namespace(main_of(before), self.new)
            if moved:
                yield from _harmful(self._declarations(before, moved, naming))

    def _inherited(self, before: Symbols, here: list[Symbol], in_bases: list[Symbol], owner: Pair) -> Iterator[Change]:
        """Compares members of which some or all have moved to a base class."""
        base, naming = in_bases[0].parent, owner.naming
        if base is None or base.signature.head is None:
            yield from self._declarations(before, here + in_bases, naming)
            return
        names = successors.names_for_base(owner.new, base, naming)
        if names is None or (here and any(names.new[name] != common for name, common in naming.new.items())):
            yield _not_compared(before, here + in_bases, "only an instantiation can tell which base has it now")
        else:
            yield from _harmful(self._declarations(before, here + in_bases, names))

    def _declarations(self, before: Symbols, after: Symbols, naming: ParameterMap) -> Iterator[Change]:
        old, new = ([_of_kinds(side, kinds) for kinds in (_TYPES, _VALUES, _CALLABLES)] for side in (before, after))
        if before and after and not any(was and now for was, now in zip(old, new, strict=True)):
            was, now = main_of(before), main_of(after)
            may_be_called = now.kind is Kind.VARIABLE and not BUILTIN_TYPES - {"auto"} & set(now.signature.type)
            yield _other_kind("kind_replaced" if old[2] and may_be_called else "kind_changed", was, now)
            if old[2] and may_be_called:
                yield from self._function_object(old[2], now, naming)
            return
        for were, are in zip(old[:2], new[:2], strict=True):
            if were and are:
                yield from self._template_and_specialisations(were, are, naming)
            elif were:
                yield lookup.removed(main_of(were), self.new)
        if old[2] or new[2]:
            yield from OverloadSets(old[2], new[2], self.new, naming, self.settings).changes()

    def _function_object(self, functions: Symbols, variable: Symbol, naming: ParameterMap) -> Iterator[Change]:
        """Compares functions with the call operators of the object that has their name now."""
        classes = variable.classes_named(without_top_const(variable.signature.type))
        if len(classes) == 1 and classes[0].signature.head is None:
            operators = classes[0].members.get("operator()") or classes[0].inherited("operator()")
            changes = OverloadSets(functions, _direct(operators), self.new, naming, self.settings).changes()
            yield from (change for change in _harmful(changes) if change.rule != "signature_widened")
        elif variable.source.rstrip().endswith("}") and main_of(functions).decl.has(Flag.DEFINITION):
            yield from compare_with_a_lambda(Pair(main_of(functions), variable, naming), self.settings)

    def _template_and_specialisations(self, before: Symbols, after: Symbols, naming: ParameterMap) -> Iterator[Change]:
        old, new = _primary(before), _primary(after)
        of_the_head: list[Change] = []
        if old and not new:
            yield lookup.removed(main_of(old), self.new)
            return
        if old:
            was, now = main_of(old), main_of(new)
            if was.kind is not now.kind and {was.kind, now.kind} != {Kind.ENUMERATOR, Kind.VARIABLE}:
                yield from self._replaced(was, now, naming)
                return
            pair, of_the_head = paired(old, new, naming)
            yield from of_the_head
            only_one_is_a_template = (was.signature.head is None) != (now.signature.head is None)
            yield from self._pair(successors.as_one_instance(pair) if only_one_is_a_template else pair)
        reshaped = any(change.rule in _RESHAPED for change in of_the_head)
        yield from Specialisations(before, after, naming, self._pair).changes(reshaped)

    def _replaced(self, was: Symbol, now: Symbol, naming: ParameterMap) -> Iterator[Change]:
        """Compares a type or a value with the declaration of another kind that has replaced it."""
        pair, of_the_head = paired([was], [now], naming)
        if successors.stood_for(was, now):
            yield from compare_access(was, now)
            yield from (change for change in of_the_head if change.rule in _OTHER_DEFAULTS)
            return
        if targets := _aliased(now, was.kind):
            # Whatever it is now, programs write the same arguments after its name.
            broken = [change for change in of_the_head if change.rule in _OTHER_ARGUMENTS]
            yield from broken or [_other_kind("kind_replaced", was, now)]
            yield from self._behind_an_alias(pair, targets, naming)
            return
        derives = any(pair.same(was.signature.type, base.type) for base in now.signature.bases)
        # Only instantiation can tell what a dependent alias names.
        unknown = was.kind is Kind.CLASS and now.kind is Kind.ALIAS and "-parameter-" in now.decl.canonical
        yield _other_kind("kind_replaced" if derives or unknown else "kind_changed", was, now)
        if was.kind in _VALUES:
            yield from _harmful(compare_variables(pair, self.settings))
        elif was.kind is not Kind.ALIAS:
            yield from self._named_members(pair)
        elif len(classes := was.classes_named(was.signature.type)) == 1 and classes[0].signature.head is None:
            yield from self._named_members(replace(pair, old=successors.under_the_name_of(was, classes[0])))

    def _behind_an_alias(self, pair: Pair, targets: Symbols, outer: ParameterMap) -> Iterator[Change]:
        """Compares a class or an enum with the one that its name stands for now."""
        was, target = pair.old, main_of(targets)
        if target.kind is not was.kind:
            return
        instance = successors.instance_named(pair.new, pair.new.signature.type, pair.naming)
        same_head = len(target.signature.head or ()) == len(was.signature.head or ())
        if same_head and (instance is None or forwards_its_parameters(pair.new)):
            yield from self._pair(paired([was], [target], outer)[0])
        elif instance:
            target, naming = instance
            same_class = {target.decl.bare_name: (was.decl.bare_name,)}
            yield from _harmful(self._pair(Pair(was, target, replace(naming, bound={**naming.bound, **same_class}))))
        else:
            yield _not_compared([was], targets, "only an instantiation can tell which class it names now")

    def _named_members(self, pair: Pair) -> Iterator[Change]:
        """Compares by name the members of two types of different kinds, such as an enum and a class of constants."""
        if pair.new.kind in (Kind.CLASS, Kind.ENUM) and pair.new.decl.has(Flag.DEFINITION):
            before, after = pair.old.members, pair.new.members
            for name in before:
                if name.isidentifier() and name not in (Kind.ASSERTION, Kind.FRIEND):
                    yield from _harmful(self._name(name, before[name], after.get(name, ()), pair))

    def _pair(self, pair: Pair) -> Iterator[Change]:
        old, new = pair.old, pair.new
        yield from compare_access(old, new)
        if old.kind in (Kind.ALIAS, Kind.CONCEPT):
            yield from compare_aliases(pair, self.settings)
        elif old.kind in _VALUES:
            yield from compare_variables(pair, self.settings)
        elif old.decl.has(Flag.DEFINITION) and not new.decl.has(Flag.DEFINITION):
            if not always_asserts(old):
                yield changed(pair, "definition_removed", "it is only declared now")
        elif old.kind is Kind.ENUM:
            yield from compare_enums(pair, self.settings)
        elif old.decl.has(Flag.DEFINITION) and not (pair.naming.is_plain and untouched([old], [new], self.settings)):
            yield from self._class(pair)

    def _class(self, pair: Pair) -> list[Change]:
        old, new, key = pair.old, pair.new, (id(pair.old.decl), id(pair.new.decl))
        if key in self._open_classes:  # a member that has become an alias of its own class
            return []
        if len(self._open_classes) == MAX_NESTED_CLASSES:
            raise TooComplex(f"it lies inside {MAX_NESTED_CLASSES} other classes")
        self._open_classes.add(key)
        try:
            of_the_class = [
                *compare_classes(pair),
                *compare_attributes(pair, old.signature, new.signature, self.settings),
            ]
            unusable = always_asserts(old) or (of_the_class and always_asserts(new))
            of_members = [] if unusable else list(self._members(pair))
        finally:
            self._open_classes.discard(key)
        public = {
            change.rule for change in (*of_members, *of_the_class) if change.entry and not change.entry.is_private
        }
        hidden = {change.entry.kind for change in of_members if change.entry and change.entry.is_private}
        if public & {"field_changed", "field_removed", "base_changed"} and Kind.FIELD not in hidden:
            of_the_class = [change for change in of_the_class if change.rule != "layout_changed"]
        return of_the_class + of_members

    def _members(self, pair: Pair) -> Iterator[Change]:
        before, after = pair.old.members, pair.new.members
        for name in dict.fromkeys((*before, *after)):
            if name != Kind.ASSERTION:
                yield from self._or_warning(name, before.get(name, ()), after.get(name, ()), pair)


def _has_an_unknown_base(pair: Pair) -> bool:
    """Tells whether the class has a new base class whose members only an instantiation can show."""
    added = (base for base in pair.new.signature.bases if base not in pair.old.signature.bases)
    return any(len(classes := pair.new.classes_named(base.type)) != 1 or classes[0].signature.bases for base in added)


def _harmful(changes: Iterable[Change]) -> Iterator[Change]:
    """Drops compatible changes and additions: what a successor offers besides says nothing of the old declaration."""
    return (change for change in changes if change.rule not in COMPATIBLE and change.effect is not Effect.ADDED)


def _not_compared(before: Symbols, after: Symbols, reason: str) -> Change:
    """Makes a `declaration_not_compared` change. Any later edit alters its id, so accepting it hides nothing else."""
    bodies = (" ".join((now.source[len(head_text(now)) :], *now.fragment_texts)) for now in after)
    fingerprint = "".join(now.decl.text + " ".join(tokenize(body)) for now, body in zip(after, bodies, strict=True))
    was, now = (next(iter(side), None) for side in (before, after))
    return change_of("declaration_not_compared", was, now, f"it was not compared: {reason}", fingerprint)


def _links(symbols: Symbols) -> list[Symbol]:
    return [symbol for symbol in symbols if symbol.kind in LINKS]


def _direct(symbols: Symbols) -> list[Symbol]:
    return [symbol for symbol in symbols if symbol.kind not in LINKS]


def _primary(symbols: Symbols) -> list[Symbol]:
    return [symbol for symbol in symbols if not symbol.decl.has(Flag.SPECIALISATION)]


def _of_kinds(symbols: Symbols, kinds: tuple[Kind, ...]) -> list[Symbol]:
    chosen = [symbol for symbol in symbols if symbol.decl.kind in kinds]
    return [symbol for symbol in chosen if symbol.decl.kind is not Kind.ALIAS] or chosen  # `typedef struct X X` is X


def _aliased(alias: Symbol, kind: Kind) -> list[Symbol]:
    """Gives the tree's enums that an alias names if `kind` is ENUM, and otherwise the classes that it names."""
    if alias.kind is not Kind.ALIAS:
        return []
    if kind is Kind.ENUM:
        return [target for target in alias.lookup(alias.signature.type) if target.kind is Kind.ENUM]
    return alias.classes_named(alias.signature.type)


def _moves(before: Symbols, after: Symbols) -> Iterator[tuple[Symbol, Symbol]]:
    """Yields the declarations that moved out of their header's reach. A specialisation or overload can move alone."""
    if not after or [symbol.path for symbol in before] == [symbol.path for symbol in after]:
        return
    tree = after[0].table.tree
    for was in {symbol.path: symbol for symbol in before}.values():
        same = [now for now in after if (now.decl.name, now.decl.canonical) == (was.decl.name, was.decl.canonical)]
        same = [now for now in same if now.decl.has(Flag.DEFINITION) or not was.decl.has(Flag.DEFINITION)]
        if same and was.path in tree.views and not any(now.path in tree.closure(was.path) for now in same):
            yield was, same[0]


def _other_kind(rule: str, was: Symbol, now: Symbol) -> Change:
    article = "an" if now.kind[0] in "ae" else "a"
    return change_of(rule, was, now, f"this {was.kind} is {article} {now.kind} now", now.kind)
