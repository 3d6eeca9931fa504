"""Gives each result to the change that caused it, and makes changes of the results that are left."""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from forksync.api.diff.declarations import members
from forksync.api.diff.declarations.classes import lost_abilities
from forksync.api.model import frozen
from forksync.api.model.change import Change, Effect, Evidence, Verdict, change_of, changed
from forksync.api.model.frozen import Ability, NonTrivial
from forksync.api.model.pair import Pair, ParameterMap
from forksync.api.model.snapshot import DESTRUCTOR, Flag, Kind
from forksync.api.model.symbols import Symbol
from forksync.policy.finding import Severity
from forksync.policy.rules import get_rule
from forksync.probe.edits import EditedName, descendants
from forksync.probe.questions.question import Topic
from forksync.probe.verdicts.evidence import Comparison, is_certain
from forksync.probe.verdicts.results import Agreement, Result

FOUND_BY_PROBES = "behaviour_changed"
_CALLABLE = (Kind.FUNCTION, Kind.GUIDE)
_BY_NAME = ("member_hidden", "member_shadowed")
_OF_TRAITS = ("special_member_lost", "aggregate_lost")
_COPYING = (Topic.TRIVIAL_COPY, Topic.PROMISE, Topic.MINOR_PROMISE)


def is_error(change: Change) -> bool:
    if change.evidence:
        return change.evidence.verdict is Verdict.DIFFERS
    return get_rule(change.rule).severity is Severity.ERROR


