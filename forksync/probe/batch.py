"""Compiles many probes as one program, and gives each question its reply."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec import structs

from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.snapshot import Answer
from forksync.cxx.tokens import words
from forksync.cxx.view import TreeView
from forksync.errors import ForksyncError
from forksync.parse.clang.job import ASKED, FOLLOWED
from forksync.parse.precompiled import included_in_time
from forksync.parse.unit import Unit
from forksync.probe.instances.made_up import MADE_UP, MadeUpTypes
from forksync.probe.program import CLIENT
from forksync.probe.questions.question import Form, Probe, Question
from forksync.probe.trees import ProfiledTree

_QUESTIONS_A_PARSE = 20_000
_ALIVE = f"using {ASKED}alive = int;"
# `(expression, Keep{})` is the expression if that is a number, and else only evaluates it, even if it is void.
_PRELUDE = (
    "namespace witness { struct Keep {}; template <bool, class> struct If {};"
    " template <class T> struct If<true, T> { using type = T; }; template <class T> constexpr"
    " typename If<__is_arithmetic(T) || __is_enum(T), T>::type operator,(const T &value, Keep) { return value; }"
)


@dataclass(frozen=True)
class Reply:
    answer: Answer | None = None
    """The compiler's answer, or None if the question does not compile."""
    error: Diagnostic | None = None
    """The compile error. A failed question has none if it only repeats another's faulty instantiation."""
    is_set_up: bool = True

    @property
    def fails_in_library(self) -> bool:
        return self.error is not None and (self.error.path != CLIENT or self.error.in_sdk)


Replies = dict[Question, Reply]


