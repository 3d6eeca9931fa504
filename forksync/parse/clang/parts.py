"""Reads a declaration's parameters, bases and references from its cursor."""

from collections.abc import Callable, Iterable

from msgspec import msgpack

from forksync.api.model.snapshot import Access, BaseSpecifier, ParameterDecl, ParameterKind, Parts, Place
from forksync.cxx.tokens import words
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import Cursor, CursorKind, Type

MAX_TYPE_SIZE = 10_000
"""The most template arguments, at all levels, in a type that is spelt out. A few aliases could exhaust memory."""

_LONG_ALIAS, _MAX_TEXT = 20_000, 400_000
_TEMPLATE_PARAMETERS: dict[int, ParameterKind] = {
    CursorKind.TYPE_PARAMETER: ParameterKind.TYPE,
    CursorKind.VALUE_PARAMETER: ParameterKind.VALUE,
    CursorKind.TEMPLATE_PARAMETER: ParameterKind.TEMPLATE,
}
_REFERENCES = frozenset(
    (CursorKind.TYPE_REFERENCE, CursorKind.TEMPLATE_REFERENCE, CursorKind.NAME_USE, CursorKind.MEMBER_USE)
)
_PARAMETER, _BASE = int(CursorKind.PARAMETER), int(CursorKind.BASE)


