"""Which lines of the downstream projects a change breaks. libclang reads their files against the fork before and after.

Such a project seldom compiles here, for want of its other dependencies. So only an error that the change adds counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.downstream.mentions import Break, Mention, arities, breaks_of, mentions_of
from forksync.clients.downstream.project import FOLDER, Project, read_project
from forksync.clients.programs.catalogue import Client
from forksync.clients.programs.libclang import ProgramReader, ReadRequest
from forksync.compare.tools import Tools
from forksync.config import Config
from forksync.cxx.calls import Arity
from forksync.cxx.tokens import mentions, words
from forksync.errors import ForksyncError
from forksync.parse.clang.program_job import Reference, Usage
from forksync.policy.finding import DownstreamUse, Finding
from forksync.policy.severity import as_used, override_for
from forksync.run.compile.workspace import Workspace
from forksync.threads import in_parallel, once
from forksync.trees import Tree

_FILES_READ = 48
"""The most files of one project that libclang reads. Uses in any further files are reported as doubtful."""
_SECONDS = 600
Place = tuple[str, int]


@dataclass(frozen=True)
class ForkChange:
    config: Config
    before: Tree
    after: Tree
    tools: Tools


def with_downstream_uses(findings: Sequence[Finding], change: ForkChange) -> list[Finding]:
    """Add the downstream uses to each break of the fork's own API, and make it an error if one surely breaks."""
    projects = [(project.name, read_project(project)) for project in change.config.downstream]
    broken = [finding for finding in findings if finding.rule == "fork_api_broken"]
    uses: dict[str, list[DownstreamUse]] = {finding.id: [] for finding in broken}
    if broken:
        for name, files in projects:
            with cache.scratch() as scratch:
                for finding, (path, line), is_sure in _ProjectSearch(name, files, broken, change, scratch).uses():
                    uses[finding.id].append(DownstreamUse(name, path.removeprefix(f"{FOLDER}/"), line, not is_sure))
    return [_with_uses(finding, uses.get(finding.id, ()), change.config) for finding in findings]


def _with_uses(finding: Finding, uses: Sequence[DownstreamUse], config: Config) -> Finding:
    is_raised = any(not use.doubtful for use in uses) and not override_for(config, finding)
    return replace(as_used(finding) if is_raised else finding, downstream=tuple(uses))


@dataclass
class _Readings:
    """What libclang made of the files that it has read."""

    new_errors: dict[Place, list[Diagnostic]] = field(default_factory=dict)
    old_errors: set[Place] = field(default_factory=set)
    old_references: dict[tuple[str, int, str], list[Reference]] = field(default_factory=dict)
    new_references: dict[tuple[str, int, str], list[Reference]] = field(default_factory=dict)

    def add(self, before: Usage, after: Usage) -> None:
        known = {_in_project(error) for error in before.errors}
        self.old_errors |= set(filter(None, known))
        for error in after.errors:
            if (place := _in_project(error)) and place not in known:
                self.new_errors.setdefault(place, []).append(error)
        for usage, references in ((before, self.old_references), (after, self.new_references)):
            for reference in usage.references:
                references.setdefault((reference.path, reference.line, reference.name), []).append(reference)


def _in_project(error: Diagnostic) -> Place | None:
    """The project's line that the error lies on, or that instantiates the fork's code in which it lies."""
    return next((place for place in ((error.path, error.line), *error.trail) if _is_own(place[0])), None)


def _is_own(path: str) -> bool:
    return path.startswith(f"{FOLDER}/")


