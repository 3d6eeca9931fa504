"""Turns the evidence about a merged tree into semantic conflicts."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from forksync.api.model.diagnostics import Diagnostic
from forksync.cxx.tokens import mentions
from forksync.merge.outcome import Adjustment
from forksync.merge.report.result import MENDED_BY_SYNC
from forksync.merge.semantic.culprit import Culprits
from forksync.merge.semantic.evidence import INSTANTIATED, Evidence
from forksync.merge.semantic.stand_in import StandIn
from forksync.merge.semantic.twins import stale_twins
from forksync.merge.semantic.uses import Uses, last_names
from forksync.merge.semantic.versions import MergeVersions
from forksync.policy.finding import Category, Finding, Origin, Severity
from forksync.policy.rules import get_rule

_DUPLICATE = re.compile(r"redefinition|redeclar|duplicate member|cannot be overloaded|multiple overloads")
_NAMES_SHOWN = 6


@dataclass(frozen=True)
class Search:
    versions: MergeVersions
    evidence: Evidence
    stand_ins: Mapping[str, StandIn]
    left_raw: Sequence[Adjustment]
    culprits: Culprits
    roots: Sequence[str]

    def findings(self) -> list[Finding]:
        """One for each cause in each file. What a compiler confirms takes the place of what the text suggests."""
        found: dict[str, Finding] = {}
        suspects = list(self._suspected())
        compiled = (_with_cause(finding, suspects) for finding in self._compiled())
        for finding in (*compiled, *suspects, *self._twins(), *self._wrapped()):
            found.setdefault(finding.subject, finding)
        return list(found.values())

    def _compiled(self) -> Iterator[Finding]:
        versions, evidence = self.versions, self.evidence
        profiles: dict[tuple[str, int], list[str]] = {}
        errors: dict[tuple[str, int], Diagnostic] = {}
        for profile, error in self._errors():
            errors.setdefault((error.path, error.line), error)
            profiles.setdefault((error.path, error.line), []).append(profile)
        groups: dict[tuple[str, str, str], list[Diagnostic]] = {}
        changes: dict[Diagnostic, Finding | None] = {}
        for place, error in errors.items():
            if _DUPLICATE.search(error.message):
                error = self._at_forks_place(error)
                profiles[error.path, error.line] = profiles[place]
                key = "merge_definition_duplicated", error.path, self._name(error)
            elif versions.is_own(error.path, error.line):
                changes[error] = change = self._change_behind(error)
                key = "merge_use_broken", error.path, change.symbol if change else self._name(error)
            elif all(name in evidence.backends or name == INSTANTIATED for name in profiles[place]):
                key = "merge_backend_broken", error.path, ""
            else:
                key = "merge_build_broken", error.path, self._name(error)
            groups.setdefault(key, []).append(error)
        for (rule, path, symbol), group in groups.items():
            first, change = group[0], changes.get(group[0])
            seen = tuple(dict.fromkeys(name for error in group for name in profiles[error.path, error.line]))
            more = f" (and {len(group) - 1} more in this file)" if group[1:] else ""
            is_minor = rule == "merge_backend_broken" and not self._worked_before(path)
            yield self._finding(
                rule,
                symbol or _listed([self._name(error) for error in group]),
                path,
                [error.line for error in group],
                f"{first.message}{more}" + (f"; upstream changed `{change.symbol}`" if change else ""),
                change=change,
                commit=self._commit_of_change(change) if change else self._commit_of_error(first),
                profiles=seen,
                severity=Severity.WARNING if is_minor else None,
                about=(last_names(symbol)[1] if change else symbol) or "backend",
            )

    def _errors(self) -> Iterator[tuple[str, Diagnostic]]:
        """Less what may come of the side chosen for a conflict; plus the raw builtins that no parse can judge."""
        left_out = {name for stand_in in self.stand_ins.values() for name in stand_in.left_out}
        for profile, errors in self.evidence.errors.items():
            for error in errors:
                unsure = self.stand_ins[error.path].unsure if error.path in self.stand_ins else ()
                if error.line not in unsure and self._name(error) not in left_out:
                    yield profile, error
        for raw in self.left_raw:
            for profile in self._backends_at(raw.path, raw.line or 0) if raw.path not in self.stand_ins else ():
                builtin, _, why = raw.explanation.partition(" stays: ")
                yield profile, Diagnostic(raw.path, raw.line or 1, f"'{builtin}' cannot be given its wrapper: {why}")

    def _suspected(self) -> Iterator[Finding]:
        uses = Uses(self.versions)
        groups: dict[tuple[str, str], list[tuple[Finding, int, str]]] = {}
        for change in self.evidence.changes:
            for use, why in uses.broken_by(change) if change.impact in (Severity.ERROR, Severity.WARNING) else ():
                groups.setdefault((use.path, last_names(change.symbol)[1]), []).append((change, use.line, why))
        for (path, name), group in groups.items():
            # Through a template's parameter, a use may mean the member of any of several classes.
            change, line, why = min(group, key=lambda row: len(row[0].symbol))
            symbols = " or ".join(dict.fromkeys(f"`{'::'.join(last_names(one.symbol))}`" for one, _, _ in group))
            yield self._finding(
                "merge_use_suspect",
                ", ".join(dict.fromkeys(one.symbol for one, _, _ in group)),
                path,
                sorted({number for _, number, _ in group}),
                f"`{self.versions.line(path, line)}` uses {symbols}, and {why}",
                change=change,
                commit=self._commit_of_change(change),
                about=name,
            )

    def _twins(self) -> Iterator[Finding]:
        for twin in stale_twins(self.versions):
            where = "" if twin.path == twin.upstream_path else f" in {twin.upstream_path}"
            commit = self.culprits.of_line(twin.upstream_path, twin.changed_line) if twin.changed_line else None
            yield self._finding(
                "merge_twin_stale",
                twin.symbol,
                twin.path,
                [twin.line],
                f"upstream changed `{twin.symbol}`{where}, and the fork's own version of it stays as it was",
                sides=(twin.before, twin.after),
                commit=commit or self.culprits.of_text(twin.before.partition("\n")[0], [twin.upstream_path]),
                about=f"twin {twin.symbol}",
            )

    def _wrapped(self) -> Iterator[Finding]:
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
                yield self._finding(
                    MENDED_BY_SYNC,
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

    def _worked_before(self, path: str) -> bool:
        includers = {one for tree in self.evidence.backends.values() for one in tree.includers(path)}
        return path not in self.evidence.broken_before and not includers.isdisjoint(self.versions.fork)

    def _at_forks_place(self, error: Diagnostic) -> Diagnostic:
        """The compiler may complain at upstream's line, and name the fork's only in a note."""
        versions, places = self.versions, ((error.path, error.line), *error.trail)
        path, line = next((one for one in places if one[0] in versions.merged and versions.is_own(*one)), places[0])
        return Diagnostic(path, line, error.message, tuple(one for one in places if one != (path, line)))

    def _name(self, error: Diagnostic) -> str:
        quoted = re.search(r"'([^']+)'", error.message)
        called = re.search(r"(\w+)\s*\(", self.versions.line(error.path, error.line))
        return quoted[1] if quoted else called[1] if called else posixpath.basename(error.path)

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
        """Upstream's new line among those that the compiler names; else the last change of the name."""
        versions = self.versions
        for path, line in ((error.path, error.line), *error.trail):
            if (theirs := versions.line_in(versions.target, path, line)) and (
                commit := self.culprits.of_line(path, theirs)
            ):
                return commit
        name = last_names(self._name(error))[1]
        return self.culprits.of_text(name, self.roots) if name.isidentifier() else None

    def _finding(
        self,
        rule: str,
        symbol: str,
        path: str,
        lines: Sequence[int],
        message: str,
        *,
        commit: str | None,
        change: Finding | None = None,
        sides: tuple[str, str] | None = None,
        profiles: tuple[str, ...] = (),
        severity: Severity | None = None,
        about: str | None = None,
    ) -> Finding:
        before, after = sides or ((change.before, change.after) if change else ("", self.versions.line(path, lines[0])))
        subject = _digest(path, about or symbol)
        return Finding(
            id=_digest(rule, subject, symbol, before, after),
            rule=rule,
            severity=severity or get_rule(rule).severity,
            origin=Origin.BOTH,
            category=Category.LAG,
            symbol=symbol,
            path=path,
            line=lines[0],
            profiles=profiles,
            message=message,
            before=before,
            after=after,
            commit=commit,
            mend=get_rule(rule).mend,
            affected=tuple(f"{path}:{line}" for line in dict.fromkeys(lines)) if len(set(lines)) > 1 else (),
            subject=subject,
        )


def _with_cause(error: Finding, suspects: Sequence[Finding]) -> Finding:
    """A compiler's message may name no symbol. A suspect use on the same line does."""
    use = next((one for one in suspects if (one.path, one.line) == (error.path, error.line)), None)
    if use is None or use.subject == error.subject:
        return error
    message = f"{error.message.partition('; upstream changed')[0]}; {use.message}"
    shown = replace(error, symbol=use.symbol, before=use.before, after=use.after, commit=use.commit, message=message)
    return replace(shown, subject=use.subject, id=_digest(error.rule, use.id))


def _listed(names: Sequence[str]) -> str:
    distinct = sorted(set(names))
    return ", ".join(distinct[:_NAMES_SHOWN]) + (", …" if distinct[_NAMES_SHOWN:] else "")


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]
