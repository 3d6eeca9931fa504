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
    """What are this call's type and value inside a function body, and which functions does it reach?"""
    CLAIM = auto()
    """Does this declaration compile?"""


class Topic(Enum):
    USE = auto()
    """A member or a call, as programs write it."""
    INSTANTIATION = auto()
    LAYOUT = auto()
    PROMISE = auto()
    """A property that programs may rely on. It does harm only by becoming false."""
    STANDARD_LAYOUT = auto()
    TRIVIAL_COPY = auto()
    AGGREGATE = auto()
    MINOR_PROMISE = auto()
    """A property that few programs rely on."""
    OBSERVATION = auto()
    """A value that depends on objects which the probe builds. A failure to compile it is ignored."""


@dataclass(frozen=True, eq=False)
class Question:
    form: Form
    text: str
    about: Symbol | None = None
    topic: Topic | Ability = Topic.USE
    statements: str = ""
    """The statements that come before a call."""
    evaluates: bool = False
    """Whether a call's value is wanted."""
    compares_type: bool = True
    is_rare: bool = False
    """True if only an unusual program would contain this code."""
    is_exact: bool = False
    """True if a call's arguments have exactly the types that `about` declares."""
    is_followed: bool = False
    """True if the answer should also list the functions that a call's callees call."""


@dataclass(frozen=True, eq=False)
class Probe:
    headers: tuple[str, ...]
    setup: tuple[str, ...]
    questions: tuple[Question, ...]
    arguments: tuple[str, ...] = ()
    """The template arguments in its set-up, which tell one instance from another."""
    is_far_fetched: bool = False
    """True if one of `arguments` is a type that only happens to be declared in the same header."""
    selected: tuple[Symbol | None, Symbol | None] = (None, None)
    """The definition that its outermost class has in each tree."""
    then: Callable[[int], Iterable[Question]] | None = None
    """Gives more questions if either tree answers. It takes the number of the function's earlier instances."""


def distinct(questions: Iterable[Question]) -> tuple[Question, ...]:
    first: dict[object, Question] = {}
    for question in questions:
        first.setdefault((question.form, question.topic, question.text, question.statements), question)
    return tuple(first.values())