class _ProjectSearch:
    def __init__(self, name: str, files: Tree, findings: Sequence[Finding], change: ForkChange, scratch: Path) -> None:
        config, self._name, self._change = change.config, name, change
        self._project = Project(files, change.before, config.headers.include_dirs or config.headers.roots)
        self._breaks = [subject for finding in findings for subject in breaks_of(finding, change.before, change.after)]
        self._mentions = [mention for subject in self._breaks for mention in mentions_of(subject, self._project)]
        self._workspaces = [
            Workspace(scratch / side, tree, self._project.files)
            for side, tree in (("before", change.before), ("after", change.after))
        ]
        self._tools, self._evidence = change.tools, _Readings()
        self._is_near, self._arities = once(self._project.is_near), once(self._declared_arities)

    def uses(self) -> Iterator[tuple[Finding, Place, bool]]:
        """Yield each use as its finding, its place, and whether it surely breaks."""
        likely_first = sorted(self._mentions, key=lambda mention: not self._is_plausible(mention))
        units = list(dict.fromkeys((mention.path, self._profile(mention)) for mention in likely_first))[:_FILES_READ]
        self._read(units)
        # A header may need its includer's declarations, and a template its includer's arguments.
        unsettled = [mention for mention in self._mentions if self._verdict(mention) is False]
        outer = dict.fromkeys((self._project.outermost_includer(m.path), self._profile(m)) for m in unsettled)
        wider = [(path, profile) for path, profile in outer if path and (path, profile) not in units]
        self._read(wider[: _FILES_READ - len(units)])
        found: dict[tuple[Finding, Place], bool] = {}
        for mention in self._mentions:
            if (is_sure := self._verdict(mention)) is not None:
                key = mention.subject.finding, (mention.path, mention.line)
                found[key] = is_sure or found.get(key, False)
        found |= dict.fromkeys(self._indirect_breaks(), True)
        return iter(sorted(((*key, is_sure) for key, is_sure in found.items()), key=lambda use: use[1]))

    def _verdict(self, mention: Mention) -> bool | None:
        """Return True if the mention surely breaks, False if it may, and None if it still fits or is another name's."""
        subject, evidence = mention.subject, self._evidence
        key = mention.path, mention.line, subject.name
        old, new = evidence.old_references.get(key, []), evidence.new_references.get(key, [])
        targets = [target for reference in old for target in reference.targets]
        was_the_forks = any(self._is_subject(subject, *target) for target in targets)
        if not subject.took(mention.count) or (targets and not was_the_forks):
            return None
        lines = [(mention.path, line) for line in range(mention.line, mention.last_line + 1)]
        if self._is_blamed(mention, [error for place in lines for error in evidence.new_errors.get(place, ())]):
            return True
        if any(not reference.is_open for reference in new) and evidence.old_errors.isdisjoint(lines):
            return False if was_the_forks and subject.means_something_else(mention.count) else None
        if was_the_forks and (count := mention.count) is not None:
            return not any(arity.accepts(count) for arity in self._arities(subject.name))
        return False if was_the_forks or self._is_plausible(mention) else None

    def _is_blamed(self, mention: Mention, errors: Sequence[Diagnostic]) -> bool:
        """Whether an error on the mention's lines is due to it, and does not just name another broken declaration."""
        others = {m.subject.name for m in self._mentions if m.path == mention.path} - {mention.subject.name}
        return any(mentions(e.message, mention.subject.name) or others.isdisjoint(words(e.message)) for e in errors)

    def _indirect_breaks(self) -> Iterator[tuple[Finding, Place]]:
        """New errors on lines that use a broken declaration under another name, such as an alias."""
        covered = {(m.path, line) for m in self._mentions for line in range(m.line, m.last_line + 1)}
        for place, errors in self._evidence.new_errors.items():
            if place not in covered:
                for subject in self._breaks:
                    named = (name for name in (subject.name, subject.owner) if name)
                    if any(mentions(error.message, name) for name in named for error in errors):
                        yield subject.finding, place

    def _is_subject(self, subject: Break, path: str, qualified: str) -> bool:
        is_forks = path in self._change.before.blobs
        return is_forks and (not subject.owner or subject.owner in qualified.split("::"))

    def _is_plausible(self, mention: Mention) -> bool:
        """Whether the mention may mean the broken name. A member's name counts only if its class is named nearby."""
        return not mention.subject.owner or self._is_near(mention.path, mention.subject.owner)

    def _declared_arities(self, name: str) -> list[Arity]:
        trees = (self._change.after, self._project.files)
        return list(arities(name, [text for tree in trees for text in tree.read(tree.blobs).values() if name in text]))

    def _profile(self, mention: Mention) -> str:
        """Choose the profile to parse the mention with, preferring a device pass, which sees the most code."""
        names, profiles = mention.subject.finding.profiles, self._change.config.profile
        return next((name for name in names if profiles[name].device), names[0])

    def _read(self, units: Sequence[tuple[str, str]]) -> None:
        tasks = [(*unit, workspace) for unit in units for workspace in self._workspaces]
        usages = in_parallel(lambda task: self._usage(*task), tasks, self._tools.cores.count)
        for before, after in zip(usages[::2], usages[1::2], strict=True):
            self._evidence.add(before, after)

    def _usage(self, path: str, profile: str, workspace: Workspace) -> Usage:
        client = Client(path, tuple(f"-I{folder}" for folder in self._project.include_dirs))
        names, shown = frozenset(subject.name for subject in self._breaks) - {""}, path.removeprefix(f"{FOLDER}/")
        request = ReadRequest(client, workspace, follow=False, first=self._missing_includes(path), names=names)
        reader = ProgramReader(self._tools.compilers, self._tools.cores, profile, _SECONDS)
        reading = reader.read(request, f"Reading {shown} of {self._name}")
        if reading.failure:
            raise ForksyncError(f"{shown} of the downstream project {self._name!r} cannot be read: {reading.failure}")
        return reading.usage

    def _missing_includes(self, path: str) -> tuple[str, ...]:
        """Return the broken headers whose names the file uses without including them, so that they are read first."""
        change, included = self._change, self._project.graph.closure(path)
        declaring = {mention.subject.finding.path for mention in self._mentions if mention.path == path}
        missing = sorted(declaring - included)
        wanted = (*change.config.headers.first, *missing) if missing else ()
        return tuple(header for header in wanted if header in change.before.blobs and header in change.after.blobs)
