"""The comparisons that commands ask for. Each is cached whole, so a repeat reads no header."""

from __future__ import annotations

import contextlib
import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from forksync import cache
from forksync.api.model.snapshot import Diagnostic
from forksync.compare.divergence import Divergence
from forksync.config import Config
from forksync.parse.compiler import compiler_identity
from forksync.policy.finding import Finding, order
from forksync.policy.severity import apply_overrides
from forksync.policy.threeway import as_lag, three_way
from forksync.progress import Progress, silent
from forksync.shipped import shipped
from forksync.trees import Tree

if TYPE_CHECKING:
    from forksync.parse.header_set import HeaderSet
    from forksync.parse.parser import Parser

T = TypeVar("T")
Work = Callable[["Parser", Executor], T]
# Threads mostly wait for worker processes or for each other, so there must be more than can be waiting at once.
_THREADS = 512


class Comparer:
    def __init__(
        self, config: Config, profiles: Sequence[str] = (), jobs: int | None = None, progress: Progress = silent
    ) -> None:
        self.config, self.profiles = config, config.select_profiles(profiles)
        self._jobs, self._progress = jobs, progress

    def divergence(self, base: Tree, fork: Tree) -> Divergence:
        """What the fork changed."""
        return self.three_way(base, fork, base)

    def lag(self, base: Tree, upstream: Tree) -> tuple[Finding, ...]:
        """What upstream changed, under the first profile that it can be parsed in."""
        (found,) = self._all(self._lag(base, upstream))
        return tuple(sorted(apply_overrides(self.config, map(as_lag, found.findings)), key=order))

    def three_way(self, base: Tree, fork: Tree, upstream: Tree) -> Divergence:
        ours, theirs = self._all(self._comparison(base, fork, self.profiles, True), self._lag(base, upstream))
        return self._judged(ours, theirs)

    def change(
        self, old_base: Tree, old_fork: Tree, base: Tree, fork: Tree, upstream: Tree
    ) -> tuple[Divergence, Divergence]:
        """Before a change and after it. The second also has the change's breaks of the fork's own API."""
        before = self.three_way(old_base, old_fork, upstream)
        if (old_base.digest, old_fork.digest) == (base.digest, fork.digest):
            return before, before
        profile = next((name for name in self.profiles if self.config.profile[name].against), self.profiles[0])

        def own(parser: Parser, pool: Executor) -> Divergence:
            from forksync.compare.own import own_breaks

            after = _texts(parser, base, fork, (old_base, old_fork))
            return Divergence(own_breaks(parser, pool, [_texts(parser, old_base, old_fork), after], profile))

        ours, theirs, breaks = self._all(
            self._comparison(base, fork, self.profiles, True, (old_base, old_fork)),
            self._lag(base, upstream),
            (self._key("own", [profile], old_base, old_fork, base, fork), own),
        )
        return before, self._judged(replace(ours, findings=ours.findings + breaks.findings), theirs)

    def _judged(self, ours: Divergence, theirs: Divergence) -> Divergence:
        findings = three_way(ours.findings, [as_lag(one) for one in theirs.findings])
        return replace(ours, findings=tuple(sorted(apply_overrides(self.config, findings), key=order)))

    def build_errors(self, base: Tree, tree: Tree, profile: str) -> tuple[Diagnostic, ...]:
        """The root causes of what does not compile in `tree`. `base` is what a damaged header is repaired from."""

        def compute() -> tuple[Diagnostic, ...]:
            from forksync.compare.passes import build_errors

            with self._engine() as (parser, _):
                return build_errors(parser, *_texts(parser, base, tree), profile)

        return cache.remember(self._key("errors", [profile], base, tree), tuple[Diagnostic, ...], compute)

    def _lag(self, base: Tree, upstream: Tree) -> tuple[str, Work[Divergence]] | None:
        own = self.config.profile[self.profiles[0]]
        profile = own.against or self.profiles[0]
        return None if base.digest == upstream.digest else self._comparison(base, upstream, [profile], False)

    def _comparison(
        self, old: Tree, new: Tree, profiles: Sequence[str], is_fork: bool, earlier: tuple[Tree, Tree] | None = None
    ) -> tuple[str, Work[Divergence]]:
        def work(parser: Parser, pool: Executor) -> Divergence:
            from forksync.compare.profiles import compare_profiles

            return compare_profiles(parser, pool, *_texts(parser, old, new, earlier), profiles, is_fork)

        return self._key(f"comparison {is_fork}", profiles, old, new), work

    def _all(self, *wanted: tuple[str, Work[Divergence]] | None) -> list[Divergence]:
        """The cached results, and side by side those that are not."""
        results = [cache.load(one[0], Divergence) if one else Divergence(()) for one in wanted]
        missing = {index: one for index, one in enumerate(wanted) if one and results[index] is None}
        if missing:
            with self._engine() as (parser, pool):
                running = {index: pool.submit(work, parser, pool) for index, (_, work) in missing.items()}
                for index, future in running.items():
                    results[index] = future.result()
                    cache.store(missing[index][0], results[index])
        return [one for one in results if one is not None]

    @contextlib.contextmanager
    def _engine(self) -> Iterator[tuple[Parser, Executor]]:
        from forksync.parse.parser import Parser

        collecting = gc.isenabled()
        gc.disable()  # it would walk millions of long-lived objects again and again
        with cache.scratch() as scratch:
            parser, pool = Parser(self.config, self._jobs, scratch, self._progress), ThreadPoolExecutor(_THREADS)
            try:
                yield parser, pool
            finally:
                parser.workers.stop()
                pool.shutdown(cancel_futures=True)
                if collecting:
                    gc.enable()

    def _key(self, what: str, profiles: Sequence[str], *trees: Tree) -> str:
        config = self.config
        used = dict.fromkeys(name for one in profiles for name in (one, config.profile[one].against) if name)
        compilers = [compiler_identity(config, name) for name in used]
        settings = (config.headers, config.api, config.wrappers, config.equivalents, config.profile, config.profiles)
        return cache.digest(what, _engine_digest(), compilers, profiles, settings, [tree.digest for tree in trees])


def _texts(
    parser: Parser, old: Tree, new: Tree, earlier: tuple[Tree, Tree] | None = None
) -> tuple[HeaderSet, HeaderSet]:
    """`earlier`: the same two before a change."""
    before = parser.texts(old)
    near = _texts(parser, *earlier)[1] if earlier else None
    return before, before if new.digest == old.digest else parser.texts(new, before, near)


@functools.cache
def _engine_digest() -> str:
    rules = [file.read_bytes() for file in sorted(shipped("rules").glob("*.toml"))]
    return cache.digest(cache.code_digest(__name__), rules)
