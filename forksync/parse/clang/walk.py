"""Turns a translation unit's cursors into declarations."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from forksync.api.model.snapshot import CONSTRUCTOR, DESTRUCTOR, Decl, Flag, Kind, qualify
from forksync.parse.clang import libclang as clang
from forksync.parse.clang.libclang import Cursor, CursorKind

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
class Source:
    """A header of the tree, as libclang read it."""

    path: str
    file: int
    data: bytes
    is_ascii: bool

    def offset(self, byte: int) -> int:
        return byte if self.is_ascii else len(self.data[:byte].decode(errors="ignore"))


class Walker:
    def __init__(self, unit: int, source_of: Callable[[int | None], Source | None]) -> None:
        self._source_of, self._policy = source_of, clang.terse_policy(clang.root(unit))
        self._scopes: dict[int, tuple[str, bool]] = {}
        self._variables: set[tuple[int, int, str]] = set()

    def walk(self, top: list[Cursor], wanted: Collection[str]) -> dict[str, tuple[Decl, ...]]:
        found: dict[str, list[Decl]] = {path: [] for path in sorted(wanted)}
        for cursor, source, c_linkage in self._outermost(top, c_linkage=False):
            if source.path not in found:
                continue
            scope, in_class = self._scope(clang.semantic_parent(cursor))
            if cursor.kind == CursorKind.NAMESPACE:
                name, line = clang.spelling(cursor), clang.place(clang.location(cursor))[1]
                text = f"inline namespace {name}"
                found[source.path].append(Decl(Kind.INLINE_NAMESPACE, name, scope, text, "", "", 0, 0, line, 0, 0))
            elif decl := self._decl(cursor, source, scope.rpartition("::")[2].partition("<")[0] if in_class else None):
                text = f'extern "C" {decl.text}' if c_linkage and decl.kind is Kind.FUNCTION else decl.text
                flags = decl.flags | int(Flag.OUT_OF_LINE) * in_class
                found[source.path].append(replace(decl, scope=scope, text=text, flags=flags))
        return {path: tuple(decls) for path, decls in found.items()}

    def _outermost(self, cursors: list[Cursor], c_linkage: bool) -> Iterator[tuple[Cursor, Source, bool]]:
        for cursor in cursors:
            if cursor.kind not in _KINDS and cursor.kind not in (CursorKind.NAMESPACE, CursorKind.LINKAGE):
                continue
            source = self._source_of(clang.place(clang.location(cursor))[0])
            if source is None:
                continue
            if cursor.kind == CursorKind.LINKAGE:
                yield from self._outermost(clang.children(cursor), '"C"' in clang.printed(cursor, self._policy)[:12])
                continue
            if cursor.kind != CursorKind.NAMESPACE or clang.is_inline_namespace(cursor):
                yield cursor, source, c_linkage
            if cursor.kind == CursorKind.NAMESPACE:
                yield from self._outermost(clang.children(cursor), c_linkage)

    def _scope(self, cursor: Cursor) -> tuple[str, bool]:
        """The qualified name of a namespace or class, and whether it is a class."""
        if cursor.kind not in (*_CLASSES, CursorKind.NAMESPACE, CursorKind.LINKAGE):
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

    def _decl(self, cursor: Cursor, source: Source, owner: str | None) -> Decl | None:
        code = cursor.kind
        kind = _KINDS.get(code)
        if kind is None:
            return None
        extent = clang.extent(cursor)
        file, line, at = clang.place(clang.location(cursor))
        first_file, _, start = clang.place(clang.range_start(extent))
        last_file, _, end = clang.place(clang.range_end(extent))
        if not (file == first_file == last_file == source.file):  # a fragment included in the middle
            start = end = 0
        if kind is Kind.FRIEND:
            for inner in clang.children(cursor):
                if _KINDS.get(inner.kind) is Kind.FUNCTION and (function := self._decl(inner, source, None)):
                    return replace(function, flags=function.flags | int(Flag.FRIEND), access=1)
        name = _class_name(cursor) if kind is Kind.CLASS else clang.spelling(cursor)
        text, canonical, value = clang.printed(cursor, self._policy), "", ""
        flags = _DEFINITION * bool(clang.is_definition(cursor)) | _INVALID * bool(clang.is_invalid(cursor))
        members: tuple[Decl, ...] = ()
        if name.startswith("<deduction guide for "):
            kind, name = Kind.GUIDE, name[21:-1]
        elif kind is Kind.FUNCTION:
            canonical = clang.canonical(clang.type_of(cursor))
            flags |= _INLINE * bool(clang.is_inlined(cursor))
            implicit = code == CursorKind.DESTRUCTOR or text.endswith("= default")
            if implicit and not re.search(rb"(?i)noexcept|throw\s*\(", source.data[start:end].partition(b"{")[0]):
                # clang works out an unwritten exception specification only once something uses the function.
                text, canonical = _NOEXCEPT.sub("", text), _NOEXCEPT.sub("", canonical)
            if text.startswith("template"):
                text = self._lost_attributes(cursor, source) + text
                flags |= _SPECIALISATION * (
                    code != CursorKind.FUNCTION_TEMPLATE and "template<>" in text.replace(" <", "<")
                )
            if owner is not None:
                flags |= _VIRTUAL * bool(clang.is_virtual(cursor)) | _STATIC * bool(clang.is_static(cursor))
                name = (
                    DESTRUCTOR
                    if code == CursorKind.DESTRUCTOR
                    else CONSTRUCTOR
                    if name.partition("<")[0] == owner
                    else name
                )
        elif kind is Kind.CLASS or kind is Kind.ENUM:
            name = "" if name.startswith("(") else name
            if _INSTANTIATION.match(source.data[start : start + 40].decode(errors="ignore")):
                return None
            members = self._members(cursor, source, name.partition("<")[0])
            flags |= _SPECIALISATION * ("<" in name)
            if kind is Kind.ENUM:
                canonical = clang.canonical(clang.enum_type(cursor))
            elif code not in _CLASS_TEMPLATES and not flags & _INVALID:
                value = _layout(cursor)
        elif kind is Kind.ALIAS:
            plain = clang.children(cursor)[-1] if code == CursorKind.ALIAS_TEMPLATE else cursor
            canonical = clang.canonical(clang.aliased_type(plain))
        elif kind is Kind.VARIABLE:
            # An implicit instantiation shows up as a second declaration in its template's place.
            if not name or (source.file, at, name) in self._variables:
                return None
            self._variables.add((source.file, at, name))
            canonical = clang.canonical(clang.type_of(cursor))
            if code != CursorKind.UNEXPOSED:
                value = clang.constant(cursor) if canonical.startswith("const") and not flags & _INVALID else ""
            elif canonical and start < at < end:  # a specialisation: clang prints it with no head and no arguments
                text = " ".join(source.data[start:end].decode(errors="replace").split())
                name = _with_arguments(name, source.data[at:end].decode(errors="replace"))
                flags |= _SPECIALISATION
        elif kind is Kind.FIELD:
            canonical = clang.canonical(clang.type_of(cursor))
        elif kind is Kind.USING and owner is not None and "typename" not in text.partition("::")[0]:
            inherits = name.partition("<")[0] == owner or _INHERITED_CONSTRUCTORS.search(text)
            name = CONSTRUCTOR if inherits else name
        if " at /" in text or " at /" in canonical:
            text, canonical = _PLACE_IN_NAME.sub("", text), _PLACE_IN_NAME.sub("", canonical)
        access = clang.access(cursor) if owner is not None else 0
        span = source.offset(start), source.offset(end)
        return Decl(kind, name, "", text, canonical, value, access, flags, line, *span, members)

    def _members(self, cursor: Cursor, source: Source, owner: str) -> tuple[Decl, ...]:
        members, dependent = [], False
        for child in clang.children(cursor):
            if decl := self._decl(child, source, owner):
                if decl.kind is Kind.ENUMERATOR:
                    # Inside a template clang leaves every enumerator at 0.
                    dependent = dependent or self._in_template(cursor)
                    decl = replace(decl, value="" if dependent else str(clang.enumerator_value(child)))
                members.append(decl)
        return tuple(members)

    def _in_template(self, cursor: Cursor) -> bool:
        while (cursor := clang.semantic_parent(cursor)).kind in _CLASSES:
            if cursor.kind in _CLASS_TEMPLATES:
                return True
        return False

    def _lost_attributes(self, cursor: Cursor, source: Source) -> str:
        """clang prints function templates without their attributes."""
        found = ["deprecated"] if clang.availability(cursor) == 1 else []
        for child in clang.children(cursor):
            if child.kind in _ATTRIBUTES:
                found.append(_ATTRIBUTES[child.kind])
            elif child.kind == CursorKind.UNKNOWN_ATTRIBUTE:
                extent = clang.extent(child)
                start, end = clang.place(clang.range_start(extent))[2], clang.place(clang.range_end(extent))[2]
                written = source.data[start:end].decode(errors="ignore")
                if limit := _LAUNCH_LIMIT.search(written):
                    found.append(limit[1] + limit[2])
                elif written.startswith("unavailable"):
                    found.append("unavailable")
        return "".join(f"__attribute__(({attribute})) " for attribute in found)


def _class_name(cursor: Cursor) -> str:
    return clang.spelling(cursor) if cursor.kind == CursorKind.CLASS_TEMPLATE else clang.display_name(cursor)


def _layout(cursor: Cursor) -> str:
    type_ = clang.type_of(cursor)
    size = clang.size_of(type_)
    return f"{size} {clang.align_of(type_)} {clang.is_plain_data(type_)}" if size >= 0 else ""


def _with_arguments(name: str, written: str) -> str:
    depth = 0
    for index, character in enumerate(written):
        depth += (character in "<(") - (character in ">)")
        if character == ">" and depth == 0:
            return " ".join(written[: index + 1].split())
    return name
