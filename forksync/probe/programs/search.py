"""Finds, among many candidate programs, one for each finding that compiles against base and not against the fork.

Candidates are screened many to a parse. The one chosen is then compiled with no header but its own.
"""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.probe.compiler import Errors, Outcome, ProbeCompiler, error_text
from forksync.probe.includes import IncludeChooser
from forksync.probe.instances.instance import Instance
from forksync.probe.programs.program import CLIENT, Program, text_of
from forksync.probe.trees import TreePair

_BATCH, _ROUNDS, _OWNERS_KEPT, _FEW_PARSES = 10_000, 3, 8, 16
Groups = dict[str, list[Program]]
"""Candidate programs, by the id of their finding."""


@dataclass(frozen=True)
class SearchResult:
    program: str = ""
    """The witness, or for want of one a program that compiles against both trees."""
    error: str = ""
    form: str = ""


class WitnessSearch:
    def __init__(self, trees: TreePair, includes: IncludeChooser) -> None:
        self._damage, self._pool, self._includes = trees.damage, trees.pool, includes
        self._base, self._fork = ProbeCompiler(trees.base), ProbeCompiler(trees.fork)

    def usable(self, instances: Mapping[str, Sequence[Instance]]) -> dict[str, list[Instance]]:
        """The instances that both trees can instantiate."""
        templates = (instance for group in instances.values() for instance in group if _is_generic(instance))
        programs = {instance: self._instantiation(instance) for instance in templates}
        working = set(self._instantiated(self._fork, self._instantiated(self._base, programs.values())))
        # An alias of a class template may lead to any of its specialisations.
        tests = {
            instance: replace(program, claim=instance.selection)
            for instance, program in programs.items()
            if program in working
        }
        outcomes = self._screen(self._base, (test for test in tests.values() if test.claim))
        unusable = programs.keys() - {key for key, test in tests.items() if not test.claim or outcomes[test].compiles}
        return {
            key: [instance for instance in group if instance not in unusable][:_OWNERS_KEPT]
            for key, group in instances.items()
        }

    def results(self, candidates: Mapping[str, Sequence[Program]]) -> dict[str, SearchResult]:
        """For each key, the first candidate that is a witness, or else one that compiles against both trees."""
        groups = {key: list(dict.fromkeys(map(self._includes.completed, group))) for key, group in candidates.items()}
        batched = (program for group in groups.values() for program in group if not program.alone)
        on_base = self._screen(self._base, batched)
        on_fork = self._screen(self._fork, (program for program, outcome in on_base.items() if outcome.compiles))
        promising = {key: _promising(group, on_fork) for key, group in groups.items()}
        return self._harmless(groups, on_fork) | self._first_confirmed(self._pooled(promising))

    def _instantiation(self, instance: Instance) -> Program:
        """clang reports a faulty instantiation once, and then lets every claim about it pass, even this false one."""
        claim = f"static_assert(sizeof({instance.handle}) == 0);"
        return self._includes.completed(Program(headers=instance.headers, setup=instance.lines, claim=(claim,)))

    def _instantiated(self, compiler: ProbeCompiler, programs: Iterable[Program]) -> list[Program]:
        outcomes = self._screen(compiler, programs)
        return [program for program, outcome in outcomes.items() if outcome.claim and not outcome.setup]

    def _harmless(self, groups: Groups, on_fork: Mapping[Program, Outcome]) -> dict[str, SearchResult]:
        results = {}
        for key, group in groups.items():
            if harmless := next(
                (program for program in group if program in on_fork and on_fork[program].compiles), None
            ):
                results[key] = SearchResult(text_of(self._includes.choices(harmless)[0], harmless))
        return results

    def _pooled(self, groups: Groups) -> Groups:
        """Each set of includes costs a parse. If there are many, versions that share theirs are tried first."""
        if len({group[0].headers for group in groups.values() if group}) <= _FEW_PARSES:
            return groups
        return {
            key: list(dict.fromkeys((*map(self._includes.pooled, group[: _ROUNDS - 1]), *group)))
            for key, group in groups.items()
        }

    def _first_confirmed(self, groups: Groups) -> dict[str, SearchResult]:
        results: dict[str, SearchResult] = {}
        for turn in range(_ROUNDS):
            chosen = {key: group[turn] for key, group in groups.items() if key not in results and turn < len(group)}
            confirmed = self._confirm(chosen.values())
            results |= {key: confirmed[program] for key, program in chosen.items() if program in confirmed}
        return results

    def _screen(self, compiler: ProbeCompiler, programs: Iterable[Program]) -> dict[Program, Outcome]:
        """Compile in large batches, each after the headers of all its programs."""
        # Programs with the same text must share one outcome: a faulty instantiation is reported only for the first.
        texts = {
            program: Program(headers=program.headers, setup=program.setup, claim=program.claim) for program in programs
        }
        distinct = list(dict.fromkeys(texts.values()))
        batches = [distinct[start : start + _BATCH] for start in range(0, len(distinct), _BATCH)]
        done = self._pool.map(lambda batch: compiler.run(self._includes.for_all(batch), batch).outcomes, batches)
        outcomes = dict(zip(distinct, itertools.chain.from_iterable(done), strict=True))
        return {program: outcomes[text] for program, text in texts.items()}

    def _confirm(self, programs: Iterable[Program]) -> dict[Program, SearchResult]:
        """Those that are witnesses with no header but their own, against the trees as they are written."""
        groups: dict[object, list[Program]] = {}
        for program in dict.fromkeys(programs):
            groups.setdefault(program if program.bare else program.headers, []).append(program)
        return dict(itertools.chain.from_iterable(self._pool.map(self._confirm_group, groups.values())))

    def _confirm_group(self, programs: list[Program]) -> list[tuple[Program, SearchResult]]:
        base, fork = self._base.as_written(), self._fork.as_written()
        tried = ((includes, _compiling(base, includes, programs)) for includes in self._includes.choices(programs[0]))
        includes, clean = next((pair for pair in tried if pair[1]), ((), []))
        return [
            (program, SearchResult(text_of(includes, program), error_text(error), program.form))
            for program, outcome in _with_working_setup(fork, includes, clean).items()
            if (error := self._bracket_error(program, includes) or _claimed_error(program, outcome))
        ]

    def _bracket_error(self, program: Program, includes: Sequence[str]) -> Diagnostic | None:
        """An unpaired bracket fails far from its line. Its errors are those that go away when it alone is repaired."""
        damage = self._damage
        path = next((fault.path for fault in damage if (fault.path, fault.line, fault.line) == program.place), None)
        if path is None:
            return None
        source = text_of(tuple(includes), program)
        repaired = self._fork.errors(source)
        return next((error for error in self._fork.as_written(only=path).errors(source) if error not in repaired), None)


