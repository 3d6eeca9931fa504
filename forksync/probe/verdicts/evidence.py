"""Turns one change's results into evidence. A disagreement proves harm, but agreement never rules it out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync.api.diff.declarations.members import fields_of
from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.snapshot import Access, Flag, Kind
from forksync.lazy import cached_property
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule
from forksync.probe.questions.formulas import CONDITIONS
from forksync.probe.questions.question import Form, Topic
from forksync.probe.verdicts.results import Agreement, Result
from forksync.probe.verdicts.witnesses import CONFIRMABLE, plainness
from forksync.probe.verdicts.wording import as_written, described

_MANY = 12
_ABOUT_SPECIALISATIONS = ("specialisation_removed", "specialisation_added", "specialisation_overlaps")
_ABOUT_CODE = (
    *_ABOUT_SPECIALISATIONS,
    *("overload_added", "member_shadowed", "member_hidden", "function_removed", "internal_changed", "body_changed"),
    "using_retargeted",
)
_ABOUT_SELECTION = (*CONDITIONS, "specialisation_pattern_changed", *_ABOUT_SPECIALISATIONS)


def is_open(change: Change) -> bool:
    """Tells whether the change needs a probe to be an error. Other errors are certain from the declarations alone."""
    if change.rule != "specialisation_removed" and change.old and (change.may_live_on or change.new is None):
        return change.may_live_on and not change.old.decl.has(Flag.VIRTUAL)
    if change.rule == "template_parameter_optional" and change.old:
        return change.old.kind is Kind.FUNCTION
    return change.open_question is not None or change.rule in _ABOUT_CODE


def is_certain(change: Change) -> bool:
    return not is_open(change) and get_rule(change.rule).severity is Severity.ERROR


@dataclass(frozen=True)
class Comparison:
    """The results of one change, or of a whole edit."""

    results: Sequence[Result]
    is_about_sign: bool
    change: Change | None = None
    formula: Verdict | None = None
    """The verdict of the change's `Formula`, which compares its two definitions by themselves."""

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
        """Gives undecided evidence for a disagreement that no witness confirms, if there is one."""
        unconfirmed = (result for result in self.results if result.outcome is Agreement.UNCONFIRMED)
        first = min((r for r in unconfirmed if not self._is_rare(r)), key=plainness, default=None)
        if first is None:
            return None
        return Evidence(Verdict.UNDECIDED, f"the compiler's answers differ for `{as_written(first)}`")

    def judged(self) -> Change:
        """The change with its evidence."""
        change, harm = self.change, self.harm()
        assert change is not None
        if change.rule == "constraint_tightened" and not harm and self._is_only_looser:
            change = replace(change, rule="constraint_loosened")
        if harm and (harm.verdict is Verdict.DIFFERS or not self._is_sure):
            return replace(change, evidence=harm)
        return replace(change, evidence=self._without_harm(change)) if is_open(change) else change

    def _without_harm(self, change: Change) -> Evidence | None:
        """Gives the evidence when no probe showed harm. None keeps the rule's severity, as for a removal or a macro."""
        if self._is_sure or change.effect is Effect.BODY or (change.entry is None and not self.formula):
            return None
        if self.formula is Verdict.HARMLESS:
            return Evidence(Verdict.HARMLESS, "the compiler works both out to the same")
        if change.rule == "constraint_loosened" and self._is_only_looser:
            accepted = (result for result in self.results if result.outcome is Agreement.ACCEPTED)
            first = min(accepted, key=plainness, default=None)
            return Evidence(Verdict.DIFFERS_RARELY, described(first)) if first else None
        if self._instances or self.formula is Verdict.UNDECIDED:
            return Evidence(Verdict.UNDECIDED, "the samples show no harm, which does not rule it out")
        is_error = change.open_question is None and get_rule(change.rule).severity is Severity.ERROR
        has_bases = change.old is not None and change.old.parent is not None and change.old.parent.signature.bases
        if is_error and (not change.may_live_on or (change.rule == "function_removed" and not has_bases)):
            return None
        return Evidence(Verdict.UNDECIDED, "no instance shows whether that matters")

    def _disagrees(self, result: Result) -> bool:
        change = self.change
        if result.outcome is Agreement.HARD_ERROR:
            return bool(result.program and change and change.rule in (*CONDITIONS, "return_type_deduced"))
        if result.outcome is Agreement.REROUTED:
            # A function whose own signature has changed still takes its calls.
            now = change.new if change and change.old and change.effect is Effect.CHANGED else None
            return not (now and result.route and result.route.gained[0].decl is now.decl)
        if result.outcome is Agreement.REFUSED and result.question.is_rare and not result.question.compares_type:
            return bool(result.program and change and change.rule == "overload_added")  # its address
        return result.outcome is Agreement.HOST_ONLY or (
            result.outcome in CONFIRMABLE and bool(result.program or result.needs_a_run)
        )

    def _is_rare(self, result: Result) -> bool:
        """Tells whether the result comes from a use that few real programs make."""
        question, rule = result.question, self.change.rule if self.change else ""
        if result.outcome is Agreement.REROUTED:
            return not _takes_an_exact_call(result)
        if question.topic is Topic.LAYOUT and _has_other_fields(result):
            return True
        is_refusal = result.outcome in (Agreement.REFUSED, Agreement.NOT_CONSTANT) and rule not in _ABOUT_SELECTION
        if result.has_odd_type and (is_refusal or (question.form is Form.CALL and rule not in CONDITIONS)):
            return True
        # That a class can be named with some type does not show that the type is one which it is meant for.
        if is_refusal and (
            result.probe.is_far_fetched or (result.has_sample and question.topic is Topic.INSTANTIATION)
        ):
            return True
        if result.has_negative_number and not self.is_about_sign and rule not in CONDITIONS:
            return True
        is_made_up = result.has_made_up_type and self._takes_only_library_types and self.formula is not Verdict.DIFFERS
        return question.is_rare or question.topic is Topic.MINOR_PROMISE or is_made_up

    @cached_property
    def _takes_only_library_types(self) -> bool:
        """Whether only the library's types worked as real arguments. A made-up type may break their invariants."""
        real = [result.probe.arguments for result in self._answered if not result.has_made_up_type]
        return bool(real) and all(any("::" in argument for argument in arguments) for arguments in real)

    @cached_property
    def _answered(self) -> list[Result]:
        return [result for result in self.results if result.outcome in (Agreement.AGREES, Agreement.REROUTED)]

    @cached_property
    def _instances(self) -> int:
        """How many instances both trees could use."""
        return len({r.probe.arguments for r in self._answered if r.question.topic is not Topic.INSTANTIATION})

    @property
    def _is_sure(self) -> bool:
        """Whether the change is an error whatever the instances show."""
        change = self.change
        return change is not None and (is_certain(change) or _alters_the_parameter(change) or self._formula_decides)

    @property
    def _formula_decides(self) -> bool:
        """Whether the formula settles the change. It uses sample operands, so real instances usually outrank it."""
        change = self.change
        if change is None or self.formula is not Verdict.DIFFERS or change.rule == "noexcept_changed":
            return False
        if any(result.outcome is Agreement.UNCONFIRMED for result in self.results):
            return False  # such as a type that names a template whose own parameters have changed
        if change.rule in ("parameter_type_changed", "template_parameter_changed"):
            return not self._instances
        return self._instances < _MANY or change.rule in ("default_argument_changed", "template_default_changed")

    @cached_property
    def _is_only_looser(self) -> bool:
        accepts_more = any(result.outcome is Agreement.ACCEPTED for result in self.results)
        return (accepts_more and not self._formula_decides) or self.formula is Verdict.DIFFERS_RARELY


