"""What commands ask for: witnesses for a run's errors, and one program compiled again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.compare.comparer import Comparer
from forksync.compare.probing import profiled
from forksync.compare.witnesses import find_witnesses
from forksync.config import Config
from forksync.policy.finding import Category, Finding, Severity, Witness
from forksync.probe.compiler import ProbeCompiler, error_text
from forksync.probe.programs.search import SearchResult
from forksync.progress import Progress, silent
from forksync.trees import Tree

_BETWEEN_FORK_REVISIONS = ("fork_api_broken",)


@dataclass(frozen=True)
class Replay:
    """One program, compiled by itself against both trees."""

    program: str
    profile: str
    base_errors: tuple[str, ...]
    fork_errors: tuple[str, ...]
    expected: str | None = None
    """The error that a finding's witness was attached for."""

    @property
    def shows_break(self) -> bool:
        return not self.base_errors and (self.expected in self.fork_errors if self.expected else bool(self.fork_errors))


@dataclass(frozen=True)
class Prover:
    config: Config
    base: Tree
    fork: Tree
    jobs: int | None = None
    progress: Progress = silent

    def prove(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        """The same findings, with each error about the headers `proved` or `unproved`."""
        results = self.results([finding for finding in findings if not finding.witness])

        def marked(finding: Finding) -> Finding:
            result = results.get(finding.id)
            if finding.witness:
                return finding
            if result is None or not result.error:
                return replace(finding, proof="unproved")
            return replace(finding, proof="proved", witness=Witness(result.program, finding.profiles[0], result.error))

        return tuple(marked(finding) if is_provable(finding) else finding for finding in findings)

    def results(self, findings: Sequence[Finding]) -> Mapping[str, SearchResult]:
        """By id: each witness, and for some errors that have none, a program that compiles against both trees."""
        by_profile: dict[str, list[Finding]] = {}
        for finding in sorted(filter(is_provable, findings), key=lambda finding: finding.id):
            by_profile.setdefault(finding.profiles[0], []).append(finding)

        def search() -> dict[str, SearchResult]:
            with self._comparer.engine() as engine:
                attempts = (find_witnesses(engine, self.base, self.fork, *item) for item in by_profile.items())
                return {key: result for results in attempts for key, result in results.items()}

        key = cache.digest(
            self._comparer.key("witnesses", list(by_profile), self.base, self.fork),
            cache.code_digest(__name__),
            {profile: [finding.id for finding in group] for profile, group in by_profile.items()},
        )
        return cache.remember(key, dict[str, SearchResult], search) if by_profile else {}

    def replay(self, program: str, profile: str, expected: str | None = None) -> Replay:
        with self._comparer.engine() as engine:
            before, after = engine.read_pair(self.base, self.fork)
            compilers = (
                ProbeCompiler(profiled(engine, before, self.config.profile[profile].against or profile, {})),
                ProbeCompiler(profiled(engine, after, profile, {})),
            )
            base, fork = engine.pool.map(
                lambda compiler: tuple(map(error_text, compiler.as_written().errors(program))), compilers
            )
        return Replay(program, profile, base, fork, expected)

    @property
    def _comparer(self) -> Comparer:
        return Comparer(self.config, (), self.jobs, self.progress)


def is_provable(finding: Finding) -> bool:
    """An error that the headers of base and fork show: not lag, a kernel's result, or a finding about the config."""
    is_divergence = (
        finding.category not in (Category.LAG, Category.POLICY) and finding.rule not in _BETWEEN_FORK_REVISIONS
    )
    return finding.severity is Severity.ERROR and is_divergence and bool(finding.profiles)
