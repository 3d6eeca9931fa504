"""The comparisons that commands ask for. Each is cached whole, so a repeat reads no header."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.compare.divergence import Counted, Divergence, ForkState
from forksync.compare.submodules import comparable, unread_submodules
from forksync.compare.tools import Tools
from forksync.config import Config
from forksync.cxx.tokens import mentions
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Finding, Severity, order
from forksync.policy.ratchet import EDITED
from forksync.policy.severity import apply_overrides, as_used
from forksync.policy.since import Known
from forksync.policy.threeway import as_lag, three_way
from forksync.progress import expect, finish
from forksync.trees import Tree

# The engine is imported only when there is work for it: a cached answer should not wait for that.
if TYPE_CHECKING:
    from forksync.compare.engine import Engine

_NOTHING = Divergence(())
_OWN_BREAK = "fork_api_broken"


@dataclass(frozen=True)
class _Task:
    key: str
    run: Callable[[Engine], Divergence]
    parts: tuple[str, ...]
    """The names of the task's steps, for the progress bar."""
    tree: str


@dataclass(frozen=True)
class UpstreamTexts:
    identity: object
    """A value for cache keys that changes whenever the texts may."""
    of: Callable[[str], Iterable[str | None]]
    """Gives each text that a header has had upstream since the base, with None for a deletion."""


