"""A tree's declarations under one profile, with C++ name lookup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.printed import names_in, plain
from forksync.api.model.signature import Signature, signature_of
from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Decl, Flag, Kind, Place, qualify
from forksync.cxx.brackets import find, outermost
from forksync.cxx.tokens import Tokens, is_name, mentions, tokenize_printed
from forksync.cxx.uses import NameIndex
from forksync.cxx.view import TreeView, View
from forksync.lazy import cached_property

Group = Mapping[str, Sequence["Symbol"]]
"""The declarations of one scope, by name."""

# Lookup counts its steps through aliases and usings, which may go in circles. Only the first steps search bases.
_MAX_DEPTH, _NO_BASES = 8, 2
_MAX_ANCESTORS = 200
_FILED_BY_KIND = frozenset((Kind.GUIDE, Kind.USING_NAMESPACE, Kind.ASSERTION, Kind.FRIEND, Kind.INLINE_NAMESPACE))


@dataclass(frozen=True, eq=False)
class Symbol:
    """A declaration together with its header, its scope and its enclosing class."""

    table: "SymbolTable"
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
    def place(self) -> Place:
        return self.path, self.decl.line, self.decl.bare_name

    @property
    def namespace(self) -> str:
        return self.parent.namespace if self.parent else self.scope

    @property
    def source(self) -> str:
        """The declaration's text without the `#if` branches that the profile skips."""
        return self.table.view(self.path).text[self.decl.start : self.decl.end]

    @property
    def written(self) -> str:
        """The declaration's text with every `#if` branch."""
        return self.table.view(self.path).header.code[self.decl.start : self.decl.end]

    @property
    def fragments(self) -> list[str]:
        """The files of the tree that are included inside the declaration, directly or not."""
        header, tree = self.table.view(self.path).header, self.table.tree
        if header.code.find("#", self.decl.start, self.decl.end) < 0:
            return []
        includes = (d for d in self.table.view(self.path).directives if self.decl.start <= d.start < self.decl.end)
        targets = filter(None, (tree.resolve(self.path, directive) for directive in includes))
        return [path for path in tree.routes(targets) if path in tree.views]

    @property
    def fragment_texts(self) -> list[str]:
        return [self.table.tree.views[path].text for path in self.fragments]

    @property
    def lines(self) -> tuple[int, int]:
        if not self.decl.end:
            return self.decl.line, self.decl.line
        first = self.table.view(self.path).header.line_of(self.decl.start)
        return first, first + self.written.count("\n")

    @property
    def is_private(self) -> bool:
        # A private virtual function can be overridden, which makes it API.
        return self.decl.access == Access.PRIVATE and not self.decl.has(Flag.VIRTUAL)

    @property
    def is_internal(self) -> bool:
        if self.parent:
            return self.is_private or self.parent.is_internal
        return self.is_private or self.table.is_internal(self.scope)

    @property
    def is_templated(self) -> bool:
        """Whether the declaration is a template, or lies in one."""
        return bool(self.signature.head) or (self.parent is not None and self.parent.is_templated)

    @property
    def outermost(self) -> "Symbol":
        return self.parent.outermost if self.parent else self

    @property
    def is_pure_virtual(self) -> bool:
        return self.kind is Kind.FUNCTION and self.signature.value == ("0",)

    def lookup(self, name: Tokens, depth: int = 0) -> list["Symbol"]:
        """Looks a name up from the scope in which this symbol is declared."""
        return self.table.lookup(name, self.parent or self.scope, depth)

    def mentioning(self, name: str) -> Iterator["Symbol"]:
        """Yield this declaration and its members, at any depth, if they have `name` outside a function's body."""
        if mentions(self.decl.text, name):
            yield self
        for decl in self.decl.members:
            if _may_mention(decl, name):
                yield from self.member(decl).mentioning(name)

    def member(self, decl: Decl) -> "Symbol":
        """Makes the symbol for a declaration in the body of this class or enum."""
        return Symbol(self.table, decl.path or self.path, decl, self.symbol, self)

    @cached_property
    def members(self) -> Group:
        """The members that a class or an enum declares itself, with those defined outside its body."""
        members: dict[str, list[Symbol]] = {}
        for name, decl in _hoisted(enumerators(self.decl) if self.kind is Kind.ENUM else self.decl.members):
            members.setdefault(name, []).append(self.member(decl))
        if self.decl.has(Flag.DEFINITION):
            for name, outside in self.table.scopes.get(self.symbol, {}).items():
                symbols = (Symbol(self.table, path, decl, self.symbol, self) for path, decl in outside)
                members.setdefault(name, []).extend(symbols)
        return members

    @cached_property
    def bases(self) -> list["Symbol"]:
        """The classes of the tree that this one may derive from publicly: every specialisation of each base."""
        public = (base for base in self.signature.bases if base.access is Access.PUBLIC)
        classes = (class_ for base in public for class_ in self.classes_named(base.type))
        return list(dict.fromkeys(class_ for class_ in classes if class_.decl is not self.decl))

    def classes_named(self, type_: Tokens, depth: int = 0) -> list["Symbol"]:
        """The definitions of the class that a type names here, through any aliases."""
        type_ = plain(type_, {})
        span = next(names_in(type_), None)
        if span is None or depth > _MAX_DEPTH or find(type_[span[1] :], "::", "*", "&") is not None:
            return []
        # Looking a base up in the bases of the classes around would go in circles.
        named = self.lookup(type_[span[0] : span[1]], max(depth, _NO_BASES))
        classes = [symbol for symbol in named if symbol.kind is Kind.CLASS and symbol.decl.has(Flag.DEFINITION)]
        aliases = (symbol for symbol in named if symbol.kind is Kind.ALIAS)
        return classes or [
            class_ for alias in aliases for class_ in alias.classes_named(alias.signature.type, depth + 1)
        ]

    @cached_property
    def ancestors(self) -> list["Symbol"]:
        """The public base classes, direct and indirect, with the nearest first."""
        lineage, seen = [self], {self.decl.bare_name}
        for class_ in lineage:
            if len(lineage) > _MAX_ANCESTORS:
                break
            bases = [base for base in class_.bases if class_ is self or base.decl.bare_name not in seen]
            lineage += bases
            seen |= {base.decl.bare_name for base in bases}
        return lineage[1:]

    def inherited(self, name: str) -> list["Symbol"]:
        """What the nearest public base that has this name offers under it."""
        owners = [base for base in self.ancestors if name in base.members]
        nearest = (base for base in owners if base.decl.bare_name == owners[0].decl.bare_name)
        return [member for base in nearest for member in base.members[name]]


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
        self._declared: dict[tuple[str, str], list[Symbol]] = {}
        self._lookups: dict[tuple[Tokens, Symbol | str, int], list[Symbol]] = {}

    def view(self, path: str) -> View:
        return self._views[path]

    def is_internal(self, scope: str) -> bool:
        return not self._internal.isdisjoint(scope.split("::"))

    @cached_property
    def scopes(self) -> dict[str, dict[str, list[tuple[str, Decl]]]]:
        """The declarations outside any class body, each with its header, by scope and name."""
        scopes: dict[str, dict[str, list[tuple[str, Decl]]]] = {}
        for path in sorted(self.decls):
            for name, decl in _hoisted(self.decls[path]):
                scopes.setdefault(decl.scope, {}).setdefault(name, []).append((decl.path or path, decl))
        return scopes

    @cached_property
    def homes(self) -> dict[str, list[str]]:
        """For each name, the namespaces that declare it."""
        homes: dict[str, list[str]] = {}
        for scope, names in self.scopes.items():
            for name, decls in names.items():
                if not decls[0][1].has(Flag.OUT_OF_LINE):
                    homes.setdefault(name, []).append(scope)
        return homes

    @cached_property
    def owners(self) -> frozenset[str]:
        """The classes that have a member defined outside their body, with the classes around them."""
        firsts = (next(iter(names.values()))[0][1] for names in self.scopes.values())
        return _with_outer_scopes(decl.scope for decl in firsts if decl.has(Flag.OUT_OF_LINE))

    @cached_property
    def namespaces(self) -> frozenset[str]:
        return _with_outer_scopes({scope for scopes in self.homes.values() for scope in scopes})

    @cached_property
    def unscoped_enumerators(self) -> frozenset[str]:
        """The names of unscoped enumerators. Programs may write them without their enum, where `lookup` misses them."""
        names: set[str] = set()
        pending = [decl for decls in self.decls.values() for decl in decls if decl.members]
        while pending:
            decl = pending.pop()
            if decl.kind is not Kind.ENUM:
                pending += [member for member in decl.members if member.members]
            elif is_unscoped_enum(decl):
                names.update(member.name for member in decl.members)
        return frozenset(names)

    def declared(self, scope: str, name: str) -> list[Symbol]:
        """The declarations of a name in this very namespace."""
        if (scope, name) not in self._declared:
            decls = self.scopes.get(scope, {}).get(name, ())
            self._declared.setdefault((scope, name), [Symbol(self, path, decl, scope) for path, decl in decls])
        return self._declared[scope, name]

    @cached_property
    def names(self) -> NameIndex[str]:
        """Which of the parsed headers have a name, in any branch."""
        return NameIndex({path: view.header.code for path, view in sorted(self.tree.views.items())})

    def mentioning(self, name: str) -> Iterator[Symbol]:
        """Yield the declarations, at any depth, that have `name` outside a function's body."""
        for path in filter(self.decls.__contains__, self.names.holders(name)):
            for decl in self.decls[path]:
                if _may_mention(decl, name):
                    yield from Symbol(self, path, decl, decl.scope).mentioning(name)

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
        scope = "" if name[0] == "::" else start
        while not (symbols := self.within(scope, parts, depth)) and scope != "":
            scope = (scope.parent or scope.scope) if isinstance(scope, Symbol) else scope.rpartition("::")[0]
        return symbols

    def within(self, scope: Symbol | str, parts: Sequence[str], depth: int = 0) -> list[Symbol]:
        """Does qualified lookup in one scope. Using-declarations are replaced by what they name."""
        if depth >= _MAX_DEPTH:
            return []
        first, *rest = parts
        if isinstance(scope, Symbol):
            symbols = list(scope.members.get(first) or (scope.inherited(first) if depth < _NO_BASES else ()))
        elif rest and qualify(scope, first) in self.namespaces:
            return self.within(qualify(scope, first), rest, depth)
        elif not (symbols := self.declared(scope, first)):
            opened = filter(None, map(self.namespace_named, self.declared(scope, Kind.USING_NAMESPACE)))
            return [symbol for namespace in opened for symbol in self.within(namespace, parts, depth + 3)]
        if any(symbol.decl.kind is Kind.USING for symbol in symbols[:8]):
            symbols = [target for symbol in symbols for target in self.through(symbol, depth)]
        return self._within_one_of(symbols, rest, depth) if rest else symbols

    def _within_one_of(self, scopes: Sequence[Symbol], parts: Sequence[str], depth: int) -> list[Symbol]:
        """Looks a name up in the first of these scopes that is no template: a template's members need an instance."""
        for scope in scopes:
            if scope.kind is Kind.NAMESPACE_ALIAS:
                return self.within(self.namespace_named(scope), parts, depth + 1)
            if scope.kind is Kind.ALIAS and "<" not in scope.signature.type and scope.signature.head is None:
                targets = scope.classes_named(scope.signature.type, depth + 1)
                scope = next((target for target in targets if target.signature.head is None), scope)
            if scope.decl.members and scope.signature.head is None:
                return self.within(scope, parts, depth + 1)
        return []

    def namespace_named(self, link: Symbol) -> str:
        """The target of a using-directive or a namespace alias."""
        target, scope = "".join(link.signature.type), link.scope
        while qualify(scope, target) not in self.namespaces and scope:
            scope = scope.rpartition("::")[0]
        return qualify(scope, target).removeprefix("::")

    def through(self, symbol: Symbol, depth: int = 0) -> list[Symbol]:
        """Gives what a using-declaration names if the tree declares that, and otherwise the symbol itself."""
        if symbol.kind is not Kind.USING or "<" in symbol.signature.type:
            return [symbol]
        return symbol.lookup(symbol.signature.type, depth + 2) or [symbol]