class PartsReader:
    def __init__(self, policy: int, path_of: Callable[[int | None], str | None]) -> None:
        self._policy, self._path_of = policy, path_of
        self._spellings: dict[int, str] = {}
        self._long_aliases: dict[str, int] = {}
        self._sizes: dict[int, int] = {}
        self._places: dict[int, Place | None] = {}
        self._functions: dict[tuple[str, str], bytes] = {}

    def of_alias(self, name: str, type_: Type) -> str:
        """Spells an alias's type as `canonical` does, and notes a long one: types that name it are longer still."""
        spelling = self.canonical(type_)
        if len(spelling) > _LONG_ALIAS or (type_.kind and not spelling):
            self._long_aliases[name] = len(spelling) or _MAX_TEXT + 1
        return spelling

    def _names_long_aliases(self, type_: Type) -> bool:
        """Tells from its text whether a type names too many long aliases. libclang hides the parts of `A<B>::type`."""
        names = words(clang.printed_type(type_, self._policy)) if self._long_aliases else []
        return sum(self._long_aliases.get(name, 0) for name in names) > _MAX_TEXT

    def canonical(self, type_: Type) -> str:
        """Spells a type with every alias resolved, or gives an empty string if it is too large."""
        if not type_.kind:
            return ""
        resolved = clang.canonical(type_)
        key = resolved.data[0]
        if key not in self._spellings:
            too_large = self._size(resolved) > MAX_TYPE_SIZE or self._names_long_aliases(type_)
            self._spellings[key] = "" if too_large else clang.printed_type(resolved, self._policy)
        return self._spellings[key]

    def _size(self, root: Type) -> int:
        sizes = self._sizes
        pending: list[tuple[Type, list[Type] | None]] = [(root, None)]
        while pending:
            type_, components = pending.pop()
            if components is not None:
                sizes[type_.data[0]] = 1 + sum([sizes[component.data[0]] for component in components])
            elif type_.data[0] not in sizes:
                components = clang.components(type_)
                pending.append((type_, components))
                pending += [(component, None) for component in components]
        return sizes[root.data[0]]

    def of_function(self, cursor: Cursor, text: str, canonical: str) -> bytes:
        """Encodes a function's `Parts`, cached by text and type, since most of a library's functions repeat."""
        key = text, canonical
        if key not in self._functions or not canonical:
            children, type_ = clang.children(cursor), clang.canonical(clang.type_of(cursor))
            types = clang.parameter_types(type_)
            parts = Parts(
                self._template_parameters(cursor, children),
                self._parameters(cursor, children, types, has_defaults=" = " in text),
                variadic=bool(clang.is_variadic(type_)),
                canonical_result=self.canonical(clang.result_type(type_)),
                canonical_parameters=tuple([self.canonical(parameter) for parameter in types]),
            )
            self._functions[key] = msgpack.encode(parts)
        return self._functions[key]

    def of_other(self, cursor: Cursor, children: list[Cursor]) -> bytes:
        """Encodes the `Parts` of a class, or of any template that is not a function."""
        head = self._template_parameters(cursor, children)
        bases = tuple([self._base(child) for child in children if child.kind == _BASE])
        return msgpack.encode(Parts(head, bases=bases)) if head or bases else b""

    def _base(self, cursor: Cursor) -> BaseSpecifier:
        type_ = clang.printed_type(clang.type_of(cursor), self._policy)
        return BaseSpecifier(type_, Access(clang.access(cursor)), bool(clang.is_virtual_base(cursor)))

    def _template_parameters(self, owner: Cursor, children: list[Cursor]) -> tuple[ParameterDecl, ...]:
        cursors = [child for child in children if child.kind in _TEMPLATE_PARAMETERS]
        if owner.kind in (CursorKind.FUNCTION_TEMPLATE, CursorKind.CLASS_TEMPLATE) and len(cursors) > 1:
            # For a member that is defined outside its class, libclang lists the class's parameters last.
            last_parent = clang.semantic_parent(cursors[-1]).data[0]
            if last_parent != owner.data[0]:
                cursors.sort(key=lambda cursor: clang.semantic_parent(cursor).data[0] == owner.data[0])
        return tuple([self._parameter(cursor, _TEMPLATE_PARAMETERS[cursor.kind], True) for cursor in cursors])

    def _parameters(
        self, function: Cursor, children: list[Cursor], types: list[Type], has_defaults: bool
    ) -> tuple[ParameterDecl, ...]:
        cursors = [child for child in children if child.kind == _PARAMETER]
        if len(cursors) != len(types):  # it returns a pointer to a function, whose parameters are listed too
            cursors = [cursor for cursor in cursors if clang.semantic_parent(cursor).data[0] == function.data[0]]
        if len(cursors) < len(types):  # it is declared through a typedef
            written = (clang.printed_type(t, self._policy) for t in clang.parameter_types(clang.type_of(function)))
            return tuple([ParameterDecl(ParameterKind.VALUE, "", type_, "") for type_ in written])
        return tuple([self._parameter(cursor, ParameterKind.VALUE, has_defaults) for cursor in cursors])

    def _parameter(self, cursor: Cursor, kind: ParameterKind, with_text: bool) -> ParameterDecl:
        type_ = clang.printed_type(clang.type_of(cursor), self._policy) if kind is ParameterKind.VALUE else ""
        text = clang.printed(cursor, self._policy) if with_text else ""
        return ParameterDecl(kind, clang.spelling(cursor), type_, text)

    def references(self, cursor: Cursor) -> tuple[Place, ...]:
        """The declarations of the tree that the names in a type or an initialiser resolve to."""
        named = [clang.referenced(inner) for inner in clang.descendants(cursor) if inner.kind in _REFERENCES]
        if named and cursor.kind in (CursorKind.FIELD, CursorKind.BASE):  # the specialisation that was chosen
            named.append(clang.declaration_of(clang.canonical(clang.type_of(cursor))))
        return self._places_of(named) if named else ()

    def _places_of(self, cursors: Iterable[Cursor]) -> tuple[Place, ...]:
        places = []
        for cursor in cursors:
            key = cursor.data[0]
            if key not in self._places:
                self._places[key] = self._place(cursor)
            if (place := self._places[key]) and place not in places:
                places.append(place)
        return tuple(places)

    def _place(self, cursor: Cursor) -> Place | None:
        """Gives the place of a declaration's definition in the tree. An instantiation has its template's place."""
        definition = clang.definition(cursor)
        file, line, _ = clang.place(clang.location(cursor if definition.kind == CursorKind.NONE else definition))
        path = self._path_of(file)
        return None if path is None else (path, line, clang.spelling(cursor))
