"""Turns the evidence about a merged tree into semantic conflicts."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.change import shorten
from forksync.api.model.diagnostics import Diagnostic
from forksync.cxx.calls import called
from forksync.cxx.tokens import mentions
from forksync.cxx.wrapping import Site
from forksync.merge.report.result import FIXED_BY_SYNC
from forksync.merge.semantic.culprit import Culprits
from forksync.merge.semantic.enumerators import collisions
from forksync.merge.semantic.evidence import INSTANTIATED, MergeEvidence
from forksync.merge.semantic.members import lost_members
from forksync.merge.semantic.provisional import Provisional
from forksync.merge.semantic.twins import stale_twins
from forksync.merge.semantic.uses import Uses, last_names
from forksync.merge.semantic.versions import MergeVersions
from forksync.policy.classify import digest
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.rules import get_rule

_NAMES_SHOWN = 6


@dataclass(frozen=True)
class _ConflictDraft:
    """A semantic conflict, before it has an id."""

    rule: str
    symbol: str
    path: str
    lines: Sequence[int]
    message: str
    commit: str | None
    about: str
    """A key that tells this conflict from others in the same file."""
    change: Finding | None = None
    sides: tuple[str, str] | None = None
    profiles: tuple[str, ...] = ()
    is_minor: bool = False
    noted: tuple[tuple[str, int], ...] = ()
    """The other places of the same error, such as the second definition."""


@dataclass(frozen=True)
class Search:
    """The search of one trial merge."""

    versions: MergeVersions
    evidence: MergeEvidence
    provisional_headers: Mapping[str, Provisional]
    raw_builtins: Sequence[tuple[str, Site]]
    culprits: Culprits
    roots: Sequence[str]

    def findings(self) -> list[Finding]:
        """Return one finding for each cause in each file. A compiler's error replaces a suspicion from the text."""
        suspects = list(map(self._finding, self._suspected()))
        by_text = map(self._finding, (*self._collisions(), *self._lost(), *self._twins(), *self._wrapped()))
        return _first_of_each_subject((*self._compiled(suspects), *suspects, *by_text))

    def of_errors(self) -> list[Finding]:
        """Return only the findings for the compilers' errors."""
        suspects = list(map(self._finding, self._suspected()))
        return _first_of_each_subject(self._compiled(suspects))

    def _compiled(self, suspects: Sequence[Finding]) -> Iterator[Finding]:
        profiles: dict[tuple[str, int], list[str]] = {}
        errors: dict[tuple[str, int], Diagnostic] = {}
        for profile, error in self._errors():
            errors.setdefault((error.path, error.line), error)
            profiles.setdefault((error.path, error.line), []).append(profile)
        groups: dict[tuple[str, str, str], list[Diagnostic]] = {}
        for place, error in errors.items():
            rule, symbol, placed = self._classify(error, profiles[place])
            profiles[placed.path, placed.line] = profiles[place]
            groups.setdefault((rule, placed.path, symbol), []).append(placed)
        for (rule, path, symbol), group in groups.items():
            seen = tuple(dict.fromkeys(name for error in group for name in profiles[path, error.line]))
            draft = replace(self._of_errors(rule, symbol, group), profiles=seen)
            yield self._with_cause(draft, suspects)

    def _classify(self, error: Diagnostic, profiles: Sequence[str]) -> tuple[str, str, Diagnostic]:
        """The rule, the symbol by which errors are grouped, and the error at the place to report."""
        if error.is_redefinition:
            return "merge_definition_duplicated", self._name(placed := self._at_forks_place(error)), placed
        if self.versions.is_own(error.path, error.line):
            change = self._change_behind(error)
            return "merge_use_broken", change.symbol if change else self._name(error), error
        if all(name in self.evidence.backends or name == INSTANTIATED for name in profiles):
            return "merge_backend_broken", "", error
        return "merge_build_broken", self._name(error), error

    def _of_errors(self, rule: str, symbol: str, errors: Sequence[Diagnostic]) -> _ConflictDraft:
        first = errors[0]
        change = self._change_behind(first) if rule == "merge_use_broken" else None
        is_minor = rule == "merge_backend_broken" and not self._is_in_use(first.path)
        return _ConflictDraft(
            rule,
            symbol or _listed([self._name(error) for error in errors]),
            first.path,
            [error.line for error in errors],
            first.message + (f" (and {len(errors) - 1} more in this file)" if errors[1:] else ""),
            change=change,
            commit=self._commit_of_change(change) if change else self._commit_of_error(first),
            noted=tuple(place for error in errors if error.is_redefinition for place in error.trail),
            is_minor=is_minor,
            about=(last_names(symbol)[1] if change else symbol) or "backend",
        )

    def _with_cause(self, draft: _ConflictDraft, suspects: Sequence[Finding]) -> Finding:
        """Make the finding. A compiler's message may name no symbol, so a suspect use on its line supplies one."""
        error = self._finding(draft)
        use = next((use for use in suspects if (use.path, use.line) == (error.path, error.line)), None)
        if use is None or use.subject == error.subject:
            cause = f"; upstream changed `{draft.change.symbol}`" if draft.change else ""
            return replace(error, message=draft.message + cause)
        error = replace(error, symbol=use.symbol, before=use.before, after=use.after, commit=use.commit)
        return replace(
            error, message=f"{draft.message}; {use.message}", subject=use.subject, id=digest(error.rule, use.id)
        )

    def _errors(self) -> Iterator[tuple[str, Diagnostic]]:
        """Yield the errors that no provisional header may have caused, and one for each builtin left unwrapped."""
        left_out = {name for header in self.provisional_headers.values() for name in header.left_out}
        for profile, errors in self.evidence.errors.items():
            for error in errors:
                unsure = self.provisional_headers[error.path].unsure if error.path in self.provisional_headers else ()
                if error.line not in unsure and self._name(error) not in left_out:
                    yield profile, error
        for path, site in self.raw_builtins:
            message = f"'{site.builtin}' cannot be given its wrapper: {site.obstacle}"
            if path not in self.provisional_headers:
                for profile in self._backends_at(path, site.line):
                    yield profile, Diagnostic(path, site.line, message)

    def _suspected(self) -> Iterator[_ConflictDraft]:
        uses = Uses(self.versions)
        groups: dict[tuple[str, str], list[tuple[Finding, int, str]]] = {}
        for change in self.evidence.changes:
            if change.impact in (Severity.ERROR, Severity.WARNING):
                for use, why in uses.broken_by(change):
                    groups.setdefault((use.path, last_names(change.symbol)[1]), []).append((change, use.line, why))
        for (path, name), group in groups.items():
            # Through a template's parameter, a use may mean the member of any of several classes.
            change, line, why = min(group, key=lambda row: len(row[0].symbol))
            symbols = " or ".join(dict.fromkeys(f"`{'::'.join(last_names(other.symbol))}`" for other, _, _ in group))
            yield _ConflictDraft(
                "merge_use_suspect",
                ", ".join(dict.fromkeys(other.symbol for other, _, _ in group)),
                path,
                sorted({number for _, number, _ in group}),
                f"`{self.versions.line(path, line)}` uses {symbols}, and {why}",
                change=change,
                commit=self._commit_of_change(change),
                about=name,
            )

    def _collisions(self) -> Iterator[_ConflictDraft]:
        for found in collisions(self.versions):
            first, second = found.names
            if found.path not in self.provisional_headers:
                yield _ConflictDraft(
                    "merge_enumerators_collide",
                    f"{found.enum}::{second}".removeprefix("::"),
                    found.path,
                    [found.line],
                    f"`{first}` and `{second}` are both {found.value} now, and were so on neither side",
                    commit=self.culprits.of_text(first, [found.path]) or self.culprits.of_text(second, [found.path]),
                    about=f"{found.enum} {first} {second}",
                )

    def _lost(self) -> Iterator[_ConflictDraft]:
        if self.provisional_headers:
            return
        for lost in lost_members(self.versions):
            names = ", ".join(f"`{name}`" for name in lost.names)
            yield _ConflictDraft(
                "merge_members_lost",
                lost.symbol,
                lost.path,
                [lost.line],
                f"upstream's definition has taken the place of the fork's, and lacks {names}",
                sides=(", ".join(lost.names), ""),
                commit=self._commit_of_error(Diagnostic(lost.path, lost.line, "")),
                about=f"members of {lost.symbol}",
            )

    def _twins(self) -> Iterator[_ConflictDraft]:
        for twin in stale_twins(self.versions):
            where = "" if twin.path == twin.upstream_path else f" in {twin.upstream_path}"
            commit = self.culprits.of_line(twin.upstream_path, twin.changed_line) if twin.changed_line else None
            yield _ConflictDraft(
                "merge_twin_stale",
                twin.symbol,
                twin.path,
                [twin.line],
                f"upstream changed `{twin.symbol}`{where}, and the fork's own version of it stays as it was",
                sides=(twin.before, twin.after),
                commit=commit or self.culprits.of_text(twin.before.partition("\n")[0], [twin.upstream_path]),
                about=f"twin {twin.symbol}",
            )

    def _wrapped(self) -> Iterator[_ConflictDraft]:
        """Upstream's new builtins that the merge has given their wrappers."""
        versions = self.versions
        for path in versions.own_files:
            if path not in versions.target or versions.merged[path] == versions.fork.get(path):
                continue
            text = versions.text(versions.merged, path)
            uses = [(text.count("\n", 0, use.start) + 1, use.replacement) for use in versions.blobs.wrappers.uses(text)]
            new = [
                (line, builtin, theirs)
                for line, builtin in uses
                if not versions.line_in(versions.fork, path, line) and self._backends_at(path, line)
                if (theirs := versions.line_in(versions.target, path, line))
                and builtin in versions.line(path, theirs, versions.target)
            ]
            # A line that upstream only moved or indented is not new.
            blamed = ((line, theirs, self.culprits.of_line(path, theirs)) for line, _, theirs in new)
            if first := next((row for row in blamed if row[2]), None):
                (line, theirs, commit), builtins = first, _listed([builtin for _, builtin, _ in new])
                yield _ConflictDraft(
                    FIXED_BY_SYNC,
                    builtins,
                    path,
                    [line, *(number for number, _, _ in new)],
                    f"upstream's new code uses {builtins}; `forksync sync` puts the wrappers in",
                    sides=(versions.line(path, theirs, versions.target), versions.line(path, line)),
                    commit=commit,
                    profiles=self._backends_at(path, line),
                    about="wrapped",
                )

    def _backends_at(self, path: str, line: int) -> tuple[str, ...]:
        views = self.evidence.backends
        return tuple(name for name, tree in views.items() if path in tree.views and tree.views[path].takes(line))

    def _is_in_use(self, path: str) -> bool:
        """Whether a program fails in the header, or an old header includes it and it was not already broken."""
        if path in self.evidence.in_kernels:
            return True
        includers = {header for tree in self.evidence.backends.values() for header in tree.includers(path)}
        return path not in self.evidence.broken_before and not includers.isdisjoint(self.versions.fork)

    def _at_forks_place(self, error: Diagnostic) -> Diagnostic:
        """Move the error to the fork's line, which the compiler may name only in a note."""
        versions, places = self.versions, ((error.path, error.line), *error.trail)
        path, line = next(
            (place for place in places if place[0] in versions.merged and versions.is_own(*place)), places[0]
        )
        return Diagnostic(path, line, error.message, tuple(place for place in places if place != (path, line)))

    def _name(self, error: Diagnostic) -> str:
        return [*error.quoted, *called(self.versions.line(error.path, error.line)), posixpath.basename(error.path)][0]

    def _change_behind(self, error: Diagnostic) -> Finding | None:
        """The upstream change that the message, the line and the compiler's notes point to best."""
        line = self.versions.line(error.path, error.line)
        noted = {path for path, _ in error.trail}

        def fit(change: Finding) -> tuple[bool, bool, bool, int]:
            owner, name = last_names(change.symbol)
            in_place = bool(owner) and mentions(f"{error.message} {line}", owner)
            return (
                mentions(error.message, name),
                change.path in noted,
                in_place,
                -(change.impact or change.severity).rank,
            )

        named = (
            change
            for change in self.evidence.changes
            if change.before and (name := last_names(change.symbol)[1]) and mentions(f"{error.message} {line}", name)
        )
        return max(named, key=fit, default=None)

    def _commit_of_change(self, change: Finding) -> str | None:
        name = last_names(change.symbol)[1]
        return self.culprits.of_text(name if name.isidentifier() else "", [change.path])

    def _commit_of_error(self, error: Diagnostic) -> str | None:
        """Find the commit that added a line which the compiler names, or else the last that changed the symbol."""
        versions = self.versions
        for path, line in ((error.path, error.line), *error.trail):
            if (theirs := versions.line_in(versions.target, path, line)) and (
                commit := self.culprits.of_line(path, theirs)
            ):
                return commit
        name = last_names(self._name(error))[1]
        return self.culprits.of_text(name, self.roots) if name.isidentifier() else None

    def _finding(self, draft: _ConflictDraft) -> Finding:
        path, lines, change, rule = draft.path, list(dict.fromkeys(draft.lines)), draft.change, get_rule(draft.rule)
        before, after = draft.sides or (
            (change.before, change.after) if change else ("", self.versions.line(path, lines[0]))
        )
        subject = digest(path, draft.about or draft.symbol)
        return Finding(
            id=digest(draft.rule, subject, draft.symbol, *(draft.sides or (shorten(before), shorten(after)))),
            rule=draft.rule,
            severity=rule.level(draft.is_minor),
            origin=Origin.BOTH,
            category=Category.LAG,
            symbol=draft.symbol,
            path=path,
            line=lines[0],
            profiles=draft.profiles,
            message=draft.message,
            before=before,
            after=after,
            commit=draft.commit,
            mend=rule.mend,
            affected=tuple(f"{path}:{line}" for line in lines) if lines[1:] else (),
            subject=subject,
            blame=tuple((where, line, line) for where, line in (*((path, line) for line in lines), *draft.noted)),
        )


def _listed(names: Sequence[str]) -> str:
    distinct = sorted(set(names))
    return ", ".join(distinct[:_NAMES_SHOWN]) + (", …" if distinct[_NAMES_SHOWN:] else "")


def _first_of_each_subject(findings: Iterable[Finding]) -> list[Finding]:
    by_subject: dict[str, Finding] = {}
    for finding in findings:
        by_subject.setdefault(finding.subject, finding)
    return list(by_subject.values())
