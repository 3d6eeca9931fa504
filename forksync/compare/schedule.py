"""Starts the parses of two trees under several profiles."""

from collections.abc import Sequence

from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, parse_all, parse_part
from forksync.compare.plan import Plan, family
from forksync.parse.header_set import HeaderSet
from forksync.threads import Future, wait


class Schedule:
    """The first profile of each family gets a full pass, and the others a partial one.

    `is_fork` is false for upstream, whose new headers are all parsed.
    """

    def __init__(
        self, engine: Engine, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str], is_fork: bool = True
    ) -> None:
        self._engine, self._trees, self._is_fork = engine, trees, is_fork
        families = {name: family(engine.config, name) for name in profiles}
        firsts = {families[name]: name for name in reversed(profiles)}
        self.first_of = {name: firsts[families[name]] for name in profiles}
        self._full_plans = {name: engine.pool.submit(self._plan, name) for name in profiles if name in firsts.values()}
        self._passes: dict[str, Future[Pass]] = {}
        for name in profiles:
            self._passes[name] = engine.pool.submit(self._parse, name)

    def parsed(self, profile: str) -> Pass:
        """Wait for the profile's pass, which is parsed but not yet diffed."""
        return self._passes[profile].result()

    def let_full_passes_start(self) -> None:
        """Wait until the full passes are planned. They take longest, so they should get their workers first."""
        wait(self._full_plans.values())

    def _plan(self, profile: str) -> Plan:
        return self._engine.planner.plan(*self._trees, profile, self._is_fork)

    def _parse(self, profile: str) -> Pass:
        first = self.first_of[profile]
        if first == profile:
            return parse_all(self._engine, self._full_plans[profile].result())
        self.let_full_passes_start()
        return parse_part(self._engine, self._plan(profile), self._full_plans[first].result(), self._passes[first])
