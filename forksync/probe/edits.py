"""Finds the declarations that are not identical in two trees, and the declarations that depend on them."""

import functools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from forksync.api.model.change import Change, Effect, head_text
from forksync.api.model.printed import names_in
from forksync.api.model.snapshot import CONSTRUCTOR, Decl, Flag, Kind, Spot
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.diff import diff, part
from forksync.cxx.tokens import Tokens, mentions, tokenize
from forksync.lazy import cached_property
from forksync.probe.instances.samples import is_large
from forksync.probe.trees import TreePair

Name = tuple[str, str]
"""A namespace, and a name in it."""

_UNNAMED = (Kind.ASSERTION, Kind.FRIEND, Kind.USING_NAMESPACE, Kind.INLINE_NAMESPACE, Kind.NAMESPACE_ALIAS)
_SPACES = frozenset(("__host__", "__device__", "__global__", "__shared__", "__forceinline__", "inline"))
_USERS_NEARBY, _USERS_ELSEWHERE, _STEPS = 10, 3, 4


@dataclass(eq=False)
class EditedName:
    """The outermost declarations of one name that differ between the trees or, in a dependent, use what differs."""

    name: Name
    old: list[Symbol] = field(default_factory=list)
    new: list[Symbol] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    members: set[str] = field(default_factory=set)
    """The names of the members that differ, or that use what differs."""
    inert: list[Change] = field(default_factory=list)
    """The changes in `changes` that no probe asks about."""
    is_one_of_many: bool = False
    """Set when there are so many edits that each gets fewer instances."""
    wants_proof: bool = False
    """Set to also ask about what the declarations already show for certain, in order to find a witness."""
    cause: "EditedName | None" = None
    """Set only for a dependent: the first edit among whose users it was found."""
    dependents: list["EditedName"] = field(default_factory=list)

    @property
    def is_internal(self) -> bool:
        return (self.old or self.new)[0].is_internal

    @property
    def adds_a_conversion(self) -> bool:
        """Whether the edit adds an implicit conversion, which may send calls of any function to other overloads."""
        added = (change.new for change in self.changes if change.new and change.effect is Effect.ADDED)
        implicit = (s for s in added if s.kind is Kind.FUNCTION and s.signature.explicit == ("false",))
        return any(s.decl.name == CONSTRUCTOR or s.decl.name.startswith("operator ") for s in implicit)

    @cached_property
    def tokens(self) -> tuple[Tokens, Tokens]:
        before, after = (tokenize(" ".join(symbol.source for symbol in side)) for side in (self.old, self.new))
        return before, after

    def uses(self, names: Collection[Name]) -> bool:
        """Tells whether the old declarations use one of these names, either as a symbol or as a macro."""
        words = {word for _, word in names}
        for symbol in self.old:
            tokens, start = tokenize(symbol.source), symbol if symbol.kind is Kind.CLASS else symbol.scope
            if not words.isdisjoint(tokens):
                for first, end in names_in(tokens):
                    for at in (at for at in range(first, end) if tokens[at] in words):
                        found = symbol.table.lookup(tokens[first : at + 1], start)
                        is_macro = tokens[at] in symbol.table.tree.macros and ("", tokens[at]) in names
                        if is_macro or any((target.scope, target.decl.bare_name) in names for target in found[:8]):
                            return True
        return False