class Comparer:
    def __init__(self, config: Config, profiles: Sequence[str], tools: Tools) -> None:
        self.config, self.profiles, self.tools = config, config.select_profiles(profiles), tools
        self.progress, self.key = tools.compilers.progress, tools.key

    def divergence(self, base: Tree, fork: Tree) -> Divergence:
        """What the fork changed."""
        return self.three_way(base, fork, base)

    def lag(self, base: Tree, upstream: Tree) -> tuple[Finding, ...]:
        """What upstream changed, under the first profile that it can be parsed in."""
        (lag,) = self._run([self._lag(base, upstream)])
        return tuple(sorted(apply_overrides(self.config, map(as_lag, lag.findings)), key=order))

    def three_way(self, base: Tree, fork: Tree, upstream: Tree) -> Divergence:
        """What the fork and upstream changed, with the backend's code that only options reach."""
        return self._three_way(base, fork, upstream, with_options=True)

    def _three_way(self, base: Tree, fork: Tree, upstream: Tree, with_options: bool = False) -> Divergence:
        base, fork, upstream = comparable(base, fork, upstream)
        tasks = [self._comparison(base, fork, self.profiles, True), self._lag(base, upstream)]
        ours, theirs, options = self._run([*tasks, self._backend_options(base, base, fork) if with_options else None])
        return self._judged(ours, theirs, options.findings + self._unread(base, fork))

    def change(
        self, old_base: Tree, old_fork: Tree, base: Tree, fork: Tree, upstream: Tree
    ) -> tuple[Divergence, Divergence]:
        """Compare the fork with base before and after a change. The second result adds breaks of the fork's own API."""
        old_base, old_fork, base, fork, upstream = comparable(old_base, old_fork, base, fork, upstream)
        expect(self.progress, self.profiles if old_fork.digest != fork.digest else (), fork.digest)
        before = self._three_way(old_base, old_fork, upstream)
        unread = self._unread(base, fork) or self._unread(old_fork, fork)
        if (old_base.digest, old_fork.digest) == (base.digest, fork.digest) and not unread:
            return before, before
        tasks = [
            self._comparison(base, fork, self.profiles, True),
            self._lag(base, upstream),
            self._fork_api((old_base, old_fork), (base, fork)),
            self._other_builds((old_base, old_fork), (base, fork)),
            self._backend_options(old_fork, base, fork),
        ]
        ours, theirs, own, others, options = self._run(tasks, read_first=(old_base, old_fork))
        breaks = tuple(finding for finding in own.findings if finding.rule == _OWN_BREAK)
        return before, self._judged(ours, theirs, breaks + _each_place_once(options, others) + unread)

    def ratchet(self, before: ForkState, after: ForkState, upstream: UpstreamTexts, builds: Tree) -> list[Finding]:
        """The places where a change alters what upstream's users compile. `builds` has the fork's build files."""
        trees = comparable(before.base, before.fork, after.base, after.fork)
        states = ForkState(trees[0], trees[1], before.divergence), ForkState(trees[2], trees[3], after.divergence)

        def compute() -> tuple[Finding, ...]:
            from forksync.compare.ratchet.ratchet import ratchet_of

            changes = ratchet_of(self.tools, self.profiles, *states, upstream.of, builds).changes()
            return findings_of([Sighting("", change, False) for change in changes])

        key = cache.digest(self.key("ratchet", self.profiles, *trees, builds), upstream.identity)
        places = list(cache.remember(key, tuple[Finding, ...], compute))
        # A submodule that cannot be read may hold any edit.
        at_bases = {
            folder for folder, commit in after.fork.submodules.items() if after.base.submodules.get(folder) == commit
        }
        unread = (change for change in unread_submodules(before.fork, after.fork) if change.path not in at_bases)
        places += findings_of([Sighting("", replace(change, rule=EDITED), False) for change in unread])
        return apply_overrides(self.config, (replace(place, profiles=()) for place in places))

    def releases(self, old: Tree, new: Tree) -> Divergence:
        """Find what `new` does to programs written against `old`, including the backend's programs if `old` has it."""
        if not self._has_the_backend(old):
            return self.divergence(old, new)
        old, new = comparable(old, new)
        tasks = [self._comparison(old, tree, self.profiles, True) for tree in (old, new)]
        own_api = self._fork_api((new, old), (old, new), Counted.OWN_AND_UNJUDGED)
        builds = self._other_builds((old, old), (old, new)), self._backend_options(old, old, new)
        before, after, own, others, options = self._run([*tasks, own_api, *builds])
        known = Known(before.findings)
        errors = [as_used(finding) for finding in own.findings if finding.rule == _OWN_BREAK]
        news = [finding for finding in own.findings if finding.rule != _OWN_BREAK]
        added = set(map(_place, news))
        # Beside upstream's profile, what the old release compiled only under the backend looks like an addition.
        real = [f for f in after.findings if f.rule != "backend_api_added" or _place(f) in added]
        real = [finding for finding in real if not known.covers(finding)]
        judged = {_place(finding) for finding in real if finding.severity is Severity.ERROR}
        said = {_place(finding) for finding in real if finding.rule != "backend_body_differs"}
        more = [*(f for f in errors if _place(f) not in judged), *(f for f in news if _place(f) not in said)]
        return self._judged(
            replace(after, findings=tuple(real)),
            _NOTHING,
            (*more, *_each_place_once(options, others), *self._unread(old, new)),
        )

    def backend_breaks(self, old: Tree, new: Tree) -> list[Finding]:
        """Find what `new` breaks of the API that the backend's programs had in `old`, whoever wrote that API."""
        old, new = comparable(old, new)
        (found,) = self._run([self._fork_api((new, old), (old, new), Counted.ALL)])
        return [finding for finding in found.findings if finding.rule == _OWN_BREAK]

    def build_errors(
        self, base: Tree, tree: Tree, profile: str, running: Engine | None = None
    ) -> tuple[Diagnostic, ...]:
        """The root causes of what does not compile in `tree`. `base` is what a damaged header is repaired from."""

        def compute() -> tuple[Diagnostic, ...]:
            from forksync.compare.passes import build_errors

            with contextlib.nullcontext(running) if running else self.engine() as engine:
                return build_errors(engine, engine.planner.plan(*engine.read_pair(base, tree), profile))

        return cache.remember(self.key("errors", [profile], base, tree), tuple[Diagnostic, ...], compute)

    def unmapped_wrappers(self, base: Tree, fork: Tree) -> dict[str, set[str]]:
        """Find, by header, the wrappers whose names are not shown to mean the wrapper there."""

        def compute() -> dict[str, set[str]]:
            from forksync.compare.configurations.projected import ProjectedTrees
            from forksync.compare.wrapper_uses import WrapperUses

            unmapped: dict[str, set[str]] = {}
            with self.engine() as engine:
                trees = engine.read_pair(base, fork)
                plans = [engine.planner.plan(*trees, name) for name in profiles]
                for wrapper, change in WrapperUses(engine, ProjectedTrees(self.config, *trees), plans, ()).faults():
                    unmapped.setdefault(change.path, set()).add(wrapper)
            return unmapped

        settings = ((name, self.config.profile[name]) for name in self.profiles)
        profiles = [name for name, own in settings if not (own.against or own.builds_only)]
        return cache.remember(self.key("unmapped wrappers", profiles, base, fork), dict[str, set[str]], compute)

    def engine(self) -> contextlib.AbstractContextManager[Engine]:
        from forksync.compare.engine import Engine

        return Engine.start(self.tools)

    def _has_the_backend(self, tree: Tree) -> bool:
        names = self.config.backend_switches

        def search() -> bool:
            return any(mentions(text, name) for text in tree.read(tree.blobs).values() for name in names)

        return bool(names) and cache.remember(cache.digest("has backend", names, tree.digest), bool, search)

    def _unread(self, old: Tree, new: Tree) -> tuple[Finding, ...]:
        return findings_of([Sighting(self.profiles[0], change, False) for change in unread_submodules(old, new)])

    def _judged(self, ours: Divergence, theirs: Divergence, more: Sequence[Finding]) -> Divergence:
        findings = three_way([*ours.findings, *more], list(map(as_lag, theirs.findings)), ours.edits, theirs.edits)
        return replace(ours, findings=tuple(sorted(apply_overrides(self.config, findings), key=order)))

    def _lag(self, base: Tree, upstream: Tree) -> _Task | None:
        profile = self.config.profile[self.profiles[0]].against or self.profiles[0]
        return None if base.digest == upstream.digest else self._comparison(base, upstream, [profile], False)

    def _comparison(self, old: Tree, new: Tree, profiles: Sequence[str], is_fork: bool) -> _Task:
        def run(engine: Engine) -> Divergence:
            from forksync.compare.comparison import compare_trees

            return compare_trees(engine, engine.read_pair(old, new), profiles, is_fork)

        parts = (*profiles, "other configurations") if is_fork else ("upstream's changes",)
        return _Task(self.key(f"comparison {is_fork}", profiles, old, new), run, parts, new.digest)

    def _fork_api(self, before: tuple[Tree, Tree], after: tuple[Tree, Tree], counted: Counted = Counted.OWN) -> _Task:
        profiles = [name for name in self.profiles if self.config.profile[name].against] or self.profiles[:1]

        def run(engine: Engine) -> Divergence:
            from forksync.compare.fork_api import fork_api_changes

            return Divergence(
                fork_api_changes(engine, engine.read_pair(*before), engine.read_pair(*after), profiles, counted)
            )

        return _Task(
            self.key(f"fork's API {counted.name}", profiles, *before, *after),
            run,
            ("the fork's own API",),
            after[1].digest,
        )

    def _backend_options(self, earlier: Tree, base: Tree, fork: Tree) -> _Task | None:
        if earlier.digest == fork.digest or not self.config.has_every_backend(self.profiles):
            return None

        def run(engine: Engine) -> Divergence:
            from forksync.compare.configurations.backend_branches import backend_branch_faults

            before = engine.read_pair(base, earlier)[1]
            return Divergence(backend_branch_faults(engine, before, engine.read_pair(base, fork), self.profiles))

        key = self.key("backend's options", self.profiles, earlier, base, fork)
        return _Task(key, run, ("the backend's options",), fork.digest)

    def _other_builds(self, before: tuple[Tree, Tree], after: tuple[Tree, Tree]) -> _Task | None:
        backends = [name for name in self.profiles if self.config.profile[name].against]
        if not (self.config.backend_builds and self.config.has_every_backend(self.profiles)):
            return None
        usual = max(backends, key=lambda name: self.config.profile[name].device)

        def run(engine: Engine) -> Divergence:
            from forksync.compare.configurations.backend_parts import other_build_faults

            return Divergence(other_build_faults(engine, engine.read_pair(*before), engine.read_pair(*after), usual))

        key = self.key("other builds", [usual], *before, *after)
        return _Task(key, run, self.config.backend_builds, after[1].digest)

    def _run(self, tasks: Sequence[_Task | None], read_first: tuple[Tree, Tree] | None = None) -> list[Divergence]:
        """Run the tasks that are not cached, in parallel. `read_first` is read ahead, since its headers are cached."""
        results = {task: cache.load(task.key, Divergence) for task in tasks if task}
        for task in results:
            expect(self.progress, task.parts, task.tree)
            if results[task] is not None:
                self._finish(task)
        if missing := [task for task, result in results.items() if result is None]:
            with self.engine() as engine:
                if read_first:
                    engine.read_pair(*read_first)
                for task, future in [(task, engine.pool.submit(self._compute, task, engine)) for task in missing]:
                    results[task] = future.result()
                    cache.store(task.key, results[task])
        return [(task and results[task]) or _NOTHING for task in tasks]

    def _compute(self, task: _Task, engine: Engine) -> Divergence:
        result = task.run(engine)
        self._finish(task)
        return result

    def _finish(self, task: _Task) -> None:
        for part in task.parts:
            finish(self.progress, part, task.tree)


def _place(finding: Finding) -> tuple[str, int]:
    return finding.path, finding.line


def _each_place_once(options: Divergence, other_builds: Divergence) -> tuple[Finding, ...]:
    """Another build may set the very option that brings out an error."""
    known = {(finding.rule, finding.path, finding.line) for finding in options.findings}
    return options.findings + tuple(f for f in other_builds.findings if (f.rule, f.path, f.line) not in known)
