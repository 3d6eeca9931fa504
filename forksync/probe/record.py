"""Asks the compiler what a type or a constant is against base, so that a program can insist on it."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from forksync.probe.bench import Outcome
from forksync.probe.program import CLIENT, RECORDED, Program

Sift = Callable[[Iterable[Program]], Mapping[Program, Outcome]]

_VALUE = "template <auto> struct Value;"
_ANSWER = re.compile(r"implicit instantiation of undefined template '(?:\w+::)?Is<(.*)>'", re.DOTALL)
_LONGEST = 4000


def with_records(programs: Iterable[Program], base: Sift, fork: Sift) -> dict[Program, Program]:
    """Each program with its record filled in, if what it records differs between the trees."""
    questions = {one: [_question(one, type_) for type_ in one.recorded] for one in programs}
    before = base(question for own in questions.values() for question in own)
    known = {one: own for one, own in questions.items() if all(_answer(before[question]) for question in own)}
    after = fork(question for own in known.values() for question in own)
    found = {}
    for one, own in known.items():
        was, now = ([_answer(side[question]) for question in own] for side in (before, after))
        if all(now) and all(a != b for a, b in zip(was, now, strict=True)) and len(was[0]) <= _LONGEST:
            text = was[0].removeprefix("Value<").removesuffix(">") if was[0].startswith("Value<") else was[0]
            found[one] = replace(one, claim=tuple(line.replace(RECORDED, text) for line in one.claim), recorded=())
    return found


def _question(program: Program, type_: str) -> Program:
    """The error names the type in full. An explicit instantiation may name private members."""
    setup = (*program.setup, "template <class> struct Is; template <class T> struct Shown { Is<T> is; };", _VALUE)
    return Program(headers=program.headers, setup=setup, claim=(f"template struct Shown<{type_}>;",))


def _answer(outcome: Outcome) -> str:
    only = outcome.claim[0] if len(outcome.claim) == 1 and not outcome.setup else None
    found = _ANSWER.search(only.message) if only and only.path == CLIENT else None
    return re.sub(r"\bwitness_\d+::", "", found[1]) if found else ""
