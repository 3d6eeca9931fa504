"""Compares two definitions by themselves, with numbers in place of their dependent operands.

It serves where a template has few instances or none. The compiler works out both sides.
"""

import itertools
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from forksync.api.diff.declarations.undecided import computed_parts, has_other_terms
from forksync.api.model.change import Change, Verdict
from forksync.api.model.printed import BUILTIN_TYPES, QUALIFIERS, conjuncts, names_in
from forksync.api.model.snapshot import Kind
from forksync.api.model.subject import Subject
from forksync.api.model.symbols import SymbolTable
from forksync.cxx.brackets import closing, find, inside, split, unwrap
from forksync.cxx.tokens import Tokens, is_name
from forksync.probe.batch import Replies
from forksync.probe.questions.question import Form, Probe, Question

CONDITIONS = ("constraint_tightened", "constraint_loosened", "static_assert_added")
_ROWS, _ENOUGH, _MAX_PARTS = 32, 6, 6
_NUMBERS = (0, 1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 64, 100, 128)
_KEPT_WORDS = BUILTIN_TYPES | QUALIFIERS | {"true", "false", "nullptr", "and", "or", "not", "static_cast"}


@dataclass(frozen=True)
class _Spelling:
    """One way to turn the old and the new definition into questions."""

    before: tuple[Question, ...]
    after: tuple[Question, ...]
    is_conclusive: bool
    """True if different answers prove that the definitions differ."""


@dataclass(frozen=True)
class _Part:
    readings: tuple[_Spelling, ...]
    is_direct: bool
    """True if nothing around this part can cancel a difference in it."""
    differs_plainly: bool
    is_closed: bool = False
    """True if the part has no dependent operand to sample, so that the compiler's answer is final."""


class Formula:
    def __init__(self, change: Change, before: Tokens, after: Tokens, tables: Sequence[SymbolTable]) -> None:
        self._change, self._tables = change, tables
        self._is_condition, self._parts = change.rule in CONDITIONS, list[_Part]()
        if change.subject is Subject.MACRO:
            readings = tuple(_macro_readings(change.symbol, before + after))
            self._parts = [_Part(readings, True, False, is_closed=not _is_dependent(before + after))]
        elif self._is_condition:
            self._parts = [self._condition(before, after)]
        else:
            self._parts = [self._part(*part) for part in _differing(before, after, True)][: _MAX_PARTS + 1]

    def probes(self, path: str) -> tuple[Probe, Probe]:
        """Gives two probes: the old definition for base, and the new one for the fork."""
        readings = [reading for part in self._parts for reading in part.readings]
        entry = self._change.entry
        setup = (f"using namespace ::{entry.namespace};",) if entry and entry.namespace else ()
        before, after = (q for r in readings for q in r.before), (q for r in readings for q in r.after)
        return Probe((path,), setup, tuple(before)), Probe((path,), setup, tuple(after))

    def verdict(self, base: Replies, fork: Replies) -> Verdict | None:
        """Gives the verdict, or None if the compiler cannot tell. `DIFFERS_RARELY` means a condition got looser."""
        verdicts = [self._of_part(part, base, fork) for part in self._parts[:_MAX_PARTS]]
        worst = min(filter(None, verdicts), key=lambda verdict: verdict.value, default=None)
        is_incomplete = None in verdicts or len(self._parts) > _MAX_PARTS
        return None if is_incomplete and worst in (Verdict.UNDECIDED, Verdict.HARMLESS) else worst

    def _of_part(self, part: _Part, base: Replies, fork: Replies) -> Verdict | None:
        differs = Verdict.DIFFERS if part.is_direct else None
        for reading in part.readings:
            pairs = [
                (_shown(base, was), _shown(fork, now)) for was, now in zip(reading.before, reading.after, strict=True)
            ]
            answers = [(was, now) for was, now in pairs if was and now]
            if len(answers) < min(_ENOUGH, len(pairs)):
                continue
            if all(was == now for was, now in answers):
                return Verdict.HARMLESS if part.is_closed else Verdict.UNDECIDED
            if self._is_condition and ("1", "0") not in answers:
                return Verdict.UNDECIDED if self._change.rule == "static_assert_added" else Verdict.DIFFERS_RARELY
            return differs if reading.is_conclusive or part.differs_plainly else None
        return differs if part.differs_plainly else None

    def _condition(self, before: Tokens, after: Tokens) -> _Part:
        """Makes the part for two conditions, leaving out what both require and assertions about other operands."""
        old, new = conjuncts(before), conjuncts(after)
        was, now = [part for part in old if part not in new], [part for part in new if part not in old]
        operands = {operand for part in now for operand in _operands(part, True)}
        if self._change.rule == "static_assert_added":
            was = [part for part in was if not operands.isdisjoint(_operands(part, True))]
        known = {operand for part in was for operand in _operands(part, True)}
        is_conclusive = all(operand in known or _is_input(operand) for operand in operands)
        texts = [
            ("(", "true", *(token for part in side for token in ("&&", "(", *part, ")")), ")") for side in (was, now)
        ]
        return _Part(tuple(_as_numbers(texts[0], texts[1], is_conclusive)), True, False)

    def _part(self, before: Tokens, after: Tokens, is_direct: bool) -> _Part:
        is_closed = not _is_dependent(before + after)
        readings = [_as_written(Form.TYPE, before, after), _as_written(Form.NUMBER, before, after)] if is_closed else []
        same_operands = set(_operands(before, True)) == set(_operands(after, True))
        if not is_closed:
            readings += _as_numbers(before, after, same_operands or has_other_terms(before, after))
        is_plain = all(map(self._is_plain_type, (before, after))) or _wraps(before, after) or _wraps(after, before)
        differs_plainly = is_plain or _takes_other_inputs(before, after) or _are_literals(before, after)
        return _Part(tuple(readings), is_direct, differs_plainly, is_closed)

    def _is_plain_type(self, tokens: Tokens) -> bool:
        """Tells whether a type has only parameters, built-in types and the tree's classes, and so only one spelling."""
        names = [tokens[start:end] for start, end in names_in(tokens) if tokens[start] not in _KEPT_WORDS]
        kinds = [
            {found.kind for table in self._tables for found in table.lookup(name, self._scope)[:2]} for name in names
        ]
        is_arithmetic = any(
            token.strip() in ("+", "-", "/", "%", "?", "!", "<<", "==", "||", "auto", "{") for token in tokens
        )
        is_product = any(
            token == "*" and following[0] in "$(0123456789" for token, following in itertools.pairwise(tokens)
        )
        are_classes = all(own and own <= {Kind.CLASS, Kind.ENUM} for own in kinds)
        return are_classes and not (is_arithmetic or is_product or any(computed_parts(tokens)))

    @property
    def _scope(self) -> str:
        return self._change.entry.namespace if self._change.entry else ""