def _alters_the_parameter(change: Change) -> bool:
    """Tells whether a parameter change breaks what calls cannot show: an output reference, or an override."""
    if change.rule != "parameter_type_changed" or not change.types or not change.old:
        return False
    was, now = (type_[-1:] == ("&",) and "const" not in type_ for type_ in change.open_question or change.types)
    is_respelt = change.open_question is not None and "::" in (*change.open_question[0], *change.open_question[1])
    return was != now or (change.old.decl.has(Flag.VIRTUAL) and not is_respelt)


def _takes_an_exact_call(result: Result) -> bool:
    """Tells whether an exact call left its function for an overload that differs by more than `const` or `&`."""
    route, about = result.route, result.question.about
    if not (result.question.is_exact and route and about and route.lost and route.lost[0].decl is about.decl):
        return False
    was, now = (
        [[w for w in p.type if w not in ("const", "&", "&&")] for p in f.signature.parameters]
        for f in (about, route.gained[0])
    )
    return about.signature.head is None and was != now


def _has_other_fields(result: Result) -> bool:
    """Tells whether the class gained or lost fields, or its hidden ones changed, which explains another size."""
    old, new = result.question.about, result.probe.selected[1]
    if old is None or new is None or old.kind is not Kind.CLASS or result.question.text.startswith("alignof"):
        return False
    same_classes = [
        s
        for s in (new, *(m for group in new.members.values() for m in group))
        if s.decl.bare_name == old.decl.bare_name and s.kind is Kind.CLASS
    ]
    before, after = (
        [(f.name, f.text * (f.access != Access.PUBLIC)) for f in fields_of(s)]
        for s in (old, (same_classes or [new])[0])
    )
    return before != after and old.decl.name == (same_classes or [new])[0].decl.name
