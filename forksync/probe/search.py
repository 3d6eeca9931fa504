"""Finds, among many candidate programs, one for each finding that compiles against base and not against the fork.

Candidates are sifted many to a parse. The one chosen is then compiled with no header but its own.
"""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.compare.engine import Engine
from forksync.compare.plan import Plan
from forksync.probe.bench import Bench, Errors, Outcome, shown
from forksync.probe.includes import Includes
from forksync.probe.instance import Instance
from forksync.probe.program import CLIENT, Program, text_of
from forksync.probe.record import with_records

_BATCH, _ROUNDS, _OWNERS_KEPT, _FEW_PARSES = 10_000, 3, 8, 16


@dataclass(frozen=True)
class Result:
    program: str = ""
    """The witness, or for want of one a program that compiles against both trees."""
    error: str = ""
    form: str = ""


class Search:
    def __init__(self, engine: Engine, plan: Plan, includes: Includes) -> None:
        self._plan, self._pool, self._includes = plan, engine.pool, includes
        self._base = Bench(engine, plan.old_source, plan.old_profile, {})
        self._fork = Bench(engine, plan.new_source, plan.profile, plan.repaired)

    def usable(self, instances: Mapping[str, Sequence[Instance]]) -> dict[str, list[Instance]]:
        """Those that both trees can instantiate."""

        def program(one: Instance) -> Program:
            # clang reports a faulty instantiation once, and lets everything about it pass afterwards.
            alive = f"static_assert(sizeof({one.handle}) == 0);"
            return self._includes.completed(Program(headers=one.headers, setup=one.lines, claim=(alive,)))

        programs = {one: program(one) for group in instances.values() for one in group if _is_generic(one)}
        good = list(programs.values())
        for bench in (self._base, self._fork):
            good = [one for one, outcome in self._sift(bench, good).items() if outcome.claim and not outcome.setup]
        # Another name for a class may lead to any of its specialisations.
        kept = set(good)
        tests = {one: replace(own, claim=one.selection) for one, own in programs.items() if own in kept}
        outcomes = self._sift(self._base, (own for own in tests.values() if own.claim))
        kept_instances = {one for one, own in tests.items() if not own.claim or outcomes[own].compiles}
        return {
            key: [one for one in group if one not in programs or one in kept_instances][:_OWNERS_KEPT]
            for key, group in instances.items()
        }

    def results(self, candidates: Mapping[str, Sequence[Program]]) -> dict[str, Result]:
        groups = {key: list(dict.fromkeys(map(self._includes.completed, group))) for key, group in candidates.items()}
        open_ = (one for group in groups.values() for one in group if one.recorded)
        filled = with_records(open_, *(functools.partial(self._sift, bench) for bench in (self._base, self._fork)))
        for key, group in groups.items():
            kept = (self._includes.with_headers(filled[one]) if one in filled else one for one in group)
            groups[key] = [one for one in kept if not one.recorded]
        on_base = self._sift(self._base, (one for group in groups.values() for one in group if not one.alone))
        on_fork = self._sift(self._fork, (one for one, outcome in on_base.items() if outcome.compiles))
        found, left = {}, {}
        for key, group in groups.items():
            if harmless := next((one for one in group if one in on_fork and on_fork[one].compiles), None):
                found[key] = Result(text_of(self._includes.choices(harmless)[0], harmless))
            left[key] = [one for one in group if one.alone or (one in on_fork and _own_error(one, on_fork[one]))]
        if len({group[0].headers for group in left.values() if group}) > _FEW_PARSES:
            for group in left.values():
                group[:] = dict.fromkeys((*map(self._includes.pooled, group[: _ROUNDS - 1]), *group))
        for _ in range(_ROUNDS):
            chosen = {key: group.pop(0) for key, group in left.items() if group}
            confirmed = self._confirm(chosen.values())
            for key, program in chosen.items():
                if program in confirmed:
                    found[key] = confirmed[program]
                    del left[key]
        return found

    def _sift(self, bench: Bench, programs: Iterable[Program]) -> dict[Program, Outcome]:
        # Twins must share one outcome: a faulty instantiation is reported only for the first of them.
        texts = {one: Program(headers=one.headers, setup=one.setup, claim=one.claim) for one in programs}
        distinct = list(dict.fromkeys(texts.values()))
        batches = [distinct[start : start + _BATCH] for start in range(0, len(distinct), _BATCH)]
        done = self._pool.map(lambda batch: bench.run(self._includes.for_all(batch), batch).outcomes, batches)
        found = dict(zip(distinct, (one for outcomes in done for one in outcomes), strict=True))
        return {one: found[text] for one, text in texts.items()}

    def _confirm(self, programs: Iterable[Program]) -> dict[Program, Result]:
        groups: dict[object, list[Program]] = {}
        for one in dict.fromkeys(programs):
            groups.setdefault(one if one.bare else one.headers, []).append(one)
        return {one: result for found in self._pool.map(self._confirm_group, groups.values()) for one, result in found}

    def _confirm_group(self, programs: list[Program]) -> list[tuple[Program, Result]]:
        base, fork = self._base.as_written(), self._fork.as_written()
        tried = ((one, _compiling(base, one, programs)) for one in self._includes.choices(programs[0]))
        includes, clean = next((pair for pair in tried if pair[1]), ((), []))
        while clean:
            batch = fork.run(includes, clean)
            if any(one.path == CLIENT for one in batch.early):
                break  # a header that they include is gone, which is another finding
            outcomes = {one: own for one, own in zip(clean, batch.outcomes, strict=True) if not own.setup}
            if len(outcomes) == len(clean):  # or another may rest on the same faulty instantiation, unreported
                errors = {one: self._damage(one, includes) or _own_error(one, own) for one, own in outcomes.items()}
                return [
                    (one, Result(text_of(includes, one), shown(why), one.form)) for one, why in errors.items() if why
                ]
            clean = list(outcomes)
        return []

    def _damage(self, program: Program, includes: Sequence[str]) -> Diagnostic | None:
        """An unpaired bracket fails far from its line. Its errors are those that mending it alone takes away."""
        path = next((one.path for one in self._plan.damage if (one.path, one.line, one.line) == program.place), None)
        if path is None:
            return None
        source = text_of(tuple(includes), program)
        mended = self._fork.errors(source)
        return next((one for one in self._fork.as_written(only=path).errors(source) if one not in mended), None)


