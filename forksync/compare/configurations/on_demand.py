"""Adds a configuration for edits that lie in branches which no profile takes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from forksync.api.diff import builds
from forksync.api.model.change import Change, Effect
from forksync.compare.configurations.edits import BranchEdit
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, parse_part, with_changes
from forksync.compare.plan import Plan
from forksync.compare.standard_names import standard_clashes
from forksync.compare.wrapper_definitions import wrapper_definitions
from forksync.cxx.projection.lines import Projector
from forksync.cxx.tokens import is_name
from forksync.threads import Future

_MAX_PASSES = 8
_ARCH = "__CUDA_ARCH"
_KEY = " in another configuration"


@dataclass(frozen=True)
class Configuration:
    name: str
    parent: str
    """The profile that this is a variant of. Its findings are reported under that name."""


class OnDemand:
    """Compiles edits under extra configurations. `profiles` are upstream's; `lead` is the pass over all headers."""

    def __init__(self, engine: Engine, lead: Pass, profiles: Sequence[str], projector: Projector) -> None:
        self._engine, self._lead, self._profiles = engine, lead, profiles
        self._config, self._projector = engine.config, projector

    def judge(
        self, edits: Sequence[BranchEdit], known: Sequence[Change]
    ) -> tuple[list[tuple[str, Change]], list[BranchEdit]]:
        """Return the changes that `known` lacks, each with a profile, and the edits that nothing compiled."""
        chosen = sorted(self._choose(edits).items(), key=lambda item: (-len(item[1]), item[0].name))[:_MAX_PASSES]
        passes = self._engine.pool.map(lambda item: self._run(*item), chosen)
        seen = {(*_identity(change), mark) for change in known for mark in change.fingerprints}
        found, judged = [], set()
        for (configuration, group), done in zip(chosen, passes, strict=True):
            sound = [edit for edit in group if not _is_broken_in_base(done, edit)]
            judged.update(sound)
            for change in done.changes:
                fresh = tuple(mark for mark in change.fingerprints if (*_identity(change), mark) not in seen)
                seen.update((*_identity(change), mark) for mark in fresh)
                if fresh and (near := _nearest(sound, change)):
                    found.append((configuration.parent, _in_configuration(change, fresh, near, configuration)))
        return found, [edit for edit in edits if edit not in judged]

    def _choose(self, edits: Sequence[BranchEdit]) -> dict[Configuration, list[BranchEdit]]:
        """Group the edits by the first candidate configuration under which the preprocessor keeps each."""
        chosen: dict[Configuration, list[BranchEdit]] = {}
        pending = {edit: self._candidates(edit) for edit in edits}
        while trials := {edit: trial for edit, candidates in pending.items() if (trial := next(candidates, None))}:
            distinct = list(dict.fromkeys(trials.values()))
            plans = dict(zip(distinct, self._engine.pool.map(self._plan, distinct), strict=True))
            pending = {edit: pending[edit] for edit in trials}
            for edit, trial in trials.items():
                if edit.is_met(plans[trial].old, plans[trial].new):
                    chosen.setdefault(trial, []).append(edit)
                    del pending[edit]
        return chosen

    def _candidates(self, edit: BranchEdit) -> Iterator[Configuration]:
        profiles, variant = self._config.profile, self._engine.compilers.variant
        yield from (Configuration(name, name) for name in self._profiles if profiles[name].builds_only)
        values = edit.case.settings[0]
        derived = values.keys() & edit.trees.new.defined_macros.keys()
        # A name with a leading underscore is the compiler's own: to define it would not make this that compiler.
        options = [
            f"{name}={value}"
            for name, value in values.items()
            if value is not None and name[0] != "_" and is_name(name)
        ]
        if derived or any(name.startswith(_ARCH) for name in values):
            numbers = set(re.findall(r"\d\d\d?", f"{edit.case.when[0]} {edit.path}"))
            for name in self._profiles:
                # One that the condition or the path mentions is the likeliest.
                gpus = sorted(profiles[name].gpus, key=lambda gpu: _numbers_of(gpu).isdisjoint(numbers))
                yield from (Configuration(variant(name, gpu), name) for gpu in gpus)
        if options:
            for name in self._profiles:
                if not profiles[name].builds_only:
                    yield Configuration(variant(name, defines=options), name)

    def _plan(self, configuration: Configuration) -> Plan:
        lead = self._lead.plan
        return self._engine.planner.plan(lead.old_source, lead.new_source, configuration.name)

    def _run(self, configuration: Configuration, edits: Sequence[BranchEdit]) -> Pass:
        lead: Future[Pass] = Future()
        lead.set_result(self._lead)
        paths = frozenset(edit.path for edit in edits)
        done = with_changes(parse_part(self._engine, self._plan(configuration), self._lead.plan, lead, paths))
        faults = wrapper_definitions(self._engine, done, self._projector).faults
        return replace(done, changes=(*done.changes, *faults, *standard_clashes(self._engine, done)))


def _numbers_of(gpu: str) -> set[str]:
    """Return the numbers by which macros name a GPU: 75 and 750 for sm_75."""
    return {spelling[:3] for number in re.findall(r"\d+", gpu) for spelling in (number, f"{number}0")}


def _identity(change: Change) -> tuple[str, str, str]:
    return change.rule, change.symbol, change.key


def _is_broken_in_base(done: Pass, edit: BranchEdit) -> bool:
    """Whether an error in base hides the edit. Any in its header does, unless it is in another function's body."""
    lines = [piece.first for piece in edit.hunk.pieces if not piece.is_new]
    for error in done.old.errors.get(edit.path, ()):
        around = builds.enclosing(done.old, error.path, error.line)
        if not (around and lines and builds.is_in_a_body(around)) or any(
            around.lines[0] <= line <= around.lines[1] for line in lines
        ):
            return True
    return False


def _nearest(edits: Sequence[BranchEdit], change: Change) -> BranchEdit | None:
    """The edit that most likely causes a change. A compile error may show in another header."""
    candidates = [edit for edit in edits if edit.path == change.path or change.effect is Effect.BUILD]
    return min(candidates, key=lambda edit: (edit.path != change.path, abs(edit.lines[0] - change.line)), default=None)


def _in_configuration(
    change: Change, fingerprints: tuple[str, ...], edit: BranchEdit, configuration: Configuration
) -> Change:
    """Label a change with its configuration. Its own key keeps it from altering the ids of the profiles' findings."""
    when = f", when `{edit.case.when[0]}`" if edit.case.when[0] else ""
    message = f"{change.message}{when} (compiled as {configuration.name})"
    return replace(change, key=change.key + _KEY, fingerprints=fingerprints, message=message)
