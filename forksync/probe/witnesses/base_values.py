"""Asks the compiler what a type or a constant is against base, so that a program can insist on it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from forksync.probe.compiler import Outcome
from forksync.probe.program import CLIENT, RECORDED, Program

Screen = Callable[[Iterable[Program]], Mapping[Program, Outcome]]

_VALUE = "template <auto> struct Value;"
_ANSWER = re.compile(r"implicit instantiation of undefined template '(?:\w+::)?Is<(.*)>'", re.DOTALL)
_LONGEST = 4000


def with_base_values(programs: Iterable[Program], base: Screen, fork: Screen) -> dict[Program, Program]:
    """Each program with its record filled in, if what it records differs between the trees."""
    questions = {program: [_question(program, type_) for type_ in program.recorded] for program in programs}
    before = base(question for asked in questions.values() for question in asked)
    known = {
        program: asked for program, asked in questions.items() if all(_answer(before[question]) for question in asked)
    }
    after = fork(question for asked in known.values() for question in asked)
    filled = {}
    for program, asked in known.items():
        was, now = ([_answer(side[question]) for question in asked] for side in (before, after))
        if all(now) and all(a != b for a, b in zip(was, now, strict=True)) and len(was[0]) <= _LONGEST:
            text = was[0].removeprefix("Value<").removesuffix(">") if was[0].startswith("Value<") else was[0]
            filled[program] = replace(
                program, claim=tuple(line.replace(RECORDED, text) for line in program.claim), recorded=()
            )
    return filled


def _question(program: Program, type_: str) -> Program:
    """The error names the type in full. An explicit instantiation may name private members."""
    setup = (*program.setup, "template <class> struct Is; template <class T> struct Shown { Is<T> is; };", _VALUE)
    return Program(headers=program.headers, setup=setup, claim=(f"template struct Shown<{type_}>;",))


def _answer(outcome: Outcome) -> str:
    only = outcome.claim[0] if len(outcome.claim) == 1 and not outcome.setup else None
    match = _ANSWER.search(only.message) if only and only.path == CLIENT else None
    return re.sub(r"\bwitness_\d+::", "", match[1]) if match else ""
