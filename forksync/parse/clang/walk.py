"""Turns a translation unit's cursors into declarations."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Access, Decl, Flag, Kind, Place, qualify
from forksync.cxx.brackets import partner
from forksync.cxx.tokens import scan
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import Cursor, CursorKind
from forksync.parse.clang.parts import PartsReader

_CLASS_TEMPLATES = frozenset((CursorKind.CLASS_TEMPLATE, CursorKind.PARTIAL_SPECIALISATION))
_CLASSES = frozenset((CursorKind.STRUCT, CursorKind.UNION, CursorKind.CLASS, *_CLASS_TEMPLATES))
_KINDS: dict[int, Kind] = {
    **dict.fromkeys(_CLASSES, Kind.CLASS),
    **dict.fromkeys((*clang.PLAIN_FUNCTIONS, CursorKind.FUNCTION_TEMPLATE), Kind.FUNCTION),
    **dict.fromkeys((CursorKind.TYPEDEF, CursorKind.ALIAS, CursorKind.ALIAS_TEMPLATE), Kind.ALIAS),
    CursorKind.VARIABLE: Kind.VARIABLE,
    CursorKind.UNEXPOSED: Kind.VARIABLE,  # libclang has no cursor kind for variable templates
    CursorKind.ENUM: Kind.ENUM,
    CursorKind.FIELD: Kind.FIELD,
    CursorKind.ENUMERATOR: Kind.ENUMERATOR,
    CursorKind.NAMESPACE_ALIAS: Kind.NAMESPACE_ALIAS,
    CursorKind.USING_NAMESPACE: Kind.USING_NAMESPACE,
    CursorKind.USING: Kind.USING,
    CursorKind.STATIC_ASSERT: Kind.ASSERTION,
    CursorKind.FRIEND: Kind.FRIEND,
    CursorKind.CONCEPT: Kind.CONCEPT,
}
_SCOPES = frozenset((*_CLASSES, CursorKind.NAMESPACE, CursorKind.LINKAGE))
_OUTERMOST = _SCOPES | _KINDS.keys()
_GUIDE = "<deduction guide for "
_ATTRIBUTES: dict[int, str] = {
    CursorKind.DEVICE_ATTRIBUTE: "device",
    CursorKind.GLOBAL_ATTRIBUTE: "global",
    CursorKind.HOST_ATTRIBUTE: "host",
    CursorKind.NODISCARD_ATTRIBUTE: "nodiscard",
}
_LAUNCH_LIMIT = re.compile(r"\w*(launch_bounds|maxnreg|cluster_dims|reqd_\w+_group_size)\w*\s*(\(.*\))", re.DOTALL)
_PLACE_IN_NAME = re.compile(r" at /[^()]*:\d+:\d+")
_INHERITED_CONSTRUCTORS = re.compile(r"\b(\w+)(<.*>)?::\1(<.*>)?$")
_NOEXCEPT = re.compile(r" noexcept(\(\w+\))?")
_INSTANTIATION = re.compile(r"(extern\s+)?template\s+[^\s<]")
_DEFINITION, _INVALID, _INLINE, _VIRTUAL, _STATIC, _SPECIALISATION = (
    int(flag) for flag in (Flag.DEFINITION, Flag.INVALID, Flag.INLINE, Flag.VIRTUAL, Flag.STATIC, Flag.SPECIALISATION)
)


@dataclass(frozen=True)
class ParsedFile:
    """A header of the tree, as libclang read it."""

    path: str
    file: int
    data: bytes
    is_ascii: bool

    def offset(self, byte: int) -> int:
        return byte if self.is_ascii else len(self.data[:byte].decode(errors="ignore"))


@dataclass(frozen=True)
class _Surroundings:
    """Where a declaration is met."""

    header: ParsedFile
    """The header of the outermost enclosing declaration."""
    owner: str | None
    """The bare name of the enclosing class or enum, if any."""
    in_template: bool = False


@dataclass(slots=True)
class _DeclDraft:
    """A declaration while it is read."""

    cursor: Cursor
    kind: Kind
    name: str
    text: str
    flags: int
    source: ParsedFile
    start: int
    name_at: int
    end: int
    canonical: str = ""
    value: str = ""
    members: tuple[Decl, ...] = ()
    parts: bytes = b""
    references: tuple[Place, ...] = ()


class Walker:
    def __init__(self, unit: int, source_of: Callable[[int | None], ParsedFile | None]) -> None:
        self._source_of, self._policy = source_of, clang.terse_policy(clang.root(unit))
        self._parts = PartsReader(self._policy, lambda file: source.path if (source := source_of(file)) else None)
        self._scopes: dict[int, tuple[str, bool]] = {}
        self._variables: set[tuple[int, str]] = set()
        self._fragments: set[str] = set()
        self._readers: dict[Kind, Callable[[_DeclDraft, _Surroundings], bool]] = {
            Kind.FUNCTION: self._function,
            Kind.CLASS: self._class,
            Kind.ENUM: self._class,
            Kind.ENUMERATOR: self._enumerator,
            Kind.ALIAS: self._alias,
            Kind.CONCEPT: self._concept,
            Kind.VARIABLE: self._variable,
            Kind.FIELD: self._field,
            Kind.USING: self._using,
        }
        """The reader for each kind. It completes a draft, and returns False if nobody wrote that declaration."""

    def walk(self, top: list[Cursor], wanted: Collection[str]) -> dict[str, tuple[Decl, ...]]:
        """The declarations of the wanted headers, and of the fragments that these include inside a class or enum."""
        outermost = list(self._outermost(top))
        decls: dict[str, list[Decl]] = {}
        while pending := {*wanted, *self._fragments} - decls.keys():
            decls |= {path: [] for path in sorted(pending)}
            for cursor, source, c_linkage in outermost:
                if source.path in pending and (decl := self._outermost_decl(cursor, source, c_linkage)):
                    decls[source.path].append(decl)
        return {path: tuple(header) for path, header in decls.items()}

    def _outermost(self, top: list[Cursor]) -> Iterator[tuple[Cursor, ParsedFile, bool]]:
        """What the tree declares outside any class, and whether it has C linkage."""
        pending = [(cursor, False) for cursor in reversed(top)]
        while pending:
            cursor, c_linkage = pending.pop()
            kind = cursor.kind
            source = self._source_of(clang.place(clang.location(cursor))[0]) if kind in _OUTERMOST else None
            if source is None:
                continue
            if kind in _KINDS or (kind == CursorKind.NAMESPACE and clang.is_inline_namespace(cursor)):
                yield cursor, source, c_linkage
            if kind == CursorKind.LINKAGE:
                c_linkage = '"C"' in clang.printed(cursor, self._policy)[:12]
            if kind not in _KINDS:
                pending += [(child, c_linkage) for child in reversed(clang.children(cursor))]

    def _outermost_decl(self, cursor: Cursor, source: ParsedFile, c_linkage: bool) -> Decl | None:
        parent = clang.semantic_parent(cursor)
        scope, in_class = self._scope(parent)
        if cursor.kind == CursorKind.NAMESPACE:
            name, line = clang.spelling(cursor), clang.place(clang.location(cursor))[1]
            return Decl(Kind.INLINE_NAMESPACE, name, scope, f"inline namespace {name}", "", "", 0, 0, line, 0, 0)
        owner = scope.rpartition("::")[2].partition("<")[0] if in_class else None
        decl = self._decl(cursor, _Surroundings(source, owner, in_class and _is_in_template(parent)))
        if decl is None:
            return None
        text = f'extern "C" {decl.text}' if c_linkage and decl.kind is Kind.FUNCTION else decl.text
        is_internal = decl.kind in (Kind.FUNCTION, Kind.VARIABLE) and clang.linkage(cursor) != clang.EXTERNAL_LINKAGE
        flags = decl.flags | int(Flag.OUT_OF_LINE) * in_class | int(Flag.INTERNAL) * is_internal
        return replace(decl, scope=scope, text=text, flags=flags)

    def _scope(self, cursor: Cursor) -> tuple[str, bool]:
        """The qualified name of a namespace or class, and whether it is a class."""
        if cursor.kind not in _SCOPES:
            return "", False
        key = cursor.data[0]
        if key not in self._scopes:
            outer = self._scope(clang.semantic_parent(cursor))[0]
            if cursor.kind in _CLASSES:
                self._scopes[key] = qualify(outer, _class_name(cursor)), True
            else:
                visible = cursor.kind == CursorKind.NAMESPACE and not clang.is_inline_namespace(cursor)
                self._scopes[key] = qualify(outer, clang.spelling(cursor) if visible else ""), False
        return self._scopes[key]

    def _decl(self, cursor: Cursor, context: _Surroundings) -> Decl | None:
        kind = _KINDS.get(cursor.kind)
        if kind is None:
            return None
        if kind is Kind.FRIEND and (function := self._friend_function(cursor, context)):
            return function
        file, line, name_at = clang.place(clang.location(cursor))
        source = context.header if file == context.header.file else self._source_of(file) or context.header
        name = _class_name(cursor) if kind is Kind.CLASS else clang.spelling(cursor)
        if cursor.kind == CursorKind.UNEXPOSED and name.startswith(_GUIDE):
            kind = Kind.FUNCTION
        flags = _DEFINITION * bool(clang.is_definition(cursor)) | _INVALID * bool(clang.is_invalid(cursor))
        start, end = clang.span(cursor, source.file)
        draft = _DeclDraft(cursor, kind, name, clang.printed(cursor, self._policy), flags, source, start, name_at, end)
        if kind in self._readers and not self._readers[kind](draft, context):
            return None
        fragment = "" if source is context.header else source.path
        if fragment:
            self._fragments.add(fragment)
        return Decl(
            draft.kind,
            draft.name,
            "",
            _PLACE_IN_NAME.sub("", draft.text) if " at /" in draft.text else draft.text,
            draft.canonical,
            draft.value,
            0 if context.owner is None else clang.access(cursor),
            draft.flags,
            line,
            source.offset(start),
            source.offset(end),
            draft.members,
            draft.parts,
            draft.references,
            fragment,
        )

    def _friend_function(self, cursor: Cursor, context: _Surroundings) -> Decl | None:
        for inner in clang.children(cursor):
            if _KINDS.get(inner.kind) is Kind.FUNCTION and (
                decl := self._decl(inner, _Surroundings(context.header, None))
            ):
                return replace(decl, flags=decl.flags | int(Flag.FRIEND), access=int(Access.PUBLIC))
        return None

    def _function(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        cursor, canonical = draft.cursor, self._parts.canonical(clang.type_of(draft.cursor))
        draft.parts = self._parts.of_function(cursor, draft.text, canonical)
        if draft.name.startswith(_GUIDE):
            draft.kind, draft.name = Kind.GUIDE, draft.name[len(_GUIDE) : -1]
            return True
        draft.canonical = canonical
        draft.flags |= _INLINE * bool(clang.is_inlined(cursor))
        is_destructor = cursor.kind == CursorKind.DESTRUCTOR
        if is_destructor or draft.text.endswith("= default"):
            _drop_unwritten_noexcept(draft)
        if draft.text.startswith("template"):
            draft.text = self._lost_attributes(cursor, draft.source) + draft.text
            if cursor.kind == CursorKind.FUNCTION_TEMPLATE:
                draft.flags |= int(Flag.FUNCTION_TEMPLATE)
            elif "template<>" in draft.text.replace(" <", "<"):
                draft.flags |= _SPECIALISATION
        if context.owner is not None:
            draft.flags |= _VIRTUAL * bool(clang.is_virtual(cursor)) | _STATIC * bool(clang.is_static(cursor))
            if is_destructor or draft.name.partition("<")[0] == context.owner:
                draft.name = DESTRUCTOR if is_destructor else CONSTRUCTOR
        return True

    def _class(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        if _INSTANTIATION.match(draft.source.data[draft.start : draft.start + 40].decode(errors="ignore")):
            return False
        cursor, children = draft.cursor, clang.children(draft.cursor)
        draft.name = "" if draft.name.startswith("(") else draft.name
        draft.flags |= _SPECIALISATION * ("<" in draft.name)
        is_template = cursor.kind in _CLASS_TEMPLATES
        inner = _Surroundings(context.header, draft.name.partition("<")[0], context.in_template or is_template)
        draft.members = tuple(
            [decl for child in children if child.kind in _KINDS and (decl := self._decl(child, inner))]
        )
        draft.parts = self._parts.of_other(cursor, children)
        if draft.kind is Kind.ENUM:
            draft.canonical = self._parts.canonical(clang.enum_type(cursor))
        elif not is_template and not draft.flags & _INVALID:
            draft.value = _layout(cursor)
            bases = (child for child in children if child.kind == CursorKind.BASE) if draft.parts else ()
            draft.references = tuple([place for base in bases for place in self._parts.references(base)])
        return True

    def _enumerator(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        if not context.in_template:  # there clang leaves every enumerator at 0
            draft.value = str(clang.enumerator_value(draft.cursor))
            draft.references = self._parts.references(draft.cursor) if "=" in draft.text else ()
        return True

    def _alias(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        alias = draft.cursor
        if alias.kind == CursorKind.ALIAS_TEMPLATE:
            children = clang.children(alias)
            alias, draft.parts = children[-1], self._parts.of_other(alias, children)
        draft.canonical = self._parts.of_alias(draft.name, clang.aliased_type(alias))
        is_spelt_in_full = draft.text.endswith(f"= {draft.canonical}")
        if not is_spelt_in_full and "type-parameter-" not in draft.canonical:
            draft.references = self._parts.references(alias)
        return True

    def _concept(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        draft.parts = self._parts.of_other(draft.cursor, clang.children(draft.cursor))
        return True

    def _variable(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        cursor = draft.cursor
        # An implicit instantiation shows up as a second declaration in its template's place.
        identity = clang.location(cursor).offset, draft.name
        if not draft.name or identity in self._variables:
            return False
        self._variables.add(identity)
        draft.canonical = self._parts.canonical(clang.type_of(cursor))
        if cursor.kind != CursorKind.UNEXPOSED:
            if draft.canonical.startswith("const") and not draft.flags & _INVALID:
                draft.value = clang.constant(cursor)
                draft.references = self._parts.references(cursor) if draft.value else ()
        elif draft.canonical and draft.start < draft.name_at < draft.end:
            # A specialisation, which clang prints with no head and no arguments.
            data = draft.source.data
            draft.text = " ".join(data[draft.start : draft.end].decode(errors="replace").split())
            draft.name = _with_arguments(data[draft.name_at : draft.end].decode(errors="replace")) or draft.name
            draft.flags |= _SPECIALISATION
        return True

    def _field(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        draft.canonical = self._parts.canonical(clang.type_of(draft.cursor))
        draft.references = () if context.in_template else self._parts.references(draft.cursor)
        return True

    def _using(self, draft: _DeclDraft, context: _Surroundings) -> bool:
        names_a_member = context.owner is not None and "typename" not in draft.text.partition("::")[0]
        if names_a_member and (
            draft.name.partition("<")[0] == context.owner or _INHERITED_CONSTRUCTORS.search(draft.text)
        ):
            draft.name = CONSTRUCTOR
        return True

    def _lost_attributes(self, cursor: Cursor, source: ParsedFile) -> str:
        """clang prints function templates without their attributes."""
        attributes = ["deprecated"] if clang.availability(cursor) == clang.DEPRECATED else []
        for child in clang.children(cursor):
            if child.kind in _ATTRIBUTES:
                attributes.append(_ATTRIBUTES[child.kind])
            elif child.kind == CursorKind.UNKNOWN_ATTRIBUTE:
                written = source.data[slice(*clang.span(child, source.file))].decode(errors="ignore")
                if limit := _LAUNCH_LIMIT.search(written):
                    attributes.append(limit[1] + limit[2])
                elif written.startswith("unavailable"):
                    attributes.append("unavailable")
        return "".join(f"__attribute__(({attribute})) " for attribute in attributes)


def _drop_unwritten_noexcept(draft: _DeclDraft) -> None:
    """clang works out an unwritten exception specification only once something uses the function."""
    if not re.search(rb"(?i)noexcept|throw\s*\(", draft.source.data[draft.start : draft.end].partition(b"{")[0]):
        draft.text, draft.canonical = _NOEXCEPT.sub("", draft.text), _NOEXCEPT.sub("", draft.canonical)


def _is_in_template(cursor: Cursor) -> bool:
    """Whether a class is a template, or lies in one."""
    while cursor.kind in _CLASSES and cursor.kind not in _CLASS_TEMPLATES:
        cursor = clang.semantic_parent(cursor)
    return cursor.kind in _CLASS_TEMPLATES


def _class_name(cursor: Cursor) -> str:
    return clang.spelling(cursor) if cursor.kind == CursorKind.CLASS_TEMPLATE else clang.display_name(cursor)


def _layout(cursor: Cursor) -> str:
    type_ = clang.type_of(cursor)
    size = clang.size_of(type_)
    return f"{size} {clang.align_of(type_)} {clang.is_plain_data(type_)}" if size >= 0 else ""


def _with_arguments(written: str) -> str:
    """The name at the start of the text, with its template arguments."""
    matches = list(scan(written))
    tokens = [match[0] for match in matches]
    end = partner(tokens, 1) if tokens[1:2] == ["<"] else None
    return " ".join(written[: matches[end].end()].split()) if end else ""
