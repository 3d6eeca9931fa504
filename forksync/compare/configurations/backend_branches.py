"""Compiles the fork's own lines that no profile takes, under a backend with the options that reach them."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from forksync import cache
from forksync.api.diff import builds
from forksync.api.model.change import Change, Effect
from forksync.api.model.diagnostics import Diagnostic
from forksync.api.model.subject import Subject
from forksync.compare.configurations.backend_options import OptionFinder, Options, as_flags, preamble
from forksync.compare.configurations.backend_parts import entries_to, errors_in, faults, parse_few
from forksync.compare.configurations.branch_texts import branch_texts, branches_in_edited_functions, redeclared_names
from forksync.compare.configurations.projected import ProjectedTrees
from forksync.compare.engine import Engine
from forksync.compare.plan import Plan
from forksync.cxx.directives import TOP
from forksync.cxx.projection.conditions import FALSE, TRUE, Condition, TooComplexError
from forksync.cxx.projection.lines import Projector, branch_conditions, dead_branches
from forksync.cxx.tokens import mentions, words
from forksync.cxx.view import TreeView
from forksync.cxx.wrappers import Wrappers
from forksync.parse.header_set import HeaderSet, matches
from forksync.parse.unit import Unit
from forksync.policy.classify import Sighting, findings_of
from forksync.policy.finding import Finding

_MAX_BUILDS = 16


@dataclass(frozen=True)
class _Branch:
    path: str
    index: int
    tests: tuple[str, ...]
    code: str
    """Its text, without that of the branches inside it."""

    def is_taken_in(self, tree: TreeView) -> bool:
        return self.path in tree.views and self.index in tree.views[self.path].taken


@dataclass(frozen=True)
class _Build:
    plan: Plan
    options: Options
    view: TreeView
    branches: Sequence[_Branch]


@dataclass
class UnreadHeaders:
    sightings: list[Sighting] = field(default_factory=list)
    compiled: dict[str, set[str]] = field(default_factory=dict)
    """For each profile, the headers that it reaches only with options, and that compile then."""
    reached: set[str] = field(default_factory=set)


class BackendBranches:
    """`plans` are those of all backend profiles."""

    def __init__(self, engine: Engine, trees: ProjectedTrees, plans: Sequence[Plan]) -> None:
        self._engine, self._trees = engine, trees
        # A device's pass sees the most of a kernel library.
        self._plans = sorted(plans, key=lambda plan: not plan.settings.device)
        self._finders = {plan: OptionFinder(engine, plan) for plan in plans}
        self._conditions, self._view = functools.cache(self._branch_conditions), functools.cache(self._view_with)
        self._texts = functools.cache(branch_texts)
        self._as_written = Projector(frozenset(), frozenset(engine.config.api.positive_macros), Wrappers({}))
        self._read = {path for plan in plans for path in plan.new.views}

    def of_unread_headers(self) -> UnreadHeaders:
        """Compile the fork's own headers that no profile includes, with the options that bring them in."""
        old, result = self._trees.old, UnreadHeaders()
        paths = [path for path in self._trees.edited if path not in self._read and path not in old.headers]
        chosen = self._choose([branch for branch in self._untaken(paths) if branch.index == TOP])
        outcomes = self._engine.pool.map(lambda build: self._compile(build, None), chosen)
        for build, (changes, unknown) in zip(chosen, outcomes, strict=True):
            profile, added = build.plan.profile, {branch.path for branch in build.branches} - unknown.keys()
            result.sightings += [Sighting(profile, change, True) for change in changes]
            result.reached |= added
            result.compiled.setdefault(profile, set()).update(added - {change.path for change in changes})
        return result

    def edited_since(self, earlier: HeaderSet) -> list[Sighting]:
        """Compile the branches that differ from those in `earlier` or that an edit may break, and list the rest."""
        paths = sorted(self._engine.planner.edited(earlier, self._trees.new))
        is_a_fork = not earlier.tested_macros.isdisjoint(self._engine.config.backend_switches)
        edited = [one for one in self._untaken(sorted(self._read.intersection(paths))) if self._is_new(one, earlier)]
        chosen = self._choose([*edited, *self._at_risk(earlier, paths)], edited) if is_a_fork else self._choose(edited)
        outcomes = self._engine.pool.map(lambda build: self._compile(build, earlier if is_a_fork else None), chosen)
        sightings, judged, obstacles = [], set[_Branch](), dict[str, str]()
        for build, (changes, unknown) in zip(chosen, outcomes, strict=True):
            # Under a name of their own, since a run that does not look for these must not take them for fixed.
            sightings += [Sighting(f"{build.plan.profile} with options", change, True) for change in changes]
            judged |= {branch for branch in build.branches if branch.path not in unknown}
            obstacles |= unknown
        left = [one for one in edited if one not in judged and not (is_a_fork and self._is_in_another_build(one))]
        name = f"{self._plans[0].profile} with options"
        return [*sightings, *(Sighting(name, change, True) for change in _unread(self._plans[0], left, obstacles))]

    def _untaken(self, paths: Sequence[str]) -> Iterator[_Branch]:
        """Yield the branches that neither a backend profile nor upstream's users compile."""
        new = self._trees.new
        for path in (path for path in paths if not matches(path, new.settings.exclude)):
            views = (plan.new.views.get(path) for plan in self._plans)
            taken = frozenset().union(*(view.taken for view in views if view))
            for index, (tests, code) in branch_texts(new.headers[path]).items():
                is_untaken = code and index not in taken and self._conditions(path).get(index) is not FALSE
                if is_untaken and self._is_the_backends(path, index):
                    yield _Branch(path, index, tests, code)

    def _is_new(self, branch: _Branch, earlier: HeaderSet) -> bool:
        header = earlier.headers.get(branch.path)
        return header is None or (branch.tests, branch.code) not in self._texts(header).values()

    def _at_risk(self, earlier: HeaderSet, edited: Sequence[str]) -> Iterator[_Branch]:
        """Yield the branches that name what the change declares in another way, or lie in a function that it edits."""
        old, new = earlier.headers, self._trees.new.headers
        names = redeclared_names(old, new, edited)
        for path in sorted(self._read.intersection(self._trees.edited, old)):
            around = set(branches_in_edited_functions(old[path], new[path])) if path in edited else set()
            if around or any(name in new[path].code for name in names):
                for branch in self._untaken([path]):
                    if branch.index in around or not names.isdisjoint(words(branch.code)):
                        yield branch

    def _is_in_another_build(self, branch: _Branch) -> bool:
        engine, trees = self._engine, self._trees
        plans = (engine.planner.plan(trees.old, trees.new, name) for name in engine.config.backend_builds)
        return any(branch.is_taken_in(plan.new) for plan in plans)

    def _is_the_backends(self, path: str, index: int) -> bool:
        return path not in self._trees.reached or index in self._dead_for_upstream(path)

    def _choose(self, branches: Sequence[_Branch], in_every_way: Sequence[_Branch] = ()) -> list[_Build]:
        """Find one build for as many branches as possible, and then every other build that reaches `in_every_way`."""
        chosen: dict[tuple[Plan, Options], _Build] = {}

        def tried(branch: _Branch, plan: Plan, options: Options) -> bool:
            if len(chosen) < _MAX_BUILDS and branch.is_taken_in(view := self._view(plan, options)):
                reached = [one for one in branches if one.is_taken_in(view)]
                chosen[plan, options] = _Build(plan, options, view, reached)
            return any(branch in build.branches for build in chosen.values())

        for branch in branches:
            if not any(branch in build.branches for build in chosen.values()):
                for way in self._proposals(branch):
                    if tried(branch, *way):
                        break
        for branch in in_every_way:
            for way in self._proposals(branch):
                tried(branch, *way)
        return list(chosen.values())

    def _view_with(self, plan: Plan, options: Options) -> TreeView:
        unit = Unit(plan.new_source, plan.profile, tuple(plan.new.roots), preamble=preamble(options))
        return self._engine.parser.view_of(unit)

    def _proposals(self, branch: _Branch) -> Iterator[tuple[Plan, Options]]:
        try:
            for plan in self._plans:
                if way := self._way_to(branch.path, plan):
                    condition = way & self._conditions(branch.path).get(branch.index, FALSE)
                    yield from ((plan, options) for options in self._finders[plan].proposals(condition))
        except TooComplexError:
            return

    def _way_to(self, path: str, plan: Plan) -> Condition | None:
        """Return the condition of the includes that lead to a header from the nearest that the profile reads."""
        graph, condition = self._trees.new.graph, TRUE
        steps = graph.includers(path)
        includer = next((other for other in steps if other in plan.new.views), None)
        if includer is None:
            return None
        while (included := steps[includer]) is not None:
            line = next(include.directive for include in graph.includes(includer) if include.target == included)
            condition, includer = condition & self._conditions(includer).get(line.within, FALSE), included
        return condition

    def _compile(self, build: _Build, earlier: HeaderSet | None) -> tuple[list[Change], dict[str, str]]:
        """Return the faults that the options bring out, and an error of each header that needs more than we have."""
        engine, plan = self._engine, replace(build.plan, new=build.view)
        roots = entries_to(plan, {branch.path for branch in build.branches})
        snapshot = parse_few(engine, plan, roots, preamble(build.options))
        if errors := errors_in(engine, plan, snapshot):
            usual = [root for root in roots if root in build.plan.new.views]
            errors = builds.new_errors(parse_few(engine, build.plan, usual).errors, errors)
        if errors and earlier:
            before = engine.planner.plan(plan.old_source, earlier, plan.profile)
            errors = builds.new_errors(parse_few(engine, before, roots, preamble(build.options)).errors, errors)
        causes = builds.root_causes(errors, engine.symbols(plan.new, snapshot))
        unknown = [cause for cause in causes if self._is_inconclusive(cause, build.options)]
        errors = [error for cause in causes if cause not in unknown for error in causes[cause]]
        changes = faults(engine, plan, snapshot, errors, f"with {as_flags(build.options)}")
        return list(changes), {cause.path: cause.brief for cause in reversed(unknown)}

    def _is_inconclusive(self, error: Diagnostic, options: Options) -> bool:
        """Whether the error may come from the guessed value of an option, or from a library or SDK that we lack."""
        header = self._trees.new.headers.get(error.path)
        line = header.line(error.line) if header else ""
        if error.is_missing_file:
            folder = error.quoted[0].partition("/")[0] + "/"
            is_a_neighbour = "/" not in error.quoted[0] and "<" not in line
            return not is_a_neighbour and not any(path.startswith(folder) for path in self._include_names)
        if any(value == 1 and mentions(line, name) for name, value in options):
            return True
        scopes = [scope.partition("::")[0] for scope in error.quoted[1:]]
        is_the_sdks = any(scope in self._engine.config.api.backend_namespaces for scope in scopes)
        is_another_compiler = any(name.startswith("_") for name, _ in options)
        return is_another_compiler and error.is_about_a_name and (error.name.startswith("__") or is_the_sdks)

    @functools.cached_property
    def _include_names(self) -> list[str]:
        return list(map(self._trees.new.graph.resolve.name_of, self._trees.new.headers))

    def _dead_for_upstream(self, path: str) -> set[int]:
        return dead_branches(self._trees.new.headers[path], self._trees.projector)

    def _branch_conditions(self, path: str) -> Mapping[int, Condition]:
        try:
            return branch_conditions(self._trees.new.headers[path], self._as_written)
        except TooComplexError:
            return {}


