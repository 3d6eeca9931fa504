"""Edits, checks the result, and goes on until the findings are gone and none is new."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec.structs import replace as replace_keys

from forksync import compare
from forksync.compare import Comparer
from forksync.compare.prover import Prover
from forksync.config import Config
from forksync.cxx.wrappers import Wrappers
from forksync.errors import ForksyncError
from forksync.fixes.choice.causes import exact_causes, is_a_removal, paths_of, quoted_names
from forksync.fixes.choice.kept import Kept, intended_places
from forksync.fixes.choice.places import DifferingPlaces, bare_name
from forksync.fixes.result import Fix, FixResult, Left
from forksync.fixes.round import FixEdit, Round, for_findings, for_the_rest
from forksync.fixes.text.patch import FileChange
from forksync.policy import ratchet
from forksync.policy.finding import Category, Finding, Severity, is_leaked
from forksync.policy.since import Known, was_compared
from forksync.trees import Tree

_MAX_ROUNDS = 12


@dataclass(frozen=True)
class Trees:
    base: Tree
    fork: Tree
    upstream: Tree


@dataclass(frozen=True, kw_only=True)
class Goal:
    findings: Sequence[Finding]
    is_whole: bool = False
    """Also fix each difference that may change what a program does, and errors that others have hidden."""
    everything: bool = False
    """Also fix the harmless additions."""
    intended: Sequence[Finding] = ()
    """The differences that must stay."""
    used_names: Mapping[str, str] = field(default_factory=dict)
    earlier: Tree | None = None
    """The fork before the change, with `--since`."""


@dataclass
class _Attempt:
    """One try at fixing. It starts from the unedited fork, and skips the findings that earlier tries gave up on."""

    files: dict[str, bytes] = field(default_factory=dict)
    edits: list[FixEdit] = field(default_factory=list)
    roots: dict[str, frozenset[str]] = field(default_factory=dict)
    """Maps each finding that an edit caused to the findings that the edit was meant to fix."""
    findings: Sequence[Finding] = ()
    """The findings of the fork with these edits applied."""

    def roots_of(self, names: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*(self.roots.get(name, {name}) for name in names))

    def behind(self, edits: Iterable[FixEdit]) -> frozenset[str]:
        """Return the ids of the original findings that these edits were made for."""
        return self.roots_of(name for edit in edits for name in edit.owners)


class Fixer:
    """Fixes a fork's findings. `places` returns the ratchet's findings for a version of the fork."""

    def __init__(
        self, comparer: Comparer, trees: Trees, places: Callable[[Tree, compare.Divergence], list[Finding]], goal: Goal
    ) -> None:
        self._comparer, self._trees, self._reader = comparer, trees, comparer.tools.reader
        self._places = places
        self._before = self._compared(trees.fork)
        self._known = Known(self._before.findings)
        self._seen: dict[str, Finding] = {}
        self._left: dict[str, str] = {}
        self._goal = goal = replace(goal, findings=self._with_their_places(goal.findings))
        settled = Known(goal.intended)
        leaks = [f for f in self._before.findings if goal.is_whole and is_leaked(f) and not settled.overlaps(f)]
        self._seen |= {f.id: f for f in leaks if f.severity is not Severity.NOTE} | {f.id: f for f in goal.findings}
        self._config = self._without_unsound_wrappers(self._seen.values())
        self._finely = {finding.path for finding in goal.intended}
        self._unedited = self._places_in(self._trees.fork)
        earlier = self._places_in(goal.earlier) if goal.earlier else None
        self._kept = Kept(intended_places(self._unedited, goal.intended), goal.used_names, earlier)
        self._for_everybody = {finding.id for finding in goal.findings if self._breaks_both(finding)}

    def fix(self) -> FixResult:
        learnt = None
        while (attempt := self._attempt(self._goal)) is None:
            if learnt == (learnt := (len(self._left), len(self._for_everybody))):
                raise ForksyncError("The edits keep causing new findings. Name the findings to fix, a few at a time.")
        return self._result(attempt)

    def _with_their_places(self, wanted: Sequence[Finding]) -> list[Finding]:
        """Add the ratchet's finding for the edit behind each error, so that the whole edit is fixed with it."""
        errors = [f for f in wanted if f.severity is Severity.ERROR and is_leaked(f) and f.rule not in ratchet.RULES]
        places = (finding for finding in self._before.findings if finding.rule in ratchet.RULES)
        behind = (place for place in places if any(ratchet.is_about(error, place) for error in errors))
        return list({finding.id: finding for finding in (*wanted, *behind)}.values())

    def _without_unsound_wrappers(self, findings: Iterable[Finding]) -> Config:
        """Upstream's users get the builtin back where a wrapper is not the same, or takes a name that they use."""
        config, names = self._comparer.config, set[str]()
        for finding in findings:
            if finding.rule in ("wrapper_not_builtin", "standard_name_taken"):
                names.add(bare_name(finding.symbol))
            if finding.rule in ("wrapper_not_builtin", "wrapper_mismatch"):
                names.update(self._before.unmapped.get(finding.path, ()))
        return replace_keys(config, wrappers=Wrappers(config.wrappers).without(names).table) if names else config

    def _compared(self, fork: Tree) -> compare.Divergence:
        result = self._comparer.three_way(self._trees.base, fork, self._trees.upstream)
        return replace(result, findings=(*result.findings, *self._places(fork, result)))

    def _result(self, attempt: _Attempt) -> FixResult:
        before = self._trees.fork.loader(path for path in attempt.files if path in self._trees.fork.blobs)
        remaining = Known(attempt.findings)
        gone = (finding for finding in self._seen.values() if not remaining.overlaps(finding))
        fixed = {finding.id: finding for finding in gone if not (finding.witness and finding.id in self._left)}
        fixes = self._fixes(attempt, list(fixed.values()))
        reasons = self._beside_intended(fixed.keys()) | self._left
        left = tuple(Left(name, reason) for name, reason in reasons.items() if name not in fixed)
        named = {*(name for fix in fixes for name in fix.findings), *(item.id for item in left)}
        return FixResult(
            changes=tuple(FileChange(path, before.get(path), data) for path, data in sorted(attempt.files.items())),
            fixes=fixes,
            has_backend=self._config.has_backend,
            left=left,
            findings=tuple(finding for name, finding in self._seen.items() if name in named),
            backend_only=tuple(f for f in self._new(attempt.findings) if f.category is Category.BACKEND),
        )

    def _beside_intended(self, fixed: Collection[str]) -> dict[str, str]:
        """Give the reason for each finding that is still there because it shares its lines with an edit that stays."""
        return {
            finding.id: f"{self._kept.intended[place]}, and the two cannot be parted"
            for finding in self._seen.values()
            if self._kept.intended and finding.id not in fixed
            for place in exact_causes(self._unedited, finding)
            if place in self._kept.intended
        }

    def _places_in(self, fork: Tree) -> DifferingPlaces:
        return DifferingPlaces.of(self._config, self._reader, (self._trees.base, fork), self._finely)

    def _divergence(self, attempt: _Attempt) -> DifferingPlaces:
        return self._places_in(self._patched(attempt.files)) if attempt.files else self._unedited

    def _patched(self, files: dict[str, bytes]) -> Tree:
        return self._trees.fork.plus(Tree.of("the fixed fork", files)) if files else self._trees.fork

    def _attempt(self, goal: Goal) -> _Attempt | None:
        """Edit and check in rounds. Return None if a finding was given up or reclassified, which needs a new start."""
        attempt = _Attempt(findings=self._before.findings)
        # With `everything`, what is only a note goes with the rest.
        pending = [
            f for f in goal.findings if f.id not in self._left and not (goal.everything and f.severity is Severity.NOTE)
        ]
        todo, is_rest_due = pending, goal.is_whole
        for _ in range(_MAX_ROUNDS):
            if not todo and not is_rest_due:
                return attempt if self._witnesses_compile(attempt) else None
            divergence = self._divergence(attempt)
            done = for_findings(divergence, todo, self._kept, self._for_everybody)
            if not self._add(attempt, done):
                return None
            if is_rest_due and self._is_text_sound(attempt, todo, done):
                divergence = self._divergence(attempt)
                given_up = (f for f in goal.findings if f.id in self._left and f.id in self._for_everybody)
                hopeless = [place for finding in given_up for place in exact_causes(self._unedited, finding)]
                if not self._add(attempt, for_the_rest(divergence, self._kept, self._left, hopeless, goal.everything)):
                    return None
                is_rest_due = False
            self._check(attempt)
            if self._breaks_the_backend(attempt):
                return None
            pending = [*pending, *self._risen(attempt, goal, pending)]
            todo = self._open(attempt, [finding for finding in pending if finding.id not in self._left])
        self._give_up(
            attempt.roots_of(finding.id for finding in todo), f"it is still there after {_MAX_ROUNDS} rounds of edits"
        )
        return None

    def _witnesses_compile(self, attempt: _Attempt) -> bool:
        """Give up each finding that is gone from the check though its witness still fails."""
        prover, remaining = (
            Prover(self._comparer, self._trees.base, self._patched(attempt.files)),
            Known(attempt.findings),
        )
        gone = (f for f in self._seen.values() if f.id not in self._left and not remaining.overlaps(f))
        failing = [
            finding.id
            for finding in gone
            if (witness := finding.witness)
            and prover.replay(witness.program, witness.profile, witness.error).shows_break
        ]
        self._give_up(failing, "the edits that were tried only hide it: its witness still does not compile")
        return not failing

    def _is_text_sound(self, attempt: _Attempt, todo: Sequence[Finding], done: Round) -> bool:
        """Whether this round handled every finding in `todo`. Until one does, a header's `#if`s may not pair up."""
        return {finding.id for finding in todo} <= {*done.left, *(name for edit in done.edits for name in edit.owners)}

    def _add(self, attempt: _Attempt, done: Round) -> bool:
        """Add the round's edits to the attempt. Return False if an earlier edit was only for findings now given up."""
        given_up: set[str] = set()
        for name, reason in done.left.items():
            if (finding := self._seen.get(name)) and name in attempt.roots:
                if self._was_hidden(finding):
                    self._left.setdefault(name, reason)
                    continue
                reason = f"its fix would cause {finding.rule} in {finding.path}:{finding.line}: {finding.message}"
            given_up |= attempt.roots_of([name])
            self._give_up(attempt.roots_of([name]), reason)
        is_clean = not any(attempt.roots_of(edit.owners) <= given_up for edit in attempt.edits)
        attempt.files |= done.files
        attempt.edits += done.edits
        return is_clean

    def _give_up(self, names: Iterable[str], reason: str) -> None:
        self._left = dict.fromkeys(sorted(names), reason) | self._left

    def _check(self, attempt: _Attempt) -> None:
        self._comparer.progress(f"Checking the result of {len(attempt.edits)} edits")
        attempt.findings = self._compared(self._patched(attempt.files)).findings

    def _new(self, findings: Sequence[Finding]) -> list[Finding]:
        return [f for f in findings if f.severity is not Severity.NOTE and not self._known.covers(f)]

    def _risen(self, attempt: _Attempt, goal: Goal, pending: Sequence[Finding]) -> list[Finding]:
        settled = Known((*pending, *goal.intended))
        errors = (f for f in attempt.findings if goal.is_whole and f.severity is Severity.ERROR and is_leaked(f))
        risen = [finding for finding in errors if self._known.covers(finding) and not settled.overlaps(finding)]
        self._seen |= {finding.id: finding for finding in risen}
        return risen

    def _open(self, attempt: _Attempt, wanted: Sequence[Finding]) -> list[Finding]:
        """Return the findings still to fix: the wanted ones that remain, and the leaks that the edits caused."""
        todo = []
        for finding in filter(is_leaked, attempt.findings):
            if first := next((old for old in wanted if Known([old]).overlaps(finding)), None):
                self._seen.setdefault(finding.id, finding)
                if finding.id != first.id:
                    attempt.roots |= {finding.id: frozenset([first.id])}
                todo.append(finding)
            elif self._new([finding]) and not (finding.id in self._left and self._was_hidden(finding)):
                self._seen.setdefault(finding.id, finding)
                attempt.roots.setdefault(finding.id, attempt.behind(_related(attempt.edits, finding)))
                todo.append(finding)
        return [finding for finding in todo if finding.id not in self._left or finding.id in attempt.roots]

    def _was_hidden(self, finding: Finding) -> bool:
        """Whether the finding lies in a header that could not be compared before the edits."""
        return bool(finding.profiles) and not was_compared(finding.path, finding.profiles[:1], self._before.coverage)

    def _breaks_the_backend(self, attempt: _Attempt) -> bool:
        """Whether the edits break the backend. If so, the next attempt restores base's text for it too, or gives up."""
        known = Known(old for old in self._before.findings if old.category is Category.BACKEND)
        for finding in attempt.findings:
            if finding.rule != "backend_header_broken" or known.covers(finding):
                continue
            edits = _related(attempt.edits, finding)
            shared = {name for name in attempt.behind(edits) if self._backends_of(self._seen.get(name))}
            accidents = attempt.behind(edit for edit in edits if edit.step.for_backend)
            is_edited = any(edit.path == finding.path and edit.step.for_backend for edit in edits)
            if shared - self._for_everybody:
                self._for_everybody |= shared
                return True
            if shared or (accidents and (is_edited or not self._was_hidden(finding))):
                self._give_up(shared or accidents, f"the backend would not compile {finding.path}: {finding.message}")
                return True
        return False

    def _backends_of(self, finding: Finding | None) -> list[str]:
        return [name for name in (finding.profiles if finding else ()) if self._comparer.config.profile[name].against]

    def _breaks_both(self, leak: Finding) -> bool:
        """Whether the backend fails to compile on the same line, or for lack of the same name."""
        if is_a_removal(leak):
            base, fork, name = self._trees.base, self._trees.fork, bare_name(leak.symbol)
            errors = (
                error
                for profile in self._backends_of(leak)[:1]
                for error in self._comparer.build_errors(base, fork, profile)
            )
            return any(f"'{name}'" in error.message or f"'{leak.symbol}'" in error.message for error in errors)
        broken = (other for other in self._before.findings if other.rule == "backend_header_broken")
        return any((leak.path, leak.line) == (other.path, other.line) for other in broken)

    def _fixes(self, attempt: _Attempt, gone: Sequence[Finding]) -> tuple[Fix, ...]:
        """Group the edits by strategy and findings. A finding that vanished without an edit joins a related one."""
        owned, groups = (
            {name for edit in attempt.edits for name in edit.owners},
            dict[tuple[str, tuple[str, ...]], list[FixEdit]](),
        )
        adopted: dict[int, set[str]] = {}
        for finding in gone:
            if finding.id not in owned:
                for edit in _related(attempt.edits, finding)[:1]:
                    adopted.setdefault(id(edit), set()).add(finding.id)
        fixes = []
        for edit in attempt.edits:
            owners = {*edit.owners, *attempt.roots_of(edit.owners), *adopted.get(id(edit), ())}
            groups.setdefault((edit.step.strategy, tuple(sorted(owners & self._seen.keys()))), []).append(edit)
        for (strategy, names), edits in groups.items():
            notes = (f"{edit.path}: {edit.step.for_backend}" for edit in edits if edit.step.for_backend)
            fixes.append(
                Fix(names, tuple(sorted({edit.path for edit in edits})), strategy, tuple(dict.fromkeys(notes)))
            )
        return tuple(fixes)


def _related(edits: Sequence[FixEdit], finding: Finding) -> Sequence[FixEdit]:
    """Return the edits that most likely affected the finding, judged by their names and files."""
    names = quoted_names(finding) | {bare_name(finding.symbol)}
    paths = paths_of(finding)
    tests: tuple[Callable[[FixEdit], bool], ...] = (
        lambda edit: edit.path in paths and not names.isdisjoint(edit.names),
        lambda edit: not names.isdisjoint(edit.names),
        lambda edit: edit.path in paths,
    )
    return next(filter(None, (list(filter(test, edits)) for test in tests)), edits)