class Attribution:
    """Assigns one edit's results to its changes, in `judged`. `found` has the changes that only probes saw."""

    def __init__(self, edit: EditedName, results: Sequence[Result], is_about_sign: bool) -> None:
        self.edit, self._results, self._is_about_sign = edit, results, is_about_sign
        self.judged, self.found = list(edit.changes), list[Change]()
        self.superseded: list[Change] = []
        """The edit's changes that a change in `found` describes better."""
        self._explained: set[Result] = set()

    @property
    def has_error(self) -> bool:
        return any(map(is_error, (*self.judged, *self.found)))

    def judge_changes(self, formulas: Mapping[Change, Verdict | None], through_users: Sequence[Result]) -> None:
        """Gives each change its evidence. Members claim results before their class does, and additions claim last."""
        self._judge_traits()
        own_formulas = {formulas.get(change) for change in self.judged}
        for index, change in sorted(enumerate(self.judged), key=lambda item: _turn(item[1])):
            if change.evidence or change.rule in _OF_TRAITS or change in self.edit.inert:
                continue
            own = [r for r in self._results if concerns(change, r) and (r not in self._explained or _shares(change))]
            subject = change.entry
            if subject and subject.outermost.is_internal and change.rule in ("internal_changed", "internal_removed"):
                users = [] if self._has_certain_harm else list(through_users)
                own = users  # programs meet it only through them
            elif subject and subject.is_internal and change.effect is Effect.BODY:
                own = []
            formula = formulas.get(change)
            if subject and subject.is_private and formula is not Verdict.DIFFERS and Verdict.DIFFERS in own_formulas:
                own = []  # what its class does differently is the doing of the member that surely differs
            comparison = Comparison(own, self._is_about_sign, change, formula)
            self.judged[index] = _no_longer_harmless(comparison.judged())
            if is_error(self.judged[index]) or (self.judged[index].evidence and comparison.harm()):
                self._explained.update(own)

    def judge_the_rest(self, through_users: Sequence[Result], may_follow: bool) -> None:
        """Judges the results that no change explains. With `may_follow`, another edit's error may be their cause."""
        left = [r for r in self._results if r not in self._explained and not self.edit.is_internal]
        if self.has_error:
            left = [result for result in left if self._is_about_a_silent_edit(result) and _is_another_value(result)]
        comparison = Comparison(left, self._is_about_sign)
        harm = comparison.harm() or comparison.doubt()
        if harm and may_follow:
            harm = Evidence(Verdict.UNDECIDED, f"{harm.text}, which may follow from another finding")
        if not self.has_error and (not harm or harm.verdict is not Verdict.DIFFERS):
            further = Comparison(list(filter(self._may_be_its_doing, through_users)), self._is_about_sign).harm()
            harm = further if further and (further.verdict is Verdict.DIFFERS or not harm) else harm
        if harm is None:
            return
        has_warning = any(get_rule(c.rule).severity is not Severity.NOTE and not c.evidence for c in self.judged)
        has_warning |= self.has_error or self._has(Verdict.DIFFERS_RARELY) or self._has(Verdict.UNDECIDED)
        if harm.verdict is not Verdict.DIFFERS and has_warning:
            return
        suspects = [at for at, change in enumerate(self.judged) if not is_error(change) and change.entry]
        silent = Comparison(list(filter(self._is_about_a_silent_edit, left)), self._is_about_sign)
        if suspects and not self.has_error and not silent.harm():
            at = min(suspects, key=lambda at: _innocence(self.judged[at]))
            self.judged[at] = _no_longer_harmless(replace(self.judged[at], evidence=harm))
        else:
            self.found.append(replace(self._whole_edit(), evidence=harm))

    def _may_be_its_doing(self, result: Result) -> bool:
        """Tells whether this edit may cause a user's result. A rerouted call must involve one of its functions."""
        if result.outcome is not Agreement.REROUTED or result.route is None:
            return True
        functions = (*result.route.lost, *result.route.gained)
        return any(function.outermost.decl.bare_name == self.edit.name[1] for function in functions)

    @property
    def _has_certain_harm(self) -> bool:
        return self._has(Verdict.DIFFERS) or any(map(is_certain, self.judged))

    def _has(self, verdict: Verdict) -> bool:
        return any(change.evidence and change.evidence.verdict is verdict for change in self.judged)

    def _is_about_a_silent_edit(self, result: Result) -> bool:
        """Tells whether the result is about a member whose text differs although no change reports it."""
        about = result.question.about
        told = {symbol.decl.bare_name for change in self.judged for symbol in (change.old, change.new) if symbol}
        return about is not None and about.decl.bare_name in self.edit.members - told

    def _whole_edit(self) -> Change:
        edit = self.edit
        was, now = next(iter(edit.old), None), next(iter(edit.new), None)
        told = [m for m in descendants(edit.new) if m.decl.bare_name in edit.members and not m.decl.members]
        fingerprint = hashlib.sha256(" ".join(edit.tokens[1]).encode()).hexdigest()
        is_moved = edit.tokens[0] == edit.tokens[1] and (was and was.scope) == (now and now.scope)
        message = "it stands in another place" if is_moved or not now else "it is new" if not was else "it was edited"
        change = change_of(FOUND_BY_PROBES, was, now, message, fingerprint, Effect.CHANGED)
        blame = tuple((symbol.path, *symbol.lines) for symbol in told or edit.new)
        return replace(change, blame=blame, line=blame[0][1] if told and told[0].path == change.path else change.line)

    def _judge_traits(self) -> None:
        """Reports the traits and special members that a class lost, which have rules of their own."""
        groups: dict[int, list[Result]] = {}
        for result in self._results:
            about, topic = result.question.about, result.question.topic
            is_trait = isinstance(topic, Ability) or topic in (*_COPYING, Topic.AGGREGATE)
            if about and about.kind is Kind.CLASS and is_trait and result.outcome is Agreement.OTHER_VALUE:
                groups.setdefault(id(about.decl), []).append(result)
        for results in groups.values():
            old = results[0].question.about
            new = _same_class(old, results[0].probe.selected[1]) if old else None
            if old and new and old.source != new.source and not old.is_internal:
                for change in self._lost_traits(Pair(old, new, ParameterMap()), results):
                    self._record(change)
                    self._explained.update(
                        r for r in results if r.question.topic is not Topic.AGGREGATE or change.rule == "aggregate_lost"
                    )

    def _lost_traits(self, pair: Pair, results: Sequence[Result]) -> Iterator[Change]:
        def harm(*topics: object) -> Evidence | None:
            return Comparison([r for r in results if r.question.topic in topics], self._is_about_sign).harm()

        first = next((r.probe for r in results if isinstance(r.question.topic, Ability) and not r.has_odd_type), None)
        lost = [
            ability for ability in Ability if any(r.probe is first and r.question.topic is ability for r in results)
        ]
        if lost and (evidence := harm(*lost)):
            yield replace(lost_abilities(pair, lost), evidence=evidence)
        if not set(lost) - {Ability.DEFAULT} and (evidence := harm(Topic.TRIVIAL_COPY)):
            fingerprint = frozen.non_trivial(_likely_cause(pair))
            yield replace(
                changed(pair, "type_property_lost", "it is no longer trivially copyable", fingerprint),
                evidence=evidence,
            )

    def _record(self, change: Change) -> None:
        """Records a lost trait, in place of any change that the declarations alone showed for it."""
        told = (
            at
            for at, known in enumerate(self.judged)
            if (known.rule, known.symbol) == ("special_member_lost", change.symbol)
        )
        if change.rule == "special_member_lost" and (at := next(told, None)) is not None:
            self.judged[at] = change
        else:
            self.found.append(change)
        layouts = [c for c in self.edit.changes if (c.rule, c.symbol) == ("layout_changed", change.symbol)]
        self.superseded += layouts * (change.rule == "type_property_lost")


def _is_another_value(result: Result) -> bool:
    about = result.question.about
    return result.outcome is Agreement.OTHER_VALUE and about is not None and about.kind is Kind.VARIABLE


def _same_class(old: Symbol, selected: Symbol | None) -> Symbol | None:
    """Finds the class `old` in the new tree, as `selected` or as a class nested in it."""
    classes = (s for s in (selected, *descendants([selected])) if s.kind is Kind.CLASS) if selected else ()
    return next((class_ for class_ in classes if class_.decl.name == old.decl.name), None)


