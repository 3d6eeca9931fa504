"""What commands ask for: witnesses for a run's errors, and one program compiled again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forksync import cache
from forksync.api.model.change import Change
from forksync.api.model.diagnostics import Diagnostic
from forksync.compare.comparer import Comparer
from forksync.compare.engine import Engine
from forksync.compare.passes import Pass, full_pass
from forksync.compare.probing import profiled, trees_of
from forksync.policy.classify import Sighting, marks_of
from forksync.policy.finding import Category, Finding, Severity, Witness
from forksync.probe.edits import EditFinder
from forksync.probe.judge import ProbeRun
from forksync.probe.program import error_text
from forksync.probe.trees import TreePair
from forksync.probe.whole_programs import WholeProgram, about_headers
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
    """The error that the witness is expected to give against the fork."""

    @property
    def shows_break(self) -> bool:
        return not self.base_errors and (self.expected in self.fork_errors if self.expected else bool(self.fork_errors))


@dataclass(frozen=True)
class Prover:
    comparer: Comparer
    base: Tree
    fork: Tree

    def prove(self, findings: Sequence[Finding]) -> tuple[Finding, ...]:
        """Return the findings, with each error about the headers marked `proved` or `unproved`."""
        wanted = [finding for finding in findings if is_provable(finding) and not finding.witness]
        witnesses = self._witnesses(sorted(wanted, key=lambda finding: finding.id)) if wanted else {}
        marked = {
            finding.id: replace(finding, proof="proved" if witness else "unproved", witness=witness)
            for finding in wanted
            for witness in [witnesses.get(finding.id)]
        }
        return tuple(marked.get(finding.id, finding) for finding in findings)

    def replay(self, program: str, profile: str, expected: str | None = None) -> Replay:
        with self.comparer.engine() as engine:
            before, after = engine.read_pair(self.base, self.fork)
            old_profile = engine.config.profile[profile].against or profile
            trees = profiled(engine, before, old_profile, {}), profiled(engine, after, profile, {})
            base, fork = engine.pool.map(lambda tree: tuple(map(error_text, tree.errors_of(program))), trees)
        return Replay(program, profile, base, fork, expected)

    def _witnesses(self, findings: Sequence[Finding]) -> dict[str, Witness]:
        """Search for witnesses, and return them by the ids of their findings."""
        profiles = list(dict.fromkeys(finding.profiles[0] for finding in findings))

        def search() -> dict[str, Witness]:
            found: dict[str, Witness] = {}
            with self.comparer.engine() as engine:
                for profile in profiles:
                    own = [finding for finding in findings if finding.profiles[0] == profile]
                    engine.progress(f"Looking for witnesses of {len(own)} errors under {profile}")
                    plan = engine.planner.plan(*engine.read_pair(self.base, self.fork), profile)
                    found |= _search(engine, full_pass(engine, plan), own)
            return found

        trees = self.comparer.key("witnesses", profiles, self.base, self.fork)
        key = cache.digest(trees, cache.code_digest(__name__), [finding.id for finding in findings])
        return cache.remember(key, dict[str, Witness], search)


def _search(engine: Engine, done: Pass, findings: Sequence[Finding]) -> dict[str, Witness]:
    """Find witnesses under one profile. Findings hold only text, so their declarations come from the pass."""
    trees, profile = trees_of(engine, done), done.plan.profile
    programs = {finding.id: list(about_headers(finding, trees)) for finding in findings}
    shown = engine.pool.map(lambda candidates: _first_witness(candidates, trees), programs.values())
    changes = {finding.id: _change_behind(finding, done) for finding in findings if not programs[finding.id]}
    wanted = set(changes.values())
    edits = [edit for edit in EditFinder(trees).edits((), done.changes) if not wanted.isdisjoint(edit.changes)]
    for edit in edits:
        edit.wants_proof = True
    proofs = ProbeRun(trees, edits, ()).proofs()
    witnesses = {name: witness for name, witness in zip(programs, shown, strict=True) if witness}
    for name, change in changes.items():
        if change and change in proofs:
            witnesses[name] = Witness(proofs[change].program, profile, proofs[change].error)
    return witnesses


def _first_witness(programs: Sequence[WholeProgram], trees: TreePair) -> Witness | None:
    for program in programs:
        if not trees.base.errors_of(program.text):
            errors = trees.fork.errors_of(program.text)
            if error := _bracket_error(program, errors, trees) or program.claimed_error(errors):
                return Witness(program.text, trees.fork.profile, error_text(error))
    return None


def _bracket_error(program: WholeProgram, errors: Sequence[Diagnostic], trees: TreePair) -> Diagnostic | None:
    """Return an error that goes away when the unpaired bracket is repaired, since it may lie far from the bracket."""
    path = next((damage.path for damage in trees.damage if (damage.path, damage.line) == program.place), None)
    if path is None:
        return None
    repaired = trees.fork.repaired.get(path) or trees.fork.source.headers[path]
    left = trees.fork.errors_of(program.text, {path: repaired})
    return next((error for error in errors if error not in left), None)


def _change_behind(finding: Finding, done: Pass) -> Change | None:
    """Find the change that a finding reports, by its marks, then its text and then its line."""
    is_backend = finding.category is Category.BACKEND

    def likeness(change: Change) -> tuple[bool, ...]:
        has_its_marks = not marks_of(Sighting(done.plan.profile, change, is_backend)).isdisjoint(finding.marks)
        return has_its_marks, change.after == finding.after, change.line == finding.line

    changes = (change for change in done.changes if (change.symbol, change.before) == (finding.symbol, finding.before))
    return max((change for change in changes if is_backend or change.rule == finding.rule), key=likeness, default=None)


def is_provable(finding: Finding) -> bool:
    """Whether the finding is an error between base's and the fork's headers, not about lag, kernels or the config."""
    is_divergence = (
        finding.category not in (Category.LAG, Category.POLICY) and finding.rule not in _BETWEEN_FORK_REVISIONS
    )
    return finding.severity is Severity.ERROR and is_divergence and bool(finding.profiles)
