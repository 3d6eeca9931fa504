"""A question for the compiler, and a probe: the questions that share one set-up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

from forksync.api.model.frozen import Ability
from forksync.api.model.symbols import Symbol


class Form(Enum):
    TYPE = auto()
    """Which type is this?"""
    NUMBER = auto()
    """What is this constant?"""
    VALUE = auto()
    """Which type has this expression, and what is its value if it has one?"""
    CALL = auto()
    """As `VALUE`, in a function's body, and with the functions that it reaches."""
    CLAIM = auto()
    """Does this declaration compile?"""


class Topic(Enum):
    USE = auto()
    """A member or a call, as programs write it."""
    INSTANTIATION = auto()
    LAYOUT = auto()
    PROMISE = auto()
    """A truth that programs may rely on. To become true harms none."""
    STANDARD_LAYOUT = auto()
    TRIVIAL_COPY = auto()
    AGGREGATE = auto()
    MINOR_PROMISE = auto()
    """One that few programs rely on."""
    OBSERVATION = auto()
    """A value that depends on objects which the probe builds. Whether it compiles is another question's business."""


@dataclass(frozen=True, eq=False)
class Question:
    form: Form
    text: str
    about: Symbol | None = None
    topic: Topic | Ability = Topic.USE
    statements: str = ""
    """For a call: what comes before it."""
    evaluates: bool = False
    """For a call: whether its value is wanted."""
    compares_type: bool = True
    is_rare: bool = False
    """Only an unusual program would ask it."""
    is_exact: bool = False
    """For a call: its arguments have the very types that `about` declares."""
    is_followed: bool = False
    """For a call: what its callees call is wanted too."""


@dataclass(frozen=True, eq=False)
class Probe:
    headers: tuple[str, ...]
    setup: tuple[str, ...]
    questions: tuple[Question, ...]
    arguments: tuple[str, ...] = ()
    """The template arguments in its set-up, which tell one instance from another."""
    is_far_fetched: bool = False
    """One of them is a type that only happens to stand in the same header."""
    selected: tuple[Symbol | None, Symbol | None] = (None, None)
    """The definition that its outermost class has in each tree."""
    then: Callable[[int], Iterable[Question]] | None = None
    """What else to ask if either tree answers. It is told how many other instances of the function came before."""


def distinct(questions: Iterable[Question]) -> tuple[Question, ...]:
    first: dict[object, Question] = {}
    for question in questions:
        first.setdefault((question.form, question.topic, question.text, question.statements), question)
    return tuple(first.values())