class EditFinder:
    def __init__(self, trees: TreePair) -> None:
        self._old, self._new = trees.old, trees.new
        self._wrappers, self._annotations = trees.wrappers, _SPACES.union(trees.config.api.annotations)
        self._text = functools.cache(self._without_bodies)
        self._edits: dict[Name, EditedName] = {}

    def edits(self, paths: Collection[str], changes: Sequence[Change]) -> list[EditedName]:
        """Lists the edits in the differing headers `paths`. A moved declaration counts, as order affects lookup."""
        for path in paths:
            if path in self._old.decls and path in self._new.decls and path in self._new.tree.views:
                self._add_header(path)
        for change in changes:
            self._add_change(change)
        closed = {change.old.scope for change in changes if change.old and change.rule == "namespace_inline_lost"}
        edits = [edit for edit in self._edits.values() if not any(map(_has_errors, (*edit.old, *edit.new)))]
        edits = [edit for edit in edits if edit.changes or edit.new or edit.name[0] not in closed]
        for edit in edits:
            before, after = ({self._spelling(m) for m in descendants(side)} for side in (edit.old, edit.new))
            edit.members |= {name for name, _ in before ^ after}
        return sorted(edits, key=lambda edit: edit.name)

    def add_dependents(self, edit: EditedName) -> None:
        """Adds the edit's public users to `edit.dependents`, following users of users until there are enough."""
        seen, used = {edit.name}, [edit]
        for _ in range(_STEPS):
            users = [user for source in used for user in self._users(source, edit) if user.name not in seen]
            used = list({user.name: user for user in users}.values())
            seen |= {user.name for user in used}
            edit.dependents += [user for user in used if not user.is_internal]
            if len(edit.dependents) >= _USERS_ELSEWHERE:
                break
        del edit.dependents[_USERS_NEARBY + _USERS_ELSEWHERE :]

    def _spelling(self, symbol: Symbol) -> tuple[str, object]:
        return symbol.decl.bare_name, (self._text(symbol), symbol.decl.access)

    def _without_bodies(self, symbol: Symbol) -> str:
        """Gives the symbol's source without function bodies and annotations, which get changes of their own."""
        source, start = symbol.source, symbol.decl.start
        functions = (s for s in (symbol, *descendants([symbol])) if s.kind is Kind.FUNCTION and s.path == symbol.path)
        for function in sorted(functions, key=lambda function: -function.decl.start):
            if function.source.endswith("}") and start <= function.decl.start:
                body = function.decl.start + len(head_text(function))
                source = f"{source[: body - start]}{{}}{source[function.decl.end - start :]}"
        return " ".join(token for token in tokenize(self._wrappers.map_back(source)) if token not in self._annotations)

    def _add_header(self, path: str) -> None:
        old, new = (_outermost(table, path) for table in (self._old, self._new))
        same = {symbol.source for symbol in old} & {symbol.source for symbol in new}
        before, after = (
            [f"{s.scope} {s.source if s.source in same else self._text(s)}" for s in side] for side in (old, new)
        )
        if before != after:
            for was, now in diff(before, after):
                for symbol in (*part(old, was), *part(new, now)):
                    self._add(symbol)

    def _add_change(self, change: Change) -> None:
        """Files a change under its declaration's edit. Additions in a new header count only if they are overloads."""
        if change.effect in (Effect.BUILD, Effect.LINT):
            return
        if change.rule == "declaration_added" and change.path not in self._old.decls:
            return
        symbols = [symbol for symbol in (change.old, change.new) if symbol]
        edits = [self._add(symbol.outermost) for symbol in symbols]
        if edits and edits[0]:
            edits[0].changes.append(change)
            edits[0].members |= {symbol.decl.bare_name for symbol in symbols if symbol.parent}

    def _add(self, symbol: Symbol) -> EditedName | None:
        member = ""
        if symbol.decl.has(Flag.OUT_OF_LINE):
            member, symbol = symbol.decl.bare_name, _owner(symbol) or symbol
        if symbol.kind in _UNNAMED or symbol.decl.has(Flag.OUT_OF_LINE):
            return None
        name = symbol.scope, symbol.decl.bare_name or f"{symbol.path} unnamed"
        edit = self._edits.setdefault(name, EditedName(name))
        side = edit.old if symbol.table is self._old else edit.new
        if not any(known.decl is symbol.decl for known in side):
            side.append(symbol)
        edit.members |= {member} - {""}
        return edit

    def _users(self, used: EditedName, cause: EditedName) -> Iterator[EditedName]:
        """Yields the users of `used`, nearest header first. An operator's users cannot be found by its name."""
        yield from self._mentioning(used, cause)
        before, after = ({base.symbol for class_ in side for base in class_.ancestors} for side in (used.old, used.new))
        # What tests for a base now takes the class, or no longer does, without ever naming it.
        for base in (base for class_ in (*used.old, *used.new) for base in class_.ancestors):
            known = self._old.declared(base.scope, base.decl.bare_name)
            if used is cause and used.old and base.symbol in before ^ after and known:
                yield from self._mentioning(EditedName((base.scope, base.decl.bare_name), known), cause)

    def _mentioning(self, used: EditedName, cause: EditedName) -> Iterator[EditedName]:
        first, name = (used.old or used.new)[0], used.name[1]
        if not name.isidentifier() or first.path not in self._old.tree.views:
            return
        count, holders = 0, self._old.decls.keys() & self._old.names.holders(name)
        for path in filter(holders.__contains__, self._old.tree.includers(first.path)):
            for symbol in _outermost(self._old, path):
                if count >= (_USERS_NEARBY if path == first.path else _USERS_ELSEWHERE):
                    return
                if symbol.decl.bare_name != name and _may_use(symbol, used) and _is_affordable(symbol):
                    count += 1
                    yield self._dependent(symbol, name, cause)

    def _dependent(self, symbol: Symbol, used: str, cause: EditedName) -> EditedName:
        name = symbol.scope, symbol.decl.bare_name
        user = self._edits.setdefault(name, EditedName(name, cause=cause))
        if user.cause:
            if not any(known.decl is symbol.decl for known in user.old):
                user.old.append(symbol)
            user.members |= {m.decl.bare_name for m in descendants([symbol]) if mentions(m.source, used)}
        return user


