"""Probes all that differs between two trees, and gives each change its evidence."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from forksync.api.model.change import Change, Effect, Evidence, Verdict
from forksync.api.model.limits import TooComplex
from forksync.api.model.snapshot import Answer, Kind
from forksync.api.model.subject import Subject
from forksync.probe.batch import Asker, Replies
from forksync.probe.edits import EditedName, EditFinder, Name
from forksync.probe.includes import IncludeChooser
from forksync.probe.instances.arguments import ArgumentGuesser
from forksync.probe.instances.instance import Instance, UnspellableError
from forksync.probe.questions.choice import ProbeWriter, Viable
from forksync.probe.questions.formulas import Formula
from forksync.probe.questions.question import Probe, Question, distinct
from forksync.probe.relevance import is_settled, is_worth_probing, reaches_its_users
from forksync.probe.trees import TreePair
from forksync.probe.verdicts import forced
from forksync.probe.verdicts.attribution import Attribution, concerns, is_error
from forksync.probe.verdicts.evidence import Comparison, is_open
from forksync.probe.verdicts.results import Agreement, Result, ResultReader
from forksync.probe.verdicts.witnesses import confirm

T = TypeVar("T")
_MANY_EDITS, _LARGE_TREE, _USERS_IF_SWEEPING = 40, 1 << 20, 2


@dataclass(frozen=True)
class Judgement:
    replaced: list[tuple[Change, Change]]
    """Each change that gained evidence, paired with its new form."""
    found: list[Change]
    """The changes that only the probes saw."""
    superseded: Sequence[Change] = ()
    """The changes that a change in `found` describes better."""


def find_edits(trees: TreePair, paths: Collection[str], changes: Sequence[Change]) -> list[EditedName]:
    """Lists the edits that probes can tell something about, each with its dependents."""
    finder = EditFinder(trees)
    edits = [edit for edit in finder.edits(paths, changes) if is_worth_probing(edit, trees.old, trees.new)]
    if is_sweeping := _is_sweeping(trees, edits):
        edits = [edit for edit in edits if not is_settled(edit)]
    for edit in filter(reaches_its_users, edits):
        finder.add_dependents(edit)
        del edit.dependents[_USERS_IF_SWEEPING if is_sweeping else len(edit.dependents) :]
    for subject in itertools.chain(edits, *(edit.dependents for edit in edits)):
        subject.is_one_of_many = is_sweeping
    return edits


def _is_sweeping(trees: TreePair, edits: Sequence[EditedName]) -> bool:
    """Tells whether there are so many edits in so large a tree that the usual probing would take an hour."""
    return len(edits) > _MANY_EDITS and sum(len(view.text) for view in trees.old.tree.views.values()) > _LARGE_TREE


class ProbeRun:
    def __init__(self, trees: TreePair, edits: Sequence[EditedName], changes: Sequence[Change]) -> None:
        """`changes` holds every change of a declaration or a macro, including those in `edits`."""
        self._trees, self._edits, self._changes, config = trees, edits, changes, trees.config
        self._guesser = ArgumentGuesser(trees.old, trees.new, config)
        self._includes, self._reader = IncludeChooser(trees, self._guesser.made_up), ResultReader(trees)
        self._writers: dict[EditedName, ProbeWriter] = {}
        self._results: dict[EditedName, list[Result]] = {}

    def judgement(self) -> Judgement:
        formulas = self._ask_all()
        return Judgement([], []) if formulas is None else self._attributed(formulas)

    def proofs(self) -> dict[Change, Evidence]:
        """Gives each change the plainest witness that concerns it, even if that concerns another change too."""
        if self._ask_all() is None:
            return {}
        found = {}
        for edit in self._edits:
            for change in edit.changes:
                results = [result for result in self._results[edit] if result.program and concerns(change, result)]
                if evidence := Comparison(results, True).harm():
                    found[change] = evidence
        return found

    def _ask_all(self) -> dict[Change, Verdict | None] | None:
        """Runs the probes, stores their results and gives the formulas' verdicts, or None with nothing to ask."""
        subjects = dict.fromkeys(subject for edit in self._edits for subject in (edit, *edit.dependents))
        self._writers = {edit: ProbeWriter(edit, self._guesser, self._trees.old, self._trees.new) for edit in subjects}
        candidates = {edit: _spellable(writer.candidates()) for edit, writer in self._writers.items()}
        classes = {edit: {self._writers[edit].instantiation(i): i for i in own} for edit, own in candidates.items()}
        others = {edit: _spellable(writer.about_the_rest()) for edit, writer in self._writers.items()}
        formulas = self._formulas()
        first = [probe for edit in subjects for probe in (*classes[edit], *others[edit])]
        if not first and not formulas:
            return None
        self._askers = self._askers_for([*first, *(pair[0] for _, pair in formulas.values())])
        base, fork = self._ask(*([*first, *(pair[side] for _, pair in formulas.values())] for side in (0, 1)))
        verdicts = {key: formula.verdict(base, fork) for key, (formula, _) in formulas.items()}
        self._results = {edit: list(self._reader.results(others[edit], base, fork)) for edit in subjects}
        pending = {
            edit: [*self._member_probes(edit, classes[edit], base, fork), *_follow_ups(others[edit], base, fork)]
            for edit in subjects
        }
        while probes := [probe for own in pending.values() for probe in own]:
            base, fork = self._ask(probes, probes)
            for edit, own in pending.items():
                self._results[edit] += self._reader.results(own, base, fork)
            pending = {edit: _follow_ups(own, base, fork) for edit, own in pending.items()}
        self._look_closer()
        return verdicts

    def _formulas(self) -> dict[Change, tuple[Formula, tuple[Probe, Probe]]]:
        formulas, tables = {}, (self._trees.old, self._trees.new)
        of_edits = (change for edit in self._edits for change in edit.changes)
        for change in (*of_edits, *(change for change in self._changes if change.subject is Subject.MACRO)):
            path = change.old.path if change.old else change.path
            if change.open_question and path in self._trees.old.tree.views:
                formula = Formula(change, *change.open_question, tables)
                formulas[change] = formula, formula.probes(path)
        return formulas

    def _askers_for(self, probes: Sequence[Probe]) -> tuple[Asker, Asker]:
        trees, made_up = self._trees, self._guesser.made_up
        headers = self._includes.for_probes(probes)
        return Asker.after(trees.base, trees.old.tree, headers, made_up), Asker.after(
            trees.fork, trees.new.tree, headers, made_up
        )

    def _ask(self, of_base: Sequence[Probe], of_fork: Sequence[Probe]) -> tuple[Replies, Replies]:
        base = self._trees.pool.submit(self._askers[0].ask, of_base)
        fork = self._askers[1].ask(of_fork)
        return base.result(), fork

    def _member_probes(
        self, edit: EditedName, instances: Mapping[Probe, Instance], base: Replies, fork: Replies
    ) -> list[Probe]:
        """Makes probes of the members of the instances that both trees compile, and records which ones those are."""
        viable, at = [], self._reader.symbol_at
        for probe, instance in instances.items():
            completes, which = probe.questions
            old, new = (
                at(table, answer.selected)
                if _answer(replies, completes) and (answer := _answer(replies, which))
                else None
                for table, replies in ((self._trees.old, base), (self._trees.new, fork))
            )
            asked = replace(probe, questions=(completes,), selected=(old, new))
            if old or new:
                self._results[edit] += self._reader.results([asked], base, fork)
            if old and old.kind is Kind.CLASS and _answer(fork, completes):
                viable.append(Viable(instance, old, new))
        return _spellable(self._writers[edit].about_classes(viable))

    def _look_closer(self) -> None:
        """Evaluates the calls that reach other functions, and confirms the disagreements."""
        unsettled = []
        for edit, results in self._results.items():
            is_rerouted = any(result.outcome is Agreement.REROUTED for result in results)
            if is_rerouted or any(is_open(change) and not (change.old and change.new) for change in edit.changes):
                unsettled += results
        forced.evaluate(unsettled, self._trees, self._includes, self._guesser.made_up)
        confirm(list(self._results.values()), *self._askers, self._includes)

    def _attributed(self, formulas: Mapping[Change, Verdict | None]) -> Judgement:
        parts = {e: Attribution(e, self._results[e], self._writers[e].hints.is_about_sign) for e in self._edits}
        for edit, part in parts.items():
            users = (
                []
                if edit.is_internal and not edit.new and any(map(_has_own_change, edit.dependents))
                else edit.dependents
            )
            part.judge_changes(formulas, [result for user in users for result in self._results[user]])
        judged = {change: now for e, part in parts.items() for change, now in zip(e.changes, part.judged, strict=True)}
        culprits = {_name_of(change) for change in self._changes if is_error(judged.get(change, change))}
        culprits |= {edit.name for edit, part in parts.items() if part.has_error}
        # An edit with a change of its own is the likelier cause.
        for edit in sorted(parts, key=lambda edit: (not edit.changes, bool(edit.old))):
            others = culprits - {edit.name}
            users = [user for user in edit.dependents if not user.uses(others) and (user.cause or edit.is_internal)]
            # An edit that only follows another's new name, or an unnamed enum's value that has its error, is no news.
            words = {*self._writers[edit].hints.edited, *(edit.tokens[0] if " " in edit.name[1] else ())}
            if not edit.uses({name for name in others if name[1] in words}):
                parts[edit].judge_the_rest([r for user in users for r in self._results[user]], edit.uses(others))
            if parts[edit].has_error:
                culprits |= {edit.name}
        pairs = [pair for edit, part in parts.items() for pair in zip(edit.changes, part.judged, strict=True)]
        macros = (change for change in self._changes if change.subject is Subject.MACRO and change in formulas)
        pairs += [(change, Comparison((), False, change, formulas[change]).judged()) for change in macros]
        found = [change for part in parts.values() for change in part.found]
        superseded = [change for part in parts.values() for change in part.superseded]
        return Judgement([pair for pair in pairs if pair[0] is not pair[1]], found, superseded)


