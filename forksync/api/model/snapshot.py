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
    """The access of a member, numbered as libclang numbers it."""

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
    """The parameter as clang prints it, which alone shows its default. A function's may be empty if it has none."""


class BaseSpecifier(Struct, frozen=True, array_like=True, gc=False):
    type: str
    access: Access
    virtual: bool


class Parts(Struct, frozen=True, array_like=True, gc=False):
    """What a declaration's cursor says of its pieces."""

    template_parameters: tuple[ParameterDecl, ...] = ()
    """The parameters of all the declaration's `template <...>` lists, outermost first."""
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
    """The scope of a declaration that is outside any class body, without inline and unnamed namespaces."""
    text: str
    """The declaration as clang prints it, with macros expanded and without a body."""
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
    """The declarations from which its value, target or layout is computed, where the compiler can tell."""
    path: str = ""
    """Set only for a member from a file that is included inside its class or enum: the path of that file."""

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
    """The template or the specialisation that defines the type, if that is a class."""
    callee_id: int = 0
    """Identifies the instance of the called function within one parse."""
    callees: tuple[Spot, ...] = ()
    """The tree's functions that the line calls, the outermost first."""
    reached: tuple[Spot, ...] = ()
    """The functions that `callees` call in turn, if the probe asked for them."""


class TypedValue(Struct, frozen=True, array_like=True, gc=False):
    """A function's parameter."""

    type: str
    integer_size: int
    """The size of the type if it is an integer type, and otherwise zero."""
    default: str | None
    """The value of the default argument: empty if that is not a number, and None if there is no default."""


class Meaning(Struct, frozen=True, array_like=True, gc=False):
    """A declaration that a name resolves to."""

    path: str
    """The header that declares it, or empty if that is outside the tree."""
    line: int
    type: str
    """The declaration's type or, for a function, its return type."""
    parameters: tuple[TypedValue, ...] | None = None
    """A function's parameters, or None for anything else."""


class Snapshot(Struct, frozen=True):
    decls: dict[str, tuple[Decl, ...]]
    """The declarations by header, only for the headers that were asked for and those with errors."""
    errors: tuple[Diagnostic, ...]
    answers: tuple[Answer, ...] = ()
    meanings: tuple[tuple[Meaning, ...], ...] = ()
    """What each of the unit's `names` resolves to."""
    line_users: tuple[str, ...] = ()
    """The headers in which `__LINE__` was expanded, through whatever macro."""

    @property
    def paths(self) -> set[str]:
        """The headers that any of the snapshot's declarations, errors, answers or meanings refer to."""
        places = (place for error in self.errors for place in ((error.path, error.line), *error.trail))
        spots = (
            spot for answer in self.answers for spot in (answer.selected, *answer.callees, *answer.reached) if spot
        )
        homes = (meaning.path for candidates in self.meanings for meaning in candidates)
        pending, named = [decl for decls in self.decls.values() for decl in decls], set[str]()
        for decl in pending:
            pending += decl.members
            named.update(path for path, _, _ in decl.references)
        return {*self.decls, *self.line_users, *named, *homes, *(path for path, _ in (*places, *spots))}


CONSTRUCTOR = "(constructor)"
DESTRUCTOR = "~"


def qualify(scope: str, name: str) -> str:
    return f"{scope}::{name}" if scope and name else scope or name


def count(decls: tuple[Decl, ...]) -> int:
    return len(decls) + sum([count(decl.members) for decl in decls if decl.members])