def _may_mention(decl: Decl, name: str) -> bool:
    """A quick test that spares most declarations a `Symbol`."""
    return name in decl.text or bool(decl.members)


def _with_outer_scopes(scopes: Iterable[str]) -> frozenset[str]:
    paths = [scope.split("::") for scope in scopes]
    return frozenset("::".join(names[:length]) for names in paths for length in range(1, len(names) + 1))


def main_of(symbols: Sequence[Symbol]) -> Symbol:
    """Picks the main declaration: the definition among redeclarations, the primary template among specialisations."""
    primary = [symbol for symbol in symbols if not symbol.decl.has(Flag.SPECIALISATION)] or symbols
    initialised = (symbol for symbol in primary if symbol.kind is Kind.VARIABLE and symbol.signature.value)
    defined = (symbol for symbol in primary if symbol.decl.has(Flag.DEFINITION))
    return next(initialised, None) or next(defined, primary[0])


def _hoisted(decls: Sequence[Decl]) -> Iterator[tuple[str, Decl]]:
    """Yields declarations under the names that lookup finds them by. Unnamed enums and unions yield their members."""
    for decl in decls:
        if decl.kind in _FILED_BY_KIND:
            yield f"{decl.kind} {decl.name}" if decl.kind is Kind.GUIDE else decl.kind, decl
        elif decl.name or decl.kind not in (Kind.ENUM, Kind.CLASS):
            yield decl.bare_name, decl
        else:
            members = enumerators(decl) if decl.kind is Kind.ENUM else decl.members
            lent = [replace(member, access=max(decl.access, member.access), scope=decl.scope) for member in members]
            yield from _hoisted(lent)


def is_unscoped_enum(decl: Decl) -> bool:
    return decl.kind is Kind.ENUM and signature_of(decl).specifiers == {"enum"}


def enumerators(enum: Decl) -> list[Decl]:
    """Lists an enum's enumerators with implicit values written out. In a template clang gives none, so this counts."""
    numbered: list[Decl] = []
    for decl in enum.members:
        written, previous = decl.text.partition(" = ")[2], numbered[-1].value if numbered else "-1"
        counted = written if written.isdigit() else str(int(previous) + 1) if previous and not written else ""
        value = decl.value or counted
        text = decl.text if written else f"{decl.name} = {value or numbered[-1].name + ' + 1'}"
        numbered.append(replace(decl, text=text, value=value))
    return numbered