def _answer(replies: Replies, question: Question) -> Answer | None:
    return replies[question].answer if question in replies else None


def _follow_ups(probes: Sequence[Probe], base: Replies, fork: Replies) -> list[Probe]:
    """Makes further probes for the function instances that compiled in either tree. Most guesses do not."""
    viable = (p for p in probes if p.then and any(_answer(side, q) for q in p.questions for side in (base, fork)))
    turns: Counter[int] = Counter()
    more = []
    for probe in viable:
        turns[key := id(probe.questions[0].about and probe.questions[0].about.decl)] += 1
        if probe.then and (questions := distinct(_spellable(probe.then(turns[key] - 1)))):
            more.append(replace(probe, questions=questions, then=None))
    return more


def _has_own_change(edit: EditedName) -> bool:
    """Tells whether an edit has a change other than an addition, which is then the likelier cause of its results."""
    return any(change.effect is not Effect.ADDED for change in edit.changes)


def _name_of(change: Change) -> Name:
    """Gives the scope and name of a change's outermost declaration. A macro gets the empty scope."""
    outermost = change.entry.outermost if change.entry else None
    return (outermost.scope, outermost.decl.bare_name) if outermost else ("", change.symbol)


def _spellable(items: Iterable[T]) -> list[T]:
    """Collects items until one cannot be spelt in a program or exceeds a limit, and drops the rest."""
    made: list[T] = []
    with contextlib.suppress(UnspellableError, TooComplex):
        made.extend(items)
    return made
