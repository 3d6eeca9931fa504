"""Compares two trees under several profiles at once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from forksync.api.diff.preprocessor.assembly import unguarded_assembly
from forksync.api.diff.preprocessor.macros import unseen_variants
from forksync.api.model.change import Change, Effect, Subject
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.symbols import SymbolTable, main_of
from forksync.compare import measure
from forksync.compare.configurations.other_builds import Build, OtherBuild
from forksync.compare.configurations.survey import Survey
from forksync.compare.divergence import Divergence
from forksync.compare.engine import Engine
from forksync.compare.faults import not_compared
from forksync.compare.passes import Pass, full_pass, with_changes
from forksync.compare.probing import Verdicts
from forksync.compare.schedule import Schedule
from forksync.compare.standalone import standalone_faults
from forksync.compare.standard_names import standard_clashes
from forksync.compare.unreached import unreached_changes
from forksync.compare.wrapper_definitions import wrapper_definitions
from forksync.compare.wrapper_uses import WrapperUses
from forksync.parse.header_set import HeaderSet, matches
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.threeway import TextEdit
from forksync.progress import finish

_AT_ONCE, _PROVIDERS = 16, 2


class Comparison:
    """`is_fork` is false for upstream, whose new headers are all parsed and whose builds are its own affair."""

    def __init__(self, engine: Engine, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str], is_fork: bool):
        self._engine, self._config, self._is_fork = engine, engine.config, is_fork
        self._old, self._new = trees
        own = [name for name in profiles if not self._config.profile[name].against]
        # With no other profile of upstream's to lean on, one that is meant only for builds is compared in full.
        self._lead = min(own, key=lambda name: self._config.profile[name].builds_only, default=None)
        self._for_builds = [name for name in own if self._config.profile[name].builds_only and name != self._lead]
        self._all, self._profiles = profiles, [name for name in profiles if name not in self._for_builds]
        self._schedule = schedule = Schedule(engine, trees, self._profiles, is_fork)
        self._first_of = schedule.first_of
        self._passes = {name: engine.pool.submit(self._diff, name) for name in self._profiles}
        self._verdicts = Verdicts(engine)
        self._probed = engine.pool.submit(self._probe)

    def result(self) -> Divergence:
        self._schedule.let_full_passes_start()
        builds = {name: self._engine.pool.submit(self._build, name) for name in self._for_builds}
        survey = Survey(self._engine, (self._old, self._new), self._all, self._is_fork)
        survey.edits  # noqa: B018 - projected here while the workers parse
        extra: dict[str, list[Change]] = {name: [] for name in self._profiles}
        extra[self._profiles[0]] += survey.lints
        apart: dict[str, Pass] = {}
        if self._lead:
            apart, faults = self._outside_the_whole_parse(self._pass(self._lead))
            extra[self._lead] += faults
        for name, found in self._probed.result().items():
            extra[name] += found
        if self._lead and self._is_fork:
            extra[self._lead] += self._verdicts.probe_apart(apart)
        sightings, coverage, parity, shared = [], {}, {}, set[str]()
        for name in self._profiles:
            current, full = self._pass(name), self._pass(self._first_of[name])
            changes, errors = self._with_its_family(name)
            changes = [change for change in changes if not (name == self._lead and change.path in apart)]
            changes += (*extra[name], *(self._across_profiles(current) if current is full else ()))
            if self._is_fork:
                definitions = wrapper_definitions(
                    self._engine, replace(current, changes=tuple(changes)), survey.trees.projector
                )
                changes += (*definitions.faults, *standard_clashes(self._engine, current))
                shared |= definitions.shared
            changes = self._verdicts.applied(changes)
            sightings += [Sighting(name, change, current.plan.is_backend) for change in changes]
            excluded = self._config.profile[name].exclude
            coverage[name] = measure.coverage(replace(current, old=full.old), errors, apart, excluded)
            if current.plan.is_backend:
                parity[name] = measure.parity(current, changes, errors)
        for name, build in builds.items():
            sightings += [Sighting(name, change, False) for change in build.result().changes]
            coverage[name] = build.result().coverage
        edits: tuple[TextEdit, ...] = ()
        if self._lead:
            lead, plans = self._pass(self._lead), [self._pass(name).plan for name in self._profiles]
            sightings += [Sighting(*found, False) for found in survey.unjudged(lead, plans, apart, _leaked(sightings))]
            edits = survey.text_edits(lead.plan)
        divergence = Divergence((), coverage, parity, None, edits)
        if self._is_fork:
            divergence = self._with_identity(divergence, survey, sightings, shared)
        return replace(divergence, findings=findings_of(sightings))

    def _with_identity(
        self, divergence: Divergence, survey: Survey, sightings: list[Sighting], shared: Collection[str]
    ) -> Divergence:
        """Adds what only the compilers know of the projection. The faulty uses of wrappers join the `sightings`."""
        own = [name for name in self._all if not self._config.profile[name].against]
        plans = [self._engine.planner.plan(self._old, self._new, name) for name in own]
        faults = (change for change in _leaked(sightings) if change.rule in ("wrapper_mismatch", "wrapper_not_builtin"))
        unsound = {
            change.new.decl.name for change in faults if change.new
        } & self._engine.planner.wrappers.by_name.keys()
        uses, unmapped = WrapperUses(self._engine, survey.trees, plans, shared), dict[str, tuple[str, ...]]()
        for wrapper, change in uses.faults():
            if wrapper not in unsound:
                unmapped[change.path] = (*unmapped.get(change.path, ()), wrapper)
                sightings.append(Sighting(own[0], change, False))
        return replace(
            divergence,
            drop_in=survey.drop_in({*unmapped, *uses.callers(unsound)}),
            unsound=tuple(sorted(unsound)),
            unmapped=unmapped,
            hidden_entries=survey.hidden_entries(plans) if self._config.has_backend else (),
        )

    def _outside_the_whole_parse(self, lead: Pass) -> tuple[dict[str, Pass], list[Change]]:
        """The headers that are compared in parses of their own, and all that the whole parse cannot show."""
        alone = self._engine.pool.submit(lambda: standalone_faults(self._engine, lead) if self._is_fork else [])
        apart = self._parsed_apart(lead)
        runs_all = set(self._all).issuperset(self._config.profiles)
        return apart, [
            *alone.result(),
            *(change for path in apart for change in apart[path].changes if change.path == path),
            *not_compared(lead.plan, lead.old, apart),
            *unreached_changes(lead.plan, self._reached() | apart.keys(), runs_all and self._is_fork),
        ]

    def _build(self, profile: str) -> Build:
        plan, lead = self._engine.planner.plan(self._old, self._new, profile), self._lead or profile
        build = OtherBuild(self._engine, plan, lambda: self._schedule.parsed(lead).old)
        own = [self._schedule.parsed(name) for name in self._profiles if not self._config.profile[name].against]
        judged = build.judge(self._schedule.parsed(lead), [error for done in own for error in done.errors])
        finish(self._engine.progress, profile, self._new.tree.digest)
        return judged

    def _diff(self, profile: str) -> Pass:
        compared = with_changes(self._schedule.parsed(profile))
        finish(self._engine.progress, profile, self._new.tree.digest)
        return compared

    def _probe(self) -> dict[str, list[Change]]:
        """What only probes see, by profile. Upstream's own changes are notes, and a backend's are judged for gaps."""
        names = [name for name in self._profiles if self._is_fork and not self._config.profile[name].against]
        return {name: self._verdicts.probe_pass(self._pass(name), self._first_of[name] == name) for name in names}

    def _pass(self, profile: str) -> Pass:
        return self._passes[profile].result()

    def _reached(self) -> set[str]:
        plans = [self._schedule.parsed(name).plan for name in self._profiles]
        return {path for plan in plans for view in (plan.old, plan.new) for path in view.views}

    def _with_its_family(self, profile: str) -> tuple[list[Change], list[Diagnostic]]:
        """A pass's changes and errors, with those of its family's full pass that hold for it too."""
        current, full = self._pass(profile), self._pass(self._first_of[profile])
        if current is full:
            others = (self._pass(name) for name, first in self._first_of.items() if first == profile != name)
            devices = [other for other in others if other.plan.settings.device]
            return [change for change in full.changes if not _never_runs(change, full, devices)], list(full.errors)
        views = current.plan.new.views
        changes = [change for change in full.changes if _holds_too(change, full, current)]
        errors = [error for error in full.errors if error.path in views and views[error.path].takes(error.line)]
        return [*current.changes, *changes], [*current.errors, *errors]

    def _across_profiles(self, current: Pass) -> Iterator[Change]:
        """What no parse shows, and takes more than one profile to tell."""
        plan = current.plan
        if self._lead and plan.is_backend:
            yield from unguarded_assembly(plan.old, self._pass(self._lead).plan.new, plan.new, plan.edited)
        elif plan.profile == self._lead:
            passes = (other for other in map(self._pass, self._profiles) if not other.plan.is_backend)
            judged = {change.symbol for other in passes for change in other.changes}
            variants = unseen_variants(plan.old, plan.new, plan.edited & plan.old.views.keys())
            yield from (change for change in variants if change.symbol not in judged)

    def _parsed_apart(self, lead: Pass) -> dict[str, Pass]:
        """Edited headers that are no part of the whole parse, each compared in one of its own if it compiles there."""
        plan, engine, errors = lead.plan, self._engine, lead.old.errors
        paths = [
            path
            for path in sorted(plan.edited & plan.old.headers.keys())
            if path in errors or matches(path, self._config.headers.apart) or path in self._old.loose_fragments
            if not any(error.is_missing_file for error in errors.get(path, ()))
        ]

        def run(path: str) -> Pass:
            alone = full_pass(engine, engine.planner.plan(self._old, self._new, plan.profile, only=path))
            if needed := _providers(alone.old.errors.get(path, ()), lead.old):
                return full_pass(engine, engine.planner.plan(self._old, self._new, plan.profile, True, path, needed))
            return alone

        # Each waits for a task of its own in the same pool, so they must never fill it.
        batches = (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE))
        passes = (result for batch in batches for result in engine.pool.map(run, batch))
        return {path: result for path, result in zip(paths, passes, strict=True) if path not in result.old.errors}


def _providers(errors: Sequence[Diagnostic], whole: SymbolTable) -> tuple[str, ...]:
    """The headers that declare the names which a header uses without including them."""
    names = dict.fromkeys(error.name for error in errors if error.is_about_a_name)
    declared = (whole.declared(scope, name) for name in names for scope in whole.homes.get(name, ())[:_PROVIDERS])
    return tuple(dict.fromkeys(main_of(symbols).path for symbols in declared if symbols[0].path != errors[0].path))


def _leaked(sightings: Sequence[Sighting]) -> list[Change]:
    return [sighting.change for sighting in sightings if not sighting.under_backend]


def _holds_too(change: Change, full: Pass, partial: Pass) -> bool:
    """Whether what a family's full pass found is there under another of its profiles."""
    path, plan = change.path, partial.plan
    if change.effect is Effect.BUILD:
        return path in plan.new.views and plan.new.views[path].takes(change.line) and change.subject is Subject.BUILD
    if change.subject is Subject.MACRO or path in (partial.partial or ()):
        return False
    return path in plan.new.views if plan.is_backend else plan.differing.get(path) == full.plan.differing.get(path)


def _never_runs(change: Change, full: Pass, device_passes: Sequence[Pass]) -> bool:
    """The host pass's reading of a device function's body counts only if no device pass has read it otherwise."""
    attributes = change.old.signature.attributes if change.old and change.effect is Effect.BODY else frozenset()
    on_device_only = bool(attributes & {"device", "global"}) and "host" not in attributes
    return (
        on_device_only
        and not full.plan.settings.device
        and bool(device_passes)
        and not any(_holds_too(change, full, other) for other in device_passes)
    )
