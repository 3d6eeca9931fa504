"""One side of a comparison: a tree's declarations under a profile, with C++ name lookup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.api.model.printed import names_in, plain
from forksync.api.model.signature import Signature, signature_of
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Decl, Diagnostic, Flag, Kind, qualify
from forksync.cxx.brackets import find, outermost
from forksync.cxx.tokens import Tokens, is_name, tokenize_printed
from forksync.cxx.view import TreeView, View
from forksync.lazy import cached_property

Group = Mapping[str, Sequence["Symbol"]]
"""The declarations of one scope, by name."""

_MAX_DEPTH, _NO_BASES, _MAX_ANCESTORS = 8, 2, 200
_FILED_BY_KIND = frozenset((Kind.GUIDE, Kind.USING_NAMESPACE, Kind.ASSERTION, Kind.FRIEND, Kind.INLINE_NAMESPACE))


@dataclass(frozen=True, eq=False)
class Symbol:
    """A declaration in its place."""

    side: "SymbolTable"
    path: str
    decl: Decl
    scope: str
    parent: "Symbol | None" = None

    @property
    def kind(self) -> Kind:
        return self.decl.kind

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.decl)

    @cached_property
    def symbol(self) -> str:
        name, owner = self.decl.name, self.scope.partition("<")[0].rpartition("::")[2]
        owner = self.parent.decl.bare_name if self.parent else owner
        if self.kind in (Kind.USING_NAMESPACE, Kind.FRIEND):
            words = plain(tokenize_printed(self.decl.text), {})
            name = [words[index] for index in outermost(words) if is_name(words[index])][-1]
        return qualify(self.scope, {CONSTRUCTOR: owner, DESTRUCTOR: "~" + owner}.get(name, name))

    @property
    def namespace(self) -> str:
        return self.parent.namespace if self.parent else self.scope

    @property
    def source(self) -> str:
        """Its text as the profile sees it."""
        return self.side.view(self.path).text[self.decl.start : self.decl.end]

    @property
    def written(self) -> str:
        """Its text with every branch."""
        return self.side.view(self.path).header.code[self.decl.start : self.decl.end]

    @property
    def lines(self) -> tuple[int, int]:
        if not self.decl.end:
            return self.decl.line, self.decl.line
        first = self.side.view(self.path).header.line_of(self.decl.start)
        return first, first + self.written.count("\n")

    @property
    def is_private(self) -> bool:
        # A private virtual function can be overridden, which makes it API.
        return self.decl.access == Access.PRIVATE and not self.decl.has(Flag.VIRTUAL)

    @property
    def is_internal(self) -> bool:
        if self.parent:
            return self.is_private or self.parent.is_internal
        return self.is_private or self.side.is_internal(self.scope)

    @cached_property
    def members(self) -> Group:
        """A class's or an enum's own, with what is defined outside its body."""
        found: dict[str, list[Symbol]] = {}
        for name, decl in _hoisted(self.decl.members):
            found.setdefault(name, []).append(Symbol(self.side, self.path, decl, self.symbol, self))
        for name, outside in self.side.scopes.get(self.symbol, {}).items() if self.decl.has(Flag.DEFINITION) else ():
            found.setdefault(name, []).extend(
                Symbol(self.side, path, decl, self.symbol, self) for path, decl in outside
            )
        return found

    @cached_property
    def bases(self) -> list["Symbol"]:
        """The classes of the tree that this one may derive from publicly: every specialisation of each base."""
        public = (base for base in self.signature.bases if base.access == "public")
        found = (one for base in public for one in self.classes_named(base.type) if one.decl is not self.decl)
        return list(dict.fromkeys(found))

    def classes_named(self, type_: Tokens, depth: int = 0) -> list["Symbol"]:
        type_ = plain(type_, {})
        span = next(names_in(type_), None)
        if span is None or depth > _MAX_DEPTH or find(type_[span[1] :], "::", "*", "&") is not None:
            return []
        # Looking a base up in the bases of the classes around would go in circles.
        found = self.side.lookup(type_[span[0] : span[1]], self.parent or self.scope, max(depth, _NO_BASES))
        classes = [one for one in found if one.kind is Kind.CLASS and one.decl.has(Flag.DEFINITION)]
        aliases = (one for one in found if one.kind is Kind.ALIAS)
        return classes or [target for one in aliases for target in one.classes_named(one.signature.type, depth + 1)]

    @cached_property
    def ancestors(self) -> list["Symbol"]:
        """Nearest first."""
        found, seen = [self], {self.decl.bare_name}
        for one in found:
            if len(found) > _MAX_ANCESTORS:
                break
            fresh = [base for base in one.bases if one is self or base.decl.bare_name not in seen]
            found += fresh
            seen |= {base.decl.bare_name for base in fresh}
        return found[1:]

    def inherited(self, name: str) -> list["Symbol"]:
        """What the nearest public base that has this name offers under it."""
        owners = [base for base in self.ancestors if name in base.members]
        return [one for base in owners if base.decl.bare_name == owners[0].decl.bare_name for one in base.members[name]]


class SymbolTable:
    def __init__(
        self,
        tree: TreeView,
        decls: Mapping[str, tuple[Decl, ...]],
        views: Mapping[str, View],
        errors: Sequence[Diagnostic],
        internal_namespaces: Iterable[str],
    ) -> None:
        """`views` has the text that the offsets in `decls` refer to."""
        self.tree, self.decls, self._views, self._internal = tree, decls, views, frozenset(internal_namespaces)
        self.diagnostics = errors
        self.errors: dict[str, list[Diagnostic]] = {}
        for error in errors:
            self.errors.setdefault(error.path, []).append(error)
        self._entries: dict[tuple[str, str], list[Symbol]] = {}
        self._lookups: dict[tuple[Tokens, Symbol | str, int], list[Symbol]] = {}

    def view(self, path: str) -> View:
        return self._views[path]

    def is_internal(self, scope: str) -> bool:
        return not self._internal.isdisjoint(scope.split("::"))

    @cached_property
    def scopes(self) -> dict[str, dict[str, list[tuple[str, Decl]]]]:
        found: dict[str, dict[str, list[tuple[str, Decl]]]] = {}
        for path in sorted(self.decls):
            for name, decl in _hoisted(self.decls[path]):
                found.setdefault(decl.scope, {}).setdefault(name, []).append((path, decl))
        return found

    @cached_property
    def homes(self) -> dict[str, list[str]]:
        """For each name, the namespaces that declare it."""
        found: dict[str, list[str]] = {}
        for scope, names in self.scopes.items():
            for name, decls in names.items():
                if not decls[0][1].has(Flag.OUT_OF_LINE):
                    found.setdefault(name, []).append(scope)
        return found

    @cached_property
    def owners(self) -> frozenset[str]:
        """The classes that have a member defined outside their body, with the classes around them."""
        outside = (
            scope for scope, names in self.scopes.items() if next(iter(names.values()))[0][1].has(Flag.OUT_OF_LINE)
        )
        parts = [scope.split("::") for scope in outside]
        return frozenset("::".join(names[:length]) for names in parts for length in range(1, len(names) + 1))

    @cached_property
    def namespaces(self) -> frozenset[str]:
        parts = [scope.split("::") for scope in {scope for scopes in self.homes.values() for scope in scopes}]
        return frozenset("::".join(names[:length]) for names in parts for length in range(1, len(names) + 1))

    def declared(self, scope: str, name: str) -> list[Symbol]:
        if (scope, name) not in self._entries:
            found = self.scopes.get(scope, {}).get(name, ())
            self._entries.setdefault((scope, name), [Symbol(self, path, decl, scope) for path, decl in found])
        return self._entries[scope, name]

    def names_of(self, path: str) -> Iterator[tuple[str, str]]:
        """The scope and name of each outermost declaration that this header has a part in."""
        for outer in self.decls.get(path, ()):
            if not outer.has(Flag.OUT_OF_LINE):
                yield from ((outer.scope, name) for name, _ in _hoisted((outer,)))
                continue
            parts = outer.scope.partition("<")[0].split("::")
            owners = (("::".join(parts[:length]), parts[length]) for length in range(len(parts)))
            yield from (owner for owner in owners if self.declared(*owner) and owner[0] in self.homes.get(owner[1], ()))

    def lookup(self, name: Tokens, start: Symbol | str, depth: int = 0) -> list[Symbol]:
        """What a name such as `a::b` means, seen from inside a class or a namespace."""
        key = name, start, depth
        if key not in self._lookups:
            self._lookups[key] = self._lookup(name, start, depth)
        return self._lookups[key]

    def _lookup(self, name: Tokens, start: Symbol | str, depth: int) -> list[Symbol]:
        parts = [token for token in name if token != "::"]
        place = "" if name[0] == "::" else start
        while depth < _MAX_DEPTH:
            if found := self.within(place, parts, depth):
                return found
            if place == "":
                break
            place = (place.parent or place.scope) if isinstance(place, Symbol) else place.rpartition("::")[0]
        return []

    def within(self, place: Symbol | str, parts: Sequence[str], depth: int = 0) -> list[Symbol]:
        """Qualified lookup. Using-declarations give way to what they name."""
        if depth >= _MAX_DEPTH:
            return []
        if isinstance(place, Symbol):
            found = list(place.members.get(parts[0]) or (place.inherited(parts[0]) if depth < _NO_BASES else ()))
        elif len(parts) > 1 and qualify(place, parts[0]) in self.namespaces:
            return self.within(qualify(place, parts[0]), parts[1:], depth)
        else:
            found = self.declared(place, parts[0])
            if not found:
                opened = (self.namespace_named(one) for one in self.declared(place, Kind.USING_NAMESPACE))
                return [one for inner in opened if inner for one in self.within(inner, parts, depth + 3)]
        if any(one.decl.kind is Kind.USING for one in found[:8]):
            found = [target for one in found for target in self.through(one, depth)]
        for one in found if len(parts) > 1 else ():
            if one.kind is Kind.NAMESPACE_ALIAS:
                return self.within(self.namespace_named(one), parts[1:], depth + 1)
            if one.kind is Kind.ALIAS and "<" not in one.signature.type and one.signature.head is None:
                targets = one.classes_named(one.signature.type, depth + 1)
                one = next((target for target in targets if target.signature.head is None), one)
            if one.decl.members and one.signature.head is None:
                return self.within(one, parts[1:], depth + 1)
        return found if len(parts) == 1 else []

    def namespace_named(self, entry: Symbol) -> str:
        """The target of a using-directive or a namespace alias."""
        target, scope = "".join(entry.signature.type), entry.scope
        while qualify(scope, target) not in self.namespaces and scope:
            scope = scope.rpartition("::")[0]
        return qualify(scope, target).removeprefix("::")

    def through(self, entry: Symbol, depth: int = 0) -> list[Symbol]:
        """What a using-declaration names, if the tree declares it; any other entry itself."""
        if entry.kind is not Kind.USING or "<" in entry.signature.type:
            return [entry]
        return self.lookup(entry.signature.type, entry.parent or entry.scope, depth + 2) or [entry]


def main_of(entries: Sequence[Symbol]) -> Symbol:
    """The definition among redeclarations; the primary template among its specialisations."""
    primary = [one for one in entries if not one.decl.has(Flag.SPECIALISATION)] or entries
    valued = (one for one in primary if one.kind is Kind.VARIABLE and one.signature.value)
    return next(valued, None) or next((one for one in primary if one.decl.has(Flag.DEFINITION)), primary[0])


def _hoisted(decls: Sequence[Decl]) -> Iterator[tuple[str, Decl]]:
    """Declarations under the names that lookup finds them by. Unnamed enums and unions lend their members."""
    for decl in decls:
        if decl.name or decl.kind not in (Kind.ENUM, Kind.CLASS):
            if decl.kind not in _FILED_BY_KIND:
                yield decl.bare_name, decl
            else:
                yield f"{decl.kind} {decl.name}" if decl.kind is Kind.GUIDE else decl.kind, decl
        else:
            members = enumerators(decl) if decl.kind is Kind.ENUM else decl.members
            access = decl.access
            yield from _hoisted([replace(one, access=max(access, one.access), scope=decl.scope) for one in members])


def enumerators(enum: Decl) -> list[Decl]:
    """With each implicit value written out. In a template clang gives none, so plain numbers are counted here."""
    found: list[Decl] = []
    for one in enum.members:
        written, previous = one.text.partition(" = ")[2], found[-1].value if found else "-1"
        value = one.value or (
            written if written.isdigit() else str(int(previous) + 1) if previous and not written else ""
        )
        text = one.text if written else f"{one.name} = {value or found[-1].name + ' + 1'}"
        found.append(replace(one, text=text, value=value))
    return found
