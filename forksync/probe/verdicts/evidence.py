"""Weighs the results that concern one change."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.api.diff.declarations.functions.bodies import body_of
from forksync.api.diff.declarations.members import fields_of
from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.printed import BUILTIN_TYPES, QUALIFIERS
from forksync.api.model.snapshot import CONSTRUCTOR, Access, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.cxx.tokens import tokenize
from forksync.lazy import cached_property
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule
from forksync.probe.questions.formulas import CONDITIONS, UNTRIED, Trial
from forksync.probe.questions.question import Form, Topic
from forksync.probe.verdicts.results import Outcome, Result
from forksync.probe.verdicts.witnesses import CONFIRMABLE, plainness
from forksync.probe.verdicts.wording import as_written, counted, described

_TELLING, _MANY = 3, 12
# Agreement clears these only if no call that could not be evaluated reaches other code.
_ABOUT_CODE = (
    *("specialisation_removed", "specialisation_added", "specialisation_overlaps", "overload_added"),
    *("member_shadowed", "member_hidden", "function_removed", "internal_changed", "body_changed", "using_retargeted"),
)
_ABOUT_SELECTION = (*CONDITIONS, "specialisation_pattern_changed", *_ABOUT_CODE[:3])
_ABOUT_A_VALUE = ("constant_changed", "enumerator_value_changed")


def is_open(change: Change) -> bool:
    """Whether probes may clear it. Any other error is certain from the declarations alone."""
    if change.rule != "specialisation_removed" and change.old and (change.may_live_on or change.new is None):
        return change.may_live_on and not change.old.decl.has(Flag.VIRTUAL)
    if change.rule == "template_parameter_optional" and change.old:
        return change.old.kind is Kind.FUNCTION
    return change.open_question is not None or change.rule in _ABOUT_CODE


def is_certain(change: Change) -> bool:
    return not is_open(change) and get_rule(change.rule).severity is Severity.ERROR


@dataclass(frozen=True)
class Scales:
    """The results of one change, or of a whole edit."""

    results: Sequence[Result]
    is_about_sign: bool
    change: Change | None = None
    formula: Trial = UNTRIED

    def harm(self) -> Evidence | None:
        """The plainest disagreement, if there is one."""
        found = sorted(
            filter(self._disagrees, self.results), key=lambda r: (self._is_rare(r), not r.program, plainness(r))
        )
        if not found:
            return None
        verdict = Verdict.DIFFERS_RARELY if self._is_rare(found[0]) else Verdict.DIFFERS
        return Evidence(verdict, described(found[0]), found[0].program, found[0].error)

    def doubt(self) -> Evidence | None:
        """A disagreement that no program by itself shows."""
        unconfirmed = (result for result in self.results if result.outcome is Outcome.UNCONFIRMED)
        first = min((r for r in unconfirmed if not self._is_rare(r)), key=plainness, default=None)
        return (
            Evidence(Verdict.UNDECIDED, f"the compiler's answers differ for `{as_written(first)}`") if first else None
        )

    def judged(self) -> Change:
        """The change with its evidence."""
        change, harm = self.change, self.harm()
        assert change is not None
        if change.rule == "constraint_loosened" and harm and harm.verdict is Verdict.DIFFERS:
            return replace(change, evidence=harm)
        if change.rule == "constraint_tightened" and not harm and self._is_only_looser:
            change = replace(change, rule="constraint_loosened")
        if harm and (harm.verdict is Verdict.DIFFERS or not self._is_sure):
            return replace(change, evidence=harm)
        return replace(change, evidence=self._without_harm(change)) if is_open(change) else change

    def _disagrees(self, result: Result) -> bool:
        if result.outcome is Outcome.HARD_ERROR:
            return bool(result.program and self.change and self.change.rule in (*CONDITIONS, "return_type_deduced"))
        if result.outcome is Outcome.REROUTED:
            now = self.change.new if self.change and self.change.old and self.change.effect is Effect.CHANGED else None
            stays = now and result.route and any(function.decl is now.decl for function in result.route.gained[:1])
            return result.route not in self._settled and not stays
        if result.outcome is Outcome.REFUSED and result.question.is_rare and not result.question.compares_type:
            return bool(result.program and self.change and self.change.rule == "overload_added")  # its address
        return result.outcome is Outcome.HOST_ONLY or (
            result.outcome in CONFIRMABLE and bool(result.program or result.needs_a_run)
        )

    def _is_rare(self, result: Result) -> bool:
        question, rule = result.question, self.change.rule if self.change else ""
        if result.outcome is Outcome.REROUTED:
            return not _takes_an_exact_call(result)
        if question.topic in (Topic.LAYOUT, Topic.STANDARD_LAYOUT) and _has_other_fields(result):
            return True
        is_refusal = result.outcome in (Outcome.REFUSED, Outcome.NOT_CONSTANT) and rule not in _ABOUT_SELECTION
        if result.has_odd_type and (is_refusal or (question.form is Form.CALL and rule not in CONDITIONS)):
            return True
        if result.has_negative_number and not self.is_about_sign and rule not in CONDITIONS:
            return True
        is_made_up = (
            result.has_stand_in and self._takes_only_library_types and self.formula.verdict is not Verdict.DIFFERS
        )
        return question.is_rare or question.topic is Topic.MINOR_PROMISE or is_made_up

    @cached_property
    def _takes_only_library_types(self) -> bool:
        """A stand-in need not keep the invariants of the types that such a template is meant for."""
        real = [result.probe.arguments for result in self._agreeing if not result.has_stand_in]
        return bool(real) and all(any("::" in argument for argument in arguments) for arguments in real)

    @cached_property
    def _agreeing(self) -> list[Result]:
        return [result for result in self.results if result.outcome in (Outcome.AGREES, Outcome.REROUTED)]

    @cached_property
    def _settled(self) -> set[object]:
        """The routes that give the same values."""
        return {result.route for result in self._agreeing if result.is_valued}

    @property
    def _is_sure(self) -> bool:
        """An error whatever the instances say."""
        change = self.change
        return change is not None and (is_certain(change) or _alters_the_parameter(change) or self._formula_decides)

    @property
    def _formula_decides(self) -> bool:
        change = self.change
        if change is None or self.formula.verdict is not Verdict.DIFFERS or change.rule == "noexcept_changed":
            return False
        if any(result.outcome is Outcome.UNCONFIRMED for result in self.results):
            return False  # such as a type that names a template whose own parameters have changed
        is_widened = change.rule in ("parameter_type_changed", "template_parameter_changed") and self._instances
        return not is_widened and (self._instances < _MANY or change.rule == "default_argument_changed")

    @cached_property
    def _is_only_looser(self) -> bool:
        accepts_more = any(result.outcome is Outcome.ACCEPTED for result in self.results)
        return (accepts_more and not self._formula_decides) or (
            self.formula.verdict is Verdict.DIFFERS_RARELY and self._instances < _MANY
        )

    @cached_property
    def _instances(self) -> int:
        """How many instances gave the same answer to a question that would have shown this change."""
        telling = [result for result in self._agreeing if self._is_telling(result)]
        is_body = self.change is not None and self.change.effect is Effect.BODY
        return len({(result.probe.arguments, result.question.text * is_body) for result in telling})

    def _is_telling(self, result: Result) -> bool:
        change = self.change
        if change is None or change.old is None or change.new is None or change.old.is_internal:
            return result.question.topic is not Topic.INSTANTIATION
        is_initialiser = change.old.kind in (Kind.VARIABLE, Kind.FIELD, Kind.ENUMERATOR) and not _is_retyped(change)
        if is_initialiser or change.rule in (*_ABOUT_A_VALUE, "body_changed", "default_argument_changed"):
            is_typed = "auto" in change.old.signature.type and bool(
                result.before.answer and "<" in result.before.answer.type
            )
            return result.is_valued or (is_typed and is_initialiser)
        if change.rule == "template_default_changed" and change.old.kind is Kind.CLASS:
            return result.question.text.startswith("__is_same")
        return change.rule != "noexcept_changed" or result.question.topic is Topic.MINOR_PROMISE

    def _without_harm(self, change: Change) -> Evidence | None:
        count, subject = self._instances, change.entry
        if self._is_sure:
            return None
        if change.rule == "constraint_loosened" and self._is_only_looser:
            accepted = (result for result in self.results if result.outcome is Outcome.ACCEPTED)
            first = min(accepted, key=plainness, default=None)
            return Evidence(Verdict.DIFFERS_RARELY, described(first)) if first else None
        if self.formula.verdict is Verdict.AGREES and count < _MANY:
            return Evidence(
                Verdict.AGREES, f"the compiler finds no harm for {counted(self.formula.tried, 'set')} of operands"
            )
        enough = 1 if subject and _has_few_instances(subject) and change.effect is not Effect.BODY else _TELLING
        if change.rule in CONDITIONS and any(result.outcome is Outcome.ACCEPTED for result in self.results):
            enough = 2  # a short list of what it takes has grown
        is_unsure = any(result.outcome is Outcome.UNCONFIRMED for result in self.results) or self._reaches_other_code(
            change
        )
        if count >= enough and not is_unsure:
            agreed = f"the compiler's answers agree for {counted(count, 'instance')}"
            if self._has_another_signature(change):
                return Evidence(Verdict.DIFFERS_RARELY, f"{agreed}, but a pointer to it has another type")
            return Evidence(Verdict.AGREES, agreed)
        return _undecided(change, count, bool(self.results))

    def _reaches_other_code(self, change: Change) -> bool:
        if change.effect is Effect.BODY:
            return not (change.old and change.new and _is_a_formula(change.old) and _is_a_formula(change.new))
        routes = {result.route for result in self._agreeing if result.route and result.route.gained}
        is_forwarded = change.old is not None and change.old.decl.name == CONSTRUCTOR and change.new is None
        return change.rule in _ABOUT_CODE and not is_forwarded and bool(routes - self._settled)

    def _has_another_signature(self, change: Change) -> bool:
        if change.rule not in ("parameter_type_changed", "function_removed") or not change.old:
            return False
        answers = ((result.before.answer, result.after.answer) for result in self._agreeing if result.question.is_exact)
        is_named = change.old.decl.name != CONSTRUCTOR and (change.new is not None or not change.old.signature.head)
        return is_named and any(was and now and was.signature != now.signature for was, now in answers)


def _undecided(change: Change, count: int, was_instantiated: bool) -> Evidence | None:
    """Something that is gone, and a macro's other expansion, stay errors until probes clear them."""
    if change.effect is Effect.BODY or change.entry is None:
        return None
    is_error = change.open_question is None and get_rule(change.rule).severity is Severity.ERROR
    is_overload = change.rule == "function_removed" and bool(
        change.old and not (change.old.parent and change.old.parent.signature.bases)
    )
    if is_error and not count and (is_overload or not change.may_live_on):
        return None
    return _warning(count, was_instantiated)


