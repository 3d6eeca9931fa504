"""Compiles the files of a downstream project that can reach a change, before it and after, and compares the errors.

Such a project seldom compiles here, for want of its other dependencies. So only an error that the change adds counts.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.downstream.project import Project, ProjectUnit, is_own, shown
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.libclang import ProgramReader, ReadRequest
from forksync.compare.tools import Tools
from forksync.config import Config
from forksync.errors import ForksyncError
from forksync.parse.clang.program_job import Reference, Usage
from forksync.run.compile.workspace import Workspace
from forksync.threads import in_parallel
from forksync.trees import Tree

_SECONDS = 600
Place = tuple[str, int]
_References = dict[tuple[str, int, str], list[Reference]]


@dataclass(frozen=True)
class ForkChange:
    config: Config
    before: Tree
    after: Tree
    tools: Tools
    profiles: Sequence[str]
    """The profiles of the run."""

    @property
    def passes(self) -> list[str]:
        """The first backend's profiles for the device and for the host, since its compiler makes both passes."""
        profile = self.config.profile
        names = [name for name in self.profiles if profile[name].against] or self.profiles[:1]
        return list({profile[name].device: name for name in reversed(names)}.values())


@dataclass
class Readings:
    """What libclang made of the project. Each error is filed under the project's line that leads to it."""

    new_errors: dict[Place, list[Diagnostic]] = field(default_factory=dict)
    old_errors: dict[Place, list[Diagnostic]] = field(default_factory=dict)
    old_references: _References = field(default_factory=dict)
    new_references: _References = field(default_factory=dict)
    profiles: dict[Place, dict[str, None]] = field(default_factory=dict)
    """The profiles under which each line has a new error."""
    read: set[str] = field(default_factory=set)
    lacking: dict[str, str] = field(default_factory=dict)
    """For each file that was compiled without one of its includes, the first of those."""


class ProjectCompiler:
    """`first` has, for a file that uses names without including their headers, those headers."""

    def __init__(
        self,
        project: Project,
        change: ForkChange,
        names: frozenset[str],
        first: Mapping[str, Sequence[str]],
        scratch: Path,
    ) -> None:
        self._project, self._change, self._names, self._first = project, change, names, first
        self._workspaces = [
            Workspace(scratch / side, tree, project.files)
            for side, tree in (("before", change.before), ("after", change.after))
        ]
        self._readings = Readings()

    def read(self, paths: Collection[str], profiles: Sequence[str]) -> Readings:
        """Compile the outermost of the files, and then any that no other turned out to include."""
        left = set(paths)
        while left:
            graph = self._project.graph
            outermost = [path for path in sorted(left) if left.isdisjoint(graph.includers(path).keys() - {path})]
            self._compile(outermost or [min(left)], profiles)
            left -= self._readings.read
        return self._readings

    def _compile(self, paths: Sequence[str], profiles: Sequence[str]) -> None:
        builds = [(unit, profile) for path in paths for unit in self._project.units(path) for profile in profiles]
        tasks = [(*build, workspace) for build in builds for workspace in self._workspaces]
        usages = in_parallel(lambda task: self._usage(*task), tasks, self._change.tools.cores.count)
        for (unit, profile), before, after in zip(builds, usages[::2], usages[1::2], strict=True):
            self._add(unit.path, profile, before, after)

    def _usage(self, unit: ProjectUnit, profile: str, workspace: Workspace) -> Usage:
        tools, name = self._change.tools, f"{shown(unit.path)} of {self._project.name}"
        first = dict.fromkeys(
            path for file in self._project.graph.routes([unit.path]) for path in self._first.get(file, ())
        )
        included = self._project.graph.closure(unit.path)
        missing = tuple(first) if not included.issuperset(first) else ()
        request = ReadRequest(
            Client(unit.path, unit.flags), workspace, False, unit.system_folders, missing, self._names
        )
        reading = ProgramReader(tools.compilers, tools.cores, profile, _SECONDS).read(request, f"Reading {name}")
        if reading.failure:
            raise ForksyncError(f"{name} cannot be read: {reading.failure}")
        return reading.usage

    def _add(self, unit: str, profile: str, before: Usage, after: Usage) -> None:
        readings, old = self._readings, [(self._place(error, unit), error) for error in before.errors]
        readings.read |= {unit, *filter(is_own, before.files)}
        for place, error in old:
            readings.old_errors.setdefault(place, []).append(error)
            if error.is_missing_file:
                readings.lacking.setdefault(place[0], error.quoted[0])
        for place, error in self._added(unit, old, after.errors):
            readings.new_errors.setdefault(place, []).append(error)
            readings.profiles.setdefault(place, {})[profile] = None
        for usage, references in ((before, readings.old_references), (after, readings.new_references)):
            for reference in usage.references:
                references.setdefault((reference.path, reference.line, reference.name), []).append(reference)

    def _added(
        self, unit: str, old: Sequence[tuple[Place, Diagnostic]], errors: Sequence[Diagnostic]
    ) -> Iterator[tuple[Place, Diagnostic]]:
        """Yield the new errors. If a header is gone, the others only follow from that."""
        known = {(place, error.message) for place, error in old}
        known_in_the_fork = {(error.path, error.message) for _, error in old if not is_own(error.path)}
        placed = ((self._place(error, unit), error) for error in errors)
        added = [
            (place, error)
            for place, error in placed
            if (place, error.message) not in known and (error.path, error.message) not in known_in_the_fork
        ]
        yield from [pair for pair in added if pair[1].is_missing_file] or added

    def _place(self, error: Diagnostic, unit: str) -> Place:
        """The project's line that has the error, else that instantiates the code with it, else that includes it."""
        graph, path = self._project.graph, error.path
        if is_own(path):
            return path, error.line
        # The notes begin with the includes that lead to the error.
        for file, line in error.trail:
            if is_own(file) and all(include.directive.line != line for include in graph.includes(file)):
                return file, line
        routes = graph.routes([unit])
        while (includer := routes.get(path)) and not is_own(includer):
            path = includer
        lines = (include.directive.line for include in graph.includes(includer or unit) if include.target == path)
        return includer or unit, next(lines, 1)