def _unread(plan: Plan, branches: Sequence[_Branch], obstacles: Mapping[str, str]) -> Iterator[Change]:
    """Yield one change for each header."""
    for path in dict.fromkeys(branch.path for branch in branches):
        own, header = [branch for branch in branches if branch.path == path], plan.new.headers[path]
        lines = [header.directives[branch.index].line if branch.index != TOP else 1 for branch in own]
        listed = ", ".join(map(str, lines[:8])) + (", …" if lines[8:] else "")
        obstacle = f" ({obstacles[path]})" if path in obstacles else ""
        yield Change(
            rule="backend_branch_not_judged",
            effect=Effect.BODY,
            symbol=plan.new.resolve.name_of(path),
            path=path,
            line=lines[0],
            message=f"no build that can be made here compiles the fork's code in the branch at line {listed}{obstacle}",
            after=header.line(lines[0]),
            subject=Subject.BRANCH,
            key=path,
            fingerprints=tuple(dict.fromkeys(cache.digest(branch.code.split()) for branch in own)),
            blame=tuple((path, line, line) for line in lines),
        )


def backend_branch_faults(
    engine: Engine, earlier: HeaderSet, trees: tuple[HeaderSet, HeaderSet], profiles: Sequence[str]
) -> tuple[Finding, ...]:
    """Judge the backend's untaken branches that differ from those in `earlier`. `trees` are base and the fork."""
    projected = ProjectedTrees(engine.config, *trees, engine.compilers.upstream_macros(profiles))
    plans = [engine.planner.plan(*trees, name) for name in profiles if engine.config.profile[name].against]
    return findings_of(BackendBranches(engine, projected, plans).edited_since(earlier))
