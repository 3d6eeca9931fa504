"""Pairs a declaration with what it has become, so that the checks inside it go on: a template, an alias, a base."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from forksync.api.diff import lookup
from forksync.api.diff.declarations.matching import likeness
from forksync.api.diff.declarations.usings import qualifier_of
from forksync.api.model.aliases import forwarded_to
from forksync.api.model.pair import Pair, ParameterMap, bind
from forksync.api.model.printed import plain
from forksync.api.model.snapshot import Flag, Kind
from forksync.api.model.symbols import Symbol, SymbolTable, is_unscoped_enum, main_of
from forksync.cxx.brackets import find, inside, split
from forksync.cxx.diff import diff, part
from forksync.cxx.tokens import Tokens, tokenize_printed

_USING_ENUM = re.compile(r"\busing\s+enum\b")
_MAX_ALIASES = 8
_LIKENESS_OF_A_MOVE = 0.8


def in_another_namespace(symbol: Symbol, new: SymbolTable) -> list[Symbol]:
    """Finds where a symbol moved: its namesakes in a namespace that had none, in the same header or with like text."""
    namesakes = (new.declared(scope, symbol.decl.bare_name) for scope in lookup.new_namespaces(symbol, new))
    candidates = [same for symbols in namesakes if (same := [now for now in symbols if now.kind is symbol.kind])]
    in_place = (same for same in candidates if any(now.path == symbol.path for now in same))
    words = symbol.source.split()
    alike = (same for same in candidates if likeness(words, main_of(same).source.split()) >= _LIKENESS_OF_A_MOVE)
    return next(in_place, None) or next(alike, [])


def as_one_instance(pair: Pair) -> Pair:
    """Where only one of the pair is a template, binds its parameters to what the other has in their places."""
    naming = replace(pair.naming, moved=True)
    if pair.new.signature.head is not None:
        return replace(pair, naming=replace(naming, bound=_replacements(pair.new, pair.old) | dict(naming.bound)))
    values = _replacements(pair.old, pair.new)
    words = {name: value[0] for name, value in values.items() if len(value) == 1}
    phrases: dict[Tokens, Tokens] = {(name,): value for name, value in values.items() if len(value) > 1}
    return replace(pair, naming=replace(naming.renaming(words, {}), equivalents={**naming.equivalents, **phrases}))


def _replacements(template: Symbol, other: Symbol) -> dict[str, Tokens]:
    """For each template parameter, what the other declaration most often has in its place."""
    votes: dict[str, Counter[Tokens]] = {name: Counter() for name in template.signature.template_names}
    for generic, concrete in _corresponding_parts(template, other):
        for ours, theirs in diff(generic, concrete):
            if len(ours) == 1 and generic[ours.start] in votes and theirs:
                votes[generic[ours.start]][part(concrete, theirs)] += 1
    return {name: counts.most_common(1)[0][0] for name, counts in votes.items() if counts}


def _corresponding_parts(first: Symbol, second: Symbol) -> Iterator[tuple[Tokens, Tokens]]:
    ours, theirs = first.signature, second.signature
    yield from ((ours.type, theirs.type), (ours.value or (), theirs.value or ()))
    yield from ((a.type, b.type) for a, b in zip(ours.bases, theirs.bases, strict=False))
    for name, members in first.members.items():
        for a, b in zip(members, second.members.get(name, ()), strict=False):
            yield tokenize_printed(a.decl.text), tokenize_printed(b.decl.text)


def instance_named(user: Symbol, type_: Tokens, naming: ParameterMap) -> tuple[Symbol, ParameterMap] | None:
    """Finds the class that a type in the new tree names, with a map that binds its parameters to the arguments.

    The result is None unless the tree defines that class in one way only.
    """
    for _ in range(_MAX_ALIASES):
        type_ = plain(type_, {})
        at = find(type_, "<")
        listed, end = inside(type_, at) if at else ((), len(type_))
        named = user.lookup(type_[:at]) if type_ and end == len(type_) else []
        targets = [target for target in named if target.kind is Kind.ALIAS or target.decl.has(Flag.DEFINITION)]
        if len(targets) != 1 or targets[0].decl.has(Flag.SPECIALISATION):
            return None
        naming = _with_arguments(targets[0], [_as_seen_by(user, part, naming) for part in split(listed)], naming)
        if targets[0].kind is not Kind.ALIAS:
            return targets[0], naming
        user, type_ = targets[0], targets[0].signature.type
    return None


def _as_seen_by(user: Symbol, argument: Tokens, naming: ParameterMap) -> Tokens:
    """Spells a template argument in common names. A class that passes itself to its base becomes its bare name."""
    name = user.decl.bare_name
    is_itself = user.kind is Kind.CLASS and argument == (name, "<", *user.signature.own_arguments, ">")
    return (name,) if is_itself else bind(plain(argument, naming.new), naming.bound)


def _with_arguments(template: Symbol, arguments: Sequence[Tokens], naming: ParameterMap) -> ParameterMap:
    if template.signature.head is None:
        return naming
    names, bound = dict(naming.new), dict(naming.bound)
    for index, parameter in enumerate(template.signature.head):
        if parameter.pack:
            value = tuple(token for argument in arguments[index:] for token in (",", *argument))[1:]
        else:
            value = arguments[index] if index < len(arguments) else bind(plain(parameter.default or (), names), bound)
        if len(value) == 1 and not parameter.pack:
            names[parameter.name] = value[0]
        else:
            names[parameter.name] = f"${template.decl.bare_name}_{parameter.name}"
            bound[names[parameter.name]] = value
    return replace(naming, new=names, bound=bound, moved=True)


def stood_for(alias: Symbol, now: Symbol) -> bool:
    """Tells whether an alias of the old tree was only another name for this class or enum, wherever that is now."""
    if alias.kind is not Kind.ALIAS or now.kind not in (Kind.CLASS, Kind.ENUM):
        return False
    target = forwarded_to(alias)
    if target is None:
        return False
    named = now.table.lookup(("::", *tokenize_printed(target.symbol)), "")
    meant = (forwarded_to(symbol) or symbol for symbol in named)
    return any(symbol.symbol == now.symbol for symbol in meant)


def lost_enumerators(enum: Symbol, successor: Symbol, scope: Symbol | str) -> list[Symbol]:
    """Lists the enumerators that `scope` loses when an unscoped enum becomes an alias or a using-declaration."""
    table = successor.table
    target = forwarded_to(successor) or table.through(successor)[0]
    if not (enum.decl.members and is_unscoped_enum(enum.decl) and is_unscoped_enum(target.decl)):
        return []
    if isinstance(scope, Symbol):
        opened = [scope.symbol, *(base.symbol for base in scope.ancestors)]
    else:
        opened = [scope, *map(table.namespace_named, table.declared(scope, Kind.USING_NAMESPACE))]
    if target.scope in opened or _USING_ENUM.search(table.view(successor.path).text):
        return []
    return [members[0] for name, members in enum.members.items() if not table.within(scope, [name])]


def in_bases(class_: Symbol, name: str) -> list[Symbol]:
    """What a class inherits under a name, or takes from a base that is not public with a using-declaration."""
    usings = [member for member in class_.members.get(name, ()) if member.kind is Kind.USING]
    if (inherited := class_.inherited(name)) and not any(using.is_private for using in usings):
        return inherited
    sources = ((using, base) for using in usings for base in using.classes_named(qualifier_of(using)))
    return [
        replace(member, decl=structs.replace(member.decl, access=using.decl.access))
        for using, base in sources
        for member in base.members.get(name) or base.inherited(name)
    ]


def names_for_base(derived: Symbol, wanted: Symbol, naming: ParameterMap) -> ParameterMap | None:
    """Gives the parameter map under which the members of the ancestor `wanted` read as the derived class's own."""
    lineage, seen = [(derived, naming)], {id(derived.decl)}
    for class_, names in lineage:
        if class_.decl is wanted.decl:
            return names
        for base in class_.signature.bases:
            instance = instance_named(class_, base.type, names)
            if instance and id(instance[0].decl) not in seen:
                seen.add(id(instance[0].decl))
                lineage.append(instance)
    return None


def may_bring_in_anything(using: Symbol) -> bool:
    """Whether a using-declaration takes its name from a scope that the tree does not show in full."""
    classes = using.classes_named(qualifier_of(using)) if using.parent else []
    lineage = (ancestor for class_ in classes for ancestor in (class_, *class_.ancestors))
    name = using.decl.bare_name
    return not classes or any(
        name in class_.members or not all(class_.classes_named(base.type) for base in class_.signature.bases)
        for class_ in lineage
    )


def under_the_name_of(alias: Symbol, target: Symbol) -> Symbol:
    """Gives the class `target` the name and scope of an alias, as programs that use the alias know it."""
    return replace(
        target, decl=structs.replace(target.decl, name=alias.decl.name), scope=alias.scope, parent=alias.parent
    )