def _promising(programs: Sequence[Program], on_fork: Mapping[Program, Outcome]) -> list[Program]:
    """Those that failed as they claim in their batch, and those that cannot be batched."""
    return [
        program
        for program in programs
        if program.alone or (program in on_fork and _claimed_error(program, on_fork[program]))
    ]


def _with_working_setup(
    fork: ProbeCompiler, includes: Sequence[str], programs: list[Program]
) -> dict[Program, Outcome]:
    """The outcomes of a batch in which no set-up fails. One that does may hide the same fault in a later program."""
    while programs:
        batch = fork.run(includes, programs)
        if any(error.path == CLIENT for error in batch.early):
            break  # a header that they include is gone, which is another finding
        pairs = zip(programs, batch.outcomes, strict=True)
        outcomes = {program: outcome for program, outcome in pairs if not outcome.setup}
        if len(outcomes) == len(programs):
            return outcomes
        programs = list(outcomes)
    return {}


def _compiling(compiler: ProbeCompiler, includes: Sequence[str], programs: list[Program]) -> list[Program]:
    """Those that compile after these includes with no error anywhere."""
    batch = compiler.run(includes, programs)
    outcomes = list(zip(programs, batch.outcomes, strict=True))
    # A faulty instantiation is reported once, so the same claim would fail in the next program next time.
    faulty = {program.claim for program, outcome in outcomes if outcome.claim and outcome.claim[0].path != CLIENT}
    kept = [program for program, outcome in outcomes if outcome.compiles and program.claim not in faulty]
    if batch.early or not kept or (batch.late and len(programs) == 1):
        return []
    if len(kept) < len(programs):
        return _compiling(compiler, includes, kept)
    halves = (kept[: len(kept) // 2], kept[len(kept) // 2 :])
    return [program for half in halves for program in _compiling(compiler, includes, half)] if batch.late else kept


def _claimed_error(program: Program, outcome: Outcome) -> Diagnostic | None:
    """The error that the program was written to cause, if it is among the compiler's."""
    errors: Errors = () if outcome.setup else outcome.claim
    if program.place:
        path, first, last = program.place
        named = ((error, place) for error in errors for place in ((error.path, error.line), *error.trail))
        placed = [error for error, place in named if place[0] == path and first <= place[1] <= last]
    else:
        placed = [error for error in errors[:1] if program.in_library or (error.path == CLIENT and not error.in_sdk)]
    return next((error for error in placed if re.search(program.expected, error.message)), None)


def _is_generic(instance: Instance | None) -> bool:
    return instance is not None and (instance.symbol.signature.head is not None or _is_generic(instance.outer))