@dataclass(frozen=True)
class Asker:
    """Puts probes to one tree, always after including the same headers."""

    tree: ProfiledTree
    unit: Unit
    made_up: MadeUpTypes

    @staticmethod
    def after(tree: ProfiledTree, view: TreeView, headers: Sequence[str], made_up: MadeUpTypes) -> "Asker":
        roots = tuple(filter(view.views.__contains__, headers))
        sdk = included_in_time(view, roots, tree.precompile)
        unit = Unit(tree.source, tree.profile, roots, replaced=tuple(tree.repaired.items()), precompiled=sdk)
        return Asker(tree, unit, made_up)

    def ask(self, probes: Sequence[Probe]) -> Replies:
        """Compiles the probes and gives the replies. One that crashes libclang is found by halving and gets none."""
        if not probes:
            return {}
        if len(probes) == 1 or sum(len(probe.questions) for probe in probes) <= _QUESTIONS_A_PARSE:
            program = _Batch(probes, self.made_up)
            snapshot = self.tree.parser.probe(self.unit, CLIENT, "\n".join(program.lines))
            if snapshot.answers:
                return program.replies(self.tree.relevant(snapshot.errors), snapshot.answers)
            if not self.tree.parser.probe(self.unit, CLIENT, _ALIVE).answers:
                raise ForksyncError(
                    f"libclang cannot read its own parse of {self.tree.source.tree.label} again. "
                    "A file of the SDK or of the cache may have changed during the run. Try again."
                )
            if len(probes) == 1:
                return {}
        return self.ask(probes[: len(probes) // 2]) | self.ask(probes[len(probes) // 2 :])


class _Batch:
    """Joins probes into one program. Each set-up and declaration has its own line, which tells the replies apart."""

    def __init__(self, probes: Sequence[Probe], made_up: MadeUpTypes) -> None:
        texts = {text for probe in probes for text in (*probe.setup, *(q.text for q in probe.questions))}
        self.lines = [_ALIVE, _PRELUDE, *sorted(made_up.definitions(" ".join(texts)))]
        self._first = len(self.lines) + 1
        self._made_up_type_lines = range(3, self._first)
        self._places: list[tuple[Probe, int, list[range]]] = []
        for number, probe in enumerate(probes):
            self.lines.append(f"namespace witness_{number} {{ {' '.join(probe.setup)}")
            start, spans = len(self.lines), []
            for index, question in enumerate(probe.questions):
                first = len(self.lines) + 1
                self.lines += _declarations(question, index)
                spans.append(range(first, len(self.lines) + 1))
            self.lines.append("}")
            self._places.append((probe, start, spans))
        self.lines.append("}\n")

    def replies(self, diagnostics: Sequence[Diagnostic], given: Sequence[Answer]) -> Replies:
        errors, answers = self._by_line(diagnostics), {answer.line: answer for answer in given}
        replies: Replies = {}
        broken = self._broken_made_up(diagnostics)
        for probe, start, spans in self._places:
            own = [_reply(span, errors, answers) for span in spans]
            if start in errors:
                own = [Reply(None, errors[start], is_set_up=False)] * len(own)
            for question, reply in zip(probe.questions, own, strict=True):
                used = words(" ".join((*probe.setup, question.text))) if broken else ()
                fault = next((broken[name] for name in used if name in broken), None)
                replies[question] = Reply(None, fault, is_set_up=False) if fault else reply
        # A function's body is instantiated once, so only the first call of a faulty one has the error.
        faulty = {
            _callee_of(answers.get(span[0])): replies[question]
            for probe, _, spans in self._places
            for question, span in zip(probe.questions, spans, strict=True)
            if replies[question].fails_in_library
        }
        faulty.pop((), None)
        return {question: faulty.get(_callee_of(reply.answer), reply) for question, reply in replies.items()}

    def _broken_made_up(self, errors: Sequence[Diagnostic]) -> dict[str, Diagnostic]:
        """Maps each made-up type that fails in this tree to its error, which says nothing of the templates given it."""
        own = (error for error in errors if error.path == CLIENT and error.line in self._made_up_type_lines)
        faults = (
            (error, self.lines[error.line - 1]) for error in own if all(path != CLIENT for path, _ in error.trail)
        )
        return {
            name: error for error, line in faults for name in words(line.partition("{")[0]) if name.startswith(MADE_UP)
        }

    def _by_line(self, errors: Sequence[Diagnostic]) -> dict[int, Diagnostic]:
        """Assigns errors to the program's lines. clang prints a chain of instantiations only for its first error."""
        by_line: dict[int, Diagnostic] = {}
        line = 0
        for error in errors:
            places = ((error.path, error.line), *error.trail)
            line = max((at for path, at in places if path == CLIENT and at >= self._first), default=line)
            by_line.setdefault(line, error)
        return by_line


def _callee_of(answer: Answer | None) -> tuple[object, ...]:
    return (answer.callee_id,) if answer and answer.callees else ()


def _declarations(question: Question, index: int) -> Iterator[str]:
    name, text = f"{FOLLOWED if question.is_followed else ASKED}{index}", question.text
    if question.form is Form.TYPE:
        yield f"using {name} = {text};"
    elif question.form is Form.NUMBER:
        yield f"constexpr auto {name} = {text};"
    elif question.form is Form.VALUE:
        yield f"using {name} = decltype({text});"
        yield f"constexpr auto {name}_value = ({text}, Keep{{}});"
    elif question.form is Form.CLAIM:
        yield f"{text} using {name} = void;"
    else:
        body = f"{question.statements} using type = decltype({text}); return {text}, Keep{{}};"
        yield f"auto {name}_call = [] {{ {body} }};"
        if question.evaluates:
            yield f"constexpr auto {name}_value = {name}_call();"


def _reply(span: range, errors: Mapping[int, Diagnostic], answers: Mapping[int, Answer]) -> Reply:
    if span[0] in errors or span[0] not in answers:
        return Reply(None, errors.get(span[0]))
    answer = answers[span[0]]
    if len(span) > 1 and span[1] not in errors and span[1] in answers:
        answer = structs.replace(answer, value=answers[span[1]].value, is_constant=True)
    return Reply(answer)
