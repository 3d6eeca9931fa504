"""Finds, among many candidate programs, one for each finding that compiles against base and not against the fork.

Candidates are sifted many to a parse. The one chosen is then compiled with no header but its own.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

from forksync.api.snapshot import Diagnostic
from forksync.compare.plan import Plan
from forksync.parse.parser import Parser
from forksync.witness.bench import Batch, Bench, Errors, Outcome, shown
from forksync.witness.includes import Includes
from forksync.witness.instance import Instance
from forksync.witness.program import CLIENT, Program, text_of

_BATCH, _ROUNDS, _OWNERS_KEPT = 4000, 3, 4


@dataclass(frozen=True)
class Result:
    program: str = ""
    """The witness, or for want of one a program that compiles against both trees."""
    error: str = ""
    form: str = ""


class Search:
    def __init__(self, parser: Parser, pool: Executor, plan: Plan, includes: Includes) -> None:
        self._plan, self._pool, self._includes = plan, pool, includes
        self._base = Bench(parser, plan.old_texts, plan.old_profile, {})
        self._fork = Bench(parser, plan.new_texts, plan.profile, plan.repaired)

    def usable(self, instances: Mapping[str, Sequence[Instance]]) -> dict[str, list[Instance]]:
        """Those that base can instantiate."""

        def program(one: Instance) -> Program:
            # clang reports a faulty instantiation once, and lets everything about it pass afterwards.
            alive = f"static_assert(sizeof({one.handle}) == 0);"
            return self._includes.completed(Program(headers=(one.entry.path,), setup=one.lines, claim=(alive,)))

        programs = {one: program(one) for group in instances.values() for one in group if _is_generic(one)}
        outcomes = self._sift(self._base, programs.values())
        good = {one for one, own in programs.items() if outcomes[own].claim and not outcomes[own].setup}
        return {
            key: [one for one in group if one in good or one not in programs][:_OWNERS_KEPT]
            for key, group in instances.items()
        }

    def results(self, candidates: Mapping[str, Sequence[Program]]) -> dict[str, Result]:
        left = {key: list(dict.fromkeys(map(self._includes.completed, group))) for key, group in candidates.items()}
        found: dict[str, Result] = {}
        harmless: dict[str, Result] = {}
        for _ in range(_ROUNDS):
            shared = [one for group in left.values() for one in group if not one.alone]
            on_base = self._sift(self._base, shared)
            on_fork = self._sift(self._fork, (one for one in shared if on_base[one].compiles))
            chosen = {}
            for key, group in left.items():
                group[:] = [one for one in group if one.alone or (one in on_fork and not on_fork[one].setup)]
                if passing := next((one for one in group if not one.alone and on_fork[one].compiles), None):
                    harmless.setdefault(key, Result(text_of(self._includes.choices(passing)[0], passing)))
                if best := next((one for one in group if one.alone or _own_error(one, on_fork[one])), None):
                    chosen[key] = best
            if not chosen:
                break
            confirmed = self._confirm(chosen.values())
            for key, program in chosen.items():
                left[key].remove(program)
                if program in confirmed:
                    found[key] = confirmed[program]
                    del left[key]
        return harmless | found

    def _sift(self, bench: Bench, programs: Iterable[Program]) -> dict[Program, Outcome]:
        distinct = list(dict.fromkeys(programs))
        batches = [distinct[start : start + _BATCH] for start in range(0, len(distinct), _BATCH)]
        done = self._pool.map(lambda batch: bench.run(self._includes.for_all(batch), batch).outcomes, batches)
        return dict(zip(distinct, (one for outcomes in done for one in outcomes), strict=True))

    def _confirm(self, programs: Iterable[Program]) -> dict[Program, Result]:
        groups: dict[object, list[Program]] = {}
        for one in dict.fromkeys(programs):
            groups.setdefault(one if one.alone else one.headers, []).append(one)
        return {one: result for found in self._pool.map(self._confirm_group, groups.values()) for one, result in found}

    def _confirm_group(self, programs: list[Program]) -> list[tuple[Program, Result]]:
        base, fork = self._base.as_written(), self._fork.as_written()
        for includes in self._includes.choices(programs[0]):
            if clean := _compiling(lambda some, includes=includes: base.run(includes, some), programs):
                break
        else:
            return []
        batch = fork.run(includes, clean)
        if any(one.path == CLIENT for one in batch.shared):
            return []  # a header that they include is gone, which is another finding
        errors = [
            self._damage(one, includes, outcome) or _own_error(one, outcome)
            for one, outcome in zip(clean, batch.outcomes, strict=True)
        ]
        return [
            (one, Result(text_of(includes, one), shown(error), one.form))
            for one, error in zip(clean, errors, strict=True)
            if error
        ]

    def _damage(self, program: Program, includes: Sequence[str], outcome: Outcome) -> Diagnostic | None:
        """An unpaired bracket fails far from its line. Its errors are those that mending it alone takes away."""
        path = next((one.path for one in self._plan.damage if (one.path, one.line) == program.place), None)
        if path is None:
            return None
        source = text_of(tuple(includes), program)
        mended = self._fork.errors(source)
        return next((one for one in self._fork.as_written(only=path).errors(source) if one not in mended), None)


def _compiling(run: Callable[[Sequence[Program]], Batch], programs: Sequence[Program]) -> Sequence[Program]:
    """Those that compile together with no error anywhere."""
    while programs:
        batch = run(programs)
        kept = [one for one, outcome in zip(programs, batch.outcomes, strict=True) if outcome.compiles]
        if len(kept) == len(programs):
            return () if batch.shared else programs
        programs = () if batch.shared else kept
    return ()


def _own_error(program: Program, outcome: Outcome) -> Diagnostic | None:
    errors: Errors = () if outcome.setup else outcome.claim
    if program.place:
        return next((one for one in errors if program.place in ((one.path, one.line), *one.trail)), None)
    own = (one for one in errors[:1] if program.in_library or (one.path == CLIENT and not one.in_sdk))
    return next((one for one in own if re.search(program.expected, one.message)), None)


def _is_generic(instance: Instance | None) -> bool:
    return instance is not None and (instance.entry.signature.head is not None or _is_generic(instance.outer))
