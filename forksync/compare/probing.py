"""Hands a pass's two trees to the probes."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forksync import cache
from forksync.api.model.change import Change, Effect
from forksync.api.model.subject import Subject
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, relevant_errors
from forksync.cxx.directives import Header
from forksync.parse.header_set import HeaderSet
from forksync.parse.runner import CRASH
from forksync.probe.judge import ProbeRun, find_edits
from forksync.probe.trees import ProfiledTree, TreePair


def profiled(engine: Engine, source: HeaderSet, profile: str, repaired: Mapping[str, Header]) -> ProfiledTree:
    relevant = functools.partial(relevant_errors, engine.config.profile[profile])
    return ProfiledTree(engine.parser, source, profile, engine.config.profile[profile].precompile, repaired, relevant)


def _crashing(parsed: Pass) -> set[str]:
    """The headers that crash libclang. Each is a finding already, and the probes do without it."""
    return {error.path for error in parsed.errors if error.message == CRASH}


def trees_of(engine: Engine, parsed: Pass) -> TreePair:
    plan = parsed.plan
    base = profiled(engine, plan.old_source, plan.old_profile, {})
    crashing = dict.fromkeys(_crashing(parsed), Header(""))
    fork = profiled(engine, plan.new_source, plan.profile, {**plan.repaired, **crashing})
    return TreePair(
        base, fork, parsed.old, parsed.new, plan.damage, engine.config, engine.planner.wrappers, engine.pool
    )


@dataclass(frozen=True)
class Verdicts:
    """The probes' evidence, by the digest of the change that it is for."""

    judged: Mapping[str, Change] = field(default_factory=dict)
    superseded: frozenset[str] = frozenset()

    def applied(self, changes: Sequence[Change]) -> list[Change]:
        kept = []
        for change in changes:
            identity = _identity(change)
            if judged := self.judged.get(identity):
                change = replace(change, rule=judged.rule, fingerprints=judged.fingerprints, message=judged.message)
                change = replace(change, evidence=judged.evidence)
            if identity not in self.superseded:
                kept.append(change)
        return kept


class Prober:
    """Gathers the evidence for one comparison. A change that several profiles see is probed under the first."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._judged: dict[str, Change] = {}
        self._superseded: set[str] = set()
        self._probed: set[object] = set()

    def probe_pass(self, parsed: Pass, is_first: bool) -> list[Change]:
        plan, unread = parsed.plan, {*parsed.plan.stood_in, *_crashing(parsed)}
        paths = [p for p in plan.differing if p not in unread and (parsed.partial is None or p in parsed.partial)]
        return self.probe(trees_of(self._engine, parsed), paths, parsed.changes, is_first)

    def probe_apart(self, passes: Mapping[str, Pass]) -> list[Change]:
        """Probe the headers that have a parse of their own."""
        alone = (replace(parsed, partial=frozenset([path])) for path, parsed in passes.items())
        return [change for parsed in alone for change in self.probe_pass(parsed, True)]

    def probe(self, trees: TreePair, paths: Collection[str], changes: Sequence[Change], is_first: bool) -> list[Change]:
        """Return the changes that only the probes see. Changed bodies alone are probed only if `is_first`."""
        edits = [
            edit
            for edit in find_edits(trees, paths, changes)
            if (edit.name, edit.tokens) not in self._probed
            if is_first or any(c.effect is not Effect.BODY and _identity(c) not in self._probed for c in edit.changes)
        ]
        macros = [c for c in changes if c.subject is not Subject.MACRO or _identity(c) not in self._probed]
        self._probed |= {*((edit.name, edit.tokens) for edit in edits), *map(_identity, changes)}
        judgement = ProbeRun(trees, edits, macros).judgement()
        self._judged = {_identity(before): after.detached for before, after in judgement.replaced} | self._judged
        self._superseded.update(map(_identity, judgement.superseded))
        return judgement.found

    def verdicts(self) -> Verdicts:
        return Verdicts(self._judged, frozenset(self._superseded))


def _identity(change: Change) -> str:
    return cache.digest(change.rule, change.symbol, change.key, change.fingerprints)
