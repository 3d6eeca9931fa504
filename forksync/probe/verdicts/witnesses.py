"""Turns a disagreement into a program, and keeps it only if base compiles that program and the fork does not."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from forksync.api.model.printed import BUILTIN_TYPES
from forksync.cxx.tokens import words
from forksync.probe.batch import Asker
from forksync.probe.includes import IncludeChooser
from forksync.probe.program import Program, error_text, text_of
from forksync.probe.questions.question import Form, Probe, Question, Topic
from forksync.probe.verdicts.results import Agreement, Result

CONFIRMABLE = (
    Agreement.OTHER_VALUE,
    Agreement.OTHER_TYPE,
    Agreement.REFUSED,
    Agreement.NOT_CONSTANT,
    Agreement.HARD_ERROR,
)
_PER_SUBJECT, _PER_EDIT, _ROUNDS = 2, 60, 3
_DECLARED = re.compile(r"(?:using|struct) (\w+)|(\w+)\(")
_DEPENDENT_ANY = "template <class, class T> struct Late { using type = T; };"


def _alike(results: Iterable[Result]) -> list[list[Result]]:
    """Groups one edit's disagreements by declaration and sort of question, with the plainest first."""
    groups: dict[object, list[Result]] = {}
    for result in sorted((r for r in results if r.outcome in CONFIRMABLE and not r.needs_a_run), key=plainness):
        question = result.question
        subject = id(question.about and question.about.decl), *(id(s and s.decl) for s in result.probe.selected)
        sort = question.topic, result.outcome, question.is_rare, result.has_odd_type, result.has_made_up_type
        line = result.after.error.line if result.after.error and result.after.fails_in_library else 0
        groups.setdefault((subject, sort, line, question.text.partition("(")[0][:12]), []).append(result)
    return list(groups.values())


def plainness(result: Result) -> tuple[object, ...]:
    """The sort key that puts the most ordinary program first. Types that may only have moved come last."""
    types = [reply.answer.type if reply.answer else "" for reply in (result.before, result.after)]
    only_moved = result.outcome is Agreement.OTHER_TYPE and len({re.sub(r"\w+::", "", type_) for type_ in types}) == 1
    is_silent = result.outcome is Agreement.REFUSED and result.after.error is None
    is_unusual = result.question.is_rare or result.has_odd_type or result.has_negative_number
    is_unusual = is_unusual or result.probe.is_far_fetched
    is_indirect = result.question.topic not in (Topic.USE, Topic.OBSERVATION, Topic.INSTANTIATION)
    return (
        only_moved,
        is_unusual,
        is_silent,
        result.has_made_up_type,
        result.has_sample,
        is_indirect,
        result.outcome.value,
    )


def confirm(by_edit: Sequence[Sequence[Result]], base: Asker, fork: Asker, includes: IncludeChooser) -> None:
    """Seeks witnesses for the plainest disagreements of each sort. A sort that gets none is dismissed as a whole."""
    groups, chosen = list(map(_alike, by_edit)), list[Result]()
    for own in groups:
        chosen += [group[turn] for turn in range(_PER_SUBJECT) for group in own if turn < len(group)][:_PER_EDIT]
    _confirm(chosen, base, fork, includes)
    for group in (group for own in groups for group in own if not any(result.program for result in group)):
        outcome = Agreement.UNCONFIRMED if group[0].outcome in CONFIRMABLE else group[0].outcome
        for result in group:
            result.outcome = outcome if result.outcome in CONFIRMABLE else result.outcome


def _confirm(results: Sequence[Result], base: Asker, fork: Asker, includes: IncludeChooser) -> None:
    """Gives each result its witness, or changes its outcome.

    clang reports a faulty instantiation once, so a program counts only in a batch in which base refuses none, and
    one that the fork seems to accept is tried again without those that it refused.
    """
    programs = {result: _program(result) for result in results}
    probes = {result: _as_probe(program) for result, program in programs.items()}
    pending = _accepted(base, probes)
    outcomes = {result: Agreement.UNCONFIRMED if result.after.answer else Agreement.NEITHER for result in results}
    outcomes |= {result: Agreement.UNCONFIRMED for result in pending if result.before.answer}
    for _ in range(_ROUNDS):
        replies = fork.ask([probes[result] for result in pending])
        failed = {r: reply for r in pending if (reply := replies.get(probes[r].questions[0])) and reply.error}
        for result, reply in failed.items():
            if reply.is_set_up and reply.error:
                program = includes.completed(programs[result])
                result.program, result.error = text_of(includes.for_witness(program), program), error_text(reply.error)
                outcomes[result] = result.outcome
        answered = [r for r in pending if (reply := replies.get(probes[r].questions[0])) and reply.answer]
        outcomes |= {r: Agreement.AGREES for r in answered if r.before.answer and (not failed or r.after.answer)}
        pending = [result for result in pending if result not in failed and outcomes[result] is not Agreement.AGREES]
        if not failed:
            break
    for result, outcome in outcomes.items():
        result.outcome = outcome