def _compiling(bench: Bench, includes: Sequence[str], programs: list[Program]) -> list[Program]:
    """Those that compile after these includes with no error anywhere."""
    batch = bench.run(includes, programs)
    outcomes = dict(zip(programs, batch.outcomes, strict=True))
    # A faulty instantiation is reported once, so the same claim would fail in the next program next time.
    faulty = {one.claim for one, own in outcomes.items() if own.claim and own.claim[0].path != CLIENT}
    kept = [one for one, own in outcomes.items() if own.compiles and one.claim not in faulty]
    if batch.early or not kept or (batch.late and len(programs) == 1):
        return []
    if len(kept) < len(programs):
        return _compiling(bench, includes, kept)
    halves = (kept[: len(kept) // 2], kept[len(kept) // 2 :])
    return [one for half in halves for one in _compiling(bench, includes, half)] if batch.late else kept


def _own_error(program: Program, outcome: Outcome) -> Diagnostic | None:
    errors: Errors = () if outcome.setup else outcome.claim
    if program.place:
        path, first, last = program.place
        named = ((one, place) for one in errors for place in ((one.path, one.line), *one.trail))
        own = [one for one, place in named if place[0] == path and first <= place[1] <= last]
    else:
        own = [one for one in errors[:1] if program.in_library or (one.path == CLIENT and not one.in_sdk)]
    return next((one for one in own if re.search(program.expected, one.message)), None)


def _is_generic(instance: Instance | None) -> bool:
    return instance is not None and (instance.entry.signature.head is not None or _is_generic(instance.outer))
