"""Which lines of a downstream project a change breaks, which it may break, and which finding is behind each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from forksync import cache
from forksync.api.model.diagnostics import Diagnostic
from forksync.clients.downstream.blame import RULE, Blamer
from forksync.clients.downstream.compiling import ForkChange, Place, ProjectCompiler
from forksync.clients.downstream.mentions import Break, Mention, arities, breaks_of, mentions_of
from forksync.clients.downstream.project import Project, ProjectFiles, shown
from forksync.cxx.calls import Arity
from forksync.cxx.directives import Header
from forksync.policy.finding import DownstreamUse, Finding
from forksync.policy.result import ProjectCoverage
from forksync.policy.severity import apply_overrides, as_used, override_for
from forksync.threads import once

_UNEVALUATED = re.compile(r"\b(decltype|requires)\b")


@dataclass(frozen=True)
class DownstreamResult:
    findings: list[Finding]
    coverage: tuple[ProjectCoverage, ...]


def with_downstream_uses(
    findings: Sequence[Finding], projects: Sequence[ProjectFiles], change: ForkChange
) -> DownstreamResult:
    """Add its uses to each break of the fork's API, and make it an error if one surely breaks.

    A line that breaks for another reason gets a finding of its own.
    """
    broken, coverage = [finding for finding in findings if finding.rule == RULE], []
    by_id, uses = {finding.id: finding for finding in findings}, dict[str, list[DownstreamUse]]()
    for files in projects:
        with cache.scratch() as scratch:
            search = _ProjectSearch(files, broken, change, scratch)
        coverage.append(search.coverage())
        for finding, use in search.uses():
            if finding.id not in by_id:
                by_id |= {new.id: new for new in apply_overrides(change.config, [finding])}
            uses.setdefault(finding.id, []).append(use)

    def with_uses(finding: Finding) -> Finding:
        own = tuple(uses.get(finding.id, ()))
        is_raised = any(not use.doubtful for use in own) and not override_for(change.config, finding)
        return replace(as_used(finding) if is_raised else finding, downstream=own)

    return DownstreamResult(list(map(with_uses, by_id.values())), tuple(coverage))


class _ProjectSearch:
    def __init__(self, files: ProjectFiles, findings: Sequence[Finding], change: ForkChange, scratch: Path) -> None:
        headers, self._change = change.config.headers, change
        self._project = project = Project(files, change.before, headers.include_dirs or headers.roots)
        self._breaks = [subject for finding in findings for subject in breaks_of(finding, change.before, change.after)]
        self._mentions = [mention for subject in self._breaks for mention in mentions_of(subject, project)]
        self._is_near, self._arities = once(project.is_near), once(self._declared_arities)
        plausible = list(filter(self._is_plausible, self._mentions))
        self._reaching = project.includers({*self._edited_headers(), *(mention.path for mention in plausible)})
        names = frozenset(subject.name for subject in self._breaks) - {""}
        first = {mention.path: self._needed_by(mention.path, plausible) for mention in plausible}
        # A break that only another backend has is looked for under that one.
        others = (m.subject.finding.profiles for m in plausible)
        profiles = dict.fromkeys((*change.passes, *(own[0] for own in others if own and not {*own} & {*change.passes})))
        compiled = [path for path in self._reaching if not project.is_a_template(path)]
        self._readings = ProjectCompiler(project, change, names, first, scratch).read(compiled, list(profiles))

    def uses(self) -> list[tuple[Finding, DownstreamUse]]:
        readings, found = self._readings, dict[tuple[Place, str], tuple[Finding, DownstreamUse]]()
        blamer = Blamer(self._project, self._change, self._breaks, [m for m in self._mentions if self._may_mean_it(m)])

        def note(finding: Finding, place: Place, is_sure: bool, error: Diagnostic | None) -> None:
            use = DownstreamUse(
                self._project.name, shown(place[0]), place[1], not is_sure, error.brief if error else ""
            )
            found.setdefault((place, finding.id), (finding, use))

        for place, errors in readings.new_errors.items():
            finding, line = blamer.cause_of(place, errors, list(readings.profiles[place]))
            # An error beside an old one may only be that one's consequence.
            is_sure = place not in readings.old_errors or any(error.is_missing_file for error in errors)
            note(finding, (place[0], line), is_sure or blamer.is_named(finding, errors), errors[0])
        for mention in self._mentions:
            if (breaks := self._without_an_error(mention)) is not None:
                note(mention.subject.finding, (mention.path, mention.line), breaks, None)
        return [found[key] for key in sorted(found)]

    def coverage(self) -> ProjectCoverage:
        project, readings = self._project, self._readings
        reasons = {
            path: "a template that the build fills in; `compile_commands.json` would name what it makes of it"
            for path in self._reaching
            if project.is_a_template(path) and not project.has_commands
        }
        spoilt = {place[0]: errors[0] for place, errors in sorted(readings.old_errors.items(), reverse=True)}
        for path in filter(spoilt.__contains__, self._reaching):
            lacks = readings.lacking.get(path)
            fault = f"{lacks} was not found" if lacks else f"it had errors before, such as: {spoilt[path].brief[:120]}"
            reasons[path] = f"only in part, since {fault}"
        for path in project.with_unread_options.intersection(self._reaching):
            reasons[path] = "only in part, since some of its options lie in a response file"
        for (path, _), errors in readings.new_errors.items():
            if errors[0].is_missing_file:
                reasons[path] = "only up to a header that is gone, which may hide other breaks"
        users = len(project.includers(self._change.before.blobs))
        not_judged = {shown(path): reason for path, reason in sorted(reasons.items())}
        return ProjectCoverage(project.name, users, len(self._reaching), not_judged)

    def _edited_headers(self) -> Iterator[str]:
        before, after = self._change.before, self._change.after
        for path, blob in before.blobs.items():
            if path not in after.blobs or (
                blob != after.blobs[path] and self._project.headers[path].digest != Header(after.text(path)).digest
            ):
                yield path

    def _needed_by(self, path: str, mentions: Sequence[Mention]) -> tuple[str, ...]:
        """Return the headers that declare the broken names which the file uses, if it does not include them all."""
        change, included = self._change, self._project.graph.closure(path)
        missing = sorted({mention.subject.finding.path for mention in mentions if mention.path == path} - included)
        wanted = (*change.config.headers.first, *missing) if missing else ()
        return tuple(header for header in wanted if header in change.before.blobs and header in change.after.blobs)

    def _targets(self, mention: Mention) -> list[tuple[str, str]]:
        references = self._readings.old_references.get((mention.path, mention.line, mention.subject.name), ())
        return [target for reference in references for target in reference.targets]

    def _was_the_forks(self, mention: Mention) -> bool:
        return any(self._is_subject(mention.subject, *target) for target in self._targets(mention))

    def _may_mean_it(self, mention: Mention) -> bool:
        return mention.subject.took(mention.count) and (self._was_the_forks(mention) or not self._targets(mention))

    def _without_an_error(self, mention: Mention) -> bool | None:
        """Judge a use on which the compiler has no new error: True if it surely breaks, False if it may, else None."""
        subject, readings, was_the_forks = mention.subject, self._readings, self._was_the_forks(mention)
        lines = [(mention.path, line) for line in range(mention.line, mention.last_line + 1)]
        if not self._may_mean_it(mention) or any(map(readings.new_errors.__contains__, lines)):
            return None
        new = readings.new_references.get((mention.path, mention.line, subject.name), [])
        if any(not reference.is_open for reference in new) and readings.old_errors.keys().isdisjoint(lines):
            return False if was_the_forks and subject.means_something_else(mention.count) else None
        if was_the_forks and not new and all(path != mention.path for path, _ in readings.old_errors):
            return None  # the project skips this branch now
        is_a_test = _UNEVALUATED.search(self._project.headers[mention.path].line(mention.line))
        if was_the_forks and (count := mention.count) is not None and not is_a_test:
            return not any(arity.accepts(count) for arity in self._arities(subject.name))
        return False if was_the_forks or self._is_plausible(mention) else None

    def _is_subject(self, subject: Break, path: str, qualified: str) -> bool:
        is_forks = path in self._change.before.blobs
        return is_forks and (not subject.owner or subject.owner in qualified.split("::"))

    def _is_plausible(self, mention: Mention) -> bool:
        """Whether the mention may mean the broken name. A member's name counts only if its class is named nearby."""
        return not mention.subject.owner or self._is_near(mention.path, mention.subject.owner)

    def _declared_arities(self, name: str) -> list[Arity]:
        trees = (self._change.after, self._project.files)
        return list(arities(name, [text for tree in trees for text in tree.read(tree.blobs).values() if name in text]))
