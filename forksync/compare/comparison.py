"""Compares two trees under several profiles at once: upstream's, whose result is kept apart, and the backend's."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from forksync import cache
from forksync.api.diff.preprocessor.assembly import unguarded_assembly
from forksync.compare import measure
from forksync.compare.configurations.backend_branches import BackendBranches, UnreadHeaders
from forksync.compare.configurations.survey import Survey
from forksync.compare.divergence import Divergence
from forksync.compare.engine import Engine
from forksync.compare.host_branches import HostBranches
from forksync.compare.plan import Plan
from forksync.compare.profile_set import ProfileSet
from forksync.compare.unreached import unreached_changes
from forksync.compare.upstream_side import UpstreamComparison, UpstreamSide, lead_of
from forksync.parse.header_set import HeaderSet
from forksync.policy.classify import Sighting, findings_of
from forksync.progress import finish


def compare_trees(
    engine: Engine, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str], is_fork: bool
) -> Divergence:
    """Compare two trees. `is_fork` is false for upstream, whose new headers are all parsed and builds not checked."""
    config, (old, new) = engine.config, trees
    backends = [name for name in profiles if config.profile[name].against]
    own = [name for name in profiles if name not in backends]
    finished = functools.partial(finish, engine.progress, of=new.tree.digest)
    backend = ProfileSet(engine, trees, backends, is_fork, finished)
    backend.schedule.let_full_passes_start()
    survey = Survey(engine, trees, profiles, is_fork)
    sightings = [Sighting(profiles[0], lint, False) for lint in survey.lints]
    plans = [engine.planner.plan(old, new, name) for name in backends]
    judges_unread = is_fork and config.has_every_backend(profiles)
    unread = engine.pool.submit(
        BackendBranches(engine, survey.trees, plans).of_unread_headers if judges_unread else UnreadHeaders
    )
    side, lead = UpstreamSide(), None
    if own:
        side = _upstream_side(engine, survey, own, plans, finished)
        lead = engine.planner.plan(old, new, lead_of(config, own), is_fork)
        sightings += side.sightings
    coverage, parity, reached = dict(side.coverage), {}, set(side.reached)
    for name in backends:
        done, (changes, errors) = backend.compared(name), backend.seen_by(name)
        if lead and backend.is_full(name):
            changes += unguarded_assembly(done.plan.old, lead.new, done.plan.new, done.plan.edited)
        if is_fork and config.profile[name].device:
            stubs = {change.symbol for change in changes if change.rule == "backend_stub"}
            changes += HostBranches(engine, done).changes(stubs)
        changes = side.verdicts.applied(changes)
        sightings += [Sighting(name, change, True) for change in changes]
        coverage[name], parity[name] = backend.coverage(name, errors, side.apart), measure.parity(done, changes, errors)
        coverage[name] = measure.with_compiled(coverage[name], unread.result().compiled.get(name, ()))
        reached.update(done.plan.old.views, done.plan.new.views)
    sightings += unread.result().sightings
    reached |= unread.result().reached
    if lead:
        unreached = unreached_changes(lead, reached, survey.reports_new_headers)
        sightings += [Sighting(lead.profile, change, False) for change in unreached]
    in_order = sorted(profiles, key=lambda name: config.profile[name].builds_only and name != (lead and lead.profile))
    divergence = Divergence(
        findings_of(sightings), {name: coverage[name] for name in in_order}, parity, None, side.edits
    )
    if not is_fork:
        return divergence
    return replace(
        divergence,
        drop_in=survey.drop_in({*side.unmapped, *side.unsound_callers}),
        unsound=side.unsound,
        unmapped=side.unmapped,
        hidden_entries=survey.hidden_entries,
    )


def _upstream_side(
    engine: Engine, survey: Survey, profiles: Sequence[str], backends: Sequence[Plan], finished: Callable[[str], None]
) -> UpstreamSide:
    branches = survey.branches(backends)
    trees = branches.trees.old.tree, branches.trees.new.tree
    key = cache.digest(engine.tools.key("upstream's side", profiles, *trees), branches.identity)
    side = cache.remember(
        key, UpstreamSide, lambda: UpstreamComparison(engine, branches, profiles, survey.is_fork, finished).result()
    )
    for name in profiles:
        finished(name)
    return side