def _warning(count: int, was_instantiated: bool) -> Evidence:
    if count:
        return Evidence(Verdict.UNDECIDED, f"no harm shows for {counted(count, 'instance')}, which does not settle it")
    text = (
        "no instance shows whether that matters"
        if was_instantiated
        else "it could not be instantiated, so that was not tested"
    )
    return Evidence(Verdict.UNDECIDED, text)


def _is_retyped(change: Change) -> bool:
    return bool(
        change.types
        and change.new
        and change.rule not in _ABOUT_A_VALUE
        and change.old
        and change.old.signature.type != change.new.signature.type
    )


def _has_few_instances(symbol: Symbol) -> bool:
    """All its parameters, if it has any, are truth values."""
    is_small = all(parameter.type == ("bool",) for parameter in symbol.signature.head or ())
    return is_small and (symbol.parent is None or _has_few_instances(symbol.parent))


def _alters_the_parameter(change: Change) -> bool:
    """Calls still compile if an output becomes a copy, and nothing calls an override."""
    if change.rule != "parameter_type_changed" or not change.types or not change.old:
        return False
    was, now = (type_[-1:] == ("&",) and "const" not in type_ for type_ in change.open_question or change.types)
    is_respelt = change.open_question is not None and "::" in (*change.open_question[0], *change.open_question[1])
    return was != now or (change.old.decl.has(Flag.VIRTUAL) and not is_respelt)