def _shown(replies: Replies, question: Question) -> str:
    reply = replies.get(question)
    if reply is None or reply.answer is None:
        return ""
    answer = reply.answer
    if question.form is Form.VALUE:
        return answer.value and f"{answer.type} {answer.value}"
    return answer.type if question.form is Form.TYPE else answer.value.removesuffix(".0")


def _differing(before: Tokens, after: Tokens, is_direct: bool) -> Iterator[tuple[Tokens, Tokens, bool]]:
    """Yields the smallest arguments that differ, each with whether nothing around it can cancel the difference."""
    before, after = unwrap(before), unwrap(after)
    if before == after:
        return
    if (
        before[:1] == after[:1] == ("{",)
        or (at := find(before, "<", "[", "(")) is None
        or before[: at + 1] != after[: at + 1]
    ):
        at = 0 if before[:1] == after[:1] == ("{",) else None
    if at is not None and all(token == "::" or is_name(token.lstrip("$")) for token in before[:at]):
        (was, was_end), (now, now_end) = inside(before, at), inside(after, at)
        old, new, rest = split(was), split(now), before[was_end:]
        if len(old) == len(new) and rest == after[now_end:] and set(rest[:1]) <= {"::", "*", "&", "&&", "const"}:
            is_cast = before[at] == "(" and at == 1 and (before[0] in BUILTIN_TYPES or before[0][0] == "$")
            is_direct &= rest[:1] != ("::",) and (before[at] != "(" or is_cast)
            yield from (part for sides in zip(old, new, strict=True) for part in _differing(*sides, is_direct))
            return
    yield before, after, is_direct


def _is_dependent(tokens: Tokens) -> bool:
    return any(token[0] == "$" for token in tokens)


def _spans(tokens: Tokens, with_calls: bool) -> Iterator[tuple[int, int]]:
    """Yields the span of each operand: a dependent name with its arguments and members, or a call if `with_calls`."""
    at = 0
    while at < len(tokens):
        start, at = at, at + 1
        if tokens[start] == "static_cast":
            at = closing(tokens, at) + 1
        if tokens[start] in _KEPT_WORDS or (
            not is_name(tokens[start].lstrip("$0123456789")) and tokens[start][0] != "$"
        ):
            continue
        while at < len(tokens):
            is_free_call = tokens[at] == "(" and not _is_dependent(tokens[start:at]) and tokens[start] not in _OPERATORS
            if is_free_call and not with_calls:
                break
            if tokens[at] in ("<", "(", "{", "["):
                at = closing(tokens, at) + 1
            elif tokens[at] in ("::", ".", "->", "...") or tokens[at - 1] in ("::", ".", "->"):
                at += 1
            else:
                break
        if _is_dependent(tokens[start:at]) or (with_calls and tokens[start] not in _OPERATORS):
            yield start, at


