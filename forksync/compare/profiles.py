"""Compares two trees under several profiles at once."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, wait
from dataclasses import replace

from forksync.api.diff.builds import MISSING
from forksync.api.diff.preprocessor.assembly import unguarded_assembly
from forksync.api.diff.preprocessor.guards import lint_guards
from forksync.api.diff.preprocessor.macros import unseen_variants
from forksync.api.model.change import Change, Effect, Subject
from forksync.api.model.snapshot import Diagnostic
from forksync.compare import measure
from forksync.compare.alone import standalone_faults
from forksync.compare.divergence import Divergence
from forksync.compare.faults import not_compared
from forksync.compare.passes import Pass, first_pass, further_pass
from forksync.compare.plan import family, make_plan
from forksync.parse.header_set import HeaderSet, matches
from forksync.parse.parser import Parser
from forksync.policy.classify import Sighting, findings_of

_AT_ONCE = 16


def compare_profiles(
    parser: Parser, pool: Executor, old: HeaderSet, new: HeaderSet, profiles: Sequence[str], is_fork: bool = True
) -> Divergence:
    """`is_fork` is false for upstream, whose new headers are all parsed and whose builds are its own affair."""
    config = parser.config
    firsts = {name: next(one for one in profiles if family(config, one) == family(config, name)) for name in profiles}
    plans = {name: pool.submit(make_plan, parser, old, new, name, is_fork) for name in dict.fromkeys(firsts.values())}
    running: dict[str, Future[Pass]] = {}

    def after_the_longest_have_started() -> None:
        wait(plans.values())
        parser.folder(new)  # a thread that writes files loses the interpreter to any other at each of them

    def run(name: str) -> Pass:
        if firsts[name] == name:
            return first_pass(parser, pool, plans[name].result())
        after_the_longest_have_started()
        plan = make_plan(parser, old, new, name, is_fork)
        return further_pass(parser, pool, plan, plans[firsts[name]].result(), running[firsts[name]])

    for name in profiles:
        running[name] = pool.submit(run, name)
    lead = next((name for name in profiles if not config.profile[name].against), None)
    extra: dict[str, list[Change]] = {name: [] for name in profiles}
    apart: dict[str, Pass] = {}
    if is_fork:
        after_the_longest_have_started()
        defines = (one.partition("=")[0] for own in config.profile.values() for one in own.defines)
        extra[profiles[0]] += lint_guards(old.headers, new.headers, (*config.api.guards, *defines))
    if lead:
        alone = pool.submit(lambda: list(standalone_faults(parser, pool, running[lead].result())) if is_fork else [])
        apart = _apart(parser, pool, running[lead].result())
        extra[lead] += [
            *alone.result(),
            *(one for path, own in apart.items() for one in own.changes if one.path == path),
        ]
        extra[lead] += not_compared(running[lead].result().plan, running[lead].result().old, apart)
    passes = {name: future.result() for name, future in running.items()}
    sightings, coverage, parity = [], {}, {}
    for name, found in passes.items():
        first, across = passes[firsts[name]], found.plan.settings.across_backends
        changes, errors = _with_the_family(
            found, first, [one for other, one in passes.items() if firsts[other] == name]
        )
        changes = [one for one in changes if not (name == lead and one.path in apart)] + extra[name]
        changes += _textual(found, passes[lead], passes.values()) if lead and found is first else ()
        sightings += [Sighting(name, one, across) for one in changes]
        coverage[name] = measure.coverage(replace(found, old=first.old), errors, apart, config.profile[name].exclude)
        if across:
            parity[name] = measure.parity(found, changes, errors)
    return Divergence(findings_of(sightings), coverage, parity)


def _with_the_family(found: Pass, first: Pass, followers: Sequence[Pass]) -> tuple[list[Change], list[Diagnostic]]:
    """A pass's changes and errors, with those of its family's first pass that hold for it too."""
    if found is first:
        devices = [one for one in followers if one is not found and one.plan.settings.device]
        return [one for one in found.changes if not _never_runs(one, found, devices)], list(found.errors)
    views = found.plan.new.views
    changes = [*found.changes, *(one for one in first.changes if _holds_too(one, first, found))]
    return changes, [
        *found.errors,
        *(one for one in first.errors if one.path in views and views[one.path].takes(one.line)),
    ]


def _textual(found: Pass, lead: Pass, passes: Iterable[Pass]) -> Iterator[Change]:
    """What no parse shows, and takes more than one profile to tell."""
    plan = found.plan
    if plan.settings.across_backends:
        yield from unguarded_assembly(plan.old, lead.plan.new, plan.new, plan.edited)
    elif found is lead:
        judged = {one.symbol for other in passes if not other.plan.settings.across_backends for one in other.changes}
        variants = unseen_variants(plan.old, plan.new, plan.edited & plan.old.views.keys())
        yield from (one for one in variants if one.symbol not in judged)


def _apart(parser: Parser, pool: Executor, first: Pass) -> dict[str, Pass]:
    """Edited headers that clash with another, each compared in a parse of its own if it compiles there."""
    plan = first.plan
    listed = parser.config.headers.apart
    paths = [
        path
        for path in sorted(plan.edited & plan.old.headers.keys())
        if path in first.old.errors or matches(path, listed)
    ]

    def run(path: str) -> Pass:
        return first_pass(parser, pool, make_plan(parser, plan.old_texts, plan.new_texts, plan.profile, only=path))

    paths = [path for path in paths if not any(MISSING in one.message for one in first.old.errors.get(path, ()))]
    # Each waits for a task of its own in the same pool, so they must never fill it.
    batches = (paths[start : start + _AT_ONCE] for start in range(0, len(paths), _AT_ONCE))
    passes = (found for batch in batches for found in pool.map(run, batch))
    return {path: found for path, found in zip(paths, passes, strict=True) if path not in found.old.errors}


def _holds_too(change: Change, first: Pass, further: Pass) -> bool:
    """Whether what a family's first pass found is there under another of its profiles."""
    path, plan = change.path, further.plan
    if change.effect is Effect.BUILD:
        return path in plan.new.views and plan.new.views[path].takes(change.line) and change.subject is Subject.BUILD
    if change.subject is Subject.MACRO or path in (further.own or ()):
        return False
    return path in plan.new.views if plan.settings.across_backends else plan.keys.get(path) == first.plan.keys.get(path)


def _never_runs(change: Change, found: Pass, device_passes: Sequence[Pass]) -> bool:
    """The host pass's reading of a device function's body counts only if no device pass has read it otherwise."""
    attributes = change.old.signature.attributes if change.old and change.effect is Effect.BODY else frozenset()
    on_device_only = bool(attributes & {"device", "global"}) and "host" not in attributes
    return (
        on_device_only
        and not found.plan.settings.device
        and bool(device_passes)
        and not any(_holds_too(change, found, other) for other in device_passes)
    )