def _likely_cause(pair: Pair) -> NonTrivial:
    """Guesses why a class is no longer trivially copyable. The guess only goes into the finding's id."""
    new = pair.new
    if any(member.has(Flag.VIRTUAL) for member in new.decl.members) or any(b.virtual for b in new.signature.bases):
        return NonTrivial(virtual=True)
    for ability, function in members.special_members(new).items():
        if ability is not Ability.DEFAULT and function.signature.value is None:
            return NonTrivial(special_member=ability)
    known = {field.canonical for field in members.fields_of(pair.old)}
    return NonTrivial(field=next((field.name for field in members.fields_of(new) if field.canonical not in known), ""))


def _no_longer_harmless(change: Change) -> Change:
    evidence = change.evidence
    if evidence and evidence.verdict is not Verdict.HARMLESS and get_rule(change.rule).severity is Severity.NOTE:
        return replace(change, evidence=replace(evidence, rule=evidence.rule or FOUND_BY_PROBES))
    return change


def _turn(change: Change) -> tuple[bool, ...]:
    subject = change.entry
    is_whole = subject is None or subject.kind is Kind.CLASS or subject.is_private
    is_harmless = get_rule(change.rule).severity is not Severity.ERROR
    return not is_certain(change), is_whole, change.effect is Effect.ADDED, is_harmless, change.effect is Effect.BODY


def _shares(change: Change) -> bool:
    """Tells whether a change may reuse results that another explains, as two changes of one alias or variable may."""
    return (
        change.entry is not None
        and change.entry.kind in (Kind.ALIAS, Kind.VARIABLE)
        and change.open_question is not None
    )


def _innocence(change: Change) -> tuple[bool, ...]:
    """Gives a sort key that puts the change most likely to have caused a disagreement first."""
    is_harmless = change.evidence is not None and change.evidence.verdict is Verdict.HARMLESS
    return is_harmless, get_rule(change.rule).severity is Severity.NOTE, change.effect is Effect.ADDED


def concerns(change: Change, result: Result) -> bool:
    subject, about = change.entry, result.question.about
    if subject is None or about is None or not _is_in_its_definition(change, result):
        return False
    if subject.kind in _CALLABLE and not subject.is_private:
        return _concerns_function(change, subject, result)
    if subject.kind is Kind.CLASS or subject.is_private or subject.kind in (Kind.USING, Kind.ENUM):
        return _concerns_scope(change, subject, result)
    if subject.decl.has(Flag.SPECIALISATION) and about.decl.has(Flag.SPECIALISATION):
        return any(symbol and symbol.decl is about.decl for symbol in (change.old, change.new))
    return about.decl.bare_name == subject.decl.bare_name


def _is_in_its_definition(change: Change, result: Result) -> bool:
    """Tells whether the result's instance selects the changed template or specialisation in either tree."""
    roots = [symbol.outermost for symbol in (change.old, change.new) if symbol]
    old, new = result.probe.selected
    if not (old or new) or (change.rule.startswith("template_") and change.entry is roots[0]):
        return True
    is_selected = any(symbol and symbol.decl is root.decl for symbol in (old, new) for root in roots)
    is_ambiguous = (
        new is None and change.entry is roots[0] and change.new is not None and roots[-1].decl.has(Flag.SPECIALISATION)
    )
    return is_selected or (is_ambiguous and result.question.topic is Topic.INSTANTIATION)


def _concerns_function(change: Change, subject: Symbol, result: Result) -> bool:
    about = result.question.about
    assert about is not None
    if subject.decl.name == DESTRUCTOR:
        return "destructible" in result.question.text
    if subject.kind is Kind.GUIDE:
        return about.kind in _CALLABLE
    if change.old and change.rule not in _BY_NAME and change.effect is not Effect.ADDED:
        if result.callee:
            return result.callee.decl is subject.decl or _is_same_function(result.callee, subject)
        return _is_same_function(about, subject)
    is_reached = result.route is not None and any(change.new and f.decl is change.new.decl for f in result.route.gained)
    is_namesake = about.kind in _CALLABLE and about.decl.bare_name == subject.decl.bare_name
    return is_reached or (is_namesake and not (result.route and result.outcome is not Agreement.AGREES))


def _is_same_function(first: Symbol, second: Symbol) -> bool:
    """Tells whether two symbols declare one function, such as a member and its definition outside the class."""
    is_apart = first.decl.has(Flag.DEFINITION) != second.decl.has(Flag.DEFINITION)
    same_type = (first.decl.name, first.decl.canonical) == (second.decl.name, second.decl.canonical)
    return first.decl is second.decl or (is_apart and same_type)


def _concerns_scope(change: Change, subject: Symbol, result: Result) -> bool:
    error = result.after.error
    if change.rule == "static_assert_added" and result.outcome not in (Agreement.AGREES, Agreement.ACCEPTED):
        path, first, last = change.blame[0]
        return error is not None and error.path == path and first <= error.line <= last
    if subject.kind is Kind.USING:
        return result.question.about is not None and result.question.about.decl.bare_name == subject.decl.bare_name
    return (
        subject.parent is None or subject.is_private or subject.decl.bare_name in _names_around(result.question.about)
    )


def _names_around(symbol: Symbol | None) -> Collection[str]:
    return (symbol.decl.bare_name, *_names_around(symbol.parent)) if symbol else ()
