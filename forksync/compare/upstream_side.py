"""Compares two trees under upstream's profiles.

It is given only the part of the fork that upstream's users can reach, so its result outlasts every edit of the rest.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forksync.api.diff.preprocessor.macros import unseen_variants
from forksync.api.model.change import Change
from forksync.api.model.coverage import Coverage
from forksync.compare.alternatives import providers
from forksync.compare.configurations.branches import Branches
from forksync.compare.configurations.other_builds import BuildVerdict, OtherBuild
from forksync.compare.engine import Engine
from forksync.compare.faults import not_compared
from forksync.compare.passes import Pass, full_pass
from forksync.compare.probing import Prober, Verdicts
from forksync.compare.profile_set import ProfileSet
from forksync.compare.standalone import standalone_faults
from forksync.compare.standard_names import standard_clashes
from forksync.compare.wrapper_definitions import wrapper_definitions
from forksync.compare.wrapper_uses import WrapperUses
from forksync.config import Config
from forksync.parse.header_set import matches
from forksync.policy.classify import Sighting
from forksync.policy.threeway import TextEdit

_AT_ONCE = 16


@dataclass(frozen=True)
class UpstreamSide:
    sightings: tuple[Sighting, ...] = ()
    coverage: Mapping[str, Coverage] = field(default_factory=dict)
    verdicts: Verdicts = field(default_factory=Verdicts)
    edits: tuple[TextEdit, ...] = ()
    apart: frozenset[str] = frozenset()
    """The headers that were compared in parses of their own."""
    reached: frozenset[str] = frozenset()
    """The headers that some pass has read."""
    unsound: tuple[str, ...] = ()
    """The wrappers whose definitions are not equivalent to their builtins."""
    unmapped: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Maps a header to the wrappers whose names mean, or may mean, something else in it."""
    unsound_callers: frozenset[str] = frozenset()


def lead_of(config: Config, profiles: Sequence[str]) -> str:
    """Choose the profile whose pass the others build on. A `builds_only` one is chosen only if there is no other."""
    return min(profiles, key=lambda name: config.profile[name].builds_only)