def _may_use(user: Symbol, used: EditedName) -> bool:
    """Tells whether `user` mentions the edited name and may mean it, by lookup or through a call's arguments."""
    scope, name = used.name
    if (
        user.kind in _UNNAMED
        or user.decl.has(Flag.OUT_OF_LINE)
        or not user.decl.name
        or not mentions(user.source, name)
    ):
        return False
    found = user.lookup((name,))
    may_be_hidden = not used.old and f"{user.scope}::".startswith(f"{scope}::")
    return (
        may_be_hidden
        or not found
        or found[0].kind is Kind.FUNCTION
        or found[0].scope == scope
        or "::" + name in user.source
    )


def _outermost(table: SymbolTable, path: str) -> list[Symbol]:
    return [Symbol(table, decl.path or path, decl, decl.scope) for decl in table.decls[path]]


def _owner(member: Symbol) -> Symbol | None:
    """The class of a member that is defined outside it."""
    parts, table = member.scope.partition("<")[0].split("::"), member.table
    classes = (s for at in range(len(parts)) for s in table.declared("::".join(parts[:at]), parts[at]))
    defined = [s for s in classes if s.kind is Kind.CLASS and s.decl.has(Flag.DEFINITION)]
    return max(defined, key=lambda class_: (member.scope.startswith(class_.symbol), len(class_.symbol)), default=None)


def _is_affordable(user: Symbol) -> bool:
    return not is_large(user) and not _has_errors(user)


def is_worked_out(function: Symbol) -> bool:
    """Tells whether the function is constexpr or returns `auto`, so that the compiler takes a result from its body."""
    return "constexpr" in function.signature.specifiers or "auto" in function.signature.type


def _has_errors(symbol: Symbol) -> bool:
    first, last = symbol.lines
    return any(first <= error.line <= last for error in symbol.table.errors.get(symbol.path, ()))


def descendants(symbols: Sequence[Symbol]) -> Iterator[Symbol]:
    """Yields the members of these symbols, at any depth."""
    pending = list(symbols)
    while pending:
        owner = pending.pop()
        members = list(map(owner.member, owner.decl.members))
        yield from members
        pending += members


def symbol_at(table: SymbolTable, spot: Spot | None) -> Symbol | None:
    """The innermost declaration around a place."""
    if spot is None or spot[0] not in table.decls:
        return None
    (path, offset), symbol = spot, None
    candidates: Sequence[Decl] = table.decls[path]
    while decl := next((d for d in candidates if d.start <= offset < d.end and not d.path), None):
        symbol, candidates = symbol.member(decl) if symbol else Symbol(table, path, decl, decl.scope), decl.members
    return symbol