_OPERATORS = ("sizeof", "alignof", "decltype", "valid", "noexcept")


def _operands(tokens: Tokens, with_calls: bool) -> list[Tokens]:
    return [tokens[start:end] for start, end in _spans(tokens, with_calls)]


def _is_input(operand: Tokens) -> bool:
    """Tells whether an operand is a template parameter, its size or its member, which programs set as they like."""
    inner = operand[2:-1] if operand[0] in ("sizeof", "alignof") else operand
    return bool(inner) and inner[0][0] == "$" and "(" not in inner and "<" not in inner


def _takes_other_inputs(before: Tokens, after: Tokens) -> bool:
    """Tells whether the two differ only in that parameters or members stand in the places of others."""
    if len(before) != len(after) or not _is_dependent(before + after):
        return False
    swapped = [at for at, (was, now) in enumerate(zip(before, after, strict=True)) if was != now]
    is_reordered = sorted(before) == sorted(after)
    return not is_reordered and all(
        (before[at][0] == "$" and after[at][0] == "$")
        or (before[at - 1] == "::" and before[at + 1 : at + 2] not in (("<",), ("(",)) and _is_dependent(before[:at]))
        for at in swapped
    )


def _are_literals(before: Tokens, after: Tokens) -> bool:
    return len(before) == len(after) == 1 and before[0][0] == after[0][0] == '"'


def _wraps(outer: Tokens, inner: Tokens) -> bool:
    return outer[:-1] == inner and outer[-1] == "*"


def _text(tokens: Sequence[str]) -> str:
    return " ".join(tokens).replace(" :: ", "::").replace(" < ", "<").replace(" > ", "> ")


def _as_written(form: Form, before: Tokens, after: Tokens) -> _Spelling:
    wrap = "({})" if form is Form.NUMBER else "{}"
    was, now = (Question(form, wrap.format(_text(side))) for side in (before, after))
    return _Spelling((was,), (now,), True)


def _as_numbers(before: Tokens, after: Tokens, is_conclusive: bool) -> Iterator[_Spelling]:
    """Puts sample numbers in place of the operands: first keeping function calls, then replacing those too."""
    literals = [int(token) for token in before + after if token.isdigit() and len(token) < 8]
    pools = (
        (0, 1),
        _NUMBERS,
        _NUMBERS[1:],
        [number + step for number in literals for step in (0, 0, 1, -1)] or _NUMBERS,
    )
    calls_differ = _operands(before + after, False) != _operands(before + after, True)
    for with_calls in (False, True) if calls_differ else (True,):
        operands, chance = (
            list(dict.fromkeys(_operands(before, with_calls) + _operands(after, with_calls))),
            random.Random(0),
        )
        rows = [
            {operand: max(chance.choice(pools[turn % 4]), 0) for operand in operands}
            for turn in range(_ROWS if operands else 1)
        ]
        was, now = (tuple(_with_numbers(side, row, with_calls) for row in rows) for side in (before, after))
        yield _Spelling(was, now, is_conclusive)


def _with_numbers(tokens: Tokens, numbers: dict[Tokens, int], with_calls: bool) -> Question:
    words = list(tokens)
    for start, end in reversed(list(_spans(tokens, with_calls))):
        words[start:end] = [str(numbers[tokens[start:end]])]
    return Question(Form.NUMBER, f"({_text(words)})")


def _macro_readings(name: str, expansions: Tokens) -> Iterator[_Spelling]:
    """Yields the questions that use a macro. Some arguments are sums, which show a lost pair of parentheses."""
    count = max((int(token[1:]) + 1 for token in expansions if re.fullmatch(r"\$\d+", token)), default=0)
    chance = random.Random(0)
    rows = [
        [chance.choice(("{}", "{} + 1", "-{}")).format(chance.choice(_NUMBERS)) for _ in range(count)]
        for _ in range(_ROWS)
    ]
    uses = [f"{name}({', '.join(row)})" for row in rows] if count else [name]
    for form, texts in (
        (Form.VALUE, [text for use in uses for text in (use, f"64 * {use} * 3")]),
        (Form.TYPE, uses[:1]),
    ):
        questions = tuple(Question(form, text) for text in texts)
        yield _Spelling(questions, questions, True)
