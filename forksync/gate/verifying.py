"""Compiles a change's clients, and applies the waivers, the baseline and the merge base's settings to the results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from forksync import cache
from forksync.clients.programs.running import ClientBundle
from forksync.clients.programs.suite import Session
from forksync.clients.results import ClientResult, with_failures_of
from forksync.clients.verification import Linking, verify_clients
from forksync.gate.acceptance import Acceptance
from forksync.gate.clients import request_for
from forksync.gate.context import Context
from forksync.gate.inputs import Inputs, Src, describe
from forksync.gate.weakening import change_under_earlier_settings
from forksync.run.shards import Shard


@dataclass(frozen=True)
class Verification:
    context: Context
    config: Src | None
    globs: Sequence[str]
    everything: bool
    shard: Shard | None

    def of_change(
        self,
        now: Inputs,
        then: Inputs | None,
        sources: tuple[Src | None, Src | None],
        linking: Linking | None,
        on_result: Callable[[ClientResult], None],
    ) -> ClientBundle:
        """Add what would fail the change if it had left the settings alone. `sources` are --upstream and --base."""
        bundle = self._build(now, then, linking, on_result)
        trees = {"fork": describe(now.fork_tree), "base": describe(now.base_tree, now.base)}
        if then:
            trees["since"] = describe(then.fork_tree)
        report = replace(bundle.built, trees=trees)
        if not self.globs and (change := change_under_earlier_settings(now, then, self.config, sources)):
            self.context.progress("Verifying with the merge base's settings")
            report = with_failures_of(self._build(*change, None, lambda result: None).built, report)
        return replace(bundle, built=report)

    def _build(
        self, now: Inputs, then: Inputs | None, linking: Linking | None, on_result: Callable[[ClientResult], None]
    ) -> ClientBundle:
        request = request_for(now, then, globs=self.globs, everything=self.everything, shard=self.shard)
        acceptance = Acceptance(self.context, now, then, self.config)
        with cache.scratch() as scratch:
            session = Session(self.context.tools(now.config), scratch, lambda result: on_result(acceptance.of(result)))
            bundle = verify_clients(session, request, linking)
        return replace(bundle, built=acceptance.of_all(bundle.built))
