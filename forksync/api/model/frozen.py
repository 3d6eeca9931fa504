"""FROZEN: the strings from which finding ids are hashed, where they are not C++.

Users keep ids in baselines and waivers, so nothing here may be reworded, whatever the reports say. Nobody reads these
strings. The values of `Kind` and `ParameterKind`, and the names of `Access`, are hashed too.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from forksync.api.model.printed import show
from forksync.api.model.signature import Parameter
from forksync.api.model.snapshot import ParameterKind
from forksync.api.model.subject import Subject
from forksync.cxx.tokens import Tokens

KEY_PREFIXES = {
    Subject.MACRO: "macro",
    Subject.HEADER: "header",
    Subject.GLOBAL_NAMES: "globals ",
    Subject.BUILD: "build ",
    Subject.BRANCH: "branch ",
    Subject.STANDALONE_BUILD: "alone ",
}


class Fact(StrEnum):
    """The fingerprints of changes that need no detail."""

    BECAME_CONSTEVAL = "it is consteval now"
    BECAME_CONSTEXPR = "it is constexpr now"
    LOST_CONSTEXPR = "it is no longer constexpr"
    BECAME_STATIC = "it is static now"
    LOST_STATIC = "it is no longer static"
    BECAME_EXPLICIT = "it is explicit now"
    LOST_EXPLICIT = "it is no longer explicit"
    BECAME_PURE = "it is pure virtual now, which makes its class abstract"
    LOST_VIRTUAL = "it is no longer virtual"
    BECAME_FINAL = "it is final now"
    LOST_DEFINITION = "it is only declared now, so programs that call it do not link"
    FUNCTION_LOST_INLINE = "it is no longer inline, so two source files that include it do not link"
    BECAME_UNION = "it is a union now"
    LOST_UNION = "it is no longer a union"
    BECAME_CONST = "it is const now"
    VARIABLE_LOST_CONSTEXPR = "it can no longer be used in constant expressions"
    VARIABLE_LOST_INLINE = "it is no longer inline"
    LOST_MUTABLE = "it is no longer mutable"
    BECAME_THREAD_LOCAL = "it is thread_local"
    LOST_THREAD_LOCAL = "it is no longer thread_local"


class Ability(Enum):
    """What a special member lets a program do with a class."""

    DEFAULT = auto()
    COPY = auto()
    MOVE = auto()
    COPY_ASSIGN = auto()
    MOVE_ASSIGN = auto()
    DESTROY = auto()


@dataclass(frozen=True)
class NonTrivial:
    """Says why a class is not trivially copyable. If no field is set, a base class is the reason."""

    virtual: bool = False
    special_member: Ability | None = None
    field: str = ""


_ABILITIES = {
    Ability.DEFAULT: "default construction",
    Ability.COPY: "copying",
    Ability.MOVE: "moving",
    Ability.COPY_ASSIGN: "copy assignment",
    Ability.MOVE_ASSIGN: "move assignment",
    Ability.DESTROY: "destruction",
}


def lost_abilities(lost: Iterable[Ability]) -> str:
    return f"it no longer allows {', '.join(_ABILITIES[ability] for ability in lost)}"


def non_trivial(reason: NonTrivial) -> str:
    if reason.special_member:
        because = f"it has its own {_ABILITIES[reason.special_member]}"
    elif reason.field:
        because = f"of its field `{reason.field}`"
    else:
        because = "it has virtual members" if reason.virtual else "of a base"
    return f"it is no longer trivially copyable, because {because}"


def alignment(before: Sequence[str], after: Sequence[str]) -> str:
    return f"its alignment was {', '.join(before) or 'natural'}, and is {', '.join(after) or 'natural'} now"


def layout(before: Sequence[str], after: Sequence[str]) -> str:
    """Gives the fingerprint of a layout change. `before` and `after` each hold a size and an alignment."""
    return f"its size and alignment were {before[0]} and {before[1]}, and are {after[0]} and {after[1]} now"


def bit_width(before: Tokens, after: Tokens) -> str:
    return f"it is {show(after) or 'all its'} bits wide now, not {show(before) or 'all its'}"


def launch_limits(limits: Iterable[str]) -> str:
    return ", ".join(sorted(limits)) or "none"


def template_head(head: Iterable[Parameter]) -> str:
    return str([(parameter.kind.value, parameter.default is None, parameter.pack) for parameter in head])


def parameter_type(parameter: Parameter) -> Tokens:
    """Gives a parameter's type as ids hash it, which omits the `...` in a template template parameter's own list."""
    is_template = parameter.kind is ParameterKind.TEMPLATE
    return tuple(token for token in parameter.type if token != "...") if is_template else parameter.type
