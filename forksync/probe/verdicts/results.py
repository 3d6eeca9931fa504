"""Sets the two trees' replies to one question side by side."""

import functools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from forksync.api.diff.declarations.attributes import execution_space
from forksync.api.diff.declarations.functions.bodies import body_of
from forksync.api.model.snapshot import CONSTRUCTOR, Answer, Flag, Kind, Spot
from forksync.api.model.symbols import Symbol, SymbolTable
from forksync.cxx.tokens import mentions, tokenize
from forksync.cxx.wrappers import Wrappers
from forksync.probe.batch import Replies, Reply
from forksync.probe.edits import symbol_at
from forksync.probe.instances.made_up import MADE_UP
from forksync.probe.instances.samples import SAMPLE, is_odd
from forksync.probe.program import CLIENT
from forksync.probe.questions.question import Form, Probe, Question, Topic
from forksync.probe.trees import TreePair

_NEGATIVE = re.compile(r"(?:^|[(<,{) ])-\d")
_MADE_UP = re.compile(rf"\b{MADE_UP}\w+_[0-9a-f]{{8}}\b")
_BOTH_WAYS = (Topic.USE, Topic.INSTANTIATION, Topic.LAYOUT, Topic.OBSERVATION)


class Agreement(Enum):
    """How the two trees' replies compare, in the order in which a report prefers them."""

    OTHER_VALUE = auto()
    REFUSED = auto()
    OTHER_TYPE = auto()
    NOT_CONSTANT = auto()
    HOST_ONLY = auto()
    """A call that device code could make reaches a host function now. nvcc, unlike clang, picks it all the same."""
    REROUTED = auto()
    HARD_ERROR = auto()
    """A call that overload resolution refused fails inside the library now."""
    ACCEPTED = auto()
    """Only the fork compiles the question."""
    UNCONFIRMED = auto()
    """The replies differ, but no witness confirms that."""
    NEITHER = auto()
    """Neither tree compiles the question alone. A batch hid that, as a faulty instantiation is reported once."""
    AGREES = auto()


@dataclass(frozen=True)
class Route:
    """The functions that a call reaches in only one of the two trees."""

    lost: tuple[Symbol, ...]
    gained: tuple[Symbol, ...]


@dataclass(eq=False)
class Result:
    probe: Probe
    question: Question
    before: Reply
    after: Reply
    outcome: Agreement = Agreement.AGREES
    route: Route | None = None
    callee: Symbol | None = None
    """The function that the call reaches in base."""
    program: str = ""
    error: str = ""
    needs_a_run: bool = False
    """True if the values come from functions that were made constexpr for the probe, so no witness can show them."""

    @property
    def is_valued(self) -> bool:
        return all(reply.answer and reply.answer.value for reply in (self.before, self.after))

    @property
    def has_odd_type(self) -> bool:
        return any(map(is_odd, self.probe.arguments))

    @property
    def has_negative_number(self) -> bool:
        return any(map(_NEGATIVE.search, (*self.probe.arguments, self.question.text, self.question.statements)))

    @property
    def has_sample(self) -> bool:
        return any(SAMPLE in argument for argument in self.probe.arguments)

    @property
    def has_made_up_type(self) -> bool:
        return any(map(_MADE_UP.search, self.probe.arguments))


