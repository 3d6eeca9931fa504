"""What libclang saw of one tree under one profile."""

from enum import IntEnum, StrEnum

from msgspec import Struct

from forksync.api.model.diagnostics import Diagnostic


class Kind(StrEnum):
    CLASS = "class"
    ENUM = "enum"
    ENUMERATOR = "enumerator"
    FUNCTION = "function"
    GUIDE = "deduction guide"
    FIELD = "field"
    VARIABLE = "variable"
    ALIAS = "alias"
    CONCEPT = "concept"
    USING = "using-declaration"
    USING_NAMESPACE = "using-directive"
    NAMESPACE_ALIAS = "namespace alias"
    INLINE_NAMESPACE = "inline namespace"
    FRIEND = "friend"
    ASSERTION = "static_assert"


class Access(IntEnum):
    """libclang's numbers."""

    NONE = 0
    PUBLIC = 1
    PROTECTED = 2
    PRIVATE = 3


class Flag(IntEnum):
    DEFINITION = 1
    INVALID = 2
    INLINE = 4
    VIRTUAL = 8
    FRIEND = 16
    INTERNAL = 32
    """It has internal linkage, so each source file has its own."""
    STATIC = 64
    SPECIALISATION = 128
    OUT_OF_LINE = 256
    FUNCTION_TEMPLATE = 512


class ParameterKind(StrEnum):
    TYPE = "type"
    VALUE = "value"
    TEMPLATE = "template"


class ParameterDecl(Struct, frozen=True, array_like=True, gc=False):
    kind: ParameterKind
    name: str
    type: str
    text: str
    """As clang prints it, which alone shows its default. May be empty for a function's parameter that has none."""


class BaseSpecifier(Struct, frozen=True, array_like=True, gc=False):
    type: str
    access: Access
    virtual: bool


class Parts(Struct, frozen=True, array_like=True, gc=False):
    """What a declaration's cursor says of its pieces."""

    template_parameters: tuple[ParameterDecl, ...] = ()
    """Of all its `template <...>` lists, outermost first."""
    parameters: tuple[ParameterDecl, ...] = ()
    variadic: bool = False
    bases: tuple[BaseSpecifier, ...] = ()
    canonical_result: str = ""
    canonical_parameters: tuple[str, ...] = ()


Place = tuple[str, int, str]
"""Identifies a declaration within one tree: its header, its line and its bare name."""


class Decl(Struct, frozen=True, array_like=True, gc=False):
    """One declaration. It is taken apart only if it turns out to differ."""

    kind: Kind
    name: str
    """A specialisation has its arguments here. Constructors are `(constructor)`, destructors `~`."""
    scope: str
    """For a declaration outside any class body: what it belongs to, less inline and unnamed namespaces."""
    text: str
    """As clang prints it: macros expanded, no body."""
    canonical: str
    """Its type with every alias resolved; empty if that is too large to spell."""
    value: str
    """A constant's value. For a class that is no template: its size, its alignment and whether it is plain data."""
    access: int
    flags: int
    line: int
    start: int
    end: int
    members: tuple["Decl", ...] = ()
    parts: bytes = b""
    """Its `Parts` in MessagePack, because few are ever needed and a whole tree's take long to load."""
    references: tuple[Place, ...] = ()
    """What its value, its target or its layout is worked out from, where the compiler can work that out."""
    path: str = ""
    """For a member that comes from a file included inside its class or enum: that file, which its place refers to."""

    @property
    def bare_name(self) -> str:
        return self.name.partition("<")[0] if "<" in self.name and self.kind is not Kind.FUNCTION else self.name

    def has(self, flag: Flag) -> bool:
        return bool(self.flags & flag)


Spot = tuple[str, int]
"""A header, and the offset of a declaration's name in it."""


class Answer(Struct, frozen=True, array_like=True, gc=False):
    """What the compiler made of one line of a probe."""

    line: int
    type: str = ""
    value: str = ""
    is_constant: bool = False
    selected: Spot | None = None
    """For a class: the template or the specialisation that defines it."""
    callee_id: int = 0
    """Numbers the instances of functions within one parse."""
    callees: tuple[Spot, ...] = ()
    """The tree's functions that it calls, the outermost first."""
    reached: tuple[Spot, ...] = ()
    """Those that they call in turn, if that was asked for."""


class TypedValue(Struct, frozen=True, array_like=True, gc=False):
    """A function's parameter."""

    type: str
    integer_size: int
    """Zero if it is no integer."""
    default: str | None
    """The value of its default argument, which is empty if that is no number."""


class Meaning(Struct, frozen=True, array_like=True, gc=False):
    """A declaration that a name resolves to."""

    path: str
    """Empty outside the tree."""
    line: int
    type: str
    """For a function, the type of its result."""
    parameters: tuple[TypedValue, ...] | None = None
    """None if it is no function."""


class Snapshot(Struct, frozen=True):
    decls: dict[str, tuple[Decl, ...]]
    """By header; only the headers that were asked for, and those with errors."""
    errors: tuple[Diagnostic, ...]
    answers: tuple[Answer, ...] = ()
    meanings: tuple[tuple[Meaning, ...], ...] = ()
    """What each of the unit's `names` resolves to."""

    @property
    def paths(self) -> set[str]:
        """The headers in which it has a place."""
        places = (place for error in self.errors for place in ((error.path, error.line), *error.trail))
        spots = (
            spot for answer in self.answers for spot in (answer.selected, *answer.callees, *answer.reached) if spot
        )
        homes = (meaning.path for candidates in self.meanings for meaning in candidates)
        pending, named = [decl for decls in self.decls.values() for decl in decls], set[str]()
        for decl in pending:
            pending += decl.members
            named.update(path for path, _, _ in decl.references)
        return {*self.decls, *named, *homes, *(path for path, _ in (*places, *spots))}


CONSTRUCTOR = "(constructor)"
DESTRUCTOR = "~"


def qualify(scope: str, name: str) -> str:
    return f"{scope}::{name}" if scope and name else scope or name


def count(decls: tuple[Decl, ...]) -> int:
    return len(decls) + sum([count(decl.members) for decl in decls if decl.members])