def _accepted(base: Asker, probes: dict[Result, Probe]) -> list[Result]:
    pending = list(probes)
    for turn in range(4 * _ROUNDS):
        replies = base.ask([probes[result] for result in pending])
        kept = [r for r in pending if (reply := replies.get(probes[r].questions[0])) and reply.answer]
        if len(kept) == len(pending):
            return kept
        # Another program with the same arguments would be the next to fail.
        faulty = {
            r.probe.arguments
            for r in pending
            if (reply := replies.get(probes[r].questions[0])) and reply.fails_in_library
        }
        pending = [result for result in kept if result.probe.arguments not in faulty or turn < _ROUNDS]
    return []


def _as_probe(program: Program) -> Probe:
    return Probe(program.headers, program.setup, (Question(Form.CLAIM, " ".join(program.claim)),))


def _program(result: Result) -> Program:
    *extra, claim = _claim(result)
    setup = _needed((*result.probe.setup, *extra), claim)
    return Program(headers=result.probe.headers, setup=setup, claim=(claim,))


def _needed(setup: Sequence[str], claim: str) -> tuple[str, ...]:
    """Keeps the set-up lines that declare what the claim names, and those that instantiate it."""
    used, kept = set(words(claim)), list[str]()
    for line in reversed(setup):
        declared = {name for pair in _DECLARED.findall(line.partition("=")[0]) for name in pair}
        if line.startswith("static_assert") or not used.isdisjoint(declared - {"", "type", "T"}):
            kept.insert(0, line)
            used.update(words(line))
    return tuple(dict.fromkeys(kept))


def _claim(result: Result) -> Iterator[str]:
    """Yields the lines that assert base's answer. The last is the claim, and any before it belong to the set-up."""
    question, was = result.question, result.before.answer
    text, statements = question.text, f"{question.statements} ".lstrip()
    if question.form is Form.CLAIM:
        yield text
    elif was is None:
        call = re.sub(r"\bany<(Arg\d+)>", r"any<typename Late<T, \1>::type>", text)
        yield _DEPENDENT_ANY
        yield f"template <class T> auto detect(int) -> decltype((void){call}, char());"
        yield "template <class> long detect(...);"
        yield "static_assert(sizeof(detect<void>(0)) > 1);"
    elif result.outcome is Agreement.OTHER_TYPE:
        yield f"using Expected = {was.type.replace('witness::', '')};"
        actual = text if question.form is Form.TYPE else f"decltype({text})"
        claim = f"static_assert(__is_same({actual}, Expected));"
        yield f"auto use = [] {{ {statements}{claim} }};" if statements else claim
    elif was.value and (result.outcome is not Agreement.REFUSED or question.form is Form.NUMBER):
        actual = f"[] {{ {statements}return {text}; }}()" if statements else text
        yield f"static_assert({_equation(replace(question, text=actual), was.type, was.value)});"
    elif result.outcome is Agreement.NOT_CONSTANT:
        yield f"static_assert([] {{ {statements}(void)({text}); return true; }}());"
    elif question.form is Form.CALL:
        yield f"auto use = [] {{ {statements}(void)({text}); }};"
    else:
        yield {Form.TYPE: "using Result = {};", Form.VALUE: "using Result = decltype({});"}.get(
            question.form, "constexpr auto value = {};"
        ).format(text)


def _equation(question: Question, type_: str, value: str) -> str:
    """Writes the condition that the question still has base's value, with a cast for enums and mixed signs."""
    if question.topic not in (Topic.USE, Topic.OBSERVATION, Topic.LAYOUT):
        return question.text
    is_builtin = question.topic is Topic.LAYOUT or (bool(type_) and set(words(type_)) <= BUILTIN_TYPES | {"const"})
    if value.isdigit() and int(value) < 1 << 31 and is_builtin:
        return f"{question.text} == {value}"
    if value.lstrip("-").isdigit():
        return f"(long double)({question.text}) == {value}.0L"
    return f"(double)({question.text}) == {value}"