class ResultReader:
    def __init__(self, trees: TreePair) -> None:
        self._old, self._new = trees.old, trees.new
        self._has_devices = "-xcuda" in trees.config.profile[trees.fork.profile].flags
        self.symbol_at = functools.cache(symbol_at)
        self._code = functools.cache(functools.partial(_code_of, trees.wrappers))
        self._route = functools.cache(self._route_between)

    def results(self, probes: Sequence[Probe], base: Replies, fork: Replies) -> Iterator[Result]:
        """Yields a result for each question, except those that tell nothing, such as one that both trees refuse."""
        for probe in probes:
            for question in probe.questions:
                before, after = base.get(question), fork.get(question)
                if before and after and (before.answer or after.answer or after.fails_in_library):
                    result = Result(probe, question, before, after)
                    if outcome := self._outcome(result):
                        result.outcome = outcome
                        yield result

    def _outcome(self, result: Result) -> Agreement | None:
        question, before, after = result.question, result.before, result.after
        is_incidental = question.topic is Topic.OBSERVATION
        if before.answer is None:
            if is_incidental or not before.is_set_up or before.error is None or _lacks_an_argument(result, before):
                return None
            is_hard = question.is_exact and not before.fails_in_library and after.is_set_up
            return Agreement.ACCEPTED if after.answer else Agreement.HARD_ERROR if is_hard else None
        result.callee = self.symbol_at(self._old, next(iter(before.answer.callees), None))
        if after.answer is None:
            return None if is_incidental or self._has_another_cause(result) else Agreement.REFUSED
        if question.form is Form.CALL:
            was, now = ((*answer.callees, *answer.reached) for answer in (before.answer, after.answer))
            result.route = self._route(was, now)
        return self._between_answers(result, before.answer, after.answer)

    def _has_another_cause(self, result: Result) -> bool:
        """Whether the fork refuses the set-up, a header, or the name of an argument, and not the question."""
        error = result.after.error
        if error is None or not result.after.is_set_up:
            return not result.after.is_set_up
        if error.path != CLIENT:
            return error.path in self._new.errors and error.path not in self._old.errors
        return _lacks_an_argument(result, result.after)

    def _between_answers(self, result: Result, was: Answer, now: Answer) -> Agreement:
        question = result.question
        if question.topic is Topic.INSTANTIATION or (question.topic not in _BOTH_WAYS and was.value != "1"):
            return Agreement.AGREES
        if was.value and now.is_constant and not _same_number(was.value, now.value):
            return Agreement.OTHER_VALUE
        if question.compares_type and question.topic is Topic.USE and not _same_type(question.form, was.type, now.type):
            return Agreement.OTHER_TYPE
        if was.is_constant and not now.is_constant:
            return Agreement.NOT_CONSTANT
        if result.route and self._is_rerouted(result.route, now):
            return Agreement.HOST_ONLY if self._loses_the_device(result.route) else Agreement.REROUTED
        return Agreement.AGREES

    def _route_between(self, before: tuple[Spot, ...], after: tuple[Spot, ...]) -> Route | None:
        old, new = self._functions(self._old, before), self._functions(self._new, after)
        had, has = set(map(self._code, old)), set(map(self._code, new))
        lost, gained = (
            tuple(f for f in side if self._code(f) not in other) for side, other in ((old, has), (new, had))
        )
        return Route(lost, gained) if lost or gained else None

    def _functions(self, table: SymbolTable, spots: Sequence[Spot]) -> list[Symbol]:
        """Lists the functions at these spots. An implicit member has its class's spot, and is left out."""
        symbols = (self.symbol_at(table, spot) for spot in spots)
        return [symbol for symbol in symbols if symbol and symbol.kind is Kind.FUNCTION]

    def _is_rerouted(self, route: Route, now: Answer) -> bool:
        """Whether another function takes a call from one that is still there, or from the language itself."""
        if not route.gained:
            return False
        survivors = {_family(function) for function in route.lost if _is_in(function, self._new)}
        if not survivors.isdisjoint(map(_family, route.gained)):
            return True
        first = route.gained[0]
        is_outermost = bool(now.callees) and self.symbol_at(self._new, now.callees[0]) is first
        is_special = first.decl.name in (CONSTRUCTOR, "operator=") or first.decl.has(Flag.SPECIALISATION)
        has_forerunner = any(_family(function) == _family(first) for function in route.lost)
        return is_outermost and not (
            is_special
            or has_forerunner
            or _is_in(first, self._old)
            or (not first.decl.has(Flag.DEFINITION) and not first.decl.name.startswith("operator"))
        )

    def _loses_the_device(self, route: Route) -> bool:
        def runs_there(function: Symbol) -> bool:
            return "device" in execution_space(function.signature) or "constexpr" in function.signature.specifiers

        return self._has_devices and all(map(runs_there, route.lost)) and not runs_there(route.gained[0])


def _lacks_an_argument(result: Result, reply: Reply) -> bool:
    """Whether the error only says that this tree lacks a name which the template arguments use."""
    error, about = reply.error, result.question.about
    if error is None or error.path != CLIENT or not error.is_about_a_name:
        return False
    is_own = about is not None and error.name in (about.decl.bare_name, about.outermost.decl.bare_name)
    is_in_pattern = about is not None and error.name in about.outermost.signature.arguments
    return not is_own and (is_in_pattern or any(mentions(text, error.name) for text in result.probe.arguments))


def _code_of(wrappers: Wrappers, function: Symbol) -> tuple[object, ...]:
    """Gives a key for what a function does: its name, its body and, for a template, the types that it deduces from."""
    pattern = re.sub(r"\w+::", "", function.decl.canonical.partition("(")[2]) if function.signature.head else ""
    return function.decl.bare_name, pattern, tokenize(wrappers.map_back(body_of(function)))


def _is_in(function: Symbol, table: SymbolTable) -> bool:
    return function.path in table.decls and function.source in table.view(function.path).text


def _family(function: Symbol) -> str:
    """Names the group of functions that compete for the same calls. Conversions and constructors form one group."""
    name = function.decl.bare_name
    return CONSTRUCTOR if name.startswith("operator ") else name


def _same_number(before: str, after: str) -> bool:
    """Tells whether two values are equal, allowing floating-point results to differ in their last bit."""
    if before == after or not after:
        return before == after
    are_integers = before.lstrip("-").isdigit() and after.lstrip("-").isdigit()
    return not are_integers and math.isclose(float(before), float(after), rel_tol=3e-7)


def _same_type(form: Form, before: str, after: str) -> bool:
    """Tells whether a caller sees the same type. A result in place of `void`, or a `const &` for a copy, is no loss."""
    if before == after or not before or not after or form is Form.TYPE:
        return before == after or not before or not after
    if form is Form.CALL and (before == "void" or after == f"const {before} &"):
        return True
    is_by_value = not before.endswith(("&", "*")) and not after.endswith(("&", "*"))
    is_unnamed = "(unnamed" in before + after or "(anonymous" in before + after
    return is_unnamed or (is_by_value and before.removeprefix("const ") == after.removeprefix("const "))