def _is_a_formula(function: Symbol) -> bool:
    """It maps numbers to a number, and has no branch that only some types or some configurations compile."""
    if function.kind is not Kind.FUNCTION:
        return False
    signature, body = function.signature, tokenize(body_of(function))
    known = BUILTIN_TYPES | QUALIFIERS | signature.template_names | {"&", "::", "std"}
    takes_numbers = all(
        all(word in known or word.endswith("_t") for word in p.type) and ("&" not in p.type or "const" in p.type)
        for p in signature.parameters
    )
    is_stateless = function.parent is None or "static" in signature.specifiers or not fields_of(function.parent)
    has_type_branch = ("if", "constexpr") in itertools.pairwise(body) and any(
        p.kind != "value" for p in signature.head or ()
    )
    return takes_numbers and is_stateless and not has_type_branch and "#" not in function.written


def _takes_an_exact_call(result: Result) -> bool:
    """From the very function that it was written for, other than by an overload for rvalues or for const."""
    route, about = result.route, result.question.about
    if not (result.question.is_exact and route and about and route.lost and route.lost[0].decl is about.decl):
        return False
    was, now = (
        [[w for w in p.type if w not in ("const", "&", "&&")] for p in f.signature.parameters]
        for f in (about, route.gained[0])
    )
    return about.signature.head is None and was != now


def _has_other_fields(result: Result) -> bool:
    """A field at the end, or one that programs cannot see, changes a size without changing a meaning."""
    old, new = result.question.about, result.probe.selected[1]
    if old is None or new is None or old.kind is not Kind.CLASS or result.question.text.startswith("alignof"):
        return False
    twins = [
        s
        for s in (new, *(m for group in new.members.values() for m in group))
        if s.decl.bare_name == old.decl.bare_name and s.kind is Kind.CLASS
    ]
    before, after = (
        [(f.name, f.text * (f.access != Access.PUBLIC)) for f in fields_of(s)] for s in (old, (twins or [new])[0])
    )
    return before != after and old.decl.name == (twins or [new])[0].decl.name