class UpstreamComparison:
    """Runs upstream's profiles. `is_fork` is false for upstream itself, whose new headers are all parsed."""

    def __init__(
        self,
        engine: Engine,
        branches: Branches,
        profiles: Sequence[str],
        is_fork: bool,
        finished: Callable[[str], None],
    ) -> None:
        self._engine, self._config, self._is_fork, self._finished = engine, engine.config, is_fork, finished
        self._branches, self._old, self._new = branches, branches.trees.old, branches.trees.new
        self._all, self._lead = profiles, lead_of(engine.config, profiles)
        self._for_builds = [name for name in profiles if self._config.profile[name].builds_only and name != self._lead]
        self._profiles = [name for name in profiles if name not in self._for_builds]
        self._set = ProfileSet(engine, (self._old, self._new), self._profiles, is_fork, finished)
        self._prober = Prober(engine)

    def result(self) -> UpstreamSide:
        pool, lead = self._engine.pool, self._lead
        probed = pool.submit(self._probe)
        self._set.schedule.let_full_passes_start()
        builds = {name: pool.submit(self._build, name) for name in self._for_builds}
        apart, faults = self._outside_the_whole_parse(self._set.compared(lead))
        extra = probed.result()
        extra[lead] = [*faults, *extra[lead], *(self._prober.probe_apart(apart) if self._is_fork else ())]
        extra[lead] += self._unseen_variants()
        verdicts = self._prober.verdicts()
        sightings, coverage, shared = list[Sighting](), {}, set[str]()
        for name in self._profiles:
            current = self._set.compared(name)
            changes, errors = self._set.seen_by(name)
            changes = [change for change in changes if not (name == lead and change.path in apart)] + extra[name]
            if self._is_fork:
                projector = self._branches.trees.projector
                definitions = wrapper_definitions(self._engine, replace(current, changes=tuple(changes)), projector)
                changes += (*definitions.faults, *standard_clashes(self._engine, current))
                shared |= definitions.shared
            sightings += [Sighting(name, change, False) for change in verdicts.applied(changes)]
            coverage[name] = self._set.coverage(name, errors, apart)
        for name, build in builds.items():
            sightings += [Sighting(name, change, False) for change in build.result().changes]
            coverage[name] = build.result().coverage
        done, plans = self._set.compared(lead), [self._set.compared(name).plan for name in self._profiles]
        unjudged = self._branches.unjudged(done, plans, apart, [sighting.change for sighting in sightings])
        sightings += [Sighting(name, change, False) for name, change in unjudged]
        reached = frozenset(path for plan in plans for view in (plan.old, plan.new) for path in view.views)
        edits = self._branches.text_edits(done.plan)
        side = UpstreamSide(tuple(sightings), coverage, verdicts, edits, frozenset(apart), reached.union(apart))
        side = self._with_wrapper_uses(side, shared) if self._is_fork else side
        return replace(side, sightings=tuple(replace(s, change=s.change.detached) for s in side.sightings))

    def _with_wrapper_uses(self, side: UpstreamSide, shared: Collection[str]) -> UpstreamSide:
        """Add the uses of wrappers that may not mean their builtins. `shared` are names that an SDK declares too."""
        plans = [self._engine.planner.plan(self._old, self._new, name) for name in self._all]
        changes = (sighting.change for sighting in side.sightings)
        faulty = (change.new for change in changes if change.rule in ("wrapper_mismatch", "wrapper_not_builtin"))
        unsound = {symbol.decl.name for symbol in faulty if symbol} & self._engine.planner.wrappers.by_name.keys()
        uses = WrapperUses(self._engine, self._branches.trees, plans, shared)
        sightings, unmapped = list(side.sightings), dict[str, tuple[str, ...]]()
        for wrapper, change in uses.faults():
            if wrapper not in unsound:
                unmapped[change.path] = (*unmapped.get(change.path, ()), wrapper)
                sightings.append(Sighting(self._all[0], change, False))
        return replace(
            side,
            sightings=tuple(sightings),
            unsound=tuple(sorted(unsound)),
            unmapped=unmapped,
            unsound_callers=frozenset(uses.callers(unsound)),
        )

    def _outside_the_whole_parse(self, lead: Pass) -> tuple[dict[str, Pass], list[Change]]:
        """Return the passes of the headers that are parsed apart, and the changes that the whole parse cannot show."""
        alone = self._engine.pool.submit(lambda: standalone_faults(self._engine, lead) if self._is_fork else [])
        apart = self._parsed_apart(lead)
        of_those = [change for path in apart for change in apart[path].changes if change.path == path]
        return apart, [*alone.result(), *of_those, *not_compared(lead.plan, lead.old, apart)]

    def _build(self, profile: str) -> BuildVerdict:
        plan, parsed = self._engine.planner.plan(self._old, self._new, profile), self._set.schedule.parsed
        build = OtherBuild(self._engine, plan, lambda: parsed(self._lead).old)
        judged = build.judge(parsed(self._lead), [error for name in self._profiles for error in parsed(name).errors])
        self._finished(profile)
        return judged

    def _probe(self) -> dict[str, list[Change]]:
        """Gives what only probes see, by profile. Upstream's own changes are notes, and get no probe."""
        return {
            name: self._prober.probe_pass(self._set.compared(name), self._set.is_full(name)) if self._is_fork else []
            for name in self._profiles
        }

    def _unseen_variants(self) -> list[Change]:
        """The versions of macros that differ in branches which no profile takes."""
        plan = self._set.compared(self._lead).plan
        judged = {change.symbol for name in self._profiles for change in self._set.compared(name).changes}
        variants = unseen_variants(plan.old, plan.new, plan.edited & plan.old.views.keys())
        return [change for change in variants if change.symbol not in judged]

    def _parsed_apart(self, lead: Pass) -> dict[str, Pass]:
        """Compare each edited header that the whole parse misses in a parse of its own, if base's compiles there."""
        plan, engine, errors = lead.plan, self._engine, lead.old.errors
        paths = [
            path
            for path in sorted(plan.edited & plan.old.headers.keys())
            if path in errors or matches(path, self._config.headers.apart) or path in self._old.loose_fragments
            if not any(error.is_missing_file for error in errors.get(path, ()))
        ]

        def run(path: str) -> Pass:
            alone = full_pass(engine, engine.planner.plan(self._old, self._new, plan.profile, only=path))
            if needed := providers(alone.old.errors.get(path, ()), lead.old):
                return full_pass(engine, engine.planner.plan(self._old, self._new, plan.profile, True, path, needed))
            return alone

        # Each waits for a task of its own in the same pool, so they must never fill it.
        batches = (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE))
        passes = (result for batch in batches for result in engine.pool.map(run, batch))
        return {path: result for path, result in zip(paths, passes, strict=True) if path not in result.old.errors}
